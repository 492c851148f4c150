"""`cb.validate`: a saved model against an independent labelled set."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant.base.arrays import Mask, Texts
from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, collect_warnings, listing, warn
from calibrant.base.files import PathLike
from calibrant.base.names import stem_of
from calibrant.base.settings import coerce
from calibrant.chains.chain import Chain
from calibrant.chains.model import Model, load
from calibrant.chains.origin import data_hash, file_hashes
from calibrant.chains.predicting import predict_arrays
from calibrant.chains.targets import data_of, reference_values, rows_with_targets, target_names, with_targets
from calibrant.chains.trust import fingerprints
from calibrant.recipes.preparing import with_replicates
from calibrant.recipes.splitting import Division
from calibrant.replicates.finding import Group
from calibrant.spectra.reading import Readable, paths_of, read
from calibrant.steps.data import Data
from calibrant.steps.kinds import Task
from calibrant.tasks.result import Result
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.metrics import Scored
from calibrant.validation.verdicts import validation_cautions, warn_of


def validate(
    model: Model | PathLike, spectra: Readable, *, resample: bool = False, group: Group = None, **options: Any
) -> Result:
    """Score a model on spectra whose laboratory values are known; `options` are those of `cb.read`.

    Samples that the model was calibrated on are left out, and so are targets that the data lacks. `group`
    names the column of the samples, as in a recipe, if their replicates should not be found unaided.
    """
    inputs = [*paths_of(spectra), *paths_of(options.get("references")), *paths_of(model)]
    model = model if isinstance(model, Model) else load(model)
    with collect_warnings() as remarks:
        data = data_of(read(spectra, **options))
        found = predict_arrays(model.chains, data, resample=resample)
        evaluations, seen = [], np.zeros(len(data), dtype=bool)
        names = _targets_in(data, model)
        labelled = [_with_target(data, name, model[name].chains[0]) for name in names]
        labelled, replicates = with_replicates(labelled, coerce(Group, group))
        for name, targeted in zip(names, labelled, strict=True):
            [chain], column = model[name].chains, model.targets.index(name)
            known = _was_calibrated_on(chain, targeted, resample=resample)
            evaluations.append(
                _evaluate(chain, name, targeted, known, {key: each[:, column] for key, each in found.items()})
            )
            seen |= known
        tested = np.unique(np.concatenate([each.test.rows for each in evaluations]))
        if seen.any():
            warn(
                f"{seen.sum()} spectra were left out, as the model was calibrated on them or on other "
                "scans of their samples: "
                f"{listing(data.samples[seen], 5)}."
            )
        shared = _with_calibration_ids(data.samples[tested], model)
        if not all(sample.isdigit() for sample in shared):
            warn(
                f"{len(shared)} samples have the id of a calibration sample ({listing(shared, 5)}). If they "
                "are the same samples measured again, this set is not independent and its error is too low."
            )
        warn_of(evaluations, validation_cautions)
    return Result(
        recipe=None,
        model=model,
        targets={each.name: each for each in evaluations},
        division=Division(tested[:0], tested),
        replicates=replicates,
        split_checks=None,
        excluded=data.samples[seen].tolist(),
        data_sha256=data_hash([each.data for each in evaluations]),
        files=file_hashes(map(Path, inputs)),
        inputs=inputs,
        warnings=remarks,
    )


def _targets_in(data: Data, model: Model) -> list[str]:
    present = {name.casefold() for name, column in data.properties.items() if (as_labels(column) != "").any()}
    names = [name for name in model.targets if name.casefold() in present]
    if not names:
        raise CalibrantError(
            f"there are no laboratory values of {listing(model.targets)} to validate against; the columns "
            f"are {listing(data.properties)}. --references joins them from a second file"
        )
    if absent := [name for name in model.targets if name not in names]:
        warn(f"The data has no values of {listing(absent)}, which was not validated.")
    return names


def _was_calibrated_on(chain: Chain, data: Data, *, resample: bool) -> Mask:
    if chain.trust is None:
        return np.zeros(len(data), dtype=bool)
    same = np.isin(fingerprints(chain.accept(data, resample=resample).x), chain.trust.fingerprints)
    return np.isin(data.specimen, data.specimen[same])


def _with_calibration_ids(ids: Texts, model: Model) -> list[str]:
    """The ids that a calibration sample has too, or that name a further scan of one: S12_3 after S12_1."""
    known = {name for chain in model.chains for name in chain.samples.tolist()}
    stems = {stem_of(name) for name in known}
    names_samples = 2 * len(stems) > max(
        chain.n_samples for chain in model.chains
    )  # not so sample_1, sample_2
    return [
        name
        for name in dict.fromkeys(ids.tolist())
        if name in known or (names_samples and stem_of(name) in stems)
    ]


def _with_target(data: Data, name: str, chain: Chain) -> Data:
    task: Task = "classification" if chain.classes else "regression"
    return with_targets(data, target_names(data, name), task, chain.classes)


def _evaluate(chain: Chain, name: str, data: Data, seen: Mask, assessed: dict[str, Any]) -> Evaluation:
    rows = rows_with_targets(data)
    if not (rows := rows[~seen[rows]]).size:
        raise CalibrantError(
            f"every spectrum that has {name} is one that the model was calibrated on; validate on new samples"
        )
    test = Scored(rows, reference_values(data)[rows, 0], assessed["predicted"][rows])
    if chain.classes:
        data = _with_classes_of(chain, data)
    nothing = Scored(rows[:0], test.reference[:0], test.predicted[:0])
    return Evaluation(
        name=name,
        data=data,
        chain=chain,
        test=test,
        bands=None,
        scans=data,
        scans_cv=nothing,
        assessed={key: values[rows] for key, values in assessed.items()},
        recorded=chain.trust.figures[name] if chain.trust else {},
        calibration=nothing,
        cv=nothing,
        random=nothing,
        baseline_cv=nothing,
        baseline_test=nothing,
    )


def _with_classes_of(chain: Chain, data: Data) -> Data:
    """With a column of `y` for each of the model's classes, then for any that it does not know."""
    if new := [label for label in data.classes if label not in chain.classes]:
        warn(f"The model does not know the class {listing(new)}, so those samples count as wrong.")
    classes = (*chain.classes, *new)
    return attrs.evolve(
        data, y=data.y @ (np.array(data.classes)[:, None] == np.array(classes)), classes=classes
    )
