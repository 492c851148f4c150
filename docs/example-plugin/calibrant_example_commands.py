"""A module of its own, with no heavy import, since `calibrant --help` loads it."""

import click

import calibrant as cb


@click.command()
@click.argument("data")
@click.option("--top", default=5, type=click.IntRange(1), help="How many to list.")
def peaks(data: str, top: int) -> None:
    """List the most prominent peaks of the mean spectrum."""
    from scipy.signal import find_peaks

    spectra = cb.read(data)
    mean = spectra.data.mean("sample").to_numpy()
    places, found = find_peaks(mean, prominence=0)
    for place in places[found["prominences"].argsort()[::-1][:top]]:
        click.echo(f"{spectra.axis.values[place]:g} {spectra.axis.unit}: {mean[place]:.4g}")


@cb.hookimpl
def calibrant_commands() -> list[click.Command]:
    return [peaks]
