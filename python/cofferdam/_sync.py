"""The blocking API. Each call returns when its work is done."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from ._base import BaseSandbox
from ._calls import MAX_OUTPUT, Command, SandboxCalls
from ._convert import StrPath, encode
from ._handles import to_pieces
from ._sync_handles import Process, Watcher
from ._values import Applied, Diff, Entry, Event, Output, ProcessInfo, Question


class Sandbox(BaseSandbox):
    """A running sandbox, which threads can share. It stops when it is closed, or Python exits."""

    def _after_start_requested(self) -> None:
        self._started.result()

    @property
    def _calls(self) -> SandboxCalls:
        return self._started.result()

    @staticmethod
    def connect(name: str, path: StrPath = ".") -> "Sandbox":
        """Connect to a sandbox that is running on the project that `path` lies in.

        It counts as detached, so only `close` and `discard` stop it.
        """
        sandbox = Sandbox.__new__(Sandbox)
        sandbox._begin("connect", path=encode(path), name=name)
        return sandbox

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def run(
        self,
        command: Command,
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Output:
        """Run a command and wait for it to end.

        A string is run by `sh`, and a list of words with no shell. `env` adds variables, `input` is
        its standard input, and after `timeout` seconds it is killed with all that it has started. A
        stream that is longer than `max_output` bytes, or 16 MiB, loses its middle.
        """
        with self.spawn(
            command, cwd=cwd, env=env, input=input, timeout=timeout, max_output=max_output
        ) as process:
            return process.wait()

    def spawn(
        self,
        command: Command,
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
        open_input: bool = False,
        terminal: tuple[int, int] | None = None,
        background: bool = False,
        tag: str | None = None,
    ) -> Process:
        """Start a command as `run` does, but return without waiting for it.

        `open_input` keeps its input open for `Process.write`. `terminal` runs it on a terminal of
        these rows and columns, which takes input too. With `background`, it goes on without this
        program, and `attach` joins it again. `tag` is a name to find it by in `processes`.
        """
        spawned = self._calls.spawn(
            command,
            cwd,
            env,
            input,
            timeout,
            max_output,
            open_input=open_input,
            terminal=terminal,
            background=background,
            tag=tag,
        )
        return Process(spawned.result())

    def processes(self) -> list[ProcessInfo]:
        """List the commands that are running, and the last 16 background ones that have ended."""
        return self._calls.processes().result()

    def attach(self, id: int, *, replay: bool = True, max_output: int = MAX_OUTPUT) -> Process:
        """Join one of the `processes`. With `replay`, its output begins with its last MiB."""
        return Process(self._calls.attach(id, replay, max_output).result())

    def fork(self) -> "Sandbox":
        """Start a new sandbox with the same files, home and policy, but none of the processes."""
        # `__init__` is skipped, because it would start a sandbox of its own.
        fork = Sandbox.__new__(Sandbox)
        fork._started = self._calls.fork()
        fork._after_start_requested()
        return fork

    def read(self, path: StrPath) -> bytes:
        """Return a file of up to 256 MiB. A relative path starts from the working folder."""
        return self._calls.read(path).result()

    def write(self, path: StrPath, content: str | bytes) -> None:
        """Create or replace a file, and the folders above it."""
        self._calls.write(path, content).result()

    def read_stream(self, path: StrPath) -> Iterator[bytes]:
        """Read a file of any size, a piece at a time."""
        file = self._calls.open(path).result()
        try:
            while piece := file.read_piece().result():
                yield piece
        finally:
            file.release()

    def write_stream(self, path: StrPath, source: Iterable[bytes] | BinaryIO) -> None:
        """Work like `write`, for content of any size from a binary file or in pieces."""
        pieces = to_pieces(source)
        file = self._calls.create(path).result()
        try:
            for piece in pieces:
                file.write_piece(piece).result()
            file.finish().result()
        finally:
            file.release()

    def list_files(self, path: StrPath = ".") -> list[Entry]:
        """List a folder's entries, sorted by name."""
        return self._calls.list_files(path).result()

    def stat(self, path: StrPath) -> Entry:
        """Describe a file, folder or link. A link is not followed."""
        return self._calls.stat(path).result()

    def create_folder(self, path: StrPath) -> bool:
        """Create a folder, and those above it. Return `False` if it was there already."""
        return self._calls.create_folder(path).result()

    def rename(self, path: StrPath, to: StrPath) -> None:
        """Move a file, folder or link, and create the folders above `to`."""
        self._calls.rename(path, to).result()

    def remove(self, path: StrPath) -> None:
        """Remove a file or link, or a folder with all that it holds."""
        self._calls.remove(path).result()

    def watch(self, path: StrPath = ".", *, recursive: bool = False) -> Watcher:
        """Follow the changes in a folder from now on, and with `recursive` beneath it too."""
        return Watcher(self._calls.watch(path, recursive).result())

    def diff(self) -> Diff:
        """Return the changes that the sandbox has made to the project so far."""
        return self._calls.diff().result()

    def apply(
        self,
        diff: Diff | None = None,
        *,
        paths: Sequence[StrPath] | None = None,
        flagged: bool = False,
    ) -> Applied:
        """Write the sandbox's changes to the real project.

        With `diff`, fail if the sandbox has changed anything since that diff. `paths` applies only
        some files and folders. A flagged change is held back, unless `paths` names that file or
        `flagged` is true.
        """
        return self._calls.apply(diff, paths, flagged).result()

    def checkpoint(self, name: str) -> None:
        """Save the sandbox's copy of the project under a name, for `rewind`."""
        self._calls.checkpoint(name).result()

    def rewind(self, name: str) -> None:
        """End every process, and take the sandbox's copy of the project back to a checkpoint."""
        self._calls.rewind(name).result()

    def events(self, skip: int = 0) -> list[Event]:
        """Return the sandbox's log so far, without its first `skip` records."""
        return self._calls.events(skip).result()

    def questions(self) -> list[Question]:
        """List the requests and actions that wait for approval."""
        return self._calls.questions().result()

    def approve(self, id: str) -> None:
        """Let the request or action with this id go ahead, once. Fail if it no longer waits."""
        self._calls.approve(id).result()

    def deny(self, id: str) -> None:
        """Refuse the request or action with this id. Fail if it no longer waits."""
        self._calls.deny(id).result()

    def published(self, port: int) -> int | None:
        """Return the port of the host's localhost that leads to `port`, if that is published."""
        return self._calls.published(port).result()

    def is_running(self) -> bool:
        """Say whether the sandbox can be used. A limit or another program may have stopped it."""
        return self._calls.is_running().result()

    def disconnect(self) -> None:
        """Let go of the sandbox, as leaving a `with` block does. It stops unless detached."""
        self._calls.disconnect().result()

    def close(self) -> bool:
        """Stop the sandbox. Return whether it is kept, because it has a name or changes."""
        return self._calls.close().result()

    def discard(self) -> None:
        """Stop the sandbox, and throw away the changes that were not applied."""
        self._calls.discard().result()
