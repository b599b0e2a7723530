"""One `cofferdam bridge` process, which a sandbox and its forks share."""

import itertools
import json
import shutil
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from ._values import CofferdamError

T = TypeVar("T")


def find_binary() -> str:
    """The one that came in this package's wheel, even if its environment is not active."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("cofferdam") or []:
            if file.name == "cofferdam" and Path(file.locate()).is_file():
                return str(file.locate())
    if found := shutil.which("cofferdam"):
        return found
    raise CofferdamError("the cofferdam binary is missing", "install the package from its wheel")


class Bridge:
    def __init__(self) -> None:
        # In a session of its own, Ctrl-C reaches only Python, which then closes in good order.
        self._process = subprocess.Popen(
            [find_binary(), "bridge"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Future[Any], Callable[[Any], Any]]] = {}
        self._users = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def call(
        self, on: int, name: str, convert: Callable[[Any], T], /, **arguments: object
    ) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        number = next(self._ids)
        line = json.dumps(
            {"id": number, "on": on, "call": {name: arguments}}, ensure_ascii=False, allow_nan=False
        ).encode()
        self._waiting[number] = (future, convert)
        assert self._process.stdin
        try:
            with self._lock:
                self._process.stdin.write(line + b"\n")
                self._process.stdin.flush()
        except (OSError, ValueError):
            self._fail(number)
        return future

    def hold(self) -> None:
        with self._lock:
            self._users += 1

    def release(self) -> None:
        """The process ends with its last sandbox."""
        assert self._process.stdin
        with self._lock, suppress(OSError):
            self._users -= 1
            if not self._users:
                self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            for line in replies:
                if not line.endswith(b"\n"):
                    break
                reply = json.loads(line)
                future, convert = self._waiting.pop(reply["id"])
                if "error" in reply:
                    future.set_exception(CofferdamError(**reply["error"]))
                else:
                    future.set_result(convert(reply["result"]))
        self._process.wait()
        for number in list(self._waiting):
            self._fail(number)

    def _fail(self, number: int) -> None:
        if waiting := self._waiting.pop(number, None):
            waiting[0].set_exception(CofferdamError("the sandbox is closed", "resume it by name"))
