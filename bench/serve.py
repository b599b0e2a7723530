"""What `cofferdam serve` costs, through E2B's official Python client."""

import contextlib
import ctypes
import functools
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import SCALE, Measurement, compare, time_command, wait_for_trash
from resources import process_tree, read_mib
from scenario import Scenario

KEY = "e2b_dummy0123456789abcdef"
IDLE_SANDBOXES = 500 * SCALE
PASSING_SANDBOXES = 5000 * SCALE
REPORTS = 5
CLIENT_THREADS = 4
IDLE_SECONDS = 10
# The shell that E2B's clients run each command with.
COMMAND = "/bin/bash -l -c true"
PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def server() -> Iterator[tuple[Any, Path]]:
    """Runs a server. Yields the client's `Sandbox` class, and the server's folder in /proc."""
    command = ["cofferdam", "serve", f"--max-sandboxes={IDLE_SANDBOXES}", "--max-rate=100000"]
    variables = os.environ | {"COFFERDAM_API_KEY": KEY}
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            os.environ.update(E2B_API_KEY=KEY, E2B_API_URL=url, E2B_SANDBOX_URL=url)
            sys.path.extend(map(str, Path(os.environ["TOOLS"]).glob("e2b/python/lib/*/site-*")))
            yield importlib.import_module("e2b").Sandbox, Path(f"/proc/{process.pid}")
        finally:
            process.terminate()


def use_once(sandbox_class: Any) -> float:
    """Creates a sandbox, runs one command and kills it. Returns the milliseconds that took."""
    started = time.perf_counter()
    with sandbox_class.create() as sandbox:
        sandbox.commands.run("true")
    return (time.perf_counter() - started) * 1000


def one_command() -> None:
    def in_three_commands() -> float:
        commands = ["start --name a", f"exec -s a -- {COMMAND}", "discard -s a"]
        return sum(time_command(f"cofferdam {command}") for command in commands)

    with server() as (sandbox_class, _):
        ways: dict[str, Measurement] = {
            "cofferdam run": functools.partial(time_command, f"cofferdam run -q -- {COMMAND}"),
            "cofferdam start, exec and discard": in_three_commands,
            "E2B's client (target: 3)": functools.partial(use_once, sandbox_class),
        }
        compare("Create a sandbox, run one command and remove it", "ms", ways, rounds=100)


def idle_sandboxes() -> None:
    """Measures the server and all its sandboxes' processes, once each has run a command."""
    # A supervisor leaves its parent. This keeps it beneath us, where it can be found.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with server() as (sandbox_class, own):
        sandboxes = [sandbox_class.create(timeout=3600) for _ in range(IDLE_SANDBOXES)]
        for sandbox in sandboxes:
            sandbox.commands.run("true")
        time.sleep(IDLE_SECONDS)
        _, *processes = process_tree(os.getpid(), leave_out="")
        before = sum(map(cpu_seconds, processes))
        time.sleep(IDLE_SECONDS)
        busy = (sum(map(cpu_seconds, processes)) - before) / IDLE_SECONDS
        total = sum(read_mib(process / "smaps_rollup", "Pss") for process in processes)
        servers = read_mib(own / "smaps_rollup", "Pss")
        print(f"{IDLE_SANDBOXES} idle sandboxes on one server, in {len(processes)} processes")
        print(f"  {total / IDLE_SANDBOXES:6.2f} MiB proportional each (target: 10)")
        print(f"  {total:6.0f} MiB in all, of which the server has {servers:.0f}")
        print(f"  {busy:6.2f} CPUs are kept busy by all of them", flush=True)
        for sandbox in sandboxes:
            sandbox.kill()


def cpu_seconds(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def long_use() -> None:
    """Reports what the server holds after each fifth of the sandboxes. The first warms it up."""
    batch = PASSING_SANDBOXES // REPORTS
    print(f"The server, as {PASSING_SANDBOXES} sandboxes come and go (target: no growth)")
    with server() as (sandbox_class, own), ThreadPoolExecutor(CLIENT_THREADS) as pool:
        for number in range(1, REPORTS + 1):
            list(pool.map(use_once, [sandbox_class] * batch))
            wait_for_trash()
            time.sleep(IDLE_SECONDS + 2)
            descriptors = len(list((own / "fd").iterdir()))
            threads = len(list((own / "task").iterdir()))
            memory = read_mib(own / "status", "RssAnon")
            held = f"{descriptors} descriptors, {threads} threads, {memory:.2f} MiB of its own"
            print(f"  after {number * batch:5}: {held}", flush=True)


SCENARIOS = [
    Scenario("serve", one_command),
    Scenario("serve-idle", idle_sandboxes),
    Scenario("serve-long-use", long_use),
]
