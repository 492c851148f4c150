"""What a plugin can register. Hooks only register; they never run a calibration.

A plugin is a module, named in the entry-point group `calibrant`, that marks any of these with `@hookimpl`.
An entry point that is named for a hook, such as `models`, is loaded only when that kind is needed.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import pluggy

hookspec = pluggy.HookspecMarker("calibrant")
hookimpl = pluggy.HookimplMarker("calibrant")


@hookspec
def calibrant_splitters() -> Iterable[type] | None:
    """Subclasses of `Splitter`."""


@hookspec
def calibrant_preprocessors() -> Iterable[type] | None:
    """Subclasses of `Preprocessor`."""


@hookspec
def calibrant_selectors() -> Iterable[type] | None:
    """Subclasses of `Selector`."""


@hookspec
def calibrant_models() -> Iterable[type] | None:
    """Subclasses of `Estimator`."""


@hookspec
def calibrant_transfers() -> Iterable[type] | None:
    """Subclasses of `Transfer`."""


@hookspec
def calibrant_readers() -> Iterable[type] | None:
    """Subclasses of `Reader`."""


@hookspec
def calibrant_recipes() -> Iterable[Path] | None:
    """Recipe files; each is known by its name without the suffix."""


@hookspec
def calibrant_diagnostics() -> Iterable[type] | None:
    """Subclasses of `Diagnostic`."""


@hookspec
def calibrant_exporters() -> Iterable[type] | None:
    """Subclasses of `Exporter`."""


@hookspec
def calibrant_renderers() -> Iterable[type] | None:
    """Subclasses of `Renderer`."""


@hookspec
def calibrant_workflows() -> Iterable[Callable[..., object]] | None:
    """Functions or classes, which appear under their own names as `calibrant.NAME`."""


@hookspec
def calibrant_commands() -> Iterable[object] | None:
    """`click.Command` objects, which become commands of `calibrant`."""


@hookspec
def calibrant_translations() -> Iterable[Path] | None:
    """gettext catalogues for the messages of a plugin, each named for its language: `zh.po`."""
