"""From the outcomes of one chain's refits to the evaluation of each of its targets."""

from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Ints
from calibrant.base.axis import Axis
from calibrant.base.threads import one_thread
from calibrant.chains.chain import Chain
from calibrant.chains.predicting import predict_arrays
from calibrant.chains.targets import reference_values
from calibrant.recipes.preparing import Prepared
from calibrant.steps.data import Data
from calibrant.validation.evaluation import Bands, Evaluation
from calibrant.validation.metrics import Scored
from calibrant.validation.refits import Outcome
from calibrant.validation.trusting import find_trust


def evaluate(
    prepared: Prepared, number: int, n_calibration: int, done: dict[str, list[Outcome]], seed: int
) -> list[Evaluation]:
    """`done` holds the outcomes by purpose; the final one has the calibration rows, then the test rows."""
    data, scans = prepared.datasets[number], prepared.scans[number]
    [final] = done.pop("final")
    assert final.chain is not None
    for purpose, part in {"calibration": slice(n_calibration), "test": slice(n_calibration, None)}.items():
        done[purpose] = [attrs.evolve(final, rows=final.rows[part], predicted=final.predicted[part])]
    scans_cv = [outcome.of_scans or outcome for outcome in done["cv"]]

    def pooled(outcomes: list[Outcome], column: int, source: Data = data) -> Scored:
        rows: Ints = np.concatenate([final.rows[:0], *(outcome.rows for outcome in outcomes)])
        predicted = np.concatenate([final.predicted[:0], *(outcome.predicted for outcome in outcomes)])
        return Scored(rows, reference_values(source)[rows, column], predicted[:, column])

    bands = _bands(final.chain, done["cv"])
    evaluations = [
        Evaluation(
            name=name,
            data=data,
            chain=final.chain,
            bands=bands,
            scans=scans,
            scans_cv=pooled(scans_cv, column, scans),
            fold_winners=[outcome.winner for outcome in done["cv"] if outcome.winner],
            **{purpose: pooled(outcomes, column) for purpose, outcomes in done.items()},  # type: ignore[arg-type]
        )
        for column, name in enumerate(data.targets)
    ]
    with one_thread():
        calibrated = scans.rows(prepared.scans_of(final.rows[:n_calibration]))
        trust = find_trust(evaluations, np.vstack([each.outputs for each in scans_cv]), calibrated, seed)
        chain = attrs.evolve(final.chain, trust=trust)
        found = predict_arrays([chain], data.rows(final.rows))
    return [
        attrs.evolve(each, chain=chain, assessed={name: values[:, column] for name, values in found.items()})
        for column, each in enumerate(evaluations)
    ]


def _bands(chain: Chain, folds: Sequence[Outcome]) -> Bands | None:
    if (stage := chain.first_selector()) is None:
        return None
    offered = stage.wavelength
    frequency = np.mean([np.isin(offered, fold.kept) for fold in folds], axis=0)
    return Bands(Axis(offered, chain.axis.unit), stage.gaps, np.isin(offered, chain.kept), frequency)
