"""The frame around every screen: the navigation, the language, and any running jobs."""

from collections.abc import Iterator
from contextlib import contextmanager

from nicegui import app, ui

import calibrant as cb
from calibrant_plugins.app import contents, jobs, words, workspace
from calibrant_plugins.app.pages.files import listen_for_drops
from calibrant_plugins.app.pages.live import Live, action, cannot_be_shown
from calibrant_plugins.app.pages.widgets import box, quiet_button
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.words import _, shown


@contextmanager
def frame(route: str, data: str = "") -> Iterator[None]:
    """Draw the frame, with `route` as the current screen. An error within it replaces the content.

    `data` names the data set in view, which the links to Data and Calibrate keep.
    """
    _choose_language()
    ui.add_head_html('<link rel="stylesheet" href="/static/app.css"><script src="/static/app.js"></script>')
    ui.menu_item.default_props("role=menuitem")
    ui.colors(primary="#0067a3", negative="#b3261e")
    ui.run_javascript(f"document.documentElement.lang = '{words.language()}'")
    app.storage.client.update(parts=[], home=route)
    listen_for_drops()
    steps = {"/": _("Data"), "/calibrate": _("Calibrate"), "/results": _("Results"), "/routine": _("Routine")}
    ui.page_title(f"{steps[route]} · calibrant")
    with box("bar", "header"), box():
        ui.label("calibrant").classes("brand")
        with box(tag="nav"):
            for target, title in steps.items():
                address = link(target, data=data) if data and target in ("/", "/calibrate") else target
                ui.link(title, address).props("aria-current=page" if target == route else "")
        Live(jobs.running, _running_jobs, waiting="")
        other, name = ("zh", "中文") if words.language() == "en" else ("en", "English")
        quiet_button(name, action(_switch_to, other), "translate")
    _busy_sign()
    with box("screen") as main:
        ui.skip_link(_("Skip to the content"), target=main)
        try:
            yield
        except cb.CalibrantError as error:
            cannot_be_shown(str(error))


def _choose_language() -> None:
    """Use the language that was chosen in this workspace, or otherwise the browser's."""
    preferred = ui.context.client.request.headers.get("accept-language", "en")[:2]
    try:
        words.use(str(workspace.settings_of(workspace.ROOT).get("language", preferred)))
    except cb.CalibrantError:  # another program's file has the name of the settings file
        words.use(preferred)


def _busy_sign() -> None:
    """Add the indicator that the style sheet shows while any part of the page is loading."""

    def follow() -> None:
        done, total = contents.progress()
        text.set_text(_("Reading file {n} of {all}", n=done + 1, all=total) if total > 1 else _("Working"))

    with box("line busy-sign").props("role=status"):
        ui.spinner(size="18px", color="white")
        text = ui.label(_("Working"))
    ui.timer(0.5, follow)


def _switch_to(language: str) -> None:
    workspace.change(workspace.ROOT, language=language)
    ui.navigate.reload()


def _running_jobs(running: list[jobs.Job]) -> None:
    if running:
        with box("line small"):
            ui.spinner(size="16px")
            text = cb.Message.plural("{n} job is running", "{n} jobs are running", n=len(running))
            ui.link(shown(text), link("/result", folder=running[-1].folder))
