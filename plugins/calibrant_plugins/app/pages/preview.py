"""A preview of the spectra, with the selected ranges and after preprocessing."""

import itertools
from typing import Any

import numpy as np
from nicegui import ui

import calibrant as cb
from calibrant.messages import joined
from calibrant.plots import as_text
from calibrant_plugins.app import workspace
from calibrant_plugins.app.calibrating import OWN, STANDARD, choices_of, cropping, standard_recipe
from calibrant_plugins.app.datasets import DataSet
from calibrant_plugins.app.pages.forms import parts_of, steps_of
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.plots import Drawing, plot
from calibrant_plugins.app.pages.widgets import (
    box,
    hint,
    icon_button,
    notice,
    plain_button,
    sentence,
)
from calibrant_plugins.app.words import _

_MAX_ROWS = 300  # enough for the steps that learn, and quick enough to follow the user's typing


def show(dataset: DataSet, spectra: cb.Spectra) -> None:
    def subset() -> cb.Spectra:
        kept = dataset.kept(spectra)
        return kept.isel(sample=np.linspace(0, len(kept) - 1, min(len(kept), _MAX_ROWS)).round().astype(int))

    def raw_state() -> Any:
        choices = choices_of(dataset, spectra)
        return choices["keep"], choices["target"][:1], choices.get("exclude"), choices.get("excluded_scans")

    def preprocessed_state() -> Any:
        return raw_state(), _preprocessing(choices_of(dataset, spectra))

    Live(
        raw_state,
        lambda drawing: _ranges(dataset, spectra, drawing),
        lambda: _raw(dataset.kept(spectra), choices_of(dataset, spectra)),
    )
    Live(
        preprocessed_state,
        _draw_preprocessed,
        lambda: _preprocessed(subset(), choices_of(dataset, spectra)),
        waiting="",
    )


def _raw(spectra: cb.Spectra, choices: dict[str, Any]) -> Drawing:
    """Plot the raw spectra, with the excluded ranges shaded."""
    drawing = Drawing.of(lambda: spectra.plot(next(iter(choices["target"]), None)))
    spec = drawing.plot.spec
    ends = [spectra.axis.values[0], *itertools.chain(*choices["keep"]), spectra.axis.values[-1]]
    shading = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": "#f1f3f6", "opacity": 0.85}
    gaps = zip(ends[::2], ends[1::2], strict=True) if choices["keep"] else ()
    shapes = [shading | {"x0": float(low), "x1": float(high), "line": {"width": 0}} for low, high in gaps]
    spec["layout"] |= {"shapes": shapes, "dragmode": "select", "selectdirection": "h"}
    # Plotly offers to select only where there are markers.
    spec["data"].append({"type": "scatter", "mode": "markers", "x": [None], "y": [None], "showlegend": False})
    return drawing


def _ranges(dataset: DataSet, spectra: cb.Spectra, drawing: Drawing) -> None:
    axis = spectra.axis
    ranges = dataset.settings.get("keep", [])

    def keep(ends: list[Any]) -> None:
        if None in ends:
            raise cb.CalibrantError("Enter both ends of the range.", code="invalid_range")
        inside = axis.values[(axis.values >= min(ends)) & (axis.values <= max(ends))]
        if inside.size < 2:
            raise cb.CalibrantError("This range contains fewer than two wavelengths.", code="invalid_range")
        workspace.change(dataset.folder, keep=merged([*ranges, inside[[0, -1]].tolist()]))

    def drop(place: int) -> None:
        workspace.change(dataset.folder, keep=ranges[:place] + ranges[place + 1 :] or None)

    plot(drawing, "lower", ["select2d"]).on(
        "plotly_selected",
        lambda event: action(keep, event.args)(),
        js_handler="(event) => event?.range && emit(event.range.x)",
    )
    with box("line"):
        if not ranges:
            hint(_("All wavelengths are used. Drag across the plot to keep only a range."))
        for place, (low, high) in enumerate(ranges):
            text = _("{low} to {high}", low=format(low, ".7g"), high=axis.label(high))
            with box("line tag"):
                ui.label(text)
                icon_button("close", _("Remove {name}", name=text), action(drop, place)).props("size=xs")
    with box("line"):
        fields = [
            ui.number(label).props("outlined dense").style("width: 110px") for label in (_("From"), _("To"))
        ]
        plain_button(_("Keep this range"), action(lambda: keep([field.value for field in fields])))


def merged(ranges: list[list[float]]) -> list[list[float]]:
    """Sort the ranges, and merge those that overlap."""
    result: list[list[float]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1]:
            result[-1][1] = max(high, result[-1][1])
        else:
            result.append([low, high])
    return result


def _preprocessing(choices: dict[str, Any]) -> list[Any]:
    """The steps before the first selector, search or model."""
    steps = choices["steps"] if choices["method"] == OWN else []
    steps = standard_recipe(choices["standard"])["steps"] if choices["method"] == STANDARD else steps
    known = steps_of(cb.Preprocessor)
    return list(itertools.takewhile(lambda step: parts_of(step)[0] in known, steps))


def _preprocessed(spectra: cb.Spectra, choices: dict[str, Any]) -> Drawing | str | None:
    """Return the plot of the preprocessed spectra, or an error message."""
    steps = _preprocessing(choices)
    if not steps:
        return None
    known = steps_of(cb.Preprocessor)
    names = joined((known[name].display_name or name for name, _settings in map(parts_of, steps)), " + ")
    title = cb.Message("After {names}", names=names)
    target = next(iter(choices["target"]), None)
    try:
        with cb.collect_warnings():
            preprocessed = cb.preprocess(spectra, [*cropping(choices), *steps], target, group=False)
    except cb.CalibrantError as error:
        return error.message.with_places([title])
    return Drawing.of(lambda: preprocessed.plot(target).update_layout(title_text=as_text(title)))


def _draw_preprocessed(found: Drawing | str | None) -> None:
    if isinstance(found, str):
        notice(sentence(found), "warning")
    elif found:
        plot(found, "lower")
