"""Jobs on a Dask cluster, through joblib's back end for it."""

import asyncio
import contextlib
import pickle
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cloudpickle
import distributed
import joblib
from joblib._dask import DaskDistributedBackend

from calibrant import __version__
from calibrant.base.errors import CalibrantError, at
from calibrant.base.registry import registry
from calibrant.steps.kinds import Step, nested_steps

PATIENCE, RESTART_PATIENCE = 5, 20  # seconds


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        # With one thread on the cluster, joblib would do the work here instead.
        return max(int(super().effective_n_jobs(n_jobs)), 2)

    def submit(self, func: Any, callback: Any = None) -> Any:
        # joblib waits for ever on a task that the scheduler itself has failed.
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future


def on_cluster(
    address: str, calls: Sequence[Callable[[Any], Any]], shared: Any, steps: Iterable[Step]
) -> Iterator[Any]:
    """`call(shared)` for each call, in order."""
    with at(f"scheduler {address}"), _connect(address) as client, warnings.catch_warnings(action="ignore"):
        finished, deserted = threading.Event(), threading.Event()
        try:
            _check_workers(client, steps)
            # As a task, the data stays with the scheduler; scattered, it could die with a worker.
            data = client.submit(pickle.loads, cloudpickle.dumps(shared), pure=False)
            threading.Thread(target=_watch, args=(client, data, finished, deserted), daemon=True).start()
            backend = _Backend(client=client)
            parallel = joblib.Parallel(-1, backend, batch_size=1, pre_dispatch="all", return_as="generator")
            yield from parallel(joblib.delayed(_call)(cloudpickle.dumps(call), data) for call in calls)
        except CalibrantError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            cause = "no worker is left" if deserted.is_set() else f"{type(error).__name__}: {error}"
            raise CalibrantError(f"the cluster failed: {cause}") from error
        finally:
            finished.set()


def _watch(client: Any, data: Any, finished: threading.Event, deserted: threading.Event) -> None:
    """Dask would wait for ever for a new worker. Cancelling the data fails every job that is left."""
    idle = 0
    with contextlib.suppress(Exception):  # the client may close at any time, and reports its own faults
        while not finished.wait(1):
            idle = 0 if client.nthreads() else idle + 1
            if idle > RESTART_PATIENCE:
                deserted.set()
                client.cancel(data)
                return


def _call(pickled: bytes, shared: Any) -> Any:
    # Passed as bytes, so that the scheduler needs none of the plugins.
    try:
        call = pickle.loads(pickled)
    except ImportError as error:  # it joined after the check, or the step is in no package
        return CalibrantError(f"the worker {distributed.get_worker().address} lacks a plugin: {error}")
    return call(shared)


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError) as error:
        raise CalibrantError(f"it cannot be reached; is `dask scheduler` running there? ({error})") from error


def _check_workers(client: Any, steps: Iterable[Step]) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise CalibrantError("it has no workers; start some with `dask worker`") from None
    entries = (registry().entry_of(type(each)) for step in steps for each in nested_steps(step))
    needed = {"calibrant": (__version__, "")}
    needed |= {
        each.package: (each.version, f" (for {each.name})") for each in entries if each and each.version
    }

    def installed(packages: list[str]) -> dict[str, str]:  # nested, so that it travels without calibrant
        from importlib import metadata

        return {
            name: each.version for name in packages for each in list(metadata.distributions(name=name))[:1]
        }

    for worker, versions in client.run(installed, list(needed)).items():
        for package, (version, use) in needed.items():
            if versions.get(package) != version:
                has = f"has version {versions[package]} of" if package in versions else "lacks"
                raise CalibrantError(
                    f"the worker {worker} {has} the package {package}{use}; it needs version {version}"
                )
