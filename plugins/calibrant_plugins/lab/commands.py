"""`calibrant lab`."""

import contextlib
import datetime
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

import calibrant as cb
from calibrant.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from calibrant_plugins.lab.lab import Lab

NEEDS_ATTENTION = 3  # the exit code for an alarm or a failed check; 1 means an error

_product = click.argument("product")
_result_id = click.argument("result_id", type=click.IntRange(1))
_reason = click.option("--reason", default="", metavar="TEXT", help="Why this is done, for the history.")
_required_reason = click.option("--reason", required=True, metavar="TEXT", help="Why, for the history.")
_folder = click.Path(file_okay=False, path_type=Path)


def _span(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--until", metavar="DATE", help="The latest date or time.")(command)
    return click.option("--since", metavar="DATE", help="The earliest date or time.")(command)


@click.group()
@click.argument("folder", type=_folder)
def lab(folder: Path) -> None:
    """Run a laboratory: products, a database of results, and a watched folder."""


def _subcommand(command: Callable[..., None]) -> click.Command:
    """Register a command of `lab`. It gets `--user`, and `--language` unless it has that."""

    def remember(context: click.Context, _option: click.Parameter, user: str | None) -> None:
        context.meta["calibrant.lab.user"] = user

    made = lab.command()(command)
    meaning = "The name to record for changes. The default is the login name."
    click.option("--user", metavar="NAME", expose_value=False, callback=remember, help=meaning)(made)
    return options.with_language(made)


def _lab() -> "Lab":
    """Open the laboratory, once for each command."""
    context = click.get_current_context()
    assert context.parent
    folder = context.parent.params["folder"]
    if not folder.is_dir() and context.command.name not in ("add-product", "watch"):  # it may be mistyped
        raise cb.CalibrantError(
            "there is no laboratory in {folder}. To create one, use `add-product`",
            code="no_laboratory",
            folder=folder,
        )
    context.obj = context.obj or cb.Lab(folder, context.meta["calibrant.lab.user"])
    return cast("Lab", context.obj)


def _write(table: "pd.DataFrame", out: Path | None) -> None:
    from calibrant.cli.output import write_csv
    from calibrant_plugins.lab.results import as_printed

    write_csv(*as_printed(table), out)


def _write_messages(table: "pd.DataFrame", out: Path | None) -> None:
    """Write a table that is for people to read, so that its messages are in their language."""
    from calibrant.messages import translated

    _write(table.map(lambda cell: translated(cell) if isinstance(cell, cb.Message) else cell), out)


def _claim(out: Path | None, *inputs: str, may_be_workbook: bool = False) -> None:
    """Check the output before anything is stored."""
    from calibrant.cli.output import claim_file
    from calibrant_plugins.lab.database import FILE

    is_workbook = may_be_workbook and out is not None and out.suffix.lower() == ".xlsx"
    claim_file(out, [*inputs, _lab().folder / FILE], is_csv=not is_workbook)


def _write_results(table: "pd.DataFrame", out: Path | None) -> None:
    from calibrant.io import write_files
    from calibrant.messages import current_language

    if out and out.suffix.lower() == ".xlsx":
        write_files({out: _lab().workbook(table, current_language())})
    else:
        _write(table, out)


def _specifications(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        target, _, limits = text.rpartition("=")
        try:
            ends = (
                [float(end) if end.strip() else None for end in limits.split("..")]
                if ".." in limits
                else None
            )
        except ValueError:
            target = ""
        if not target:
            raise click.BadParameter(f"write {text!r} as protein=11..14, moisture=..14.5 or variety=durum")
        found[target.strip()] = ends or [name.strip() for name in limits.split(",")]
    return found


@_subcommand
@_product
@click.argument("model_file", metavar="[MODEL]", required=False)
@click.option(
    "--specification",
    "specifications",
    multiple=True,
    metavar="TARGET=LIMITS",
    callback=_specifications,
    help="Limits such as protein=11..14, moisture=..14.5 or variety=durum. Repeat it for each target.",
)
@click.option("--check", metavar="ID", help="Id of the check sample, which is measured repeatedly.")
@click.option(
    "--remove", multiple=True, metavar="NAME", help="Remove `specifications`, `check` or a reading option."
)
@_reason
@options.reading
def add_product(
    product: str,
    model_file: str | None,
    specifications: dict[str, Any],
    check: str | None,
    remove: tuple[str, ...],
    reason: str,
    reading: dict[str, Any],
) -> None:
    """Add a product, or change it. Another model becomes its next version."""
    from calibrant.cli.output import say

    settings: dict[str, Any] = {"specifications": specifications or None, "check": check, **reading}
    for name in remove:
        settings[name.replace("-", "_")] = {"specifications": {}, "check": ""}.get(name)
    version = _lab().add_product(product, model_file, reason=reason, **settings)
    say(cb.Message("{product} uses model version {version}.", product=product, version=version))


@_subcommand
def products() -> None:
    """List the products with their models and settings."""
    from calibrant.cli.output import show, table
    from calibrant_plugins.lab.specifications import in_words

    header = [
        cb.Message("Product"),
        cb.Message("Model version"),
        cb.Message("Specification limits"),
        cb.Message("Check sample"),
        cb.Message("Reading options"),
    ]
    rows = [
        [
            name,
            f"{product.model_version} ({product.model_sha256[:12]})",
            in_words(product.specifications),
            product.check,
            ", ".join(f"{option} = {value}" for option, value in product.options.items()),
        ]
        for name, product in _lab().products.items()
    ]
    show(table(header, rows))


@_subcommand
@_product
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--time", metavar="DATE", help="The time of scans that do not state one. The default is now.")
@options.out_file
def measure(product: str, files: tuple[str, ...], time: str | None, out: Path | None) -> None:
    """Predict new scans, store them, and write the new results as CSV or as a workbook."""
    from calibrant.cli.output import say

    _claim(out, *files, may_be_workbook=True)
    with cb.collect_warnings() as warnings:
        table = _lab().measure(product, files, time)
    if len(table) or not (out and out.exists()):  # measuring again must not empty the earlier file
        _write_results(table, out)
    say(cb.Message.plural("{n} result was stored.", "{n} results were stored.", n=len(table)), err=True)
    for warning in warnings:
        cb.warn(warning)
    if any(warning.code == "file_rejected" for warning in warnings):
        click.get_current_context().exit(1)


@_subcommand
@_product
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option(
    "--replace", metavar="REASON", help="Replace the stored values of these results, for this reason."
)
@click.option(
    "--columns",
    multiple=True,
    metavar="TARGET=TITLE",
    help="The title of a target's column, if it is not the target's name. Repeat it for each target.",
)
@click.option("--time", metavar="TITLE", help="The column with the day of the scan, or `none`.")
@click.option("--sheet", help="The sheet to read from a workbook.")
@click.option("--id-column", help="The title of the column of sample ids.")
@click.option("--decimal", help="The decimal mark: a point (.) or a comma (,).")
@click.option("--encoding", help="The encoding of a text file.")
@click.option("--missing", multiple=True, help="A code for a missing value, such as -999.")
@options.out_file
def add_references(
    product: str,
    tables: tuple[str, ...],
    columns: tuple[str, ...],
    replace: str | None,
    out: Path | None,
    **reading: Any,
) -> None:
    """Store reference values.

    Each row is listed with its result, or the reason that it has none.
    """
    from calibrant.cli.output import say

    _claim(out, *tables)
    given = {name: value for name, value in reading.items() if value}
    titles = {target: title for target, _, title in (text.partition("=") for text in columns)}
    rows = _lab().add_references(product, tables, columns=titles, replace=replace, **given)
    _write_messages(rows.astype(object), out)
    matched = cb.Message(
        "{n_matched} of {n_rows} rows were matched to a result.",
        n_matched=rows["result_id"].count(),
        n_rows=len(rows),
    )
    say(matched, err=True)


@_subcommand
@click.argument("product", required=False)
@click.option("--sample", metavar="ID", help="Only the results with this id.")
@click.option("--search", metavar="TEXT", help="Only the results whose id contains this text.")
@_span
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only this many of the latest results.")
@options.out_file
def results(out: Path | None, **conditions: Any) -> None:
    """Write stored results as CSV or, with --out NAME.xlsx, as a workbook."""
    _claim(out, may_be_workbook=True)
    _write_results(_lab().results(**conditions), out)


@_subcommand
@_result_id
@click.option("--target", metavar="NAME", help="Withdraw only the reference values of this target.")
@_required_reason
def withdraw(**arguments: Any) -> None:
    """Withdraw a result, or its reference values."""
    _lab().withdraw(**arguments)
    _show_last_change()


@_subcommand
@_result_id
@click.option("--sample", metavar="ID", help="The right sample id.")
@click.option("--time", metavar="DATE", help="The right time.")
@_required_reason
def correct(**arguments: Any) -> None:
    """Correct the sample id or the time of a result."""
    _lab().correct(**arguments)
    _show_last_change()


@_subcommand
@click.argument("result_ids", nargs=-1, required=True, type=click.IntRange(1), metavar="RESULT_ID...")
@click.option("--sample", metavar="ID", help="The id of the sample.")
@_required_reason
def combine(**arguments: Any) -> None:
    """Average results that are replicate scans of one sample."""
    _lab().combine(**arguments)
    _show_last_change()


@_subcommand
@_result_id
@_required_reason
def undo(**arguments: Any) -> None:
    """Reverse the last withdraw, correct or combine of a result."""
    _lab().undo(**arguments)
    _show_last_change()


def _show_last_change(*actions: str) -> None:
    from calibrant.cli.output import show

    history = _lab().history()
    actions = actions or ("withdraw", "withdraw_reference", "correct", "combine", "undo")
    show(history["description"][history["action"].isin(actions)].iloc[-1])


@_subcommand
@_product
@_span
@click.option(
    "--fail-on-alarm", is_flag=True, help="Exit with code 3 if an alarm is active at the last sample."
)
@options.out_folder
@options.report
def monitor(out: Path | None, report: dict[str, Any], fail_on_alarm: bool, **arguments: Any) -> None:
    """Draw control charts of a product, detect drift and recommend an action."""
    from calibrant.cli.output import output_folder, save_and_show

    with output_folder(out, "monitoring", []) as folder:
        result = _lab().monitor(**arguments)
        save_and_show(result, folder, **report)
    if fail_on_alarm and result.table["alarm"].iloc[-1]:
        click.get_current_context().exit(NEEDS_ATTENTION)


@_subcommand
@_product
@_span
@_reason
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    help="An HTML file or an existing folder. The default is a file in the laboratory's folder `reports`.",
)
def adjust(product: str, report: Path | None, **arguments: Any) -> None:
    """Adjust a product's model with the samples since the alarm began, and use it as the next version."""
    from calibrant.cli.output import show
    from calibrant.messages import current_language

    laboratory = _lab()
    before = laboratory.model(product)  # this refuses an unknown name before it becomes part of a path
    report = (
        report or laboratory.folder / "reports" / f"{product}-{datetime.datetime.now():%Y%m%d-%H%M%S}.html"
    )
    laboratory.adjust(product, report=report, language=current_language(), **arguments)
    if laboratory.model(product).sha256 != before.sha256:
        _show_last_change("adjust")
    show(cb.Message("Saved {file}", file=report))


@_subcommand
@_product
@_span
@click.option(
    "--accept",
    multiple=True,
    metavar="LIMIT",
    help='A criterion in quotes, such as "sep<=0.3". If any is not met, the exit code is 3.',
)
@click.option("--target", multiple=True, metavar="NAME", help="Validate only this target.")
@options.out_folder
@options.report
def validate(out: Path | None, report: dict[str, Any], **arguments: Any) -> None:
    """Validate a product's model on the results that have reference values."""
    from calibrant.cli.output import output_folder, save_and_show

    with output_folder(out, "predictions", []) as folder:
        result = _lab().validate(**arguments)
        save_and_show(result, folder, **report)
    if result.summary["verdict"] == "not accepted":
        click.get_current_context().exit(NEEDS_ATTENTION)


@_subcommand
@_product
@click.option("-n", default=15, show_default=True, metavar="N", help="The number of samples.")
@_span
@options.out_file
def suggest(out: Path | None, **arguments: Any) -> None:
    """List the most useful results for reference analysis, in a CSV to fill in."""
    from calibrant.io import csv_file, write_keeping
    from calibrant_plugins.lab.results import as_printed

    _claim(out)
    table = _lab().suggest(**arguments)
    if out:  # an earlier sheet may have been filled in
        write_keeping({out: csv_file(*as_printed(table))})
    else:
        _write(table, None)


@_subcommand
@_product
@_span
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The CSV file.")
def spectra(out: Path, **arguments: Any) -> None:
    """Write the stored scans with their reference values, as for a new calibration."""
    _claim(out)
    _lab().spectra(**arguments).to_csv(out)


@_subcommand
@click.argument("product", required=False)
@click.option("--result-id", type=click.IntRange(1), help="List all that was stored about this result.")
@options.out_file
def history(out: Path | None, **arguments: Any) -> None:
    """List who changed what, when and why, as CSV."""
    _claim(out)
    _write_messages(_lab().history(**arguments), out)


@_subcommand
@options.out_file
def verify(out: Path | None) -> None:
    """Recompute all results from the stored scans and models. If any differs, the exit code is 3."""
    from calibrant.cli.output import say

    _claim(out)
    problems = _lab().verify()
    if out or len(problems):
        _write_messages(problems.astype(object), out)
    if problems.empty:
        say(cb.Message("All stored results are reproduced by their scans and models."))
        return
    say(cb.Message.plural("{n} problem was found.", "{n} problems were found.", n=len(problems)), err=True)
    click.get_current_context().exit(NEEDS_ATTENTION)


@_subcommand
@click.argument("destination", type=_folder)
def backup(destination: Path) -> None:
    """Copy the laboratory to a folder, or bring an earlier copy up to date."""
    from calibrant.cli.output import say

    _lab().backup(destination)
    say(cb.Message("Saved {file}", file=destination))


@_subcommand
@click.option("--inbox", type=_folder, help="The watched folder. The default is FOLDER/inbox.")
@click.option("--outbox", type=_folder, help="The folder for the results. The default is FOLDER/outbox.")
@click.option(
    "--wait",
    default=5.0,
    show_default=True,
    metavar="SECONDS",
    help="How long a file must be unchanged before it is removed from the inbox or rejected.",
)
@click.option("--keep", is_flag=True, help="Leave the files in the inbox, as for a table that keeps growing.")
@click.option("--once", is_flag=True, help="Stop when all files have been measured.")
def watch(**arguments: Any) -> None:
    """Measure the files that appear in inbox/PRODUCT, and write their results to the outbox."""
    from calibrant.cli.output import say
    from calibrant.messages import joined

    def log(message: str) -> None:
        say(joined([f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}", message], " "))

    with contextlib.suppress(KeyboardInterrupt):
        _lab().watch(log=log, **arguments)


@cb.hookimpl
def calibrant_commands() -> list[click.Command]:
    return [lab]
