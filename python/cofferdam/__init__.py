"""Run commands on a private copy of a project. Nothing they do is real until it is applied.

Output, paths and patches come from inside, and are not trusted.
"""

from ._async import AsyncProcess, AsyncSandbox
from ._sync import Process, Sandbox
from ._values import Applied, Change, Chunk, CofferdamError, Diff, Entry, Event, Output

__all__ = [
    "Applied",
    "AsyncProcess",
    "AsyncSandbox",
    "Change",
    "Chunk",
    "CofferdamError",
    "Diff",
    "Entry",
    "Event",
    "Output",
    "Process",
    "Sandbox",
]
