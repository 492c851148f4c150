"""Finding and reading text files, and writing CSV and JSON."""

import csv
import glob
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.base.errors import CalibrantError, at
from calibrant.base.language import translated
from calibrant.base.messages import Remedy

PathLike = str | os.PathLike[str]

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods", ".png", ".json", ".html", ".mat", ".nc", ".calibrant")
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def with_wildcards_expanded(paths: Iterable[PathLike]) -> list[Path]:
    """Expand `*` and `?` in paths, because not every shell does.

    Args:
        paths: files, folders or patterns.

    Returns:
        The paths, with each pattern replaced by its visible matches in natural order. A pattern without
        matches is kept.
    """
    expanded = []
    for path in map(Path, paths):
        is_pattern = has_wildcards(path) and not os.path.exists(path)  # noqa: PTH110
        # A bracket is part of a name, as it is on Windows.
        matches = glob.glob(str(path).replace("[", "[[]"), recursive=True) if is_pattern else []  # noqa: PTH207
        files = [file for file in map(Path, matches) if not is_hidden(file)]
        expanded += sorted(files, key=natural_order) or [path]
    return expanded


def has_wildcards(path: PathLike) -> bool:
    return "*" in str(path) or "?" in str(path)


def is_hidden(file: Path) -> bool:
    """Test whether a file is a hidden file of the operating system, or a lock file of Excel.

    Args:
        file: the path to test. Only its name is used.

    Returns:
        True if the user does not normally see the file in its folder.
    """
    return file.name.startswith((".", "~$")) or file.name.lower() in ("desktop.ini", "thumbs.db")


def natural_order(path: PathLike) -> str:
    """Make a sort key that puts scan2 before scan10 on any system.

    Args:
        path: a path or a name.

    Returns:
        The key for `sorted`.
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path).replace(os.sep, "/"))


def unreadable(error: OSError) -> CalibrantError:
    """Create the error for a file that the operating system cannot read."""
    return CalibrantError(
        "the file cannot be read: {reason}", code="unreadable_file", reason=error.strerror or error
    )


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a binary file of limited size.

    Args:
        path: the file.
        limit: the maximum size in bytes.

    Returns:
        The content of the file.

    Raises:
        CalibrantError: if the file is too large or cannot be read.
    """
    try:
        size = path.stat().st_size
        if size > limit:
            raise CalibrantError(
                "the file has {size:,} bytes, which exceeds the limit of {limit:,}",
                code="file_too_large",
                size=size,
                limit=limit,
            )
        return path.read_bytes()
    except OSError as error:
        raise unreadable(error) from error


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """Read a text file of limited size.

    Args:
        path: the file.
        limit: the maximum size in bytes.
        encoding: the text encoding. By default, UTF-8, UTF-16, GB18030 or cp1252 is detected.

    Returns:
        The text, without a byte-order mark.

    Raises:
        CalibrantError: if the file is too large, or cannot be read or decoded.
    """
    if encoding:
        try:
            return read_bytes(path, limit).decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise CalibrantError(
                "the file cannot be decoded as {encoding}: {error}",
                code="wrong_encoding",
                encoding=encoding,
                error=error,
            ) from error
    import charset_normalizer

    matches = charset_normalizer.from_bytes(read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=100)
    # The ranking of the matches is unreliable for a table, which has few words. Text is rarely valid UTF-8 by
    # chance, so UTF-8 is preferred.
    text = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if text is None:
        raise CalibrantError(
            "this is not a text file, or its encoding was not recognised. If it is text, give its encoding "
            "with {remedy}",
            code="not_text",
            remedy=Remedy("encoding"),
        )
    return str(text).removeprefix("\ufeff")


def csv_text(header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Format a table as CSV. Numbers keep every digit, and no text can run as a spreadsheet formula."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return out.getvalue()


def csv_file(header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> bytes:
    """Format a table as the content of a CSV file.

    Numbers keep every digit, and no text can run as a spreadsheet formula.

    Args:
        header: the column titles.
        rows: the cells of each row. None and NaN become empty cells.

    Returns:
        The content in ASCII if possible, and otherwise in UTF-8 with a byte-order mark.
    """
    text = csv_text(header, rows)
    # Without a byte-order mark, Excel reads non-ASCII text in the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def json_file(value: Any) -> bytes:
    """Encode a value as JSON. NumPy values become plain values, and NaN and infinity become null."""
    text = json.dumps(value, default=lambda numbers: numbers.tolist())
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1).encode()


def _cell(value: Any) -> str:
    if isinstance(value, float):  # first, as nearly all cells of a large table are
        return float.__repr__(value) if value == value else ""
    if isinstance(value, str):
        text = translated(value, "en").replace("\r\n", "\n").replace("\r", "\n")
        return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return "" if value is None or value != value else str(value)


def unguarded(cell: str) -> str:
    """Remove the apostrophe that calibrant writes before a CSV cell that looks like a formula.

    Args:
        cell: a cell as it was read from the file.

    Returns:
        The original text.
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def require_csv_name(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        with at(path):
            raise CalibrantError(
                "this output is CSV, not {suffix}. Use a file name that ends in .csv",
                code="wrong_extension",
                suffix=path.suffix,
            )
