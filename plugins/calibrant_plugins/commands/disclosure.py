"""What a model file reveals of its calibration data: spectra, reference values and sample ids.

A fitted step declares the content of its fields with `cb.holds`. A step without a declaration is assumed to
contain anything that its arrays are large enough for.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

import calibrant as cb
from calibrant.catalogue import parse_yaml

# The levels of disclosure, from the highest to the lowest.
SPECTRA = ("stored", "rebuildable", "possible", "approximate", "none")
VALUES = ("recoverable", "possible", "estimates", "none")

# Reconstructed spectra that lack at most this fraction of the variance count as nearly exact.
_NEGLIGIBLE_VARIANCE = 1e-4


@attrs.frozen
class _Finding:
    about: str
    level: str
    description: str = ""


def disclosure(model: cb.Model) -> dict[str, Any]:
    found = [finding for calibration in model.calibrations for finding in _in_calibration(calibration)]
    if (parse_yaml(model.provenance.recipe or "{}") or {}).get("corrections"):
        found.append(_Finding("values", "recoverable"))

    def highest_level(about: str, levels: tuple[str, ...]) -> str:
        return min(
            (finding.level for finding in found if finding.about == about), key=levels.index, default="none"
        )

    spectra = highest_level("spectra", SPECTRA)
    reasons = (finding for finding in found if finding.level == spectra and finding.about == "spectra")
    return {
        "holds_spectra": spectra in ("stored", "rebuildable", "possible"),
        "spectra": spectra,
        "spectra_in": list(dict.fromkeys(finding.description for finding in reasons)),
        "standards": list(
            dict.fromkeys(finding.description for finding in found if finding.about == "standards")
        ),
        "laboratory_values": highest_level("values", VALUES),
        "n_ids": len(
            {name for calibration in model.calibrations for name in calibration.chain.samples.tolist()}
        ),
    }


def _in_calibration(calibration: cb.Calibration) -> Iterator[_Finding]:
    yield from _in_chain(calibration.chain)
    limits = calibration.limits
    if limits and limits.scores is not None and limits.scores.size:
        domain = limits.domains[0]
        residual = np.median(domain.held_out[:, 1])  # the Q residual
        is_exact = residual <= _NEGLIGIBLE_VARIANCE * np.sum(domain.sd**2)
        description = cb.Message(
            "the PCA for outlier detection (PCs: {n_components}, wavelengths: {n_wavelengths})",
            n_components=len(domain.sd),
            n_wavelengths=len(domain.mean),
        )
        yield _Finding("spectra", "rebuildable" if is_exact else "approximate", description)
        yield _Finding("values", "estimates")
    for transfer in calibration.transfers:
        yield from _in_state(transfer.step.short_title(), transfer.fitted, len(calibration.axis.values), None)


def _in_chain(chain: cb.FittedChain) -> Iterator[_Finding]:
    for stage in chain.stages:
        yield from _in_state(
            stage.step.short_title(), stage.fitted, len(stage.wavelength), len(chain.samples)
        )


def _in_state(step: str, fitted: Any, n_wavelengths: int, n_rows: int | None) -> Iterator[_Finding]:
    """Examine a step's fitted state. `n_rows` is the number of training rows, or None for a transfer."""
    if isinstance(fitted, cb.FittedChain):
        yield from _in_chain(fitted)
        return
    fields = attrs.fields(type(fitted)) if attrs.has(type(fitted)) else ()
    declared = {field.metadata["holds"]: field.name for field in fields if "holds" in field.metadata}
    yield from _as_declared(step, fitted, declared)
    for field in fields:
        parts = list(_parts(getattr(fitted, field.name)))
        for chain in (part for part in parts if isinstance(part, cb.FittedChain)):
            yield from _in_chain(chain)
        if declared or "sample" not in field.metadata.get("dims", ["sample"]):
            continue
        arrays = [part for part in parts if isinstance(part, np.ndarray)]
        if sum(array.size for array in arrays) > max(n_wavelengths, n_rows or 0):
            yield _Finding(
                "spectra", "possible", cb.Message("`{array}` of {step}", array=field.name, step=step)
            )
        if any(n_rows in array.shape for array in arrays):
            yield _Finding("values", "possible")


def _parts(value: Any) -> Iterator[Any]:
    """Yield every numeric array and every fitted chain within a value."""
    if isinstance(value, cb.FittedChain) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiu"):
        yield value
    elif attrs.has(type(value)):
        yield from _parts(attrs.astuple(value, recurse=False))
    elif isinstance(value, Mapping):
        yield from _parts(list(value.values()))
    elif isinstance(value, list | tuple):
        yield np.array([item for item in value if isinstance(item, int | float)])
        yield from (part for item in value for part in _parts(item))


def _as_declared(step: str, fitted: Any, declared: Mapping[str, str]) -> Iterator[_Finding]:
    """Examine the fields that a step has declared. `declared` maps each kind of content to its field."""
    values = {content: getattr(fitted, name) for content, name in declared.items()}
    held = {content: value for content, value in values.items() if value is not None}
    if "spectra" in held:
        description = cb.Message("`{array}` of {step}", array=declared["spectra"], step=step)
        yield _Finding("spectra", "stored", description)
    if "reference_values" in held:  # without the spectra, the values cannot be assigned to samples
        yield _Finding("values", "recoverable" if "spectra" in held else "possible")
    if "scores" in held and "loadings" in held:
        yield from _from_scores(step, held["scores"], held["loadings"])
    if "standards" in held:
        description = cb.Message(
            "{step} stores their mean spectra and the difference between the two instruments", step=step
        )
        yield _Finding("standards", "approximate", description)


def _from_scores(step: str, scores: cb.Floats, loadings: cb.Floats) -> Iterator[_Finding]:
    n_components = scores.shape[1]
    loadings = loadings if loadings.shape[1] == n_components else loadings.T
    variance = np.sum(scores**2, axis=0) * np.sum(loadings**2, axis=0)
    n_different = len(np.unique(scores.round(12), axis=0))
    is_saturated = n_components >= n_different - 1
    # The file does not store the residual variance. On real data, it is similar to the weakest component's.
    has_small_residual = variance.min() <= _NEGLIGIBLE_VARIANCE * variance.sum()
    is_exact = is_saturated or n_components >= len(loadings) or has_small_residual
    description = cb.Message(
        "the scores and loadings of {step} (LVs: {n_components}, wavelengths: {n_wavelengths})",
        step=step,
        n_components=n_components,
        n_wavelengths=len(loadings),
    )
    yield _Finding("spectra", "rebuildable" if is_exact else "approximate", description)
    yield _Finding("values", "recoverable" if is_saturated else "estimates")
