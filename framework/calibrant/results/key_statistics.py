"""The few statistics on the first screen of a run or a validation."""

from collections.abc import Iterator, Sequence

from calibrant.base.messages import Message
from calibrant.model.evaluation import Evaluation
from calibrant.results.numbers import metric, metric_value
from calibrant.results.parts import Statistic, Table
from calibrant.results.rating import is_one_class_model, rating_of
from calibrant.results.verdict import RATINGS


def key_statistics(evaluations: Sequence[Evaluation]) -> Iterator[Statistic | Table]:
    """Single statistics for one target; for several, a table with a row for each."""
    if len(evaluations) == 1:
        yield from (statistic for statistic in _of_target(evaluations[0]) if statistic.value)
        return
    if numeric := [evaluation for evaluation in evaluations if not evaluation.data.classes]:
        yield _table_of_errors(numeric)
    if classified := [evaluation for evaluation in evaluations if evaluation.data.classes]:
        yield _table_of_accuracies(classified)


def _of_target(evaluation: Evaluation) -> Iterator[Statistic]:
    if is_one_class_model(evaluation.held_out):
        yield from _of_one_class(evaluation)
    elif evaluation.data.classes:
        yield from _of_classes(evaluation)
    elif evaluation.is_validation:
        yield from _of_validation(evaluation)
    else:
        yield from _of_calibration(evaluation)
    yield _samples(evaluation)
    if not evaluation.is_validation:
        yield Statistic(Message("Latent variables"), _latent_variables(evaluation))


def _of_calibration(evaluation: Evaluation) -> Iterator[Statistic]:
    metrics, label = evaluation.metrics, evaluation.label
    yield Statistic.of("RMSECV", metric(metrics, "rmsecv", label))
    yield Statistic("R²cv", metric(metrics, "q2"), Message("in cross-validation"))
    yield Statistic("RPD", metric(metrics, "rpd_cv"), Message("3 or more is good"))
    yield Statistic.of(Message("RMSEP (test set)"), metric(metrics, "rmsep", label))
    yield Statistic("SEL", metric(metrics, "laboratory_sd", label), Message("error of the reference method"))


def _of_validation(evaluation: Evaluation) -> Iterator[Statistic]:
    metrics, label = evaluation.metrics, evaluation.label
    yield Statistic.of("RMSEP", metric(metrics, "rmsep", label))
    calibration = evaluation.calibration
    origin = (
        Message("from the transfer or adjustment")
        if calibration.transfers
        else Message("from the calibration")
    )
    yield Statistic(calibration.error_name, metric_value(metrics, "rmsecv", label), origin)
    yield Statistic(Message("Bias"), metric(metrics, "bias", label), Message("predicted - reference"))
    yield Statistic("SEP", metric(metrics, "sep", label), Message("SD of the errors"))
    yield Statistic("R²p", metric(metrics, "r2p"), Message("RPD {rpd}", rpd=metric(metrics, "rpd") or "-"))


def _of_classes(evaluation: Evaluation) -> Iterator[Statistic]:
    metrics, balanced = evaluation.metrics, Message("Balanced accuracy")
    mean_of_classes = Message("mean over the classes")
    if evaluation.is_validation:
        yield Statistic.of(Message("Accuracy"), metric(metrics, "accuracy"))
        yield Statistic(
            Message("Accuracy (CV)"), metric_value(metrics, "accuracy_cv"), Message("from the calibration")
        )
        yield Statistic(balanced, metric(metrics, "balanced_accuracy"), mean_of_classes)
    else:
        yield Statistic.of(Message("Accuracy (CV)"), metric(metrics, "accuracy_cv"))
        yield Statistic(balanced, metric(metrics, "balanced_accuracy_cv"), mean_of_classes)
        yield Statistic.of(Message("Accuracy (test set)"), metric(metrics, "accuracy"))
    yield Statistic(Message("Classes"), len(evaluation.held_out.modelled))


def _of_one_class(evaluation: Evaluation) -> Iterator[Statistic]:
    held_out = evaluation.held_out
    [name] = held_out.modelled
    rates = {
        Message("Sensitivity"): held_out.sensitivity(name),
        Message("Specificity"): held_out.specificity(name),
    }
    for title, rate in rates.items():
        if rate:
            yield Statistic.of(title, str(rate))


def _samples(evaluation: Evaluation) -> Statistic:
    name, n_samples = Message("Samples"), _n_samples(evaluation)
    n_scans = len(evaluation.test if evaluation.is_validation else evaluation.fitted)
    if len(evaluation.test) and not evaluation.is_validation:
        return Statistic(name, n_samples, Message("and {n:,} in the test set", n=evaluation.test.n_samples))
    return Statistic(name, n_samples, Message("{n:,} scans", n=n_scans) if n_scans > n_samples else "")


def _n_samples(evaluation: Evaluation) -> int:
    return evaluation.test.n_samples if evaluation.is_validation else evaluation.calibration.n_samples


def _latent_variables(evaluation: Evaluation) -> str:
    """Empty for a model that has none, and for an ensemble, whose members differ in theirs."""
    if len(evaluation.calibration.chain.members) > 1 or not evaluation.n_components:
        return ""
    return str(evaluation.n_components)


def _table_of_errors(evaluations: Sequence[Evaluation]) -> Table:
    if evaluations[0].is_validation:
        keys = {"RMSEP": "rmsep", Message("Bias"): "bias", "SEP": "sep", "R²p": "r2p", "RPD": "rpd"}
    else:
        keys = {"RMSECV": "rmsecv", "R²cv": "q2", "RPD": "rpd_cv", "RMSEP": "rmsep"}
    return _table(evaluations, keys)


def _table_of_accuracies(evaluations: Sequence[Evaluation]) -> Table:
    if evaluations[0].is_validation:
        return _table(evaluations, {Message("Accuracy"): "accuracy"})
    keys: dict[str, str] = {
        Message("Accuracy (CV)"): "accuracy_cv",
        Message("Accuracy (test set)"): "accuracy",
    }
    return _table(evaluations, keys)


def _table(evaluations: Sequence[Evaluation], keys: dict[str, str]) -> Table:
    """Only the first of the `keys` is given with its range. An empty column is left out."""
    columns: dict[str, list[str]] = {
        Message("Target"): [evaluation.label.title for evaluation in evaluations]
    }
    for place, (title, key) in enumerate(keys.items()):
        if place == 0:
            title_with_range = Message("{statistic} (90% CI)", statistic=title)
            columns[title_with_range] = [metric(evaluation.metrics, key) for evaluation in evaluations]
        else:
            columns[title] = [metric_value(evaluation.metrics, key) for evaluation in evaluations]
    columns[Message("Samples")] = [str(_n_samples(evaluation)) for evaluation in evaluations]
    if not evaluations[0].is_validation:
        columns[Message("LVs")] = [_latent_variables(evaluation) for evaluation in evaluations]
        columns[Message("Rating")] = [RATINGS[rating_of(evaluation)] for evaluation in evaluations]
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    return Table(columns, zip(*columns.values(), strict=True))
