"""Which scans are one sample, which are outliers, and new samples for a saved model."""

from calibrant.applying.new_samples import NewSamples
from calibrant.applying.sample_results import SampleResult
from calibrant.applying.scan_files import ScanFiles
from calibrant.applying.scans import Scan
from calibrant.applying.summary import targets_of, with_decimals
from calibrant.data.names import distinct_ids, sample_name, stems_of
from calibrant.data.reading.source import ids_in
from calibrant.data.replicates.evidence import ties
from calibrant.data.replicates.odd_scans import odd_scans, scan_names
from calibrant.data.samples.finding import table_of, with_results
from calibrant.data.samples.table import SampleTable
from calibrant.data.targets import LEARNED_FROM, rows_with_targets
from calibrant.fitting.outlier_checks import gross_outliers, grossness, pca_distances
from calibrant.fitting.outlier_severity import outlier_statistics
