"""The gateway beside a direct connection, in the test world."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from measure import SCALE, in_turns
from peers import sandbox_runtime

# With a credential, every reply is searched for it: the gateway's slowest path.
OPENED = """[credentials.a]
env = "KEY"
command = ["echo", "dummyZq8x7Lm2Pw9Rt4Yv6Bn1"]
allow = ["api.test", "https://api.test:8443"]
"""
TUNNELLED = 'network.tunnel = ["api.test"]'


def beside_direct(title: str, unit: str, policy: str, script: str, pattern: str, per: int) -> None:
    """The client reports the figure itself, so start-up is not in it."""
    Path("../policy.toml").write_text(policy)

    def figure(*prefix: str) -> float:
        output = subprocess.check_output([*prefix, "sh", "-c", script], text=True)
        if "Non-2xx" in output or not (found := re.search(pattern, output)):
            raise RuntimeError(f"`{script}` failed: {output}")
        return float(found[1]) / per

    sandbox = ["cofferdam", "run", "-q", "--policy", "../policy.toml", "--"]
    ways: dict[str, Callable[[], float]] = {"direct": figure, "cofferdam": lambda: figure(*sandbox)}
    if policy == TUNNELLED:
        ways["sandbox-runtime"] = lambda: figure(*sandbox_runtime("api.test").split())
    in_turns(title, unit, ways, rounds=9 if SCALE == 1 else 2)


def fetch(title: str, policy: str, version: str) -> None:
    curl = f"curl -sSf --http{version} -o /dev/null -w %{{speed_download}}"
    beside_direct(title, "MiB/s", policy, f"{curl} https://api.test/large", r"(\d+)", 1 << 20)


def download() -> None:
    for version in ["1.1", "2"]:
        fetch(f"Opened TLS download, HTTP/{version}", OPENED, version)


def tunnel() -> None:
    fetch("Tunnelled TLS download", TUNNELLED, "1.1")


def requests() -> None:
    for title, header in [
        ("kept-alive requests", ""),
        ("new connections", "-H 'Connection: close'"),
    ]:
        script = f"wrk -t1 -c{16 * SCALE} -d{2 * SCALE}s {header} https://api.test/small"
        beside_direct(f"Opened TLS, {title}", "/s", OPENED, script, r"Requests/sec: +(\S+)", 1)


def events() -> None:
    script = "python3 $(command -v cofferdam | xargs dirname)/events.py"
    beside_direct("Delay of a streamed event", "ms", OPENED, script, r"(\S+)", 1)


SCENARIOS: dict[str, Callable[[], None]] = {
    "download": download,
    "tunnel": tunnel,
    "requests": requests,
    "events": events,
}
