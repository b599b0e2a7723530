"""Uses the installed package as a program would. The project holds the world's sample.

`typescript/test/api.ts` has the same scenarios. Each one that passes prints its name. With no
arguments, all but the large ones run.
"""

import asyncio
import errno
import hashlib
import io
import os
import resource
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import cofferdam
from cofferdam import (
    AlreadyExistsError,
    AsyncSandbox,
    CofferdamError,
    Entry,
    FileEvent,
    NotFoundError,
    Sandbox,
    StoppedError,
    TooLargeError,
)

SCENARIOS = {}
MIB = 1 << 20


def scenario(function):
    SCENARIOS[function.__name__] = function


def fails(words, call, *arguments, kind=CofferdamError, **named):
    try:
        call(*arguments, **named)
    except CofferdamError as error:
        assert words in str(error) and isinstance(error, kind), repr(error)
        return error
    raise AssertionError(f"no error: {words}")


def command_line(*words):
    return subprocess.run([os.environ["COMMAND"], *words], capture_output=True, text=True).stdout


def read_until(process, words):
    seen = b""
    for chunk in process:
        seen += chunk.data
        if words in seen:
            return seen
    raise AssertionError(f"{words} is not in {seen}")


def until(test):
    return f"until {test}; do sleep 0.02; done"


@scenario
def mistakes_in_the_options_are_explained():
    fails("is not a network rule", Sandbox, allow=["a*.test"])
    fails("unknown key `memroy`", Sandbox, config="limits.memroy = 1")
    fails("cannot find", Sandbox, "/no/such/folder", kind=NotFoundError)


@scenario
def commands_take_input_and_give_bounded_output():
    with Sandbox(".", allow=["docs.test"], env={"A": 'é"\n'}) as box:
        script = 'printf %s "$A$B"; pwd >&2; cat; exit 3'
        output = box.run(script, cwd="src", env={"B": "b"}, input=b"\xff" * 3 * MIB)
        assert (output.status, output.ok) == (3, False) and output.stderr.endswith("/src\n")
        assert output.stdout_bytes == 'é"\nb'.encode() + b"\xff" * 3 * MIB and not output.truncated
        assert box.run(["curl", "-fs", "http://docs.test"]).ok
        assert "--allow evil.test" in box.run("curl -s http://evil.test").notes[0]
        assert box.run(["no-such-program"]).status == 127
        flood = box.run("echo first; head -c 1M /dev/zero; echo last", max_output=1000)
        assert flood.ok and flood.truncated and len(flood.stdout) < 1100
        assert flood.stdout.startswith("first") and flood.stdout.endswith("last\n")
        refused = [event for event in box.events() if event.kind == "refused"]
        assert refused[0].fields["host"] == "evil.test"
        assert len(box.events(2)) == len(box.events()) - 2
    fails("closed", box.run, "true", kind=StoppedError)


@scenario
def a_timeout_or_a_kill_ends_every_child():
    with Sandbox() as box:
        children = "setsid sleep 981 & (setsid sleep 981 &); timeout 999 sleep 981 &"
        all_up = until("test $(pgrep -cxf 'sleep 981') = 3")
        with box.spawn(f"{children} {all_up}; echo up; wait") as process:
            read_until(process, b"up")
            process.kill()
            assert process.wait().status == 137
        assert box.run(["pgrep", "-xf", "sleep 981"]).status == 1

        output = box.run(f"{children} wait", timeout=1)
        assert output.timed_out and output.status == 124
        assert box.run(["pgrep", "-xf", "sleep 981"]).status == 1
        assert box.run("kill -STOP $PPID; sleep 1000", timeout=0.2).timed_out


@scenario
def what_a_command_leaves_behind_can_still_write():
    with Sandbox() as box:
        writes = f"{until('test -e /tmp/go')}; head -c 3M /dev/zero && echo >&2 && touch /tmp/alive"
        assert box.run(f"({writes}) & echo left").stdout == "left\n"
        assert box.run(f"touch /tmp/go; {until('test -e /tmp/alive')}", timeout=60).ok


@scenario
def only_a_background_process_goes_on_when_its_output_is_not_read():
    with Sandbox() as box:
        waiting = box.spawn("head -c 3M /dev/zero; touch /tmp/waited")
        going = box.spawn("head -c 3M /dev/zero; touch /tmp/gone", background=True)
        assert box.run(f"{until('test -e /tmp/gone')}; test ! -e /tmp/waited", timeout=100).ok
        whole, part = waiting.wait(), going.wait()
        assert (len(whole.stdout), whole.truncated) == (3 * MIB, False)
        assert len(part.stdout) < 2 * MIB and part.truncated


@scenario
def a_process_takes_input_and_signals():
    with Sandbox(config="network.publish = ['0:8000']") as box:
        process = box.spawn("echo $$; cat", open_input=True)
        assert read_until(process, b"\n") == f"{process.pid}\n".encode()
        process.write("one\n")
        assert read_until(process, b"\n") == b"one\n"
        fails("has no terminal", process.resize, 10, 10)
        fails("99 is not a signal", process.signal, 99)
        process.close_input()
        assert process.wait().ok
        fails("has ended", process.write, "late", kind=StoppedError)

        with box.spawn("exec python3 -um http.server 8000") as server:
            read_until(server, b"Serving")
            fails("input is not open", server.write, "a")
            page = urllib.request.urlopen(f"http://127.0.0.1:{box.published(8000)}/README")
            assert page.read() == b"one\ntwo\nthree\n"
            server.signal(signal.SIGTERM)
            assert server.wait().status == 143


@scenario
def a_terminal_takes_keys_and_is_resized():
    with Sandbox() as box, box.spawn(["sh"], terminal=(24, 80), env={"PS1": "> "}) as shell:
        shell.write("stty size; echo $TERM >&2\n")
        assert b"24 80" in read_until(shell, b"xterm-256color")
        shell.resize(50, 132)
        # In a virtual machine or on another one, keys can overtake a new size.
        is_resized = until("stty size | grep -q 132")
        shell.write(f"sh -c '{is_resized}; stty size; exec sleep 1000'\n")
        read_until(shell, b"50 132")
        shell.write("\x03")
        read_until(shell, b"> ")
        shell.close_input()
        assert shell.wait().status == 130


@scenario
def a_background_process_outlives_its_program():
    start = """if True:
        import cofferdam, os
        box = cofferdam.Sandbox(name="lasting", detached=True)
        script = "head -c 3M /dev/zero; echo early; touch /tmp/up; read line; echo $line; exit 4"
        box.spawn(script, background=True, open_input=True, tag="job")
        box.spawn(["sleep", "982"])
        os.kill(os.getpid(), 9)"""
    home_of_package = Path(cofferdam.__file__).parent.parent
    subprocess.run(
        [sys.executable, "-Bc", start], env={**os.environ, "PYTHONPATH": home_of_package}
    )

    fails("already has a sandbox", Sandbox, name="lasting", kind=AlreadyExistsError)
    with Sandbox.connect("lasting") as box:
        assert box.run(until("test -e /tmp/up && ! pgrep -xf 'sleep 982'"), timeout=60).ok
        [job] = [each for each in box.processes() if each.background]
        assert (job.tag, job.status, job.arguments[0], job.cwd) == ("job", None, "sh", os.getcwd())
        with box.attach(job.id) as process:
            assert MIB <= len(read_until(process, b"early\n")) < 2 * MIB
    assert not box.is_running() and "running" in command_line("ls")

    with Sandbox.connect("lasting") as box:
        process = box.attach(job.id, replay=False)
        process.write("late\n")
        output = process.wait()
        assert (output.stdout, output.status, output.truncated) == ("late\n", 4, False)
        again = box.attach(job.id).wait()
        assert again.stdout.endswith("early\nlate\n") and again.truncated and again.status == 4
        fails("no process numbered 99", box.attach, 99, kind=NotFoundError)
        assert box.is_running()
        command_line("stop")
        assert not box.is_running()
        fails("has stopped", box.run, "true", kind=StoppedError)
    fails("has stopped", Sandbox.connect, "lasting", kind=StoppedError)
    Sandbox(resume="lasting").discard()
    fails("has no sandbox", Sandbox.connect, "lasting", kind=NotFoundError)


@scenario
def files_are_listed_moved_and_removed():
    secret = Path.home() / "secret"
    secret.write_text("canary")
    with Sandbox(keep=False) as box:
        odd = os.fsdecode(b"-new/a\n\xff")
        box.write(odd, b"\0")
        assert box.read(odd) == b"\0" and box.list_files("-new") == [Entry(odd[5:], "file")]
        assert odd in [change.path for change in box.diff().changes]
        box.run(["ln", "-s", secret, "link"])
        fails("No such file", box.read, "link")
        box.write("link", "overwritten")
        assert secret.read_text() == "canary" and Entry("link", "link") in box.list_files()
        assert box.stat("link").target == str(secret)

        box.run("chmod 640 README; touch -d @1000000000.5 README")
        readme = box.stat("README")
        assert (readme.name, readme.size, readme.mode) == ("README", 14, 0o640)
        assert (readme.modified, readme.target) == (1000000000.5, None)
        assert box.create_folder("a/b/") and not box.create_folder("a/b")
        box.rename("src", "a/c/moved")
        box.rename("a/c/moved/deep", "/tmp/far/deep")
        assert box.read("/tmp/far/deep/lib.txt") == b"lib\n"
        assert box.list_files("a/c/moved") == [Entry("main.txt", "file")]

        box.run("ln -s /tmp/far a/b/out")
        for whole in [".", "a/..", "/", os.getcwd()]:
            fails("cannot remove", box.remove, whole)
        box.remove("a")
        assert [entry.name for entry in box.list_files()] == ["-new", ".git", "README", "link"]
        assert box.stat("/tmp/far/deep").kind == "folder"


@scenario
def errors_about_files_are_typed():
    with Sandbox() as box:
        for call in [box.read, box.stat, box.list_files, box.remove, box.watch]:
            error = fails("missing in the sandbox", call, "missing", kind=FileNotFoundError)
            assert error.errno == errno.ENOENT
        fails("missing", box.rename, "missing", "new/b", kind=FileNotFoundError)
        fails("missing", next, box.read_stream("missing"), kind=FileNotFoundError)
        fails("src", box.read, "src", kind=IsADirectoryError)
        fails("src", box.write_stream, "src", [b"a"], kind=IsADirectoryError)
        fails("README", box.list_files, "README", kind=NotADirectoryError)
        fails("README", box.create_folder, "README", kind=FileExistsError)
        fails("/usr/new", box.write, "/usr/new", "", kind=PermissionError)
        box.run("touch /tmp/closed; chmod 0 /tmp/closed; mkfifo /tmp/pipe")
        fails("closed", box.read, "/tmp/closed", kind=PermissionError)
        assert box.read("/tmp/pipe") == b""
        full = fails("/dev/full", box.write_stream, "/dev/full", [b"a" * 3 * MIB], kind=OSError)
        assert full.errno == errno.ENOSPC
        assert box.diff().changes == []


@scenario
def files_are_streamed():
    content = os.urandom(3 * MIB + 1)
    with Sandbox() as box:
        box.write_stream("/tmp/new/whole", io.BytesIO(content))
        assert hashlib.sha256(content).hexdigest() in box.run("sha256sum /tmp/new/whole").stdout
        assert b"".join(box.read_stream("/tmp/new/whole")) == content
        box.write_stream("/tmp/new/whole", [])
        assert list(box.read_stream("/tmp/new/whole")) == []
        endless = box.read_stream("/dev/zero")
        assert next(endless)
        endless.close()
        assert box.run(until("! pgrep -f '[-]-files read'"), timeout=60).ok


@scenario
def changes_are_watched():
    with Sandbox(keep=False) as box:
        with box.watch("src") as shallow, box.watch("src", recursive=True) as deep:
            assert shallow.next_event(timeout=0.05) is None and box.processes() == []
            box.run("cd src; echo more >>deep/lib.txt; chmod +x main.txt; mv main.txt b; rm b")
            at_top = [
                FileEvent("attributes", "main.txt"),
                FileEvent("renamed", "main.txt"),
                FileEvent("created", "b"),
                FileEvent("removed", "b"),
            ]
            assert [shallow.next_event() for _ in at_top] == at_top
            assert deep.next_event() == FileEvent("modified", "deep/lib.txt")
            assert [deep.next_event() for _ in at_top] == at_top

            box.write("src/x/y/z", "")
            next(event for event in deep if event == FileEvent("created", "x/y/z"))
            box.remove("src/x/y/z")
            next(event for event in deep if event == FileEvent("removed", "x/y/z"))
        assert list(deep) == []
        watcher = box.watch()
        command_line("stop")
        fails("has stopped", watcher.next_event, kind=StoppedError)


@scenario
def a_fork_has_the_files_the_home_and_the_policy():
    with Sandbox(allow=["docs.test"], keep=False) as box:
        box.run("echo kept >README; mkdir ~/own; echo mine >~/own/tool; chmod 750 ~/own/tool")
        box.checkpoint("good")
        box.write("README", "spoilt\n")
        fails("its checkpoints are: good", box.rewind, "bad", kind=NotFoundError)
        box.rewind("good")
        with box.fork() as fork:
            assert fork.read("README") == b"kept\n" and fork.run("curl -fs http://docs.test").ok
            assert fork.run("stat -c %a ~/own/tool; cat ~/own/tool").stdout == "750\nmine\n"
            assert fork.run("echo forked | tee -a README ~/own/tool").ok
            fork.discard()
        fails("stopped", fork.run, "true", kind=StoppedError)
        assert box.run("cat README ~/own/tool").stdout == "kept\nmine\n"


@scenario
def a_question_is_answered():
    with Sandbox(config="network.ask = ['docs.test']") as box:
        for answer, is_let_through in [(box.deny, False), (box.approve, True)]:
            request = box.spawn("curl -fs http://docs.test")
            while not (questions := box.questions()):
                time.sleep(0.02)
            assert "docs.test" in questions[0].request
            answer(questions[0].id)
            assert request.wait().ok == is_let_through


@scenario
def only_what_was_reviewed_is_applied():
    with Sandbox() as box:
        box.write("README", "kept\n")
        stale = box.diff()
        box.write(".envrc", "echo run by the host\n")
        fails("has changed since it was reviewed", box.apply, stale)
        diff = box.diff()
        assert "+kept" in diff.patch
        assert [bool(change.flags) for change in diff.changes] == [True, False]
        assert Path("README").read_text() != "kept\n"
        applied = box.apply(diff)
        assert applied.changes == 1 and applied.held[0].startswith(".envrc: ")
        assert Path("README").read_text() == "kept\n" and not Path(".envrc").exists()
    assert box.name in command_line("ls") and "running" not in command_line("ls")
    with Sandbox(resume=box.name) as again:
        assert again.apply(flagged=True).changes == 1
    assert Path(".envrc").exists()


async def use_asyncio():
    async with AsyncSandbox() as box:
        waits = asyncio.ensure_future(box.run(f"{until('test -e /tmp/go')}; echo went"))
        outputs = await asyncio.gather(*(box.run(f"echo {number}") for number in range(30)))
        assert [int(output.stdout) for output in outputs] == list(range(30))
        await box.write_stream("/tmp/first", io.BytesIO(b"a" * 2 * MIB))
        await box.write_stream("/tmp/go", box.read_stream("/tmp/first"))
        assert (await waits).stdout == "went\n" and (await box.stat("/tmp/go")).size == 2 * MIB

        sleeper = asyncio.ensure_future(box.run(["sleep", "987"]))
        await box.run(until("pgrep -xf 'sleep 987'"))
        sleeper.cancel()
        assert (await box.run(until("! pgrep -xf 'sleep 987'"), timeout=60)).ok

        other = await AsyncSandbox.connect(box.name)
        async with other, await other.watch("/tmp") as watcher:
            assert await watcher.next_event(timeout=0.05) is None
            process = await box.spawn("cat; rm /tmp/go; echo b >&2", open_input=True)
            # A read that is cancelled loses nothing.
            reading = asyncio.ensure_future(anext(aiter(process)))
            await asyncio.sleep(0.05)
            reading.cancel()
            await process.write("a\n")
            await process.close_input()
            chunks = {(chunk.stream, chunk.data) async for chunk in process}
            assert chunks == {("stdout", b"a\n"), ("stderr", b"b\n")} and (await process.wait()).ok
            assert await watcher.next_event() == FileEvent("removed", "go")
        assert await box.is_running()


@scenario
def calls_run_side_by_side_and_can_be_cancelled():
    asyncio.run(use_asyncio())


@scenario
def large_files_take_bounded_memory():
    with Sandbox() as box:
        box.write_stream("/tmp/large", (b"a" * MIB for _ in range(300)))
        assert sum(map(len, box.read_stream("/tmp/large"))) == 300 * MIB
        bridge = subprocess.check_output(["pgrep", "-nP", str(os.getpid())], text=True).strip()
        peak = Path(f"/proc/{bridge}/status").read_text().split("VmHWM:")[1].split()[0]
        assert max(int(peak), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss) < 150 << 10
        fails("over 256 MiB", box.read, "/dev/zero", kind=TooLargeError)


for name in sys.argv[1:] or [name for name in SCENARIOS if not name.startswith("large")]:
    SCENARIOS[name]()
    assert command_line("ls") == "", name
    print(name)
