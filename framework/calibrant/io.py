"""Helpers for plugins that read or write files."""

from typing import TYPE_CHECKING

import calibrant
from calibrant.base.arrays import Texts
from calibrant.base.columns import as_labels, as_numbers, find_column
from calibrant.base.dates import readings_of, span_of
from calibrant.base.errors import (
    DecimalMarkError,
    NoSpectraError,
    TransposedError,
    at,
    collect_guesses,
    printable,
    unknown,
)
from calibrant.base.files import (
    csv_file,
    is_hidden,
    natural_order,
    read_bytes,
    read_text,
    unguarded,
    with_wildcards_expanded,
)
from calibrant.base.outputs import write_keeping
from calibrant.base.threads import in_threads
from calibrant.base.writing import (
    is_device_name,
    picture_beside,
    refuse_overwriting,
    write_files,
    written_aside,
)
from calibrant.data.laboratory import missing_codes
from calibrant.data.quantity import Quantity, in_stated_quantity, quantity_in
from calibrant.data.reading.combining import as_split, set_named
from calibrant.data.reading.files import paths_of, require_size
from calibrant.data.reading.ids import as_ids, id_likeness, id_position, ids_of_scans, names_of_files
from calibrant.data.reading.joining import join_by_position, join_references
from calibrant.data.reading.non_spectral_columns import (
    columns_at_ends,
    count_non_spectral,
    is_numbering,
    property_names,
    split_off_properties,
    with_untitled_channels,
)
from calibrant.data.reading.one_by_one import SortedOut, sorted_out
from calibrant.data.reading.pixels import Pixels
from calibrant.data.reading.references import reference_tables
from calibrant.data.reading.titles import Channels, distinct_names, names_an_axis, unit_in
from calibrant.data.samples.finding import replicates_in
from calibrant.data.samples.titles import names_times
from calibrant.model.file import model_format
from calibrant.model.images import predict_strips
from calibrant.model.linear import linear_form
from calibrant.model.model import is_model
from calibrant.results.parts import SheetTable

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        """Two plugins write the workbooks."""
        if name not in ("results_workbook", "xlsx_file"):
            raise AttributeError(f"module 'calibrant.io' has no attribute {name!r}")
        return getattr(calibrant, name)
