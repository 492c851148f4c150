"""Laboratory values that differ among the scans of one sample."""

import attrs
import numpy as np
import pandas as pd

from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, listing, warn
from calibrant.data.data import Data
from calibrant.data.laboratory import pooled_sd, too_far_apart


def with_values_checked(data: Data, *, to_be_averaged: bool) -> Data:
    """Name the scans whose values plainly disagree. Values that mostly differ a little are duplicates."""
    if data.classes or data.n_samples == len(data):
        return data
    errors = {}
    for name, y in zip(data.targets, data.y.T, strict=True):
        by_sample = pd.Series(y).groupby(data.specimen)
        spreads = by_sample.max() - by_sample.min()
        at_odds = spreads.index[too_far_apart(spreads.to_numpy(), by_sample.mean().to_numpy())]
        if len(at_odds):
            rows = (np.flatnonzero((data.specimen == one) & ~np.isnan(y)) for one in at_odds[:3])
            scans = (
                listing(map("{} ({})".format, data.samples[each], as_labels(y[each])), 6) for each in rows
            )
            remark = f"{name} differs widely among the scans of {len(at_odds)} sample(s): {'; '.join(scans)}"
            remedy = "Mend the value, or the id if they are different samples"
            if to_be_averaged:
                raise CalibrantError(f"replicates: {remark}. They cannot be averaged. {remedy}")
            warn(f"{remark}. {remedy}.")
        elif 2 * (spreads > 0).sum() > (by_sample.count() > 1).sum() and (sd := pooled_sd(y, data.specimen)):
            errors[name] = sd
    return attrs.evolve(data, laboratory_sd={**errors, **data.laboratory_sd})
