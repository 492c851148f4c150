"""Taking a model's intervals and outlier limits from samples that were held out."""

from collections.abc import Sequence

import numpy as np

from calibrant.base.arrays import Floats
from calibrant.chains.chain import Chain, count_preprocessors, fit_chain
from calibrant.chains.domain import Domain, Subspace
from calibrant.chains.targets import transformed
from calibrant.chains.trust import Trust, conformal_reach, fingerprints, thinned
from calibrant.steps.data import Data
from calibrant.steps.groups import Groups
from calibrant.validation.evaluation import Evaluation

_FOLDS = 10
_RECORDED = ("rmsec", "rmsecv", "q2", "accuracy_cv", "balanced_accuracy_cv")


def find_trust(evaluations: Sequence[Evaluation], outputs: Floats, seed: int) -> Trust:
    """From the evaluations of one chain's targets; `outputs` are its model's for the rows of their `cv`."""
    first = evaluations[0]
    chain, data, held_out = first.chain, first.data, first.cv.rows
    calibration = data.rows(first.calibration.rows)
    y = data.y[:, :0] if data.classes else data.y
    residuals = outputs[:, : y.shape[1]] - transformed(y[held_out], chain.target_transform)
    known = y[first.calibration.rows]
    return Trust(
        domain=_domain(chain, calibration, seed),
        residuals=thinned(residuals),
        reach=conformal_reach(residuals, len(np.unique(held_out))),
        span=np.array([known.min(axis=0), known.max(axis=0)]),
        fingerprints=fingerprints(chain.accept(calibration).x),
        figures={
            each.name: {key: value for key, value in each.metrics.items() if key in _RECORDED}
            for each in evaluations
        },
    )


def _domain(chain: Chain, calibration: Data, seed: int) -> Domain:
    """T2 and Q are far lower for the rows of a PCA than for new ones, so the limits come from folds."""
    subspace = Subspace.of(chain.preprocess(chain.accept(calibration)).x)
    steps, groups = chain.steps[: count_preprocessors(chain.steps)], Groups.of(calibration)
    fold_of_row = np.random.default_rng([seed, 2]).permutation(len(groups))[groups.of_row] % _FOLDS
    distances = np.empty((len(calibration), 2))
    for fold in np.unique(fold_of_row):
        held_out = fold_of_row == fold
        refitted = fit_chain(steps, calibration.rows(~held_out), seed, chain.target_transform)
        x = refitted.preprocess(refitted.accept(calibration)).x
        distances[held_out] = Subspace.of(x[~held_out], len(subspace.sd)).distances(x[held_out])
    return Domain.of(subspace, distances)
