"""`ScanFiles`: files that are read one by one for a model, so that a bad file does not stop the others."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import xarray as xr

from calibrant.applying.sample_results import SampleResult, sample_results
from calibrant.applying.scan_ids import columns_of, ids_by, table_of_scans
from calibrant.applying.scans import Scan, predict_scans, scans_for
from calibrant.base.errors import CalibrantError
from calibrant.base.progress import Progress
from calibrant.data.reading.files import InMemory, Readable, paths_of, read, source_of_reading
from calibrant.data.reading.one_by_one import File, read_each
from calibrant.data.reading.source import Source
from calibrant.data.samples.table import SampleTable
from calibrant.model.model import Model


@attrs.frozen(eq=False)
class ScanFiles:
    """The scans of some files, with a model's predictions for all that can be predicted.

    Attributes:
        scans: each has its `row` among the predictions, or else its `problem`.
        predictions: as from `Model.predict`; None if no scan could be predicted.
        source: the files, and the options that they were read with.
    """

    model: Model
    scans: Sequence[Scan]
    predictions: xr.Dataset | None
    source: Source

    @classmethod
    def read(
        cls,
        model: Model,
        spectra: Readable,
        *,
        resample: bool = False,
        each_once: bool = False,
        progress: Progress | None = None,
        **options: Any,
    ) -> Self:
        """`options` are those of `cb.read`. With `each_once`, a file that is named twice counts once."""
        references = paths_of(options.pop("references", None))  # their values are not needed
        given = source_of_reading(spectra, options)
        source = attrs.evolve(given, id_pattern=None, time=None)  # these wait until all files are read
        if isinstance(spectra, InMemory):
            files = [File(path=None, spectra=read(spectra, **source.options))]
        elif source.paths:
            files = read_each(source, references, progress)
        else:
            raise CalibrantError(
                "there is nothing to predict. Give a file or a folder of spectra", code="no_data"
            )
        if each_once:
            files = list({file.path.resolve() if file.path else None: file for file in files}.values())
        scans = scans_for(model, files, resample=resample)
        return cls(model, scans, predict_scans(model, scans), given)

    def ids(self) -> list[str]:
        """Each scan's name, or the sample's id within it if an `id_pattern` was given."""
        names = [scan.name for scan in self.scans]
        if self.source.id_pattern and self.predictions is not None:
            return ids_by(self.source.id_pattern, names, self.scans)
        return names

    def sample_table(self) -> SampleTable:
        """Build the sample table, with the given `id_pattern` or else the model's pattern."""
        return table_of_scans(self.model, self.scans, self.source)

    def results(self, samples: Sequence[str] | None = None) -> list[SampleResult]:
        """One result for each sample. `samples` labels each scan, by default as the sample table does."""
        if samples is None and self.predictions is None:
            samples = [scan.name for scan in self.scans]
        elif samples is None:
            samples = self.sample_table().label_of_scan.tolist()
        return list(sample_results(self.model, self.scans, self.predictions, samples))

    def columns(self) -> dict[str, list[Any]]:
        """The scans' own columns, such as the operator. A scan whose file lacks a column has None."""
        return columns_of(self.scans)
