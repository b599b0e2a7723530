"""Start-up, memory, files and limits. Each scenario starts in an empty folder."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import SCALE, compare, in_turns, own_memory, run_once, shell, time_of
from peers import BUBBLEWRAP, all_three

RUN = "cofferdam run --"


def make_repository(files: int) -> None:
    """Twenty files of about 1 KiB to a folder, committed and packed."""
    for number in range(files):
        path = Path(f"src/{number // 2000}/{number // 20}/{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line of file {number}\n" * 50)
    # git rereads files that are as new as its index.
    time.sleep(1.1)
    shell("git init -qb main; git add -A; git -c gc.auto=0 commit -qm files; git gc -q; sync")


def start_up() -> None:
    make_repository(1000 * SCALE)
    rules = [f"host{number}.test" for number in range(SCALE)]
    Path("../policy.toml").write_text(
        f"network.allow = {rules}\ncredentials.a = {{ env = 'KEY', allow = ['api.test'] }}"
    )
    os.environ["KEY"] = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1"
    ours = {
        "cofferdam": RUN,
        "with rules and a credential": "cofferdam run --policy ../policy.toml --",
    }
    title = f"Start-up in {1000 * SCALE} files"
    # A slow neighbour would leave the caches cold for whichever comes next.
    for prefixes, rounds in [({"bubblewrap": BUBBLEWRAP} | ours, 300), (all_three(*rules), 20)]:
        compare(title, {name: f"{prefix} true" for name, prefix in prefixes.items()}, rounds)


def memory() -> None:
    make_repository(1000 * SCALE)
    print("Memory of each sandbox's own processes, idle")
    for name, prefix in ({"cofferdam": "cofferdam run -q --"} | all_three()).items():
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*prefix.split(), "cat"], stdin=pipe, stdout=pipe, bufsize=0
        ) as sandbox:
            assert sandbox.stdin and sandbox.stdout
            sandbox.stdin.write(b"\n")
            sandbox.stdout.readline()
            time.sleep(1.5)
            resident, proportional, peak = own_memory(sandbox.pid, "cat")
            sandbox.stdin.close()
        idle = f"{resident:8.1f} MiB resident, summed; {proportional:.1f} proportional"
        print(f"  {idle}; {peak:.1f} at most  {name}", flush=True)


def execute() -> None:
    make_repository(1000 * SCALE)
    shell("cofferdam start >/dev/null")
    try:
        commands = {"bubblewrap": f"{BUBBLEWRAP} true", "cofferdam": "cofferdam exec -- true"}
        compare("A command in a started sandbox", commands, rounds=300)
    finally:
        shell("cofferdam discard 2>/dev/null")


def first_snapshot() -> None:
    make_repository(10_000 * SCALE)

    def afresh(command: str) -> Callable[[], float]:
        def take() -> float:
            shell("rm -rf ../copy; cofferdam gc >/dev/null 2>&1; sync")
            return time_of(command)

        return take

    ways = {"cp -a": afresh("cp -a . ../copy"), "cofferdam": afresh(f"{RUN} true")}
    in_turns(f"First snapshot of {10_000 * SCALE} files", "ms", ways, rounds=5)


def large_project() -> None:
    make_repository(100_000 * SCALE)
    edit = (
        "for n in $(seq 0 10000 99999); do echo edit >>src/$((n / 2000))/$((n / 20))/$n.txt; done"
    )
    shell(f"cofferdam run -q --name ten -- bash -c '{edit}'; sync")
    commands = {"git status": "git status --short", "start-up": f"{RUN} true"}
    commands |= {
        "ten changes": "cofferdam diff --stat",
        "a checkpoint": "cofferdam checkpoint saved",
    }
    compare(f"{100_000 * SCALE} files", commands, rounds=max(20 // SCALE, 3))
    if SCALE > 1:
        return

    edit = "find src -name *[02468].txt | xargs sed -i 1s/line/edit/"
    shell(f"cofferdam discard 2>/dev/null; cofferdam run -q -- sh -fc '{edit}'")
    print("50,000 changed files")
    for command in ["diff --stat", "diff", "diff --json", "apply", "undo"]:
        elapsed, peak = run_once(f"cofferdam {command}")
        print(f"  {peak:8.1f} MiB at most, {elapsed / 1000:.1f} s  {command}", flush=True)
        if command == "apply":
            shell("test $(git diff --name-only | wc -l) = 50000")


def overshoot() -> None:
    """How far past a watched limit the fastest simple writer gets."""
    grow = "import os\nheld = []\nwhile True: held.append(b'x' * 2**20); os.write(1, b'.')"
    write = "import os\nf = open('f', 'wb', 0)\nwhile f.write(b'x' * 2**20): os.write(1, b'.')"
    print("Overshoot of a watched limit of 256 MiB, in 20 runs")
    for limit, script in [("memory", grow), ("disk", write)]:
        command = ["cofferdam", "run", "--rm", f"--{limit}=256MiB", "--time=20s", "python3", "-c"]
        runs = [subprocess.run([*command, script], capture_output=True) for _ in range(20)]
        reached = sorted(len(run.stdout) for run in runs)
        print(f"  {limit}: median {reached[10]} MiB, worst {reached[-1]} MiB", flush=True)


SCENARIOS: dict[str, Callable[[], None]] = {
    "start-up": start_up,
    "memory": memory,
    "exec": execute,
    "first-snapshot": first_snapshot,
    "large-project": large_project,
    "overshoot": overshoot,
}
