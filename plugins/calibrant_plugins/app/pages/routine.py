"""The screens for routine analysis: choosing a model, and working with it."""

from pathlib import Path

from nicegui import ui

from calibrant.diagnostics import metric
from calibrant_plugins.app import workspace
from calibrant_plugins.app.outcomes import MODEL, Outcome, nested_error, outcomes
from calibrant_plugins.app.pages import checks, daily
from calibrant_plugins.app.pages.files import drop_zone
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.result import use_model
from calibrant_plugins.app.pages.results import describe_errors
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    empty,
    hint,
    menu_link,
    panel,
    plain_button,
    selection_bias_warning,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab, routines
from calibrant_plugins.app.words import _, shown


def page(model: str = "", tab: str = "", day: str = "", pick: bool = False) -> None:
    with frame("/routine"):
        known = routines()
        if model:
            routine = Routine.named(model)
        elif len(known) == 1 and not pick:
            routine = known[0]
        else:
            Live(
                lambda: (routines(), [outcome for outcome in outcomes() if outcome.model]),
                lambda found: _pick(*found),
            )
            return
        Live(
            lambda: lab().products[routine.name].model_version,
            lambda facts: _title(routine, facts),
            lambda: _describe_model(routine.name),
        )
        selection_bias_warning(nested_error(routine.settings.get("nested")))
        with box("tabs", "nav"):
            for name, title in (("", _("Daily results")), ("checks", _("Checks and correction"))):
                address = link("/routine", model=routine.name, tab=name)
                ui.link(title, address).props("aria-current=page" if name == tab else "")
        if tab == "checks":
            checks.show(routine)
        else:
            daily.show(routine, day)


def _pick(in_use: list[Routine], runs: list[Outcome]) -> None:
    loose = [path for path in sorted(workspace.ROOT.glob("*.calibrant")) if not path.is_symlink()]
    with box("stack narrow"):
        if in_use or runs or loose:
            with title_line(_("Choose a model"), _("Then add today's scans to get a results sheet.")):
                pass
        else:
            text = _("Routine analysis needs a model. Build one from your data, or drop a model file below.")
            with empty("o_fact_check", _("No model yet"), text):
                button(_("Calibrate"), "/calibrate")
        if in_use:
            with panel(_("In use")), box("stack rows"):
                for routine in in_use:
                    with _offer(routine.name, [_version_of(routine.name)]):
                        button(_("Open"), link("/routine", model=routine.name))
        if runs or loose:
            with panel(_("From your calibrations")), box("stack rows"):
                for run in runs:
                    errors = [
                        f"{name}: {describe_errors(statistics)}" for name, statistics in run.errors().items()
                    ]
                    with _offer(run.folder.name, errors):
                        plain_button(_("Use"), action(use_model, run.folder / MODEL, run.folder.name))
                for path in loose:
                    with _offer(path.name, []):
                        plain_button(_("Use"), action(use_model, path, path.stem))
        drop_zone("model", _("Or drop a .calibrant file here"), _take_model, compact=True, folders=False)


def _offer(name: str, lines: list[str]) -> ui.element:
    with box("line") as line, box("grow"):
        ui.label(name).classes("strong")
        for text in lines:
            hint(text)
    return line


async def _take_model(drop: Path) -> None:
    files = workspace.files_in(drop)
    model = next((path for path in files if path.suffix == ".calibrant"), files[0])
    await use_model(model, model.stem)


def _version_of(product: str) -> str:
    return _("model version {version}", version=lab().products[product].model_version)


def _describe_model(product: str) -> str:
    model = lab().model(product)
    parts = [_version_of(product)]
    for name in model.targets:
        calibration = model[name].calibrations[0]
        title, key = (
            (_("accuracy"), "accuracy_cv") if calibration.classes else (calibration.error_name, "rmsecv")
        )
        statistic = metric(calibration.metrics.get(name, {}), key)
        parts.append(f"{name}: {title} {shown(statistic)}" if statistic else name)
    dated = [_("calibrated on {date}", date=model.provenance.date)] if model.provenance.date else []
    return " · ".join([*parts, shown(str(model.axis)), *dated])


def _title(routine: Routine, facts: str) -> None:
    model_file = Path("models", f"{lab().products[routine.name].model_sha256}.calibrant")
    with title_line(routine.name, facts), plain_button(_("Model")).props("icon-right=expand_more"), ui.menu():
        menu_link(_("Choose another model"), link("/routine", pick=1))
        menu_link(_("Download the model"), link("/download", path=model_file))
        menu_link(_("Download all its results"), link("/results.xlsx", product=routine.name))
