"""Bring the gettext catalogues up to date with the source: `python tests/catalogues.py`.

New texts get an empty entry to fill in, and entries that are no longer used are removed.
"""

import ast
import functools
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

import calibrant as cb
import calibrant_plugins
from calibrant.catalogue import STEP_KINDS, parameters, recipe_summary, registry, summary

PACKAGES = [Path(package.__file__).parent for package in (cb, calibrant_plugins)]


def sources(package):
    return sorted(package.rglob("*.py"))


@functools.cache
def error_classes():
    """The names of `CalibrantError` and of the classes that derive from it."""
    trees = [ast.parse(path.read_bytes()) for package in PACKAGES for path in sources(package)]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    derived = {each.name for each in classes if "CalibrantError" in ast.unparse(each.bases)}
    return {"CalibrantError", *derived}


def keywords():
    """The calls that make a message, each with the positions of its templates."""
    return dict.fromkeys(["Message", "warn", "guessed", "_", *error_classes()]) | {"plural": (1, 2)}


def descriptions():
    """What the app's forms show of the reading options, the recipes and the built-in steps."""
    entries = [entry for entry in registry().of(*STEP_KINDS, "recipe") if entry.package == "calibrant"]
    steps = [entry.item for entry in entries if entry.kind not in ("recipe", "transfer")]
    texts = [recipe_summary(entry.item) for entry in entries if entry.kind == "recipe"]
    texts += map(summary, steps)
    texts += [each.meaning for settings in (cb.Source, cb.Recipe, *steps) for each in parameters(settings)]
    return [cb.Message.of(text).template for text in texts if text]


@functools.cache
def templates():
    """For each package, its templates with their files. One that both use belongs to the framework."""
    found = {package: {} for package in PACKAGES}
    for package in PACKAGES:
        for path in sources(package):
            for _, template, _, _ in extract_from_file("python", path, keywords()):
                found[package].setdefault(template, path.relative_to(package).as_posix())
    framework, plugins = PACKAGES
    found[plugins] = found[plugins] | {
        text: "docstrings" for text in descriptions() if text not in found[plugins]
    }
    found[plugins] = {text: file for text, file in found[plugins].items() if text not in found[framework]}
    return found


def catalogue_of(package, language="zh"):
    with (package / "translations" / f"{language}.po").open("rb") as file:
        return read_po(file, abort_invalid=True)


def update(package, known, language="zh"):
    old = catalogue_of(package, language)
    new = Catalog(old.locale, header_comment=old.header_comment, fuzzy=False)
    new.mime_headers = old.mime_headers
    for template, file in templates()[package].items():
        new.add(template, known.get(template, ""), locations=[(file, None)])
    with (package / "translations" / f"{language}.po").open("wb") as file:
        write_po(file, new, width=110)


if __name__ == "__main__":
    # A text keeps its translation if it moves to the other package.
    translations = {entry.id: entry.string for each in PACKAGES for entry in catalogue_of(each)}
    for each in PACKAGES:
        update(each, translations)
