"""Running independent jobs: here, on several cores, or on a Dask cluster. The answers are the same."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from typing import Annotated, Any

import attrs

from calibrant.base.errors import CalibrantError
from calibrant.base.settings import Bounds, Settings
from calibrant.steps.kinds import Step

Progress = Callable[[int, int], None]
"""Told how many jobs are done, and of how many."""
Calls = Sequence[Callable[[Any], Any]]


@attrs.frozen(kw_only=True)
class Workers(Settings):
    """`jobs` local processes, or one for each core if it is -1; or else the cluster of a Dask `scheduler`."""

    jobs: Annotated[int, Bounds(-1, 1024)] = 1
    scheduler: str | None = None
    progress: Any = None

    def check(self) -> None:
        if not self.jobs:
            raise CalibrantError("jobs: give the number of processes, or -1 for one on each core")

    def map(
        self,
        work: Callable[[Any, Any], Any],
        jobs: Sequence[Any],
        shared: Any,
        steps: Iterable[Step],
        *,
        tolerate_failures: bool,
    ) -> list[Any]:
        """`work(job, shared)` for each job; its error stands for the answer if failures are tolerated.

        A cluster gets `shared` once, and must have the `steps` installed.
        """
        calls, done = [functools.partial(_attempt, work, job) for job in jobs], []
        with contextlib.closing(self._answers(calls, shared, steps)) as answers:
            if self.progress:
                self.progress(0, len(jobs))
            for answer in answers:
                if isinstance(answer, CalibrantError) and not tolerate_failures:
                    raise answer
                done.append(answer)
                if self.progress and len(done) < len(jobs):
                    self.progress(len(done), len(jobs))
        return done

    def _answers(self, calls: Calls, shared: Any, steps: Iterable[Step]) -> Generator[Any, None, None]:
        if self.scheduler:
            try:
                from calibrant.fitting.cluster import on_cluster
            except ImportError as error:
                raise CalibrantError("a scheduler needs Dask: pip install 'calibrant[dask]'") from error
            return on_cluster(self.scheduler, calls, shared, steps)
        if self.jobs == 1 or len(calls) < 2:
            return (call(shared) for call in calls)
        return _in_processes(min(self.jobs, len(calls)), calls, shared)


def _in_processes(n_jobs: int, calls: Calls, shared: Any) -> Generator[Any, None, None]:
    """If a process is killed, the jobs that are left get one more try."""
    import joblib

    n_done = 0
    for _ in range(2):
        parallel = joblib.Parallel(n_jobs, "loky", return_as="generator", batch_size=1, max_nbytes=None)
        answers = parallel(joblib.delayed(call)(shared) for call in calls[n_done:])
        try:
            for answer in answers:
                n_done += 1
                yield answer
            return
        except BrokenExecutor:
            continue
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on the jobs that an error cancels
                answers.close()
    raise CalibrantError("a worker process died twice, perhaps for lack of memory; try fewer --jobs")


def _attempt(work: Callable[[Any, Any], Any], job: Any, shared: Any) -> Any:
    # Returned, not raised, so that the user sees the first job's error whichever worker failed first.
    try:
        return work(job, shared)
    except CalibrantError as error:
        return error
