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
@options.group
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
    group: str | bool | None,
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
    import attrs

    from calibrant.cli.output import output_folder, progress_bar, save_and_show
    from calibrant.report.result import MODEL_FILES, file_names

    loaded = cb.Recipe.load(recipe).with_data(data, **reading)
    if group is not None:
        loaded = attrs.evolve(loaded, group=group)
    with output_folder(out, [*file_names("predictions"), *MODEL_FILES], [recipe, *loaded.inputs]) as folder:
        with progress_bar("Fitting") as progress:
            result = cb.run(
                loaded, target=target or None, seed=seed, jobs=jobs, scheduler=scheduler, progress=progress
            )
        save_and_show(result, folder, tsne=tsne)


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.group
@options.out_folder
@options.resample
@options.tsne
@options.reading
def validate(
    model_file: str,
    files: tuple[str, ...],
    group: str | bool | None,
    out: Path | None,
    resample: bool,
    tsne: bool,
    reading: dict[str, Any],
) -> None:
    """Score a saved model on an independent set of spectra with laboratory values."""
    from calibrant.cli.output import output_folder, save_and_show
    from calibrant.report.result import file_names

    with output_folder(out, file_names("predictions"), [model_file, *files]) as folder:
        save_and_show(
            cb.validate(model_file, files, resample=resample, group=group, **reading), folder, tsne=tsne
        )


@click.command()
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE...")
@click.option("--data", metavar="DATA", help="A file, a folder, or the example `tecator`.")
@click.option("--target", metavar="NAME", help="The column to predict.")
@options.group
@options.out_folder
@options.seed
@options.jobs
@options.scheduler
@options.reading
def compare(
    recipes: tuple[str, ...],
    data: str | None,
    target: str | None,
    group: str | bool | None,
    out: Path | None,
    seed: int | None,
    jobs: int,
    scheduler: str | None,
    reading: dict[str, Any],
) -> None:
    """Put recipes side by side on the same folds."""
    import attrs

    from calibrant.cli.output import output_folder, progress_bar, save_and_show
    from calibrant.report.result import file_names, refuse_replacing_a_run
    from calibrant.workflows.compare import load_named

    named = load_named(recipes)
    first = next(iter(named.values())).with_data(data, **reading)
    if data or reading:
        named = {
            name: attrs.evolve(each, data=first.data, references=first.references)
            for name, each in named.items()
        }
    if group is not None:
        named = {name: attrs.evolve(each, group=group) for name, each in named.items()}
    with output_folder(out, file_names("comparison"), [*recipes, *first.inputs]) as folder:
        refuse_replacing_a_run(folder)
        with progress_bar("Fitting") as progress:
            found = cb.compare(named, None, target, seed, jobs=jobs, scheduler=scheduler, progress=progress)
        save_and_show(found, folder)
