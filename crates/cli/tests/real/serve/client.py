"""Drives `cofferdam serve` with E2B's official Python client: client.py SCENARIO[=A,B...]..."""

import asyncio
import contextlib
import hashlib
import io
import os
import select
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import e2b
import httpx
from e2b import AsyncSandbox, FileType, PtySize, Sandbox, SandboxQuery, SandboxState, Template

ECHO_SERVER = """
from http.server import *
class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers}".encode() + body)
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 101 OK\\r\\nConnection: upgrade\\r\\nUpgrade: up\\r\\n\\r\\n")
        self.wfile.write(self.rfile.readline().upper())
server = HTTPServer(("127.0.0.1", 8000), Echo)
print("listening", flush=True)
server.serve_forever()
"""


@contextlib.contextmanager
def raises(kind, words=""):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def wait_until(is_true):
    deadline = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def run(sandbox, script, **options):
    return sandbox.commands.run(script, **options).stdout.strip()


def listed(**options):
    paginator = Sandbox.list(**options)
    found = []
    while paginator.has_next:
        found += [info.sandbox_id for info in paginator.next_items()]
    return found


def life_cycle():
    metadata = {"owner": "a&b=c %20é"}
    first = Sandbox.create(metadata=metadata, timeout=100, memory_mb=200, cpu_count=1)
    second = Sandbox.create(idempotency_key="once")
    ids = [first.sandbox_id, second.sandbox_id]
    assert Sandbox.create(idempotency_key="once").sandbox_id == second.sandbox_id
    info = first.get_info()
    assert (info.metadata, info.template_id, info.state) == (metadata, "base", "running")
    assert (info.memory_mb, info.cpu_count, run(first, "nproc")) == (200, 1, "1")
    assert 100 <= (info.end_at - info.started_at).total_seconds() < 160

    assert listed(limit=1) == ids[::-1] and listed(limit=1, order="asc") == ids
    assert listed(query=SandboxQuery(metadata=metadata)) == ids[:1]
    assert listed(query=SandboxQuery(started_after=second.get_info().started_at)) == ids[1:]
    assert listed(query=SandboxQuery(template="other")) == []

    first.set_timeout(1000)
    assert first.get_info().end_at > datetime.now(UTC) + timedelta(seconds=900)
    assert run(Sandbox.connect(first.sandbox_id), "echo $COFFERDAM") == first.sandbox_id
    waiting = first.commands.run("sleep 100", background=True)
    assert first.is_running() and first.kill()
    with raises(e2b.TimeoutException, "was not found"):
        waiting.wait()
    assert not first.is_running() and not first.kill()
    with raises(e2b.SandboxNotFoundException):
        first.get_info()
    second.set_timeout(1)
    wait_until(lambda: listed() == [])


def commands():
    with Sandbox.create(envs={"A": "sandbox's", "B": "sandbox's"}) as sandbox:
        assert run(sandbox, "echo $A $B", envs={"B": "command's"}) == "sandbox's command's"
        assert run(sandbox, "pwd; echo ~; cat").split() == ["/home/user", "/home/user"]
        assert run(sandbox, "pwd", cwd="/tmp") == "/tmp"
        assert run(sandbox, "echo $0", shell=["/bin/sh", "-c"]) == "/bin/sh"
        with raises(e2b.InvalidArgumentException, "does not exist"):
            run(sandbox, "true", cwd="/missing")
        heard = []
        try:
            run(
                sandbox,
                "echo é; echo b >&2; exit 3",
                on_stdout=heard.append,
                on_stderr=heard.append,
            )
            raise AssertionError("it succeeded")
        except e2b.CommandExitException as error:
            assert (error.exit_code, error.stdout, error.stderr) == (3, "é\n", "b\n")
        assert sorted(heard) == ["b\n", "é\n"]
        assert run(sandbox, "seq 400000").split() == [str(n) for n in range(1, 400001)]

        started = sandbox.commands.run("echo $$ >pid; cat", background=True, stdin=True)
        started.disconnect()
        [info] = sandbox.commands.list()
        assert (info.pid, info.cmd, info.args[-1]) == (
            started.pid,
            "/bin/bash",
            "echo $$ >pid; cat",
        )
        joined = sandbox.commands.connect(started.pid)
        joined.send_stdin("one ")
        sandbox.commands.stream_input(started.pid, ["two ", b"three"])
        joined.close_stdin()
        assert joined.wait().stdout == "one two three"
        assert int(sandbox.files.read("pid")) == started.pid

        sleeper = sandbox.commands.run("sleep 100", background=True)
        assert sleeper.kill()
        with raises(e2b.CommandExitException):
            sleeper.wait()
        assert not sandbox.commands.kill(sleeper.pid)
        with raises(e2b.NotFoundException):
            sandbox.commands.connect(sleeper.pid)
        with raises(e2b.TimeoutException):
            run(sandbox, "sleep 100 & sleep 100", timeout=0.5)
        wait_until(lambda: run(sandbox, "pgrep -c sleep; true") == "0")
        with raises(e2b.CommandExitException, "/missing"):
            run(sandbox, "true", shell=["/missing"])
        sandbox.git.init("/home/user/repository", initial_branch="first")
        assert sandbox.git.status("/home/user/repository").current_branch == "first"


def lingering():
    with Sandbox.create() as sandbox:
        run(sandbox, "(sleep 0.1; echo late; touch alive) &")
        wait_until(lambda: sandbox.files.exists("alive"))


def terminals():
    with Sandbox.create() as sandbox:
        terminal = sandbox.pty.create(PtySize(rows=24, cols=80), envs={"A": "a"}, cwd="/tmp")
        terminal.disconnect()
        joined = sandbox.pty.connect(terminal.pid)
        sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
        # On another machine, the new size may arrive after the next keys.
        sandbox.pty.send_stdin(terminal.pid, b"while stty size | grep -q 24; do :; done; ")
        sandbox.pty.send_stdin(terminal.pid, b"echo $A $PWD $TERM $(stty size)\n")
        sandbox.pty.stream_input(terminal.pid, [b"exit\n"])
        shown = bytearray()
        assert joined.wait(on_pty=shown.extend).exit_code == 0
        assert b"a /tmp xterm-256color 30 100\r\n" in shown, shown
        other = sandbox.pty.create(PtySize(rows=24, cols=80))
        assert sandbox.pty.kill(other.pid)
        with raises(e2b.CommandExitException):
            other.wait()


def files():
    with Sandbox.create() as sandbox:
        files = sandbox.files
        written = files.write("deep/er/a.txt", "é")
        assert (written.name, written.path) == ("a.txt", "/home/user/deep/er/a.txt")
        assert files.read("~/deep/er/a.txt") == run(sandbox, "cat deep/er/a.txt") == "é"
        data = os.urandom(300_000)
        for options in [{}, {"gzip": True}, {"use_octet_stream": True}]:
            files.write("/tmp/data", data, **options)
            assert files.read("/tmp/data", format="bytes", gzip=True) == data
            files.write("/tmp/data", "")
        files.write("/tmp/data", io.BytesIO(data))
        assert b"".join(files.read("/tmp/data", format="stream")) == data
        names = ['deep/"b";\\ é', "deep/empty"]
        files.write_files([{"path": names[0], "data": "b"}, {"path": names[1], "data": b""}])
        assert [files.read(name) for name in names] == ["b", ""]

        run(sandbox, "chmod 640 deep/er/a.txt; touch -d @86400 deep/er/a.txt; ln -s er deep/link")
        info = files.get_info("deep/er/a.txt")
        assert (info.type, info.size, info.mode) == (FileType.FILE, 2, 0o640)
        assert (info.permissions, info.owner) == ("-rw-r-----", "user")
        assert info.modified_time.timestamp() == 86400
        link = files.get_info("deep/link")
        assert (link.type, link.symlink_target) == (FileType.SYMLINK, "er")
        assert [entry.name for entry in files.list("deep")][1:] == ["empty", "er", "link"]
        assert written.path in [entry.path for entry in files.list("deep", depth=2)]
        assert "deep" in [entry.name for entry in files.list("/home/user")]
        assert files.get_info("/home/user").type == FileType.DIR
        assert not files.exists("deep/empty/beneath")

        assert files.make_dir("new/folder") and not files.make_dir("new/folder")
        assert files.rename("deep/er", "moved/here").type == FileType.DIR
        assert files.exists("moved/here/a.txt") and not files.exists("deep/er")
        files.remove("moved")
        files.remove("moved")
        for call in [files.read, files.get_info, files.list, lambda path: files.rename(path, "b")]:
            with raises(e2b.FileNotFoundException):
                call("moved")
        with raises(e2b.InvalidArgumentException, "directory"):
            files.read("deep")
        with raises(e2b.SandboxException, "Read-only"):
            files.write("/usr/bin/new", data)

        upload = sandbox.upload_url("signed", use_signature_expiration=60)
        httpx.post(upload, files={"file": ("elsewhere", b"sent")}).raise_for_status()
        download = sandbox.download_url("signed")
        assert httpx.get(download).text == "sent"
        expired = sandbox.download_url("signed", use_signature_expiration=-10)
        for url in [upload, expired, download.replace("=signed", "=other")]:
            assert httpx.get(url).status_code == 401


def watching():
    with Sandbox.create() as sandbox:
        sandbox.files.make_dir("top/sub")
        flat = sandbox.files.watch_dir("top", include_entry=True)
        deep = sandbox.files.watch_dir("top", recursive=True)
        run(sandbox, "cd top; echo >sub/a; echo >b; chmod +x b; mv b c; rm c; mkdir last")

        def collect(watch):
            events = []
            wait_until(lambda: events.extend(watch.get_new_events()) or "last" in str(events))
            watch.stop()
            return events

        events = collect(flat)
        assert events[-1].entry.type == FileType.DIR
        seen = {(event.name, event.type.value) for event in events}
        changes = {("b", kind) for kind in ["create", "write", "chmod", "rename"]}
        assert seen == changes | {("c", "create"), ("c", "remove"), ("last", "create")}, seen
        assert "sub/a" in [event.name for event in collect(deep)]
        with raises(e2b.FileNotFoundException):
            sandbox.files.watch_dir("missing")


def pausing():
    with Sandbox.create() as sandbox:
        clock = sandbox.commands.run(
            "while sleep .01; do date +%s.%N; done >ticks", background=True
        )
        wait_until(lambda: sandbox.files.exists("ticks"))
        assert sandbox.pause() and not sandbox.pause() and not sandbox.is_running()
        began = time.time()
        assert listed(query=SandboxQuery(state=[SandboxState.PAUSED])) == [sandbox.sandbox_id]
        assert listed(query=SandboxQuery(state=[SandboxState.RUNNING])) == []
        with raises(e2b.TimeoutException, "was not found"):
            run(sandbox, "true")
        time.sleep(0.2)
        ended = time.time()
        sandbox.connect()

        def ticks():
            return [float(tick) for tick in sandbox.files.read("ticks").split()]

        wait_until(lambda: any(tick > ended for tick in ticks()))
        assert not any(began < tick < ended for tick in ticks())
        assert [process.pid for process in sandbox.commands.list()] == [clock.pid]
        sandbox.pause()
        assert sandbox.connect(on_resume="reboot").commands.list() == []
        sandbox.commands.run("sleep 100", background=True)
        sandbox.pause(mode="filesystem")
        assert sandbox.connect().commands.list() == [] and ticks()

    sleepy = Sandbox.create(timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": True})
    wait_until(lambda: sleepy.get_info().state == "paused")
    sleepy.set_timeout(100)
    assert run(sleepy, "echo awake") == "awake" and sleepy.get_info().state == "running"
    sleepy.set_paused_retention(1)
    sleepy.pause()
    wait_until(lambda: listed() == [])


def ports():
    with Sandbox.create() as sandbox:
        sandbox.files.write("echo.py", ECHO_SERVER)
        next(iter(server := sandbox.commands.run("python3 echo.py", background=True)))
        host = sandbox.get_host(8000)
        assert host == f"8000-{sandbox.sandbox_id}.localhost:3000"
        url = os.environ["E2B_API_URL"] + "/path?query"
        assert httpx.post(url, headers={"Host": host}).status_code == 401

        token, key = sandbox.traffic_access_token, os.environ["E2B_API_KEY"]
        for name, secret in [("E2b-Traffic-Access-Token", token), ("X-API-Key", key)]:
            headers = {"Host": host, name: secret, "Authorization": "Bearer the-apps-own"}
            reply = httpx.post(url, headers=headers, content="the body")
            assert reply.status_code == 201 and secret not in reply.text
            assert all(word in reply.text for word in ["/path?query", "the-apps-own", "the body"])

        with socket.create_connection(("127.0.0.1", 3000)) as connection:
            stream = connection.makefile("rwb", buffering=0)
            head = f"GET / HTTP/1.1\r\nHost: {host}\r\nE2b-Traffic-Access-Token: {token}\r\n"
            stream.write(f"{head}Connection: upgrade\r\nUpgrade: up\r\n\r\n".encode())
            assert b"101" in list(iter(stream.readline, b"\r\n"))[0]
            stream.write(b"quiet\n")
            assert stream.readline() == b"QUIET\n"
        server.kill()


def copies():
    with Sandbox.create(envs={"A": "a"}) as original:
        original.files.write("note", "first")
        snapshot = original.create_snapshot(name="saved")
        original.files.write("note", "second")
        for fork in original.fork(count=2):
            with fork:
                assert run(fork, "cat note; echo $A; echo changed >note") == "seconda"
        assert original.files.read("note") == "second"
        assert original.list_snapshots().next_items() == [snapshot]
    with Sandbox.create(snapshot.snapshot_id) as restored:
        assert Sandbox.delete_snapshot("saved") and not Sandbox.delete_snapshot("saved")
        assert run(restored, "cat note; echo $A") == "firsta"


def refusals():
    with raises(e2b.AuthenticationException, "E2B_API_KEY"):
        Sandbox.create(api_key="e2b_wrong0123456789abcdef")
    with raises(e2b.SandboxException, "--template missing=FILE"):
        Sandbox.create("missing")
    with raises(e2b.SandboxException, "no port of a sandbox is public"):
        Sandbox.create(network={"allow_public_traffic": True})
    with Sandbox.create() as sandbox:
        with raises(e2b.SandboxException, "--sudo"):
            run(sandbox, "id", user="root")
        for call in [
            sandbox.get_metrics,
            lambda: sandbox.files.write("a", "a", metadata={"key": "value"}),
            lambda: sandbox.create_snapshot(mode="full"),
            lambda: sandbox.connect(on_resume={"memory_mb": 100}),
            lambda: Sandbox.create(volume_mounts={"/data": "volume"}),
            lambda: Sandbox.create("base", mcp={"notes": {}}),
            lambda: Sandbox.create(network={"deny_out": ["192.0.2.0/24"]}),
            lambda: Sandbox.create(network={"egress_proxy": {"address": "proxy.test:1080"}}),
            lambda: Template.assign_tags("base", "tag"),
            lambda: Template.list_builds("base").next_items(),
            lambda: e2b.Volume.create("volume"),
            lambda: e2b.Secret.create("name", "value"),
        ]:
            with raises(Exception, "cofferdam does not support"):
                call()


def asynchronous():
    async def main():
        async with await AsyncSandbox.create() as sandbox:
            events = asyncio.Queue()
            watch = await sandbox.files.watch_dir("~", on_event=events.put_nowait)
            results = await asyncio.gather(*(sandbox.commands.run(f"echo {n}") for n in range(8)))
            assert [int(result.stdout) for result in results] == list(range(8))
            await sandbox.files.make_dir("watched")
            assert (await events.get()).name == "watched"
            await watch.stop()

    asyncio.run(main())


def network():
    hosts = "docs.test a.site.test b.site.test evil.test localhost:3001"
    script = f"for h in {hosts}; do curl -fso /dev/null $h && echo ${{h%%[.:]*}}; done; :"

    def reached(**options):
        with Sandbox.create(**options) as sandbox:
            return run(sandbox, script).split()

    assert reached(network={"allow_out": ["evil.test"]}) == ["docs", "a", "b", "localhost"]
    assert reached(allow_internet_access=False) == []
    assert reached(network={"deny_out": ["203.0.113.10"]}) == ["localhost"]
    with Sandbox.create(network={"deny_out": ["b.site.test"]}) as sandbox:
        assert run(sandbox, script).split() == ["docs", "a", "localhost"]
        denied = ["b.site.test", e2b.ALL_TRAFFIC]
        sandbox.update_network({"deny_out": denied, "allow_out": ["*.site.test", "evil.test"]})
        assert run(sandbox, script) == "a"
        with raises(e2b.SandboxException, "does not support opening"):
            sandbox.update_network({})
        sandbox.pause(mode="filesystem")
        assert run(sandbox.connect(), script) == "a"


def templates():
    with Sandbox.create("own") as sandbox:
        assert run(sandbox, "cat /etc/note; echo $FROM_IMAGE ~") == "set up\nyes /home/user"
        sandbox.files.write("/home/user/a", "a")
        assert run(sandbox, "cat a") == "a"

    definition = (
        Template(file_context_path="context")
        .from_base_image()
        .run_cmd("id -un >/etc/builder; echo printed", user="root")
        .set_workdir("/opt/app")
        .copy("a.txt", "renamed.txt", mode=0o755)
        .copy("folder", "/opt/app/copied")
        .copy("*.txt", "/home/user/")
        .set_envs({"PATH": "/opt/app:$PATH", "QUOTED": '"$HOME" `id`'})
        .set_start_cmd(
            "sleep 0.3; echo started >/tmp/ready; sleep 100", e2b.wait_for_file("/tmp/ready")
        )
    )
    log = []
    build = Template.build(definition, "app", memory_mb=300, on_build_logs=log.append)
    assert "printed" in [entry.message for entry in log]
    assert Template.get_build_status(build).status == "ready"
    assert Template.exists("app") and not Template.exists("missing")
    assert Template.get_info("app").template_id == build.template_id
    assert [info.names for info in Template.list().next_items()][0] == ["app"]
    with Sandbox.create("app") as sandbox:
        shown = run(
            sandbox, "cat /etc/builder /tmp/ready copied/.hidden ~/a.txt; which renamed.txt"
        )
        assert shown == "root\nstarted\nhiddena/opt/app/renamed.txt", shown
        assert run(sandbox, "echo $QUOTED; id -u", user="root") == '"/home/user" `id`\n0'
        assert sandbox.get_info().memory_mb == 300
        run(sandbox, "echo changed >/etc/builder", user="root")

    # A build that fails leaves the earlier one in place.
    with raises(e2b.BuildException, "step 1, RUN: the command ended with status 7"):
        Template.build(Template().from_template("app").run_cmd("exit 7"), "app")
    Template.build(Template().from_template("app").set_user("root"), "app")
    with Sandbox.create("app") as sandbox:
        assert run(sandbox, "cat /etc/builder; id -u") == "root\n0"

    image = os.path.expanduser("~/image")
    Template.build(Template().from_image(f"oci:{image}").run_cmd("echo $FROM_IMAGE >~/a"), "app")
    with Sandbox.create("app") as sandbox:
        assert sandbox.files.read("a") == "yes\n"
    with raises(e2b.BuildException, "--template-image"):
        Template.build(Template().from_image(f"oci:{image}/../image"), "other")
    with raises(e2b.BuildException, "the server's own"):
        Template.build(Template().from_base_image(), "own")
    assert Template.delete("app") and not Template.exists("app")


def before_restart(secret):
    sandboxes = [Sandbox.create(envs={"TOKEN": secret}, metadata={"a": "b"}) for _ in range(4)]
    for sandbox in sandboxes:
        run(sandbox, "echo home >note")
    _running, suspended, stopped, overdue = sandboxes
    suspended.create_snapshot(name="saved")
    suspended.pause()
    stopped.pause(mode="filesystem")
    overdue.set_timeout(3)
    print(",".join(sandbox.sandbox_id for sandbox in sandboxes))


def after_restart(secret, *ids):
    infos = [Sandbox.get_info(sandbox_id) for sandbox_id in ids]
    assert [info.state for info in infos] == ["running", "paused", "paused", "paused"]
    assert all(info.metadata == {"a": "b"} for info in infos)
    for sandbox_id in ids:
        with Sandbox.connect(sandbox_id) as sandbox:
            assert run(sandbox, "cat note; echo $TOKEN") == f"home\n{secret}"
    with Sandbox.create("saved") as sandbox:
        assert run(sandbox, "cat note; echo $TOKEN") == f"home\n{secret}"
    Sandbox.delete_snapshot("saved")


def large():
    block, count = os.urandom(1 << 20), 200
    expected = hashlib.sha256(block * count).digest()
    with Sandbox.create() as sandbox:
        sandbox.files.write("large", (block for _ in range(count)))
        found = hashlib.sha256()
        for piece in sandbox.files.read("large", format="stream"):
            found.update(piece)
        assert found.digest() == expected
        assert len(run(sandbox, "head -c 60M /dev/zero", timeout=0)) == 60 << 20


def crowd():
    """Fills one sandbox's places for open requests, with uploads that never end."""
    with Sandbox.create() as full, Sandbox.create() as other, contextlib.ExitStack() as stack:
        head = f"POST /files?path=a HTTP/1.1\r\nHost: 49983-{full.sandbox_id}.localhost\r\n"
        head += f"X-API-Key: {os.environ['E2B_API_KEY']}\r\nContent-Length: 1\r\n\r\n"
        replies = select.poll()
        for _ in range(513):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", 3000)))
            connection.sendall(head.encode())
            replies.register(connection, select.POLLIN)
        assert len(replies.poll(60_000)) == 1
        with raises(e2b.RateLimitException, "limit of 512 open requests"):
            run(full, "true")
        assert run(other, "echo free") == "free"
        stack.close()
        wait_until(lambda: httpx.get(full.download_url("a")).status_code == 404)
        stranger = stack.enter_context(socket.create_connection(("127.0.0.1", 3000), timeout=60))
        assert stranger.recv(1) == b""


def churn(count):
    def use(number):
        with Sandbox.create() as sandbox:
            sandbox.commands.run("sleep 100", background=True)
            sandbox.files.watch_dir("/tmp")
            assert run(sandbox, f"echo {number}") == str(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(use, range(int(count))))


for argument in sys.argv[1:]:
    scenario, _, values = argument.partition("=")
    print(scenario, file=sys.stderr)
    globals()[scenario](*filter(None, values.split(",")))
