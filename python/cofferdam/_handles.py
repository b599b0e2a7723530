"""The calls on what a sandbox has started or opened: a process, a file or a watched folder."""

from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from io import TextIOBase
from typing import Any, BinaryIO, TypeVar

from ._bridge import Bridge
from ._convert import encode_content, ignore_result, parse_chunk, parse_file_event, parse_output
from ._values import Chunk, FileEvent, Output

T = TypeVar("T")

# The most that one call writes to a file.
PIECE_BYTES = 1 << 20


def to_pieces(source: Iterable[bytes] | BinaryIO) -> Iterator[bytes]:
    """Cut a file's new content into pieces that one call can take."""
    if isinstance(source, str | bytes | TextIOBase):
        raise TypeError("write_stream takes a binary file, or an iterable of bytes")
    # Iterating over a file would give its lines, which can have any length.
    if hasattr(source, "read"):
        return iter(lambda: source.read(PIECE_BYTES), b"")
    return (
        part[start : start + PIECE_BYTES]
        for part in source
        for start in range(0, len(part), PIECE_BYTES)
    )


class Handle:
    """Something that the bridge keeps under a number."""

    def __init__(self, bridge: Bridge, handle: int) -> None:
        self._bridge = bridge
        self._handle = handle

    def _call(
        self, name: str, parse_result: Callable[[Any], T], /, **arguments: object
    ) -> Future[T]:
        return self._bridge.call(self._handle, name, parse_result, **arguments)

    def release(self) -> Future[None]:
        """Make the bridge forget it."""
        return self._call("release", ignore_result)


class ProcessCalls(Handle):
    """The calls on one process."""

    def __init__(self, bridge: Bridge, started: dict[str, Any], *, is_owned: bool) -> None:
        """`is_owned` says whether the process ends with its handle."""
        super().__init__(bridge, started["handle"])
        self.id: int = started["id"]
        self.pid: int | None = started["pid"]
        self._is_owned = is_owned
        self._output: Future[Output] | None = None

    def next_chunk(self) -> Future[Chunk | None]:
        return self._call("next", parse_chunk)

    def wait(self) -> Future[Output]:
        # The bridge forgets a process once it has been waited for, so it is asked only once.
        if self._output is None:
            self._output = self._call("wait", parse_output)
        return self._output

    def write(self, content: str | bytes) -> Future[None]:
        return self._call("input", ignore_result, content=encode_content(content))

    def close_input(self) -> Future[None]:
        return self._call("close_input", ignore_result)

    def signal(self, number: int) -> Future[None]:
        return self._call("signal", ignore_result, number=number)

    def resize(self, rows: int, columns: int) -> Future[None]:
        return self._call("resize", ignore_result, rows=rows, columns=columns)

    def kill(self) -> Future[None]:
        return self._call("kill", ignore_result)

    def close(self) -> None:
        """Let go of the process. No reply is waited for."""
        if not self._is_owned:
            self.release()
        elif self._output is None or not self._output.done():
            self.kill()
            # This makes the bridge forget the process.
            self.wait()


class FileCalls(Handle):
    """The calls on a file that is open for reading or for writing."""

    def read_piece(self) -> Future[bytes]:
        return self._call("read_piece", b64decode)

    def write_piece(self, piece: bytes) -> Future[None]:
        return self._call("write_piece", ignore_result, content=encode_content(piece))

    def finish(self) -> Future[None]:
        return self._call("finish", ignore_result)


class WatcherCalls(Handle):
    """The calls on a watched folder."""

    def next_event(self, timeout: float | None) -> Future[FileEvent | None]:
        return self._call("next_event", parse_file_event, timeout=timeout)
