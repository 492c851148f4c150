"""What an adjustment did, in words and as a page."""

from collections.abc import Iterator, Sequence

import numpy as np

from calibrant import Figure, HeldOut, Message, Model, Result, listing
from calibrant.messages import AND, COMMAS, joined
from calibrant.metrics import metric, metric_value, rmse_metrics, rounded
from calibrant.plots import BLUE, DASHED, ORANGE, figure, points
from calibrant.report import Part, Plots, Section, Statistic, Table, Text, Verdict, provenance_section
from calibrant_plugins.routine.adjusting.outcome import Adjusted

_VISIBLE_CHANGE = 0.005  # less would be printed as 0%
_PART_NAMES = {"bias": Message("bias"), "slope": Message("slope"), "spectrum": Message("spectrum-dependent")}
_HOW_EXPECTED = Message(
    "The expected RMSEP comes from a cross-validation on these samples and from the model's earlier error."
)


def in_words(found: Adjusted) -> str:
    """One target's adjustment, for the terminal and for the history of the model."""
    errors = Message(
        "On these {n} samples, the RMSEP was {before}. For new samples, the expected RMSEP is {after}.",
        n=found.before.n_samples,
        before=_rmsep(found.before),
        after=metric(found.expected, "rmsecv", found.label),
    )
    return joined([_what_was_corrected(found), errors, *_changes_of_limits(found)]).at(found.target)


def _rmsep(predictions: HeldOut) -> str:
    return predictions.label.amount(rounded(predictions.rmse() or 0.0))


def _changes_of_limits(found: Adjusted) -> Iterator[Message]:
    if found.has_moved:
        yield Message("The outlier limits were moved to the new spectra.")
    if abs(found.widening - 1) > _VISIBLE_CHANGE:
        yield Message(
            "For ordinary spectra, the prediction intervals are {factor:.2f} times as wide as before.",
            factor=found.widening,
        )


def _on_its_scale(found: Adjusted, value: float) -> str:
    if transform := found.before.target_transform:
        return Message("{value} on the {transform} scale", value=rounded(value), transform=transform)
    return found.label.amount(rounded(value, found.after.rmse()))


def _what_was_corrected(found: Adjusted) -> Message:
    if not found.correction.parts:
        return Message("no correction is justified.")
    parts = {
        "bias": Message("the bias (adding {shift} on average)", shift=_on_its_scale(found, found.shift)),
        "slope": Message("the slope (multiplying by {slope:.2f})", slope=found.correction.slope),
        "spectrum": Message(
            "a part that depends on the spectrum (SD {sd})", sd=_on_its_scale(found, found.spectrum_sd)
        ),
    }
    *others, last = (parts[name] for name in found.correction.parts)
    chosen = joined([joined(others, COMMAS), last], AND)
    return Message("the correction covers {parts}.", code="predictions_corrected", parts=chosen)


def adjustment_result(found: Sequence[Adjusted], old: Model, new: Model, warnings: Sequence[str]) -> Result:
    main = next((result for result in found if result.correction.parts), found[0])
    details = _statistics(main) if len(found) == 1 else [_table_of_targets(found)]
    return Result(
        title=Message("Adjustment of {targets}", targets=listing(result.label for result in found)),
        subtitle=Message("The original model was calibrated on {date}", date=old.provenance.date)
        if old.provenance.date
        else "",
        overview=[_verdict(found, warnings), *details],
        warnings=warnings,
        main_plots=lambda: [_plot(main)],
        sections=lambda: _sections(found, main, old, new),
    )


def _verdict(found: Sequence[Adjusted], warnings: Sequence[str]) -> Verdict:
    corrected = [result for result in found if result.correction.parts]
    advice = Message(
        "Use the adjusted model from now on, and check it on new samples with `calibrant monitor`."
    )
    if len(found) > 1 and corrected:
        targets = listing(result.label for result in corrected)
        words = Message("The predictions of {targets} were corrected.", targets=targets)
    elif corrected:
        words = Message(
            "The predictions were corrected. The RMSEP was {before}, and is now expected to be {after}.",
            before=_rmsep(found[0].before),
            after=metric_value(found[0].expected, "rmsecv", found[0].label),
        )
    else:
        words = Message("These samples do not justify a correction, so the predictions are unchanged.")
        if all(result.widening == 1 for result in found):
            advice = Message("Continue to check the model on new samples with `calibrant monitor`.")
    if any(Message.of(warning).code == "scatter_increased" for warning in warnings):
        advice = Message("The errors are now much larger. If that is not acceptable, recalibrate the model.")
        return Verdict(words, "warning", advice)
    return Verdict(words, "good", advice)


def _statistics(found: Adjusted) -> Iterator[Statistic | Text]:
    yield Statistic.of(
        Message("RMSEP before"), metric(rmse_metrics("rmsep", found.before), "rmsep", found.label)
    )
    yield Statistic.of(Message("Expected RMSEP"), metric(found.expected, "rmsecv", found.label))
    bias = found.label.amount(rounded(found.before.errors.mean(), found.before.rmse()))
    yield Statistic(Message("Bias before"), bias, Message("predicted - reference"))
    yield Statistic(Message("Samples"), found.before.n_samples, Message("with reference values"))
    if found.correction.parts:
        yield Text(_what_was_corrected(found).at(found.label))
    yield Text(joined([_HOW_EXPECTED, *_changes_of_limits(found)]))


def _table_of_targets(found: Sequence[Adjusted]) -> Table:
    header = [
        Message("Target"),
        Message("Samples"),
        Message("Correction"),
        Message("RMSEP before"),
        Message("Expected RMSEP"),
    ]
    rows = [
        [
            result.label.title,
            result.before.n_samples,
            listing(_PART_NAMES[name] for name in result.correction.parts) or Message("none"),
            metric(result.metrics, "before"),
            metric(result.metrics, "after"),
        ]
        for result in found
    ]
    return Table(header, rows, joined([_HOW_EXPECTED, Message("90% confidence intervals are in brackets.")]))


def _sections(found: Sequence[Adjusted], main: Adjusted, old: Model, new: Model) -> list[Section]:
    sections = []
    for result in found:
        parts: list[Part] = [Text(in_words(result))] if len(found) > 1 else []
        if result is not main:
            parts.append(Plots.of(_plot(result)))
        sections.append(
            Section.of(Message("Samples"), [*parts, _sample_table(result)], subject=str(result.label))
        )
    facts = [
        (Message("Date"), new.provenance.history[-1].date),
        (Message("SHA-256 of the original model"), old.sha256 or ""),
        (Message("SHA-256 of the adjusted model"), new.sha256 or ""),
    ]
    return [*sections, provenance_section({}, *facts)]


def _sample_table(found: Adjusted) -> Table:
    before, after = found.before, found.after
    error = after.rmse()
    rows = zip(before.samples, before.reference, before.predicted, after.predicted, strict=True)
    return Table(
        [
            Message("Sample"),
            found.label.heading(Message("Reference value")),
            found.label.heading(Message("Predicted before")),
            found.label.heading(Message("Predicted after")),
        ],
        [[name, f"{value:.6g}", rounded(old, error), rounded(new, error)] for name, value, old, new in rows],
    )


def _plot(found: Adjusted) -> Figure:
    before, after = found.before, found.after
    ends = np.quantile(np.r_[before.reference, before.predicted, after.predicted], [0, 1])
    traces = [
        {"x": ends, "y": ends, "mode": "lines", "line": DASHED, "hoverinfo": "skip", "showlegend": False},
        points(before.reference, before.predicted, before.samples, Message("Before"), ORANGE),
    ]
    caption = Message("The dashed line is the 1:1 line.")
    if found.correction.parts:
        traces.append(points(after.reference, after.predicted, after.samples, Message("After"), BLUE))
        caption = joined(
            [caption, Message("Each sample is corrected with the estimate from the other samples.")]
        )
    return figure(
        traces,
        Message("Predicted against reference"),
        found.label.heading(Message("Reference {target}", target=found.label)),
        found.label.heading(Message("Predicted {target}", target=found.label)),
        caption,
    )
