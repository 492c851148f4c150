"""A chain that ends in a linear model, folded with its outlier limits for the many pixels of an image.

Such a chain usually ends with filters, a division such as SNV, more filters, selectors, and the model. From
the division on, everything is linear except for one divisor per spectrum. One matrix product therefore gives
the predictions and the PCA scores. A second product rebuilds the spectra from the scores, which gives Q.
Earlier steps are run unchanged.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats
from calibrant.base.errors import CalibrantError, collect_warnings
from calibrant.data.data import Data
from calibrant.fitting.chain import Mean
from calibrant.fitting.fitted_chain import FittedChain, Stage, count_leading_crops
from calibrant.model.calibration import Calibration, Measured
from calibrant.model.domains import Domain
from calibrant.model.filters import Filter
from calibrant.model.linear import linear_form
from calibrant.steps.fitted import LinearModel, Prediction, Selection
from calibrant.steps.guards import transform_step

_TOLERANCE = 1e-9  # the relative difference within which a division agrees with its step
_BLOCK_VALUES = 2**16  # so that a block's copies stay in the cache


def _data_like(data: Data, x: NDArray[Any]) -> Data:
    """Other spectra of the same axis and quantity."""
    samples = np.zeros(len(x), "U1")
    return Data(x=x, axis=data.axis, samples=samples, channel=data.channel, quantity=data.quantity)


def _apply_stages(stages: Sequence[Stage], data: Data) -> Data:
    for stage in stages:
        data = transform_step(stage.step, stage.fitted, data)
    return data


def _squares(x: Floats) -> Floats:
    """The sum of squares of each row, computed in the way that is quicker for its memory layout."""
    return np.asarray(np.vecdot(x, x) if x.flags.c_contiguous else np.einsum("ij,ij->i", x, x))


def _last_filter(stages: list[Stage], probe: Data) -> tuple[list[Stage], Filter | None]:
    """The stages that are left when the last ones are folded into a filter, and that filter."""
    n_left, found = len(stages), None
    for first in reversed(range(len(stages))):
        tail, like = stages[first:], _apply_stages(stages[:first], probe)
        try:
            form = linear_form(lambda x: _apply_stages(tail, _data_like(like, x)).x, like.x.shape[1])  # noqa: B023
        except CalibrantError:
            break  # a linear step would accept any spectrum
        longer = Filter.of(*form) if form else None
        if not longer:
            break
        n_left, found = first, longer
    return stages[:n_left], found


@attrs.frozen(eq=False)
class _Division:
    """(x - x @ basis @ basis.T) / divisors(x, x @ basis) + added, as a step's `as_division` gives it."""

    basis: Floats
    divisors: Callable[[Floats, Floats], Floats]
    added: Floats

    @classmethod
    def of(cls, stage: Stage, probe: Data) -> Self | None:
        if not hasattr(stage.fitted, "as_division"):
            return None
        found = cls(*stage.fitted.as_division(probe.wavelength))
        along = probe.x @ found.basis
        wanted = _apply_stages([stage], probe).x
        ours = (probe.x - along @ found.basis.T) / found.divisors(probe.x, along)[:, None] + found.added
        # A subclass may have inherited the method, and yet transform in another way.
        agrees = (
            ours.shape == wanted.shape and np.abs(ours - wanted).max() <= _TOLERANCE * np.abs(wanted).max()
        )
        return found if agrees else None


@attrs.frozen(kw_only=True, eq=False)
class _Member:
    """One linear model of a chain, with the domain of its preprocessing if the limits have one.

    Attributes:
        head: the steps that cannot be folded.
        before, after: the filters on either side of the `division`.
        weights: they turn what reaches the division into the outputs and the scores, both still to be
            divided and to get their `offsets`; then into x @ basis; and a last column is for the divisor.
        rebuilding: it turns those columns from the scores on into what the domain expects `after` to give.
    """

    head: list[Stage]
    before: Filter | None
    division: _Division | None
    after: Filter | None
    domain: Domain | None
    n_outputs: int
    weights: Floats
    offsets: Floats
    rebuilding: Floats

    @classmethod
    def of(cls, path: tuple[FittedChain, ...], domain: Domain | None, probe: Data) -> Self:
        """`path` leads from the whole chain, which takes spectra like `probe`, through its means."""
        stages = [stage for chain in path for stage in chain.stages[: chain.n_preprocessors]]
        head, after = _last_filter(stages[count_leading_crops(path[0].steps) :], probe)
        division = _Division.of(head[-1], _apply_stages(head[:-1], probe)) if head else None
        coef, intercept = _coefficients(path)
        loadings, mean = (domain.loadings, domain.mean) if domain else (coef[:, :0], np.zeros(len(coef)))

        # Preprocessed = (x - x @ basis @ basis.T) @ matrix / divisor + constant.
        weights = np.hstack([coef, loadings])
        weights = after.matrix @ weights if after else weights
        before = None
        basis, constant = weights[:, :0], np.zeros(len(weights))
        if division:
            head, before = _last_filter(head[:-1], probe)
            basis, constant = division.basis, division.added
        trends = basis.T
        if after:
            trends, constant = trends @ after.matrix, constant @ after.matrix + after.offset
        scores = (constant - mean) @ loadings
        return cls(
            head=head,
            before=before,
            division=division,
            after=after,
            domain=domain,
            n_outputs=len(intercept),
            weights=np.ascontiguousarray(
                np.column_stack([weights - basis @ (basis.T @ weights), basis, np.zeros(len(basis))])
            ),
            offsets=np.r_[constant @ coef + intercept, scores],
            rebuilding=np.ascontiguousarray(
                np.vstack([loadings.T, trends, mean + loadings @ scores - constant])
            ),
        )

    def measure(self, pixels: NDArray[Any], like: Data) -> tuple[Floats, Floats | None]:
        """Its share of the outputs, and T² and Q. The pixels may have any data type and memory layout."""
        if self.head:
            pixels = _apply_stages(self.head, _data_like(like, pixels)).x
        product, q = np.empty((len(pixels), self.weights.shape[1])), np.empty(len(pixels))
        step = _BLOCK_VALUES // pixels.shape[1] + 1
        with np.errstate(all="ignore"):
            for start in range(0, len(pixels), step):
                block = slice(start, start + step)
                self._multiply(pixels[block].astype(float, copy=False), product[block], q[block])
            divisors, found = product[:, -1].copy(), product[:, : len(self.offsets)].T.copy()
            found /= divisors
            found += self.offsets[:, None]
            outputs, scores = found[: self.n_outputs].T, found[self.n_outputs :].T
            if self.domain is None:
                return outputs, None
            scores /= self.domain.sd
            return outputs, np.array([_squares(scores), q / divisors**2]).T

    def _multiply(self, x: Floats, product: Floats, q: Floats) -> None:
        if self.before:
            x = self.before.product(x)
            if self.before.offset.any():
                x += self.before.offset
        np.matmul(x, self.weights, out=product)
        product[:, -1] = self.division.divisors(x, product[:, len(self.offsets) : -1]) if self.division else 1
        if self.domain:
            # Subtracting the scores' squared length from the spectrum's would leave Q with only a few digits.
            x = self.after.product(x) if self.after else x
            residual = np.matmul(product[:, self.n_outputs :], self.rebuilding, out=np.empty_like(x))
            residual -= x
            q[:] = _squares(residual)


def _is_linear(path: tuple[FittedChain, ...]) -> bool:
    """Whether it leads through plain means to a chain with only selectors before a linear model."""
    *outer, chain = path
    *selectors, model = (type(stage.fitted) for stage in chain.stages[chain.n_preprocessors :])
    return (
        getattr(model, "predict", None) is LinearModel.predict
        and all(getattr(selector, "transform", None) is Selection.transform for selector in selectors)
        and all(type(ensemble.stages[-1].fitted) in (Mean, FittedChain) for ensemble in outer)
        and not any(inner.absent_classes for inner in path)
    )


def _coefficients(path: tuple[FittedChain, ...]) -> tuple[Floats, Floats]:
    """A member's share of the whole chain's outputs, for its spectra as they are before any selector."""
    *outer, chain = path
    offered = chain.stages[chain.n_preprocessors].wavelength
    last = chain.stages[-1]
    share = 1 / np.prod([len(ensemble.members) for ensemble in outer])
    coef = np.zeros((len(offered), len(last.fitted.intercept)))
    coef[np.isin(offered, last.wavelength)] = last.fitted.coef
    return share * coef, share * last.fitted.intercept


@attrs.frozen(eq=False)
class Folded:
    """A faster form of a calibration.

    Its results differ only in the last digits, which may depend on the batch.

    `probe` holds artificial spectra in the form that the chain accepts, on which its steps are tried.
    """

    calibration: Calibration
    probe: Data
    members: list[_Member]

    @classmethod
    def of(cls, calibration: Calibration) -> Self | None:
        """Fold a calibration. Return None unless only selectors and linear models follow the preprocessors.

        A mean of such chains can be folded too.
        """
        chain, limits, axis = calibration.chain, calibration.limits, calibration.axis
        paths = [(chain, *branch) for branch in chain.branches()]
        if not all(map(_is_linear, paths)) or any(
            fitted.coef is not None for fitted in calibration.transfers
        ):
            return None
        domains = {domain.member: domain for domain in limits.domains} if limits else {}
        x = np.random.default_rng(0).uniform(0.2, 0.8, (3, len(axis.values)))
        samples = np.zeros(3, "U1")
        probe = Data(
            x=x, axis=axis, samples=samples, channel=calibration.channel, quantity=calibration.quantity
        )
        try:
            with collect_warnings():
                members = [_Member.of(path, domains.get(place), probe) for place, path in enumerate(paths)]
        except CalibrantError:
            return None  # a step needs real spectra
        return cls(calibration, probe, members)

    @property
    def runs_steps(self) -> bool:
        """Whether any step must still be run. If not, it accepts all spectra and needs little memory."""
        limits = self.calibration.limits
        return any(member.head for member in self.members) or bool(limits and limits.identity)

    def measure(self, accepted: NDArray[Any]) -> Measured | None:
        """Measure spectra. Return None if a result is not finite, so that the steps must be run instead."""
        parts = [member.measure(accepted, self.probe) for member in self.members]
        with np.errstate(all="ignore"):
            values = np.sum([outputs for outputs, _ in parts], axis=0)
        distances = [of_member for _, of_member in parts if of_member is not None]
        if not all(np.isfinite(array).all() for array in (values, *distances)):
            return None
        chain, limits = self.calibration.chain, self.calibration.limits
        found = self.calibration.corrected(Prediction(values))
        if not limits:
            return Measured(found)
        class_distance = None
        if limits.identity:
            seen = self.calibration.in_domain(chain.preprocess(_data_like(self.probe, accepted)))
            class_distance = limits.identity.distances(seen, found.values)
        return Measured(found, limits.worst(distances), class_distance)
