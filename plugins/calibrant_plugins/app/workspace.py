"""The workspace: plain files in the working folder. Every path in the app is relative to it.

data/NAME/      spectra/ and laboratory/ as they were dropped, and the choices made in app.yaml
runs/NAME/      a recipe, a copy of its data in inputs/, the command that ran it, and its results
routine/NAME/   the reports of a product's checks

The workspace is also a laboratory, which keeps the products and their results.
"""

import collections
import filecmp
import functools
import itertools
import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path, PureWindowsPath
from typing import Any

import attrs

import calibrant as cb
from calibrant.catalogue import format_yaml, parse_yaml
from calibrant.io import at, is_device_name, is_hidden, natural_order, read_text, written_aside

ROOT, DATA, RUNS, ROUTINE, INCOMING = map(Path, (".", "data", "runs", "routine", ".incoming"))
SETTINGS = "app.yaml"

_MAX_YAML = 2**20
_change_lock = threading.RLock()
_parsed = functools.lru_cache(256)(parse_yaml)  # every page polls its settings


def inside(name: str, folder: Path = ROOT) -> Path:
    """Resolve a path from the browser, which must stay within the folder on any operating system."""
    parts = name.split("/")
    is_plain = not (PureWindowsPath(name).anchor or "\\" in name or "\0" in name)
    if not is_plain or not all(part.strip(". ") for part in parts) or not _is_within(folder / name):
        raise cb.CalibrantError(
            "{name!r} is not a valid path within the workspace", code="outside_workspace", name=name
        )
    return folder / name


def existing(name: str, folder: Path = ROOT) -> Path:
    path = inside(name, folder)
    try:
        path.stat()
    except OSError as error:
        raise cb.CalibrantError(
            "{file} does not exist. It may have been deleted", code="file_not_found", file=path.as_posix()
        ) from error
    return path


def _is_within(path: Path) -> bool:
    """Return whether a path is in the workspace after following symbolic links."""
    return path.resolve().is_relative_to(Path.cwd().resolve())


def files_in(folder: Path, without: Path | None = None) -> list[Path]:
    """List the visible files in a folder and its subfolders, in natural order, except in `without`."""
    skipped = without and folder / without
    return sorted(_visible_files(folder, skipped), key=natural_order)


def _visible_files(folder: Path, skipped: Path | None) -> Iterator[Path]:
    """Every page polls this, so it asks the system as little as possible about each file."""
    if folder == skipped or not (folder.is_dir() and _is_within(folder)):
        return
    with suppress(FileNotFoundError), os.scandir(folder) as entries:  # another tab may delete it
        for entry in entries:
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                yield from _visible_files(path, skipped)
            elif entry.is_file() and not is_hidden(path) and (not entry.is_symlink() or _is_within(path)):
                yield path


def folders_of(files: Iterable[Path]) -> list[Path]:
    """List the folders of these files. A command needs each one, because it does not search subfolders."""
    return list(dict.fromkeys(path.parent for path in files))


def newest_first(marks: Iterable[Path]) -> list[Path]:
    """List the folders of these files, with the most recently written file first."""
    kept = (path for path in marks if _is_within(path) and not any(map(is_hidden, [path, *path.parents])))
    return folders_of(sorted(kept, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True))


def stamp(paths: Iterable[Path]) -> tuple[tuple[Path, int, int], ...]:
    """Return a value that changes when any of these files changes."""
    stamps = []
    for path in paths:
        with suppress(FileNotFoundError):
            facts = path.stat()
            stamps.append((path, facts.st_mtime_ns, facts.st_size))
    return tuple(stamps)


def safe_name(wanted: str) -> str:
    """Make a name that is valid on Windows and needs no quoting in a command."""
    name = re.sub(r"[^\w.-]+", "-", wanted)[:40].strip(".-") or "untitled"
    return f"_{name}" if is_device_name(name) else name


def new_folder(parent: Path, wanted: str) -> Path:
    """Create a folder with a safe name that is not yet in use."""
    name = safe_name(wanted)
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    with _change_lock:
        taken = {path.name.casefold() for path in parent.glob("*")}
        folder = inside(next(candidate for candidate in names if candidate.casefold() not in taken), parent)
        folder.mkdir(parents=True)
    return folder


def places_for(drop: Path, folder: Path, tables: Path | None = None) -> dict[Path, Path]:
    """Find where each dropped file goes. It takes the place of an earlier file that it is a new version of.

    That is a file with the same path, the only file with the name of a file that was dropped without its
    folder, or a table of reference values that came with the scans and was moved to `tables`.
    """
    by_name = collections.defaultdict(list)
    for path in files_in(folder):
        by_name[path.name].append(path)
    files, places = files_in(drop), {}
    n_dropped = collections.Counter(path.name for path in files)
    for path in files:
        place = inside(path.relative_to(drop).as_posix(), folder)
        namesakes = [other for other in by_name[path.name] if drop == path.parent or folder == other.parent]
        if tables and (tables / path.name).is_file():
            namesakes = [tables / path.name]
        is_new_version = not place.exists() and len(namesakes) == n_dropped[path.name] == 1
        places[path] = namesakes[0] if is_new_version else place
    return places


def clashes(places: dict[Path, Path]) -> list[Path]:
    """List the dropped files that would replace a different file."""
    return [new for new, old in places.items() if old.is_file() and old.read_bytes() != new.read_bytes()]


def keeping_both(places: dict[Path, Path]) -> dict[Path, Path]:
    """Give other names to the dropped files that clash with existing files."""
    return places | {path: free_name(places[path], path.parent) for path in clashes(places)}


def free_name(path: Path, also_in: Path | None = None) -> Path:
    """Return the path if it is unused, and otherwise a numbered one such as `name (2).xlsx`."""
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in itertools.count(2))
    names = itertools.chain([path], numbered)
    return next(
        candidate
        for candidate in names
        if not (candidate.exists() or (also_in and (also_in / candidate.name).exists()))
    )


def move_in(drop: Path, folder: Path) -> None:
    """Move the dropped files to their folder."""
    move(places_for(drop, folder))


def move(places: dict[Path, Path]) -> None:
    for path, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)


def copy(files: dict[Path, Path], folder: Path) -> None:
    """Copy files to these paths within a folder."""
    for place, path in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, folder / place)


def are_same(first: dict[Path, Path], second: dict[Path, Path]) -> bool:
    """Whether two sets of files have the same contents under the same keys."""
    return first.keys() == second.keys() and all(
        filecmp.cmp(path, second[key], False) for key, path in first.items()
    )


def read_yaml(path: Path) -> dict[str, Any]:
    with at(path):
        keys = deepcopy(_parsed(read_text(path, _MAX_YAML))) or {}
        if not isinstance(keys, dict):
            raise cb.CalibrantError(
                "this file must contain a mapping of keys to values", code="not_a_mapping"
            )
    return keys


def write_yaml(path: Path, keys: dict[str, Any]) -> None:
    with written_aside(path) as (part,):
        part.write_text(format_yaml(keys), "utf-8")


def settings_of(folder: Path) -> dict[str, Any]:
    with _change_lock:  # Windows cannot replace a file while it is being read
        return read_yaml(folder / SETTINGS) if (folder / SETTINGS).is_file() else {}


def change(folder: Path, **keys: Any) -> None:
    """Update only these settings, so that another tab's changes are kept. None removes a setting."""
    with _change_lock:
        settings = settings_of(existing(folder.as_posix()) if folder != ROOT else ROOT) | keys
        write_yaml(folder / SETTINGS, {key: value for key, value in settings.items() if value is not None})


@attrs.frozen
class Project:
    """The base of data sets, runs and products: a named folder with settings."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.folder)

    @property
    def title(self) -> str:
        """What the user calls it. The folder keeps its name, because runs and commands refer to that."""
        return str(self.settings.get("title") or self.name)

    def examples(self, key: str) -> list[Path]:
        """Files to which the reading options of this `key` apply."""
        return []

    def reading_options(self, key: str) -> dict[str, Any]:
        """The options for its spectra if `key` is `data`, or for its `references`."""
        return dict(self.settings.get(key, {}))

    def set_reading_options(self, key: str, options: dict[str, Any]) -> None:
        change(self.folder, **{key: options or None})
