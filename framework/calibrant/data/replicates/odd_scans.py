"""Scans that are far from the other scans of their sample."""

import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.names import distinct_ids
from calibrant.data.replicates.evidence import shapes_of

FAR = 6  # an outlying scan exceeds this multiple of the upper quartile of the distances between replicates
_FEWEST_SAMPLES = 4  # samples with replicate scans that are needed to estimate that quartile
_MOST_COMPARED = 50
_ROUNDING = 1e-9  # a smaller relative distance means a copy of a scan, not a second measurement


def odd_scans(data: Data) -> Mask:
    """Find the scans that are far from the other replicates of their sample, in level or in shape.

    If a sample has only two scans, it is not possible to tell which is wrong, so both are marked.

    Args:
        data: spectra whose `specimen` identifies the replicate scans.

    Returns:
        A mask of the outlying scans, (n_scans,). No scan is marked if fewer than 4 samples have replicates.
    """
    repeated = [rows for rows in Groups.by(data.specimen).members() if len(rows) > 1]
    is_outlier = np.zeros(len(data), dtype=bool)
    if len(repeated) < _FEWEST_SAMPLES:
        return is_outlier
    for x in (data.x[:, np.isfinite(data.x).all(axis=0)], shapes_of(data.x)):
        distance = np.zeros(len(data))
        for rows in repeated:
            distance[rows] = _distances_to_replicates(x, rows)
        differing = distance[distance > _ROUNDING * np.abs(x).max(initial=0)]
        if len(differing) >= 2 * _FEWEST_SAMPLES:
            is_outlier |= distance > FAR * np.quantile(differing, 0.75, method="lower")
    return is_outlier


def _distances_to_replicates(x: Floats, rows: Ints) -> Floats:
    """Return the distance from each row to the nearest of the other rows."""
    distances = np.array([np.linalg.norm(x[rows] - x[other], axis=1) for other in rows[:_MOST_COMPARED]])
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.min(axis=0))


def scan_names(data: Data, rows: Ints) -> list[str]:
    """Name scans so that they can be told from other replicates with the same id.

    Args:
        data: all the scans.
        rows: the positions of the scans to name.

    Returns:
        The original name of each scan, or a name such as `S12 (scan 2 of 3)`.
    """
    if "scan" in data.properties and data.properties["scan"].dtype.kind == "U":
        return [str(name) for name in data.properties["scan"][rows]]
    names = distinct_ids(data.samples)
    return [names[row] for row in rows]
