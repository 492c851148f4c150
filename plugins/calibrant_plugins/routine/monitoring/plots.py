"""The plots of a control chart."""

import math
from typing import Any

import numpy as np

from calibrant import Figure, Message
from calibrant.messages import joined
from calibrant.plots import BLUE, COLOURS, DASHED, ORANGE, as_text, figure, line, logarithmic, points, rule
from calibrant_plugins.routine.monitoring.series import Chart
from calibrant_plugins.routine.monitoring.stream import Stream

_DATES_ACROSS = 4.5  # the number of dates that fit side by side in a journal's column
_EVIDENCE = {
    "bias": Message("bias"),
    "scatter": Message("random error"),
    "t2": "T²",
    "q": Message("Q residual"),
    "centre": Message("shift of the mean scores"),
    "wrong": Message("misclassifications"),
    "unmatched": Message("no match"),
    "check": Message("drift"),
}
# The title of the y axis and the caption, by a chart's first kind of evidence.
_PLOTS = {
    "t2": ("T²", Message("Distance within the model space. The dashed line is the limit for one spectrum.")),
    "q": (
        Message("Q residual"),
        Message("Distance from the model space. The dashed line is the limit for one spectrum."),
    ),
    "wrong": (
        Message("Fraction of scans misclassified"),
        Message("A value of 1 means that the predicted class differs from the reference class."),
    ),
    "unmatched": (
        Message("Fraction of scans without a match"),
        Message("A value of 1 means that the sample matches no class."),
    ),
}
# These charts have their own title for the y axis, with the unit of their target.
_CAPTIONS = {
    "bias": Message("The dashed lines mark 0 and ±2 times the error that the model expects."),
    "check": Message("The dashed lines mark the baseline of the check sample and ±3 SD."),
}


def values_plot(chart: Chart, stream: Stream) -> Figure:
    """The charted values, with those marked at which the alarm is active."""
    kind = next(iter(chart.evidence))
    x = chart.points.astype(np.float64) + 1
    names = np.array([stream.name(point) for point in chart.points], dtype=object)
    states = ((~chart.alarm, Message("no alarm"), BLUE), (chart.alarm, Message("alarm"), ORANGE))
    traces = [
        _with_dates(points(x[rows], chart.values[rows], names[rows], state, colour), stream)
        for rows, state, colour in states
        if rows.any()
    ]
    x_title, x_axis = _time_axis(stream)
    # The limits are traces and not rules, because plotly ignores rules when it sets the range of an axis.
    traces += [
        line(np.array(x_axis["range"]), np.full(2, limit), line=DASHED, showlegend=False, hoverinfo="skip")
        for limit in chart.lines
    ]
    y_axis = {}
    if kind in ("t2", "q") and min(chart.lines) > 0:
        y_axis = logarithmic(np.append(chart.values, chart.lines))
    elif kind in ("wrong", "unmatched"):
        y_axis = {"range": [-0.1, 1.1]}
    y_title, caption = (chart.quantity, _CAPTIONS[kind]) if kind in _CAPTIONS else _PLOTS[kind]
    caption = joined(
        [caption, Message("Alarms are based on the cumulative sum (CUSUM), not on single points.")]
    )
    return figure(traces, chart.title, x_title, y_title, caption, xaxis=x_axis, yaxis=y_axis)


def cusum_plot(chart: Chart, stream: Stream) -> Figure:
    """The cumulative sums that raise the chart's alarm."""
    x = chart.points.astype(np.float64) + 1
    curves = [
        line(x, evidence.level, breaks=False, name=as_text(_EVIDENCE[kind]), line={"color": colour})
        for (kind, evidence), colour in zip(chart.evidence.items(), COLOURS[::2], strict=False)
    ]
    x_title, x_axis = _time_axis(stream)
    return figure(
        [_with_dates(curve, stream) for curve in curves],
        Message("{chart}: CUSUM", chart=chart.title),
        x_title,
        Message("Cumulative sum / threshold"),
        Message("The alarm is active above the dashed line. A single outlier cannot raise an alarm."),
        xaxis=x_axis,
        yaxis={"range": [-0.05, 2.1]},
        shapes=[rule("y", 1)],
        showlegend=True,
    )


def _time_axis(stream: Stream) -> tuple[str, dict[str, Any]]:
    """The title and settings of the x axis.

    The samples are evenly spaced, so that samples of the same date do not cover each other. A tick shows
    the date and the number of the sample at its position.
    """
    axis: dict[str, Any] = {"range": [0, len(stream) + 1]}
    dated = np.flatnonzero(stream.dates != "")
    if not dated.size:
        return Message("Sample number, in time order"), axis
    spacing = math.ceil(len(stream) / _DATES_ACROSS)
    # plotly hides a date that would extend beyond the right end of the axis.
    ticks = dated[: max(len(dated) - spacing // 3, 1) : spacing]
    axis["tickvals"] = (ticks + 1).tolist()
    axis["ticktext"] = [f"{stream.dates[point]}<br>{point + 1}" for point in ticks]
    return Message("Date and sample number"), axis


def _with_dates(trace: dict[str, Any], stream: Stream) -> dict[str, Any]:
    """Add the date of each point, for the hover label and for the CSV file of a journal figure."""
    if not any(stream.dates):
        return trace
    dates = stream.dates[trace["x"].astype(int) - 1].tolist()
    hover = {"hovertemplate": "%{customdata}<br>%{x}, %{y:.3g}<extra></extra>"}
    titles = {"customdata": as_text(Message("Date")), "x": as_text(Message("Sample number"))}
    return hover | trace | {"customdata": dates, "meta": titles}
