"""Tables, progress bars and files for the terminal. Users' text is never read as markup."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import calibrant as cb
from calibrant.base.errors import printable
from calibrant.base.files import PathLike, csv_file, csv_text, require_csv_name
from calibrant.base.language import translated
from calibrant.base.messages import joined
from calibrant.base.outputs import Manifest
from calibrant.base.writing import (
    PATIENCE,
    InUseError,
    holds_files,
    refuse_overwriting,
    reserved,
    write_files,
)
from calibrant.cli.options import REFERENCES
from calibrant.cli.progress import progress_bar
from calibrant.cli.records import record

if TYPE_CHECKING:
    from rich.table import Table

__all__ = [
    "claim_file",
    "output_folder",
    "progress_bar",
    "record",
    "save_and_show",
    "say",
    "show",
    "table",
    "write_csv",
]


def show(*things: Any) -> None:
    """Print text and tables in the current language.

    Args:
        *things: lines of text, and tables from `table`.
    """
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    for thing in things:
        is_text = isinstance(thing, str)
        if is_text:
            record("text", thing)
        console.print(_shown(thing) if is_text else thing, soft_wrap=is_text and not console.is_terminal)


def say(text: str, *, err: bool = False) -> None:
    """Print one line in the current language, without wrapping it.

    Args:
        text: a `Message` or plain text.
        err: print to standard error instead of standard output.
    """
    record("text", text)
    click.echo(_shown(text), err=err)


def _shown(text: str) -> str:
    return printable(translated(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> "Table":
    """Make a table for `show`.

    Args:
        header: the column titles. If all are empty, no header is shown.
        rows: the text of the cells in each row.

    Returns:
        The table.
    """
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for title in header:
        grid.add_column(_shown(title), overflow="fold")
    for row in rows:
        grid.add_row(*map(_shown, row))
    return grid


def write_csv(header: Sequence[Any], rows: Iterable[Iterable[Any]], out: Path | None) -> None:
    """Write a table as CSV.

    Args:
        header: the column titles.
        rows: the cells of each row.
        out: the file, or None for standard output.

    Raises:
        CalibrantError: if the file cannot be written.
    """
    if out is None:
        click.echo(printable(csv_text(header, rows)).encode(), nl=False)
    else:
        write_files({out: csv_file(header, rows)})


def claim_file(out: Path | None, inputs: Iterable[PathLike], *, is_csv: bool = True) -> None:
    """Check a command's output file before the work starts, and lock it until the command ends.

    Args:
        out: the output file. None, for standard output, needs no check.
        inputs: the files that must not be overwritten. The file of `--references` is always included.
        is_csv: reject a name with the suffix of another format, such as `.xlsx`.

    Raises:
        CalibrantError: if the file is an input, has the wrong suffix, or cannot be written.
    """
    if out:
        _protect_inputs([out], inputs)
        if is_csv:
            require_csv_name(out)
        click.get_current_context().with_resource(reserved(out, patience=PATIENCE))


@contextmanager
def output_folder(
    out: Path | None,
    table: str,
    inputs: Iterable[PathLike],
    *,
    with_model: bool = False,
    attachments: Sequence[str] = (),
) -> Iterator[Path]:
    """Check the folder for a result before the work starts, and lock its files within a `with` block.

    Args:
        out: the folder. None means the first free one of calibrant-results, calibrant-results-2 and so on.
        table: the `table_name` of the result.
        inputs: the files that must not be overwritten. The file of `--references` is always included.
        with_model: whether the result includes a model.
        attachments: the names of any other files that the result will write.

    Yields:
        The folder.

    Raises:
        CalibrantError: if the folder cannot be written, or if an input or a protected result would be
            replaced.
    """
    from calibrant.results.result import MODEL_FILES, file_names, kind_of

    names = (*file_names(table), *(MODEL_FILES if with_model else ()), *attachments)
    if out:
        last = Manifest.of(out)
        last.require_room(kind_of(table, has_model=with_model), names if with_model else ())
        _protect_inputs([out / name for name in names], inputs)
        if _wants_figures() and (out / "figures").is_file():
            raise cb.CalibrantError(
                "cannot write into {folder}: it is a file, not a folder",
                code="not_a_folder",
                folder=out / "figures",
            )
        with reserved(*dict.fromkeys([*(out / name for name in names), *last.paths])):
            yield out
        return
    for number in itertools.count(1):
        folder = Path("calibrant-results" if number == 1 else f"calibrant-results-{number}")
        if holds_files(folder):
            continue
        with ExitStack() as stack:
            try:
                stack.enter_context(reserved(*(folder / name for name in names)))
            except InUseError:
                continue
            if not holds_files(folder):  # another run may have finished in between
                yield folder
                return


def _protect_inputs(outputs: Sequence[Path], given: Iterable[PathLike]) -> None:
    """Refuse outputs that would overwrite an input or hide it.

    Their folders are made before the data is read. One called `tecator` would be read instead of the example.
    """
    inputs = _with_references(given)
    refuse_overwriting(outputs, inputs)
    folders = {folder for output in outputs for folder in output.absolute().parents}
    for path in map(Path, inputs):
        if not path.exists() and path.absolute() in folders:
            raise cb.CalibrantError(
                "a new folder {folder} would have the same name as the data. Choose another name for the "
                "output",
                code="would_hide_input",
                folder=path,
            )


def _with_references(inputs: Iterable[PathLike]) -> list[PathLike]:
    from calibrant.data.reading.files import paths_of

    context = click.get_current_context(silent=True)
    references = context.meta.get(REFERENCES) if context else None
    return [*inputs, *paths_of(references)]


def _wants_figures() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.params.get("figures"))


def save_and_show(result: "cb.Result", out: Path, **options: Any) -> None:
    """Write a result's files, and print its overview and warnings.

    Args:
        result: the result of a workflow.
        out: the folder to write to.
        **options: the options of `Result.save`.
    """
    from calibrant.results import parts

    with progress_bar(cb.Message("Writing")):
        names = result.save(out, **options)
    for part in parts.as_text_and_tables(result.overview):
        if isinstance(part, parts.Text):
            show(joined([part.lead, part.words]))
        else:
            show(*filter(None, [part.caption]), "", table(part.header, part.rows), "")
    # Of the many figures, only their folder is named.
    names = list(dict.fromkeys("".join(name.partition("/")[:2]) for name in names))
    show(cb.Message("Saved in {folder}: {names}", folder=out, names=cb.listing(names, len(names))))
    for remark in result.cautions:
        cb.warn(remark)
