"""Public names that are imported when first used, so that the command line starts at once."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any


def lazy_exports(package: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for a package that lists its names under TYPE_CHECKING.

    The list is read from those imports, so that it is written once for editors and for run time.
    """
    module = sys.modules[package]
    block = next(node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.If))
    homes = {
        alias.name: str(statement.module)
        for statement in block.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(module, name, getattr(importlib.import_module(homes[name]), name))
        return getattr(module, name)

    return list(homes), load, lambda: sorted({*homes, *vars(module)})
