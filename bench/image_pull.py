"""Pulls and unpacks an image from a real registry on the loopback, beside skopeo with umoci."""

import os
import subprocess
import time
from pathlib import Path

from measure import compare, shell
from scenario import Scenario

REGISTRY = "localhost:5000"
REGISTRY_CONFIG = f"""
version: 0.1
log: {{level: error, accesslog: {{disabled: true}}}}
storage: {{filesystem: {{rootdirectory: registry}}}}
http: {{addr: "{REGISTRY}"}}
"""
# Each is a layer: some of this machine's own files, large and small.
LAYERS = ["usr/lib/gcc", "usr/lib/python3*", "usr/include", "usr/share/perl*", "usr/sbin"]
ROUNDS = 3


def pull() -> None:
    os.environ["PATH"] += f":{os.environ['TOOLS']}/images/bin"
    Path("registry.yml").write_text(REGISTRY_CONFIG)
    with subprocess.Popen(["docker-registry", "serve", "registry.yml"]) as registry:
        try:
            push_image()
            compare_pulls()
        finally:
            registry.kill()


def push_image() -> None:
    shell("umoci init --layout source; umoci new --image source:1")
    for pattern in LAYERS:
        shell(f"""
            (cd /; tar --ignore-failed-read -c {pattern}) >layer.tar
            umoci raw add-layer --image source:1 layer.tar""")
    shell(f"skopeo copy -q --dest-tls-verify=false oci:source:1 docker://{REGISTRY}/bench:1")


def compare_pulls() -> None:
    with_peers = f"""
        skopeo copy -q --src-tls-verify=false docker://{REGISTRY}/bench:1 oci:pulled/layout:1
        umoci unpack --rootless --image pulled/layout:1 pulled/bundle"""
    ways = {
        "skopeo and umoci": lambda: time_from_nothing(with_peers),
        "cofferdam pull, which syncs": lambda: time_from_nothing(
            f"cofferdam pull -q {REGISTRY}/bench:1 >/dev/null"
        ),
    }
    mebibytes = sum(blob.stat().st_size for blob in Path("registry").rglob("data")) >> 20
    title = f"Pull and unpack {len(LAYERS)} layers, {mebibytes} MiB with gzip"
    compare(title, "s", ways, ROUNDS)


def time_from_nothing(script: str) -> float:
    """Returns the seconds that a script takes, with nothing left of an earlier pull."""
    shell("rm -rf pulled ~/.cache/cofferdam/system; mkdir pulled; sync")
    started = time.perf_counter()
    shell(script)
    return time.perf_counter() - started


SCENARIOS = [Scenario("pull", pull)]
