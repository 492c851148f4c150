"""Steps that choose wavelengths."""

import calibrant as cb
from calibrant_plugins.selectors.cars import CARS
from calibrant_plugins.selectors.filters import Correlation, Variance
from calibrant_plugins.selectors.importance import RFE, VIP, SelectivityRatio
from calibrant_plugins.selectors.ipls import IPLS
from calibrant_plugins.selectors.learners import ForestImportance, LassoSelect
from calibrant_plugins.selectors.mwpls import MWPLS
from calibrant_plugins.selectors.random_frog import RandomFrog
from calibrant_plugins.selectors.restore import Restore
from calibrant_plugins.selectors.spa import SPA
from calibrant_plugins.selectors.stability import Stability
from calibrant_plugins.selectors.uve import MCUVE, UVE

__all__ = [
    "CARS",
    "IPLS",
    "MCUVE",
    "MWPLS",
    "RFE",
    "SPA",
    "UVE",
    "VIP",
    "Correlation",
    "ForestImportance",
    "LassoSelect",
    "RandomFrog",
    "Restore",
    "SelectivityRatio",
    "Stability",
    "Variance",
]


@cb.hookimpl
def calibrant_selectors() -> list[type]:
    return [globals()[name] for name in __all__]
