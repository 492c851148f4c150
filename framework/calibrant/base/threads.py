"""One BLAS thread for each fit: results then do not depend on the cores, and workers do not compete."""

import functools
import threading
from contextlib import AbstractContextManager
from typing import Any

import threadpoolctl


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)

    return threadpoolctl.ThreadpoolController()


class _OneThread:
    """The limit is the whole process's, so it lasts until the last thread that asked for it is done."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller().limit(limits=1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_shared = _OneThread()


def one_thread() -> AbstractContextManager[None]:
    return _shared
