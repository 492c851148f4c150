"""Ways to divide samples into training and test sets."""

import calibrant as cb
from calibrant_plugins.splitters.by_column import ByColumn
from calibrant_plugins.splitters.folds import KFold, LeaveOneOut
from calibrant_plugins.splitters.kennard_stone import SPXY, KennardStone
from calibrant_plugins.splitters.sampling import MonteCarlo, Random

__all__ = ["SPXY", "ByColumn", "KFold", "KennardStone", "LeaveOneOut", "MonteCarlo", "Random"]


@cb.hookimpl
def calibrant_splitters() -> list[type]:
    return [Random, KennardStone, SPXY, ByColumn, KFold, LeaveOneOut, MonteCarlo]
