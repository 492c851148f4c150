"""Fast array routines that any plugin may call. They load, with numba, only when first used."""

from typing import TYPE_CHECKING

from calibrant.base.lazy import lazy_exports

if TYPE_CHECKING:
    from calibrant.kernels.compiling import compiled as compiled
    from calibrant.kernels.maxmin import MaxMin as MaxMin
    from calibrant.kernels.maxmin import Space as Space
    from calibrant.kernels.pca import PCA as PCA
    from calibrant.kernels.pls import PLSErrors as PLSErrors
    from calibrant.kernels.pls import PLSFit as PLSFit
    from calibrant.kernels.pls import PLSProblem as PLSProblem
    from calibrant.kernels.pls_loops import probe_columns as probe_columns
    from calibrant.kernels.projections import prefix_press as prefix_press
    from calibrant.kernels.projections import projection_chains as projection_chains
    from calibrant.kernels.scaling import Centred as Centred
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__)
