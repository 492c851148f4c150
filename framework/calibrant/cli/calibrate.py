"""Commands that end in a report."""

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
@options.jobs
@options.scheduler
@options.tsne
@options.reading
def run(
    recipe: str,
    data: tuple[str, ...],
    target: tuple[str, ...],
    out: Path | None,
    seed: int | None,
    jobs: int,
    scheduler: str | None,
    tsne: bool,
    reading: dict[str, Any],
) -> None:
    """Calibrate, validate and save a model.

    RECIPE is a file or the name of a standard recipe. DATA is a file, a folder, or the example `tecator`.
    """
    from calibrant.base.files import refuse_overwriting
    from calibrant.cli.output import progress_bar, save_and_show
    from calibrant.tasks.result import FILES

    loaded = cb.Recipe.load(recipe).with_data(data, **reading)
    if out:
        refuse_overwriting([out / name for name in FILES], [recipe, *loaded.inputs])
    with progress_bar("Fitting") as progress:
        result = cb.run(
            loaded, target=target or None, seed=seed, jobs=jobs, scheduler=scheduler, progress=progress
        )
    save_and_show(result, out, tsne=tsne)


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.out_folder
@options.resample
@options.tsne
@options.reading
def validate(
    model_file: str,
    files: tuple[str, ...],
    out: Path | None,
    resample: bool,
    tsne: bool,
    reading: dict[str, Any],
) -> None:
    """Score a saved model on an independent set of spectra with laboratory values."""
    from calibrant.cli.output import save_and_show

    save_and_show(cb.validate(model_file, files, resample=resample, **reading), out, tsne=tsne)


@click.command()
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE...")
@click.option("--data", metavar="DATA", help="A file, a folder, or the example `tecator`.")
@click.option("--target", metavar="NAME", help="The column to predict.")
@options.out_folder
@options.seed
@options.jobs
@options.scheduler
@options.reading
def compare(
    recipes: tuple[str, ...],
    data: str | None,
    target: str | None,
    out: Path | None,
    seed: int | None,
    jobs: int,
    scheduler: str | None,
    reading: dict[str, Any],
) -> None:
    """Put recipes side by side on the same folds."""
    import attrs

    from calibrant.base.files import refuse_overwriting
    from calibrant.cli.output import new_folder, progress_bar, show, table
    from calibrant.report.compared import comparison_tables
    from calibrant.tasks.comparing import load_named
    from calibrant.tasks.comparison import FILES
    from calibrant.tasks.result import refuse_replacing_a_run

    named = load_named(recipes)
    first = next(iter(named.values())).with_data(data, **reading)
    if data or reading:
        named = {
            name: attrs.evolve(each, data=first.data, references=first.references)
            for name, each in named.items()
        }
    if out:
        refuse_replacing_a_run(out)
        refuse_overwriting([out / name for name in FILES], [*recipes, *first.inputs])
    with progress_bar("Fitting") as progress:
        found = cb.compare(named, None, target, seed, jobs=jobs, scheduler=scheduler, progress=progress)
    names = found.save(out := out or new_folder())
    summary = found.to_dict()
    for each in comparison_tables(summary):
        show(each.caption, "", table(each.header, each.rows), "")
    show(*summary["conclusions"], "", f"Saved in {out}: {', '.join(names)}")
    for remark in found.warnings:
        cb.warn(remark)
