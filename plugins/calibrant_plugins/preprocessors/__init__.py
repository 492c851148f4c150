"""Steps that change the spectra."""

import calibrant as cb
from calibrant_plugins.preprocessors.absorbance import Absorbance
from calibrant_plugins.preprocessors.baseline import Baseline
from calibrant_plugins.preprocessors.crop import Crop
from calibrant_plugins.preprocessors.gap_segment import GapSegment
from calibrant_plugins.preprocessors.resample import Resample
from calibrant_plugins.preprocessors.savgol import SavGol
from calibrant_plugins.preprocessors.scaling import Autoscale, Center
from calibrant_plugins.preprocessors.scatter import EMSC, MSC, SNV, Detrend, Normalize

__all__ = [
    "EMSC",
    "MSC",
    "SNV",
    "Absorbance",
    "Autoscale",
    "Baseline",
    "Center",
    "Crop",
    "Detrend",
    "GapSegment",
    "Normalize",
    "Resample",
    "SavGol",
]


@cb.hookimpl
def calibrant_preprocessors() -> list[type]:
    return [globals()[name] for name in __all__]
