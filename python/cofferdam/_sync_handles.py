"""The processes and watchers of the blocking API."""

from collections.abc import Iterator

from ._handles import ProcessCalls, WatcherCalls
from ._values import Chunk, FileEvent, Output


class Process:
    """A running command. Iterate over it to read its output as it comes.

    The command pauses while its output is not read, and leaving a `with` block kills it. Neither is
    so if it runs in the background, or was only attached to.
    """

    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls

    @property
    def id(self) -> int:
        """The number to give to `Sandbox.attach`, or to `cofferdam attach`."""
        return self._calls.id

    @property
    def pid(self) -> int | None:
        """Its process id inside the sandbox, unless it could not be started."""
        return self._calls.pid

    def __iter__(self) -> Iterator[Chunk]:
        while chunk := self._calls.next_chunk().result():
            yield chunk

    def wait(self) -> Output:
        """Wait for the command to end, and return the output that has not been read."""
        return self._calls.wait().result()

    def write(self, content: str | bytes) -> None:
        """Write to its open input or its terminal, and wait until all of it has been taken."""
        self._calls.write(content).result()

    def close_input(self) -> None:
        """End its input. A terminal is sent Ctrl-D."""
        self._calls.close_input().result()

    def signal(self, number: int) -> None:
        """Send a signal, such as `signal.SIGTERM`, to its process group."""
        self._calls.signal(number).result()

    def resize(self, rows: int, columns: int) -> None:
        """Change the size of its terminal."""
        self._calls.resize(rows, columns).result()

    def kill(self) -> None:
        """Kill the command, and every process that it has started."""
        self._calls.kill()

    def close(self) -> None:
        """Let go of the command, as leaving a `with` block does."""
        self._calls.close()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Watcher:
    """A watched folder. Iterate over it for each change, until it is closed."""

    def __init__(self, calls: WatcherCalls) -> None:
        self._calls = calls

    def __iter__(self) -> Iterator[FileEvent]:
        while event := self.next_event():
            yield event

    def next_event(self, timeout: float | None = None) -> FileEvent | None:
        """Wait for the next change. Return `None` if `timeout` seconds pass first."""
        return self._calls.next_event(timeout).result()

    def close(self) -> None:
        """Stop watching."""
        # If the sandbox is closed, so is the watcher.
        self._calls.release().exception()

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
