"""The screens for routine analysis: all products with their state, and the tabs of one product."""

import datetime
from pathlib import Path
from typing import Any

from nicegui import run, ui

from calibrant.report import Verdict
from calibrant_plugins.app import watching, workspace
from calibrant_plugins.app.outcomes import Outcome, nested_error, outcomes
from calibrant_plugins.app.pages import charts, checks, daily, product
from calibrant_plugins.app.pages.files import drop_zone
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.models import error_in_words, errors_of, use_model
from calibrant_plugins.app.pages.report import verdict
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    empty,
    hint,
    notice,
    panel,
    plain_button,
    quiet_button,
    selection_bias_warning,
    sentence,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab, routines
from calibrant_plugins.app.words import _, shown

_MAX_OFFERED = 6  # the latest calibrations; any other is put to use from its own page


def page(model: str = "", tab: str = "") -> None:
    with frame("/routine"):
        if model:
            _product(Routine.named(model), tab)
            return
        with title_line(_("Routine"), _("Open a product to measure scans and to check its model.")):
            pass
        Live(_state_of_laboratory, _products, lambda: list(map(_state_of, routines())))
        Live(
            lambda: (bool(lab().products), *watching.state()),
            lambda state: _watched_folder(*state),
            waiting="",
        )
        with panel(_("Add a product")):
            Live(lambda: [outcome for outcome in outcomes() if outcome.model], _models, waiting="")
            drop_zone("model", _("Drop a .calibrant file here"), _take_model, compact=True, folders=False)


def _state_of_laboratory() -> Any:
    return lab().last_change, datetime.date.today(), [len(lab().rejected(name)) for name in lab().products]


def _state_of(routine: Routine) -> dict[str, Any]:
    today = datetime.date.today()
    results = lab().results(routine.name, since=today, until=today)
    results = results[results["status"] != "withdrawn"]
    is_doubtful = (results["status"] != "ok") | results["specification"].isin(["fail", "inconclusive"])
    last = lab().results(routine.name, last=1)["time"]
    return {
        "name": routine.name,
        "version": routine.product.model_version,
        "drift": routine.drift(),
        "today": len(results),
        "doubtful": int(is_doubtful.sum()),
        "rejected": len(lab().rejected(routine.name)),
        "last": f"{last.iloc[0]:%Y-%m-%d %H:%M}" if len(last) else None,
    }


def _products(states: list[dict[str, Any]]) -> None:
    if not states:
        text = _("Routine analysis needs a model. Build one from your data, or drop a model file below.")
        with empty("o_fact_check", _("No product yet"), text):
            button(_("Calibrate"), "/calibrate")
        return

    def all_of(key: str) -> list[Any]:
        return [state[key] for state in states]

    def counts(title: str, key: str, kind: str) -> Column:
        return Column(title, all_of(key), tags=[kind if count else "" for count in all_of(key)])

    levels = {
        "good": (_("in control"), "good"),
        "neutral": (_("not checked yet"), "plain"),
        "warning": (_("needs a look"), "doubtful"),
        "alarm": (_("alarm"), "bad"),
    }
    texts, tags = zip(*(levels[drift.level] for drift in all_of("drift")), strict=True)
    for state in states:
        if state["drift"].level == "alarm":
            with notice(f"{state['name']}\n{shown(state['drift'].words)}", "error"):
                quiet_button(_("Charts"), link("/routine", model=state["name"], tab="charts"))
    with panel():
        columns = [
            Column(
                _("Product"), all_of("name"), links=[link("/routine", model=name) for name in all_of("name")]
            ),
            Column(_("State"), texts, tags=tags),
            Column(_("Results today"), all_of("today")),
            counts(_("Doubtful or failed today"), "doubtful", "doubtful"),
            counts(_("Rejected files"), "rejected", "bad"),
            Column(_("Last result"), all_of("last")),
            Column(_("Model version"), all_of("version")),
        ]
        table(columns, 25, "products")


def _watched_folder(has_products: bool, is_on: bool, problem: str) -> None:
    if not has_products:
        return
    with panel(_("Watched folder")):
        switch = ui.switch(_("Measure new files automatically while the app is open"), value=is_on)
        switch.props("dense").on_value_change(action(lambda: run.io_bound(watching.switch, switch.value)))
        text = _(
            "Let the instrument save its files in the product's folder within {inbox}. The results also go "
            "to {outbox} as CSV files.",
            inbox=lab().folder / "inbox",
            outbox=lab().folder / "outbox",
        )
        hint(text)
        if problem:
            notice(sentence(problem), "warning")


def _models(runs: list[Outcome]) -> None:
    loose = [path for path in sorted(workspace.ROOT.glob("*.calibrant")) if not path.is_symlink()]
    with box("stack rows"):
        for outcome in runs[:_MAX_OFFERED]:
            errors = [
                f"{name}: {error_in_words(statistics)}" for name, statistics in outcome.targets().items()
            ]
            _offer(outcome.title, " · ".join(errors), outcome.model, (outcome.dataset or outcome).title)
        for path in loose:
            _offer(path.name, "", path, path.stem)


def _offer(title: str, about: str, model_file: Path | None, name: str) -> None:
    with box("line"):
        ui.label(title).classes("strong")
        hint(about).classes("grow")
        quiet_button(_("Use"), action(use_model, model_file, name))


async def _take_model(drop: Path) -> None:
    files = workspace.files_in(drop)
    model = next((path for path in files if path.suffix == ".calibrant"), files[0])
    await use_model(model, model.stem)


def _product(routine: Routine, tab: str) -> None:
    def title(facts: str) -> None:
        with title_line(routine.name, facts):
            plain_button(_("All products"), "/routine")
        selection_bias_warning(nested_error(routine.settings.get("nested")))

    def alarm(drift: Verdict) -> None:
        if drift.level == "alarm":
            verdict(drift)

    tabs = {
        "": (_("Results"), daily.show),
        "charts": (_("Charts"), charts.show),
        "checks": (_("Checks"), checks.show),
        "model": (_("Model"), product.show),
    }
    tab = tab if tab in tabs else ""
    Live(lambda: routine.product.model_version, title, lambda: _describe_model(routine))
    with box("tabs", "nav"):
        for name, (text, _show) in tabs.items():
            address = link("/routine", model=routine.name, tab=name)
            ui.link(text, address).props("aria-current=page" if name == tab else "")
    if tab != "charts":  # the charts open with it anyway
        Live(routine.drift, alarm, waiting="")
    tabs[tab][1](routine)


def _describe_model(routine: Routine) -> str:
    model = lab().model(routine.name)
    version = _("model version {version}", version=routine.product.model_version)
    dated = [_("calibrated on {date}", date=model.provenance.date)] if model.provenance.date else []
    return " · ".join([version, *errors_of(model), shown(str(model.axis)), *dated])
