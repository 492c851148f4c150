"""Keeping a page up to date. All state is in the files of the workspace, which every tab polls."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from nicegui import app, background_tasks, run, ui

import calibrant as cb
from calibrant.messages import using_language
from calibrant_plugins.app.labels import with_labels
from calibrant_plugins.app.pages.widgets import box, button, empty, sentence
from calibrant_plugins.app.words import _, language

_NOT_YET = object()


class Live:
    """A part of a page that is redrawn whenever the result of `poll` changes.

    `poll` must be fast. `draw` receives its result, or the result of `load` if there is slow work to do. Both
    `poll` and `load` run in a thread, so that the page stays responsive.
    """

    def __init__(
        self,
        poll: Callable[[], Any],
        draw: Callable[[Any], object],
        load: Callable[[], Any] | None = None,
        waiting: str | None = None,
    ) -> None:
        self._poll = poll
        self._draw = draw
        self._load = load
        self._seen: Any = _NOT_YET
        self._lock = asyncio.Lock()
        with box("stack") as self._box:
            if waiting != "":
                with box("line soft").props("role=status"):
                    ui.spinner(size="20px")
                    ui.label(waiting or _("Loading…"))
        ui.timer(1, self.update)
        app.storage.client["parts"].append(self)

    @property
    def is_gone(self) -> bool:
        return self._box.is_deleted

    def mark_as_drawn(self) -> None:
        """Mark the current state as drawn, after a change that the page already shows or is about to."""
        self._seen = self._poll()

    async def update(self) -> None:
        async with self._lock:
            failure = ""
            try:
                before = self._seen
                found = seen = await run.io_bound(self._poll)
                if seen == self._seen or before is not self._seen or self.is_gone:
                    return
                self._seen = seen
                if self._load:
                    self._box.classes("stale" if before is not _NOT_YET else "waiting")
                    found = await run.io_bound(using_language(language())(self._load))  # for its plots
            except (cb.CalibrantError, OSError) as error:
                failure = str(error)
                if self._seen == failure:
                    return
                if before is self._seen:  # it was `poll` that failed
                    self._seen = failure
            if not self.is_gone:
                with self._box.clear().classes(remove="stale waiting"):
                    if failure:
                        cannot_be_shown(failure)
                    else:
                        self._draw(found)


def cannot_be_shown(cause: str) -> None:
    with empty("search_off", _("This cannot be shown"), sentence(cause)):
        button(_("Go back"), app.storage.client["home"])


def update_now() -> None:
    """Update every part of this page without waiting for its timer."""
    parts = app.storage.client["parts"]
    parts[:] = [part for part in parts if not part.is_gone]
    for part in parts:
        background_tasks.create(part.update(), context=ui.context.client)


def action(work: Callable[..., Any], *arguments: Any, **keys: Any) -> Callable[[], Awaitable[None]]:
    """Make a button's handler. It ignores a second click while it is running, and shows any error."""
    content = ui.context.client.content
    lock = asyncio.Lock()

    async def act() -> None:
        if lock.locked():
            return
        async with lock:
            with content:  # the button itself may be gone by the end
                try:
                    answer = work(*arguments, **keys)
                    if inspect.isawaitable(answer):
                        await answer
                except (cb.CalibrantError, OSError) as error:
                    text = sentence(with_labels(str(error)))
                    close = [{"label": _("Close"), "color": "white"}]
                    ui.notify(text, type="negative", position="top", timeout=12_000, actions=close)
                update_now()

    return act
