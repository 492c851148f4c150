"""The result of monitoring: the verdict, a row for each sample, and the charts."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant import Figure, Message, Model, Result, listing
from calibrant.messages import SEMICOLONS, joined
from calibrant.metrics import rounded
from calibrant.report import (
    Plots,
    Section,
    Statistic,
    Table,
    Text,
    Verdict,
    file_hashes,
    provenance_section,
    versions,
)
from calibrant_plugins.routine.monitoring.advice import Incident
from calibrant_plugins.routine.monitoring.charts import FEWEST_CHECKS
from calibrant_plugins.routine.monitoring.plots import cusum_plot, values_plot
from calibrant_plugins.routine.monitoring.series import Assessed, Chart
from calibrant_plugins.routine.monitoring.stream import Stream

_ACTIONS = {
    "adjust": Message("check the instrument and the reference method, and then adjust the model"),
    "transfer": Message("check the instrument, and transfer the model if the change is permanent"),
    "recalibrate": Message("recalibrate with the new samples"),
}
_SUGGEST = Message("To select new samples for reference analysis: `calibrant suggest MODEL FILE -n 15`")
_RECALIBRATE = Message("To recalibrate with new reference values: `calibrant run MODEL old.csv new.csv`")
_COMMANDS = {
    "adjust": [
        _SUGGEST,
        Message(
            "To adjust the model, using only samples measured since the drift began: "
            "`calibrant adjust MODEL FILE --out NEW`"
        ),
    ],
    "transfer": [
        Message(
            "To transfer the model, scan earlier standards again: "
            "`calibrant transfer MODEL --source before.csv --destination now.csv --out NEW`"
        ),
        Message("If the samples have changed instead, recalibrate: `calibrant run MODEL old.csv new.csv`"),
    ],
    "recalibrate": [_SUGGEST, _RECALIBRATE],
}
_LARGE_RESIDUAL = 4  # times RMSECV; a sample with a larger residual is named
_MAX_OTHER_SIGNS = 4  # rows on the first screen; the section on alarms has them all


def _large_residuals(chart: Chart) -> list[int]:
    if "bias" not in chart.evidence:
        return []
    return list(chart.points[np.abs(chart.values) > _LARGE_RESIDUAL * chart.error])


@attrs.frozen(kw_only=True, eq=False)
class MonitorReport:
    model: Model
    stream: Stream
    time_column: str | None
    sources: Sequence[Assessed]
    charts: Sequence[Chart]
    incidents: Sequence[Incident]
    inputs: Sequence[Path]
    warnings: Sequence[str]

    def result(self) -> Result:
        return Result(
            title=Message("Control charts for {targets}", targets=listing(self.model.labels.values())),
            subtitle=self._extent(),
            overview=[self._verdict(), *self._details()],
            main_plots=self._main_plots,
            sections=self._sections,
            summary=self._summary(),
            table=self._table(),
            table_name="monitoring",
            warnings=self.warnings,
            inputs=self.inputs,
        )

    def _extent(self) -> str:
        samples = Message.plural("{n} sample", "{n} samples", n=len(self.stream))
        if len(self.stream.of_scan) > len(self.stream):
            samples = Message(
                "{samples} ({n_scans} scans)", samples=samples, n_scans=len(self.stream.of_scan)
            )
        if self.time_column:
            return Message(
                "{samples}, in the order of the column {column!r}", samples=samples, column=self.time_column
            )
        if any(self.stream.times):
            return Message("{samples}, in the order of the dates in the file names", samples=samples)
        return Message("{samples}, in the order of the rows", samples=samples)

    def _is_active(self, incident: Incident) -> bool:
        return incident.last == len(self.stream) - 1

    def _main(self) -> Incident:
        """The incident that is still active, or otherwise the longest."""
        return max(
            self.incidents, key=lambda incident: (self._is_active(incident), incident.last - incident.since)
        )

    def _when(self, point: int) -> str:
        """The date of a point, or its sample if the date is not known."""
        return self.stream.dates[point] or Message("sample {sample}", sample=self.stream.name(point))

    def _advice(self, incident: Incident) -> str:
        action = Message("Recommended action: {action}.", action=_ACTIONS[incident.action])
        return joined([incident.cause, action])

    def _reason(self, incident: Incident) -> str:
        return Message(
            "Drift began around sample {sample}: {signs}. {advice}",
            code="drift_alarm",
            sample=self.stream.name(incident.since),
            signs=joined(incident.signs, SEMICOLONS),
            advice=self._advice(incident),
        )

    def _verdict(self) -> Verdict:
        if not self.incidents:
            checked = {chart.target for chart in self.charts if chart.evidence.keys() & {"bias", "wrong"}}
            advice = Message("Continue to use the model.")
            if unchecked := [label for name, label in self.model.labels.items() if name not in checked]:
                advice = Message(
                    "There are no reference values for {targets}, so the prediction error was not checked. "
                    "Send some samples for reference analysis regularly.",
                    targets=listing(unchecked),
                )
            if unusual := self._with_large_residuals():
                words = Message.plural(
                    "No drift of the model was detected, but {n} sample has a large error: {samples}.",
                    "No drift of the model was detected, but {n} samples have large errors: {samples}.",
                    n=len(unusual),
                    samples=listing(unusual, 3),
                )
                check = Message("Check these reference values and spectra.")
                return Verdict(words, "warning", joined([check, advice]))
            return Verdict(Message("In control: no drift of the model was detected."), "good", advice)
        incident = self._main()
        if self._is_active(incident):
            words = Message(
                "Alarm: since about {start}, {sign}.",
                start=self._when(incident.since),
                sign=incident.signs[0],
            )
            return Verdict(words, "alarm", self._advice(incident))
        words = Message(
            "An earlier alarm has cleared. It covers {start} to {end}.",
            start=self._when(incident.since),
            end=self._when(incident.last),
        )
        advice = Message(
            "Review the results of that period. If the alarm returns, {action}.",
            action=_ACTIONS[incident.action],
        )
        return Verdict(words, "warning", advice)

    def _with_large_residuals(self) -> list[str]:
        points = {point for chart in self.charts for point in _large_residuals(chart)}
        return [self.stream.samples[point] for point in sorted(points)]

    def _details(self) -> Iterator[Statistic | Table | Text]:
        """What follows the verdict on the first screen."""
        if not self.incidents:
            yield from self._routine_statistics()
            return
        incident = self._main()
        yield self._moment(Message("Estimated start"), incident.since)
        yield self._moment(Message("Alarm raised"), incident.raised)
        yield Statistic(
            Message("Samples affected"),
            incident.last - incident.since + 1,
            Message("of {n} in all", n=len(self.stream)),
        )
        if not self._is_active(incident):
            yield Table(
                [Message("Signs during the alarm")], [[sign] for sign in incident.signs[:_MAX_OTHER_SIGNS]]
            )
            return
        if other_signs := incident.signs[1 : 1 + _MAX_OTHER_SIGNS]:
            yield Table([Message("Other signs of drift")], [[sign] for sign in other_signs])
        for command in _COMMANDS[incident.action]:  # the code lets a laboratory give its own commands
            yield Text(Message("{advice}", code="command_for_files", advice=command))

    def _moment(self, name: str, point: int) -> Statistic:
        value = self.stream.dates[point] or Message("No. {number}", number=point + 1)
        return Statistic(name, value, Message("sample {sample}", sample=self.stream.samples[point]))

    def _routine_statistics(self) -> Iterator[Statistic | Table]:
        dates = [date for date in self.stream.dates if date]
        period = Message("{low} to {high}", low=dates[0], high=dates[-1]) if dates else ""
        yield Statistic(Message("Samples"), len(self.stream), period)
        yield Statistic(Message("Alarms"), 0)
        errors = [
            (
                chart.label,
                chart.label.amount(rounded(float(np.sqrt(np.mean(chart.values**2))))),
                chart.label.amount(rounded(chart.error)),
                chart.label.amount(rounded(chart.values.mean(), chart.error)),
            )
            for chart in self.charts
            if "bias" in chart.evidence
        ]
        name = self.charts[0].source.calibration.error_name
        if len(errors) == 1:
            [(_, rmsep, rmsecv, bias)] = errors
            yield Statistic("RMSEP", rmsep, joined([name, rmsecv], " "))
            yield Statistic(Message("Bias"), bias, Message("predicted - reference"))
        elif errors:
            yield Table([Message("Target"), "RMSEP", name, Message("Bias")], errors)

    def _main_plot(self) -> tuple[Callable[[Chart, Stream], Figure], Chart]:
        """How to draw the plot of the first screen, and its chart."""
        if not self.incidents:
            return values_plot, self.charts[0]
        alarm = self._main().leading
        # A shift of the mean scores need not show in the values of T².
        return cusum_plot if alarm.kind == "centre" else values_plot, alarm.chart

    def _main_plots(self) -> list[Figure]:
        draw, chart = self._main_plot()
        return [draw(chart, self.stream)]

    def _alarm_table(self) -> Table:
        rows = [
            [
                self.stream.name(incident.since),
                Message("still active") if self._is_active(incident) else self.stream.name(incident.last),
                joined(incident.signs, SEMICOLONS),
                self._advice(incident),
            ]
            for incident in self.incidents
        ]
        return Table([Message("From"), Message("To"), Message("Signs"), Message("Advice")], rows)

    def _chart_table(self) -> Table:
        rows = []
        for chart in self.charts:
            alarm = chart.alarm
            first = self.stream.name(chart.points[alarm.argmax()]) if alarm.any() else Message("none")
            state = Message("alarm") if alarm[-1] else Message("in control")
            if "check" in chart.evidence and len(chart.points) < FEWEST_CHECKS:
                state = Message("too few measurements")
            rows.append([chart.title, len(chart.points), first, state])
        header = [Message("Chart"), Message("Samples"), Message("First alarm"), Message("Current state")]
        return Table(header, rows)

    def _notes(self) -> "pd.Series[Any]":
        """Remarks on single samples that are not signs of drift."""
        notes = np.full(len(self.stream), "", dtype=object)
        for chart in self.charts:
            notes[_large_residuals(chart)] = Message(
                "large residual for {target}", code="large_residual", target=chart.target
            )
        for source in self.sources:
            notes[source.limits.is_outlier(source.distances)] = Message(
                "spectral outlier", code="spectral_outlier"
            )
            notes[source.is_known] = Message(
                "calibration sample, not counted", code="calibration_samples_excluded"
            )
        notes[self.stream.is_repeat] = Message("repeated measurement, not counted", code="recurring_sample")
        notes[self.stream.is_check] = Message("check sample", code="check_sample")
        return pd.Series(notes, dtype=object)

    def _table(self) -> pd.DataFrame:
        stream = self.stream
        reason, action = np.full((2, len(stream)), "", dtype=object)
        for incident in self.incidents:
            for alarm in incident.alarms:
                active = slice(alarm.raised, alarm.last + 1)
                reason[active] = self._reason(incident)
                action[active] = incident.action
        columns: dict[str, Any] = {"sample": stream.samples, "alarm": action != ""}
        columns["reason"] = pd.Series(reason, dtype=object)
        columns |= {"action": action, "note": self._notes(), "n_scans": np.bincount(stream.of_scan)}
        if any(stream.times):
            columns["time"] = stream.times
        for chart in self.charts:
            if "bias" in chart.evidence:
                residuals = pd.Series(chart.values, chart.points).reindex(range(len(stream)))
                columns[f"{chart.target}_residual"] = residuals.to_numpy()
        t2, q = self.sources[0].distances.T
        return pd.DataFrame(columns | {"t2": t2, "q": q})

    def _summary(self) -> dict[str, Any]:
        samples = self.stream.samples.tolist()
        alarms = [
            {"action": incident.action, "stands": self._is_active(incident), "reason": self._reason(incident)}
            | {
                name: {"sample": samples[point], "number": point + 1}
                for name, point in (
                    ("since", incident.since),
                    ("raised", incident.raised),
                    ("last", incident.last),
                )
            }
            for incident in self.incidents
        ]
        verdict = self._verdict()
        return {
            "verdict": joined([verdict.words, verdict.advice]),
            "alarm": bool(alarms),
            "action": next((alarm["action"] for alarm in alarms if alarm["stands"]), None),
            "alarms": alarms,
            "n_samples": len(self.stream),
            "n_scans": len(self.stream.of_scan),
            "time": self.time_column,
            "warnings": self.warnings,
            "model_sha256": self.model.sha256,
            "versions": versions(),
        }

    def _sections(self) -> list[Section]:
        main_draw, main_chart = self._main_plot()
        # The other plot of the main chart goes last, so that each remaining chart keeps its own row.
        plots = [
            draw(chart, self.stream)
            for chart in sorted(self.charts, key=lambda chart: chart is main_chart)
            for draw in (values_plot, cusum_plot)
            if (draw, chart) != (main_draw, main_chart)
        ]
        of_model = (Message("SHA-256 of the model"), self.model.sha256 or "")
        alarms = [Section(Message("Alarms"), [self._alarm_table()])] if self.incidents else []
        return [
            *alarms,
            Section(Message("Control charts"), [self._chart_table(), Plots.of(*plots)]),
            provenance_section(file_hashes(self.inputs), of_model),
        ]
