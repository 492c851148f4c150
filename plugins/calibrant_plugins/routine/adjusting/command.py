"""`calibrant adjust`."""

from pathlib import Path
from typing import Any

import click

import calibrant as cb
from calibrant.cli import options


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The new model file. The report is saved in the same folder.",
)
@options.group
@options.resample
@options.language
@options.reading
def adjust(
    model_file: str,
    files: tuple[str, ...],
    out: Path,
    group: str | bool | None,
    resample: bool,
    language: str | None,
    reading: dict[str, Any],
) -> None:
    """Adapt a model to a new instrument, season or site, from a few reference values."""
    from calibrant.cli.output import claim_file, progress_bar, show

    report = out.with_name(f"{out.name.removesuffix('.calibrant')}-adjustment.html")
    for file in (out, report):
        claim_file(file, [model_file, *files], is_csv=False)
    with progress_bar(cb.Message("Working")):
        adjusted = cb.adjust(
            model_file,
            files,
            resample=resample,
            group=group,
            report=report,
            language=language or "en",
            **reading,
        )
    adjusted.save(out, keep_earlier=True)
    saved = cb.Message("Saved {file} and {other}", file=out, other=report)
    of_targets = cb.Message.of(adjusted.provenance.history[-1].words).parameters["parts"]
    show(*of_targets, "", saved)
