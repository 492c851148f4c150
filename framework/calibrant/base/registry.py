"""The registry of installed plugins and their packages."""

import functools
import inspect
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click
import pluggy

from calibrant.base import hooks
from calibrant.base.errors import (
    CalibrantError,
    PluginFaultError,
    UnknownNameError,
    at,
    pass_on_interrupt,
    unknown,
    warn,
)
from calibrant.base.messages import AND, Message, joined

STEP_KINDS = ("splitter", "preprocessor", "selector", "model", "transfer")
_CLASS_KINDS = (*STEP_KINDS, "reader", "diagnostic", "exporter", "renderer")
_KINDS = (*_CLASS_KINDS, "recipe", "workflow", "command", "translation")
UNPACKAGED = "cb.register"
_loading = threading.RLock()

_Item = TypeVar("_Item")


@attrs.frozen
class Entry:
    kind: str
    name: str
    item: Any
    package: str
    version: str


@attrs.frozen(eq=False)
class _Plugin:
    """An entry point. It has a `kind` if it is named for one, as `models` and `models.forests` are."""

    point: metadata.EntryPoint
    package: str
    version: str

    @functools.cached_property
    def kind(self) -> str | None:
        name = self.point.name.partition(".")[0]
        return next((kind for kind in _KINDS if name == f"{kind}s"), None)


class Registry:
    """Loads plugins lazily: an entry point named for a kind when that kind is needed, others at first use."""

    def __init__(self, points: Iterable[metadata.EntryPoint]) -> None:
        describe = functools.cache(lambda package: (package.name, package.version))  # each reads a file
        self._plugins = [
            _Plugin(point, *(describe(point.dist) if point.dist else (point.module, ""))) for point in points
        ]
        self._loaded: dict[_Plugin, list[Entry]] = {}
        self.added: list[Entry] = []
        """The classes that were added with `register`."""
        self.broken: list[Message] = []
        """Why each plugin that could not be loaded was skipped."""

    @property
    def packages(self) -> dict[str, str]:
        """The version of each package that has plugins."""
        return {plugin.package: plugin.version for plugin in self._plugins if plugin.version}

    @property
    def entries(self) -> list[Entry]:
        return self.of(*_KINDS)

    def of(self, *kinds: str) -> list[Entry]:
        """Return the entries of these kinds, in an order that does not depend on earlier calls."""
        loaded = [entry for plugin in self._plugins_for(kinds) for entry in self._load(plugin)]
        return [entry for entry in (*loaded, *self.added) if entry.kind in kinds]

    def named(self, name: str, *kinds: str) -> list[Entry]:
        """Return the entries of these kinds with this name. Each package can have only one."""
        claims = [entry for entry in self.added if entry.name == name and entry.kind in kinds]
        for plugins in (self._plugins_for(kinds), self._plugins):  # an entry point may be named wrongly
            for plugin in plugins:
                if all(entry.package != plugin.package for entry in claims):
                    claims += [
                        entry for entry in self._load(plugin) if entry.name == name and entry.kind in kinds
                    ]
            if claims:
                break
        return claims

    def find(self, name: str, what: str, *kinds: str) -> Entry:
        """Return the only entry of these kinds with this name. Errors call the entry a `what`."""
        claims = self.named(name, *kinds)
        if len(claims) > 1:
            raise CalibrantError(
                "the name {name!r} is used by {packages}. Uninstall one of these packages",
                code="name_claimed_twice",
                name=name,
                packages=joined([entry.package for entry in claims], AND),
            )
        if not claims:
            error = unknown(what, name, [entry.name for entry in self.of(*kinds)])
            if self.broken:
                raise UnknownNameError(
                    "{error}. {skipped}", code=error.code, error=error, skipped=joined(self.broken)
                )
            raise error
        return claims[0]

    def entry_of(self, item: object) -> Entry | None:
        return next((entry for entry in self.of(getattr(item, "kind", "")) if entry.item is item), None)

    def _plugins_for(self, kinds: Sequence[str]) -> list[_Plugin]:
        named = [plugin for plugin in self._plugins if plugin.kind in kinds]
        # `--help` must be quick, so it loads no other entry point of a package that has one for its commands.
        with_commands = {plugin.package for plugin in named} if tuple(kinds) == ("command",) else set()
        return [
            plugin
            for plugin in self._plugins
            if plugin in named or not (plugin.kind or plugin.package in with_commands)
        ]

    def _load(self, plugin: _Plugin) -> list[Entry]:
        with _loading:
            if plugin not in self._loaded:
                self._loaded[plugin] = []  # the plugin may use the registry while it is imported
                try:
                    self._loaded[plugin] = self._entries_of(plugin)
                except KeyboardInterrupt:
                    del self._loaded[plugin]
                    raise
            return self._loaded[plugin]

    def _entries_of(self, plugin: _Plugin) -> list[Entry]:
        """Load one plugin separately, so that a broken package does not affect the others."""
        try:
            claims = list(_claims(plugin.point.load()))
        except (Exception, SystemExit) as error:
            reason = Message(
                "The plugin {plugin} of {package} was skipped: {error}",
                code="plugin_skipped",
                plugin=plugin.point.value,
                package=plugin.package,
                error=repr(error),
            )
            self.broken.append(reason)
            warn(reason)
            return []
        # One module may be listed under several kinds.
        aliases = [
            other
            for other in self._plugins
            if other.point.value == plugin.point.value and other is not plugin
        ]
        claims = [claim for claim in claims if claim[0] not in {alias.kind for alias in aliases}]
        if plugin.kind and any(kind != plugin.kind for kind, _, _ in claims):
            warn(
                "The entry point {name} of {package} also has hooks of other kinds, which may not be "
                "loaded. Rename the entry point.",
                code="misnamed_entry_point",
                name=plugin.point.name,
                package=plugin.package,
            )
        return [Entry(*claim, plugin.package, plugin.version) for claim in claims]


@functools.cache
def registry() -> Registry:
    """Return the registry of installed steps, readers, recipes and other plugins.

    Returns:
        The same registry on every call.
    """
    return Registry(metadata.entry_points(group="calibrant"))


@contextmanager
def running(plugin: Any, *, name_it: bool = True) -> Iterator[None]:
    """Attribute the errors in a `with` block to a step or another plugin.

    Args:
        plugin: the plugin, as an instance or a class.
        name_it: put the name of the plugin in front of any `CalibrantError`.

    Raises:
        CalibrantError: if the block raises any error. An unexpected exception becomes a `PluginFaultError`
            that names the plugin and its package.
    """
    try:
        with at(plugin.name if name_it else None):
            yield
    except CalibrantError:
        raise
    except Exception as error:
        pass_on_interrupt(error)
        cls = plugin if isinstance(plugin, type) else type(plugin)
        entry = registry().entry_of(cls)
        kinds = {
            "reader": Message("reader"),
            "diagnostic": Message("diagnostic"),
            "exporter": Message("exporter"),
            "renderer": Message("renderer"),
        }
        raise PluginFaultError(
            "the {kind} {name!r} from {package} failed: {exception}: {error}",
            code="plugin_failed",
            kind=kinds.get(plugin.kind) or Message("step"),
            name=plugin.name,
            package=entry.package if entry else cls.__module__,
            exception=type(error).__name__,
            error=error,
        ) from error


def register(cls: _Item) -> _Item:
    """Register a step, reader, diagnostic, exporter or renderer in this process. Use it as a decorator.

    Registering a name again replaces the earlier class, as when a notebook cell is run twice.

    Args:
        cls: the class, which must have a `name`.

    Returns:
        The same class.

    Raises:
        CalibrantError: if the class is not a valid plugin, or if an installed package already uses its name.
    """
    kind = getattr(cls, "kind", None)
    name = getattr(cls, "name", None)
    if kind not in _CLASS_KINDS or not isinstance(name, str):
        raise CalibrantError(
            "{item} is not a step, reader, diagnostic, exporter or renderer class with a `name`",
            code="invalid_plugin",
            item=repr(cls),
        )
    check_class(cls)
    if registry().entry_of(cls):
        return cls
    for existing in registry().named(name, *(STEP_KINDS if kind in STEP_KINDS else [kind])):
        if existing.package != UNPACKAGED:
            raise CalibrantError(
                "the name {name!r} is already used by {package}. Choose another name",
                code="name_claimed_twice",
                name=name,
                package=existing.package,
            )
        registry().added.remove(existing)
    registry().added.append(Entry(kind, name, cls, UNPACKAGED, ""))
    return cls


def check_class(cls: Any) -> None:
    """Check a plugin class for mistakes that would otherwise appear only when it is used.

    Args:
        cls: the class of a step, reader, diagnostic, exporter or renderer.

    Raises:
        CalibrantError: if an abstract method is missing, the class has parameters but no attrs decorator, or
            a model has an invalid `task`.
    """
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise CalibrantError(
            "{name} must define {methods}",
            code="invalid_plugin",
            name=cls.__name__,
            methods=joined(missing, AND),
        )
    if (
        attrs.has(cls)
        and "__attrs_attrs__" not in vars(cls)
        and inspect.get_annotations(cls).keys() - {"name"}
    ):
        raise CalibrantError(
            "decorate {name} with @attrs.frozen(kw_only=True)", code="invalid_plugin", name=cls.__name__
        )
    if cls.kind == "model" and cls.task not in ("regression", "classification", None):
        raise CalibrantError(
            "the task of {name} must be regression or classification, or None",
            code="invalid_plugin",
            name=cls.__name__,
        )


def _claims(plugin: object) -> Iterator[tuple[str, str, Any]]:
    manager = pluggy.PluginManager("calibrant")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    for name in dir(hooks):
        if (
            name.startswith("calibrant_")
            and hasattr(plugin, name)
            and not getattr(manager.hook, name).get_hookimpls()
        ):
            raise TypeError(f"{name} is not marked with @cb.hookimpl")
    for kind in _KINDS:
        for items in getattr(manager.hook, f"calibrant_{kind}s")():
            for item in items:
                yield kind, _name_of(item, kind), item


def _name_of(item: Any, kind: str) -> str:
    if kind in ("recipe", "translation"):
        return Path(item).stem
    if kind == "workflow":
        if not (inspect.isfunction(item) or inspect.isclass(item)):
            raise TypeError(f"calibrant_workflows returned {item!r}, which is not a function or a class")
        return item.__name__
    if kind == "command":
        if not isinstance(item, click.Command) or not item.name:
            raise TypeError(f"calibrant_commands returned {item!r}, which is not a click.Command")
        return item.name
    if not isinstance(item, type) or getattr(item, "kind", None) != kind:
        raise TypeError(f"calibrant_{kind}s returned {item!r}, which is not a {kind} class")
    name = getattr(item, "name", None)
    if not isinstance(name, str):
        raise TypeError(f"{item.__name__} has no name")
    check_class(item)
    return name
