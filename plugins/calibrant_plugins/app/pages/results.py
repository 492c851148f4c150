"""The screen that lists all runs, to open, compare or tabulate them."""

from collections.abc import Callable
from typing import Any

import attrs
from nicegui import run, ui

import calibrant as cb
from calibrant.metrics import metric_value
from calibrant_plugins.app import calibrating
from calibrant_plugins.app.datasets import DataSet, datasets
from calibrant_plugins.app.outcomes import Outcome, nested_error, outcomes
from calibrant_plugins.app.pages.files import delete
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.progress import kind_of, state_in_words
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    button,
    dialog,
    dialog_buttons,
    empty,
    hint,
    panel,
    plain_button,
    rename,
    select,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.words import _, shown

_ROWS_PER_PAGE = 25

Ticked = dict[tuple[Outcome, str], None]
"""The runs and targets that are selected for a comparison, in the order in which they were ticked."""


@attrs.frozen
class _Row:
    """One target of a run, or a result without a model."""

    outcome: Outcome
    state: str
    title: str
    data: str
    method: str
    target: str
    statistics: dict[str, Any]
    label: str


def page() -> None:
    def poll() -> list[Any]:
        names = [dataset.title for dataset in datasets()]
        return [names, *((outcome, outcome.state, outcome.title) for outcome in outcomes())]

    ticked: Ticked = {}
    with frame("/results"):
        Live(poll, lambda rows: _draw(rows, ticked), _rows)


def _rows() -> list[_Row]:
    rows = []
    for outcome in outcomes():
        state, dataset = outcome.state, outcome.dataset
        data = dataset.title if dataset else str(outcome.settings.get("data") or "")
        method = calibrating.method_title(outcome.recipe) if outcome.kind == "run" else kind_of(outcome)
        targets = (outcome.targets() if state == "done" else {}) or {"": {}}
        for target, statistics in targets.items():
            label = f"{outcome.title} ({target})" if len(targets) > 1 else outcome.title
            rows.append(_Row(outcome, state, outcome.title, data, method, target, statistics, label))
    return rows


def _draw(rows: list[_Row], ticked: Ticked) -> None:
    if not rows:
        text = _("Each calibration appears here, with its error and its report.")
        with empty("o_insights", _("No results yet"), text):
            button(_("Calibrate"), "/calibrate")
        return
    with title_line(
        _("Results"), _("Open a run to read its report, or select several runs to compare them.")
    ):
        plain_button(_("Compare"), action(_compare, ticked), "compare_arrows")
        if datasets():
            plain_button(_("Table for a paper"), action(_tabulate), "o_table_chart")
        button(_("New calibration"), "/calibrate", "add")
    with panel():
        table(_columns(rows, ticked), _ROWS_PER_PAGE, "runs")
        for row in rows:
            if row.statistics and (nested := nested_error(row.outcome.nested)):
                text = _("Nested cross-validation estimate for the best row: {nested}", nested=nested)
                hint(_("{place}: {message}", place=row.title, message=text))


def _columns(rows: list[_Row], ticked: Ticked) -> list[Column]:
    def tick(place: int, is_on: bool) -> None:
        key = rows[place].outcome, rows[place].target
        ticked.pop(key, None)
        if is_on:
            ticked[key] = None

    def labels(text: str, applies: Callable[[_Row], Any]) -> list[str]:
        return [text.format(row.label) if applies(row) else "" for row in rows]

    def statistic(key: str, title: str) -> Column:
        texts = [shown(metric_value(row.statistics, key)) for row in rows]
        return Column(title, [row.statistics.get(key) for row in rows], texts)

    states = [state_in_words(row.state) for row in rows]
    statistics = {"rmsecv": "RMSECV", "q2": "R²cv", "rmsep": "RMSEP", "r2p": "R²p"}
    if any(row.statistics.get("accuracy_cv") is not None for row in rows):
        statistics |= {"accuracy_cv": _("CV accuracy"), "accuracy": _("Test accuracy")}
    return [
        Column(
            "",
            [(row.outcome, row.target) in ticked for row in rows],
            labels=labels(_("Compare {name}", name="{}"), lambda row: row.statistics),
            on_press=tick,
            kind="tick",
        ),
        Column(
            _("Run name"),
            [row.title for row in rows],
            links=[link("/result", folder=row.outcome.folder) for row in rows],
            kind="long",
        ),
        Column(_("Data set"), [row.data for row in rows], kind="long"),
        Column(_("Method"), [shown(row.method) for row in rows], kind="long"),
        Column(
            _("Target"),
            [text or row.target for row, (text, _kind) in zip(rows, states, strict=True)],
            tags=[kind for _text, kind in states],
        ),
        Column(_("Samples"), [row.statistics.get("n_samples") for row in rows]),
        *(statistic(key, title) for key, title in statistics.items()),
        Column(_("Date"), [row.outcome.date for row in rows]),
        Column(
            "",
            labels=labels(_("Rename {name}", name="{}"), lambda row: True),
            icon="o_edit",
            on_press=lambda place: rename(rows[place].outcome),
        ),
        # A folder that the app did not create may contain the user's own files.
        Column(
            "",
            labels=labels(_("Delete {name}", name="{}"), lambda row: row.outcome.job.command),
            icon="o_delete",
            on_press=lambda place: delete_run(rows[place].outcome),
        ),
    ]


async def delete_run(outcome: Outcome) -> bool:
    consequence = _(
        "The report and the files of this run will be deleted. The data and any model in routine use will "
        "be kept."
    )
    return await delete(outcome.title, consequence, outcome.folder)


async def _compare(ticked: Ticked) -> None:
    chosen = [(outcome, target) for outcome, target in ticked if outcome.model]
    runs, targets = [outcome for outcome, _target in chosen], {target for _outcome, target in chosen}
    if len(runs) < 2 or len(targets) > 1:
        raise cb.CalibrantError("Select at least two rows with the same target.", code="too_few_recipes")
    outcome = await run.io_bound(calibrating.compare, runs, targets.pop())
    ui.navigate.to(link("/result", folder=outcome.folder))


async def _tabulate() -> None:
    known = {dataset.name: dataset for dataset in datasets()}

    async def offer_targets(name: str) -> None:
        columns, default = await run.io_bound(_targets_of, known[name])
        target.set_options(columns, value=default)

    with dialog(_("Table for a paper")) as asking:
        text = _(
            "Compares every combination of common preprocessing methods, wavelength selection methods and "
            "models on one SPXY split. This takes a minute or more."
        )
        ui.label(text)
        hint(_("Excluded samples and the wavelength ranges chosen under Calibrate also apply here."))
        data = select(
            _("Data set"),
            {name: dataset.title for name, dataset in known.items()},
            next(iter(known)),
            offer_targets,
        )
        target = select(_("Target"), [], None, lambda value: None)
        dialog_buttons(asking, _("Make the table"), lambda: asking.submit(target.value))
    await offer_targets(data.value)
    if chosen := await asking:
        outcome = await run.io_bound(calibrating.tabulate, known[data.value], chosen)
        ui.navigate.to(link("/result", folder=outcome.folder))


def _targets_of(dataset: DataSet) -> tuple[list[str], Any]:
    spectra = dataset.contents().spectra
    columns = list(calibrating.possible_targets(spectra)) if spectra else []
    return columns, next(iter([*calibrating.choices_of(dataset)["target"], *columns]), None)
