"""The API for asyncio. Each method does what its namesake in `Sandbox` does."""

from asyncio import to_thread, wrap_future
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence
from typing import BinaryIO

from ._async_handles import AsyncProcess, AsyncWatcher, take
from ._base import BaseSandbox
from ._calls import MAX_OUTPUT, Command, SandboxCalls
from ._convert import StrPath, encode
from ._handles import Handle, ProcessCalls, to_pieces
from ._values import Applied, Diff, Entry, Event, Output, ProcessInfo, Question


def _abandon(process: ProcessCalls) -> None:
    """Kill a command whose caller was cancelled while it was starting."""
    process.kill()
    process.wait()


async def _from_async(source: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    async for part in source:
        for piece in to_pieces([part]):
            yield piece


async def _from_blocking(pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
    remaining = iter(pieces)
    while piece := await to_thread(next, remaining, b""):
        yield piece


class AsyncSandbox(BaseSandbox):
    """A sandbox for asyncio.

    It starts in the background. `async with` waits for the start, and so does every call.
    """

    async def _calls(self) -> SandboxCalls:
        return await wrap_future(self._started)

    @staticmethod
    async def connect(name: str, path: StrPath = ".") -> "AsyncSandbox":
        sandbox = AsyncSandbox.__new__(AsyncSandbox)
        sandbox._begin("connect", path=encode(path), name=name)
        return await sandbox.__aenter__()

    async def __aenter__(self) -> "AsyncSandbox":
        await self._calls()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disconnect()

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
        """Run a command and wait for it to end. Cancelling the call kills the command."""
        process = await self.spawn(
            command, cwd=cwd, env=env, input=input, timeout=timeout, max_output=max_output
        )
        async with process:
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
        open_input: bool = False,
        terminal: tuple[int, int] | None = None,
        background: bool = False,
        tag: str | None = None,
    ) -> AsyncProcess:
        calls = await self._calls()
        spawned = calls.spawn(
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
        return AsyncProcess(await take(spawned, _abandon))

    async def processes(self) -> list[ProcessInfo]:
        calls = await self._calls()
        return await wrap_future(calls.processes())

    async def attach(
        self, id: int, *, replay: bool = True, max_output: int = MAX_OUTPUT
    ) -> AsyncProcess:
        calls = await self._calls()
        return AsyncProcess(await take(calls.attach(id, replay, max_output), Handle.release))

    async def fork(self) -> "AsyncSandbox":
        # `__init__` is skipped, because it would start a sandbox of its own.
        fork = AsyncSandbox.__new__(AsyncSandbox)
        calls = await self._calls()
        fork._started = calls.fork()
        return await fork.__aenter__()

    async def read(self, path: StrPath) -> bytes:
        calls = await self._calls()
        return await wrap_future(calls.read(path))

    async def write(self, path: StrPath, content: str | bytes) -> None:
        calls = await self._calls()
        await wrap_future(calls.write(path, content))

    async def read_stream(self, path: StrPath) -> AsyncIterator[bytes]:
        calls = await self._calls()
        file = await take(calls.open(path), Handle.release)
        try:
            while piece := await wrap_future(file.read_piece()):
                yield piece
        finally:
            file.release()

    async def write_stream(
        self, path: StrPath, source: AsyncIterable[bytes] | Iterable[bytes] | BinaryIO
    ) -> None:
        if isinstance(source, AsyncIterable):
            pieces = _from_async(source)
        else:
            pieces = _from_blocking(to_pieces(source))
        calls = await self._calls()
        file = await take(calls.create(path), Handle.release)
        try:
            async for piece in pieces:
                await wrap_future(file.write_piece(piece))
            await wrap_future(file.finish())
        finally:
            file.release()

    async def list_files(self, path: StrPath = ".") -> list[Entry]:
        calls = await self._calls()
        return await wrap_future(calls.list_files(path))

    async def stat(self, path: StrPath) -> Entry:
        calls = await self._calls()
        return await wrap_future(calls.stat(path))

    async def create_folder(self, path: StrPath) -> bool:
        calls = await self._calls()
        return await wrap_future(calls.create_folder(path))

    async def rename(self, path: StrPath, to: StrPath) -> None:
        calls = await self._calls()
        await wrap_future(calls.rename(path, to))

    async def remove(self, path: StrPath) -> None:
        calls = await self._calls()
        await wrap_future(calls.remove(path))

    async def watch(self, path: StrPath = ".", *, recursive: bool = False) -> AsyncWatcher:
        calls = await self._calls()
        return AsyncWatcher(await take(calls.watch(path, recursive), Handle.release))

    async def diff(self) -> Diff:
        calls = await self._calls()
        return await wrap_future(calls.diff())

    async def apply(
        self,
        diff: Diff | None = None,
        *,
        paths: Sequence[StrPath] | None = None,
        flagged: bool = False,
    ) -> Applied:
        calls = await self._calls()
        return await wrap_future(calls.apply(diff, paths, flagged))

    async def checkpoint(self, name: str) -> None:
        calls = await self._calls()
        await wrap_future(calls.checkpoint(name))

    async def rewind(self, name: str) -> None:
        calls = await self._calls()
        await wrap_future(calls.rewind(name))

    async def events(self, skip: int = 0) -> list[Event]:
        calls = await self._calls()
        return await wrap_future(calls.events(skip))

    async def questions(self) -> list[Question]:
        calls = await self._calls()
        return await wrap_future(calls.questions())

    async def approve(self, id: str) -> None:
        calls = await self._calls()
        await wrap_future(calls.approve(id))

    async def deny(self, id: str) -> None:
        calls = await self._calls()
        await wrap_future(calls.deny(id))

    async def published(self, port: int) -> int | None:
        calls = await self._calls()
        return await wrap_future(calls.published(port))

    async def is_running(self) -> bool:
        calls = await self._calls()
        return await wrap_future(calls.is_running())

    async def disconnect(self) -> None:
        calls = await self._calls()
        await wrap_future(calls.disconnect())

    async def close(self) -> bool:
        calls = await self._calls()
        return await wrap_future(calls.close())

    async def discard(self) -> None:
        calls = await self._calls()
        await wrap_future(calls.discard())
