"""Cross-validation folds that are assigned in SPXY order."""

from collections.abc import Iterator
from typing import Annotated, Literal

import attrs
import numpy as np

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.splitters.dealing import Sized, capped_folds, classes_of, each_held_out, in_turn
from calibrant_plugins.splitters.kennard_stone import SPXY, KennardStone, joint_space

_MAX_ROWS_FOR_ALL_PAIRS = 10_000


@attrs.frozen(kw_only=True)
class SPXYKFold(cb.Splitter):
    """K-fold cross-validation in which every fold covers the range of the samples.

    The samples are ranked in SPXY order, and assigned to the folds in turn.

    Attributes:
        n_splits: the number of folds.
        alpha: the weight of the spectra in the joint distance. With 1, the method is Kennard-Stone, which
            needs no reference values.
    """

    name = "spxy_kfold"
    always_several = True
    display_name = cb.Message("SPXY cross-validation")
    n_splits: cb.Plural = 5
    alpha: cb.Share = 0.5

    def short_title(self) -> str:
        return cb.Message("{n}-fold SPXY cross-validation", n=self.n_splits)

    def full_title(self) -> str:
        return self.title_with(described=["n_splits"])

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        if self.alpha < 1:
            data.require_target()
        groups = cb.Groups.of(data)
        ranker = SPXY(alpha=self.alpha) if data.targets else KennardStone()
        order = _by_class(ranker.order(data, groups, len(data)), data, groups)
        return each_held_out(in_turn(order, self.n_splits), groups)


def _by_class(order: cb.Ints, data: cb.Data, groups: cb.Groups) -> cb.Ints:
    return order[np.argsort(classes_of(data, groups)[order], kind="stable")] if data.classes else order


@attrs.frozen(kw_only=True)
class SPXYNested(Sized):
    """An SPXY test set, with validation folds made of samples that are far from the test set.

    As the `split` of a recipe, it gives both the test set and the validation folds, and `validate` is not
    used. Calibration samples that are closer to the test set than `gate` allows are never held out.

    Attributes:
        n_splits: the number of folds. The eligible samples are assigned to them in SPXY order.
        alpha: the weight of the spectra in the joint distance.
        gate: a sample is eligible for validation if its distance to the nearest test sample reaches this
            percentile.
        gate_on: the distances from which the percentile is taken: from each sample to its `nearest` test
            sample, or between `all_pairs` of samples.
    """

    name = "spxy_nested"
    display_name = cb.Message("Nested SPXY")
    by_distance = True
    needs_target = True
    train_size: cb.Size = 0.8
    n_splits: cb.Plural = 5
    alpha: cb.Share = 0.5
    gate: Annotated[float, cb.Bounds(0, 100)] = 30.0
    gate_on: Literal["nearest", "all_pairs"] = "nearest"

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        [outer] = SPXY(train_size=self.train_size, rounding=self.rounding, alpha=self.alpha).split(data, rng)
        groups = cb.Groups.of(data)
        space = joint_space(data.x, data, self.alpha)
        test_set = kernels.MaxMin(space)
        for row in outer.test:
            test_set.add(row)
        nearest = test_set.nearest()[outer.train]
        clearance = np.full(len(groups), np.inf)
        np.minimum.at(clearance, groups.of_row[outer.train], nearest)

        order = _by_class(np.array(list(dict.fromkeys(groups.of_row[outer.train]))), data, groups)
        n_splits = capped_folds(self.n_splits, len(order))
        pool = clearance[order] if self.gate_on == "nearest" else _all_pairs(space)
        eligible = order[clearance[order] >= np.percentile(pool, self.gate)]
        if len(eligible) < n_splits:
            passable = np.percentile(pool, np.arange(101)) <= np.sort(clearance[order])[-n_splits]
            raise cb.CalibrantError(
                "with `gate` at {gate:g}, too few samples ({n_samples}) are eligible for {n_folds} folds. "
                "Reduce `gate` to {highest} or less",
                code="gate_too_high",
                gate=self.gate,
                n_samples=len(eligible),
                n_folds=n_splits,
                highest=max(passable.sum() - 1, 0),
            )
        for fold in in_turn(eligible, n_splits):
            validates = np.isin(groups.of_row[outer.train], fold)
            yield cb.Split(outer.train[~validates], outer.train[validates], outer.test)


def _all_pairs(space: "kernels.Space") -> cb.Floats:
    if len(space) > _MAX_ROWS_FOR_ALL_PAIRS:
        raise cb.CalibrantError(
            "`gate_on: all_pairs` is limited to {limit:,} spectra. Use `gate_on: nearest`",
            code="too_many_rows",
            limit=_MAX_ROWS_FOR_ALL_PAIRS,
        )
    return space.all_pairs()
