"""Cross-validation in which every row is held out once."""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.splitters.dealing import capped_folds, classes_of, each_held_out, in_turn

_FEWEST_BATCHES = 3  # to hold one out and still fit on several
_ORDERS = {
    "shuffled": "",
    "interleaved": cb.Message("venetian blinds"),
    "blocks": cb.Message("contiguous blocks"),
    "sorted": cb.Message("sorted by reference value"),
    "stratified": cb.Message("stratified by reference value"),
}


@attrs.frozen(kw_only=True)
class KFold(cb.Splitter):
    """K-fold cross-validation.

    Attributes:
        n_splits: the number of folds.
        order: how samples are assigned to folds. `shuffled` is random, and stratified if there are classes.
            `interleaved` is venetian blinds, and `blocks` is contiguous blocks. `sorted` is venetian blinds
            after sorting by reference value. `stratified` also sorts equal values, by the distance from the
            mean spectrum, so that the folds do not depend on the order of the rows. If a run has found a
            batch effect, `stratified` holds out whole batches.
    """

    name = "kfold"
    always_several = True
    display_name = cb.Message("K-fold cross-validation")
    n_splits: cb.Plural = 10
    order: Literal["shuffled", "interleaved", "blocks", "sorted", "stratified"] = "shuffled"

    def short_title(self) -> str:
        return cb.Message("{n}-fold cross-validation", n=self.n_splits)

    def full_title(self) -> str:
        return self.title_with([_ORDERS[self.order]], described=["n_splits", "order"])

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        groups = cb.Groups.of(data)
        n_splits = self.n_splits
        if self.order == "stratified" and data.batch is not None:
            batches = cb.Groups.by(data.batch)
            if len(batches) >= _FEWEST_BATCHES and not _holds_whole_classes(batches, data):
                groups, n_splits = batches, min(n_splits, len(batches))
        order = rng.permutation(len(groups)) if self.order == "shuffled" else np.arange(len(groups))
        if self.order == "blocks":
            return each_held_out(np.array_split(order, capped_folds(self.n_splits, len(groups))), groups)
        if self.order in ("sorted", "stratified") or (self.order == "shuffled" and data.classes):
            data.require_target()
            key = classes_of(data, groups) if data.classes else groups.means(data.y[:, 0])
            if self.order == "stratified" and len(np.unique(key)) < len(key):
                centred = data.x - data.x.mean(axis=0)
                order = np.argsort(groups.means(np.vecdot(centred, centred)), kind="stable")
            order = order[np.argsort(key[order], kind="stable")]
        return each_held_out(in_turn(order, n_splits), groups)


def _holds_whole_classes(batches: cb.Groups, data: cb.Data) -> bool:
    """Whether any class occurs in only one batch, so that no model could learn it without that batch."""
    if not data.classes:
        return False
    return any(len(np.unique(batches.of_row[members > 0])) == 1 for members in data.y.T)


def tuning_folds(n_splits: int = 10) -> KFold:
    """The default folds for a step's own choices, which neither the seed nor the row order should change."""
    return KFold(n_splits=n_splits, order="stratified")


@attrs.frozen(kw_only=True)
class LeaveOneOut(cb.Splitter):
    """Leave-one-out cross-validation: hold out one sample, or one group, at a time."""

    name = "leave_one_out"
    always_several = True
    display_name = cb.Message("Leave-one-out cross-validation")

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        groups = cb.Groups.of(data)
        return each_held_out(list(np.arange(len(groups))[:, None]), groups)
