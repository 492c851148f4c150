"""Splitters in the forms that scikit-learn uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_array, indexable

from calibrant.base.arrays import Ints
from calibrant.base.errors import CalibrantError
from calibrant.base.settings import build, plain_fields
from calibrant.data.targets import Task
from calibrant.runs.split import split
from calibrant.sklearn.inputs import InputError, as_value_errors, labelled
from calibrant.steps.kinds import Splitter


class CV(BaseCrossValidator):  # type: ignore[misc]
    """Any splitter as `cv=`. Replicates, and rows of equal `groups`, stay together."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012  (scikit-learn reads it by this name)

    def __init__(self, splitter: Any = "kfold", seed: int = 0, task: Task | None = None) -> None:
        self.splitter, self.seed, self.task = splitter, seed, task

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        with as_value_errors():
            spectra, names = labelled(check_array(X, dtype=np.float64), None, y, groups, X)
            parts = split(spectra, self.splitter, seed=self.seed, task=self.task, **names)
        return ((part.train, part.test) for part in parts)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is not None:
            return sum(1 for _ in self.split(X, y, groups))
        if count := getattr(Splitter.from_plain(self.splitter), "n_splits", None):
            return int(count)
        raise InputError("the number of splits depends on the data, so give `X`", code="data_needed")


def train_test_split(
    *arrays: Any,
    method: Any = "spxy",
    train_size: float | None = None,
    test_size: float | None = None,
    groups: Any = None,
    random_state: int = 0,
    task: Task | None = None,
) -> list[Any]:
    """Split arrays into a calibration set and a test set, by SPXY or any other splitter.

    It is used like scikit-learn's function of the same name.

    Args:
        *arrays: X (sample, wavelength), then y, then any other arrays with the same rows.
        method: a splitter that makes one split, as a recipe writes it.
        train_size: the share or the number of calibration samples.
        test_size: the share or the number of test samples. Give at most one of the two sizes.
        groups: a label for each row. Rows with the same label stay together.
        random_state: the seed of every random choice.
        task: whole numbers in y are taken as amounts, unless this is "classification".

    Returns:
        The calibration rows and then the test rows of each array.

    Raises:
        ValueError: if the arguments are invalid, or the splitter makes several splits.
    """
    with as_value_errors():
        if not arrays or None not in (train_size, test_size):
            raise CalibrantError(
                "give at least `X`, and at most one of `train_size` and `test_size`", code="invalid_arguments"
            )
        arrays = indexable(*arrays)
        if test_size is not None:
            train_size = len(arrays[0]) - test_size if test_size >= 1 else 1 - test_size
        splitter = Splitter.from_plain(method)
        if train_size is not None:
            splitter = build(type(splitter), plain_fields(splitter) | {"train_size": train_size})
        (train, test), *more = CV(splitter, random_state, task).split(
            arrays[0], arrays[1] if len(arrays) > 1 else None, groups
        )
        if more:
            raise CalibrantError(
                "`{splitter}` makes several splits. Use it with `CV` instead",
                code="several_splits",
                splitter=splitter.name,
            )
    return [_safe_indexing(array, rows) for array in arrays for rows in (train, test)]
