"""Scans that are far from the other scans of their sample."""

import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.replicates.evidence import shapes_of

FAR = 6  # times the distance within which three quarters of the scans have another replicate
_FEWEST = 4  # samples with several scans, to know that distance by
_MOST_COMPARED = 50


def odd_scans(data: Data) -> Mask:
    """Far in level or in shape. Of two scans there is no telling which is wrong, so both are."""
    repeated = [rows for rows in Groups.by(data.specimen).members() if len(rows) > 1]
    odd = np.zeros(len(data), dtype=bool)
    if len(repeated) < _FEWEST:
        return odd
    for x in (data.x[:, np.isfinite(data.x).all(axis=0)], shapes_of(data.x)):
        distance = np.zeros(len(data))
        for rows in repeated:
            distance[rows] = _distances_to_replicates(x, rows)
        differing = distance[distance > 1e-9 * np.abs(x).max(initial=0)]  # a pasted copy is no second scan
        if len(differing) >= 2 * _FEWEST:
            odd |= distance > FAR * np.quantile(differing, 0.75, method="lower")
    return odd


def _distances_to_replicates(x: Floats, rows: Ints) -> Floats:
    """From each row to the nearest of the others."""
    distances = np.array([np.linalg.norm(x[rows] - x[other], axis=1) for other in rows[:_MOST_COMPARED]])
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.min(axis=0))


def scan_names(data: Data, rows: Ints) -> list[str]:
    """Names that tell these scans from the other replicates, which may have the same id."""
    if "scan" in data.properties and data.properties["scan"].dtype.kind == "U":
        return [str(name) for name in data.properties["scan"][rows]]
    names = []
    for row in rows:
        namesakes = np.flatnonzero(data.samples == data.samples[row])
        place = f" (scan {np.searchsorted(namesakes, row) + 1} of {len(namesakes)})"
        names.append(f"{data.samples[row]}{place if len(namesakes) > 1 else ''}")
    return names
