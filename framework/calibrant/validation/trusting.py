"""Taking a model's intervals and outlier limits from samples that were held out."""

from collections.abc import Sequence

import numpy as np

from calibrant.base.arrays import Floats, Ints
from calibrant.chains.chain import Chain, count_preprocessors, fit_chain
from calibrant.chains.domain import ALPHA, Domain, Subspace
from calibrant.chains.targets import transformed
from calibrant.chains.trust import Trust, conformal_reach, fingerprints, thinned
from calibrant.steps.data import Data
from calibrant.steps.groups import Groups
from calibrant.steps.kinds import Link
from calibrant.validation.evaluation import Evaluation

_FOLDS = 10
_RECORDED = ("rmsec", "rmsecv", "q2", "accuracy_cv", "balanced_accuracy_cv")


def find_trust(evaluations: Sequence[Evaluation], outputs: Floats, scans: Data, seed: int) -> Trust:
    """From the evaluations of one chain's targets; `outputs` are its model's for their `scans_cv`.

    A model predicts single scans, so those set its interval and limits even if it was fitted on their means.
    `scans` are those of the calibration samples.
    """
    first = evaluations[0]
    chain, held_out = first.chain, first.scans.rows(first.scans_cv.rows)
    calibration = first.data.rows(first.calibration.rows)
    width = 0 if chain.classes else len(chain.targets)
    residuals = outputs[:, :width] - transformed(held_out.y[:, :width], chain.target_transform)
    known = calibration.y[:, :width]
    (_, domain), *others = _domains(chain, calibration, scans, seed)
    seen = [calibration] if len(scans) == len(calibration) else [calibration, scans]
    return Trust(
        domain=domain,
        other_domains=tuple(others),
        residuals=thinned(residuals),
        reach=conformal_reach(residuals, held_out.specimen),
        span=np.array([known.min(axis=0), known.max(axis=0)]),
        fingerprints=np.concatenate([fingerprints(chain.accept(each).x) for each in seen]),
        figures={
            each.name: {key: value for key, value in each.metrics.items() if key in _RECORDED}
            for each in evaluations
        },
    )


def _domains(chain: Chain, calibration: Data, scans: Data, seed: int) -> list[tuple[int, Domain]]:
    """One for each way in which the members of an average preprocess, as each is blind to other faults."""
    ways = [member.steps[: count_preprocessors(member.steps)] for member in chain.members]
    places = [place for place, way in enumerate(ways) if ways.index(way) == place]
    preprocessed = chain.preprocess_each(chain.accept(calibration))
    alpha, domains = ALPHA / len(places), []  # together they flag no more ordinary spectra than one would
    for place in places:
        subspace = Subspace.of(preprocessed[place].x, n_samples=calibration.n_samples)
        distances = _held_out_distances(ways[place], len(subspace.sd), calibration, scans, seed, chain)
        # The report draws a point for each calibration row.
        one_a_row = (
            distances if len(scans) == len(calibration) else distances[_first_scans(calibration, scans)]
        )
        domains.append((place, Domain.of(subspace, one_a_row, distances, calibration.n_samples, alpha)))
    return domains


def _first_scans(means: Data, scans: Data) -> Ints:
    samples, first = np.unique(scans.specimen, return_index=True)
    return first[np.searchsorted(samples, means.specimen)]


def _held_out_distances(
    steps: Sequence[Link], n_components: int, calibration: Data, scans: Data, seed: int, chain: Chain
) -> Floats:
    """T2 and Q are far lower for the rows of a PCA than for new ones, so the limits come from folds."""
    groups = Groups.of(calibration)
    fold_of_row = np.random.default_rng([seed, 2]).permutation(len(groups))[groups.of_row] % _FOLDS
    distances = np.empty((len(scans), 2))
    for fold in np.unique(fold_of_row):
        train = calibration.rows(fold_of_row != fold)
        held_out = ~np.isin(scans.groups, train.groups)
        refitted = fit_chain(steps, train, seed, chain.target_transform)
        known, new = (refitted.preprocess(refitted.accept(each)).x for each in (train, scans.rows(held_out)))
        distances[held_out] = Subspace.of(known, n_components, train.n_samples).distances(new)
    return distances
