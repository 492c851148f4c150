"""Starting the app, and stopping it together with its jobs."""

import contextvars
import os
import secrets
import shutil
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path

import click
import uvicorn
from fastapi import FastAPI
from nicegui import app, ui

import calibrant as cb
from calibrant.cli.output import say
from calibrant_plugins.app import jobs, watching
from calibrant_plugins.app.guard import LOOPBACK, Guard
from calibrant_plugins.app.pages import calibrate, data, result, results, routine
from calibrant_plugins.app.routes import router
from calibrant_plugins.app.routines import lab
from calibrant_plugins.app.workspace import INCOMING

_STATIC = Path(__file__).parent / "static"


def serve(folder: Path, port: int, *, open_browser: bool) -> None:
    """Run the app until Ctrl-C. The workspace becomes the working folder, so commands use relative paths."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise cb.CalibrantError(
            "cannot use port {port}. It may already be in use. Omit `--port` to use a free port",
            code="port_in_use",
            port=port,
        ) from error
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    with cb.collect_warnings() as warnings:
        lab()  # this imports any routines of an earlier format
    with suppress(cb.CalibrantError):  # another program's file has the name of the settings file
        watching.resume()
    port = listener.getsockname()[1]
    key = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        Guard(_site(), port, key), log_level="error", proxy_headers=False, timeout_graceful_shutdown=2
    )
    address = f"http://{LOOPBACK}:{port}/?key={key}"
    click.echo(address)
    greeting = cb.Message(
        "Your work is saved in {folder}. Keep this window open. Press Ctrl-C to stop the app.",
        folder=Path.cwd(),
    )
    for message in (greeting, *warnings):
        say(message, err=True)
    if open_browser:
        webbrowser.open(address)  # the socket is already listening, so the browser waits for the page
    with suppress(KeyboardInterrupt):
        # A new context, because in that of a command, messages name the options of the command line.
        contextvars.Context().run(uvicorn.Server(config).run, [listener])


def _site() -> FastAPI:
    ui.page("/")(data.page)
    ui.page("/calibrate")(calibrate.page)
    ui.page("/results")(results.page)
    ui.page("/result")(result.page)
    ui.page("/routine")(routine.page)
    app.include_router(router)
    app.add_static_files("/static", _STATIC, max_cache_age=0)
    app.on_shutdown(_clean_up)
    site = FastAPI(openapi_url=None)
    ui.run_with(
        site,
        title="calibrant",
        favicon=(_STATIC / "icon.svg").read_text("utf-8"),
        tailwind=False,
        gzip_middleware_factory=None,
        binding_refresh_interval=None,
        reconnect_timeout=30,
        show_welcome_message=False,
    )
    return site


def _clean_up() -> None:
    watching.stop()
    for job in jobs.running():
        job.cancel()
    shutil.rmtree(INCOMING, ignore_errors=True)
