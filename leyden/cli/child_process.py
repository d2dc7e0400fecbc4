"""Running a command as `python -m leyden` for a Python caller, and hearing how it ended.

Lightning starts further ranks by running the program again, which must not be the user's script.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from leyden import stop_signals
from leyden.errors import Interrupted, LeydenError, UserError

_REPLY_FILE = "LEYDEN_REPLY_FILE"


def run(command: str, arguments: list[str]) -> Any:
    """Return the command's result as JSON gives it, or raise its error."""
    with TemporaryDirectory() as folder:
        reply_file = Path(folder, "reply.json")
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)  # for plugins
        with subprocess.Popen(
            [sys.executable, "-m", "leyden", command, *arguments],
            env={**os.environ, "PYTHONPATH": path, _REPLY_FILE: str(reply_file)},
            stdin=subprocess.PIPE,
            # Or Ctrl-C would reach it twice, and the second means "quit without saving".
            start_new_session=True,
        ) as child:
            received = _wait_forwarding_signals(child)
        reply = json.loads(reply_file.read_bytes()) if reply_file.exists() else {}
    status = child.returncode
    message = reply.get("error") or f"`leyden {command}` ended with status {status}; see its log."
    if number := received or next((n for n in stop_signals.ALL if status in (128 + n, -n)), 0):
        raise Interrupted(message, number)
    if status:
        raise (UserError if status == UserError.exit_status else LeydenError)(message)
    return reply["result"]


def _wait_forwarding_signals(child: "subprocess.Popen[bytes]") -> int:
    """Return the last signal that was passed on, or 0."""
    received = [0]

    def forward(number: int, frame: Any) -> None:
        received.append(number)
        child.send_signal(number)

    with stop_signals.handled(stop_signals.to_catch(), forward):
        child.wait()
    return received[-1]


class Caller:
    """The Python process that started this command, as the command sees it."""

    def __init__(self, reply_file: Path) -> None:
        self._reply_file = reply_file
        threading.Thread(target=self._stop_when_gone, daemon=True).start()

    @classmethod
    def find(cls) -> "Caller | None":
        name = os.environ.pop(_REPLY_FILE, None)  # so that the other ranks do not reply too
        return cls(Path(name)) if name else None

    def reply(self, **outcome: Any) -> None:
        if self._reply_file.parent.exists():
            self._reply_file.write_text(json.dumps(outcome, default=str))

    def _stop_when_gone(self) -> None:
        os.read(0, 1)  # the caller writes nothing, and its end closes the pipe
        os.kill(os.getpid(), signal.SIGTERM)
