"""Tables that can be sorted and searched, and whose cells can be links, tags or buttons."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
from nicegui import app, ui

from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.words import _

# Vue inserts each value as text.
_CELL = """<q-td :props="props" :class="props.col.kind">
<q-checkbox v-if="props.col.kind == 'tick' && props.row[props.col.name + 'label']" dense
  v-model="props.row[props.col.name]" :aria-label="props.row[props.col.name + 'label']"
  @update:model-value="(on) => $parent.$emit('pressed', [props.col.name, props.row.place, on])" />
<q-btn v-else-if="props.col.icon && props.row[props.col.name + 'label']" flat round dense size="12px"
  color="blue-grey-7" :icon="props.col.icon" :aria-label="props.row[props.col.name + 'label']"
  :title="props.row[props.col.name + 'label']"
  @click="$parent.$emit('pressed', [props.col.name, props.row.place])" />
<button v-else-if="props.col.kind == 'button'" class="as-link"
  @click="$parent.$emit('pressed', [props.col.name, props.row.place])">{{ props.value }}</button>
<a v-else-if="props.row[props.col.name + 'link']" :href="props.row[props.col.name + 'link']"
  >{{ props.value }}</a>
<span v-else-if="props.col.kind != 'tick'" :class="props.row[props.col.name + 'tag']"
  >{{ props.row[props.col.name + 'text'] ?? props.value }}</span>
</q-td>"""
# Empty cells come last, and S2 comes before S10.
_ORDER = """(a, b) => a == null || b == null ? (a == null) - (b == null)
: typeof a == 'number' ? a - b : String(a).localeCompare(b, undefined, {numeric: true})"""


@attrs.frozen
class Column:
    """A column of a table. Each sequence has an item for every row.

    Attributes:
        values: what is shown, sorted by and searched.
        texts: what is shown instead, such as a rounded number.
        tags: `plain`, `good`, `doubtful` or `bad` to colour a cell.
        on_press: makes each cell a button, and receives the index of its row.
        icon: the buttons show this icon. `labels` names each for screen readers; an empty label hides it.
        kind: `long` for text that may wrap, or `tick` for checkboxes, whose state `on_press` also receives.
    """

    title: str
    values: Sequence[Any] = ()
    texts: Sequence[str] = ()
    links: Sequence[str] = ()
    tags: Sequence[str] = ()
    labels: Sequence[str] = ()
    on_press: Callable[..., Any] | None = None
    icon: str = ""
    kind: str = ""


def table(columns: Sequence[Column], per_page: int, name: str = "", *, sortable: bool = True) -> ui.table:
    """Draw a table. One with a `name` keeps its order and its page when it is drawn again."""
    named = {f"c{place}": column for place, column in enumerate(columns)}
    n_rows = max(max(len(column.values), len(column.labels)) for column in columns)
    rows: list[dict[str, Any]] = [{"place": place} for place in range(n_rows)]
    for key, column in named.items():
        tags = [f"tag {tag}" if tag else "" for tag in column.tags]
        fields = {"": column.values, "text": column.texts, "link": column.links, "label": column.labels}
        for suffix, cells in (fields | {"tag": tags}).items():
            for row, cell in zip(rows, cells, strict=False):
                row[key + suffix] = cell
    described = [_description(key, column, sortable) for key, column in named.items()]
    states = app.storage.client.setdefault("tables", {})
    paging = {"rowsPerPage": per_page} | states.get(name, {})
    paging["page"] = min(paging.get("page", 1), max(-(-n_rows // per_page), 1))
    element = ui.table(columns=described, rows=rows, row_key="place", pagination=paging)
    if name:
        element.on_pagination_change(lambda event: states.update({name: event.value}))
    element.add_slot("body-cell", _CELL)
    handlers = {key: column.on_press for key, column in named.items() if column.on_press}
    element.on("pressed", lambda event: action(handlers[event.args[0]], *event.args[1:])())
    element.props["rows-per-page-options"] = [per_page]
    element.props["no-results-label"] = _("Nothing matches.")
    element.props(''':pagination-label="(first, last, all) => `${first}-${last} / ${all}`"''')
    if n_rows <= per_page:
        element.props("hide-pagination")
    if not any(column.title for column in columns):
        element.props("hide-header")
    return element.props("flat dense")


def _description(key: str, column: Column, sortable: bool) -> dict[str, Any]:
    """Describe a column to Quasar, which draws its title and sorts on a click, Enter or the space bar."""
    kind = column.kind or ("icon" if column.icon else "button" if column.on_press else "")
    return {
        "name": key,
        "field": key,
        "label": column.title,
        "align": "left",
        "icon": column.icon,
        "kind": kind,
        "headerClasses": kind,
        "sortable": sortable and bool(column.title),
        ":rawSort": _ORDER,
    }


def text_table(titles: Sequence[str], rows: Sequence[Sequence[str]], per_page: int) -> None:
    """Draw rows of text in their given order. There may be no titles, and rows may be short."""
    width = max(map(len, [titles, *rows]))
    padded = [[*row, *[""] * (width - len(row))] for row in (titles, *rows)]
    columns = [Column(title, cells, kind="long") for title, *cells in zip(*padded, strict=True)]
    if rows and width:
        table(columns, per_page, sortable=False)
