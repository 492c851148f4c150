"""A command's messages as data, for a program that runs it.

If `CALIBRANT_MESSAGES` names a file, each message is added to it as a line of JSON.
"""

import json
import os
from pathlib import Path
from typing import Literal

from calibrant.base.messages import Message


def is_recording() -> bool:
    return bool(os.environ.get("CALIBRANT_MESSAGES"))


def record(kind: Literal["error", "warning", "progress", "text"], message: str) -> None:
    """Append a message to the file that `CALIBRANT_MESSAGES` names, if that variable is set.

    Args:
        kind: the kind of message, by which the reading program selects it.
        message: a `Message` or plain text.
    """
    if is_recording():
        line = json.dumps({"kind": kind, "message": Message.of(message).to_dict()})
        with Path(os.environ["CALIBRANT_MESSAGES"]).open("a", encoding="utf-8") as file:
            file.write(line + "\n")
