"""Finding the reader for a file."""

import abc
from pathlib import Path
from typing import ClassVar

from calibrant.errors import CalibrantError, at
from calibrant.files import PathLike
from calibrant.registry import registry
from calibrant.spectra import Spectra


class Reader(abc.ABC):
    """Turns one kind of file into `Spectra`."""

    kind: ClassVar[str] = "reader"
    name: ClassVar[str]

    @abc.abstractmethod
    def claims(self, path: Path) -> bool: ...

    @abc.abstractmethod
    def read(self, path: Path) -> Spectra: ...


def read(source: PathLike | Spectra) -> Spectra:
    """The spectra in a file, or the shipped example `tecator`."""
    if isinstance(source, Spectra):
        return source
    path = Path(source)
    with at(path):
        for entry in registry().of("reader"):
            reader: Reader = entry.item()
            if reader.claims(path):
                return reader.read(path)
        raise CalibrantError(
            "no reader knows this kind of file" if path.exists() else "there is no such file"
        )
