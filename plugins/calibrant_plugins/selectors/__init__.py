"""Steps that choose wavelengths."""

import calibrant as cb
from calibrant_plugins.selectors.cars import CARS
from calibrant_plugins.selectors.spa import SPA
from calibrant_plugins.selectors.uve import UVE

__all__ = ["CARS", "SPA", "UVE"]


@cb.hookimpl
def calibrant_selectors() -> list[type]:
    return [UVE, CARS, SPA]
