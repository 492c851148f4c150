"""Array routines that any plugin may call. They load, with numba, only when first used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
