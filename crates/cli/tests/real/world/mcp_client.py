"""Drives `cofferdam mcp`, and a wrapped server, with the official client."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client


@asynccontextmanager
async def connect(*arguments):
    server = StdioServerParameters(command="cofferdam", args=list(arguments), env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, fails=False, **arguments):
            result = await session.call_tool(tool, arguments)
            assert bool(result.is_error) == fails, result
            return result.content[0].text

        yield call, (await session.list_tools()).tools


async def own():
    async with connect("mcp", "--name", "served") as (call, tools):
        print(*sorted(tool.name for tool in tools))
        assert all(
            tool.description and "sandbox" in tool.input_schema["properties"] for tool in tools
        )
        assert await call("run", command="cat README; exit 2") == "one\ntwo\nthree\n[exit status 2]"
        flood = await call("run", command="yes", timeout=1)
        assert len(flood) < 31_000 and "bytes left out" in flood and "ran out of time" in flood
        assert "--allow evil.test or --web]" in await call(
            "run", command="curl -so /dev/null http://evil.test"
        )

        assert (
            await call("run", command="echo up; touch /tmp/up; sleep 1000", background=True)
            == "Started process 1."
        )
        await call("run", command="until test -e /tmp/up; do sleep 0.02; done")
        assert await call("process_output", process=1, wait=1) == "up\n[still running]"
        assert await call("kill", process=1) == "[exit status 137]"
        await call("kill", fails=True, process=1)

        await call("write_file", path="new/a.txt", content="a a\nb\nc\n")
        assert "2 times" in await call("edit_file", fails=True, path="new/a.txt", old="a", new="x")
        await call("edit_file", path="new/a.txt", old="b", new="edited")
        assert await call("read_file", path="new/a.txt", line=2, lines=1) == "edited\n"
        assert "new/\n" in await call("list_files")
        await call("run", command="ln -s ~/secret link; seq 100000 >/tmp/long")
        assert "it goes on at line" in await call("read_file", path="/tmp/long")
        for path in ["link", "../secret", str(Path.home() / "secret")]:
            assert "No such file" in await call("read_file", fails=True, path=path)
        await call("run", command="rm link")

        await call("checkpoint", name="good")
        await call("run", command="rm -r new")
        assert await call("diff") == "No changes."
        await call("rewind", name="good")
        fork = await call("fork")
        await call("run", command="rm -r new", sandbox=fork)
        assert "+edited" in await call("diff")
        await call("run", fails=True, command="true", sandbox="private")
        await call("run", fails=True, command="true", allow=["evil.test"])
        await call("apply", fails=True)


async def joined():
    async with connect("mcp", "-s", "box") as (call, _):
        assert "24 80" in await call("run", command="stty size", terminal=True)
        await call("run", command="read _; stty size", terminal=True, background=True)
        await call("run", command="cat >/tmp/typed", open_input=True, background=True)
        await call("run", command="exec sleep 1000", background=True)
        assert "2 [running] cat >/tmp/typed\n" in await call("list_processes")
        await call("resize_terminal", process=1, rows=50, columns=132)
        await call("process_input", process=1, text="\n")
        assert "50 132" in await call("process_output", process=1, wait=100)
        await call("process_input", process=2, text="some text", close=True)
        assert await call("process_output", process=2, wait=100) == "[exit status 0]"
        assert "not open" in await call("process_input", fails=True, process=3, text="a")
        await call("kill", process=3, signal=15)
        assert await call("process_output", process=3, wait=100) == "[exit status 143]"

        assert "Watching" in await call("watch_files", path="src")
        assert await call("watch_files", path="src") == "No changes."
        await call("create_folder", path="src/a")
        assert await call("watch_files", path="src", wait=100) == "created a\n"
        await call("watch_files", path="src", stop=True)
        await call("move_file", path="README", to="src/a/b")
        assert (await call("stat_file", path="src/a/b")).startswith("file, 14 bytes, mode 644")
        await call("remove_file", path="src/a")
        assert "No such file" in await call("stat_file", fails=True, path="src/a")
        await call("run", command="echo first >/tmp/large; truncate -s 300M /tmp/large")
        assert await call("read_file", path="/tmp/large", lines=1) == "first\n"


async def wrapped():
    server = os.path.expanduser("~/notes.py")
    async with connect(
        "run",
        "--name",
        "wrapped",
        "--read",
        server,
        "--read",
        sys.prefix,
        "--",
        sys.executable,
        server,
    ) as (call, _):
        assert await call("write_note", path="note.txt") == "written"
        await call("read_note", fails=True, path="~/secret")


asyncio.run({"own": own, "joined": joined, "wrapped": wrapped}[sys.argv[1]]())
