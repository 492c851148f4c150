"""The day's results as a workbook, with a sheet that says which model gave them."""

import datetime

import pandas as pd

import calibrant as cb
from calibrant import Calibration, Message, Model, __version__, listing
from calibrant.messages import COLON, current_language, joined, using_language
from calibrant.metrics import metric, number
from calibrant.report import SheetTable

_NOT_RECORDED = Message("not recorded")
_MEANINGS = {
    "ok": Message("fit for use"),
    "out_of_range": Message("out of range"),
    "ambiguous": Message("ambiguous"),
    "no_match": Message("no match"),
    "outlier": Message("spectral outlier"),
    "unreadable": Message("could not be read"),
}


def results_workbook(table: pd.DataFrame, model: Model, language: str = "en") -> bytes:
    """Make an Excel workbook of predictions, with a second sheet that describes the model.

    Args:
        table: the table that `cb.predict(model, ..., summary=True)` returned.
        model: the model that made the predictions.
        language: the language of the workbook, `en` or `zh`.

    Returns:
        The content of an .xlsx file.

    Raises:
        CalibrantError: if the language is unknown, or the table has more rows than a sheet can hold.

    Examples:
        >>> model = cb.run({"steps": ["snv", "pls"], "target": "fat"}, "tecator").model
        >>> table = cb.predict(model, cb.read("tecator"), summary=True)
        >>> content = cb.results_workbook(table, model)
    """
    name = model.path.name if model.path else Message("not saved")
    now = f"{datetime.datetime.now():%Y-%m-%d %H:%M}"
    sha256 = model.sha256
    facts = [
        (Message("File"), str(model.path.absolute()) if model.path else name),
        (Message("Calibrated on"), model.provenance.date or _NOT_RECORDED),
        ("SHA-256", sha256 or _NOT_RECORDED),
        (
            Message("Wavelength range"),
            Message("{axis}; quantity: {quantity}", axis=model.axis, quantity=model.quantity),
        ),
        (Message("Predicted on"), now),
        (Message("Software"), f"calibrant {__version__}"),
    ]
    about = [SheetTable([Message("Model"), name], facts), *_targets(model)]
    if history := model.provenance.history:
        changes = [(change.date, joined([change.title, change.words], COLON)) for change in history]
        about.append(SheetTable([Message("Changed on"), Message("Change made")], changes))
    footer = Message(
        "{time}, model {sha256}, {file}", time=now, sha256=sha256[:12] if sha256 else _NOT_RECORDED, file=name
    )
    with using_language(language):
        return cb.xlsx_file(
            {Message("Results"): [_results(table, model)], Message("Model"): about}, footer=footer
        )


def _title(calibration: Calibration, target: str) -> str:
    """A column keeps the title that it had in the calibration data, unless the recipe gave it a label."""
    return calibration.label(target).title if target in calibration.labels else target


def _results(table: pd.DataFrame, model: Model) -> SheetTable:
    """Ids, targets and classes are not translated. A translated status is followed by its English name."""
    ours = [Message("sample"), Message("n_scans"), Message("status"), Message("reason")]
    titles = {title: title for title in table.columns} | {title.render(): title for title in ours}
    for calibration in model.calibrations:
        for name in calibration.targets:
            title = _title(calibration, name)
            titles[name] = title
            titles[f"{name}_lower"] = Message("{target}_lower", target=title)
            titles[f"{name}_upper"] = Message("{target}_upper", target=title)
    rows = [list(row) for row in table.itertuples(index=False)]
    if current_language() != "en":
        column = list(table).index("status")
        for row in rows:
            row[column] = Message("{meaning} ({status})", meaning=_MEANINGS[row[column]], status=row[column])
    return SheetTable(
        [titles[title] for title in table.columns],
        rows,
        decimals={
            titles.get(title, title): count for title, count in table.attrs.get("decimals", {}).items()
        },
        marked=[row for row, status in enumerate(table["status"]) if status != "ok"],
    )


def _targets(model: Model) -> list[SheetTable]:
    """A table for each target: how well it is predicted, and over which range or classes."""
    tables = []
    for calibration in model.calibrations:
        for column, name in enumerate(calibration.targets):
            metrics = calibration.metrics.get(name, {})
            rows = [(Message("Calibration samples"), str(calibration.n_samples))]
            if calibration.ranges is None:
                rows.append((Message("Classes"), listing(calibration.classes, 100)))
                title = Message("Cross-validated accuracy")
                error = metric(metrics, "accuracy_cv")
            else:
                low, high = map(number, calibration.ranges[:, column])
                high = calibration.label(name).amount(high)
                rows.append((Message("Calibration range"), Message("{low} to {high}", low=low, high=high)))
                title = Message("Expected RMSEP") if calibration.transfers else Message("Error (RMSECV)")
                error = metric(metrics, "rmsecv", calibration.label(name))
            unknown = (
                _NOT_RECORDED if calibration.limits else Message("unknown (the model was not validated)")
            )
            rows.append((title, error or unknown))
            if calibration.ranges is not None and calibration.limits:
                columns = Message("{target}_lower to {target}_upper", target=_title(calibration, name))
                rows.append((Message("95% prediction interval"), columns))
            tables.append(SheetTable([Message("Target"), _title(calibration, name)], rows))
    return tables
