"""Models: the last step of a chain."""

import calibrant as cb
from calibrant_plugins.models.augment import Augment
from calibrant_plugins.models.elm import ELM
from calibrant_plugins.models.ensembles import Bagging, Stack
from calibrant_plugins.models.forest import ForestClassifier, RandomForest
from calibrant_plugins.models.gp import GP
from calibrant_plugins.models.kernel import KernelRidge
from calibrant_plugins.models.knn import KNN
from calibrant_plugins.models.lasso import Lasso
from calibrant_plugins.models.lda import LDA, LinearLDA
from calibrant_plugins.models.local_pls import LocalPLS
from calibrant_plugins.models.lssvm import LSSVM
from calibrant_plugins.models.mlp import MLP
from calibrant_plugins.models.mlr import MLR
from calibrant_plugins.models.opls import OPLS, OPLSDA
from calibrant_plugins.models.pls import PLS, PLSDA
from calibrant_plugins.models.shrinkage import PCR, Ridge
from calibrant_plugins.models.simca import SIMCA
from calibrant_plugins.models.spectral_match import SpectralMatch
from calibrant_plugins.models.svc import SVC
from calibrant_plugins.models.svr import SVR

__all__ = [
    "ELM",
    "GP",
    "KNN",
    "LDA",
    "LSSVM",
    "MLP",
    "MLR",
    "OPLS",
    "OPLSDA",
    "PCR",
    "PLS",
    "PLSDA",
    "SIMCA",
    "SVC",
    "SVR",
    "Augment",
    "Bagging",
    "ForestClassifier",
    "KernelRidge",
    "Lasso",
    "LinearLDA",
    "LocalPLS",
    "RandomForest",
    "Ridge",
    "SpectralMatch",
    "Stack",
]


@cb.hookimpl
def calibrant_models() -> list[type]:
    return [globals()[name] for name in __all__]
