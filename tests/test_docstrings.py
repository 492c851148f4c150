"""A public function's docstring lists its parameters, what it returns and what it raises."""

import ast
import doctest
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import pytest

import calibrant as cb

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
WORKFLOWS = re.findall(r"^::: calibrant\.([a-z]\w*)$", API.split("## Steps")[0], re.MULTILINE)
CLASSES = (cb.Spectra, cb.Model, cb.Result, cb.Recipe, cb.Lab)


def public_functions():
    found = {}
    for name in [*re.findall(r"<!-- names: ([\w.]+) -->", API), "calibrant.testing"]:
        module = importlib.import_module(name)
        for key in getattr(module, "__all__", [key for key in vars(module) if not key.startswith("_")]):
            if inspect.isroutine(getattr(module, key)):
                found.setdefault(getattr(module, key), key)
    for cls in CLASSES:
        for key, method in inspect.getmembers(cls, inspect.isroutine):
            if callable(method) and not key.startswith("_") and not key.endswith("_plain") and key != "check":
                found.setdefault(method, f"{cls.__name__}.{key}")
    ours = [function for function in found if function.__module__.startswith("calibrant")]
    return [pytest.param(function, id=f"{function.__module__}:{found[function]}") for function in ours]


def section(docstring, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?|\n)+)", docstring, re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("function", public_functions())
def test_the_docstring_is_complete(function):
    docstring, signature = inspect.getdoc(function) or "", inspect.signature(function)
    parameters = [name for name in signature.parameters if name != "self"]
    assert re.findall(r"^    \**(\w+):", section(docstring, "Args"), re.MULTILINE) == parameters
    if signature.return_annotation not in (None, "None") and "Iterator[None]" not in str(signature):
        assert section(docstring, "Returns") or section(docstring, "Yields")
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    is_workflow = function in [getattr(cb, name) for name in WORKFLOWS]
    if is_workflow or any(isinstance(node, ast.Raise) and node.exc for node in ast.walk(tree)):
        assert section(docstring, "Raises")
    if is_workflow:
        assert ">>> " in section(docstring, "Examples")


@pytest.mark.filterwarnings("ignore::calibrant.CalibrantWarning")
@pytest.mark.parametrize("name", WORKFLOWS)
def test_the_example_of_a_workflow_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(getattr(cb, name)))
    assert examples
    names = {"cb": cb}
    for example in examples:
        if not example.options.get(doctest.SKIP):
            exec(example.source, names)
