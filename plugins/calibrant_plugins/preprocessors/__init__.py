"""Steps that change the spectra."""

import calibrant as cb
from calibrant_plugins.preprocessors.crop import Crop
from calibrant_plugins.preprocessors.savgol import SavGol
from calibrant_plugins.preprocessors.scatter import MSC, SNV

__all__ = ["MSC", "SNV", "Crop", "SavGol"]


@cb.hookimpl
def calibrant_preprocessors() -> list[type]:
    return [Crop, SNV, MSC, SavGol]
