"""The values that calls return. Fields may be added, but are never removed or changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Output:
    """How a command ended, with the output that was not already read as chunks."""

    status: int
    """The exit status as a shell would report it, or 124 if the command ran out of time."""
    stdout_bytes: bytes
    """Its standard output, exactly as it was written."""
    stderr_bytes: bytes
    """Its standard error, exactly as it was written."""
    truncated: bool
    """Whether a stream was longer than `max_output`, so that its middle is missing. It is also
    true if some output of a background command was no longer kept when it came to be read."""
    timed_out: bool
    """Whether the command was killed because it ran out of time."""
    notes: list[str]
    """What the sandbox refused while the command ran, and which limits were hit."""

    @property
    def ok(self) -> bool:
        """Whether the command succeeded."""
        return self.status == 0

    @property
    def stdout(self) -> str:
        """Its standard output as text. Bytes that are not UTF-8 are replaced."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """Its standard error as text. Bytes that are not UTF-8 are replaced."""
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Chunk:
    """A piece of a command's output, as it arrived."""

    stream: Literal["stdout", "stderr"]
    """The stream that it was written to."""
    data: bytes
    """The bytes. They may end in the middle of a character."""


@dataclass(frozen=True)
class Entry:
    """One file, folder or link. Two entries are equal if their names and kinds are."""

    name: str
    """Its name, without the folder's path."""
    kind: Literal["file", "folder", "link"]
    """What it is. A link is not followed."""
    size: int = field(default=0, compare=False)
    """Its size in bytes."""
    mode: int = field(default=0, compare=False)
    """Its permissions, such as `0o644`."""
    modified: float = field(default=0.0, compare=False)
    """When its content last changed, in seconds since 1970."""
    target: str | None = field(default=None, compare=False)
    """Where it leads, if it is a link."""


@dataclass(frozen=True)
class FileEvent:
    """A change in a watched folder."""

    kind: Literal["created", "modified", "removed", "renamed", "attributes"]
    """What happened. A move is `renamed` at the old path, and `created` at the new one."""
    path: str
    """The path that it happened to, relative to the watched folder."""


@dataclass(frozen=True)
class ProcessInfo:
    """What is known of a command that a program has started."""

    id: int
    """The number to give to `attach`."""
    pid: int | None
    """Its process id inside the sandbox, if it has started."""
    arguments: list[str]
    """The program and its arguments."""
    cwd: str
    """The folder in which it started."""
    tag: str | None
    """The tag that it was given."""
    terminal: bool
    """Whether it runs on a terminal."""
    background: bool
    """Whether it goes on without the program that started it."""
    status: int | None
    """Its exit status, or `None` while it runs."""


@dataclass(frozen=True)
class Change:
    """One file, folder or link that the sandbox has changed."""

    path: str
    """Its path, relative to the project."""
    status: Literal["added", "changed", "deleted", "renamed", "replaced", "mode"]
    """What happened to it."""
    flags: list[str]
    """The reasons why a person should look at it. `apply` holds a flagged change back."""


@dataclass(frozen=True)
class Diff:
    """The sandbox's changes to the project, without the files that git ignores."""

    id: str
    """A hash of exactly these changes, by which `apply` notices any later ones."""
    changes: list[Change]
    """The changed files."""
    patch: str
    """The changes in git's format. Bytes that are not UTF-8 are replaced."""
    truncated: bool
    """Whether the patch was too long to be given whole."""
    commits: list[str]
    """The subject of each new commit."""


@dataclass(frozen=True)
class Applied:
    """What `apply` did."""

    changes: int
    """How many changes were written to the project."""
    held: list[str]
    """The changes that stay in the sandbox, each as `PATH: REASON`."""
    conflicts: list[str]
    """The conflicts with the user's own edits. If there are any, nothing was applied."""


@dataclass(frozen=True)
class Event:
    """One record of the sandbox's log, as `cofferdam log --json` prints it."""

    time: str
    """When it happened, in RFC 3339 format."""
    kind: str
    """What happened, such as `request` or `refused`."""
    fields: Mapping[str, Any]
    """The record's other fields, which depend on its kind."""


@dataclass(frozen=True)
class Question:
    """A request or an action that waits for approval."""

    id: str
    """The id to give to `approve` or `deny`."""
    request: str
    """What it asks for, such as `POST https://example.com/issues`. The sandbox chose this text."""
    process: str | None
    """The process that made the request, if that is known."""
