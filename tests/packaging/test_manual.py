"""The manual's examples run as written: its `sh` and `python` blocks, after any files that a page gives."""

import re
import runpy
import shlex
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import calibrant as cb

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def examples(page):
    return [each for each in BLOCK.findall(page.read_text("utf-8")) if each[0] in ("sh", "python") or each[1]]


@pytest.fixture
def users_files(cli, tecator):
    """The files that the pages suppose the reader to have."""
    some = tecator.isel(sample=slice(30))
    some.to_csv("here.csv")
    cb.Spectra(some.data * 1.1).to_csv("there.csv")
    # Mixtures of two meats are like those of any calibration, yet copies of none.
    x, fat = some.data.values, some.properties["fat"]
    new = some.with_values((x + np.roll(x, 7, axis=0)) / 2).with_properties(
        {"fat": (fat + np.roll(fat, 7)) / 2}
    )
    new.with_samples([f"new{i}" for i in range(30)]).to_csv("new.csv")
    some.data.values.astype("<f8").tofile("cube.raw")
    Path("cube.hdr").write_text(
        "ENVI\nlines = 5\nsamples = 6\nbands = 100\ndata type = 5\ninterleave = bip\nbyte order = 0\n"
        f"wavelength = {{{', '.join(map(str, np.arange(850, 1050, 2)))}}}\n",
        "utf-8",
    )


@pytest.mark.parametrize("page", [page.name for page in sorted(DOCS.glob("*.md")) if examples(page)])
def test_the_examples_run(page, users_files, cli, register):
    names = {"__name__": "__main__"}
    for language, title, text in examples(DOCS / page):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            exec(text, names)
        else:
            for line in text.splitlines():
                command, _, file = line.partition(" > ")
                program, *arguments = shlex.split(command)
                assert program == "calibrant"
                printed = cli(*arguments).stdout
                if file:
                    Path(file).write_text(printed, "utf-8")


def test_the_reference_has_every_public_name_and_a_mangled_include_stops_the_build():
    hooks = runpy.run_path(str(DOCS / "reference.py"))
    page = hooks["on_page_markdown"]((DOCS / "api.md").read_text("utf-8"))
    assert sorted(re.findall(r"^::: calibrant\.(\w+)$", page, re.MULTILINE)) == sorted(cb.__all__)
    with pytest.raises(ValueError, match="include"):
        hooks["on_page_content"]('<span>--8</span> <span>&lt;</span> --"a.py"', Mock())


def test_both_readmes_give_the_same_commands():
    english, chinese = (
        BLOCK.findall((DOCS.parent / name).read_text("utf-8")) for name in ("README.md", "README.zh-CN.md")
    )
    assert english == chinese
    assert [language for language, _, _ in english] == ["sh", "powershell", "text", "sh", "powershell"]
