"""The standard recipes."""

from pathlib import Path

import calibrant as cb


@cb.hookimpl
def calibrant_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))
