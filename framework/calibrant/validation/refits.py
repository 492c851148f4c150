"""Fitting a chain on some rows and predicting others: the unit of all validation, and of parallel work."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints
from calibrant.base.errors import at
from calibrant.base.threads import one_thread
from calibrant.chains.chain import Chain
from calibrant.chains.search import fit_best
from calibrant.chains.targets import TargetTransform
from calibrant.steps.data import Data
from calibrant.steps.kinds import Link


@attrs.frozen(kw_only=True, eq=False)
class Refit:
    """A job. `dataset` says which of the run's data sets its rows belong to."""

    dataset: int
    steps: tuple[Link, ...]
    train: Ints
    test: Ints
    seed: int
    transform: TargetTransform | None
    scans: tuple[int, Ints] | None = None
    """If the rows are means: the data set of their scans, and those to predict singly as well."""
    place: str | None = None
    """Where in the validation this is, for errors. The final fit has no place, and returns its chain."""


@attrs.frozen(eq=False)
class Outcome:
    rows: Ints
    outputs: Floats
    predicted: NDArray[Any]
    kept: Floats
    winner: str | None
    chain: Chain | None = None
    of_scans: "Outcome | None" = None


def perform(job: Refit, datasets: Sequence[Data]) -> Outcome:
    data = datasets[job.dataset]
    with one_thread(), at(job.place):
        chain = fit_best(job.steps, data.rows(np.sort(job.train)), job.seed, job.transform)
        outcome = _outcome(chain, data, job.test)
        of_scans = job.scans and _outcome(chain, datasets[job.scans[0]], job.scans[1])
    return attrs.evolve(outcome, chain=None if job.place else chain, of_scans=of_scans)


def _outcome(chain: Chain, data: Data, rows: Ints) -> Outcome:
    outputs = chain.outputs_for(data.rows(rows))
    return Outcome(
        rows,
        outputs[:, : len(data.targets)],
        chain.decide(outputs),
        chain.kept,
        chain.standings.winner if chain.standings else None,
    )
