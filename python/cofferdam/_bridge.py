"""Talks to a `cofferdam bridge` process, in lines of JSON. A sandbox and its forks share one."""

import itertools
import json
import shutil
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from ._errors import CofferdamError, StoppedError, parse_error

T = TypeVar("T")

# The version of the JSON that this package speaks.
VERSION = 1


def find_binary() -> str:
    """Find the binary from this package's wheel, even if its environment is not active.

    If the package was not installed from a wheel, look on the PATH.
    """
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("cofferdam") or []:
            if file.name == "cofferdam" and Path(file.locate()).is_file():
                return str(file.locate())
    on_path = shutil.which("cofferdam")
    if on_path:
        return on_path
    raise CofferdamError("the cofferdam binary is missing", "install the package from its wheel")


@dataclass(frozen=True)
class PendingCall:
    """A request that has been sent, and has had no reply yet."""

    future: Future[Any]
    parse_result: Callable[[Any], Any]


class Bridge:
    """One bridge process, and a thread that reads its replies. Any thread may make calls."""

    def __init__(self) -> None:
        # It gets a session of its own, so Ctrl-C reaches only Python, which then closes it cleanly.
        self._process = subprocess.Popen(
            [find_binary(), "bridge"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._request_ids = itertools.count(1)
        self._pending: dict[int, PendingCall] = {}
        # This guards the process's standard input, and the count of users.
        self._lock = threading.Lock()
        self._users = 0
        threading.Thread(target=self._read_replies, daemon=True).start()

    def call(
        self, target: int, name: str, parse_result: Callable[[Any], T], /, **arguments: object
    ) -> Future[T]:
        """Send a call about the sandbox, process or open file whose handle is `target`."""
        future: Future[T] = Future()
        # A request cannot be taken back, so its future must not be cancellable.
        future.set_running_or_notify_cancel()
        request_id = next(self._request_ids)
        request = {"version": VERSION, "id": request_id, "on": target, "call": {name: arguments}}
        line = json.dumps(request, ensure_ascii=False, allow_nan=False).encode() + b"\n"
        self._pending[request_id] = PendingCall(future, parse_result)
        assert self._process.stdin
        try:
            with self._lock:
                self._process.stdin.write(line)
                self._process.stdin.flush()
        except (OSError, ValueError):
            # The process has ended, or its input has been closed.
            self._fail_call(request_id)
        return future

    def retain(self) -> None:
        """Keep the process running until there is a matching call of `release`."""
        with self._lock:
            self._users += 1

    def release(self) -> None:
        """Undo one `retain`. After the last, close the process's input, which makes it end."""
        assert self._process.stdin
        with self._lock, suppress(OSError):
            self._users -= 1
            if self._users == 0:
                self._process.stdin.close()

    def _read_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            for line in replies:
                # A line with no end means that the process died while it was writing.
                if not line.endswith(b"\n"):
                    break
                self._finish_call(json.loads(line))
        self._process.wait()
        for request_id in list(self._pending):
            self._fail_call(request_id)

    def _finish_call(self, reply: dict[str, Any]) -> None:
        call = self._pending.pop(reply["id"])
        if "error" in reply:
            call.future.set_exception(parse_error(reply["error"]))
            return
        try:
            call.future.set_result(call.parse_result(reply["result"]))
        except Exception as error:
            call.future.set_exception(error)

    def _fail_call(self, request_id: int) -> None:
        call = self._pending.pop(request_id, None)
        if call is not None:
            call.future.set_exception(StoppedError("the sandbox is closed", "resume it by name"))
