"""What a benchmark is, and where it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Setting(Enum):
    """The surroundings that `main.py` gives a scenario. Each has a scratch home."""

    # As a made-up user, in a network with no route out (see `world.py`).
    WORLD = auto()
    # The same, with this machine's Rust compiler and our own source.
    WORLD_WITH_RUST = auto()
    # The same as WORLD, with an sshd on its other machine.
    WORLD_WITH_SSH = auto()
    # The same as WORLD, with a Kubernetes cluster.
    WORLD_WITH_CLUSTER = auto()
    # As a made-up user, on this machine's real network.
    ONLINE = auto()
    # The same, but the scenario stays root, and runs cofferdam as that user itself.
    ONLINE_AS_ROOT = auto()
    # As the user who started the benchmark, with that user's systemd session.
    USER_SESSION = auto()


@dataclass(frozen=True)
class Scenario:
    """One measurement. It starts in an empty project folder, and prints its own results.

    Scenarios that share a name are chosen together.
    """

    name: str
    run: Callable[[], None]
    setting: Setting = Setting.WORLD
