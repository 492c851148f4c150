"""One BLAS thread for each fit: results then do not depend on the cores, and workers do not compete."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import threadpoolctl


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return threadpoolctl.ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller().limit(limits=1)
    return limit
