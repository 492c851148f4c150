"""Finding the spectra, axis, ids and laboratory values among MATLAB variables."""

import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.io import (
    Channels,
    NoSpectraError,
    distinct_names,
    id_likeness,
    ids_of_scans,
    join_references,
    unit_in,
    unknown,
)
from calibrant_plugins.readers.matlab_variables import Variable, load_variables

_VALUES_NAME = re.compile(r"(?<![a-z])y|prop|ref(?!l)|conc|class|target", re.I)
_AXIS_NAME = re.compile(r"wave|axis|lambda|freq|shift|varlabel|(?<![a-z])(wl|wn|nm)(?![a-z])", re.I)


class MATLAB(cb.Reader):
    """MATLAB .mat of any version: plain arrays, Eigenvector DataSet objects and Unscrambler exports."""

    name = "matlab"
    blames_the_file = True
    options = frozenset({"variable", "layout", "axis", "id_column"})

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".mat" or bool(re.match(rb"MATLAB \d\.\d MAT-file", head))

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        variables = load_variables(path)
        candidates = _candidates(variables)
        spectra = _chosen(variables, candidates, source)
        others = [each for each in variables if each is not spectra and each not in candidates]
        # With Xcal and Xtest of equal length, ytest belongs to Xtest alone.
        theirs = {_partner(each.name) for each in candidates if each is not spectra} - {
            _partner(spectra.name)
        }
        others = [each for each in others if each.name.casefold() not in theirs]
        spectra = _samples_in_rows(spectra, others, source)
        axis = _axis_variable(spectra, others, spectra.values.shape[1], source)
        others = [each for each in others if each is not axis]
        aligned = [each for each in others if len(each.values) == len(spectra.values)]
        x, wavelength, unit, properties = _with_axis(spectra, axis)
        id_variable = _ids(spectra, aligned, source)
        samples = id_variable.values if id_variable else spectra.row_labels
        labelled = [
            each for each in others if each is not id_variable and _goes_by_label(each, samples, source)
        ]
        for each in aligned:
            if each is not id_variable and each not in labelled:
                properties += _columns(each)
        names = distinct_names([name for name, _ in properties])
        named = {name: values for name, (_, values) in zip(names, properties, strict=True)}
        result = cb.Spectra.from_arrays(x, wavelength, unit, samples, named)
        for each in labelled:
            result = _joined_by_label(result, each)
        return _without_excluded(result, spectra)


def _goes_by_label(variable: Variable, samples: Any, source: cb.Source) -> bool:
    if variable.row_labels is None or samples is None or source.join == "position":
        return False
    return variable.row_labels != list(samples)


def _joined_by_label(spectra: cb.Spectra, variable: Variable) -> cb.Spectra:
    labels = np.array(variable.row_labels)
    if not np.isin(ids_of_scans(spectra.samples, labels), labels).any():
        cb.warn(
            f"{variable.name} was left out, as none of its labels is that of a spectrum. "
            "If its rows are in the same order, give --join position."
        )
        return spectra
    names, columns = zip(*_columns(variable), strict=True)
    table = pd.DataFrame(np.column_stack(columns), index=labels, columns=list(names))
    return join_references(spectra, table, variable.name)


def _without_excluded(spectra: cb.Spectra, variable: Variable) -> cb.Spectra:
    rows, columns = variable.excluded_rows, variable.excluded_columns
    if rows.size or columns.size:
        cb.warn(
            f"{variable.name} excludes {rows.size} row(s) and {columns.size} column(s), which were left out."
        )
    if not rows.size:
        return spectra
    return cb.Spectra(spectra.data.isel(sample=np.delete(np.arange(len(spectra)), rows)))


def _partner(name: str) -> str:
    return name.casefold().replace("x", "y", 1)


def _candidates(variables: list[Variable]) -> list[Variable]:
    """The matrices that could be spectra, rather than a few columns of laboratory values."""
    matrices = [each for each in variables if each.values.ndim == 2 and not _VALUES_NAME.search(each.name)]
    wide = [each for each in matrices if each.values.shape[1] >= 8 or each.axis is not None]
    return wide or matrices


def _chosen(variables: list[Variable], candidates: list[Variable], source: cb.Source) -> Variable:
    numeric = {each.name: each for each in variables if not each.is_text}
    if source.variable is not None:
        if source.variable not in numeric:
            raise unknown("variable", source.variable, numeric)
        return numeric[source.variable]
    if not candidates:
        raise NoSpectraError(
            f"no variable is a matrix of spectra (numeric ones: {cb.listing(numeric)}). Name one with "
            "--variable; tables and strings must be saved as plain arrays and cell arrays"
        )
    if len(candidates) > 1:
        choices = (f"{each.name} ({' x '.join(map(str, each.values.shape))})" for each in candidates)
        raise cb.CalibrantError(
            f"several variables hold spectra: {cb.listing(choices)}; pick one with --variable"
        )
    cb.guessed(f"the spectra are the variable {candidates[0].name}", "variable")
    return candidates[0]


def _could_be_axis(variable: Variable) -> bool:
    if variable.values.ndim > 1 or _VALUES_NAME.match(variable.name):
        return False
    if _AXIS_NAME.search(variable.name) or variable.is_text:
        return bool(_AXIS_NAME.search(variable.name))
    steps = np.diff(variable.values)
    return bool(((steps > 0).all() or (steps < 0).all()) and variable.values.min() > 50)


def _samples_in_rows(spectra: Variable, others: list[Variable], source: cb.Source) -> Variable:
    if spectra.values.ndim == 1:  # one spectrum, which a DataSet holds as a column
        spectra = attrs.evolve(spectra, values=spectra.values[:, None]).transposed()
    x = spectra.values
    if source.layout is not None or spectra.axis is not None:
        return spectra.transposed() if source.layout == "columns" else spectra
    axes = {len(each.values) for each in others if _could_be_axis(each) or each.name == source.axis}
    values = {len(each.values) for each in others if not _could_be_axis(each)}
    as_is, turned = ((shape[1] in axes) + (shape[0] in values) for shape in (x.shape, x.shape[::-1]))
    cb.guessed(f"the samples are in {'columns' if turned > as_is else 'rows'}", "layout")
    return spectra.transposed() if turned > as_is else spectra


def _axis_variable(
    spectra: Variable, others: list[Variable], length: int, source: cb.Source
) -> Variable | None:
    fitting = {each.name: each for each in others if each.values.shape == (length,)}
    if source.axis == "none":
        return None
    if isinstance(source.axis, str | int):
        if str(source.axis) not in fitting:
            raise unknown("axis variable", source.axis, [*fitting, "none"])
        return fitting[str(source.axis)]
    if spectra.axis is not None or spectra.column_labels:
        values = np.array(spectra.column_labels) if spectra.axis is None else spectra.axis
        return attrs.evolve(spectra, name=spectra.axis_title, values=values)
    axes = [each for each in fitting.values() if _could_be_axis(each)]
    axes = [each for each in axes if _AXIS_NAME.search(each.name)] or axes
    if any(not np.array_equal(each.values, axes[0].values) for each in axes):
        raise cb.CalibrantError(
            f"{cb.listing(each.name for each in axes)} could each be the axis; pick one with --axis"
        )
    cb.guessed(f"the axis is {f'the variable {axes[0].name}' if axes else 'channel numbers'}", "axis")
    return axes[0] if axes else None


def _with_axis(
    spectra: Variable, axis: Variable | None
) -> tuple[cb.Floats, cb.Floats, str, list[tuple[str, Any]]]:
    """The included columns, their axis and its unit, and any that labels show to be properties."""
    included = np.delete(np.arange(spectra.values.shape[1]), spectra.excluded_columns)
    x = spectra.values[:, included] if spectra.excluded_columns.size else spectra.values
    if axis is None:
        return x, (included + 1).astype(float), "unknown", []
    if not axis.is_text:
        return x, axis.values[included], unit_in(axis.name), []
    titles = axis.values[included].tolist()
    channels = Channels.among(titles)
    properties = [(titles[place], x[:, place]) for place in channels.others_in(titles)]
    return x[:, channels.positions], channels.wavelength, channels.unit, properties


def _ids(spectra: Variable, others: list[Variable], source: cb.Source) -> Variable | None:
    vectors = {each.name: each for each in others if each.values.ndim == 1}
    if source.id_column is not None:
        if source.id_column not in [*vectors, "none"]:
            raise unknown("id variable", source.id_column, [*vectors, "none"])
        return vectors.get(source.id_column)
    for name, each in vectors.items() if spectra.row_labels is None else ():
        if id_likeness(name.rpartition(".")[2]) or name.casefold().startswith("objlabel"):
            cb.guessed(f"the sample ids are the variable {name}", "id_column")
            return each
    return None


def _columns(variable: Variable) -> list[tuple[str, Any]]:
    """The included columns by name. The values of excluded rows are missing."""
    name, values = variable.name.rpartition(".")[2], variable.values
    if variable.excluded_rows.size:
        values = values.copy()
        values[variable.excluded_rows] = np.nan
    if values.ndim == 1:
        return [(variable.column_labels[0] if variable.column_labels else name, values)]
    names = variable.column_labels or [f"{name}{i + 1}" for i in range(values.shape[1])]
    return [(names[i], values[:, i]) for i in range(len(names)) if i not in variable.excluded_columns]
