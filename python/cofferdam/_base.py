"""Starts a sandbox. `Sandbox` and `AsyncSandbox` share this part."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from ._bridge import Bridge
from ._calls import SandboxCalls
from ._convert import StrPath, encode, to_strings

# The target of the call that starts a sandbox, which is about nothing that exists yet.
NO_HANDLE = 0


def to_toml(value: object) -> str:
    """Write a string, or a list of strings, in TOML. That is JSON with DEL escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def to_config(
    *,
    allow: Sequence[str],
    switches: Mapping[str, bool],
    image: str | None,
    on: str | None,
    setup: Sequence[str],
    read: Sequence[StrPath],
    with_projects: Sequence[StrPath],
    env: Mapping[str, str],
) -> str:
    """Write the options of a sandbox as a layer of config, in TOML.

    `switches` says, for each setting that is true or false, whether to turn it on.
    """
    lines = [
        f"network.allow = {to_toml(to_strings('allow', allow))}",
        f"files.read = {to_toml(to_strings('read', read))}",
        f"files.with = {to_toml(to_strings('with_projects', with_projects))}",
        f"system.setup = {to_toml(to_strings('setup', setup))}",
    ]
    for name, value in env.items():
        lines.append(f"env.set.{to_toml(name)} = {to_toml(value)}")
    for setting, is_on in switches.items():
        if is_on:
            lines.append(f"{setting} = true")
    if image is not None:
        lines.append(f"system.image = {to_toml(image)}")
    if on is not None:
        lines.append(f"on = {to_toml(on)}")
    return "\n".join(lines)


class BaseSandbox:
    """The constructor and the properties of both kinds of sandbox."""

    _started: Future[SandboxCalls]

    def __init__(
        self,
        path: StrPath = ".",
        *,
        allow: Sequence[str] = (),
        packages: bool = False,
        web: bool = False,
        github: bool = False,
        live: bool = False,
        sudo: bool = False,
        image: str | None = None,
        devcontainer: bool = False,
        gpu: bool = False,
        vm: bool = False,
        docker: bool = False,
        on: str | None = None,
        setup: Sequence[str] = (),
        read: Sequence[StrPath] = (),
        with_projects: Sequence[StrPath] = (),
        env: Mapping[str, str] | None = None,
        config: str | Sequence[str] = "",
        name: str | None = None,
        resume: str | None = None,
        keep: bool = True,
        detached: bool = False,
    ) -> None:
        """Start a sandbox on the project that `path` lies in.

        `allow`, `packages`, `web`, `github`, `live`, `sudo`, `image`, `devcontainer`, `gpu`, `vm`,
        `docker`, `on`, `read`, `env` and `name` work like the options of `cofferdam run` of those
        names, and `with_projects` like `--with`. `setup` lists commands that run once, and whose
        result later sandboxes start from. `config` holds any other settings, in TOML, or a list of
        such layers. `resume` names a kept sandbox to start again. With `keep=False`, the sandbox
        and its forks are discarded when they are closed. With `detached=True`, it goes on after its
        `with` block and after this program, until something closes it.
        """
        if name and resume:
            raise ValueError("give name or resume, not both")
        options = to_config(
            allow=allow,
            switches={
                "packages.enabled": packages,
                "network.web": web,
                "github.enabled": github,
                "files.live": live,
                "system.sudo": sudo,
                "system.devcontainer": devcontainer,
                "system.gpu": gpu,
                "vm.enabled": vm,
                "vm.docker": docker,
            },
            image=image,
            on=on,
            setup=setup,
            read=read,
            with_projects=with_projects,
            env=env or {},
        )

        self._begin(
            "start",
            path=encode(path),
            config=[*([config] if isinstance(config, str) else config), options],
            name=name or resume,
            resume=bool(resume),
            keep=keep,
            detached=detached,
        )

    def _begin(self, call: str, /, **arguments: object) -> None:
        """Start a bridge, and have it start or connect to the sandbox."""
        # The bridge is retained until the start is over. From then on, only a sandbox retains it.
        bridge = Bridge()
        bridge.retain()
        self._started = bridge.call(
            NO_HANDLE, call, lambda started: SandboxCalls(bridge, started), **arguments
        )
        self._started.add_done_callback(lambda _: bridge.release())
        self._after_start_requested()

    def _after_start_requested(self) -> None:
        """A subclass may wait here for the sandbox to start."""

    @property
    def name(self) -> str:
        """The sandbox's name, as `cofferdam ls` shows it."""
        return self._started.result().name

    @property
    def notices(self) -> list[str]:
        """The warnings from the sandbox's start, such as that a file was left out of it."""
        return self._started.result().notices

    @property
    def detached(self) -> bool:
        """Whether the sandbox goes on without this program."""
        return self._started.result().is_detached
