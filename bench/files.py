"""Start-up, memory, files and limits. Each scenario starts in an empty folder."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import compare, own_memory, run_once, shell

BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc true"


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
    make_repository(1000)
    compare("Start-up in a 1,000-file repository", "cofferdam run -- true", BUBBLEWRAP, rounds=300)


def memory() -> None:
    make_repository(1000)
    command = ["cofferdam", "run", "--quiet", "--", "sh", "-c", "echo; read _ || true"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sandbox:
        assert sandbox.stdout is not None
        sandbox.stdout.readline()
        time.sleep(1.5)
        resident, proportional = own_memory(sandbox.pid)
    print("Memory of cofferdam's own processes, idle")
    print(
        f"  {resident:8.1f} MiB resident, summed; {proportional:.1f} MiB proportional", flush=True
    )


def execute() -> None:
    make_repository(1000)
    shell("cofferdam start >/dev/null")
    try:
        compare("A command in a started sandbox", "cofferdam exec -- true", BUBBLEWRAP, rounds=300)
    finally:
        shell("cofferdam discard 2>/dev/null")


def large_project() -> None:
    make_repository(100_000)
    edit = (
        "for n in $(seq 0 10000 99999); do echo edit >>src/$((n / 2000))/$((n / 20))/$n.txt; done"
    )
    shell(f"cofferdam run -q --name ten -- bash -c '{edit}'; sync")
    status = "git status --short"
    compare("Ten changes in 100,000 files", "cofferdam diff --stat", status, rounds=30)
    compare("A checkpoint of them", "cofferdam checkpoint saved", status, rounds=30)
    compare("Start-up in 100,000 files", "cofferdam run -- true", status, rounds=30)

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
    "large-project": large_project,
    "overshoot": overshoot,
}
