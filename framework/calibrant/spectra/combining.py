"""One data set from several files."""

from collections.abc import Sequence
from pathlib import Path

from calibrant.base.axis import UNKNOWN
from calibrant.base.errors import CalibrantError
from calibrant.base.quantity import in_one_quantity
from calibrant.spectra.container import Spectra
from calibrant.spectra.ids import names_of_files


def combine(parts: Sequence[tuple[Path, Spectra]]) -> Spectra:
    """Stack files whose axes differ only by rounding. A lone spectrum takes its file's name as its id."""
    first_path, first = next((part for part in parts if part[1].axis.unit != UNKNOWN), parts[0])
    for path, spectra in parts:
        same_length = len(spectra.axis.values) == len(first.axis.values)
        if not (
            same_length and spectra.axis.agrees_with(first.axis) and spectra.axis.locate(first.axis)[1].all()
        ):
            raise CalibrantError(
                f"the axes differ: {first_path} has {first.axis}, but {path} has {spectra.axis}"
            )
    files = names_of_files([path for path, _ in parts])
    samples = [
        sample for file, (_, spectra) in zip(files, parts, strict=True) for sample in _ids(file, spectra)
    ]
    names = dict.fromkeys(name for _, spectra in parts for name in spectra.properties)
    properties = {
        name: [value for _, each in parts for value in each.properties.get(name, [None] * len(each))]
        for name in names
    }
    x, quantity = in_one_quantity([(path.name, each.data.to_numpy(), each.quantity) for path, each in parts])
    combined = Spectra.from_arrays(x, first.axis.values, first.axis.unit, samples, properties, copy=False)
    combined.data.attrs["format"] = ", ".join(dict.fromkeys(each.data.attrs["format"] for _, each in parts))
    quantity.label(combined.data.attrs)
    return combined


def _ids(file: str, spectra: Spectra) -> list[str]:
    if len(spectra) == 1:
        return [file]
    return [str(sample) if spectra.has_ids else f"{file}_{sample}" for sample in spectra.samples]
