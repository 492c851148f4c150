"""Getting spectra ready for a recipe: exclusions, targets and replicates."""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Ints, Mask
from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, at, collect_warnings, unknown, warn
from calibrant.base.messages import Message
from calibrant.data.data import Data, Ends
from calibrant.data.groups import first_equal
from calibrant.data.names import are_scans_of
from calibrant.data.replicates.averaging import averaged
from calibrant.data.replicates.values import with_values_checked
from calibrant.data.samples.batches import Batch, Batches
from calibrant.data.samples.finding import table_of
from calibrant.data.samples.table import Group, SampleTable
from calibrant.data.spectra import Spectra
from calibrant.data.targets import find_target, target_names, with_bounds, with_targets
from calibrant.fitting.candidates import needed_by
from calibrant.recipes.recipe import Recipe
from calibrant.steps.guards import splits
from calibrant.steps.kinds import Link

WHICH_SCAN = re.compile(r"(?P<id>.*) \(scan (?P<number>\d{1,9}) of (?P<of>\d{1,9})\)")


@attrs.frozen(eq=False)
class Prepared:
    """The rows that a recipe works on.

    Attributes:
        datasets: the same rows for each chain, with its targets; `y` is NaN where a row lacks one.
        scans: the rows as they were measured. They are the `datasets`, unless those are their means.
        row_of_scan: the row of the `datasets` that each scan is, or went into.
        replicates: the sample table of the `scans`.
    """

    datasets: list[Data]
    scans: list[Data]
    row_of_scan: Ints
    replicates: SampleTable

    @property
    def is_averaged(self) -> bool:
        return self.scans is not self.datasets

    def batch_of_rows(self, batches: Batches) -> Ints:
        """A number for each row of the `datasets`, which those of one batch share."""
        first_scans = np.unique(self.row_of_scan, return_index=True)[1]
        return first_equal(batches.labels[first_scans])

    def scans_of(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.row_of_scan, rows))


def prepare(recipe: Recipe, spectra: Spectra) -> Prepared:
    data = spectra.to_data()
    kept = None
    if recipe.excluded_ids:
        kept = np.flatnonzero(~excluded_rows(spectra, recipe.excluded_ids))
        data = data.rows(kept)
    names = target_names(data, recipe.target)
    with at("labels"):
        labels = {find_target(name, data): label for name, label in recipe.labels.items()}
    data = attrs.evolve(data, labels=labels)
    together = [names] if recipe.joint or not names else [(name,) for name in names]
    datasets = [with_targets(data, targets, recipe.implied_task) for targets in together]
    if len({bool(dataset.classes) for dataset in datasets}) > 1:
        with at("target"):
            raise CalibrantError(
                "one model cannot predict both classes and numbers. Calibrate these targets separately",
                code="mixed_targets",
            )
    if recipe.bounds:
        datasets = [with_bounds(dataset, _bounds_by_name(recipe.bounds, data, names)) for dataset in datasets]
    scans, replicates = with_replicates(spectra, datasets, recipe.group, recipe.batch, recipe.steps, kept)
    measurement = replicates.measurements_of(replicates.specimen)
    scans = [
        with_values_checked(dataset, measurement, to_be_averaged=recipe.replicates == "mean")
        for dataset in scans
    ]
    if recipe.replicates == "keep":
        return Prepared(scans, scans, np.arange(len(data)), replicates)
    if replicates.n_samples == len(data):
        warn("No replicate scans were found, so `replicates: mean` had no effect.", code="no_replicates")
    means, row_of_scan = averaged(scans, _within_written_sets(recipe, scans[0], measurement))
    scans = [attrs.evolve(dataset, y=mean.y[row_of_scan]) for dataset, mean in zip(scans, means, strict=True)]
    return Prepared(means, scans, row_of_scan, replicates)


def _bounds_by_name(bounds: Ends | dict[str, Ends], data: Data, targets: Sequence[str]) -> dict[str, Ends]:
    if not isinstance(bounds, dict):
        return dict.fromkeys(targets, bounds)
    with at("bounds"):
        return {find_target(name, data): ends for name, ends in bounds.items()}


def with_replicates(
    spectra: Spectra,
    datasets: Sequence[Data],
    group: Group,
    batch: Batch = None,
    steps: Sequence[Link] = (),
    rows: Ints | None = None,
) -> tuple[list[Data], SampleTable]:
    """Label the `datasets` of these `rows` with their samples and groups, and warn of any guess."""
    # Spectra count as identical if the chain cannot tell them apart.
    table = table_of(spectra, [needed_by(datasets[0], steps), *datasets[1:]], group, batch, rows=rows)
    if table.replicates.is_inferred:
        warn(str(table))
    return [table.label(dataset) for dataset in datasets], table


def _within_written_sets(recipe: Recipe, data: Data, key: Ints) -> Ints:
    """Number the scans to average together: those of one sample, on one side of any user's split."""
    for splitter in (recipe.split, recipe.validate):
        if splitter and splitter.as_written:
            with collect_warnings():  # the run splits again, and warns then
                parts = list(splits(splitter, data, np.random.default_rng(recipe.seed)))
            for rows in (rows for part in parts for rows in (part.train, part.test)):
                key = first_equal(2 * key + np.isin(np.arange(len(data)), rows))
    return key


def reason_for_excluding(name: str, recipe: Recipe | None) -> str:
    return recipe.exclude.get(name, "") if recipe and isinstance(recipe.exclude, dict) else ""


def rows_named(name: str, spectra: Spectra) -> Mask:
    """Find the rows that a name under `exclude` refers to.

    Args:
        name: an id, a scan's name, or a `sample` of the sample table. S12 means S12_1 and S12_2 if no row has
            exactly that id. `S12 (scan 2 of 3)` means the second row with the id S12.
        spectra: the spectra to look in.

    Returns:
        True for each such row. All are false if the name is unknown.
    """
    named: Mask = spectra.samples == name
    if not named.any() and "scan" in spectra.properties:
        named = as_labels(spectra.properties["scan"]) == name
    if not named.any():
        named = are_scans_of(name, spectra.samples.tolist())
    found = WHICH_SCAN.fullmatch(name)
    if not named.any() and found:
        same_id = spectra.samples == found["id"]
        named = same_id & (same_id.cumsum() == int(found["number"])) & (same_id.sum() == int(found["of"]))
    if not named.any():
        named = table_of(spectra).label_of_scan == name
    return named


def excluded_rows(spectra: Spectra, ids: Sequence[str]) -> Mask:
    """The rows of these samples or scans."""
    dropped = np.zeros(len(spectra), dtype=bool)
    for name in ids:
        named = rows_named(name, spectra)
        if not named.any():
            with at("exclude"):
                raise unknown(Message("sample"), name, spectra.samples.tolist())
        dropped |= named
    if dropped.all():
        with at("exclude"):
            raise CalibrantError("all samples are excluded", code="all_excluded")
    return dropped


def measured(data: Data, steps: Sequence[Link]) -> Data:
    """The raw spectra, as splitters see them: without any incomplete channels that the chain crops away."""
    needed = needed_by(data, steps)
    if needed is data:
        return data
    return data.columns(np.isfinite(data.x).all(axis=0) | np.isin(data.channel, needed.channel))
