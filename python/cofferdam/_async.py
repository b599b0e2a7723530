"""The API for asyncio. Each method does what its namesake in `Sandbox` or `Process` does."""

from asyncio import CancelledError, wrap_future
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future

from ._calls import MAX_OUTPUT, Calls, Command, Described, ProcessCalls, StrPath
from ._values import Applied, Chunk, Diff, Entry, Event, Output


class AsyncProcess:
    def __init__(self, calls: ProcessCalls) -> None:
        self._calls = calls

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        while chunk := await wrap_future(self._calls.next()):
            yield chunk

    async def wait(self) -> Output:
        return await wrap_future(self._calls.wait())

    def kill(self) -> None:
        self._calls.kill()

    async def __aenter__(self) -> "AsyncProcess":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()
        self._calls.wait()


def _kill_when_started(spawned: Future[ProcessCalls]) -> None:
    if not spawned.exception():
        spawned.result().kill()


class AsyncSandbox(Described):
    """It starts in the background. `async with` waits for that, and so does every call."""

    async def _calls(self) -> Calls:
        return await wrap_future(self._started)

    async def __aenter__(self) -> "AsyncSandbox":
        await self._calls()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def run(
        self,
        command: Command,
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Output:
        """Cancelling it kills the command."""
        async with await self.spawn(
            command, cwd=cwd, env=env, input=input, timeout=timeout, max_output=max_output
        ) as process:
            return await process.wait()

    async def spawn(
        self,
        command: Command,
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> AsyncProcess:
        spawned = (await self._calls()).spawn(command, cwd, env, input, timeout, max_output)
        try:
            return AsyncProcess(await wrap_future(spawned))
        except CancelledError:
            spawned.add_done_callback(_kill_when_started)
            raise

    async def fork(self) -> "AsyncSandbox":
        fork = AsyncSandbox.__new__(AsyncSandbox)
        fork._started = (await self._calls()).fork()
        return await fork.__aenter__()

    async def read(self, path: StrPath) -> bytes:
        return await wrap_future((await self._calls()).read(path))

    async def write(self, path: StrPath, content: str | bytes) -> None:
        await wrap_future((await self._calls()).write(path, content))

    async def list_files(self, path: StrPath = ".") -> list[Entry]:
        return await wrap_future((await self._calls()).list_files(path))

    async def diff(self) -> Diff:
        return await wrap_future((await self._calls()).diff())

    async def apply(
        self,
        diff: Diff | None = None,
        *,
        paths: Sequence[StrPath] | None = None,
        flagged: bool = False,
    ) -> Applied:
        return await wrap_future((await self._calls()).apply(diff, paths, flagged))

    async def checkpoint(self, name: str) -> None:
        await wrap_future((await self._calls()).checkpoint(name))

    async def rewind(self, name: str) -> None:
        await wrap_future((await self._calls()).rewind(name))

    async def events(self, skip: int = 0) -> list[Event]:
        return await wrap_future((await self._calls()).events(skip))

    async def published(self, port: int) -> int | None:
        return await wrap_future((await self._calls()).published(port))

    async def close(self) -> bool:
        return await wrap_future((await self._calls()).close())

    async def discard(self) -> None:
        await wrap_future((await self._calls()).close(discard=True))
