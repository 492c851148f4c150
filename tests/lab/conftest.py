from pathlib import Path

import pytest

import calibrant as cb
from support import numbered, spectra_of, unrelated, write_table


@pytest.fixture(scope="session")
def model():
    """It predicts `protein`, which lies between 7 and 15, to within about 0.1."""
    x, y = unrelated(80)
    return cb.run("pls", spectra_of(x, protein=y), target="protein").model


@pytest.fixture
def lab(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = cb.Lab("lab", user="tester")
    lab.add_product("wheat", model, specifications={"protein": (9, 13)})
    return lab


@pytest.fixture
def day():
    """Write a table of new samples, numbered from 1 by default. Gives the file and the true values."""

    def write(seed, n=10, ids=None, name=None, **columns):
        x, y = unrelated(n, seed)
        columns = {title: [value] * n for title, value in columns.items()}
        return write_table(Path(name or f"day{seed}.csv"), x, samples=ids or numbered(n, ""), **columns), y

    return write
