"""Cross-validation with whole batches held out, and whether its error is clearly the larger one."""

import functools
import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.base.messages import Message
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.samples.batches import FEWEST_BATCHES, Batches
from calibrant.fitting.cross_validation import Outcome, Plan, run_plans
from calibrant.fitting.held_out import BatchCheck, HeldOut
from calibrant.fitting.workers import Workers
from calibrant.steps.kinds import Split

Screen = Callable[[Sequence[Split]], list[Split]]
"""Takes any outliers out of the training rows of some folds."""

_MAX_FOLDS = 10
_MAX_CROSSED = 0.25  # the share of rows that may lie in another batch than most of their group does
_MIN_RATIO = 1.1  # two RMSEs differ enough to matter from this ratio on
_MIN_DIFFERENCE = 0.02  # the same for the difference of two error rates
_GROSS_RATIO = 2.0  # the ratio required against control folds that ignore the reference values
_MIN_COMPARABLE = 0.5  # batch and target are confounded if fewer rows have a class or level of other batches
_Z = 2.5  # standard errors; at 2, one set in thirty without a batch effect seems to have one


@attrs.frozen(eq=False)
class Validated:
    """The `plan` that gives the reported error, its `outcome` if it has been run, and the batch `check`.

    If its folds are whole batches, `unscreened` has them before any outliers were removed.
    """

    plan: Plan
    outcome: Outcome | None = None
    check: BatchCheck | None = None
    unscreened: Sequence[Split] = ()


def validated(
    plan: Plan,
    rows: Ints,
    batch: Ints,
    batches: Batches,
    workers: Workers,
    screen: Screen,
    within: Outcome | None,
) -> Validated:
    """Keep the plan, or replace its folds by whole batches if that shows a batch effect.

    `rows` are the calibration rows, and `batch` numbers the `batches` for every row of the plan's data.
    `within` is the plan's outcome, if it has been run already.

    Holding out a batch also shrinks the training set, and may take away a part of the target's range. So the
    error must also exceed that of control folds, which do the same but mix the batches.
    """
    check = functools.partial(
        BatchCheck, n_batches=len(np.unique(batch[rows])), column=None if batches.are_days else batches.column
    )
    data = plan.data
    rng = np.random.default_rng([plan.seed, 3])
    groups = Groups.by(data.groups[rows])
    of_group = _majority_batches(groups, batch[rows])
    group_batch = of_group[groups.of_row]
    if np.mean(group_batch != batch[rows]) > _MAX_CROSSED or len(np.unique(of_group)) < FEWEST_BATCHES:
        return Validated(plan, check=check(verdict="crossed"))
    if len(np.unique(of_group)) == len(groups):  # every fold holds out whole batches already
        return Validated(plan)

    held_out = Groups.by(group_batch).dealt(_MAX_FOLDS, rng)
    is_comparable = _occurs_in_other_batches(data.rows(rows), held_out)
    if is_comparable.mean() < _MIN_COMPARABLE:
        return Validated(plan, check=check(verdict="confounded"))

    def folds_of(parts: Sequence[Mask], *, are_batches: bool) -> list[Split]:
        folds = []
        for part in parts:
            # A sample that was also scanned in a held-out batch must not show that batch to the model.
            train = ~part & ~(np.isin(batch[rows], group_batch[part]) & are_batches)
            folds.append(Split(rows[train], rows[part & is_comparable if data.classes else part]))
        if data.classes:  # no model can name a class that it has not seen, so those rows get random folds
            folds += [
                Split(rows[~part], rows[part & ~is_comparable]) for part in groups.dealt(_MAX_FOLDS, rng)
            ]
        return [fold for fold in folds if fold.test.size]

    folds = folds_of(held_out, are_batches=True)
    by_batch = attrs.evolve(plan, folds=screen(folds), place=Message("batch fold"))
    by_batch = _with_batches(by_batch, rows, group_batch)
    between, *others = run_plans([by_batch] if within else [by_batch, plan], workers, tolerate_failures=True)
    within = within or others[0]
    if within.failure:
        raise within.failure
    if between.failure:
        return Validated(plan, within, check(verdict="failed"))

    def control(window: int) -> HeldOut:
        parts = _mixed(held_out, groups, data.y[rows], window, rng, by_class=bool(data.classes))
        mixed = attrs.evolve(plan, folds=screen(folds_of(parts, are_batches=False)), scans=None)
        return run_plans([mixed], workers, tolerate_failures=True)[0].held_out

    def exceeds(other: HeldOut, ratio: float = _MIN_RATIO) -> bool:
        return _is_clearly_larger(between.held_out, other, rows[is_comparable], ratio)

    has_effect = exceeds(within.held_out) and (
        # The rows of a fold share the random error of one model, so a few large folds need several controls.
        all(exceeds(control(window=2 * len(held_out))) for _ in range(_MAX_FOLDS // len(held_out)))
        # If each batch has a level of its own, those controls hardly mix the batches. A model that misses
        # the levels in between so grossly has learned the batches, and not the target.
        or (not data.classes and exceeds(control(window=len(groups)), _GROSS_RATIO))
    )
    if has_effect:
        return Validated(
            by_batch,
            between,
            check(verdict="effect", within=within.held_out, between=between.held_out),
            folds,
        )
    return Validated(
        plan, within, check(verdict="no effect", within=within.held_out, between=between.held_out)
    )


def _majority_batches(groups: Groups, batch: Ints) -> Ints:
    """For each group, the batch that has most of its rows."""
    pairs, counts = np.unique(np.column_stack([groups.of_row, batch]), axis=0, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs[:, 0]))]
    return np.asarray(pairs[np.unique(pairs[:, 0], return_index=True)[1], 1])


def _occurs_in_other_batches(data: Data, held_out: Sequence[Mask]) -> Mask:
    """Whether each row's class is among its training rows, or its reference value within their range."""
    occurs = np.zeros(len(data), dtype=bool)
    for part in held_out:
        ours, theirs = data.y[part], data.y[~part]
        if data.classes:
            occurs[part] = ours @ theirs.any(axis=0) > 0
        else:
            occurs[part] = ((theirs.min(axis=0) <= ours) & (ours <= theirs.max(axis=0))).all(axis=1)
    return occurs


def _mixed(
    held_out: Sequence[Mask],
    groups: Groups,
    y: Floats,
    window: int,
    rng: np.random.Generator,
    *,
    by_class: bool,
) -> list[Mask]:
    """Shuffle groups among the folds, within each class or within a `window` of ranked reference values."""
    fold = np.argmax(held_out, axis=0)[groups.first]
    if by_class:
        stratum = y[groups.first].argmax(axis=1)
    else:
        stratum = groups.means(y[:, 0]).argsort(kind="stable").argsort() // window
    mixed = np.empty_like(fold)
    mixed[np.lexsort((rng.random(len(fold)), stratum))] = fold[np.argsort(stratum, kind="stable")]
    return [mixed[groups.of_row] == number for number in range(len(held_out))]


def _with_batches(plan: Plan, rows: Ints, group_batch: Ints) -> Plan:
    """Label the plan's data with the batches, which tuning, error ranges and outlier limits allow for."""
    batch = -1 - plan.data.groups  # each group of a test set counts as a batch of its own
    batch[rows] = group_batch
    scans = None
    if plan.scans:
        scan_data, row_of_scan = plan.scans
        scans = (attrs.evolve(scan_data, batch=batch[row_of_scan]), row_of_scan)
    return attrs.evolve(plan, data=attrs.evolve(plan.data, batch=batch), scans=scans)


def _is_clearly_larger(ours: HeldOut, theirs: HeldOut, rows: Ints, ratio: float) -> bool:
    """Whether our error on these rows is larger for any target, significantly and by enough to matter."""
    rows = np.intersect1d(rows, np.intersect1d(ours.rows, theirs.rows))
    groups = Groups.by(ours.data.groups[rows])
    if len(groups) <= 2:
        return False
    for target in ours.data.targets:
        larger, smaller = (
            groups.means(_loss_by_row(held_out.for_target(target), rows)) for held_out in (ours, theirs)
        )
        if ours.data.classes:
            matters = larger.mean() > smaller.mean() + _MIN_DIFFERENCE
            excess = larger - smaller
        else:  # absolute errors, so that a few large ones do not hide a shift of all
            matters = larger.mean() > ratio**2 * smaller.mean()
            excess = np.sqrt(larger) - np.sqrt(smaller)
        if matters and excess.mean() > _Z * excess.std(ddof=1) / math.sqrt(len(excess)):
            return True
    return False


def _loss_by_row(held_out: HeldOut, rows: Ints) -> Floats:
    sums, counts = (np.bincount(held_out.rows, weights)[rows] for weights in (held_out.losses, None))
    return np.asarray(sums / counts)
