from collections.abc import Iterator

import attrs
import numpy as np

import calibrant as cb


@attrs.frozen(kw_only=True)
class EveryNth(cb.Splitter):
    """Sort the samples by the target, and test on every nth.

    Attributes:
        n: the step.
    """

    name = "every_nth"
    needs_target = True
    n: cb.Plural = 4

    def split(self, data: cb.Data, rng: np.random.Generator) -> Iterator[cb.Split]:
        order = np.argsort(data.y[:, 0], kind="stable")
        test = order[self.n // 2 :: self.n]
        yield cb.Split(np.setdiff1d(order, test), test)
