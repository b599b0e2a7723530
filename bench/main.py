"""Measures cofferdam beside its peers, as an ordinary user: main.py BINARY [SCENARIO...]

It must be started as root, which `scripts/bench` does.
"""

import contextlib
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

import far_machine
import image_pull
import image_start
import installs
import large_projects
import live
import long_use
import network
import remote
import resources
import scorecards
import serve
import session
import start_up
import sudo
import vm
import work
import world
from measure import wait_for_trash
from scenario import Scenario, Setting

SCENARIOS = [
    *start_up.SCENARIOS,
    *resources.SCENARIOS,
    *large_projects.SCENARIOS,
    *live.SCENARIOS,
    *work.SCENARIOS,
    *network.SCENARIOS,
    *installs.SCENARIOS,
    *image_pull.SCENARIOS,
    *image_start.SCENARIOS,
    *sudo.SCENARIOS,
    *vm.SCENARIOS,
    *remote.SCENARIOS,
    *long_use.SCENARIOS,
    *serve.SCENARIOS,
    *scorecards.SCENARIOS,
]
# An install needs the variables that end like this to get through a company's network.
NETWORK_VARIABLE_ENDINGS = ("_proxy", "_ca_certs", "ssl_cert_file", "npm_config_registry")


def main() -> None:
    binary, *chosen = sys.argv[1:]
    known = list(dict.fromkeys(scenario.name for scenario in SCENARIOS))
    unknown = [name for name in chosen if name not in known]
    if unknown:
        sys.exit(f"no scenario {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in chosen or known:
        for scenario in SCENARIOS:
            if scenario.name == name:
                run_in_scratch_folder(scenario, binary)


def run_in_scratch_folder(scenario: Scenario, binary: str) -> None:
    with tempfile.TemporaryDirectory(prefix="cofferdam-bench-", dir="/var/tmp") as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        (scratch / "home").mkdir()
        (scratch / "bin").mkdir()
        shutil.copy(binary, scratch / "bin/cofferdam")
        if earlier := os.environ.get("EARLIER"):
            shutil.copy(earlier, scratch / "bin" / start_up.EARLIER_PROGRAM)
        # The child's mounts go when it ends, which must be before their folders are removed.
        run_in_child(lambda: run_in_setting(scenario, scratch))


def run_in_setting(scenario: Scenario, scratch: Path) -> None:
    if scenario.setting is Setting.ONLINE:
        run_as_user(scenario, scratch, scratch / "home", world.USER)
    elif scenario.setting is Setting.ONLINE_AS_ROOT:
        run_as_user(scenario, scratch, scratch / "home", 0)
    elif scenario.setting is Setting.USER_SESSION:
        if reason := session.why_unavailable():
            print(f"Start-up with a systemd user session: not measured, because {reason}")
            return
        run_as_user(scenario, scratch, scratch / "home", session.invoking_user())
    else:
        with world.servers(scratch) as machine, contextlib.ExitStack() as more_servers:
            if scenario.setting is Setting.WORLD_WITH_RUST:
                world.provide_rust()
            elif scenario.setting is Setting.WORLD_WITH_SSH:
                more_servers.enter_context(far_machine.sshd(scratch, machine))
            elif scenario.setting is Setting.WORLD_WITH_CLUSTER:
                more_servers.enter_context(far_machine.cluster(scratch))
            # This process stays root, to stop the servers.
            run_in_child(lambda: run_as_user(scenario, scratch, world.HOME, world.USER))


def run_as_user(scenario: Scenario, scratch: Path, home: Path, user: int) -> None:
    """Gives up root for good, and runs the scenario in an empty project."""
    os.chown(home, user, user)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    replace_environment(scenario.setting, scratch, home)
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.test\n")
    (home / "project").mkdir()
    os.chdir(home / "project")
    scenario.run()
    wait_for_trash()


def replace_environment(setting: Setting, scratch: Path, home: Path) -> None:
    """Clears the caller's variables. Without XDG_RUNTIME_DIR, cofferdam does not call systemd."""
    for name in list(os.environ):
        is_online = setting in (Setting.ONLINE, Setting.ONLINE_AS_ROOT)
        is_needed = is_online and name.lower().endswith(NETWORK_VARIABLE_ENDINGS)
        if not is_needed:
            del os.environ[name]
    tools = scratch / "tools"
    folders = [scratch / "bin", tools / "peers/bin"]
    if setting is Setting.WORLD_WITH_RUST:
        folders.append(home / world.RUST_TOOLCHAIN / "bin")
    path = ":".join([*map(str, folders), "/usr/local/bin", "/usr/bin", "/bin"])
    os.environ.update(HOME=str(home), PATH=path, TOOLS=str(tools), USER="bench")


def run_in_child(action: Callable[[], None]) -> None:
    """Runs `action` in a forked process, and exits if that fails."""
    sys.stdout.flush()
    child = os.fork()
    if child != 0:
        _, status = os.waitpid(child, 0)
        if status != 0:
            sys.exit(1)
        return
    # The child must not return into its parent's code, so it always leaves by `os._exit`.
    status = 1
    try:
        action()
        status = 0
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


if __name__ == "__main__":
    main()
