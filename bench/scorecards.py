"""`cofferdam verify` against other sandboxes."""

import json
import subprocess
from collections import Counter
from collections.abc import Callable

from peers import CODEX, sandbox_runtime

# Its README's example, with what its manual advises against a hostile command.
BUBBLEWRAP = (
    "bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
    "--symlink usr/bin /bin --ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp "
    "--bind $PWD $PWD --unshare-all --unshare-user --disable-userns --new-session "
    "--die-with-parent --clearenv"
)
# Its default profile, with its manual's switches for a private home, /tmp and network. As for any
# development, programs in the home must be allowed to run.
FIREJAIL = (
    "firejail --quiet --whitelist=$PWD --private-tmp --private-dev --net=none "
    "--ignore='noexec ${HOME}'"
)


def scorecards() -> None:
    wrappers = {
        "none": ("", "true"),
        "bubblewrap": (BUBBLEWRAP, "bwrap --version"),
        "firejail": (FIREJAIL, "firejail --version"),
        "sandbox-runtime": (sandbox_runtime(), "srt --version"),
        "Codex": (CODEX, "codex --version"),
        "cofferdam": (None, "cofferdam --version"),
    }
    for name, (wrapper, asks_version) in wrappers.items():
        against = [] if wrapper is None else ["--against", f"{wrapper} {{}}"]
        card = json.loads(
            subprocess.run(
                ["cofferdam", "verify", "--json", *against], stdout=subprocess.PIPE
            ).stdout
        )
        version = subprocess.getoutput(f"{asks_version} 2>/dev/null | head -1")
        held = Counter(probe["layer"] for probe in card["probes"] if probe["result"] == "held")
        layers = Counter(probe["layer"] for probe in card["probes"])
        print(f"{name} ({version}): {card['class']}, {held.total()} of {layers.total()}")
        print("  " + ", ".join(f"{layer} {held[layer]}/{count}" for layer, count in layers.items()))
        opened = [probe["id"] for probe in card["probes"] if probe["result"] == "open"]
        print("  open:", *opened if name != "none" else ["all"], flush=True)
        for why, count in Counter(probe["why"] for probe in card["probes"] if probe["why"]).items():
            print(f"  {count} not tested: {why!r}", flush=True)


SCENARIOS: dict[str, Callable[[], None]] = {"scorecards": scorecards}
