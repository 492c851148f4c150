"""A report within a page: its summary first, and a tab for each further section."""

from collections.abc import Callable, Iterable, Sequence

import attrs
from nicegui import ui

from calibrant import report
from calibrant_plugins.app.pages.plots import Drawing, plot
from calibrant_plugins.app.pages.tables import text_table
from calibrant_plugins.app.pages.widgets import box, code, heading, hint, notice, panel
from calibrant_plugins.app.words import language, shown

Sections = Callable[[str, bool], Sequence[report.Section]]
"""Gives the sections of a report in a language, for the page or with every point."""

_KINDS = {"good": "good", "neutral": "info", "warning": "warning", "alarm": "error"}
_ROWS_PER_PAGE = 25


@attrs.frozen(eq=False)
class Report:
    sections: Sequence[report.Section]
    source: Sections

    @classmethod
    def of(cls, source: Sections) -> "Report":
        """This is slow, so call it while loading."""
        sections = (section for section in source(language(), False) if section.parts)
        return cls([section for section in sections if not _is_for_paper(section)], source)

    def show(self) -> None:
        def turn_to(place: int) -> None:
            for other, tab in enumerate(tabs):
                tab.props["aria-selected"] = str(other == place).lower()
            with content.clear():
                (self._parts if place else self._summary)(self.sections[place].parts)

        with panel(classes="report"):
            with box("line sections").props("role=tablist"):
                tabs = [_tab(shown(section.title)) for section in self.sections]
            for place, tab in enumerate(tabs):
                tab.on("click", lambda _event, place=place: turn_to(place))
            content = box("stack").props("role=tabpanel")
            turn_to(0)

    def _summary(self, parts: Sequence[report.Part]) -> None:
        """The verdict, and below it the statistics beside a single plot, or above several."""

        def of_kind(*kinds: type) -> list[report.Part]:
            return [part for part in parts if isinstance(part, kinds)]

        self._parts(of_kind(report.Verdict))
        texts = of_kind(report.Text, report.Heading, report.Bullets, report.Code)
        is_beside = len(_plots_in(parts)) == 1
        with box("columns" if is_beside else "stack"):
            with box("stack facts"):
                with box("statistics"):
                    self._parts(of_kind(report.Statistic))
                self._parts(of_kind(report.Table, report.Problems))
                self._parts(texts if is_beside else ())
            self._parts(of_kind(report.Plots))
        with box("stack facts"):
            self._parts(() if is_beside else texts)

    def _parts(self, parts: Iterable[report.Part]) -> None:
        for part in parts:
            match part:
                case report.Verdict():
                    verdict(part)
                case report.Statistic():
                    with box("statistic"):
                        for text in (part.name, part.value, part.note):
                            ui.label(shown(text))
                case report.Text():
                    with box("paragraph"):
                        ui.label(shown(part.lead)).classes("strong").set_visibility(bool(part.lead))
                        ui.label(shown(part.words))
                case report.Heading():
                    heading(shown(part.words))
                case report.Problems():
                    for item in part.items:
                        notice(shown(item), "warning")
                case report.Bullets():
                    with box(tag="ul"):
                        for item in part.items:
                            ui.label(shown(item)).tag = "li"
                case report.Code():
                    code(part.text)
                case report.Table():
                    with box("stack tight"):
                        hint(shown(part.caption))
                        rows = [list(map(shown, row)) for row in part.rows]
                        text_table(list(map(shown, part.header)), rows, _ROWS_PER_PAGE)
                case report.Plots():
                    with box("plots"):
                        for each in part.plots:
                            plot(self._drawing(each))

    def _drawing(self, wanted: report.Plot) -> Drawing:
        """A plot has the same place among the plots in each form of the report."""
        place = [id(each) for each in _plots_of(self.sections)].index(id(wanted))
        return Drawing(wanted, lambda in_language: _plots_of(self.source(in_language, True))[place])


def verdict(part: report.Verdict) -> None:
    with notice(shown(part.words), _KINDS[part.level]).classes("verdict"):
        ui.label(shown(part.advice)).classes("advice").set_visibility(bool(part.advice))


def _is_for_paper(section: report.Section) -> bool:
    return any(isinstance(part, report.Signatures) for part in section.parts)


def _tab(title: str) -> ui.label:
    label = ui.label(title).classes("as-text").props("role=tab")
    label.tag = "button"
    return label


def _plots_in(parts: Iterable[report.Part]) -> list[report.Plot]:
    return [each for part in parts if isinstance(part, report.Plots) for each in part.plots]


def _plots_of(sections: Iterable[report.Section]) -> list[report.Plot]:
    return _plots_in(part for section in sections for part in section.parts)
