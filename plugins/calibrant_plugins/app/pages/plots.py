"""Plots within a page. Each can be downloaded as a figure for a journal."""

import io
import threading
import zipfile
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

import attrs
from nicegui import run, ui

import calibrant as cb
from calibrant.messages import using_language
from calibrant.plots import every_point
from calibrant.report import Plot, Plots, Section
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.widgets import box, heading, hint, icon_button
from calibrant_plugins.app.stored_report import MAX_VALUES
from calibrant_plugins.app.words import _, language, shown

_FORMATS = ("pdf", "svg", "tiff", "png")
_MARGIN = {"l": 56, "r": 12, "t": 28, "b": 44}
_BUTTONS = ["zoom2d", "pan2d", "resetScale2d"]
_matplotlib_lock = threading.Lock()  # its settings are global


@attrs.frozen(eq=False)
class Drawing:
    """A plot for the page. `whole` draws it again in some language with every point, for a figure."""

    plot: Plot
    whole: Callable[[str], Plot]

    @classmethod
    def of(cls, draw: Callable[[], cb.Figure]) -> "Drawing":
        """This is slow, so call it while loading."""

        def whole(in_language: str) -> Plot:
            with using_language(in_language), every_point(MAX_VALUES):
                return Plot.of(draw())

        return cls(Plot.of(draw()), whole)


def plot(drawing: Drawing, classes: str = "", buttons: Sequence[str] = (), **layout: Any) -> ui.plotly:
    """Draw a plot with its title and caption. `buttons` are further tools of plotly."""
    title, spec = drawing.plot.title, drawing.plot.spec
    layout = spec["layout"] | {"margin": _MARGIN, "width": None, "height": None} | layout
    config = {"displaylogo": False, "modeBarButtons": [[*buttons, *_BUTTONS]]}
    with box("figure", "figure"):
        with box("line top"):
            heading(title, 3).classes("grow")
            with icon_button("o_download", _("Download {name}", name=title)).props("size=12px"), ui.menu():
                format_items(lambda kind, in_language: _download(drawing, kind, in_language), "csv")
        element = ui.plotly({"data": spec["data"], "layout": layout, "config": config})
        element.classes(f"plot {classes}").props("role=img").props["aria-label"] = title
        if drawing.plot.caption:
            hint(shown(cb.Message.of(drawing.plot.caption)))
    return element


def format_items(download: Callable[[str, str], Any], *more: str) -> None:
    """Fill a menu with the formats. Most journals want English, whatever the language of the app."""
    for kind in (*_FORMATS, *more):
        ui.menu_item(kind.upper(), action(download, kind, language()))
    for kind in _FORMATS if language() != "en" else ():
        ui.menu_item(_("{format} in English", format=kind.upper()), action(download, kind, "en"))


async def _download(drawing: Drawing, kind: str, in_language: str) -> None:
    def make() -> dict[str, bytes]:
        section = Section("", [Plots([drawing.whole(in_language)])])
        return _figures([section], "svg" if kind == "csv" else kind, in_language)  # each comes with its CSV

    for name, content in (await run.io_bound(make)).items():
        if name.endswith(kind):
            ui.download.content(content, PurePosixPath(name).name)


def zip_of_figures(sections: Sequence[Section], kind: str, in_language: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in _figures(sections, kind, in_language).items():
            archive.writestr(name, content)
    return file.getvalue()


def _figures(sections: Sequence[Section], kind: str, in_language: str) -> dict[str, bytes]:
    with _matplotlib_lock, cb.collect_warnings() as warnings:
        files = cb.Result(title="", sections=lambda: sections).render("figures", in_language, figures=kind)
    if warnings and not files:
        raise cb.CalibrantError(warnings[0])
    return files
