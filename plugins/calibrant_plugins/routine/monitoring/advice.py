"""From the alarms of several charts to what happened, since when, and what to do."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from calibrant import Floats, Ints, Mask, Message
from calibrant.messages import joined
from calibrant.metrics import rounded
from calibrant_plugins.routine.monitoring.charts import FIRST_CHECKS, jumps, normal_scores
from calibrant_plugins.routine.monitoring.series import Assessed, Chart, Kind
from calibrant_plugins.routine.monitoring.stream import Stream

Action = Literal["adjust", "transfer", "recalibrate"]

_MAX_SCATTER = 1.6  # times RMSECV; a bias correction is not enough for residuals that scatter more
_SCATTER_WINDOW = 20  # residuals; a brief alarm alone is too short to estimate the scatter
_MIN_MOVING_RANGES = 4  # the scatter is not estimated from fewer
_MIN_STABLE_CHECKS = 3  # measurements of the check sample during an alarm that clear the instrument
_MAX_UNEXPLAINED = 0.2  # the share of T² or Q that may remain after a common shift is subtracted
_MAX_GROWTH = 3  # distances that grow by this factor during an alarm show a gradual change
_FAULTY_SCAN = 5  # times the median distance from the median spectrum


@attrs.frozen(eq=False)
class Alarm:
    """An uninterrupted alarm of one chart, in points of the stream. It lasts until the chart's next value."""

    chart: Chart
    kind: Kind
    since: int
    raised: int
    last: int


@attrs.frozen(kw_only=True, eq=False)
class Incident:
    """Alarms that overlap in time, and so are taken to have one cause.

    Attributes:
        leading: the earliest of the alarms that last until the end of the incident.
        signs: what has changed, in words. The sign of the leading alarm comes first.
    """

    alarms: Sequence[Alarm]
    leading: Alarm
    since: int
    raised: int
    last: int
    signs: Sequence[str]
    action: Action
    cause: str


def incidents_in(charts: Sequence[Chart], stream: Stream) -> list[Incident]:
    alarms = [alarm for chart in charts for alarm in _alarms(chart, len(stream))]
    together: list[list[Alarm]] = []
    for alarm in sorted(alarms, key=lambda alarm: alarm.since):
        if not together or alarm.since > max(earlier.last for earlier in together[-1]) + 1:
            together.append([])
        together[-1].append(alarm)
    return [_incident(overlapping, charts, stream) for overlapping in together]


def _alarms(chart: Chart, n_points: int) -> Iterator[Alarm]:
    next_points = np.append(chart.points, n_points)
    for kind, evidence in chart.evidence.items():
        edges = np.flatnonzero(np.diff(evidence.alarm, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            since, raised = chart.points[[evidence.since[start], start]]
            yield Alarm(chart, kind, int(since), int(raised), int(next_points[stop]) - 1)


def _incident(alarms: Sequence[Alarm], charts: Sequence[Chart], stream: Stream) -> Incident:
    alarms = sorted(alarms, key=lambda alarm: alarm.raised)
    since = alarms[0].since
    leading = max(alarms, key=lambda alarm: alarm.last)
    last = leading.last
    during = np.zeros(len(stream), dtype=bool)
    during[since : last + 1] = True
    action, cause = _diagnosis(alarms, charts, stream, during)
    firsts: dict[tuple[Chart, Kind], Alarm] = {}
    for alarm in (leading, *alarms):
        firsts.setdefault((alarm.chart, alarm.kind), alarm)
    signs = [_sign(alarm, last) for alarm in firsts.values()]
    return Incident(
        alarms=alarms,
        leading=leading,
        since=since,
        raised=alarms[0].raised,
        last=last,
        signs=list(dict.fromkeys(signs)),
        action=action,
        cause=cause,
    )


def _sign(alarm: Alarm, last: int) -> str:
    chart = alarm.chart
    target = chart.label
    if alarm.kind != "bias":
        return {
            "scatter": Message("the random error of {target} is larger than expected", target=target),
            "t2": Message("the spectra are more extreme than the calibration set (high T²)"),
            "q": Message("the spectra have features that the calibration set lacks (high Q residual)"),
            "centre": Message("the spectra have shifted from the centre of the calibration set"),
            "wrong": Message("more samples than expected are misclassified for {target}", target=target),
            "unmatched": Message("many samples match no class of {target}", target=target),
            "check": Message("the results of the check sample have drifted"),
        }[alarm.kind]
    residuals = chart.values[(chart.points >= alarm.since) & (chart.points <= last)]
    bias = float(np.median(residuals))
    if abs(bias) < chart.error / 2:
        return Message("the residuals of {target} show runs with the same sign", target=target)
    sizes: dict[str, Any] = {
        "target": target,
        "bias": target.amount(rounded(abs(bias), chart.error)),
        "error": joined([chart.source.calibration.error_name, target.amount(rounded(chart.error))], " "),
    }
    if bias > 0:
        return Message("the predictions of {target} are about {bias} too high ({error})", **sizes)
    return Message("the predictions of {target} are about {bias} too low ({error})", **sizes)


def _diagnosis(
    alarms: Sequence[Alarm], charts: Sequence[Chart], stream: Stream, during: Mask
) -> tuple[Action, str]:
    """The recommended action, and the probable cause."""
    kinds = {alarm.kind for alarm in alarms}
    if "check" in kinds:
        return "transfer", Message("The instrument has changed, unless the check sample has deteriorated.")
    if distance_alarms := [alarm for alarm in alarms if alarm.kind in ("t2", "q")]:
        if during[np.flatnonzero(stream.is_check)[FIRST_CHECKS:]].sum() >= _MIN_STABLE_CHECKS:
            return "recalibrate", Message("The check sample is stable, so the samples are of a new type.")
        source = distance_alarms[0].chart.source
        if _moved_together(source, stream, np.flatnonzero(during & source.counts)):
            return "transfer", Message(
                "The spectra share a sudden shift, which suggests an instrument change."
            )
        return "recalibrate", Message("The samples may be of a new type, or the instrument may be noisy.")
    if kinds & {"wrong", "unmatched"}:
        return "recalibrate", Message("The samples no longer fit the classes of the calibration set.")
    residual_charts = [chart for chart in charts if "bias" in chart.evidence]
    if "scatter" in kinds or any(_scatter_grew(chart, during) for chart in residual_charts):
        return "recalibrate", Message("The scatter has increased, so a bias correction is not enough.")
    if "bias" in kinds:
        return "adjust", Message("The random error has not increased, so a bias correction is enough.")
    return "adjust", Message(
        "Such a shift (a new season, for example) often causes a bias, which reference values can confirm."
    )


def _scatter_grew(chart: Chart, during: Mask) -> bool:
    first = np.searchsorted(chart.points, during.argmax())
    count = during[chart.points].sum()
    residuals = chart.values[first : first + max(count, _SCATTER_WINDOW)]
    ranges = np.sort(jumps(residuals / chart.error)[1:])[:-2]  # a single outlier causes the two largest
    if len(ranges) < _MIN_MOVING_RANGES:
        return False
    return bool(np.sqrt(np.mean(ranges.clip(max=4) ** 2)) > _MAX_SCATTER)


def _moved_together(source: Assessed, stream: Stream, points: Ints) -> bool:
    """Whether one common shift, present from the first of these points, explains their high T² and Q."""
    chain = source.calibration.chain
    limits = source.limits
    scans = np.flatnonzero(np.isin(stream.of_scan, points))
    preprocessed = source.preprocessed.rows(scans[np.argsort(stream.of_scan[scans], kind="stable")])
    moved = []
    for domain in limits.domains:
        offsets = source.calibration.in_domain(preprocessed, domain.member) - domain.mean
        moved.append(attrs.evolve(domain, mean=domain.mean + _robust_mean(offsets)))
    before = limits.distances(chain, preprocessed)
    after = attrs.evolve(limits, domains=tuple(moved)).distances(chain, preprocessed)

    explained = True
    usual_distances = limits.of_single_scans(source.calibration.n_samples)
    for was, left, usual in zip(before.T, after.T, usual_distances.T, strict=True):
        is_ordinary = np.median(normal_scores(left, usual)) < 1
        explained &= bool(is_ordinary or np.median(left) < _MAX_UNEXPLAINED * np.quantile(was, 0.25))
    worst = limits.domains[0].over_limits(np.median(before, axis=0)).argmax()
    early, *_, late = np.array_split(before[:, worst], min(3, len(before)))
    return explained and bool(np.median(early) > np.median(late) / _MAX_GROWTH)


def _robust_mean(x: Floats) -> Floats:
    """The mean spectrum, without any faulty scan."""
    apart = np.linalg.norm(x - np.median(x, axis=0), axis=1)
    spiky = np.linalg.norm(np.diff(x - np.median(x, axis=0), axis=1), axis=1)
    kept = (apart <= _FAULTY_SCAN * np.median(apart)) & (spiky <= _FAULTY_SCAN * np.median(spiky))
    return np.asarray(x[kept].mean(axis=0))
