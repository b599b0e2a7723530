"""Run commands in a sandbox, on a private copy of a project.

The real project does not change until the sandbox's changes are applied. Output, paths and patches
come from inside the sandbox, so do not trust them.
"""

from ._async import AsyncSandbox
from ._async_handles import AsyncProcess, AsyncWatcher
from ._errors import (
    AlreadyExistsError,
    CofferdamError,
    IsFolderError,
    NotFolderError,
    NotFoundError,
    OutOfSpaceError,
    PermissionDeniedError,
    StoppedError,
    TimedOutError,
    TooLargeError,
)
from ._sync import Sandbox
from ._sync_handles import Process, Watcher
from ._values import (
    Applied,
    Change,
    Chunk,
    Diff,
    Entry,
    Event,
    FileEvent,
    Output,
    ProcessInfo,
    Question,
)

__all__ = [
    "AlreadyExistsError",
    "Applied",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncWatcher",
    "Change",
    "Chunk",
    "CofferdamError",
    "Diff",
    "Entry",
    "Event",
    "FileEvent",
    "IsFolderError",
    "NotFolderError",
    "NotFoundError",
    "OutOfSpaceError",
    "Output",
    "PermissionDeniedError",
    "Process",
    "ProcessInfo",
    "Question",
    "Sandbox",
    "StoppedError",
    "TimedOutError",
    "TooLargeError",
    "Watcher",
]
