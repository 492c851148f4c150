"""Readers of data files."""

import calibrant as cb
from calibrant_plugins.readers.example import Example
from calibrant_plugins.readers.table import Table


@cb.hookimpl
def calibrant_readers() -> list[type]:
    return [Example, Table]
