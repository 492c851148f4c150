"""What all plots share: their look, safe text, and thinning."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.base.axis import COMPONENT, UNKNOWN
from calibrant.base.language import translated
from calibrant.base.messages import COLON, Message, joined

Figure: TypeAlias = Any
"""A `plotly.graph_objects.Figure`."""
Trace = dict[str, Any]

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE = COLOURS[0]
ORANGE = COLOURS[1]
GREY = "#6b7280"
DASHED = {"color": GREY, "width": 1, "dash": "dash"}

_TICK_WIDTH = 16  # characters in a line of a class name
_MOST_POINTS = 1500  # of one trace on a page; more would slow the browser and show no more
_MOST_LINE_POINTS = 500  # about one for each pixel across a plot
_MOST_LARGE_MARKERS = 300  # more would hide each other
_JUMP = 1.9  # times a neighbouring step; just under 2, so that one missing channel breaks a line

_AXIS = {
    "showline": True,
    "linecolor": GREY,
    "ticks": "outside",
    "gridcolor": "#eef0f3",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 5,  # so that 12000 is written in full
    "title": {"standoff": 8},
}
LOOK = {
    "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": "#1f2937"},
    "colorway": list(COLOURS),
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "hovermode": "closest",
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}

_detail: ContextVar[float] = ContextVar("detail", default=1.0)
_most_values: ContextVar[float] = ContextVar("most_values", default=0)  # of spectra; 0 outside `every_point`


@contextmanager
def less_detail(share: float) -> Iterator[None]:
    """Draw only this share of the usual lines and points, for a page that holds many plots."""
    token = _detail.set(share)
    try:
        yield
    finally:
        _detail.reset(token)


@contextmanager
def every_point(most_values: float = np.inf) -> Iterator[None]:
    """Draw every point and every spectrum inside this block, as the figures for a paper need.

    Args:
        most_values: a limit for a plot of spectra, which otherwise is as large as the data.
    """
    token = _most_values.set(most_values)
    try:
        yield
    finally:
        _most_values.reset(token)


def is_thinning() -> bool:
    return not _most_values.get()


def spectra_to_draw(x: Floats, most: int) -> Ints:
    """An even choice of rows: `most` for a page, and inside `every_point` as many as its limit allows."""
    if is_thinning():
        return evenly(len(x), most)
    count = min(len(x), max(most, _most_values.get() / max(x.shape[1], 1)))
    return np.linspace(0, len(x) - 1, int(count)).round().astype(np.intp)


def as_text(text: object) -> str:
    """Escape text for a plot, where plotly would otherwise read tags, formulas or templates in it.

    Args:
        text: any value. A message is put into the current language.

    Returns:
        At most the first 200 characters, escaped.
    """
    return html.escape(translated(str(text))[:200], quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def class_ticks(classes: Sequence[str]) -> dict[str, Any]:
    """Make an axis with a class at each whole number from 0.

    Args:
        classes: the names of the classes. Long names are wrapped.

    Returns:
        Settings for the `xaxis` or `yaxis` of `figure`.
    """
    wrapped = (_wrapped(translated(name)[:64]) for name in classes)
    labels = ["<br>".join(map(as_text, parts)) for parts in wrapped]
    return {"tickvals": list(range(len(classes))), "ticktext": labels, "showgrid": False}


def _wrapped(name: str) -> list[str]:
    """In short lines, broken at a space or a bracket where there is one."""
    lines = [""]
    for word in re.findall(r"[^ (]{1,15}[ (]?|[ (]", name):
        if len(lines[-1] + word.rstrip()) <= _TICK_WIDTH:
            lines[-1] += word
        else:
            lines.append(word)
    return lines


def axis_title(unit: str) -> str:
    """Get the title of a spectral axis.

    Args:
        unit: `nm`, `um`, `cm-1` or `unknown`.

    Returns:
        The title. Given to `figure` as `x`, the title of wavenumbers makes the axis run from high to low.
    """
    if unit == "cm-1":
        return Message("Wavenumber (cm⁻¹)", code="wavenumber_axis")
    if unit == COMPONENT:
        return Message("Component")
    if unit == UNKNOWN:
        return Message("Wavelength or wavenumber")
    return Message("Wavelength ({unit})", unit=unit.replace("um", "µm"))


def figure(traces: Iterable[Trace], title: str, x: str, y: str, caption: str = "", **layout: Any) -> Figure:
    """Make a plotly figure in the style of the reports. Any message is put into the current language.

    Args:
        traces: plotly traces as dicts, such as those from `points` and `line`.
        title: the title of the figure, after which its files are named.
        x: the title of the x axis.
        y: the title of the y axis.
        caption: what the report prints under the figure.
        **layout: further settings of plotly's layout.

    Returns:
        The figure.
    """
    from plotly.graph_objects import Figure

    xaxis: dict[str, Any] = {"title": {"text": as_text(x)}}
    if Message.of(x).code == "wavenumber_axis":
        xaxis["autorange"] = "reversed"
    return Figure(
        list(traces),
        {
            "template": {"layout": LOOK},
            "title": {"text": as_text(title), "yref": "container", "y": 0.97},
            "meta": {"caption": translated(caption), "name": Message.of(title).render()},
            **layout,
            "xaxis": xaxis | layout.get("xaxis", {}),
            "yaxis": {"title": {"text": as_text(y)}} | layout.get("yaxis", {}),
        },
    )


def with_target(plot: Figure, label: str, column: str) -> Figure:
    """Add the label of a target to the title of a figure from `figure`, and its column to its file name."""
    title = translated(joined([plot.layout.title.text, as_text(label)], COLON))
    return with_file_name(plot, f"{plot.layout.meta['name']} {column}").update_layout(title_text=title)


def with_file_name(plot: Figure, name: str) -> Figure:
    return plot.update_layout(meta={**plot.layout.meta, "name": name})


def with_caption(plot: Figure, sentence: str) -> Figure:
    """Add a sentence to the caption of any figure."""
    meta = dict(plot.layout.meta) if isinstance(plot.layout.meta, dict) else {}
    meta["caption"] = translated(joined([meta.get("caption"), sentence]))
    return plot.update_layout(meta=meta)


def rule(axis: str, at: float) -> dict[str, Any]:
    """Make a dashed line across a plot.

    Args:
        axis: "x" for a vertical line, or "y" for a horizontal one.
        at: its position on that axis.

    Returns:
        A shape, for the `shapes` of `figure`.
    """
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": float(at), f"{axis}1": float(at), f"{other}0": 0, f"{other}1": 1}
    return {"type": "line", f"{other}ref": "paper", "line": DASHED, **ends}


def logarithmic(values: Floats) -> dict[str, Any]:
    """Make a logarithmic axis whose ticks are written in full and do not crowd.

    Args:
        values: the values that will be plotted on it.

    Returns:
        Settings for the `xaxis` or `yaxis` of `figure`.
    """
    decades = np.ptp(np.log10(values[values > 0])) if (values > 0).any() else 0
    return {"type": "log", "tickformat": ".6~g", "dtick": "D2" if decades < 3 else int(decades // 6 + 1)}


def evenly(count: int, most: int) -> Ints:
    """Choose which of many items to draw.

    Args:
        count: the number of items.
        most: how many a page should show. Inside `every_point` there is no limit.

    Returns:
        Evenly spaced positions, including the first and the last.
    """
    most = max(round(most * _detail.get()), 3) if is_thinning() else count
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def points(
    x: Floats, y: Floats, samples: Any, name: str, colour: str, priority: Floats | None = None
) -> Trace:
    """Make a trace of markers that show their sample's name on hover.

    Args:
        x: the horizontal positions, with shape (n,).
        y: the vertical positions, with shape (n,).
        samples: an array with the name of each point.
        name: the entry in the legend.
        colour: such as `BLUE`.
        priority: of very many points, an even choice is drawn, and those with the highest priority. By
            default these are the points farthest from the centre.

    Returns:
        A trace for `figure`.
    """
    shown = evenly(len(x), _MOST_POINTS)
    if len(shown) < len(x):
        if priority is None:
            priority = np.hypot(*((values - values.mean()) / (values.std() or 1) for values in (x, y)))
        shown = np.union1d(shown, np.argsort(-priority)[: len(shown) // 5 + 1])
        name = Message("{name} ({n:,} of {total:,} drawn)", name=name, n=len(shown), total=len(x))
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x[shown],
        "y": y[shown],
        "hovertext": [as_text(sample) for sample in samples[shown]],
        "hovertemplate": "%{hovertext}<br>%{x:.5g}, %{y:.5g}<extra></extra>",
        "name": as_text(name),
        "showlegend": True,
        "marker": {
            "color": colour,
            "size": 7 if len(x) < _MOST_LARGE_MARKERS else 5,
            "opacity": 0.75,
            "symbol": "diamond" if colour == ORANGE else "circle",
        },
    }


def jumps(x: Floats) -> Mask:
    """For each step along `x`, whether it is about twice one beside it, or more."""
    steps = np.pad(np.diff(x).astype(float), 1, constant_values=np.inf)
    return np.asarray(steps[1:-1] > _JUMP * np.minimum(steps[:-2], steps[2:]))


def line(x: Floats, y: Floats, *, breaks: bool = True, **style: Any) -> Trace:
    """Make a trace of a curve. A very long curve keeps only the lowest and highest point of each stretch.

    Args:
        x: ascending positions, with shape (n,).
        y: the values, with shape (n,).
        breaks: leave a gap where `x` jumps, as after a crop.
        **style: further settings of plotly's scatter trace.

    Returns:
        A trace for `figure`.
    """
    stretch = np.r_[0, np.cumsum(jumps(x))] if breaks else np.zeros(len(x))
    size = len(x) // len(evenly(len(x), _MOST_LINE_POINTS))
    if size > 2:
        buckets = np.nan_to_num(np.pad(y, (0, -len(y) % size), "edge")).reshape(-1, size)
        shown = np.unique(
            np.arange(0, len(y), size) + np.array([buckets.argmin(axis=1), buckets.argmax(axis=1)])
        )
        x, y, stretch = x[shown], y[shown], stretch[shown]
    ends = np.flatnonzero(np.diff(stretch)) + 1
    x, y = (np.insert(values.astype(float), ends, np.nan) for values in (x, y))
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, **style}
