"""Models: the last step of a chain."""

import calibrant as cb
from calibrant_plugins.models.mlr import MLR
from calibrant_plugins.models.pls import PLS

__all__ = ["MLR", "PLS"]


@cb.hookimpl
def calibrant_models() -> list[type]:
    return [PLS, MLR]
