import attrs
import numpy as np

import calibrant as cb


@attrs.frozen(kw_only=True)
class CovSel(cb.Selector):
    """Take the wavelength that covaries most with the target, project it out, and repeat.

    Attributes:
        n_keep: how many to take.
    """

    name = "covsel"
    n_keep: cb.Count = 10

    def fit(self, data: cb.Data, rng: np.random.Generator) -> cb.Selection:
        x, score = data.x - data.x.mean(axis=0), np.zeros(data.x.shape[1])
        for rank in range(min(self.n_keep, len(score))):
            best = np.argmax(np.where(score, -1, np.sum((x.T @ data.y) ** 2, axis=1)))
            score[best], taken = self.n_keep - rank, x[:, [best]]
            x = x - taken @ (np.linalg.pinv(taken) @ x)
        return cb.Selection(selected=score > 0, score=score)
