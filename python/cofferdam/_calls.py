"""Every call, as a future. The two public classes differ only in how they wait."""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from ._bridge import Bridge
from ._values import Applied, Change, Chunk, CofferdamError, Diff, Entry, Event, Output

T = TypeVar("T")
StrPath = str | os.PathLike[str]
Command = str | Sequence[StrPath]
MAX_OUTPUT = 16 << 20


def encode(value: StrPath | bytes) -> str:
    return b64encode(os.fsencode(value)).decode()


def nothing(_: object) -> None:
    return None


def as_toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def as_list(name: str, values: Sequence[StrPath]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"{name} takes a list, not one string")
    return [os.fspath(value) for value in values]


def diff_of(result: dict[str, Any]) -> Diff:
    def path(raw: str | list[int]) -> str:
        return raw if isinstance(raw, str) else os.fsdecode(bytes(raw))

    changes = [
        Change(path(each["path"]), each["status"], each["flags"]) for each in result["changes"]
    ]
    patch = b64decode(result["patch"]).decode(errors="replace")
    return Diff(result["id"], changes, patch, result["truncated"], result["commits"])


def output_of(result: dict[str, Any]) -> Output:
    streams = b64decode(result["stdout"]), b64decode(result["stderr"])
    return Output(
        result["status"], *streams, result["truncated"], result["timed_out"], result["notes"]
    )


@dataclass
class ProcessCalls:
    bridge: Bridge
    handle: int
    ended: Future[Output] | None = None

    def next(self) -> Future[Chunk | None]:
        return self.bridge.call(
            self.handle, "next", lambda pair: pair and Chunk(pair[0], b64decode(pair[1]))
        )

    def wait(self) -> Future[Output]:
        self.ended = self.ended or self.bridge.call(self.handle, "wait", output_of)
        return self.ended

    def kill(self) -> None:
        self.bridge.call(self.handle, "kill", nothing)


class Calls:
    def __init__(self, bridge: Bridge, started: dict[str, Any]) -> None:
        bridge.hold()
        self.bridge = bridge
        self.handle: int = started["handle"]
        self.name: str = started["name"]
        self.notices: list[str] = started["notices"]
        self.closed: Future[bool] | None = None

    def call(self, name: str, convert: Callable[[Any], T], /, **arguments: object) -> Future[T]:
        return self.bridge.call(self.handle, name, convert, **arguments)

    def spawn(
        self,
        command: Command,
        cwd: StrPath,
        env: Mapping[str, str] | None,
        input: str | bytes | None,
        timeout: float | None,
        max_output: int,
    ) -> Future[ProcessCalls]:
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return self.call(
            "spawn",
            lambda handle: ProcessCalls(self.bridge, handle),
            arguments=[encode(word) for word in words],
            cwd=encode(cwd),
            env=dict(env or {}),
            input=None if input is None else encode(input),
            timeout=timeout,
            max_output=max_output,
        )

    def read(self, path: StrPath) -> Future[bytes]:
        return self.call("read", b64decode, path=encode(path))

    def write(self, path: StrPath, content: str | bytes) -> Future[None]:
        data = content.encode() if isinstance(content, str) else content
        return self.call("write", nothing, path=encode(path), content=encode(data))

    def list_files(self, path: StrPath) -> Future[list[Entry]]:
        def entries(pairs: list[Any]) -> list[Entry]:
            return [Entry(os.fsdecode(b64decode(name)), kind) for name, kind in pairs]

        return self.call("list", entries, path=encode(path))

    def diff(self) -> Future[Diff]:
        return self.call("diff", diff_of)

    def apply(
        self, diff: Diff | None, paths: Sequence[StrPath] | None, flagged: bool
    ) -> Future[Applied]:
        if paths is not None and not paths:
            raise ValueError("paths is empty; leave it out to apply every change")
        named = [encode(path) for path in as_list("paths", paths or [])]
        return self.call(
            "apply",
            lambda result: Applied(**result),
            id=diff and diff.id,
            paths=named,
            flagged=flagged,
        )

    def checkpoint(self, name: str) -> Future[None]:
        return self.call("checkpoint", nothing, name=name)

    def rewind(self, name: str) -> Future[None]:
        return self.call("rewind", nothing, name=name)

    def fork(self) -> "Future[Calls]":
        return self.call("fork", lambda started: Calls(self.bridge, started))

    def events(self, skip: int) -> Future[list[Event]]:
        return self.call(
            "events",
            lambda records: [Event(each.pop("time"), each.pop("event"), each) for each in records],
            skip=skip,
        )

    def published(self, port: int) -> Future[int | None]:
        return self.call("published", lambda found: found, port=port)

    def close(self, discard: bool = False) -> Future[bool]:
        if self.closed is None:
            self.closed = self.call("discard" if discard else "close", bool)
            self.closed.add_done_callback(lambda _: self.bridge.release())
        elif discard and self.closed.result():
            raise CofferdamError("the sandbox is closed", f"run `cofferdam discard -s {self.name}`")
        return self.closed


class Described:
    """What both kinds of sandbox are given."""

    _started: Future[Calls]

    def __init__(
        self,
        path: StrPath = ".",
        *,
        allow: Sequence[str] = (),
        packages: bool = False,
        read: Sequence[StrPath] = (),
        env: Mapping[str, str] | None = None,
        config: str = "",
        name: str | None = None,
        resume: str | None = None,
        keep: bool = True,
    ) -> None:
        """Start a sandbox on the project that `path` lies in.

        `allow`, `packages`, `read` and `env` are the command's flags of those names, and `config`
        is any other setting, in TOML. `resume` names a kept sandbox to start again. With
        `keep=False` it and its forks are discarded when they are closed.
        """
        if name and resume:
            raise ValueError("give name or resume, not both")
        lines = [
            f"network.allow = {as_toml(as_list('allow', allow))}",
            f"files.read = {as_toml(as_list('read', read))}",
        ]
        lines += [
            f"env.set.{as_toml(key)} = {as_toml(value)}" for key, value in (env or {}).items()
        ]
        lines += ["packages.enabled = true"] if packages else []
        bridge = Bridge()
        bridge.hold()
        self._started = bridge.call(
            0,
            "start",
            lambda started: Calls(bridge, started),
            path=encode(path),
            config=[config, "\n".join(lines)],
            name=name or resume,
            resume=bool(resume),
            keep=keep,
        )
        self._started.add_done_callback(lambda _: bridge.release())
        self._after_start()

    def _after_start(self) -> None:
        pass

    @property
    def name(self) -> str:
        """What `cofferdam ls` calls it."""
        return self._started.result().name

    @property
    def notices(self) -> list[str]:
        """What the user should know of its start, such as a file that was left out."""
        return self._started.result().notices
