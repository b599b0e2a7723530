"""The API for threads."""

from collections.abc import Iterator, Mapping, Sequence

from ._calls import MAX_OUTPUT, Calls, Command, Described, ProcessCalls, StrPath
from ._values import Applied, Chunk, Diff, Entry, Event, Output


class Process:
    """A running command. Iterate for its output; one whose output is not read waits."""

    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls

    def __iter__(self) -> Iterator[Chunk]:
        while chunk := self._calls.next().result():
            yield chunk

    def wait(self) -> Output:
        """Read the rest of its output, until it ends."""
        return self._calls.wait().result()

    def kill(self) -> None:
        """With its process group."""
        self._calls.kill()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._calls.wait()


class Sandbox(Described):
    """A running sandbox. Threads can share it. It ends when it is closed, or when Python does."""

    def _after_start(self) -> None:
        self._started.result()

    @property
    def _calls(self) -> Calls:
        return self._started.result()

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        """Run a string with `sh`, or a list of words with no shell, to its end."""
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
    ) -> Process:
        """Like `run`, but return at once."""
        return Process(self._calls.spawn(command, cwd, env, input, timeout, max_output).result())

    def fork(self) -> "Sandbox":
        """A new sandbox with the same files and policy, and none of the processes."""
        fork = Sandbox.__new__(Sandbox)
        fork._started = self._calls.fork()
        fork._after_start()
        return fork

    def read(self, path: StrPath) -> bytes:
        """A file's content. Paths are relative to the working folder."""
        return self._calls.read(path).result()

    def write(self, path: StrPath, content: str | bytes) -> None:
        """Create or replace a file, and the folders above it."""
        self._calls.write(path, content).result()

    def list_files(self, path: StrPath = ".") -> list[Entry]:
        """What a folder holds, in order of name."""
        return self._calls.list_files(path).result()

    def diff(self) -> Diff:
        """The project's changes so far."""
        return self._calls.diff().result()

    def apply(
        self,
        diff: Diff | None = None,
        *,
        paths: Sequence[StrPath] | None = None,
        flagged: bool = False,
    ) -> Applied:
        """Make the changes real. With `diff`, fail if anything has changed since it."""
        return self._calls.apply(diff, paths, flagged).result()

    def checkpoint(self, name: str) -> None:
        """Save the project's files as they are now."""
        self._calls.checkpoint(name).result()

    def rewind(self, name: str) -> None:
        """End every process, and take the project's files back to a checkpoint."""
        self._calls.rewind(name).result()

    def events(self, skip: int = 0) -> list[Event]:
        """The log so far, without its first `skip` records."""
        return self._calls.events(skip).result()

    def published(self, port: int) -> int | None:
        """The port of the host's loopback that leads to a published port."""
        return self._calls.published(port).result()

    def close(self) -> bool:
        """End every process. True if it is kept: it has a name, or changes that wait."""
        return self._calls.close().result()

    def discard(self) -> None:
        """Close it, and remove all that it changed."""
        self._calls.close(discard=True).result()
