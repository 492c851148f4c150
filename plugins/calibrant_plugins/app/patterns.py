"""The ways in which the names of some scans may contain their sample's id, so that nobody types a pattern."""

import re
from collections.abc import Iterator, Sequence

from calibrant.samples import ids_in

_SEPARATORS = re.escape("_- .#")
_MAX_OFFERED = 12
_FEW_SCANS = 10  # fewer may all be of one sample


def id_patterns(names: Sequence[str]) -> dict[str, list[str]]:
    """Return patterns with the ids that they give. Those that make groups of equal size come first."""
    found: dict[tuple[str, ...], str] = {}
    for pattern in _candidates(names[0] if names else ""):
        ids = ids_in(names, pattern)
        if 2 * sum(map(bool, ids)) > len(names):
            found.setdefault(tuple(own or name for own, name in zip(ids, names, strict=True)), pattern)
    useful = [ids for ids in found if ids != tuple(names) and (len(set(ids)) > 1 or len(names) < _FEW_SCANS)]
    useful.sort(key=lambda ids: (len(set(ids)) == len(ids), bool(len(ids) % len(set(ids)))))
    return {found[ids]: list(ids) for ids in useful[:_MAX_OFFERED]}


def _candidates(example: str) -> Iterator[str]:
    separator, part = f"[{_SEPARATORS}]", f"[^{_SEPARATORS}]+"
    n_parts = len(re.findall(part, example))
    for n_before in range(n_parts):
        for n_after in (*range(1, n_parts - n_before), 0):
            yield f"^(?:{part}{separator}+){{{n_before}}}(.+?)(?:{separator}+{part}){{{n_after}}}$"
    yield r"^(.+?)\s*\(\d+\)$"
    yield r"^(.*\d)[A-Za-z]+\d*$"
    for count in (1, 2, 3):
        yield f"^(.*[^{_SEPARATORS}]).{{{count}}}$"
