"""Ordinary work inside a sandbox that is up, beside the same work with none."""

import os
import subprocess
from collections.abc import Callable

from files import make_repository
from measure import SCALE, in_turns, shell

TIMED = """
started=${EPOCHREALTIME/./}
{ JOB; } >/dev/null 2>&1 </dev/null || exit
echo $((${EPOCHREALTIME/./} - started))
"""


def beside_bare(title: str, script: str, rounds: int, before: str = "true") -> None:
    """The job times itself, so start-up is not in it."""
    with open("job.sh", "w") as job:
        job.write(TIMED.replace("JOB", script))
    shell("cofferdam start -q >/dev/null")

    def way(prefix: str) -> Callable[[], float]:
        def take() -> float:
            shell(f"{prefix} sh -c '{before}'; sync")
            return int(subprocess.check_output([*prefix.split(), "bash", "job.sh"])) / 1000

        return take

    try:
        in_turns(title, "ms", {"bare": way(""), "cofferdam": way("cofferdam exec -q --")}, rounds)
    finally:
        shell("cofferdam discard 2>/dev/null")


def git_status() -> None:
    make_repository(20_000 * SCALE)
    beside_bare(
        f"Warm git status, {20_000 * SCALE} files", "git status --short", rounds=100 // SCALE
    )


def unpack() -> None:
    make_repository(20_000 * SCALE)
    shell("tar cf files.tar src; rm -rf src .git")
    beside_bare(
        f"tar x of {20_000 * SCALE} files",
        "tar xf files.tar",
        rounds=max(10 // SCALE, 3),
        before="rm -rf src",
    )


def cargo_build() -> None:
    shell("cp -a ../own-source/. .; git init -q")
    # The whole workspace is the nearest thing to ten times the work.
    what = "--package cofferdam-policy" if SCALE == 1 else "--workspace"
    build = f"cargo build --offline --locked {what}"
    beside_bare(build, build, rounds=3 if SCALE == 1 else 2, before="rm -rf target")


def test_suite() -> None:
    shell(f"cp -a {os.environ['TOOLS']}/minimist/. .")
    run = f"for n in $(seq {SCALE}); do node_modules/.bin/tape 'test/*.js' || exit; done"
    beside_bare("minimist's test suite", run, rounds=max(100 // SCALE, 3))
    parts = "test_json test_pathlib test_shutil test_tarfile test_glob test_tempfile " * SCALE
    title = "Python's own tests of files and JSON"
    beside_bare(title, f"/usr/bin/python3 -m test {parts}", rounds=max(9 // SCALE, 2))


SCENARIOS: dict[str, Callable[[], None]] = {
    "git-status": git_status,
    "unpack": unpack,
    "cargo-build": cargo_build,
    "test-suite": test_suite,
}
