"""Converts arguments to the bridge's JSON, and its results to Python values."""

import os
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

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

StrPath = str | os.PathLike[str]


def encode(value: StrPath | bytes) -> str:
    """Write a path, an argument or some content in base64, so that it can hold any bytes."""
    return b64encode(os.fsencode(value)).decode()


def encode_content(content: str | bytes) -> str:
    """Write what goes into a file or a process in base64. Text is written as UTF-8."""
    return b64encode(content.encode() if isinstance(content, str) else content).decode()


def decode(name: str) -> str:
    """Read a path or an argument from base64."""
    return os.fsdecode(b64decode(name))


def to_strings(parameter: str, values: Sequence[StrPath]) -> list[str]:
    """Return a list argument as strings. One string is an error: it would be read as letters."""
    if isinstance(values, str):
        raise TypeError(f"{parameter} takes a list, not one string")
    return [os.fspath(value) for value in values]


def ignore_result(_: object) -> None:
    return None


def parse_chunk(result: list[Any] | None) -> Chunk | None:
    if result is None:
        return None
    stream, data = result
    return Chunk(stream, b64decode(data))


def parse_output(result: dict[str, Any]) -> Output:
    return Output(
        status=result["status"],
        stdout_bytes=b64decode(result["stdout"]),
        stderr_bytes=b64decode(result["stderr"]),
        truncated=result["truncated"],
        timed_out=result["timed_out"],
        notes=result["notes"],
    )


def parse_processes(result: list[dict[str, Any]]) -> list[ProcessInfo]:
    return [
        ProcessInfo(
            id=each["id"],
            pid=each["pid"],
            arguments=[decode(word) for word in each["arguments"]],
            cwd=decode(each["cwd"]),
            tag=each["tag"],
            terminal=each["terminal"],
            background=each["background"],
            status=each["status"],
        )
        for each in result
    ]


def parse_entry(entry: dict[str, Any]) -> Entry:
    return Entry(
        name=decode(entry["name"]),
        kind=entry["kind"],
        size=entry["size"],
        mode=entry["mode"],
        modified=entry["modified"],
        target=entry["target"] and decode(entry["target"]),
    )


def parse_entries(result: list[dict[str, Any]]) -> list[Entry]:
    return [parse_entry(entry) for entry in result]


def parse_file_event(event: dict[str, Any] | None) -> FileEvent | None:
    return None if event is None else FileEvent(event["kind"], decode(event["path"]))


def parse_change(change: dict[str, Any]) -> Change:
    path = change["path"]
    # A path that is not UTF-8 comes as a list of bytes.
    if not isinstance(path, str):
        path = os.fsdecode(bytes(path))
    return Change(path, change["status"], change["flags"])


def parse_diff(result: dict[str, Any]) -> Diff:
    return Diff(
        id=result["id"],
        changes=[parse_change(change) for change in result["changes"]],
        patch=b64decode(result["patch"]).decode(errors="replace"),
        truncated=result["truncated"],
        commits=result["commits"],
    )


def parse_applied(result: dict[str, Any]) -> Applied:
    return Applied(**result)


def parse_events(records: list[dict[str, Any]]) -> list[Event]:
    events = []
    for record in records:
        time = record.pop("time")
        kind = record.pop("event")
        events.append(Event(time, kind, fields=record))
    return events


def parse_questions(result: list[dict[str, Any]]) -> list[Question]:
    return [Question(each["id"], each["request"], each["process"]) for each in result]
