"""What it costs to run a sandbox on another machine: over ssh, and in a pod."""

import json
import os
import subprocess
import time
from pathlib import Path

from far_machine import POD_IMAGE
from measure import SCALE, compare, compare_commands, shell, time_command
from repository import make_repository
from scenario import Scenario, Setting

OVER_SSH = "cofferdam run --on ssh://api.test"
IN_POD = "cofferdam run --on k8s:///cofferdam"
POD_ROUNDS = 5
IDLE_SANDBOXES = 10


def warm_start() -> None:
    file_count = 1000 * SCALE
    make_repository(file_count)
    commands = {"ssh HOST true": "ssh api.test true", "cofferdam": f"{OVER_SSH} -- true"}
    compare_commands(f"Warm start over ssh, in {file_count} files", commands, rounds=30)


def one_line_change() -> None:
    file_count = 100_000 * SCALE
    make_repository(file_count)
    print(f"Bytes sent over ssh for a start in {file_count} files, with all their headers")
    for title, edit in [
        ("the first start", "true"),
        ("no change", "true"),
        ("one line changed", "echo one more line >>src/0/0/0.txt"),
        ("the same, and staged", "git add src/0/0/0.txt"),
    ]:
        shell(edit)
        before = bytes_sent()
        milliseconds = time_command(f"{OVER_SSH} -- true")
        kilobytes = (bytes_sent() - before) / 1000
        print(f"  {kilobytes:10.1f} KB {milliseconds:8.0f} ms  {title}", flush=True)


def bytes_sent() -> int:
    listing = subprocess.check_output(["ip", "-json", "-stats", "link", "show", "near"])
    return int(json.loads(listing)[0]["stats64"]["tx"]["bytes"])


def idle_cost() -> None:
    """Adds up the memory of the processes of some idle sandboxes, on both machines."""
    make_repository(1000)
    for number in range(IDLE_SANDBOXES):
        shell(f"cofferdam start -q --on ssh://api.test --name box{number} >/dev/null")
    own_namespace = os.readlink("/proc/self/ns/net")
    totals = {"here": 0, "there": 0}
    for pid in Path("/proc").glob("[0-9]*"):
        try:
            name = (pid / "comm").read_text()
            if pid.stat().st_uid == os.getuid() and name.startswith(("cofferdam", "ssh\n")):
                side = "here" if os.readlink(pid / "ns/net") == own_namespace else "there"
                totals[side] += proportional_kib(pid)
        except OSError:
            # It has ended, or is a jail's init, which nobody but root may look into.
            continue
    before = bytes_sent()
    time.sleep(10)
    bytes_a_second = (bytes_sent() - before) / 10 / IDLE_SANDBOXES
    print(f"Each of {IDLE_SANDBOXES} idle sandboxes over ssh, without sshd and the jail's init")
    for side, kib in totals.items():
        print(f"  {kib / 1024 / IDLE_SANDBOXES:8.1f} MiB {side}")
    print(f"  {bytes_a_second:8.0f} bytes sent a second")
    for number in range(IDLE_SANDBOXES):
        shell(f"cofferdam discard -s box{number} 2>/dev/null")


def proportional_kib(process: Path) -> int:
    lines = (process / "smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def pod_start() -> None:
    make_repository(1000 * SCALE)
    config = Path.home() / ".config/cofferdam/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text(f"kubernetes = {{ image = '{POD_IMAGE}', privileged = true }}")
    ways = {"a bare pod with a volume": time_bare_pod, "cofferdam": time_sandbox_in_pod}
    compare("Time until a pod's first command has run", "ms", ways, rounds=POD_ROUNDS)


def time_bare_pod() -> float:
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    mounts = [{"name": "home", "mountPath": "/home"}]
    pod = {
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": "bare"}}],
        "containers": [{"name": "bare", "image": POD_IMAGE, "volumeMounts": mounts}],
    }
    items = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "bare"}, "spec": spec}
        for kind, spec in [("PersistentVolumeClaim", claim), ("Pod", pod)]
    ]
    Path("../bare.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )
    return time_until_ready("""
        kubectl -n cofferdam create --validate=false -f ../bare.json
        kubectl -n cofferdam wait --for jsonpath={.status.phase}=Running pod/bare
        kubectl -n cofferdam exec bare -- sh -c 'echo ready'
        kubectl -n cofferdam delete --wait=false pod,pvc bare""")


def time_sandbox_in_pod() -> float:
    return time_until_ready(f"{IN_POD} -q -- sh -c 'echo ready'")


def time_until_ready(script: str) -> float:
    """Returns the milliseconds until a script prints `ready`, once its pod has gone again."""
    started = time.perf_counter()
    with subprocess.Popen(["bash", "-euc", script], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        if "ready\n" not in iter(process.stdout.readline, ""):
            raise RuntimeError(f"`{script}` failed")
        elapsed = time.perf_counter() - started
        process.stdout.read()
    while subprocess.check_output(["kubectl", "-n", "cofferdam", "get", "pods", "-oname"]):
        time.sleep(0.5)
    return elapsed * 1000


SCENARIOS = [
    Scenario("ssh-start", warm_start, Setting.WORLD_WITH_SSH),
    Scenario("ssh-bytes", one_line_change, Setting.WORLD_WITH_SSH),
    Scenario("ssh-idle", idle_cost, Setting.WORLD_WITH_SSH),
    Scenario("pod-start", pod_start, Setting.WORLD_WITH_CLUSTER),
]
