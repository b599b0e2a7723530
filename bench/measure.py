"""Timing and memory measurements."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

WARM_UP_ROUNDS = 3


def shell(script: str) -> None:
    subprocess.run(["bash", "-euc", script], check=True)


def run_once(command: str) -> tuple[float, float]:
    """Returns the milliseconds that it took, and its peak memory in MiB."""
    words = command.split()
    program = shutil.which(words[0]) or words[0]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(program, words, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - started
    if status != 0:
        raise RuntimeError(f"`{command}` failed")
    return elapsed * 1000, usage.ru_maxrss / 1024


def compare(title: str, ours: str, peer: str, rounds: int) -> None:
    """Runs the two in turns, so that both meet the same machine."""
    times: dict[str, list[float]] = {ours: [], peer: []}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for command, taken in times.items():
            taken.append(run_once(command)[0])
    print(title)
    medians = []
    for command, taken in times.items():
        low, median, high = statistics.quantiles(taken[WARM_UP_ROUNDS:], n=4)
        medians.append(median)
        print(f"  {median:8.2f} ms  (quartiles {low:.2f} to {high:.2f})  {command}")
    print(f"  {medians[0] / medians[1]:8.2f} x", flush=True)


def own_memory(pid: int) -> tuple[float, float]:
    """The resident and the proportional MiB of cofferdam's own processes, from `pid` down."""
    process = Path(f"/proc/{pid}")
    if not (process / "comm").read_text().startswith("cofferdam"):
        return 0, 0
    fields = dict(line.split()[:2] for line in (process / "smaps_rollup").read_text().splitlines())
    resident, proportional = int(fields["Rss:"]) / 1024, int(fields["Pss:"]) / 1024
    for child in (process / f"task/{pid}/children").read_text().split():
        more = own_memory(int(child))
        resident, proportional = resident + more[0], proportional + more[1]
    return resident, proportional
