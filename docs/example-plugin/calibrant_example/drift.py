from collections.abc import Iterator

import xarray as xr
from scipy.stats import spearmanr

import calibrant as cb
from calibrant.diagnostics import Evaluation, Found


class Drift(cb.Diagnostic):
    """Whether the errors follow the order in which the samples were measured."""

    name = "drift"

    def check(self, held_out: cb.HeldOut, evaluation: Evaluation) -> Iterator[Found]:
        if held_out.data.classes or held_out.n_samples < 10:
            return
        samples = cb.Groups.by(held_out.specimen)  # a sample's scans count as one
        rows, errors = samples.means(held_out.rows.astype(float)), samples.means(held_out.errors)
        test = spearmanr(rows, errors)
        yield {"correlation": test.statistic, "pvalue": test.pvalue}
        by_row = xr.DataArray(errors, {"row": rows + 1}).sortby("row")
        yield cb.lines(by_row, "Errors in the order of the file", y="Predicted - reference", at_y=[0])
        if test.pvalue < 0.01:
            yield f"The errors drift with the order of the rows (Spearman's r = {test.statistic:.2f})."
