"""Options that several commands share."""

from pathlib import Path

import click

target = click.option(
    "--target", multiple=True, metavar="NAME", help="The column to predict; repeat for several."
)
seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="The source of every random choice.")
out_file = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to standard output."
)
out_folder = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results. By default a new one: calibrant-results, calibrant-results-2, ...",
)
