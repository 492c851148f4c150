"""A model's prediction intervals, outlier limits and class check, all estimated from held-out rows."""

import hashlib
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask, Texts
from calibrant.data.data import Data
from calibrant.data.targets import transformed
from calibrant.fitting.cross_validation import Plan
from calibrant.fitting.fitted_chain import FittedChain
from calibrant.fitting.held_out import HeldOut
from calibrant.model.domains import ALPHA, Domain, chain_domains, chi_square_limit, seen_by
from calibrant.model.identity import Identity
from calibrant.model.intervals import Interval
from calibrant.steps.fitted import Prediction


@attrs.frozen(kw_only=True, eq=False)
class Limits:
    """The limits of a chain, from its cross-validation.

    Attributes:
        domains: one for each preprocessing among the chain's members.
        intervals: one for each numeric target.
        identity: the check of a classifier's labels; None if its model makes its own check.
        scores: the scores of the calibration rows in the first domain; None in a model of format 1.
        fingerprints: hashes of the calibration spectra, by which a validation recognises them.
        n_adjusted_on: how many fingerprints, at the end, belong to samples that were used for an adjustment.
    """

    domains: tuple[Domain, ...]
    intervals: tuple[Interval, ...]
    identity: Identity | None
    scores: Floats | None
    fingerprints: Texts
    n_adjusted_on: int = 0

    @property
    def t2_and_q(self) -> Floats:
        """The limits on whose scale all distances are given."""
        return self.domains[0].limits

    @property
    def held_out(self) -> Floats:
        """T² and Q of each calibration row, when it was held out."""
        return self.worst([domain.held_out for domain in self.domains])

    def of_single_scans(self, n_samples: int) -> Floats:
        """T² and Q of held-out single scans. A model of mean spectra stores the lower values of the means."""
        if len(self.fingerprints) <= len(self.held_out):
            return self.held_out
        of_means = [chi_square_limit(values, n_samples, ALPHA) for values in self.held_out.T]
        return np.asarray(self.held_out + (self.t2_and_q - of_means).clip(0))

    def distances(self, chain: FittedChain, preprocessed: Data) -> Floats:
        """T² and Q of spectra that the chain has preprocessed."""
        return self.worst(
            [domain.distances(seen_by(chain, domain.member, preprocessed).x) for domain in self.domains]
        )

    def is_outlier(self, distances: Floats) -> Mask:
        t2_limit, q_limit = self.t2_and_q
        return np.asarray(~((distances[:, 0] <= t2_limit) & (distances[:, 1] <= q_limit)))

    def half_widths(self, prediction: Prediction, distances: Floats) -> Floats:
        """(sample, target), for spectra that have these T² and Q."""
        atypicality = _atypicality(prediction, self.domains[0].over_limits(distances))
        parts = zip(self.intervals, prediction.values.T, atypicality, strict=True)
        return np.column_stack([interval.half_widths(level, values) for interval, level, values in parts])

    def transferred(self, chain: FittedChain, source: Data, moved: Data, n_samples: int) -> Self:
        """A copy for transferred spectra. The transfer turns the `source` standards into `moved`."""

        def standards(member: int) -> tuple[Floats, Floats]:
            return seen_by(chain, member, source).x, seen_by(chain, member, moved).x

        alpha = ALPHA / len(self.domains)
        domains = [domain.transferred(*standards(domain.member), n_samples, alpha) for domain in self.domains]
        identity = self.identity.transferred(*standards(0)) if self.identity else None
        return attrs.evolve(self._with_domains(domains), identity=identity)

    def moved(self, chain: FittedChain, preprocessed: Data) -> Self:
        """A copy whose outlier limits are centred on these spectra, with their samples in `specimen`."""
        alpha = ALPHA / len(self.domains)
        return self._with_domains(
            [
                domain.moved(seen_by(chain, domain.member, preprocessed).x, preprocessed.specimen, alpha)
                for domain in self.domains
            ]
        )

    def with_ordinary(self, prediction: Prediction, distances: Floats) -> Self:
        """A copy whose intervals take these spectra as ordinary, and widen only for less typical ones."""
        atypicality = _atypicality(prediction, self.domains[0].over_limits(distances))
        intervals = map(Interval.with_ordinary, self.intervals, atypicality)
        return attrs.evolve(self, intervals=tuple(intervals))

    def _with_domains(self, domains: Sequence[Domain]) -> Self:
        """A copy with domains that have other means, in which the calibration spectra keep their place."""
        scores = None if self.scores is None else self.scores + domains[0].scores(self.domains[0].mean)
        return attrs.evolve(self, domains=tuple(domains), scores=scores)

    def worst(self, distances: Sequence[Floats]) -> Floats:
        """The largest T² and Q of each spectrum over the domains, relative to their limits."""
        if len(distances) == 1:
            return distances[0]
        scales = [
            np.divide(self.t2_and_q, domain.limits, out=np.ones(2), where=domain.limits > 0)
            for domain in self.domains
        ]
        return np.asarray(
            np.max([values * scale for values, scale in zip(distances, scales, strict=True)], axis=0)
        )


def find_limits(chain: FittedChain, validation: Plan, of_scans: HeldOut, calibration: Ints) -> Limits:
    """Estimate the limits of a chain that was fitted on the `calibration` rows, from its cross-validation.

    A model predicts single scans, so those set its limits even if it was fitted on their means.
    """
    data, prediction = of_scans.data, of_scans.prediction
    seen = [validation.data.rows(calibration)]
    if validation.scans:
        seen.append(data.rows(np.isin(validation.scans[1], calibration)))
    domains, over_limits = chain_domains(chain, validation, calibration)
    removed = np.unique(of_scans.rows[np.isnan(over_limits[of_scans.rows, 0])])
    if removed.size:
        # Outliers that were removed from the calibration count in its intervals, but not in its limits.
        treated = chain.preprocess(data.rows(removed))
        of_domains = [
            domain.over_limits(domain.distances(seen_by(chain, domain.member, treated).x))
            for domain in domains
        ]
        over_limits[removed] = np.max(of_domains, axis=0)
    intervals = []
    identity = None
    if not data.classes:
        reference = transformed(data.y[of_scans.rows], of_scans.target_transform)
        parts = zip(
            prediction.values.T,
            reference.T,
            _atypicality(prediction, over_limits[of_scans.rows]),
            strict=True,
        )
        intervals = [Interval.of(*columns, of_scans.specimen) for columns in parts]
    elif prediction.accepted is None:
        preprocessed = seen_by(chain, 0, chain.preprocess(seen[-1])).with_labels_of(seen[-1])
        identity = Identity.of(preprocessed, of_scans, validation.seed)
    needed = np.isin(data.wavelength, chain.input_wavelength)
    return Limits(
        domains=domains,
        intervals=tuple(intervals),
        identity=identity,
        scores=domains[0].scores(seen_by(chain, 0, chain.preprocess(seen[0])).x),
        fingerprints=np.concatenate([fingerprints(spectra.x[:, needed]) for spectra in seen]),
    )


def _atypicality(prediction: Prediction, over_limits: Floats) -> list[Floats]:
    """For each target, the columns T², Q and the model's own SD, which is 0 if it has none."""
    sd = np.zeros(prediction.values.shape) if prediction.sd is None else prediction.sd
    return [np.array([*over_limits.T, column]).T for column in sd.T]


def fingerprints(x: Floats) -> Texts:
    """A hash of each spectrum, in single precision so that it survives being saved in a spreadsheet."""
    with np.errstate(over="ignore"):
        rounded = (row.astype("<f4") + 0 for row in x)
        return np.array(
            [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded], dtype=str
        )
