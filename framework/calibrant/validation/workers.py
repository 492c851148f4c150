"""Running independent jobs: here, on several cores, or on a Dask cluster. The answers are the same."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Annotated, Any, TypeVar

import attrs

from calibrant.base.errors import CalibrantError
from calibrant.base.settings import Bounds, Settings
from calibrant.steps.kinds import Step

Progress = Callable[[int, int], None]
"""Told how many jobs are done, and of how many."""

_Job = TypeVar("_Job")
_Answer = TypeVar("_Answer")


@attrs.frozen(kw_only=True)
class Workers(Settings):
    """`jobs` local processes, or one for each core if it is -1; or else the cluster of a Dask `scheduler`."""

    jobs: Annotated[int, Bounds(-1, 1024)] = 1
    scheduler: str | None = None

    def check(self) -> None:
        if not self.jobs:
            raise CalibrantError("jobs: give the number of processes, or -1 for one on each core")

    def map(
        self,
        work: Callable[[_Job, Any], _Answer],
        jobs: Sequence[_Job],
        shared: Any,
        steps: Iterable[Step],
        progress: Progress | None,
    ) -> list[_Answer]:
        """`work(job, shared)` for each job. A cluster gets `shared` once, and must have the `steps`."""
        calls = [functools.partial(_attempt, work, job) for job in jobs]
        done: list[_Answer] = []
        with contextlib.closing(self._answers(calls, shared, steps)) as answers:
            for _ in jobs:
                if progress:
                    progress(len(done), len(jobs))
                if isinstance(answer := next(answers), CalibrantError):
                    raise answer
                done.append(answer)
            next(answers, None)  # lets the workers finish in good order
        return done

    def _answers(self, calls: Sequence[Callable[[Any], Any]], shared: Any, steps: Iterable[Step]) -> Any:
        if self.scheduler:
            try:
                from calibrant.validation.cluster import on_cluster
            except ImportError as error:
                raise CalibrantError("a scheduler needs Dask: pip install 'calibrant[dask]'") from error
            return on_cluster(self.scheduler, calls, shared, steps)
        count = min(self.jobs if self.jobs > 0 else _cores(), len(calls))
        return _in_processes(count, calls, shared) if count > 1 else (call(shared) for call in calls)


def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def _in_processes(count: int, calls: Sequence[Callable[[Any], Any]], shared: Any) -> Iterator[Any]:
    """This process is one of the `count`, so that work goes on while the others start."""
    from joblib.externals.loky import get_reusable_executor

    pool = get_reusable_executor(count - 1, timeout=60)
    answers: list[Future[Any]] = [Future() for _ in calls]
    waiting = collections.deque(zip(calls, answers, strict=True))

    def take() -> Any:
        with contextlib.suppress(IndexError):
            return waiting.popleft()

    def feed_a_process() -> None:
        for call, answer in iter(take, None):
            try:
                answer.set_result(pool.submit(call, shared).result())
            except BaseException as error:
                answer.set_exception(error)

    for _ in range(count - 1):
        threading.Thread(target=feed_a_process, daemon=True).start()
    try:
        for wanted in answers:
            while not wanted.done() and (job := take()):
                call, answer = job
                answer.set_result(call(shared))
            yield wanted.result()
    except BrokenExecutor as error:
        raise CalibrantError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error
    finally:
        waiting.clear()
        if not all(answer.done() for answer in answers):
            pool.shutdown(wait=False, kill_workers=True)


def _attempt(work: Callable[[Any, Any], Any], job: Any, shared: Any) -> Any:
    # Returned, not raised, so that the user sees the first job's error whichever worker failed first.
    try:
        return work(job, shared)
    except CalibrantError as error:
        return error
