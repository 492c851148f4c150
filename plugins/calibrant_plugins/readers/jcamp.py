"""JCAMP-DX files: blocks of labelled records."""

import re
from pathlib import Path

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import (
    NoSpectraError,
    at,
    distinct_names,
    in_stated_quantity,
    quantity_in,
    read_text,
    require_size,
    unit_in,
)
from calibrant_plugins.readers.common import MAX_BYTES
from calibrant_plugins.readers.jcamp_data import Line, ordinates, pairs

MAX_POINTS = 1_000_000


@attrs.define
class _Block:
    """Each label's lines; the first holds what followed the equals sign."""

    records: dict[str, list[Line]] = attrs.Factory(dict)

    def text(self, label: str) -> str:
        return self.records[label][0][1].strip() if label in self.records else ""

    def number(self, label: str, default: float | None = None) -> float:
        if label not in self.records and default is not None:
            return default
        try:
            return float(self.text(label).replace(",", "."))
        except ValueError:
            raise cb.CalibrantError(
                f"##{label} should be a number, but is {self.text(label) or 'missing'}"
            ) from None


class JCAMP(cb.Reader):
    """JCAMP-DX, plain or compressed, with one spectrum or many, and their ##CONCENTRATIONS."""

    name = "jcamp"
    blames_the_file = True

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() in (".dx", ".jdx", ".jcm", ".jcamp") or bool(
            re.match(rb"\W*##TITLE\s*=", head)
        )

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        blocks = _blocks(read_text(path, MAX_BYTES))
        require_size(sum(block.number("NPOINTS", 0) for block in blocks))
        axes, spectra = [], []
        for number, block in enumerate(blocks, 1):
            with at(f"spectrum {number}" if len(blocks) > 1 else None):
                axis, values = _spectrum(block, source)
                axes.append(axis)
                spectra.append(values)
                if not (
                    len(values) == len(spectra[0])
                    and axis.agrees_with(axes[0])
                    and axis.locate(axes[0])[1].all()
                ):
                    raise cb.CalibrantError(f"it has {axis}, but the first has {axes[0]}")
        titles = [block.text("TITLE") for block in blocks]
        amounts = [_concentrations(block) for block in blocks]
        names = list(dict.fromkeys(name for each in amounts for name in each))
        properties = {
            label: [each.get(name, np.nan) for each in amounts]
            for name, label in zip(names, distinct_names(names), strict=True)
        }
        # One title for all is the name of the batch, and a lone spectrum goes by its file's name.
        samples = titles if all(titles) and len(set(titles)) > 1 else None
        stated = [quantity_in(block.text("YUNITS")) for block in blocks]
        x, quantity = in_stated_quantity(np.array(spectra), stated)
        return cb.Spectra.from_arrays(x, axes[0].values, axes[0].unit, samples, properties, quantity=quantity)


def _blocks(text: str) -> list[_Block]:
    """The blocks that hold a spectrum."""
    ended: list[_Block] = []
    block, promised = _Block(), 0
    lines: list[Line] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.partition("$$")[0].strip(" \t\x1a")
        if not line.startswith("##"):
            lines.append((number, line))
            continue
        label, _, value = line[2:].partition("=")
        label, lines = re.sub(r"[\s/_-]", "", label).upper(), [(number, value)]
        if label == "END":
            ended.append(block)
            block = _Block()
        elif label == "TITLE":
            if _table_label(block):
                raise cb.CalibrantError(f"line {number}: the block before this one has no ##END")
            block = _Block({label: lines})
        else:
            block.records[label] = lines
            promised = int(block.number(label)) if label == "BLOCKS" and not ended else promised
    if _table_label(block) or "TITLE" in block.records or len(ended) < promised:
        raise cb.CalibrantError(f"the file is cut short: it ends at line {number}, before the last ##END")
    if not (blocks := [block for block in ended if _table_label(block)]):
        raise NoSpectraError("it has no ##XYDATA or ##XYPOINTS; peak tables and NTUPLES are not read")
    return blocks


def _table_label(block: _Block) -> str | None:
    return next((label for label in ("XYDATA", "XYPOINTS") if label in block.records), None)


def _spectrum(block: _Block, source: cb.Source) -> tuple[cb.Axis, cb.Floats]:
    written, label = block.text("XUNITS"), str(_table_label(block))
    if written.upper() in ("HZ", "PPM", "M/Z", "SECONDS", "MINUTES") and source.unit is None:
        raise NoSpectraError(f"its axis is in {written}, so this is not an optical spectrum")
    (line, form), *lines = block.records[label]
    if "++" in form:
        n_points = block.number("NPOINTS")
        if not 0 < n_points <= MAX_POINTS:
            raise cb.CalibrantError(f"##NPOINTS is {n_points:,.0f}; the limit is {MAX_POINTS:,}")
        y = ordinates(lines, int(n_points))
        x = np.linspace(block.number("FIRSTX"), block.number("LASTX"), len(y))
    else:
        x, y = pairs(lines).T
        x, n_points = x * block.number("XFACTOR", 1), block.number("NPOINTS", len(y))
    if len(y) != n_points or not len(y):
        raise cb.CalibrantError(
            f"the table from line {line} holds {len(y)} points, but ##NPOINTS is {n_points:.0f}"
        )
    order = np.argsort(x)
    return cb.Axis(x[order], unit_in(written)), y[order] * block.number("YFACTOR", 1)


def _concentrations(block: _Block) -> dict[str, float]:
    """(name, value, unit) groups, with or without their brackets."""
    text = "\n".join(line for _, line in block.records.get("CONCENTRATIONS", [])).replace("(NCU)", "")
    amounts = {}
    for group in re.split(r"\n|\)\s*[,;]?\s*\(", text):
        if match := re.match(r"[\s(]*(?:<([^>]*)>|([^,]+))\s*,\s*([^,)]*)", group):
            try:
                value = float(match[3])
            except ValueError:  # written as ? or N.A.
                value = np.nan
            amounts[(match[1] or match[2] or "concentration").strip()] = value
    return amounts
