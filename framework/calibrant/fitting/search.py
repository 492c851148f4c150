"""Choosing among a recipe's candidates, on the rows that a fit is given and on no others."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, first_minimum
from calibrant.base.errors import CalibrantError, at, collect_warnings
from calibrant.base.messages import Message
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.targets import in_original_units
from calibrant.fitting.candidates import Candidate, candidates, choices_in, models_in, needed_by, rewritten
from calibrant.fitting.choices import DEFAULT_CV, KEY, OneOf, Steps
from calibrant.fitting.fitted_chain import FittedChain, cropped, fit_in_sequence
from calibrant.fitting.ranking import Ranking
from calibrant.fitting.scoring import Scorer
from calibrant.steps.guards import splits, step_rng
from calibrant.steps.kinds import Estimator, Link, Split, Splitter

_MIN_GROUPS = 10  # `max_rows` leaves at least this many groups to cross-validate on
_MAX_FOLDS_AS_PARTS = 100  # with more folds, a model's setting is chosen on `_N_PARTS` parts of the groups
_N_PARTS = 10


def best_chains(steps: Sequence[Link], data: Data, seed: int) -> tuple[list[FittedChain], Ranking, list[str]]:
    """Run a search. Return the chosen chains fitted on all of `data`, the ranking, and any warnings."""
    with at(KEY):
        data.require_target()
        needed_by(data, steps).require_finite()
        rows = _rows_to_score(steps, data, seed)
        search = _Search.of(steps, data if len(rows) == len(data) else data.rows(rows), seed)
        with collect_warnings():  # the chosen chain gives its warnings again when it is refitted
            search.run()
        chains: dict[int, FittedChain] = {}
        while chosen := search.choose():
            try:
                for number in chosen:
                    if number not in chains:
                        chains[number] = fit_in_sequence(search.offered[number].steps, data, seed)
            except CalibrantError as error:
                search.fail(number, error)
            else:
                members = [
                    attrs.evolve(chains[member], out_of_fold=search.out_of_fold(member, rows, len(data)))
                    for member in chosen
                ]
                return members, search.ranking(chosen), search.warnings()
        raise CalibrantError(
            "all candidates failed. The first error was: {failure}",
            code="all_candidates_failed",
            failure=search.first_failure(),
        )


def _rows_to_score(steps: Sequence[Link], data: Data, seed: int) -> Ints:
    most = next((choice.max_rows for choice in choices_in(steps) if choice.max_rows), len(data))
    if len(data) <= most:
        return np.arange(len(data))
    groups = Groups.of(data)
    order = step_rng(seed, "max_rows").permutation(len(groups))
    return np.sort(groups.rows(order[: max(groups.reaching(order, most), _MIN_GROUPS)]))


@attrs.define(eq=False)
class _Search:
    """A search in progress.

    Each scored candidate has held-out `errors` (row, target) and `losses` by group.
    """

    choices: list[OneOf]
    offered: list[Candidate]
    data: Data
    folds: list[Split]
    seed: int
    errors: dict[int, Floats] = attrs.Factory(dict)
    losses: dict[int, Floats] = attrs.Factory(dict)
    failures: dict[int, Message] = attrs.Factory(dict)

    @classmethod
    def of(cls, steps: Sequence[Link], data: Data, seed: int) -> "_Search":
        task = data.task
        seen: dict[str, Link] = {}

        def shared_if_suitable(step: Link) -> Steps | None:
            if isinstance(step, Estimator) and task not in step.tasks:
                return None
            first = seen.setdefault(repr(step), step)
            return (first if first == step else step,)

        suitable = rewritten(steps, shared_if_suitable)
        if suitable is None:
            raise CalibrantError(
                "no candidate has a model for {task}",
                code="no_model_for_task",
                task=Message("classification") if data.classes else Message("regression"),
            )
        if len(data.classes) == 1 and any(model.models_each_class for model in models_in(suitable)):
            raise CalibrantError(
                "all samples belong to the class {name!r}, so the search would choose the candidate that "
                "accepts the most spectra, even if it also accepts other materials. Give the steps without "
                "`one_of`, or add samples that should be rejected and name the class to model in the "
                "model's `classes` parameter",
                code="single_class",
                name=data.classes[0],
            )
        choices = list(choices_in(suitable))
        distinct: dict[tuple[int, ...], Candidate] = {}
        for candidate in candidates(suitable):
            key = tuple(map(id, candidate.steps))
            first = distinct.setdefault(key, candidate)
            distinct[key] = attrs.evolve(first, picks=candidate.picks | first.picks)
        cv = next((choice.cv for choice in choices if choice.cv), None) or Splitter.from_plain(DEFAULT_CV)
        with collect_warnings():
            parts = splits(cv, needed_by(data, steps), step_rng(seed, KEY))
            folds = [Split(np.sort(part.train), np.sort(part.test)) for part in parts]
        return cls(choices, [*distinct.values()], data, folds, seed)

    def run(self) -> None:
        """Score the candidates outside any shortlist, then each shortlist's options on the best so far."""
        closed = [choice for choice in self.choices if choice.shortlist]
        self._score(
            [i for i, candidate in enumerate(self.offered) if not any(map(candidate.departs_at, closed))]
        )
        while closed:
            choice = closed.pop(0)
            meeting = (self.offered[number] for number in self._ranked())
            best = [candidate for candidate in meeting if id(choice) in candidate.picks][: choice.shortlist]
            self._score(
                [
                    number
                    for number, candidate in enumerate(self.offered)
                    if candidate.departs_at(choice)
                    and not any(map(candidate.departs_at, closed))
                    and (not best or any(self._follows(candidate, leader, choice) for leader in best))
                ]
            )

    def _follows(self, candidate: Candidate, leader: Candidate, opened: OneOf) -> bool:
        """Whether its other choices are the leader's, or first options that a margin may fall back to."""
        for choice in self.choices:
            pick = candidate.picks.get(id(choice))
            if pick is None or any(inner is opened for inner in choices_in([choice])):
                continue
            is_fallback = choice.margin and not pick
            if pick != leader.picks.get(id(choice), pick) and not is_fallback:
                return False
        return True

    def choose(self) -> list[int]:
        """The best candidate, or the few to average.

        A margin keeps a first option unless the gain is clear.
        """
        pool = self._ranked()
        count = max(choice.average for choice in self.choices)
        for choice in reversed(self.choices):
            plain = [number for number in pool if not self.offered[number].departs_at(choice)]
            if choice.margin and plain:
                pool = pool if self._is_clearly_better(pool[:count], plain[:count], choice.margin) else plain
        return pool[:count]

    def _is_clearly_better(self, rivals: list[int], plain: list[int], margin: float) -> bool:
        """Compare squared and also absolute errors, as one outlier makes squared errors inconclusive."""
        theirs, ours = (
            self._row_losses(np.mean([self.errors[i] for i in numbers], axis=0))
            for numbers in (rivals, plain)
        )
        gains = (self._mean(self._by_group(ours**power - theirs**power)) for power in (1, 0.5))
        return theirs.sum() < ours.sum() and any(gain > margin * spread for gain, spread in gains)

    def fail(self, number: int, error: CalibrantError) -> None:
        self.losses.pop(number, None)
        self.failures[number] = error.message

    def out_of_fold(self, number: int, places: Ints, n_rows: int) -> Floats:
        """A candidate's held-out predictions, at these places among all rows; NaN for a row without any."""
        rows, sums = places[self._rows], np.zeros((n_rows, self.data.y.shape[1]))
        np.add.at(sums, rows, self.data.y[self._rows] + self.errors[number])
        times = np.bincount(rows, minlength=n_rows)[:, None]
        return np.asarray(np.divide(sums, times, out=np.full(sums.shape, np.nan), where=times > 0))

    def first_failure(self) -> Message:
        number = min(self.failures)
        return self.failures[number].at(self.offered[number].label)

    def warnings(self) -> list[str]:
        if not self.failures:
            return []
        warning = Message.plural(
            "{n} candidate failed and was skipped: {failure}",
            "{n} candidates failed and were skipped. The first error was: {failure}",
            code="candidates_failed",
            n=len(self.failures),
            failure=self.first_failure(),
        )
        return [warning.at(KEY)]

    def ranking(self, chosen: list[int]) -> Ranking:
        ranked = self._ranked()
        error, spread = np.array([self._mean(self.losses[number]) for number in ranked]).T
        if self.data.classes:
            error = np.floor(error * self._sizes.sum() + 1e-9) / self._sizes.sum()  # without the tie-break
        else:
            error = np.sqrt(error)
            spread = np.divide(spread, 2 * error, out=np.zeros(len(error)), where=error > 0)
        order = ranked + sorted(self.failures)
        gaps = np.full(len(self.failures), np.nan)
        return Ranking(
            candidate=np.array([self.offered[number].label for number in order]),
            error=np.r_[error, gaps],
            standard_error=np.r_[spread, gaps],
            reason=tuple(self.failures.get(number, "") for number in order),
            chosen=np.isin(order, chosen),
            n_offered=len(self.offered),
        )

    @functools.cached_property
    def _rows(self) -> Ints:
        return np.concatenate([fold.test for fold in self.folds])

    @functools.cached_property
    def _group(self) -> Ints:
        return np.unique(self.data.groups[self._rows], return_inverse=True)[1]

    @functools.cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self._group)

    def _score(self, numbers: list[int]) -> None:
        chains = {number: self.offered[number].steps for number in numbers}
        if not np.isfinite(self.data.x).all():
            for number in numbers:
                try:
                    cropped(self.data, chains[number]).require_finite()
                except CalibrantError as error:
                    self.fail(number, error)
                    del chains[number]
        for number, errors in Scorer(self.seed).errors(chains, self.data, self.folds):
            if isinstance(errors, CalibrantError):
                self.fail(number, errors)
            else:
                self.errors[number] = self._at_unseen_settings(errors)
                self.losses[number] = self._by_group(self._row_losses(self.errors[number]))

    def _at_unseen_settings(self, errors: Floats) -> Floats:
        """Each fold's errors at the setting that is best on the other folds.

        The setting that is best on all folds would give an optimistically biased error.
        """
        part, n_parts = self._parts, self._parts.max() + 1
        losses = np.einsum("srk,srk->sr", errors, errors) @ (part[:, None] != np.arange(n_parts))
        setting = np.array([first_minimum(part_losses) for part_losses in losses.T])
        return np.asarray(errors[setting[part], np.arange(len(part))])

    @functools.cached_property
    def _parts(self) -> Ints:
        """The fold of each held-out row. If the folds do not suit, as when rows recur, tenths of groups."""
        if (
            len(self.folds) == 1
            or len(np.unique(self._rows)) < len(self._rows)
            or len(self.folds) > _MAX_FOLDS_AS_PARTS
        ):
            return self._group % _N_PARTS
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])

    def _by_group(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._group, values), dtype=float)

    def _row_losses(self, errors: Floats) -> Floats:
        """The squared error in the original units, or 1 for a wrong class."""
        y = self.data.y[self._rows]
        if self.data.classes:
            tie_break = np.mean(errors.clip(-1, 1) ** 2, axis=1) / (2 * len(y))
            return np.asarray(((y + errors).argmax(axis=1) != y.argmax(axis=1)) + tie_break)
        predicted, reference = (
            in_original_units(values, self.data.target_transform) for values in (y + errors, y)
        )
        return np.asarray(np.mean((predicted - reference) ** 2, axis=1))

    def _mean(self, sums: Floats) -> tuple[float, float]:
        """The mean loss of a row, and its standard error with each group as one observation."""
        mean, count = sums.sum() / self._sizes.sum(), len(sums)
        spread = np.hypot.reduce(sums - mean * self._sizes) * np.sqrt(count / max(count - 1, 1))
        return float(mean), float(spread / self._sizes.sum())

    def _ranked(self) -> list[int]:
        """The candidates, best first.

        If two differ only by rounding error, the one written first comes first.
        """
        return sorted(self.losses, key=lambda number: (float(f"{self.losses[number].sum():.9e}"), number))
