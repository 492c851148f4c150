"""Exploring a data set's spectra, replicates and PCA scores, and excluding samples with a reason."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from nicegui import ui

import calibrant as cb
from calibrant.diagnostics import COLOURS, as_text, figure
from calibrant.io import replicates_in
from calibrant.messages import joined
from calibrant_plugins.app import workspace
from calibrant_plugins.app.calibrating import choices_of, numeric_columns
from calibrant_plugins.app.datasets import DataSet, scan_names
from calibrant_plugins.app.pages.files import with_buttons
from calibrant_plugins.app.pages.live import Live, action, update_now
from calibrant_plugins.app.pages.plots import plot, spec_of
from calibrant_plugins.app.pages.widgets import (
    box,
    dialog,
    dialog_buttons,
    heading,
    hint,
    panel,
    quiet_button,
    select,
    sentence,
    table,
    text_field,
)
from calibrant_plugins.app.words import _, shown

_PREPROCESSING: dict[str, list[Any]] = {
    "": [],
    "snv": ["snv"],
    "derivative": ["snv", {"savgol": {"deriv": 1}}],
}
_MAX_COLUMNS = 6
_MANY_POINTS = 300  # from this many points on, the markers are smaller
_MAX_CLASSES = 3 * len(COLOURS)  # with more classes, all points have one colour


@attrs.frozen(eq=False)
class _Exploration:
    """The included scans, their table from `cb.explore`, and the variance that each PC explains."""

    spectra: cb.Spectra
    rows: cb.Ints  # their places in the data set
    scores: pd.DataFrame
    explained_variance: list[float]
    specimen: cb.Ints
    replicates: cb.Message

    @property
    def names(self) -> cb.Texts:
        return scan_names(self.spectra)


@attrs.frozen(eq=True)
class _ByIdentity:
    """Spectra as the key of a cache."""

    spectra: cb.Spectra = attrs.field(eq=id)


@functools.lru_cache(2)  # a reload or another colour needs no new PCA
def _explore(
    dataset: DataSet, given: _ByIdentity, rows: tuple[int, ...], group: Any, treatment: str
) -> _Exploration:
    kept = dataset.kept(given.spectra)
    with cb.collect_warnings():
        found = cb.explore(kept, steps=_PREPROCESSING[treatment], group=group)
        replicates = replicates_in(kept, choices_of(dataset, kept)["target"] or numeric_columns(kept), group)
    # Drop the sentences about command-line options, because the app shows a selection box instead.
    sentences = cb.Message.of(replicates).parameters["summary"].parameters["parts"]
    finding = joined(part for part in sentences if not part.remedy)
    return _Exploration(
        kept, np.array(rows), found.table, found.summary["explained_variance"], replicates.specimen, finding
    )


def show(dataset: DataSet, spectra: cb.Spectra, guesses: Callable[[], None]) -> None:
    """Show the samples. `guesses` draws the reader's guesses, which are listed below the replicates."""

    def choices() -> list[Any]:
        return [dataset.settings.get(key) for key in ("exclude", "excluded_scans", "group", "view")]

    def load() -> tuple[_Exploration | str, dict[str, Any], list[dict[str, Any]]]:
        view = _view(dataset, spectra)
        try:
            found = _explore(
                dataset,
                _ByIdentity(spectra),
                tuple(dataset.kept_rows(dataset.contents()).tolist()),
                dataset.settings.get("group"),
                view["treatment"],
            )
        except cb.CalibrantError as error:  # the controls that caused the error must still be shown
            return str(error), view, []
        figures = [found.spectra.plot(view["colour"] or None), _score_plot(found, view)]
        return found, view, [spec_of(chart) for chart in figures if chart is not None]

    def draw(loaded: tuple[_Exploration | str, dict[str, Any], list[dict[str, Any]]]) -> None:
        found, view, specs = loaded
        with panel():
            _view_line(
                dataset,
                spectra,
                view,
                len(found.explained_variance) if isinstance(found, _Exploration) else 0,
            )
            if isinstance(found, _Exploration):
                _plots(dataset, found, specs)
            else:
                ui.label(sentence(found)).classes("text-negative")
            _excluded_samples(dataset)
        with panel(_("Detected automatically")), box("stack rows"):
            _replicates(dataset, spectra, found.replicates if isinstance(found, _Exploration) else "")
            guesses()
        if isinstance(found, _Exploration):
            _sample_table(dataset, found)

    Live(choices, draw, load, _("Analysing the samples…"))


def _view(dataset: DataSet, spectra: cb.Spectra) -> dict[str, Any]:
    first = next(iter(choices_of(dataset, spectra)["target"] or numeric_columns(spectra)), "")
    view: dict[str, Any] = {"colour": first, "treatment": "", "first": 1} | dataset.settings.get("view", {})
    return view if view["colour"] in spectra.properties else view | {"colour": ""}


def _view_line(dataset: DataSet, spectra: cb.Spectra, view: dict[str, Any], n_components: int) -> None:
    def chooser(label: str, key: str, options: dict[Any, str]) -> None:
        def changed(value: Any) -> None:
            workspace.change(dataset.folder, view=view | {key: value})
            update_now()

        select(label, options, view[key] if view[key] in options else None, changed).classes("choice")

    with box("line"):
        heading(_("Data exploration")).classes("grow").style("flex-basis: 140px")
        chooser(_("Colour by"), "colour", {"": _("nothing")} | {name: name for name in spectra.properties})
        preprocessing = {"": _("raw spectra"), "snv": "SNV", "derivative": _("SNV + 1st derivative")}
        chooser(_("PCA of"), "treatment", preprocessing)
        pairs = {first: f"PC{first}, PC{first + 1}" for first in range(1, max(min(n_components, 6), 2))}
        chooser(_("Components shown"), "first", pairs)


def _score_plot(found: _Exploration, view: dict[str, Any]) -> cb.Figure | None:
    """Plot the scores of every scan, so that the user can click any of them."""
    if len(found.explained_variance) < 2:
        return None
    first = min(int(view["first"]), len(found.explained_variance) - 1)
    x, y = (found.scores[f"pc{number}"].to_numpy(float) for number in (first, first + 1))
    labels = np.array([as_text(name) for name in found.names])
    size = 8 if len(x) < _MANY_POINTS else 6

    def dots(rows: Any, name: str, **marker: Any) -> dict[str, Any]:
        places = np.flatnonzero(rows)
        trace = {"type": "scatter", "mode": "markers", "x": x[places], "y": y[places], "name": as_text(name)}
        hover = {"hovertext": labels[places], "hovertemplate": "%{hovertext}<extra></extra>"}
        return (
            trace
            | hover
            | {"customdata": places.tolist(), "showlegend": bool(name), "marker": {"size": size} | marker}
        )

    column = found.spectra.properties.get(view["colour"], np.full(len(x), ""))
    if column.dtype.kind == "U":
        classes = np.unique(column[column != ""])
        traces = [dots(column == "", "", color="#9aa5b1" if classes.size else COLOURS[0])]
        if len(classes) > _MAX_CLASSES:
            traces += [dots(column != "", "", color=COLOURS[0])]
        else:
            traces += [
                dots(column == label, label, color=COLOURS[index % len(COLOURS)])
                for index, label in enumerate(classes)
            ]
    else:
        known = np.isfinite(column)
        traces = [
            dots(~known, "", color="#9aa5b1"),
            dots(known, "", color=column[known], colorscale="Viridis"),
        ]
    ring = {"symbol": "circle-open", "color": COLOURS[1], "size": size + 8, "line": {"width": 1.5}}
    traces.append(dots(found.scores["suspect"].to_numpy(bool), _("possible outlier"), **ring))
    titles = [f"PC{number} ({found.explained_variance[number - 1]:.1%})" for number in (first, first + 1)]
    return figure([trace for trace in traces if len(trace["x"])], "", titles[0], titles[1])


def _plots(dataset: DataSet, found: _Exploration, specs: list[dict[str, Any]]) -> None:
    with box("columns"):
        with box():
            plot(specs[0], _("Spectra"))
        with box():
            if len(specs) < 2:
                hint(_("PCA needs at least three different spectra."))
                return
            plot(specs[1], _("PCA scores")).on(
                "plotly_click",
                lambda event: action(_ask_to_exclude, dataset, found, int(event.args))(),
                js_handler="(event) => emit(event.points[0].customdata)",
            )
            hint(_("Click a point to exclude that scan. With the keyboard, use the table below."))


async def _ask_to_exclude(dataset: DataSet, found: _Exploration, row: int) -> None:
    name = str(found.names[row])
    of_sample = np.flatnonzero(found.specimen == found.specimen[row])

    def submit() -> None:
        if reason.value.strip():
            asking.submit(reason.value.strip())
        else:
            reason.props("error").props["error-message"] = _("Enter the reason for excluding this scan.")

    with dialog(_("Exclude {name}?", name=name)) as asking:
        if remark := found.scores["reason"].iloc[row]:
            ui.label(_("Possible outlier: {reason}", reason=remark))
        hint(
            _(
                "Exclude a sample only if you know what went wrong. Otherwise the error estimate will be "
                "optimistically biased."
            )
        )
        reason = text_field(_("Reason"), placeholder=_("for example, a bubble in the sample cup")).props(
            "autofocus maxlength=200"
        )
        reason.on("keydown.enter", submit)
        whole = ui.checkbox(
            _(
                "Also exclude the other scans of this sample: {names}",
                names=cb.listing(found.names[of_sample[of_sample != row]], 4),
            )
        )
        whole.set_visibility(len(of_sample) > 1)
        dialog_buttons(asking, _("Exclude"), submit)
    if why := await asking:
        dataset.exclude(found.rows[of_sample if whole.value else [row]].tolist(), why)


def _excluded_samples(dataset: DataSet) -> None:
    contents = dataset.contents()
    spectra, exclusions = contents.spectra, dataset.exclusions(contents)
    if spectra and exclusions:
        present = scan_names(spectra)
        heading(_("Excluded"), 3)
        with box("stack rows"):
            for exclusion in exclusions:
                names = dict.fromkeys(present[exclusion.rows].tolist())
                with box("line"):
                    ui.label(shown(cb.listing(names, 4)) if names else exclusion.name).classes("strong")
                    ui.label(exclusion.reason).classes("grow soft")
                    hint("" if names else _("This scan is no longer in the data set."))
                    quiet_button(_("Restore"), action(dataset.restore, exclusion))


def _replicates(dataset: DataSet, spectra: cb.Spectra, finding: str) -> None:
    groups: list[Any] = [None, False, *spectra.properties]
    labels = [_("detected automatically"), _("none: each scan is a sample")]
    labels += [_("same value of {name}", name=name) for name in spectra.properties]

    def changed(place: int) -> None:
        workspace.change(dataset.folder, group=groups[place])
        update_now()

    group = dataset.settings.get("group")
    with box("line"):
        ui.label(shown(finding)).classes("grow").style("flex-basis: 300px")
        chosen = groups.index(group) if group in groups else None
        select(_("Replicates"), dict(enumerate(labels)), chosen, changed).style("width: 250px")


def _sample_table(dataset: DataSet, found: _Exploration) -> None:
    columns = dict([item for item in found.spectra.properties.items() if item[0] != "scan"][:_MAX_COLUMNS])
    order = np.argsort(~found.scores["suspect"].to_numpy(bool), kind="stable").tolist()
    names = found.names.tolist()
    reasons = found.scores["reason"].tolist()
    rows = [
        [names[row], *(_cell(column[row]) for column in columns.values()), shown(reasons[row]), _("Exclude")]
        for row in order
    ]
    with panel():
        with box("line"):
            heading(_("Samples"))
            n = int(found.scores["suspect"].sum())
            text = cb.Message.plural(
                "{n} possible outlier is listed first.", "{n} possible outliers are listed first.", n=n
            )
            hint(shown(text) if n else "")
            ui.space()
            search = text_field(_("Search")).props("debounce=200").classes("choice")
        listed = table([_("Scan name"), *columns, _("Why it may be an outlier"), ""], rows, 10)
        search.on_value_change(lambda event: listed.set_filter(event.value))
        with_buttons(
            listed, len(columns) + 2, lambda at: action(_ask_to_exclude, dataset, found, order[at])()
        )


def _cell(value: Any) -> str | float | None:
    if isinstance(value, str):
        return str(value)
    return float(f"{value:.7g}") if np.isfinite(value) else None
