"""Commands that look at data without calibrating."""

import json
from pathlib import Path

import click

import calibrant as cb
from calibrant.cli import options


@click.command()
@click.argument("data")
@click.option("--method", required=True, metavar="NAME", help="A splitter, or one as a recipe writes it.")
@options.target
@click.option("--train-size", type=float, metavar="N", help="A fraction of the rows, or a count.")
@click.option("--group", metavar="NAME", help="A column whose equal values stay together.")
@options.seed
@options.out_file
def split(
    data: str,
    method: str,
    target: tuple[str, ...],
    train_size: float | None,
    group: str | None,
    seed: int | None,
    out: Path | None,
) -> None:
    """Divide samples into a calibration set and a test set, as CSV."""
    from calibrant.cli.output import write_csv
    from calibrant.files import refuse_overwriting
    from calibrant.settings import plain_fields
    from calibrant.yamltext import parse_yaml

    refuse_overwriting([out] if out else [], [data])
    splitter = cb.Splitter.from_plain(parse_yaml(method))
    if train_size is not None:
        splitter = cb.Splitter.from_plain(
            {splitter.name: plain_fields(splitter) | {"train_size": train_size}}
        )
    spectra = cb.read(data)
    parts = cb.split(spectra, splitter, target, seed or 0, False if group == "false" else group)
    samples, several = spectra.samples, len(parts) > 1
    names = ("calibration", "validation" if parts[0].holdout.size else "test", "test")
    rows = sorted(
        (number, row, samples[row], name, order)
        for number, part in enumerate(parts, 1)
        for name, positions in zip(names, (part.train, part.test, part.holdout), strict=True)
        for order, row in enumerate(positions, 1)
    )
    header = ["sample", "set", "order", "split"][: 3 + several]
    write_csv(header, ([*row[2:], row[0]][: len(header)] for row in rows), out)


@click.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="For programs.")
def inspect(file: str, as_json: bool) -> None:
    """Show what a data file or a model file holds."""
    from calibrant.cli.output import show, table
    from calibrant.inspection import model_facts, readable, spectra_facts
    from calibrant.modelfile import is_model_file

    facts = model_facts(cb.load(file)) if is_model_file(Path(file)) else spectra_facts(cb.read(file))
    if as_json:
        click.echo(json.dumps(facts, indent=1))
    else:
        show(table(["", ""], readable(facts)))
