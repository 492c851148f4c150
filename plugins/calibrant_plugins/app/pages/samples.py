"""Exploring a data set: its spectra, its PCA, its replicates and batches, and its sample table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nicegui import ui

import calibrant as cb
from calibrant.plots import COLOURS, as_text, every_point
from calibrant_plugins.app import workspace
from calibrant_plugins.app.calibrating import choices_of, numeric_columns
from calibrant_plugins.app.contents import Contents
from calibrant_plugins.app.datasets import DataSet
from calibrant_plugins.app.exploring import Exploration, explore
from calibrant_plugins.app.pages import exclusions, sample_table
from calibrant_plugins.app.pages.forms import choice_field
from calibrant_plugins.app.pages.live import Live, action, update_now
from calibrant_plugins.app.pages.plots import Drawing, plot
from calibrant_plugins.app.pages.widgets import box, heading, hint, panel, select, sentence
from calibrant_plugins.app.words import _, shown

_FOLLOWED = ("exclude", "excluded_scans", "group", "batch", "view")
_MAX_FIRST = 5  # the last pair of components that is offered

Pickable = tuple[Drawing, cb.Floats | None]
"""A plot, with the two coordinates of each complete scan if its points are scans."""


def show(dataset: DataSet, contents: Contents, guesses: Callable[[], None]) -> None:
    """Show the samples. `guesses` draws the reader's guesses, which are listed below the replicates."""
    spectra = contents.spectra
    assert spectra is not None

    def load() -> tuple[Exploration | str, dict[str, Any], list[Pickable]]:
        view = _view(dataset, spectra)
        try:
            found = explore(dataset, contents, view["treatment"])
        except cb.CalibrantError as error:  # the controls that caused the error must still be shown
            return str(error), view, []
        return found, view, _drawings(found, view)

    def draw(loaded: tuple[Exploration | str, dict[str, Any], list[Pickable]]) -> None:
        found, view, drawings = loaded
        with panel():
            pca = None if isinstance(found, str) else found.pca
            _view_line(dataset, spectra, view, getattr(pca, "n_components", 0))
            if isinstance(found, str):
                ui.label(sentence(found)).classes("text-negative")
            else:
                _plots(dataset, found, drawings)
            exclusions.show(dataset, contents)
        with panel(_("Detected automatically")), box("stack rows"):
            _grouping(dataset, spectra, "" if isinstance(found, str) else found.replicates)
            guesses()
        if not isinstance(found, str):
            sample_table.show(dataset, found)

    Live(lambda: [dataset.settings.get(key) for key in _FOLLOWED], draw, load, _("Analysing the samples…"))


def _view(dataset: DataSet, spectra: cb.Spectra) -> dict[str, Any]:
    first = next(iter(choices_of(dataset, spectra)["target"] or numeric_columns(spectra)), "")
    view: dict[str, Any] = {"colour": first, "treatment": "", "first": 1} | dataset.settings.get("view", {})
    return view if view["colour"] in spectra.properties else view | {"colour": ""}


def _view_line(dataset: DataSet, spectra: cb.Spectra, view: dict[str, Any], n_components: int) -> None:
    def chooser(label: str, key: str, options: dict[Any, str]) -> None:
        def changed(value: Any) -> None:
            workspace.change(dataset.folder, view=dataset.settings.get("view", {}) | {key: value})
            update_now()

        select(label, options, view[key] if view[key] in options else None, changed).classes("choice")

    with box("line"):
        heading(_("Data exploration")).classes("grow").style("flex-basis: 140px")
        chooser(_("Colour by"), "colour", {"": _("nothing")} | {name: name for name in spectra.properties})
        preprocessing = {"": _("raw spectra"), "snv": "SNV", "derivative": _("SNV + 1st derivative")}
        chooser(_("PCA of"), "treatment", preprocessing)
        firsts = range(1, max(min(n_components, _MAX_FIRST + 1), 2))
        chooser(_("Components shown"), "first", {first: f"PC{first}, PC{first + 1}" for first in firsts})


def _drawings(found: Exploration, view: dict[str, Any]) -> list[Pickable]:
    colour, pca = view["colour"] or None, found.pca
    spectra = Drawing.of(lambda: found.spectra.plot(colour)), None
    if isinstance(pca, str) or pca.n_components < 2:
        return [spectra]
    first = min(int(view["first"]), pca.n_components - 1)
    pair = [first, first + 1]
    scores = pca.scores.sel(component=pair).to_numpy()

    def score_plot() -> cb.Figure:
        figure = pca.plot.scores(colour, components=pair)
        x, y = scores[[bool(found.reasons[row]) for row in found.complete]].T
        if x.size:
            ring = {"symbol": "circle-open", "color": COLOURS[1], "size": 15, "line": {"width": 1.5}}
            name = as_text(cb.Message("possible outlier"))
            figure.add_scatter(x=x, y=y, mode="markers", marker=ring, name=name, hoverinfo="skip")
        return figure

    def influence_plot() -> cb.Figure:
        figure = pca.plot.influence()
        caption = _("The dashed lines are the theoretical 99% limits, which real spectra often exceed.")
        return figure.update_layout(meta=figure.layout.meta | {"caption": caption})

    with every_point():  # so that any scan can be picked
        by_scores = Drawing.of(score_plot), scores
        by_distances = Drawing.of(influence_plot), np.column_stack([pca.t2, pca.q])
    return [spectra, by_scores, (Drawing.of(lambda: pca.plot.loadings(components=pair)), None), by_distances]


def _plots(dataset: DataSet, found: Exploration, drawings: list[Pickable]) -> None:
    async def pick(places: cb.Floats, points: list[list[float]]) -> None:
        await exclusions.ask(dataset, found, found.complete[_rows_at(places, np.array(points))])

    if len(drawings) > 1:
        hint(
            _(
                "To exclude scans, click a point or draw a loop around several. With the keyboard, use the "
                "table below."
            )
        )
    with box("plots"):
        for drawing, places in drawings:
            if places is None:
                plot(drawing, "low")
                continue
            element = plot(drawing, "low", ["lasso2d"], dragmode="lasso")
            for event in ("plotly_click", "plotly_selected"):
                element.on(
                    event,
                    lambda picked, places=places: action(pick, places, picked.args["points"])(),
                    js_handler="(event) => emitPicked(event, emit)",
                )
        if len(drawings) == 1:
            hint(
                sentence(found.pca)
                if isinstance(found.pca, str)
                else _("PCA needs at least three different spectra.")
            )


def _rows_at(places: cb.Floats, points: cb.Floats) -> cb.Ints:
    """The scans that are drawn at these points. Identical spectra lie on top of each other."""
    from scipy.spatial import KDTree

    scale = np.ptp(places, axis=0) + np.finfo(float).tiny
    tree = KDTree(places / scale)
    nearest = tree.query(points / scale)[1]
    return np.unique(np.concatenate(tree.query_ball_point(places[nearest] / scale, 1e-9)))


def _grouping(dataset: DataSet, spectra: cb.Spectra, finding: str) -> None:
    def chooser(label: str, key: str, none: str) -> None:
        def changed(value: Any) -> None:
            workspace.change(dataset.folder, **{key: value})
            update_now()

        options = {False: none} | {name: _("same value of {name}", name=name) for name in spectra.properties}
        field = choice_field(label, options, dataset.settings.get(key), changed, _("detected automatically"))
        field.style("width: 240px")

    with box("line"):
        ui.label(shown(finding)).classes("grow").style("flex-basis: 300px")
        chooser(_("Replicates"), "group", _("none: each scan is a sample"))
        chooser(_("Batches"), "batch", _("none"))
