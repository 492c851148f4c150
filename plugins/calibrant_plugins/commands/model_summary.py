"""The summary of a model that `calibrant inspect` prints."""

from collections.abc import Iterator
from typing import Any

import calibrant as cb
from calibrant.messages import COMMAS, joined
from calibrant.metrics import metric
from calibrant_plugins.commands.inspection import readable

Rows = Iterator[tuple[str, str]]

_SPECTRA = {
    "stored": cb.Message("yes, after any earlier steps, in:"),
    "rebuildable": cb.Message(
        "yes, in effect. The preprocessed spectra can be reconstructed almost exactly from:"
    ),
    "possible": cb.Message("possibly. Assume that it does, because these arrays are large enough:"),
    "approximate": cb.Message("no, but each spectrum can be approximately reconstructed from:"),
    "none": cb.Message("no, at most their mean and their main directions of variation"),
}
_VALUES = {
    "recoverable": cb.Message("yes, they can be read or calculated"),
    "possible": cb.Message("possibly. Assume that it does, because a step stores a number for each spectrum"),
    "estimates": cb.Message("no, but the model's estimate for each sample can be calculated"),
    "none": cb.Message("no, at most their range and mean, or the names of the classes"),
}
_CHAIN_KEYS = (
    "steps",
    "combined_by",
    "averaged_with",
    "transfers",
    "target_transform",
    "selected",
    "warnings",
)
_MAX_LISTED = 4  # lines for the places that contain spectra


def summary_rows(model: cb.Model, facts: dict[str, Any]) -> Rows:
    """Yield what a user of the model, or someone who shares it, needs to know first."""
    for calibration in model.calibrations:
        for column, name in enumerate(calibration.targets):
            yield cb.Message("Target"), name
            for title, value in _target_rows(calibration, name, column):
                yield joined(["  ", title], ""), value
    yield cb.Message("Wavelength range"), str(model.axis)
    yield cb.Message("Quantity"), str(model.quantity)
    yield (
        cb.Message("Calibration date"),
        model.provenance.date or cb.Message("not recorded"),
    )
    yield "SHA-256", str(model.sha256)
    changes = (
        cb.Message("{date}, {action}: {change}", date=change.date, action=change.action, change=change.words)
        for change in model.provenance.history
    )
    yield cb.Message("History"), joined(changes, "\n") or cb.Message("no changes are recorded")
    spectra = [_SPECTRA[facts["spectra"]], *_first_few(facts["spectra_in"])]
    yield cb.Message("Contains calibration spectra"), joined(spectra, "\n")
    standards = [cb.Message("not individually, but {holding}", holding=text) for text in facts["standards"]]
    if standards:
        yield cb.Message("Contains transfer standards"), joined(standards, "\n")
    yield cb.Message("Contains reference values"), _VALUES[facts["laboratory_values"]]
    yield cb.Message("Contains sample ids"), cb.Message("yes, {n}", n=facts["n_ids"])


def _first_few(places: list[str]) -> list[str]:
    if len(places) <= _MAX_LISTED:
        return places
    shown = places[: _MAX_LISTED - 1]
    return [*shown, cb.Message("and {n} more", n=len(places) - len(shown))]


def _target_rows(calibration: cb.Calibration, name: str, column: int) -> Rows:
    if name in calibration.labels:
        yield cb.Message("Name in reports"), calibration.label(name).title
    yield cb.Message("Model"), calibration.chain.title
    metrics = calibration.metrics.get(name, {})
    missing = cb.Message("not recorded")
    if not calibration.limits:
        missing = cb.Message("unknown. Run `calibrant validate` to measure it")
    if calibration.classes:
        yield cb.Message("Accuracy (CV)"), metric(metrics, "accuracy_cv") or missing
        yield cb.Message("Classes"), cb.listing(calibration.classes, 100)
    else:
        yield calibration.error_name, metric(metrics, "rmsecv", calibration.label(name)) or missing
        yield cb.Message("Calibration range"), _range(calibration, column)
    if name in calibration.bounds:
        low, high = calibration.bounds[name]
        ends = [
            "" if low is None else cb.Message("at least {low:g}", low=low),
            "" if high is None else cb.Message("at most {high:g}", high=high),
        ]
        yield cb.Message("Bounds"), joined(ends, COMMAS) or cb.Message("none")
    n_samples, n_rows = calibration.n_samples, len(calibration.chain.samples)
    with_scans = cb.Message("{n_samples} ({n_spectra} spectra)", n_samples=n_samples, n_spectra=n_rows)
    yield cb.Message("Samples"), with_scans if n_rows > n_samples else str(n_samples)


def _range(calibration: cb.Calibration, column: int) -> str:
    if calibration.ranges is None:
        return cb.Message("not recorded")
    low, high = calibration.ranges[:, column]
    return cb.Message("{low:.6g} to {high:.6g}", low=low, high=high)


def chain_rows(facts: dict[str, Any]) -> Rows:
    """Return the steps of each target with their parameters, as a recipe writes them."""
    chains = {name: {key: target[key] for key in _CHAIN_KEYS} for name, target in facts["targets"].items()}
    return readable({"chains": chains, "format_version": facts["format_version"]})
