"""The sample table of a data set, in which ids and values can be corrected. The files are never changed."""

from typing import Any

import numpy as np
from nicegui import app, ui

import calibrant as cb
from calibrant.io import as_labels
from calibrant_plugins.app.datasets import ID, DataSet
from calibrant_plugins.app.exploring import Exploration
from calibrant_plugins.app.pages import exclusions
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    box,
    dialog,
    dialog_buttons,
    folded,
    heading,
    hint,
    is_filled,
    number_in,
    panel,
    text_field,
)
from calibrant_plugins.app.words import _, shown

_MAX_COLUMNS = 12
_ROWS_PER_PAGE = 10


def show(dataset: DataSet, found: Exploration) -> None:
    order = np.argsort([not reason for reason in found.reasons], kind="stable")
    names = found.names[order].tolist()
    edit, exclude = _("Edit {name}", name="{}"), _("Exclude {name}", name="{}")
    columns = [
        Column(
            "",
            labels=list(map(edit.format, names)),
            icon="o_edit",
            on_press=lambda row: _edit(dataset, found, int(order[row])),
        ),
        Column(
            "",
            labels=list(map(exclude.format, names)),
            icon="o_block",
            on_press=lambda row: exclusions.ask(dataset, found, order[[row]]),
        ),
        Column(_("Scan name"), names),
        *_groupings(found, order),
    ]
    columns += [Column(title, _cells(values[order])) for title, values in _editable(found).items()][
        :_MAX_COLUMNS
    ]
    if n_suspects := sum(map(bool, found.reasons)):
        reasons = [shown(found.reasons[row]) or None for row in order]
        columns.append(Column(_("Why it may be an outlier"), reasons, kind="long"))
    with panel():
        with box("line"):
            heading(_("Samples"))
            text = cb.Message.plural(
                "{n} possible outlier is listed first.",
                "{n} possible outliers are listed first.",
                n=n_suspects,
            )
            hint(shown(text) if n_suspects else "")
            ui.space()
            search = text_field(_("Search"), app.storage.client.get("search", ""))
            search.props("debounce=200").classes("choice")
            search.props["autofocus"] = app.storage.client.pop(
                "is_editing", False
            )  # the focus was in the table
        listed = table(columns, _ROWS_PER_PAGE, "samples")
        listed.set_filter(search.value)
        search.on_value_change(lambda event: listed.set_filter(event.value))
        search.on_value_change(lambda event: app.storage.client.update(search=event.value))
        _edits(dataset, found)


def _groupings(found: Exploration, order: cb.Ints) -> list[Column]:
    """The columns of `cb.sample_table` that say more than the names of the scans."""
    rows = found.table.iloc[order]
    columns = []
    if (rows["sample"].to_numpy() != found.names[order]).any():
        columns.append(Column(_("Sample"), rows["sample"].tolist()))
    if rows["group"].nunique() != rows["sample"].nunique():
        columns.append(Column(_("Group"), rows["group"].tolist()))
    if rows["batch"].notna().any():
        columns.append(Column(_("Batch"), as_labels(rows["batch"]).tolist()))
    if rows["time"].notna().any():
        times = as_labels(rows["time"]).tolist()
        columns.append(Column(_("Time"), [time.removesuffix(" 00:00:00") for time in times]))
    return columns


def _editable(found: Exploration) -> dict[str, Any]:
    return {title: values for title, values in found.spectra.properties.items() if title != "scan"}


def _cells(values: Any) -> list[Any]:
    if values.dtype.kind == "U":
        return [text or None for text in values.tolist()]
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values.tolist()]


async def _edit(dataset: DataSet, found: Exploration, row: int) -> None:
    columns = _editable(found)
    before = {title: str(as_labels(values[[row]])[0]) for title, values in columns.items()}
    own_id, name = str(found.spectra.samples[row]), str(found.names[row])
    replicates = found.with_replicates(np.array([row]))

    def submit() -> None:
        typed = {
            title: field.value.strip() for title, field in fields.items() if field.value != before[title]
        }
        for title in typed.keys() & {title for title, values in columns.items() if values.dtype.kind != "U"}:
            typed[title] = str(as_labels([number_in(fields[title])])[0])
        if title := new_title.value.strip():
            if title in (*columns, ID, "scan", "wavelength"):
                raise cb.CalibrantError("there already is a column {name}", code="column_exists", name=title)
            if not is_filled(new_value, _("Enter a value.")):
                return
            typed[title] = new_value.value.strip()
        if is_filled(sample, _("Enter a value.")):
            rows = found.rows[replicates if whole.value else [row]].tolist()
            changes = [(each, title, text) for each in rows for title, text in typed.items()]
            if sample.value.strip() != own_id:
                changes.append((int(found.rows[row]), ID, sample.value.strip()))
            dataset.edit(found.contents, changes)
            app.storage.client["is_editing"] = bool(changes)
            asking.submit(True)

    with dialog(_("Edit {name}", name=name)) as asking:
        hint(_("Your files are not changed. Each run lists the corrections in its report."))
        with box("fields").on("keydown.enter", action(submit)):
            sample = text_field(_("Sample id"), own_id).set_enabled(found.spectra.has_ids)
            fields = {title: text_field(title, text) for title, text in before.items()}
        whole = ui.checkbox(_("Give the new values, but not the id, to all scans of this sample"), value=True)
        whole.set_visibility(len(replicates) > 1)
        with folded(_("Add a column")), box("fields"):
            new_title, new_value = text_field(_("Title")), text_field(_("Value"))
        dialog_buttons(asking, _("Save"), action(submit))
    await asking


def _edits(dataset: DataSet, found: Exploration) -> None:
    names = dict(zip(found.contents.digests, found.contents.names, strict=True))
    edits = [edit for edit in dataset.edits if edit.digest in names]
    if not edits:
        return
    scans = [names[edit.digest] for edit in edits]

    def undo(row: int) -> None:
        dataset.keep_edits(edit for edit in dataset.edits if edit != edits[row])

    heading(_("Corrections"), 3)
    columns = [
        Column("", labels=[_("Undo {name}", name=scan) for scan in scans], icon="undo", on_press=undo),
        Column(_("Scan name"), scans),
        Column(_("Column"), [_("Sample id") if edit.column == ID else edit.column for edit in edits]),
        Column(_("In the file"), [edit.old for edit in edits]),
        Column(_("Corrected to"), [edit.new for edit in edits]),
    ]
    table(columns, _ROWS_PER_PAGE, "edits")
