"""Predictions with their intervals and flags, as plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats
from calibrant.chains.chain import Chain
from calibrant.steps.data import Data

COLUMNS = ("predicted", "lower", "upper", "t2", "q", "outlier")

Predictions = dict[str, NDArray[Any]]
"""The `COLUMNS` and `out_of_range`, each (sample, target). Without limits, only `predicted`."""


def _assess(chain: Chain, preprocessed: Sequence[Data], outputs: Floats) -> Predictions:
    predicted = chain.decide(outputs)
    if (trust := chain.trust) is None:
        return {"predicted": predicted}
    if chain.classes:
        lower = upper = np.full(predicted.shape, np.nan)
        outside = np.zeros(predicted.shape, dtype=bool)
    else:
        lower, upper = chain.decide(outputs - trust.reach), chain.decide(outputs + trust.reach)
        outside = (predicted < trust.span[0]) | (predicted > trust.span[1])
    distances = trust.worst(
        [each.subspace.distances(preprocessed[place].x) for place, each in trust.domains.items()]
    )
    each = (*distances.T, trust.domain.is_outlier(distances))
    t2, q, outlier = (np.repeat(values[:, None], len(chain.targets), axis=1) for values in each)
    return dict(zip(COLUMNS, (predicted, lower, upper, t2, q, outlier), strict=True), out_of_range=outside)


def predict_arrays(chains: Sequence[Chain], data: Data, *, resample: bool = False) -> Predictions:
    """The predictions of several chains, joined along their targets. A lone classifier adds its `score`."""
    parts = []
    for chain in chains:
        preprocessed = chain.preprocess_each(chain.accept(data, resample=resample))
        outputs = chain.outputs(preprocessed)
        parts.append(_assess(chain, preprocessed, outputs))
    joined = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
    return joined | ({"score": outputs} if len(parts) == 1 and chain.classes else {})
