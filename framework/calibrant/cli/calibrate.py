"""`calibrant run`."""

from pathlib import Path
from typing import Any

import click

import calibrant as cb
from calibrant.cli import options


@click.command()
@click.argument("recipe")
@click.argument("data", nargs=-1)
@options.target
@options.out_folder
@options.seed
@options.reading
def run(
    recipe: str,
    data: tuple[str, ...],
    target: tuple[str, ...],
    out: Path | None,
    seed: int | None,
    reading: dict[str, Any],
) -> None:
    """Calibrate, validate and save a model.

    RECIPE is a file or the name of a standard recipe. DATA is a file, a folder, or the example `tecator`.
    """
    from calibrant.cli.output import new_folder, progress_bar, show, table
    from calibrant.files import refuse_overwriting
    from calibrant.result import FILES
    from calibrant.summary import confusion_rows, figure_rows, headline, selection_lines

    loaded = cb.Recipe.load(recipe).with_data(data, **reading)
    if out:
        refuse_overwriting([out / name for name in FILES], [recipe, *loaded.inputs])
    with progress_bar("Fitting") as progress:
        result = cb.run(loaded, target=target or None, seed=seed, progress=progress)
    out = out or new_folder()
    result.save(out)
    for evaluation in result.targets.values():
        rows = figure_rows(evaluation)
        header = ["Figure", "Value", "Full spectrum", "Meaning"]
        shown = [0, 1, 2, 3] if evaluation.baseline else [0, 1, 3]
        figures = table([header[i] for i in shown], ([row[i] for i in shown] for row in rows))
        show(headline(evaluation), "", figures, "")
        if evaluation.data.classes:
            caption, header, cells = confusion_rows(evaluation)
            show(caption, "", table(header, cells), "")
        show(*selection_lines(evaluation))
    show(f"Saved in {out}: {', '.join(FILES)}")
    for remark in result.warnings:
        cb.warn(remark)
