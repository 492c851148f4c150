"""The laboratory's watched folder, which the app can follow in a thread."""

import threading

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.routines import lab

_stop = threading.Event()
_thread: threading.Thread | None = None
_problem = ""


def state() -> tuple[bool, str]:
    """Whether the inbox is being watched, and the latest problem if no result has followed it."""
    return bool(_thread and _thread.is_alive()), _problem


def switch(is_on: bool | None) -> None:
    """Start or stop watching, now and whenever this workspace is opened."""
    workspace.change(workspace.ROOT, watch=is_on or None)
    stop()
    resume()


def resume() -> None:
    global _thread, _problem
    _problem = ""
    if workspace.settings_of(workspace.ROOT).get("watch"):
        _stop.clear()
        _thread = threading.Thread(target=_watch, daemon=True)
        _thread.start()


def stop() -> None:
    _stop.set()
    if _thread:
        _thread.join()


def _watch() -> None:
    global _problem
    try:
        lab().watch(stop=_stop, log=_note)
    except (cb.CalibrantError, OSError) as error:
        _problem = str(error)


def _note(message: str) -> None:
    """Results and rejected files are on the page anyway."""
    global _problem
    _problem = message if cb.Message.of(message).code == "watcher_waits" else ""
