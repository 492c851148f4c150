"""Adding the steps of a calibration to an ONNX graph, in order.

A step without an explicit formula here is assumed to be linear, and its matrix is found by applying it to
test inputs. The linear steps directly before the model are merged with the model into one matrix.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import Quantity
from calibrant_plugins.exporters.onnx.graph import Graph
from calibrant_plugins.exporters.onnx.linear import add_linear
from calibrant_plugins.exporters.onnx.scatter import SCATTER, add_scaled_ranges
from calibrant_plugins.models.ensembles import Stacked
from calibrant_plugins.preprocessors.absorbance import Absorbance
from calibrant_plugins.preprocessors.splice import Joins


def refusal(name: str) -> cb.CalibrantError:
    return cb.CalibrantError(
        "the step {step!r} cannot be exported to ONNX. The export supports linear steps, linear models and "
        "their averages, and the steps `snv`, `msc`, `emsc`, `normalize`, `splice` and `absorbance`. "
        "Calibrate without this step, or use `calibrant predict`",
        code="step_not_exportable",
        step=name,
    )


def data_like(like: cb.Data, x: cb.Floats) -> cb.Data:
    """Return `x` as data with the axis, gaps and quantity of `like`."""
    samples = np.full(len(x), "")
    return cb.Data(x=x, axis=like.axis, samples=samples, quantity=like.quantity, channel=like.channel)


def synthetic_spectra(n_wavelengths: int) -> cb.Floats:
    """Return a few smooth synthetic spectra between 0 and 1, which most chains can process."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.linspace(0, 1, n_wavelengths) * rng.uniform(2, 20, (8, 1)) + rng.uniform(0, 7, (8, 1)))
    return np.asarray(0.5 + 0.2 * waves + rng.uniform(-0.01, 0.01, waves.shape))


@attrs.frozen
class _PendingStep:
    """A step that is not in the graph yet."""

    name: str
    transform: Callable[[cb.Data], cb.Data]
    selects: bool = False


@attrs.frozen
class Flow:
    """Spectra at some point in a graph.

    `x` names the value in the graph, `like` gives its axis and quantity, and `pending` lists the steps that
    have yet to be added.
    """

    graph: Graph
    x: str
    like: cb.Data
    pending: tuple[_PendingStep, ...] = ()

    def then(self, name: str, transform: Callable[[cb.Data], cb.Data], *, selects: bool = False) -> Self:
        return attrs.evolve(self, pending=(*self.pending, _PendingStep(name, transform, selects)))

    def applied(self, x: cb.Floats) -> cb.Data:
        """Apply the pending steps to these values."""
        data = data_like(self.like, x)
        for step in self.pending:
            data = step.transform(data)
            data.require_finite()
        return data

    def add_linear(self, last: Callable[[cb.Data], Any]) -> str | None:
        """Add the pending steps and `last` as one linear function. Return None if they are not linear."""

        def function(x: cb.Floats) -> cb.Floats:
            try:
                return np.asarray(last(self.applied(x)), dtype=float)
            except (cb.CalibrantError, ValueError, ArithmeticError) as error:
                # A linear step accepts any input, so this step is not linear.
                raise cb.BadSpectraError(str(error)) from error

        return add_linear(self.graph, self.x, function, len(self.like.wavelength))

    def written(self) -> Self:
        """Add the pending steps to the graph.

        They are added separately, because their individual matrices are small, while their product may be
        large.
        """
        flow = attrs.evolve(self, pending=())
        for steps in _step_groups(self.pending):
            flow = attrs.evolve(flow, pending=steps)
            x = flow.add_linear(lambda data: data.x)
            if x is None:
                raise refusal(steps[-1].name)
            flow = attrs.evolve(flow, x=x, like=flow.applied(np.zeros(flow.like.x.shape)), pending=())
        return flow


def _step_groups(steps: Sequence[_PendingStep]) -> list[tuple[_PendingStep, ...]]:
    """Put each step in its own group, except for consecutive selectors.

    They stay together, because `restore` needs the channels that the earlier selectors removed.
    """
    parts: list[tuple[_PendingStep, ...]] = []
    for selects, run in itertools.groupby(steps, lambda step: step.selects):
        consecutive = tuple(run)
        parts += [consecutive] if selects else [(step,) for step in consecutive]
    return parts


def add_calibration(flow: Flow, calibration: cb.Calibration) -> str:
    """Add `calibration.outputs` for these spectra to the graph, and return the name of the result."""
    flow = _on_axis(flow, calibration, calibration.input_axis)
    earlier = [calibration.axis, *(transfer.axis for transfer in calibration.transfers)]
    for transfer, axis in reversed(list(zip(calibration.transfers, earlier, strict=False))):
        flow = _on_axis(flow, calibration, axis)
        if hasattr(transfer.fitted, "transform"):
            flow = flow.then(transfer.step.name, transfer.fitted.transform)
    labels: dict[str, Any] = {"channel": calibration.channel, "quantity": calibration.quantity}
    flow = flow.then("labels", lambda data: attrs.evolve(data, **labels))
    outputs = _add_chain(flow, calibration.chain)
    for transfer in calibration.transfers:
        if hasattr(transfer.fitted, "correct"):
            corrected = add_linear(flow.graph, outputs, transfer.fitted.correct, calibration.chain.n_outputs)
            if corrected is None:
                raise refusal(transfer.step.name)
            outputs = corrected
        if transfer.coef is not None:
            outputs = flow.graph.add(
                "Add", outputs, _add_spectral_correction(flow, calibration, transfer.coef)
            )
    return outputs


def _add_spectral_correction(flow: Flow, calibration: cb.Calibration, coef: cb.Floats) -> str:
    """Add the product of `coef` and the spectra as `calibration.in_domain` gives them."""
    for chain in (calibration.chain, *next(calibration.chain.branches())):
        flow = _add_stages(flow, chain, chain.n_preprocessors)
    product = flow.add_linear(lambda data: data.x @ coef)
    if product is None:
        raise refusal("adjustment")
    return product


def _on_axis(flow: Flow, calibration: cb.Calibration, axis: cb.Axis) -> Flow:
    """Select or interpolate channels as the calibration does.

    The result has no quantity, which is how a transfer receives spectra.
    """
    on_axis = attrs.evolve(calibration, axis=axis, transfers=(), quantity=Quantity())
    return flow.then("resample", lambda data: on_axis.conformed(data, resample=True))


def _add_stages(flow: Flow, chain: cb.FittedChain, count: int) -> Flow:
    """Add the first `count` steps of a chain."""

    def needed(data: cb.Data) -> cb.Data:
        kept = np.isin(data.wavelength, chain.input_wavelength)
        return data if kept.all() else data.columns(kept)

    flow = flow.then("crop", needed, selects=True)
    for stage in itertools.dropwhile(lambda stage: _only_crops(stage.step), chain.stages[:count]):
        flow = _add_step(flow, stage.step.name, stage.fitted)
    return flow


def _add_chain(flow: Flow, chain: cb.FittedChain) -> str:
    last = chain.stages[-1]
    if not isinstance(last.step, cb.Estimator):
        raise cb.CalibrantError(
            "there is no model to export. End the steps with a model, such as `pls`", code="no_model"
        )
    flow = _add_stages(flow, chain, len(chain.stages) - 1)
    if chain.absent_classes:
        raise cb.CalibrantError(
            "a member of the ensemble ({chain}) was calibrated without samples of some classes, so it "
            "cannot be exported to ONNX",
            code="absent_class",
            chain=chain.title,
        )
    if _ends_in_linear_models(chain):
        outputs = flow.add_linear(last.fitted.predict)
        if outputs:
            return outputs
    if not chain.members:
        # This raises an error first if an earlier step is the cause.
        flow.written()
        raise refusal(last.step.name)
    members = [_add_chain(flow, member) for member in chain.members]
    weights = np.full(len(members), 1 / len(members))
    if type(last.fitted) is Stacked and last.fitted.ends is None:
        weights = last.fitted.weight
    elif not _is_mean(flow, chain):
        raise refusal(last.step.name)
    shares = np.vstack([np.eye(chain.n_outputs) * weight for weight in weights])
    return flow.graph.add("MatMul", flow.graph.add("Concat", *members, axis=1), shares)


def _only_crops(step: cb.Step) -> bool:
    return isinstance(step, cb.Rowwise) and step.only_drops_channels


def _add_step(flow: Flow, name: str, fitted: Any) -> Flow:
    if type(fitted) in SCATTER:
        flow = flow.written()
        return attrs.evolve(flow, x=SCATTER[type(fitted)](flow.graph, flow.x, fitted, flow.like))
    if type(fitted) is Joins and fitted.form == "multiplicative" and fitted.joins.size:
        flow = flow.written()
        return attrs.evolve(flow, x=add_scaled_ranges(flow.graph, flow.x, fitted, flow.like))
    if type(fitted) is Absorbance:
        flow = flow.written()
        offset = 2 if fitted.percent or flow.like.quantity.percent else 0

        def from_logarithm(data: cb.Data) -> cb.Data:
            return attrs.evolve(data.with_x(offset - data.x / np.log(10)), quantity=Quantity("absorbance"))

        return attrs.evolve(flow, x=flow.graph.add("Log", flow.x)).then(name, from_logarithm)
    return flow.then(name, fitted.transform, selects=isinstance(fitted, cb.Selection))


def _ends_in_linear_models(chain: cb.FittedChain) -> bool:
    """Check the type of the final model, or of the model of every member.

    Test inputs cannot show this. They lie far from the calibration set, where a kernel model is also linear.
    """
    if chain.members:
        return all(map(_ends_in_linear_models, chain.members))
    return getattr(type(chain.stages[-1].fitted), "predict", None) is cb.LinearModel.predict


def _is_mean(flow: Flow, chain: cb.FittedChain) -> bool:
    """Whether the model returns the unweighted mean of its members.

    A model from a plugin may use weights or voting instead.
    """
    last = chain.stages[-1]
    if last.step.name in ("average", "search"):
        return True
    like = flow.applied(np.zeros(flow.like.x.shape))
    data = data_like(like, synthetic_spectra(len(like.wavelength)))
    try:
        mean = np.mean([member.predict(data).values for member in chain.members], axis=0)
        return np.allclose(last.fitted.predict(data), mean, rtol=1e-12, atol=1e-12 * np.abs(mean).max())
    except cb.CalibrantError:
        return False
