"""The facts that `calibrant inspect` gives."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.base.axis import Axis
from calibrant.base.errors import listing
from calibrant.base.manual import brief
from calibrant.base.settings import plain
from calibrant.chains.model import Model
from calibrant.chains.modelfile import FORMAT_VERSION
from calibrant.chains.targets import data_of
from calibrant.replicates.finding import find_replicates
from calibrant.spectra.container import Spectra


def spectra_facts(spectra: Spectra) -> dict[str, Any]:
    data = data_of(spectra)
    replicates = find_replicates(data, [])
    finite = data.x[np.isfinite(data.x)]
    return {
        "format": spectra.data.attrs.get("format"),
        "n_samples": len(data),
        **_axis_facts(data.axis),
        "quantity": spectra.quantity.name,
        "percent": spectra.quantity.percent or None,
        "values": [float(finite.min()), float(finite.max())] if finite.size else [],
        "sum_of_values": float(finite.sum()),
        "missing_values": data.x.size - finite.size,
        "replicates": len(data) - replicates.n_samples,
        "replicates_found": str(replicates),
        "samples": data.samples.tolist(),
        "properties": {name: _column_facts(column) for name, column in data.properties.items()},
        "guesses": spectra.guesses,
    }


def model_facts(model: Model) -> dict[str, Any]:
    chains = {
        ", ".join(chain.targets) or "no target": {
            "steps": [plain(step) for step in chain.steps],
            "averaged_with": [" > ".join(map(brief, other.steps)) for other in chain.companions],
            "transfers": [plain(bridge.step) for bridge in chain.bridges],
            "n_samples": chain.n_samples,
            "n_calibration": len(chain.samples),
            "classes": list(chain.classes),
            "target_transform": chain.target_transform,
            "selected": chain.used.tolist(),
            "warnings": list(chain.warnings),
        }
        for chain in model.chains
    }
    return {
        "format_version": FORMAT_VERSION,
        **_axis_facts(model.axis),
        "quantity": model.quantity.name,
        "percent": model.quantity.percent or None,
        "targets": chains,
    }


def _axis_facts(axis: Axis) -> dict[str, Any]:
    ends = axis.values[[0, -1]].tolist()
    return {"n_wavelengths": len(axis.values), "wavelength_range": ends, "unit": axis.unit}


def _column_facts(column: NDArray[Any]) -> dict[str, Any]:
    if column.dtype.kind == "U":
        return {"missing": int((column == "").sum()), "labels": np.unique(column[column != ""]).tolist()}
    known = column[np.isfinite(column)]
    ends = [float(known.min()), float(known.max())] if known.size else []
    return {"missing": len(column) - len(known), "range": ends}


def readable(facts: dict[str, Any], indent: str = "") -> Iterator[tuple[str, str]]:
    """Facts as rows of a name and a value, nested by indentation; long lists are cut."""
    for name, value in facts.items():
        if isinstance(value, dict) and (not indent or "steps" in value):
            yield indent + name, "" if value else "none"
            yield from readable(value, indent + "  ")
        elif value not in (None, []):
            is_rows = name == "n_samples" and not indent  # a file's rows are scans, perhaps of fewer samples
            yield "n_spectra" if is_rows else indent + name, _in_words(value, name)


def _in_words(value: Any, name: str = "") -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_in_words(item, key)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        items = [_in_words(item) for item in value]
        if name in ("steps", "averaged_with", "warnings", "guesses"):
            return "\n".join(items)
        return " to ".join(items) if name.endswith(("range", "values")) else listing(items, 8)
    return f"{value:.10g}" if isinstance(value, float) else str(value)
