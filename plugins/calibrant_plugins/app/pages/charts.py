"""A product's control charts, and its results by date."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.messages import using_language
from calibrant.plots import BLUE, DASHED, ORANGE, every_point, figure, points
from calibrant.report import Plots, Section, Verdict
from calibrant_plugins.app import stored_report
from calibrant_plugins.app.pages.checks import start_check
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.report import Report
from calibrant_plugins.app.pages.widgets import box, date_field, hint, plain_button
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _

_LATEST = 1000  # without dates, as in the control charts
_DAYS_WITH_HOURS = 7  # a longer axis shows only dates
_MAX_RESULTS = 10_000  # more would keep the page waiting


def show(routine: Routine) -> None:
    """The charts follow the dates, but not every new result, which would interrupt reading them."""
    titles = {
        "monitor": _("Save as a report"),
        "suggest": _("Suggest samples"),
        "adjust": _("Adjust the model"),
    }
    with box("line"):
        since, until = date_field(_("From")), date_field(_("To"))
        hint(_("Without dates, the latest {n:,} results are shown.", n=_LATEST)).classes("grow")
        for command, title in titles.items():
            plain_button(title, action(start_check, routine, command, since, until))
    Live(
        lambda: (since.value, until.value),
        Report.show,
        lambda: _report(routine, since.value or None, until.value or None),
    )


def _report(routine: Routine, since: str | None, until: str | None) -> Report:
    most = _MAX_RESULTS + 1 if since or until else _LATEST
    results = lab().results(routine.name, since=since, until=until, last=most)
    try:
        if len(results) > _MAX_RESULTS:
            raise cb.CalibrantError(
                "there are more than {n:,} results between these dates. Choose a shorter span",
                code="too_many_results",
                n=_MAX_RESULTS,
            )
        with cb.collect_warnings():
            charts = lab().monitor(routine.name, since, until)
    except cb.CalibrantError as error:
        words = cb.Message("No control charts: {reason}.", reason=error.message)
        charts = cb.Result(title="", overview=[Verdict(words)])
    usable = results[results["status"].isin(["ok", "out_of_range"]) & (len(results) <= _MAX_RESULTS)]

    def sections(language: str, is_whole: bool) -> list[Section]:
        summary, *others = stored_report.drawn(charts, language, is_whole)
        with using_language(language), every_point():
            plots = Plots.of(*_trends(routine, usable))
        return [summary, Section(cb.Message("Results by date"), [plots] if plots.plots else []), *others]

    return Report.of(functools.cache(sections))


def _trends(routine: Routine, results: pd.DataFrame) -> Iterator[cb.Figure]:
    """Plot each numeric target against time, with its reference values and its specification limits."""
    times, names = (
        results["time"].dt.strftime("%Y-%m-%d %H:%M:%S").to_numpy(str),
        results["sample"].to_numpy(str),
    )
    series = (("", cb.Message("Predicted"), BLUE), ("_reference", cb.Message("Reference"), ORANGE))
    for target in routine.product.decimals:
        if target not in results.attrs.get("decimals", {}) or results.empty:
            continue
        axis, traces = _date_axis(results["time"]), []
        for suffix, name, colour in series:
            values = results[target + suffix].to_numpy(float)
            rows = np.flatnonzero(np.isfinite(values))
            trace = points(rows.astype(float), values[rows], names[rows], name, colour)
            hover = "%{hovertext}<br>%{x}: %{y:.5g}<extra></extra>"
            traces += [trace | {"x": times[rows].tolist(), "hovertemplate": hover}] if rows.size else []
        limits = [limit for limit in routine.product.specifications.get(target, ()) if limit is not None]
        line = {"type": "scatter", "mode": "lines", "line": DASHED, "showlegend": False, "hoverinfo": "skip"}
        traces += [line | {"x": axis["range"], "y": [limit, limit]} for limit in limits]
        caption = cb.Message("The dashed lines are the specification limits.") if limits else ""
        title = cb.Message("{target} by date", target=target)
        yield figure(traces, title, cb.Message("Date"), target, caption, xaxis=axis)


def _date_axis(times: "pd.Series[Any]") -> dict[str, Any]:
    """Dates are written as numbers, which read the same in every language."""
    span = times.max() - times.min()
    margin = max(0.03 * span, pd.Timedelta(hours=1))
    ends = [f"{end:%Y-%m-%d %H:%M:%S}" for end in (times.min() - margin, times.max() + margin)]
    return {
        "type": "date",
        "range": ends,
        "tickformat": "%Y-%m-%d" if span.days > _DAYS_WITH_HOURS else "%Y-%m-%d %H:%M",
    }
