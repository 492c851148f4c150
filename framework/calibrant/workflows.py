"""The functions and classes that plugins register with the hook `calibrant_workflows`, by name."""

from typing import Any

from calibrant.base.messages import Message
from calibrant.base.registry import registry


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not registry().named(name, "workflow"):
        raise AttributeError(f"calibrant has no attribute {name!r}, and no plugin has such a workflow")
    return registry().find(name, Message("workflow"), "workflow").item


def __dir__() -> list[str]:
    return [entry.name for entry in registry().of("workflow")]
