"""Random sampling, once or many times."""

from collections.abc import Iterator

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.splitters.dealing import Sized, classes_of, first_until, interleave


@attrs.frozen(kw_only=True)
class Random(Sized):
    """Random sampling (RS).

    Attributes:
        stratify: sample in proportion from each class, or from each quintile of the reference values. By
            default, only classes are stratified.
    """

    name = "random"
    display_name = cb.Message("Random sampling")
    stratify: bool | None = None

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        return self._draws(data, rng, 1)

    def _draws(self, data: cb.Data, rng: np.random.Generator, count: int) -> Iterator[cb.Split]:
        groups = cb.Groups.of(data)
        size = self.n_train(data)
        strata = self._strata(data, groups)
        for _ in range(count):
            if strata:
                order = interleave([rng.permutation(strata[i]) for i in rng.permutation(len(strata))])
            else:
                order = rng.permutation(len(groups))
            yield first_until(size, order, groups)

    def _strata(self, data: cb.Data, groups: cb.Groups) -> list[cb.Ints]:
        if self.stratify is False or not (self.stratify or data.classes):
            return []
        data.require_target()
        if data.classes:
            classes = classes_of(data, groups)
            return [np.flatnonzero(classes == label) for label in np.unique(classes)]
        return np.array_split(np.argsort(groups.means(data.y[:, 0]), kind="stable"), 5)


@attrs.frozen(kw_only=True)
class MonteCarlo(Random):
    """Monte Carlo cross-validation (MC-CV): many random splits, whose residuals are pooled.

    Xu and Liang (2001), Chemometrics and Intelligent Laboratory Systems 56, 1-11.

    Attributes:
        n_splits: the number of random splits.
    """

    name = "monte_carlo"
    always_several = True
    display_name = cb.Message("Monte Carlo cross-validation")
    n_splits: cb.Count = 100
    train_size: cb.Size = 0.8

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        return self._draws(data, rng, self.n_splits)
