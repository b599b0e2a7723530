"""What calls return. Fields may be added, and none is removed or changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


class CofferdamError(Exception):
    """cofferdam could not do it. A command that fails is no error."""

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(f"{cause}; {hint}" if hint else cause)
        self.cause = cause
        self.hint = hint


@dataclass(frozen=True)
class Output:
    """How a command ended. Its streams hold what was not read as chunks."""

    status: int
    """As a shell would report it, or 124 if it ran out of time."""
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool
    """Whether a stream lost its middle to `max_output`."""
    timed_out: bool
    notes: list[str]
    """What the sandbox refused meanwhile, and which limits were hit."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Chunk:
    """A piece of output, as it came. It may end within a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Literal["file", "folder", "link"]


@dataclass(frozen=True)
class Change:
    path: str
    """Relative to the project."""
    status: Literal["added", "changed", "deleted", "renamed", "replaced", "mode"]
    flags: list[str]
    """Why a person should look at it. A flagged change is held back."""


@dataclass(frozen=True)
class Diff:
    """The project's changes, without the files that git ignores."""

    id: str
    changes: list[Change]
    patch: str
    """In git's format. Bytes that are not UTF-8 are replaced."""
    truncated: bool
    commits: list[str]


@dataclass(frozen=True)
class Applied:
    changes: int
    held: list[str]
    """What stays in the sandbox, each as `PATH: REASON`."""
    conflicts: list[str]
    """With the user's own edits. If there are any, nothing was applied."""


@dataclass(frozen=True)
class Event:
    """One record of the log, as `cofferdam log --json` prints it."""

    time: str
    kind: str
    fields: Mapping[str, Any]
