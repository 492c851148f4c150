"""Combining parts of the spectrum, one at a time."""

import itertools
from collections.abc import Sequence
from typing import Literal, Self

import attrs
import numpy as np

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.tuning import first_within_one_sigma


@attrs.frozen(eq=False)
class Stepwise:
    """The RMSECV of each part alone, and the sets of parts that the search passed, smallest first."""

    alone: cb.Floats
    sets: list[cb.Ints]
    rmsecv: cb.Floats

    @classmethod
    def search(
        cls,
        problem: "kernels.PLSProblem",
        splits: Sequence[cb.Split],
        parts: Sequence[cb.Ints],
        max_components: int,
        *,
        backward: bool = False,
    ) -> Self:
        """Forward adds to the best part while the error falls; backward drops from all down to one."""
        folds, one_each = problem.masks(splits), np.eye(len(parts), dtype=bool)

        def columns(chosen: cb.Mask) -> cb.Ints:
            return np.concatenate(list(itertools.compress(parts, chosen)))

        def rmsecv(chosen: cb.Mask) -> float:
            return float(problem.columns(columns(chosen)).probe(*folds, max_components)[0].pooled.min())

        alone = np.array([rmsecv(one) for one in one_each])
        sets = [np.ones(len(parts), dtype=bool) if backward else one_each[kernels.first_minimum(alone)]]
        path = [rmsecv(sets[0])]
        while trials := [sets[-1] ^ one for one in one_each[sets[-1] == backward] if (sets[-1] ^ one).any()]:
            errors = np.array([rmsecv(trial) for trial in trials])
            if errors.min() >= path[-1] and not backward:
                break
            sets.append(trials[kernels.first_minimum(errors)])
            path.append(errors.min())
        order = slice(None, None, -1 if backward else 1)
        return cls(alone, [columns(chosen) for chosen in sets[order]], np.array(path[order]))

    def best(self, rule: Literal["min", "one_sigma"], n_samples: int) -> cb.Ints:
        if rule == "min":
            return self.sets[kernels.first_minimum(self.rmsecv)]
        return self.sets[first_within_one_sigma(self.rmsecv, n_samples)]
