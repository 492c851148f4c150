"""Tables, progress bars and files for the terminal. Users' text is never read as markup."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

import calibrant as cb
from calibrant.base.files import csv_bytes, csv_text, write_files


def show(*things: Any) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    for thing in things:
        console.print(thing, soft_wrap=isinstance(thing, str) and not console.is_terminal)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for title in header:
        grid.add_column(title, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def write_csv(header: Sequence[Any], rows: Iterable[Iterable[Any]], out: Path | None) -> None:
    if out and out.suffix.lower() in (
        ".xlsx",
        ".xls",
        ".ods",
        ".png",
        ".json",
        ".html",
        ".mat",
        ".nc",
        ".calibrant",
    ):
        raise cb.CalibrantError(
            f"{out}: this output is CSV, so end its name in .csv; an image's maps go to .nc"
        )
    text = csv_text(header, rows)
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_files({out: csv_bytes(text)})


def new_folder() -> Path:
    names = itertools.chain(["calibrant-results"], (f"calibrant-results-{n}" for n in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists())


def save_and_show(result: "cb.Result", out: Path | None, *, tsne: bool) -> None:
    from calibrant.report.summary import (
        confusion_rows,
        figure_table,
        headline,
        search_table,
        selection_lines,
        significance_table,
    )

    out = out or new_folder()
    names = result.save(out, tsne=tsne)
    for evaluation in result.targets.values():
        show(headline(evaluation), "", table(*figure_table(evaluation)), "")
        if evaluation.tests:
            show(table(*significance_table(evaluation)), "")
        if evaluation.data.classes:
            caption, header, cells = confusion_rows(evaluation)
            show(caption, "", table(header, cells), "")
        if evaluation.search:
            caption, header, cells = search_table(evaluation, 5)
            show(caption, "", table(header, cells), "")
        show(*selection_lines(evaluation))
    show(f"Saved in {out}: {', '.join(names)}")
    for remark in result.warnings:
        cb.warn(remark)
