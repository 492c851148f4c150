"""Commands that the app runs. Each has its own process, so it can be cancelled and does not block a page."""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import attrs
import psutil

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.stored_report import IN_THE_APP

COMMAND, LOG, MESSAGES, CANCELLED = "command.txt", "log.txt", "messages.jsonl", "cancelled.txt"

_TAIL = 4096  # bytes; enough for several progress records
_processes: dict[Path, subprocess.Popen[bytes]] = {}


@attrs.frozen
class Job:
    """A folder with a command as it would be typed in the workspace, its log, and its output files."""

    folder: Path

    def start(self, *arguments: str | Path) -> None:
        """Start the command. The arguments are those that follow `calibrant`."""
        if self.is_running:
            raise cb.CalibrantError(
                "this job is still running. Wait for it to finish, or cancel it", code="still_running"
            )
        argv = [argument.as_posix() if isinstance(argument, Path) else argument for argument in arguments]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / CANCELLED).unlink(missing_ok=True)
        (self.folder / COMMAND).write_text(shlex.join(["calibrant", *argv]) + "\n", "utf-8")
        messages = (self.folder / MESSAGES).absolute()
        messages.write_bytes(b"")
        with (self.folder / LOG).open("wb") as log:
            _processes[self.folder] = subprocess.Popen(
                [sys.executable, "-P", "-m", "calibrant", *argv],  # -P: import nothing from the workspace
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ
                | {"CALIBRANT_MESSAGES": str(messages), IN_THE_APP: "1", "PYTHONIOENCODING": "utf-8"},
            )

    def start_again(self) -> None:
        self.start(*self.arguments)

    def cancel(self) -> None:
        """Kill the command and its workers. Files are written atomically, so none is left incomplete."""
        if self.is_running:
            process = _processes[self.folder]
            with suppress(FileNotFoundError):  # its folder may have been deleted
                (self.folder / CANCELLED).touch()  # it may already have written some of its files
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                for member in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()

    @property
    def is_running(self) -> bool:
        return self.folder in _processes and _processes[self.folder].poll() is None

    @property
    def was_cancelled(self) -> bool:
        return (self.folder / CANCELLED).exists()

    @property
    def command(self) -> str:
        """The command line. It is empty for a folder that the app did not create."""
        return self._text(COMMAND).strip()

    @property
    def arguments(self) -> list[str]:
        return shlex.split(self.command)[1:]

    @property
    def log(self) -> str:
        """What the command printed, without the progress lines that an earlier version wrote there."""
        return re.sub("(?m)^Progress: .*\n?", "", self._text(LOG)).rstrip()

    @property
    def progress(self) -> tuple[float | None, str]:
        """The fraction that is done, and a time such as `about 12 s left`, as far as they are known."""
        records = _records(self.folder / MESSAGES, _TAIL)
        last = next((message.parameters for kind, message in reversed(records) if kind == "progress"), {})
        return (last["done"] / last["total"] if last.get("done") else None), last.get("time", "")

    @property
    def error(self) -> cb.Message | None:
        return next(iter(self.messages("error")), None)

    def messages(self, kind: str) -> list[cb.Message]:
        """Return the messages of kind `error` or `warning`.

        An earlier version wrote only an English log, which is parsed instead.
        """
        if stamp := workspace.stamp([self.folder / MESSAGES]):
            return [message for message_kind, message in _without_progress(*stamp) if message_kind == kind]
        pattern = {"error": "(?ms)^Error: (.*)", "warning": "(?m)^Warning: (.*)"}.get(kind)
        return list(map(cb.Message.of, re.findall(pattern, self.log))) if pattern else []

    def _text(self, name: str) -> str:
        path = self.folder / name
        return path.read_text("utf-8", "replace") if path.is_file() else ""


def running() -> list[Job]:
    return [job for job in map(Job, list(_processes)) if job.is_running]


@functools.lru_cache(1024)  # every page polls once a second, and a long run writes megabytes
def _without_progress(stamp: tuple[Path, int, int]) -> list[tuple[str, cb.Message]]:
    path, _time, size = stamp
    return [(kind, message) for kind, message in _records(path, size) if kind != "progress"]


def _records(path: Path, n_bytes: int) -> list[tuple[str, cb.Message]]:
    """Read the records in the last bytes of the file. The first and last lines may be incomplete."""
    records = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - n_bytes, 0))
        for line in file:
            with suppress(ValueError):
                record = json.loads(line)
                records.append((record["kind"], cb.Message.from_dict(record["message"])))
    return records
