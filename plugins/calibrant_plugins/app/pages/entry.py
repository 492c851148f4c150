"""One result of the laboratory: its history, its reference values, and corrections to it."""

from typing import Any

import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant.io import as_labels
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    asked,
    box,
    dialog,
    dialog_buttons,
    heading,
    hint,
    is_filled,
    notice,
    number_in,
    quiet_button,
    select,
    sentence,
    text_field,
)
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown


def minutes_of(history: pd.DataFrame) -> list[str]:
    return [time[:16].replace("T", " ") for time in history["time"]]


def history_table(history: pd.DataFrame, per_page: int, name: str = "") -> None:
    """Draw a table from `Lab.history`, with the latest change first."""
    rows = history.iloc[::-1]
    columns = [
        Column(_("Time"), minutes_of(rows)),
        Column(_("User"), rows["user"].tolist()),
        Column(_("Model version"), rows["model_version"].tolist()),
        Column(_("What changed"), list(map(shown, rows["description"])), kind="long"),
        Column(_("Reason"), list(map(shown, rows["reason"])), kind="long"),
    ]
    table(columns, per_page, name)


async def show(routine: Routine, result: "pd.Series[Any]", references: dict[str, Any]) -> None:
    """`references` has the stored reference value of each target, which may be missing."""
    result_id, sample = int(result["result_id"]), str(result["sample"])
    history = await run.io_bound(lambda: lab().history(result_id=result_id))
    model = await run.io_bound(lab().model, routine.name)
    stored = dict(zip(references, as_labels(list(references.values())).tolist(), strict=True))

    def save() -> None:
        typed = {
            name: number_in(field) if isinstance(field, ui.input) else field.value
            for name, field in fields.items()
        }
        values = {name: [value] for name, value in typed.items() if value is not None}
        if not values:
            raise cb.CalibrantError("Enter a value.", code="no_values")
        if replaces.value and not is_filled(reason, _("Enter a value.")):
            return
        with cb.collect_warnings() as warnings:
            given = pd.DataFrame({"result_id": [result_id]} | values)
            rows = lab().add_references(routine.name, given, replace=reason.value if replaces.value else None)
        problem, used_for = rows[["reason", "result_id"]].iloc[0]
        if problem and pd.isna(used_for):
            raise cb.CalibrantError(problem)
        if problem:
            warnings.append(cb.Message("Only the other values were stored. {reason}", reason=problem))
        for warning in warnings:
            ui.notify(shown(warning), type="warning", position="top", timeout=12_000)
        asking.close()

    async def change(title: str, work: Any, about: str = "", **arguments: Any) -> None:
        if why := await asked(title, _("Reason"), about=about):
            work(result_id, why, **arguments)
            asking.close()

    async def correct_id() -> None:
        title = _("Correct the id")
        if new := await asked(title, _("Sample id"), sample):
            about = _("Any reference values of this result will be withdrawn, as they were for the old id.")
            await change(title, lab().correct, about, sample=new)

    is_withdrawn = result["status"] == "withdrawn"
    with dialog(sample, "wide") as asking:
        hint(" · ".join(filter(None, [f"{result['time']:%Y-%m-%d %H:%M}", result["source_file"]])))
        if result["reason"]:
            notice(sentence(result["reason"]), "warning")
        submit = action(save)
        with box("stack").style("gap: 10px").set_visibility(not is_withdrawn):
            heading(_("Reference values"), 3)
            with box("fields"):
                fields = {name: _field(name, model, stored.get(name, ""), submit) for name in model.targets}
            next(iter(fields.values())).props("autofocus")
            options = {
                False: _("a further determination, to be averaged"),
                True: _("a correction of the stored value"),
            }
            replaces = ui.radio(options, value=False).props("inline dense")
            replaces.set_visibility(any(stored.values()))
            reason = text_field(_("Reason")).on("keydown.enter", submit)
            reason.set_visibility(False)
            replaces.on_value_change(lambda event: reason.set_visibility(event.value))
        with box("line"):
            heading(_("History"), 3).classes("grow")
            if result["revision"] > 1:
                text = _("Undo the last change")
                quiet_button(text, action(change, text, lab().undo))
            if not is_withdrawn:
                quiet_button(_("Correct the id"), action(correct_id))
                text = _("Withdraw the result")
                quiet_button(text, action(change, text, lab().withdraw))
        history_table(history, 5)
        dialog_buttons(asking, _("Save"), submit).set_visibility(not is_withdrawn)
    await asking


def _field(target: str, model: cb.Model, stored: str, submit: Any) -> ui.input | ui.select:
    field: ui.input | ui.select
    if classes := model[target].calibrations[0].classes:
        field = select(target, list(classes), None, lambda _name: None)
    else:
        field = text_field(target).on("keydown.enter", submit)
    field.props["hint"] = _("Stored: {value}", value=stored) if stored else ""
    return field
