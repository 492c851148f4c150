"""Ways to divide samples into calibration and test sets, or into cross-validation folds."""

import calibrant as cb
from calibrant_plugins.splitters.by_column import ByColumn
from calibrant_plugins.splitters.duplex import Duplex
from calibrant_plugins.splitters.folds import KFold, LeaveOneOut, tuning_folds
from calibrant_plugins.splitters.kennard_stone import SPXY, KennardStone
from calibrant_plugins.splitters.sampling import MonteCarlo, Random
from calibrant_plugins.splitters.spxy_folds import SPXYKFold, SPXYNested

__all__ = [
    "SPXY",
    "ByColumn",
    "Duplex",
    "KFold",
    "KennardStone",
    "LeaveOneOut",
    "MonteCarlo",
    "Random",
    "SPXYKFold",
    "SPXYNested",
    "tuning_folds",
]


@cb.hookimpl
def calibrant_splitters() -> list[type]:
    return [
        Random,
        KennardStone,
        SPXY,
        Duplex,
        ByColumn,
        KFold,
        LeaveOneOut,
        MonteCarlo,
        SPXYKFold,
        SPXYNested,
    ]
