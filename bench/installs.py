"""Installing real packages, from the registry that npm on this machine uses."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import in_turns, shell

DEPENDENCIES = {"express": "4.21.2", "jest": "29.7.0", "eslint": "8.57.1"}


def install() -> None:
    Path("package.json").write_text(json.dumps({"dependencies": DEPENDENCIES}))
    Path(".gitignore").write_text("node_modules\n")
    shell("cofferdam run -q --packages -- true")

    def seconds(prefix: str, command: str, cold: bool) -> float:
        shared = "~/.cache/cofferdam/packages" if cold else ""
        shell(f"rm -rf node_modules ~/.npm {shared}; sync")
        started = time.perf_counter()
        script = f"{prefix} npm {command} --silent --no-audit --no-update-notifier"
        subprocess.run(script.split(), check=True)
        return time.perf_counter() - started

    sandbox = "cofferdam run -q --rm --packages --"

    def measure(title: str, command: str) -> None:
        ways: dict[str, Callable[[], float]] = {
            "bare, cold": lambda: seconds("", command, cold=True),
            "first sandbox": lambda: seconds(sandbox, command, cold=True),
            "second sandbox": lambda: seconds(sandbox, command, cold=False),
        }
        in_turns(title, "s", ways, rounds=4)

    measure("npm install, with no lock file", "install --no-package-lock")
    seconds("", "install", cold=False)
    packages = len(json.loads(Path("package-lock.json").read_text())["packages"]) - 1
    measure(f"npm ci, {packages} packages", "ci")


SCENARIOS: dict[str, Callable[[], None]] = {"install": install}
