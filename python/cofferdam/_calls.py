"""Every call on a sandbox, as a future.

`Sandbox` and `AsyncSandbox` are both built on these, and differ only in how they wait.
"""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from ._bridge import VERSION, Bridge
from ._convert import (
    StrPath,
    encode,
    encode_content,
    ignore_result,
    parse_applied,
    parse_diff,
    parse_entries,
    parse_entry,
    parse_events,
    parse_processes,
    parse_questions,
    to_strings,
)
from ._errors import CofferdamError, StoppedError
from ._handles import FileCalls, Handle, ProcessCalls, WatcherCalls
from ._values import Applied, Diff, Entry, Event, ProcessInfo, Question

# A line for `sh`, or a program and its arguments.
Command = str | Sequence[StrPath]

# How many bytes of each output stream are kept, unless the caller gives `max_output`.
MAX_OUTPUT = 16 << 20


class SandboxCalls(Handle):
    """The calls on one sandbox. It keeps its bridge running until the sandbox is closed."""

    def __init__(self, bridge: Bridge, started: dict[str, Any]) -> None:
        """`started` is the result of the call that started, forked or connected to the sandbox."""
        if started.get("version") != VERSION:
            raise CofferdamError(
                "the cofferdam binary is older than the package", "install the same release of both"
            )
        super().__init__(bridge, started["handle"])
        bridge.retain()
        self._is_kept: Future[bool] | None = None
        self.name: str = started["name"]
        self.notices: list[str] = started["notices"]
        self.is_detached: bool = started["detached"]

    def is_running(self) -> Future[bool]:
        if self._is_kept is None:
            return self._call("is_running", bool)
        is_running: Future[bool] = Future()
        is_running.set_result(False)
        return is_running

    def spawn(
        self,
        command: Command,
        cwd: StrPath,
        env: Mapping[str, str] | None,
        input: str | bytes | None,
        timeout: float | None,
        max_output: int,
        *,
        open_input: bool,
        terminal: tuple[int, int] | None,
        background: bool,
        tag: str | None,
    ) -> Future[ProcessCalls]:
        if open_input and input is not None:
            raise ValueError("give input or open_input, not both")
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return self._call(
            "spawn",
            lambda started: ProcessCalls(self._bridge, started, is_owned=not background),
            arguments=[encode(word) for word in words],
            cwd=encode(cwd),
            env=dict(env or {}),
            input=None if input is None else encode(input),
            timeout=timeout,
            max_output=max_output,
            open_input=open_input,
            terminal=terminal,
            background=background,
            tag=tag,
        )

    def processes(self) -> Future[list[ProcessInfo]]:
        return self._call("processes", parse_processes)

    def attach(self, id: int, replay: bool, max_output: int) -> Future[ProcessCalls]:
        return self._call(
            "attach",
            lambda started: ProcessCalls(self._bridge, started, is_owned=False),
            id=id,
            replay=replay,
            max_output=max_output,
        )

    def read(self, path: StrPath) -> Future[bytes]:
        return self._call("read", b64decode, path=encode(path))

    def write(self, path: StrPath, content: str | bytes) -> Future[None]:
        return self._call(
            "write", ignore_result, path=encode(path), content=encode_content(content)
        )

    def list_files(self, path: StrPath) -> Future[list[Entry]]:
        return self._call("list", parse_entries, path=encode(path))

    def stat(self, path: StrPath) -> Future[Entry]:
        return self._call("stat", parse_entry, path=encode(path))

    def create_folder(self, path: StrPath) -> Future[bool]:
        return self._call("create_folder", bool, path=encode(path))

    def rename(self, path: StrPath, to: StrPath) -> Future[None]:
        return self._call("rename", ignore_result, path=encode(path), to=encode(to))

    def remove(self, path: StrPath) -> Future[None]:
        return self._call("remove", ignore_result, path=encode(path))

    def open(self, path: StrPath) -> Future[FileCalls]:
        return self._call("open", self._to_file, path=encode(path))

    def create(self, path: StrPath) -> Future[FileCalls]:
        return self._call("create", self._to_file, path=encode(path))

    def _to_file(self, handle: int) -> FileCalls:
        return FileCalls(self._bridge, handle)

    def watch(self, path: StrPath, recursive: bool) -> Future[WatcherCalls]:
        return self._call(
            "watch",
            lambda handle: WatcherCalls(self._bridge, handle),
            path=encode(path),
            recursive=recursive,
        )

    def diff(self) -> Future[Diff]:
        return self._call("diff", parse_diff)

    def apply(
        self, diff: Diff | None, paths: Sequence[StrPath] | None, flagged: bool
    ) -> Future[Applied]:
        # To the bridge, no paths means every change, which a caller's empty list does not mean.
        if paths is not None and not paths:
            raise ValueError("paths is empty; leave it out to apply every change")
        encoded_paths = [encode(path) for path in to_strings("paths", paths or [])]
        diff_id = diff.id if diff else None
        return self._call("apply", parse_applied, id=diff_id, paths=encoded_paths, flagged=flagged)

    def checkpoint(self, name: str) -> Future[None]:
        return self._call("checkpoint", ignore_result, name=name)

    def rewind(self, name: str) -> Future[None]:
        return self._call("rewind", ignore_result, name=name)

    def fork(self) -> "Future[SandboxCalls]":
        return self._call("fork", lambda started: SandboxCalls(self._bridge, started))

    def events(self, skip: int) -> Future[list[Event]]:
        return self._call("events", parse_events, skip=skip)

    def questions(self) -> Future[list[Question]]:
        return self._call("questions", parse_questions)

    def approve(self, id: str) -> Future[None]:
        return self._call("approve", ignore_result, id=id)

    def deny(self, id: str) -> Future[None]:
        return self._call("deny", ignore_result, id=id)

    def published(self, port: int) -> Future[int | None]:
        return self._call("published", lambda host_port: host_port, port=port)

    def close(self) -> Future[bool]:
        """Stop the sandbox, and say whether it is kept. A second call gives the same answer."""
        return self._end_once("close")

    def discard(self) -> Future[bool]:
        """Stop the sandbox and remove it. That is too late once it has been closed and kept."""
        if self._is_kept is not None and self._is_kept.result():
            raise StoppedError("the sandbox is closed", f"run `cofferdam discard -s {self.name}`")
        return self._end_once("discard")

    def disconnect(self) -> Future[bool]:
        """Let go of the sandbox, which closes it unless it is detached."""
        return self._end_once("release" if self.is_detached else "close")

    def _end_once(self, call: str) -> Future[bool]:
        if self._is_kept is None:
            self._is_kept = self._call(call, lambda is_kept: call == "release" or bool(is_kept))
            self._is_kept.add_done_callback(lambda _: self._bridge.release())
        return self._is_kept
