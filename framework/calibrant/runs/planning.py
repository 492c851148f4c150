"""The fits that a run needs for one chain, and the evaluation that comes of them."""

from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Ints
from calibrant.base.messages import Message
from calibrant.base.threads import one_thread
from calibrant.data.data import Data
from calibrant.fitting.candidates import candidates, rewritten
from calibrant.fitting.chain import Chain
from calibrant.fitting.cross_validation import Outcome, Plan
from calibrant.fitting.held_out import HeldOut
from calibrant.fitting.workers import Workers
from calibrant.model.calibration import Calibration
from calibrant.model.evaluation import Bands, Evaluation
from calibrant.model.limits import find_limits
from calibrant.recipes.batch_validation import Validated
from calibrant.recipes.splitting import Division, random_cover
from calibrant.runs.study import Study
from calibrant.steps.kinds import Estimator, Link, Selector, Split

# None is of the test set, so that no byte of a model file depends on the test rows.
_RECORDED = (
    *("rmsec", "q2", "rmsecv", "rmsecv_low", "rmsecv_high"),
    *("balanced_accuracy_cv", "accuracy_cv", "accuracy_cv_low", "accuracy_cv_high"),
)


@attrs.frozen(eq=False)
class Fits:
    """Every fit that one chain needs. `plans` are those that are still to be run, by their purpose."""

    validation: Validated
    plans: dict[str, Plan]
    removed: Ints
    chosen_from: Chain | None

    @classmethod
    def of(cls, study: Study, number: int, division: Division, folds: Sequence[Split]) -> "Fits":
        """For the data set with this `number`. Fits that decide among folds or candidates are run here."""
        recipe, prepared = study.recipe, study.prepared
        data, calibration, test = study.datasets[number], division.calibration, division.test
        scans = (prepared.scans[number], prepared.row_of_scan) if prepared.is_averaged else None
        validation = study.with_batches(attrs.evolve(study.plan(data, folds), scans=scans), calibration)
        cv = validation.plan
        data = cv.data  # it has the batches if they have an effect, so that the final fit holds them out too
        split = study.plan(data, [Split(calibration, test)])
        kept = split.folds[0].train
        removed = np.setdiff1d(calibration, kept)
        plans = {"final": attrs.evolve(split, folds=[Split(kept, np.r_[kept, test, removed])], is_final=True)}
        if validation.outcome is None:
            plans["cv"] = cv
        if recipe.chosen_from:
            plans["choice"] = study.with_choice(cv, calibration)
        if recipe.split and recipe.split.by_distance and test.size:
            plans["random"] = study.plan(
                data, random_cover(data, division, recipe.seed), Message("random split")
            )
        if any(isinstance(step, Selector) for each in candidates(recipe.steps) for step in each.steps):
            baseline = Chain(rewritten(recipe.steps, _on_full_spectrum))
            plans["baseline_cv"] = attrs.evolve(
                cv, chain=baseline, scans=None, place=Message("full spectrum, cross-validation fold")
            )
            if test.size:
                plans["baseline_test"] = attrs.evolve(
                    split, chain=baseline, place=Message("full spectrum, split")
                )
        return cls(validation, plans, removed, Chain(recipe.chosen_from) if recipe.chosen_from else None)

    def evaluations(
        self, outcomes: dict[str, Outcome], excluded: Data | None, workers: Workers
    ) -> list[Evaluation]:
        """From the plans' `outcomes` to the evaluation of each target. `excluded` are further samples."""
        final, plan = outcomes.pop("final"), self.validation.plan
        own = cv = self.validation.outcome or outcomes.pop("cv")
        if choice := outcomes.pop("choice", None):
            # The steps may have been edited or given other data since they were chosen, and then be worse.
            cv = max(own, choice, key=_mean_loss)
        data, rows = plan.data, self.plans["final"].folds[0].train
        assert final.chain
        with one_thread():
            calibration = Calibration.of(final.chain, data.rows(rows), plan.target_transform)
            limits = find_limits(final.chain, plan, cv.of_scans, rows)
            calibration = attrs.evolve(calibration, limits=limits, sketches=None)
            _, assessed = calibration.assess(data.rows(final.held_out.rows))
        n_used = len(final.held_out) - len(self.removed)
        predictions = {purpose: outcome.held_out for purpose, outcome in outcomes.items()} | {
            "fitted": final.held_out.part(slice(len(rows))),
            "test": final.held_out.part(slice(len(rows), n_used)),
            "removed": final.held_out.part(slice(n_used, None)),
            "cv": cv.held_out,
            "cv_of_scans": cv.of_scans,
        }
        if choice:
            predictions["cv_without_choice"] = own.held_out
        if excluded:
            prediction = final.chain.predict(excluded)
            predictions["excluded"] = HeldOut.of(
                excluded, np.arange(len(excluded)), prediction, plan.target_transform
            )
        check = self.validation.check
        evaluations = [
            Evaluation(
                name=name,
                calibration=calibration,
                bands=Bands.of(calibration, own.kept),
                fold_winners=own.winners,
                chosen_from=self.chosen_from,
                batches=check and check.for_target(name),
                plan=plan,
                workers=workers,
                assessed={key: values[:, column] for key, values in assessed.items()},
                **{purpose: each.for_target(name) for purpose, each in predictions.items()},
            )
            for column, name in enumerate(data.targets)
        ]
        metrics = {
            each.name: {key: value for key, value in each.metrics.items() if key in _RECORDED}
            for each in evaluations
        }
        calibration = attrs.evolve(calibration, metrics=metrics)
        return [attrs.evolve(each, calibration=calibration) for each in evaluations]


def _mean_loss(outcome: Outcome) -> float:
    held_out = outcome.held_out
    return float(held_out.for_target(held_out.data.targets[0]).losses.mean())


def _on_full_spectrum(step: Link) -> tuple[Link, ...]:
    if isinstance(step, Selector):
        return ()
    return (step.for_full_spectrum() if isinstance(step, Estimator) else step,)
