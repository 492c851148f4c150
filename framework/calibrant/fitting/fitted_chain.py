"""Steps that have been fitted one after another. This is the one place where steps are fitted in sequence."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Mask, Texts
from calibrant.base.errors import CalibrantError, collect_warnings
from calibrant.base.messages import AND, COMMAS, Message, joined
from calibrant.base.settings import coerce, plain
from calibrant.data.data import Data
from calibrant.fitting.ranking import Ranking
from calibrant.steps.fitted import Prediction
from calibrant.steps.guards import fit_step, predict_step, step_rng, transform_step
from calibrant.steps.kinds import Estimator, Link, Preprocessor, Rowwise, Selector
from calibrant.steps.storing import restored, restored_texts, stored, stored_texts
from calibrant.steps.titles import chain_title


@attrs.frozen(eq=False)
class Stage:
    """A step, its fitted state, and the wavelengths that reached it, with the gaps between them."""

    step: Link
    fitted: Any
    wavelength: Floats
    gaps: Mask


@attrs.frozen(kw_only=True, eq=False)
class FittedChain:
    """A fitted chain, as `cb.fit_chain` returns it.

    It can be a field of any fitted step, and is saved with that step. A model that combines chains should
    keep them in a field named `members`. The outlier limits then cover each member, and `model.details`
    describes the first.

    Attributes:
        stages: each step with its fitted state.
        output_wavelength: the wavelengths that reach the model, or that come out if there is no model.
        samples: the id of each training row.
        n_outputs: the number of targets, or of classes.
        absent_classes: the positions of the classes that no training row had.
        warnings: the warnings that the steps gave while they were fitted.
        ranking: the candidates, if this chain is the result of a search.
        out_of_fold: the held-out prediction of each training row from the search or from the model's tuning,
            if there was any. These predictions guided choices, so their error is optimistically biased. Use
            them only to compute weights. They are not saved.
    """

    stages: tuple[Stage, ...]
    output_wavelength: Floats
    samples: Texts
    n_outputs: int
    absent_classes: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()
    ranking: Ranking | None = None
    out_of_fold: Floats | None = None

    @property
    def steps(self) -> list[Link]:
        return [stage.step for stage in self.stages]

    @property
    def n_preprocessors(self) -> int:
        """The number of steps that `preprocess` applies."""
        return count_preprocessors(self.steps)

    @property
    def members(self) -> tuple["FittedChain", ...]:
        """The chains that its model combines. An ordinary model has none."""
        fitted = self.stages[-1].fitted
        members = (fitted,) if isinstance(fitted, FittedChain) else getattr(fitted, "members", ())
        is_chains = isinstance(members, tuple) and all(isinstance(member, FittedChain) for member in members)
        return members if is_chains else ()

    @property
    def lead_ranking(self) -> Ranking | None:
        """The ranking of its own search, or else of the search in its first member."""
        return self.ranking or (self.members[0].lead_ranking if self.members else None)

    @property
    def input_wavelength(self) -> Floats:
        """The wavelengths that it needs, which are those left by its leading crops."""
        return self._wavelength_after(count_leading_crops(self.steps))

    @property
    def selected(self) -> Floats:
        """The wavelengths that reach its model, the model of any member, or a step such as `pca`."""
        for stage in self.stages:
            if makes_features(stage.step):
                return stage.wavelength
        return np.unique(
            np.concatenate([member.selected for member in self.members] or [self.output_wavelength])
        )

    @property
    def lead(self) -> "FittedChain":
        """The chain that details and plots describe: its own steps, followed by those of its first member."""
        if not self.members:
            return self
        first = self.members[0].lead
        return attrs.evolve(first, stages=self.stages[:-1] + first.stages)

    def transform(self, data: Data) -> Data:
        """Apply every step before the model."""
        return self.select(self.preprocess(data))

    def predict(self, data: Data) -> Prediction:
        return self.predict_preprocessed(self.preprocess(data))

    def preprocess(self, data: Data) -> Data:
        """Apply the preprocessors that come before any selector. Outliers are detected in this form."""
        require_data(data)
        # The leading crops select by wavelength, so the spectra may lack the channels that they drop.
        if not np.array_equal(data.wavelength, self.input_wavelength):
            if not np.isin(self.input_wavelength, data.wavelength).all():
                raise CalibrantError(
                    "the spectra ({axis}) lack some of the wavelengths that the chain was fitted on",
                    code="axes_differ",
                    axis=data.axis,
                )
            data = data.columns(np.isin(data.wavelength, self.input_wavelength))
        stages = self.stages[count_leading_crops(self.steps) : self.n_preprocessors]
        return _apply_stages(stages, data.spectra_only())

    def select(self, preprocessed: Data) -> Data:
        """Apply the selectors and any later preprocessors."""
        return _apply_stages(self.stages[self.n_preprocessors :], preprocessed)

    def predict_preprocessed(self, preprocessed: Data) -> Prediction:
        last = self.stages[-1]
        n_absent = len(self.absent_classes)
        if not isinstance(last.step, Estimator):
            raise CalibrantError(
                "this chain cannot predict, because it has no model. Add a model such as `pls` as its last "
                "step",
                code="no_model",
            )
        prediction = predict_step(
            last.step, last.fitted, self.select(preprocessed), self.n_outputs - n_absent
        )
        return prediction.with_absent(self.absent_classes) if n_absent else prediction

    def branches(self) -> Iterator[tuple["FittedChain", ...]]:
        """For each member, the chains whose `preprocess` leads from this one's to the member's own."""
        if self.members and self.n_preprocessors == len(self.stages) - 1:
            yield from ((member, *branch) for member in self.members for branch in member.branches())
        else:
            yield ()

    def selection(self) -> tuple[Stage | None, Floats]:
        """The first selector, and the wavelengths kept by the last selector or else used by the model."""
        places = [place for place, step in enumerate(self.steps) if isinstance(step, Selector)]
        kept = self._wavelength_after(places[-1] + 1) if places else self.output_wavelength
        # A step between two selectors may have changed the axis.
        offering = (
            self.stages[place] for place in places if np.isin(kept, self.stages[place].wavelength).all()
        )
        return next(offering, None), kept

    def _wavelength_after(self, n_steps: int) -> Floats:
        return self.stages[n_steps].wavelength if n_steps < len(self.stages) else self.output_wavelength

    @property
    def weights(self) -> Floats:
        """Each member's share of the prediction: its model's field `weight`, or else equal shares."""
        weights = np.asarray(getattr(self.stages[-1].fitted, "weight", ()), dtype=float)
        if weights.shape != (len(self.members),):
            weights = np.ones(len(self.members))
        return np.asarray(weights / (weights.sum() or 1))

    @property
    def title(self) -> str:
        """What a report calls it: `SNV + UVE-PLS`, or `Ensemble: Gaussian process (89%) and PLS (11%)`."""
        used = np.flatnonzero(self.weights)
        if len(used) == 0:
            return chain_title(self.steps)
        if len(used) == 1:
            model = self.steps[-1].title_of_member(self.members[used[0]].title)
            return joined([chain_title(self.steps[:-1]), model], " + ")
        shares: dict[str, float] = collections.defaultdict(float)
        for member, weight in zip(self.members, self.weights, strict=True):
            shares[member.lead.steps[-1].short_title()] += weight
        if len(shares) == 1:
            return Message("Ensemble of {n} {model} models", n=len(used), model=next(iter(shares)))
        *larger, smallest = (
            Message("{model} ({share:.0%})", model=model, share=share)
            for model, share in sorted(shares.items(), key=lambda item: -item[1])
            if share > 0
        )
        return Message("Ensemble: {members}", members=joined([joined(larger, COMMAS), smallest], AND))

    def __str__(self) -> str:
        if len(self.members) < 2:
            return " > ".join(labels_of(self.lead.steps))
        steps, n_chains, lead = " > ".join(labels_of(self.steps)), len(self.members), self.members[0]
        if steps == "average":
            return Message("a mean of {n_chains} chains, led by {lead}", n_chains=n_chains, lead=lead)
        return Message(
            "{steps} of {n_chains} chains, led by {lead}", steps=steps, n_chains=n_chains, lead=lead
        )

    def to_plain(self) -> dict[str, Any]:
        """A chain as the model file holds it."""
        stages = [
            stored(stage.step, stage.fitted) | {"wavelength": stage.wavelength, "gaps": stage.gaps}
            for stage in self.stages
        ]
        fields = {key: plain(getattr(self, key)) for key in _KEYS}
        return {"stages": stages, **fields, "warnings": stored_texts(self.warnings)}

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> "FittedChain":
        stages = tuple(
            Stage(*restored(Link, stage), coerce(Floats, stage["wavelength"]), coerce(Mask, stage["gaps"]))
            for stage in saved["stages"]
        )
        fields = {key: coerce(kind, saved[key]) for key, kind in _KEYS.items()}
        return cls(stages=stages, warnings=restored_texts(saved["warnings"]), **fields)


_KEYS: dict[str, Any] = {
    "output_wavelength": Floats,
    "samples": Texts,
    "n_outputs": int,
    "absent_classes": tuple[int, ...],
    "ranking": Ranking | None,
}


def fit_in_sequence(steps: Sequence[Link], data: Data, seed: int) -> FittedChain:
    """Fit every step on `data` and on nothing else. Each step's random numbers are seeded by its name."""
    n_outputs = data.y.shape[1]
    absent = data.absent_classes
    data = data.without_absent_classes()
    cropped(data, steps).require_finite()
    stages, warnings = [], []
    for step, label in zip(steps, labels_of(steps), strict=True):
        with collect_warnings() as step_warnings:
            fitted = fit_step(step, data, step_rng(seed, label))
            stages.append(Stage(step, fitted, data.wavelength, data.gaps()))
            if not isinstance(step, Estimator):
                data = transform_step(step, fitted, data.spectra_only()).with_labels_of(data)
        warnings += [warning.at(label) for warning in step_warnings]
    return FittedChain(
        stages=tuple(stages),
        output_wavelength=data.wavelength,
        samples=data.samples,
        n_outputs=n_outputs,
        absent_classes=absent,
        warnings=tuple(warnings),
        out_of_fold=getattr(stages[-1].fitted, "held_out", None) if stages and not absent else None,
    )


def require_data(data: object) -> None:
    if not isinstance(data, Data):
        raise CalibrantError(
            "a chain needs `Data`, not {type}. Convert the spectra with `cb.as_data`",
            code="wrong_type",
            type=type(data).__name__,
        )


def _apply_stages(stages: Iterable[Stage], data: Data) -> Data:
    for stage in stages:
        if not isinstance(stage.step, Estimator):
            data = transform_step(stage.step, stage.fitted, data)
    return data


def count_preprocessors(steps: Iterable[Link]) -> int:
    """How many steps come before the first selector, the first step that makes features, or the model."""
    leading = itertools.takewhile(
        lambda step: isinstance(step, Preprocessor) and not makes_features(step), steps
    )
    return sum(1 for _ in leading)


def makes_features(step: Link) -> bool:
    return isinstance(step, Preprocessor) and step.makes_features


def count_leading_crops(steps: Iterable[Link]) -> int:
    crops = itertools.takewhile(lambda step: isinstance(step, Rowwise) and step.only_drops_channels, steps)
    return sum(1 for _ in crops)


def cropped(data: Data, steps: Sequence[Link]) -> Data:
    """Apply the leading crops. Missing values are allowed only in the channels that they drop."""
    for step in steps[: count_leading_crops(steps)]:
        assert isinstance(step, Rowwise)
        data = transform_step(step, step, data)
    return data


def labels_of(steps: Iterable[Link]) -> list[str]:
    """A name for each step: savgol, savgol_2, and so on."""
    seen: collections.Counter[str] = collections.Counter()
    labels = []
    for step in steps:
        seen[step.name] += 1
        labels.append(step.name if seen[step.name] == 1 else f"{step.name}_{seen[step.name]}")
    return labels
