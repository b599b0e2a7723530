"""The processes and watchers for asyncio. Each method does what its blocking namesake does."""

from asyncio import CancelledError, wait_for, wrap_future
from asyncio import TimeoutError as AsyncTimeoutError
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from ._errors import StoppedError
from ._handles import ProcessCalls, WatcherCalls
from ._values import Chunk, FileEvent, Output

T = TypeVar("T")


async def take(opening: Future[T], undo: Callable[[T], object]) -> T:
    """Wait for a call that starts or opens something. If the wait is cancelled, undo the call."""
    try:
        return await wrap_future(opening)
    except CancelledError:
        opening.add_done_callback(lambda done: done.exception() or undo(done.result()))
        raise


class Reading(Generic[T]):
    """Reads from a stream. If a read is cancelled, the next one gets its result."""

    def __init__(self) -> None:
        self._pending: Future[T] | None = None

    async def next(self, ask: Callable[[], Future[T]]) -> T:
        if self._pending is None:
            self._pending = ask()
        result = await wrap_future(self._pending)
        self._pending = None
        return result


class AsyncProcess:
    """A running command. Use `async for` to read its output as it comes."""

    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls
        self._chunks: Reading[Chunk | None] = Reading()

    @property
    def id(self) -> int:
        return self._calls.id

    @property
    def pid(self) -> int | None:
        return self._calls.pid

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        while chunk := await self._chunks.next(self._calls.next_chunk):
            yield chunk

    async def wait(self) -> Output:
        return await wrap_future(self._calls.wait())

    async def write(self, content: str | bytes) -> None:
        await wrap_future(self._calls.write(content))

    async def close_input(self) -> None:
        await wrap_future(self._calls.close_input())

    async def signal(self, number: int) -> None:
        await wrap_future(self._calls.signal(number))

    async def resize(self, rows: int, columns: int) -> None:
        await wrap_future(self._calls.resize(rows, columns))

    def kill(self) -> None:
        self._calls.kill()

    def close(self) -> None:
        self._calls.close()

    async def __aenter__(self) -> "AsyncProcess":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class AsyncWatcher:
    """A watched folder. Use `async for` to get each change, until it is closed."""

    def __init__(self, calls: WatcherCalls) -> None:
        self._calls = calls
        self._events: Reading[FileEvent | None] = Reading()

    async def __aiter__(self) -> AsyncIterator[FileEvent]:
        while event := await self.next_event():
            yield event

    async def next_event(self, timeout: float | None = None) -> FileEvent | None:
        # The time is kept here, since a read that was cancelled may still be waiting.
        with suppress(AsyncTimeoutError):
            return await wait_for(self._events.next(lambda: self._calls.next_event(None)), timeout)
        return None

    async def close(self) -> None:
        with suppress(StoppedError):
            await wrap_future(self._calls.release())

    async def __aenter__(self) -> "AsyncWatcher":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
