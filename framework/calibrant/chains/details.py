"""Labelling what a fitted step learned."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.manual import brief
from calibrant.chains.chain import Chain, Stage, labels_of
from calibrant.steps.guards import running


def details_of(chain: Chain) -> dict[str, xr.Dataset]:
    details = dict(
        zip(labels_of(chain.steps), (_dataset(stage, chain) for stage in chain.stages), strict=True)
    )
    if chain.standings:
        details["one_of"] = chain.standings.to_dataset()
    if chain.bridges:
        bridge = chain.bridges[-1]
        figures = pd.DataFrame.from_dict(bridge.figures, orient="index", dtype=float).rename_axis("target")
        details["transfer"] = figures.assign(method=brief(bridge.step)).to_xarray()
    return details


def _dataset(stage: Stage, chain: Chain) -> xr.Dataset:
    fields = attrs.fields(type(stage.fitted)) if attrs.has(type(stage.fitted)) else ()
    variables = {
        field.name: (field.metadata["dims"], np.array(getattr(stage.fitted, field.name)))
        for field in fields
        if "dims" in field.metadata and getattr(stage.fitted, field.name) is not None
    }
    known: dict[str, Any] = {
        "wavelength": stage.wavelength,
        "sample": chain.samples,
        "target": list(chain.classes or chain.targets),
    }
    with running(stage.step):
        for name, (dims, values) in variables.items():
            sizes = [
                len(known[dim]) if dim in known and dim not in variables else size
                for dim, size in zip(dims, values.shape, strict=False)
            ]
            if values.ndim != len(dims) or list(values.shape) != sizes:
                raise ValueError(
                    f"its field {name!r} has the shape {values.shape}, which does not suit cb.dims{dims}"
                )
        dataset = xr.Dataset(variables)
    for dim, size in dataset.sizes.items():
        if dim not in dataset.coords:
            dataset.coords[dim] = known.get(str(dim), np.arange(1, size + 1))
    if "wavelength" in dataset.coords:
        dataset["wavelength"].attrs["units"] = chain.axis.unit
    return dataset


def details_by_target(chains: Sequence[Chain]) -> dict[str, xr.Dataset]:
    """The details of one chain for each target, joined along `target`; NaN where a chain has no value."""
    each = [details_of(chain) for chain in chains]
    joined = {}
    for label in dict.fromkeys(label for details in each for label in details):
        parts = [
            _for_target(details[label], chain)
            for details, chain in zip(each, chains, strict=True)
            if label in details
        ]
        fill = {name: False if part.dtype == bool else np.nan for name, part in parts[0].data_vars.items()}
        joined[label] = xr.concat(parts, "target", data_vars="all", join="outer", fill_value=fill)
    return joined


def _for_target(dataset: xr.Dataset, chain: Chain) -> xr.Dataset:
    # Ids may repeat and differ between targets, so rows cannot be aligned; `model[target]` has them.
    dataset = dataset.drop_dims("sample", errors="ignore")
    dataset = dataset.drop_duplicates("candidate") if "candidate" in dataset.dims else dataset
    if "target" in dataset.dims and (not chain.classes or "method" in dataset):
        return dataset
    return (dataset.rename(target="class") if "target" in dataset.dims else dataset).expand_dims(
        target=list(chain.targets)
    )
