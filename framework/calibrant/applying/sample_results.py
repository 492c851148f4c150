"""The results of a set of predicted scans: one for each sample."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

from calibrant.applying.scans import Scan
from calibrant.applying.summary import summarise, targets_of
from calibrant.base.arrays import Mask
from calibrant.base.language import translated
from calibrant.base.messages import Message
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.replicates.odd_scans import odd_scans
from calibrant.model.model import Model


@attrs.frozen(eq=False)
class SampleResult:
    """The result of one sample, or the lack of one for a scan that could not be used.

    Attributes:
        places: the positions of its scans among all scans.
        n_scans: how many of them were averaged.
        values: for each target in turn, its rounded value and the two ends of its prediction interval.
    """

    sample: str
    places: list[int]
    n_scans: int
    values: list[Any]
    status: str
    reason: str


def sample_results(
    model: Model, scans: Sequence[Scan], predictions: xr.Dataset | None, ids: Sequence[str]
) -> Iterator[SampleResult]:
    """Summarise the scans that have equal `ids`. A scan with a problem also gets a result of its own."""
    targets = targets_of(model)
    found = {}
    if predictions is not None:
        found = {key: predictions[key].to_numpy() for key in ("predicted", "status", "reason")}
        blank = np.full(found["status"].shape, np.nan)
        found |= {key: np.asarray(predictions.get(key, blank)) for key in ("lower", "upper")}
    is_atypical = _atypical_replicates(model, scans, ids)
    for places in Groups.by(np.array(ids)).members():
        replicates, sample = [scans[place] for place in places], ids[places[0]]
        names = np.array(_distinct_scan_names(replicates), dtype=object)
        good = np.array([not scan.problem for scan in replicates])
        if good.any():
            kept = np.array([scan.row for scan in replicates])[good]
            of_sample = {key: values[kept] for key, values in found.items()}
            n_scans, *values, status, reason = summarise(
                targets, of_sample, names[good], is_atypical[kept], names[~good].tolist()
            )
            yield SampleResult(sample, places.tolist(), n_scans, values, status, reason)
        for name, place in zip(names[~good].tolist(), places[~good].tolist(), strict=True):
            label, no_values = translated(name, "en") or sample, [np.nan] * 3 * len(targets)
            yield SampleResult(label, [place], 0, no_values, "unreadable", scans[place].problem)


def _atypical_replicates(model: Model, scans: Sequence[Scan], ids: Sequence[str]) -> Mask:
    """For each predicted scan, whether its spectrum is far from the other replicates."""
    good = [place for place, scan in enumerate(scans) if not scan.problem]
    if not good:
        return np.zeros(0, bool)
    samples = np.array(ids)[good]
    x = np.array([scans[place].x for place in good])
    return odd_scans(Data(x=x, axis=model.axis, samples=samples, groups=Groups.by(samples).of_row))


def _distinct_scan_names(scans: Sequence[Scan]) -> list[str]:
    """Names by which a technician can find each scan of one sample, even if they have the same id."""
    names = [scan.name for scan in scans]
    totals = collections.Counter(names)
    in_file = collections.Counter((name, scan.file) for name, scan in zip(names, scans, strict=True))
    seen: collections.Counter[tuple[str, object]] = collections.Counter()
    distinct = []
    for name, scan in zip(names, scans, strict=True):
        key = (name, scan.file)
        seen[key] += 1
        place: dict[str, Any] = {
            "sample": name,
            "n": seen[key],
            "total": in_file[key],
            "file": scan.file.path,
        }
        if totals[name] == 1:
            distinct.append(name)
        elif in_file[key] == 1:
            distinct.append(Message("{sample} (in {file})", **place))
        elif in_file[key] == totals[name]:
            distinct.append(Message("{sample} (scan {n} of {total})", **place))
        else:
            distinct.append(Message("{sample} (scan {n} of {total} in {file})", **place))
    return distinct
