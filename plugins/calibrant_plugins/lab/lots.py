"""A lot: the scans that are measured together, as they were read and before they are stored."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.arguments import Readable
from calibrant.samples import Scan, ScanFiles, ids_in
from calibrant_plugins.lab.database import as_json
from calibrant_plugins.lab.entries import FLOAT
from calibrant_plugins.lab.products import Product
from calibrant_plugins.lab.record import Original, Record, storable
from calibrant_plugins.lab.times import as_hours, own_times

_PAUSE = 0.25  # hours between two measurements of the check sample


@attrs.frozen(kw_only=True, eq=False)
class NewScan:
    """A scan that was read.

    Attributes:
        digest: equal for the same scan in another file, as when the instrument adds rows to its table.
        label: the same without its values, which another export may have rounded.
        original: its file; None if it was in memory.
    """

    scan: Scan
    digest: bytes
    label: bytes
    time: str
    own_columns: dict[str, Any]
    original: Original | None


@attrs.frozen(kw_only=True, eq=False)
class Lot:
    """Scans that were read for a product.

    Attributes:
        samples: the id and the scans of each result.
        rejected: why each other file cannot be used.
        copies: the files that have the same content as another in the lot.
    """

    product: Product
    samples: list[tuple[str, list[NewScan]]]
    rejected: dict[Path, cb.Message]
    copies: list[Original]


def read_lot(
    record: Record, product: Product, spectra: Readable, time: str, *, as_in_a_folder: bool = False
) -> Lot:
    """Read the scans and group them into samples. Those without a time of their own get `time`.

    With `as_in_a_folder`, single spectra keep the names that `cb.predict` gives them.
    """
    model = record.model(product.model_sha256)
    files = ScanFiles.read(model, spectra, each_once=True, **product.options)
    usable = {scan.file for scan in files.scans if not scan.problem}
    rejected: dict[Path, cb.Message] = {}
    for scan in (scan for scan in files.scans if scan.file not in usable):
        if scan.file.path is None or cb.Message.of(scan.problem).code == "file_not_found":
            raise cb.CalibrantError(scan.problem)
        rejected.setdefault(scan.file.path, cb.Message.of(scan.problem).without_place(scan.file.path))

    originals, copies, seen = {}, [], set()
    for file in dict.fromkeys(scan.file for scan in files.scans if scan.file in usable):
        original = Original.of(file.path) if file.path and file.path.is_file() else None
        if original and original.sha256 in seen:
            copies.append(original)
        else:
            originals[file] = original
            seen.add(original and original.sha256)
    scans = [scan for scan in files.scans if scan.file in originals]
    if not scans:
        return Lot(product=product, samples=[], rejected=rejected, copies=[])

    own_ids = _name_scans(scans, product, rename=not as_in_a_folder)
    files = _with_scans(files, scans)
    table = files.sample_table()
    new = []
    described = zip(scans, own_ids, own_times(table, time), _values(scans), _own_columns(files), strict=True)
    for scan, own_id, own_time, values, columns in described:
        digest = hashlib.sha256(as_json([product.name, own_id, own_time]).encode() + values).digest()
        label = hashlib.sha256(as_json([product.name, scan.name, own_time]).encode()).digest()[:16]
        if scan.problem and scan.file.path:
            scan.problem = cb.Message.of(scan.problem).without_place(scan.file.path)
        original = originals[scan.file]
        new.append(
            NewScan(
                scan=scan,
                digest=digest,
                label=label,
                time=own_time or time,
                own_columns=columns,
                original=original,
            )
        )
    members = ([new[place] for place in places] for places in table.results.members())
    samples = [
        (_confirmed_id(sample, of_result, product, model), of_result)
        for sample, of_sample in zip(table.names.tolist(), members, strict=True)
        for of_result in (_measurements(of_sample) if product.is_check(sample) else [of_sample])
    ]
    return Lot(product=product, samples=samples, rejected=rejected, copies=copies)


def _confirmed_id(sample: str, scans: Sequence[NewScan], product: Product, model: cb.Model) -> str:
    """A single scan cannot confirm the model's pattern, so LOT_1 keeps its name until a replicate arrives."""
    name, pattern = scans[0].scan.name, model.provenance.id_pattern
    if (
        pattern
        and len(scans) == 1
        and "id_pattern" not in product.options
        and ids_in([name], pattern) == [sample]
    ):
        return name
    return sample


def _measurements(scans: Sequence[NewScan]) -> list[list[NewScan]]:
    """Divide the scans of a check sample at each pause, as it may be measured every hour."""
    ordered = sorted(scans, key=lambda scan: scan.time)
    pauses = np.flatnonzero(np.diff([as_hours(scan.time) for scan in ordered]) > _PAUSE) + 1
    return [ordered[start:stop] for start, stop in itertools.pairwise([0, *pauses.tolist(), len(ordered)])]


def _name_scans(scans: Sequence[Scan], product: Product, *, rename: bool) -> list[str]:
    """Name a single spectrum after its file, unless it has a column of ids. Return the ids in the files.

    The result then has the same id whether the file is given alone, in a folder or through the inbox.
    """
    own_ids: list[str] = []
    for file in dict.fromkeys(scan.file for scan in scans):
        spectra = file.spectra
        assert spectra is not None
        has_ids = spectra.has_ids
        if file.path and len(spectra) == 1:
            has_ids &= "id_column" in product.options or any(
                guess.code == "chosen_id_column" for guess in spectra.guesses
            )
            if rename:
                # Only the number tells soil.001 from soil.002, but S12.0 is simply the first file of S12.
                is_numbered = file.path.suffix[1:].isdigit() and int(file.path.suffix[1:]) > 0
                name = file.path.name if is_numbered and file.name == file.path.stem else file.name
                scan = scans[len(own_ids)]
                scan.name, scan.is_numbered = str(spectra.samples[0]) if has_ids else storable(name), False
        own_ids += spectra.samples.tolist() if has_ids else [""] * len(spectra)
    return own_ids


def _with_scans(files: ScanFiles, scans: Sequence[Scan]) -> ScanFiles:
    """A product's `id_pattern` need not fit any name in a lot, such as that of the check sample alone."""
    pattern = files.source.id_pattern
    fits = pattern and any(ids_in([scan.name for scan in scans], pattern))
    return attrs.evolve(
        files, scans=scans, source=attrs.evolve(files.source, id_pattern=pattern if fits else None)
    )


def _values(scans: Sequence[Scan]) -> Iterator[bytes]:
    """The values of each scan, as far as the model uses them."""
    files = dict.fromkeys(scan.file for scan in scans)
    as_read = (row for file in files if file.spectra for row in np.asarray(file.spectra))
    for scan, row in zip(scans, as_read, strict=True):
        yield (row if scan.x is None else scan.x).astype(FLOAT).tobytes()


def _own_columns(files: ScanFiles) -> list[dict[str, Any]]:
    columns = {name: pd.Series(values).tolist() for name, values in files.columns().items()}
    if named := [name for name in columns if name in files.model]:
        cb.warn(
            "Columns of the scans were not taken as reference values, because an instrument may write its "
            "own predictions there: {columns}. If they are reference values, also add this file as a table "
            "of reference values.",
            code="references_among_scans",
            columns=cb.listing(named),
        )
    return [
        {name: None if pd.isna(values[place]) else values[place] for name, values in columns.items()}
        for place in range(len(files.scans))
    ]
