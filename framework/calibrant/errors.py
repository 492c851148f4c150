"""How calibrant tells a user that something is wrong, or worth a look."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class CalibrantError(Exception):
    """A problem that the user can mend; the message names its cause."""


class StepFaultError(CalibrantError):
    """A step crashed or broke its contract: a matter for its author."""


class CalibrantWarning(UserWarning):
    """The work was done, but not quite as it was asked for."""


_collected: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def warn(message: str) -> None:
    """Add a remark to the result being made, or else raise it as a `CalibrantWarning`."""
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, CalibrantWarning, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather what `warn` is given. Unlike `warnings.catch_warnings`, this is safe in threads."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put a place (a file, a recipe key, a step) in front of any error raised inside."""
    try:
        yield
    except CalibrantError as error:
        if place is not None:
            error.args = (f"{place}: {error}",)
        raise


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest or "none"


def unknown(what: str, name: object, known: Iterable[str]) -> CalibrantError:
    """The error for a name that is not among those known, with the nearest one."""
    choices = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    hint = f"; did you mean {choices[nearest[0]]!r}?" if nearest else "."
    return CalibrantError(f"unknown {what} {name!r}{hint} Available: {listing(choices.values(), 50)}")
