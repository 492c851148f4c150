"""The chains that a recipe's choices make."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from calibrant.base.errors import CalibrantError
from calibrant.base.manual import brief
from calibrant.data.data import Data
from calibrant.data.targets import Task
from calibrant.fitting.choices import KEY, OneOf, Steps, Unusable
from calibrant.fitting.fitted_chain import count_leading_crops, cropped
from calibrant.steps.kinds import Estimator, Link


@attrs.frozen(eq=False)
class Candidate:
    """A chain, and the option that it takes at each choice it meets, by the choice's `id`."""

    steps: Steps
    picks: dict[int, int]

    @property
    def label(self) -> str:
        return " > ".join(brief(step.written if isinstance(step, Unusable) else step) for step in self.steps)

    def suits(self, task: Task) -> bool:
        """False if it ends in a model for the other task."""
        model = self.steps[-1]
        return not isinstance(model, Estimator) or task in model.tasks

    def departs_at(self, choice: OneOf) -> bool:
        return self.picks.get(id(choice), 0) > 0


def candidates(steps: Sequence[Link]) -> Iterator[Candidate]:
    for parts in itertools.product(*map(_ways, steps)):
        picks = {choice: pick for part in parts for choice, pick in part.picks.items()}
        yield Candidate(tuple(step for part in parts for step in part.steps), picks)


def _ways(step: Link) -> list[Candidate]:
    if not isinstance(step, OneOf):
        return [Candidate((step,), {})]
    return [
        Candidate(way.steps, way.picks | {id(step): pick})
        for pick, option in enumerate(step.options)
        for way in candidates(option)
    ]


def choices_in(steps: Iterable[Link]) -> Iterator[OneOf]:
    for step in steps:
        if isinstance(step, OneOf):
            yield step
            yield from choices_in(itertools.chain.from_iterable(step.options))


def models_in(steps: Iterable[Link]) -> list[Estimator]:
    offered = [step for choice in choices_in(steps) for option in choice.options for step in option]
    return [step for step in [*steps, *offered] if isinstance(step, Estimator)]


def rewritten(steps: Iterable[Link], change: Callable[[Link], Steps | None]) -> Steps | None:
    """With each step replaced by what `change` makes of it. None takes its whole option out."""
    result: Steps = ()
    for step in steps:
        if isinstance(step, OneOf):
            options = tuple(new for option in step.options if (new := rewritten(option, change)) is not None)
            replacement = (attrs.evolve(step, options=options, written=None),) if options else None
        else:
            replacement = change(step)  # type: ignore[assignment]
        if replacement is None:
            return None
        result += replacement
    return result


def needed_by(data: Data, steps: Sequence[Link]) -> Data:
    """The channels that must be complete: those that the leading crops leave, in any workable candidate."""
    needed = cropped(data, steps)
    if not any(choices_in(steps)) or np.isfinite(needed.x).all():
        return needed
    crops = (each.steps[: count_leading_crops(each.steps)] for each in candidates(steps))
    channels = []
    for each in {repr(each): each for each in crops}.values():
        with contextlib.suppress(CalibrantError):  # the search lists it as failed
            kept = cropped(data, each)
            channels += [kept.channel] if np.isfinite(kept.x).all() else []
    return data.columns(np.isin(data.channel, np.concatenate(channels))) if channels else needed


def check_order(steps: Sequence[Link]) -> None:
    if not steps:
        raise CalibrantError("steps: give at least one step")
    is_search = any(choices_in(steps))
    for name, default in {"average": 1, "cv": None, "max_rows": None}.items():
        if len({getattr(choice, name) for choice in choices_in(steps)} - {default}) > 1:
            raise CalibrantError(f"steps: {name} holds for the whole search, so give it once")
    for candidate in candidates(steps):
        for place, step in enumerate(candidate.steps[:-1]):
            if isinstance(step, Estimator):
                where = f"in {candidate.label}" if is_search else f"item {place + 1}"
                raise CalibrantError(f"steps: {where}: the model {step.name!r} must be the last step")
        if is_search and not (candidate.steps and isinstance(candidate.steps[-1], Estimator | Unusable)):
            raise CalibrantError(
                f"steps: {KEY} chooses by the error of a model, so every candidate must end in one; "
                f"{candidate.label or 'null'} does not"
            )
