"""What `--sudo` costs: at the start of a sandbox, and in an install with apt."""

import os
import subprocess
from pathlib import Path

import world
from measure import SCALE, compare, compare_commands, shell
from repository import make_repository
from scenario import Scenario, Setting

PACKAGES = "mariadb-server redis-server"
# It prints the seconds that the install takes. The archives are given, so no network is timed.
TIMED_INSTALL = """
    export DEBIAN_FRONTEND=noninteractive
    started=$(date +%s%N)
    {sudo} apt-get install -qq --no-install-recommends --no-download \\
        -o Dir::Cache::archives=/tmp/archives -o Dir::State::lists=/tmp/lists {packages} \\
        >/tmp/log 2>&1 || {{ cat /tmp/log >&2; exit 1; }}
    echo $(($(date +%s%N) - started))e-9"""
COPY_DOWNLOADS = "cp -r {downloads}/archives {downloads}/lists /tmp"
# Real root installs into an overlay of this machine's root, in namespaces of its own. As in a
# sandbox, no server is started, and no file is synced.
IN_SCRATCH_ROOT = """
    cd {scratch}; rm -rf root upper work tmp; mkdir root upper work; mkdir -m 1777 tmp
    mount -t overlay -o volatile,lowerdir=/,upperdir=upper,workdir=work overlay root
    mount -t proc proc root/proc
    mount -t tmpfs tmpfs root/run
    mount -t tmpfs tmpfs root/dev
    for name in null zero random urandom; do cp -a /dev/$name root/dev; done
    mkdir root/dev/pts root/dev/shm root/run/lock
    mount -t devpts -o newinstance devpts root/dev/pts; ln -s pts/ptmx root/dev/ptmx
    cp -r {downloads}/archives {downloads}/lists tmp; mount --bind tmp root/tmp
    printf '#!/bin/sh\\nexit 101\\n' >root/usr/sbin/policy-rc.d; chmod +x root/usr/sbin/policy-rc.d
    ip link set lo up
    exec chroot root bash -euc "$0" """


def start_up() -> None:
    make_repository(1000 * SCALE)
    # The first start writes the layer of the host's folders.
    shell("cofferdam run -q --sudo -- true")
    commands = {
        "plain": "cofferdam run -- true",
        "--sudo": "cofferdam run --sudo -- true",
        "--sudo, through sudo": "cofferdam run --sudo -- sudo true",
    }
    compare_commands("Warm start-up with --sudo", commands, rounds=300)


def install() -> None:
    """Runs as root, which the peer needs. The sandbox is started by an ordinary user."""
    scratch = Path.home().parent
    downloads = Path.home() / "downloads"
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    shell(f"chown -R {world.USER}:{world.USER} ~")
    download(downloads)

    def as_real_root() -> float:
        script = TIMED_INSTALL.format(sudo="", packages=PACKAGES)
        set_up = IN_SCRATCH_ROOT.format(scratch=scratch, downloads=downloads)
        namespaces = ["--mount", "--net", "--ipc", "--uts", "--pid", "--fork"]
        return float(run_as(0, ["unshare", *namespaces, "bash", "-euc", set_up, script]))

    def in_sandbox() -> float:
        script = COPY_DOWNLOADS.format(downloads=downloads)
        script += TIMED_INSTALL.format(sudo="sudo", packages=PACKAGES)
        run = ["cofferdam", "run", "-q", "--rm", "--sudo", "--read", str(downloads), "--"]
        return float(run_as(world.USER, [*run, "bash", "-euc", script]))

    ways = {"real root": as_real_root, "cofferdam --sudo": in_sandbox}
    compare(f"apt-get install {PACKAGES}", "s", ways, rounds=5)


def download(folder: Path) -> None:
    """Fetches the lists and archives into `folder`, as the ordinary user, without apt's hooks."""
    settings = f"""
        Dir::Cache "{folder}"; Dir::State::lists "{folder}/lists"; Debug::NoLocking "true";
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
        """
    script = f"""
        mkdir -p {folder}/archives/partial {folder}/lists/partial
        echo "$0" >~/apt.conf
        apt-get -c ~/apt.conf -qq update >&2
        apt-get -c ~/apt.conf -qq install --download-only --no-install-recommends {PACKAGES} >&2"""
    run_as(world.USER, ["bash", "-euc", script, settings])
    if not any(folder.glob("archives/*.deb")):
        raise SystemExit(f"this machine has {PACKAGES} already, so there is nothing to install")


def run_as(user: int, command: list[str]) -> bytes:
    """Runs a command, and returns its output."""
    return subprocess.check_output(command, user=user, group=user, extra_groups=[])


SCENARIOS = [
    Scenario("sudo", start_up, Setting.ONLINE),
    Scenario("sudo", install, Setting.ONLINE_AS_ROOT),
]
