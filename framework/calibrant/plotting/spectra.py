"""Spectra, drawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Texts
from calibrant.base.axis import Axis
from calibrant.base.columns import as_labels
from calibrant.base.messages import Message
from calibrant.plotting.drawing import (
    BLUE,
    COLOURS,
    GREY,
    Figure,
    Trace,
    as_text,
    axis_title,
    evenly,
    figure,
    is_thinning,
    line,
    spectra_to_draw,
)

Colouring = tuple[str, NDArray[Any]]
SIGNAL = Message("Signal")
_QUANTITIES = {
    "absorbance": Message("Absorbance"),
    "transmittance": Message("Transmittance"),
    "reflectance": Message("Reflectance"),
    "intensity": Message("Intensity"),
}
_THUMBNAIL_SIZE = 400, 120  # pixels
_MOST_IN_THUMBNAIL = 12
_MOST_SPECTRA = 60  # more would make the page large and show no more


def quantity_title(quantity: str, *, percent: bool = False, preprocessed: bool = False) -> str:
    """Get the title of the y axis of spectra.

    Args:
        quantity: what was measured: `absorbance`, `transmittance`, `reflectance`, `intensity` or `unknown`.
        percent: the values are in percent.
        preprocessed: the values have been changed by preprocessing.

    Returns:
        The title; "Signal" if the quantity is not known.
    """
    title = _QUANTITIES.get(quantity, SIGNAL)
    if preprocessed:
        return Message("{quantity}, preprocessed", quantity=title)
    return Message("{quantity} (%)", quantity=title) if percent else title


def spectra_plot(
    x: Floats, axis: Axis, samples: Texts, title: str, by: Colouring | None = None, y: str = SIGNAL
) -> Figure:
    """Plot spectra. Of many, an even choice from the lowest to the highest is drawn.

    Args:
        x: the spectra, with shape (n_scans, n_wavelengths).
        axis: their wavelengths and unit.
        samples: the name of each scan.
        title: the title of the plot.
        by: the name of a property and its value for each scan, to colour the lines by.
        y: the title of the y axis, as from `quantity_title`.

    Returns:
        A plotly figure.
    """
    rows = np.argsort(np.nansum(x, axis=1), kind="stable")[spectra_to_draw(x, _MOST_SPECTRA)]
    colours, key = _colours(by, rows) if by else ([BLUE] * len(rows), [])
    traces = [
        line(
            axis.values,
            x[row],
            line={"color": colour, "width": 0.8},
            hovertext=as_text(samples[row]),
            hovertemplate="%{hovertext}<br>%{x:.6g}: %{y:.5g}<extra></extra>",
            showlegend=False,
        )
        for row, colour in zip(rows, colours, strict=True)
    ]
    for trace in traces if is_thinning() else ():  # half the bytes; only the drawing is rounded
        trace["x"] = trace["x"].astype(np.float32)
    caption = ""
    if len(rows) < len(x):
        caption = Message(
            "{n} of the {total:,} spectra are shown, from the lowest to the highest.",
            n=len(rows),
            total=len(x),
        )
    return figure([*traces, *key], title, axis_title(axis.unit), y, caption)


def _colours(by: Colouring, rows: Any) -> tuple[list[str], list[Trace]]:
    """Each row's colour, and empty traces that make the legend or the colour bar."""
    from plotly.colors import sample_colorscale

    name, values = by
    empty = {"type": "scatter", "x": [None], "y": [None], "hoverinfo": "skip"}
    known = as_labels(values) != ""
    if values.dtype.kind == "U" or not known.any():
        palette = {label: COLOURS[i % len(COLOURS)] for i, label in enumerate(np.unique(values[known]))}
        key = [
            empty | {"mode": "lines", "line": {"color": colour}, "name": as_text(label), "showlegend": True}
            for label, colour in palette.items()
        ]
        return [palette.get(label, GREY) for label in values[rows]], key if len(key) <= len(COLOURS) else []
    known &= np.isfinite(values)
    low, high = float(values[known].min()), float(values[known].max())
    shades = sample_colorscale(
        "Viridis", np.where(known, (values - low) / (high - low or 1), 0)[rows].tolist()
    )
    bar = {"title": {"text": as_text(name), "side": "right"}, "thickness": 10}
    marker = {"color": [low], "cmin": low, "cmax": high, "colorscale": "Viridis", "colorbar": bar}
    colours = [shade if known[row] else GREY for shade, row in zip(shades, rows, strict=True)]
    return colours, [empty | {"mode": "markers", "marker": marker, "showlegend": False}]


def thumbnail(x: Floats, axis: Axis) -> str:
    """A small SVG picture of some of the spectra. A notebook shows it at once, and without JavaScript."""
    width, height = _THUMBNAIL_SIZE
    columns = evenly(x.shape[1], width // 2)
    shown = x[np.ix_(evenly(len(x), _MOST_IN_THUMBNAIL), columns)]
    is_known = np.isfinite(shown)
    if len(columns) < 2 or not is_known.any():
        return ""
    across = np.interp(
        axis.values[columns], axis.values[[0, -1]], (width, 0) if axis.unit == "cm-1" else (0, width)
    )
    down = np.interp(shown, (shown[is_known].min(), shown[is_known].max()), (height - 1, 1))
    curves = (
        " ".join(f"{left:.0f},{top:.1f}" for left, top in zip(across[known], tops[known], strict=True))
        for tops, known in zip(down, is_known, strict=True)
    )
    polylines = "".join(f'<polyline points="{curve}"/>' for curve in curves)
    style = f'fill="none" stroke="{BLUE}" stroke-opacity="0.5"'
    return f'<svg width="{width}" height="{height}" {style}>{polylines}</svg>'
