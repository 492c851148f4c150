"""A MkDocs hook that turns `<!-- steps: KIND -->` into the reference of those steps, from their classes."""

import html
import json
import re
from typing import Any

from calibrant.base.manual import explanation, parameters
from calibrant.base.registry import registry
from calibrant.base.settings import describe


def on_page_markdown(markdown: str, **context: Any) -> str:
    return re.sub(r"<!-- steps: (\w+) -->", lambda found: _family(found[1]), markdown)


def _family(kind: str) -> str:
    entries = sorted(
        (each for each in registry().of(kind) if each.package == "calibrant"), key=lambda each: each.name
    )
    return "\n\n".join(
        f"### `{each.name}`\n\n{explanation(each.item)}\n\n{_table(each.item)}" for each in entries
    )


def _table(cls: type) -> str:
    rows = [
        [
            f"**{each.name}**",
            "required" if each.required else f"`{json.dumps(each.default)}`".replace('"', ""),
            describe(each.kind),
            html.escape(each.meaning, quote=False).replace("|", "&#124;"),
        ]
        for each in parameters(cls)
    ]
    lines = [["Parameter", "Default", "Takes", "Meaning"], ["---"] * 4, *rows] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
