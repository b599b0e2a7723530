"""A sandbox that is used as a container is. The evaluation frameworks' adapters share this."""

import asyncio
import fcntl
import posixpath
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ._async import AsyncSandbox
from ._async_handles import AsyncProcess
from ._bridge import find_binary
from ._errors import CofferdamError
from ._staging import CONTEXT, DEFINITION, System
from ._values import Output

# No command of the sandbox can put another program at this path.
SUDO = "/run/cofferdam-bin/sudo"
# `sudo` sets these, so a caller's own values must be given to it again.
SET_BY_SUDO = ("PATH", "HOME", "USER", "LOGNAME", "SHELL")
PRINT_DEFAULTS = r'printf "%s\0" "$PATH" "$COFFERDAM_IMAGE_USER" "$COFFERDAM_IMAGE_FOLDER" "$PWD"'
MAX_OUTPUT = 16 << 20
LOCK_INTERVAL = 0.05


@dataclass(frozen=True)
class Blueprint:
    """All that is needed to start a container."""

    system: System = field(default_factory=System)
    project: Path | None = None
    """The project to start from, on the host's system. Default: an empty one."""
    allow: Sequence[str] = ()
    build_allow: Sequence[str] = ()
    """The network rules of the Dockerfile's steps."""
    settings: Sequence[str] = ()
    """Lines of config for the container, but not for those steps."""
    config: str = ""
    """The user's own settings, for both."""
    sudo: bool = True
    env: Mapping[str, str] = field(default_factory=dict)
    user: str | None = None
    """The user of a command that names none. Default: the image's."""
    folder: str | None = None
    """The folder in which commands start. Default: the image's."""

    async def prepare(self) -> None:
        """Fetch and build the system, so that each container starts from the cache."""
        async with locked(self.system.project):
            await asyncio.to_thread(self.system.stage)
            if self.system.is_hosts:
                return
            if self.system.trusted:
                await run_cofferdam("trust", folder=self.system.project)
            async with replace(self, allow=self.build_allow, settings=()).open(name=None):
                pass

    def open(self, name: str | None) -> AsyncSandbox:
        """Begin to start a sandbox. One with no name is discarded when it closes."""
        return AsyncSandbox(
            self.project or self.system.project,
            allow=self.allow,
            sudo=self.sudo,
            devcontainer=not self.system.is_hosts,
            config=["\n".join(self.settings), self.config],
            name=name,
            keep=name is not None,
        )


class Container:
    """A running sandbox, whose commands have a default user and folder."""

    def __init__(self, blueprint: Blueprint, prefix: str) -> None:
        """Begin to start it, under a name that begins with `prefix`."""
        self.name = f"{prefix}-{secrets.token_hex(5)}"
        self.blueprint = blueprint
        self.project = blueprint.project or blueprint.system.project
        self.sandbox = blueprint.open(self.name)
        self.user = blueprint.user
        self.folder = "/"
        self._path = ""

    @classmethod
    async def start(cls, blueprint: Blueprint, prefix: str) -> "Container":
        """Start one from a blueprint that has been prepared."""
        container = cls(blueprint, prefix)
        try:
            await container._set_up()
        except BaseException:
            with suppress(CofferdamError):
                await container.discard()
            raise
        return container

    async def _set_up(self) -> None:
        system = self.blueprint.system
        defaults = await self.sandbox.run(PRINT_DEFAULTS)
        if not defaults.ok:
            raise CofferdamError(
                f"the sandbox's sh failed: {defaults.stderr}", "its image needs one"
            )
        self._path, user, folder, project = defaults.stdout.split("\0")[:4]
        folder = project if system.is_hosts else folder or "/"
        self.folder = posixpath.join(folder, self.blueprint.folder or "").rstrip("/") or "/"
        if not system.is_hosts:
            if self.blueprint.sudo:
                self.user = self.user or user or "root"
            # What the Dockerfile has not copied may give the answer away.
            await self.sandbox.remove(DEFINITION)
            if system.dockerfile:
                await self.sandbox.remove(CONTEXT)
        await self.sandbox.create_folder(self.folder)

    def path(self, path: str) -> str:
        """Make a path absolute, from the folder in which commands start."""
        return posixpath.join(self.folder, path)

    async def spawn(
        self,
        command: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        input: str | bytes | None = None,
        open_input: bool = False,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> AsyncProcess:
        """Start a command. `user` is a name or a number, and may have `:GROUP` after it."""
        variables = {**self.blueprint.env, **(env or {})}
        if user := user or self.user:
            name, _, group = user.partition(":")
            # Other variables are not arguments, so that their values stay out of the log.
            given = {"PATH": self._path, **variables}
            kept = [f"{key}={given[key]}" for key in SET_BY_SUDO if key in given]
            command = [SUDO, "-u", name, *(["-g", group] if group else []), *kept, "--", *command]
        return await self.sandbox.spawn(
            command,
            cwd=self.path(cwd or "."),
            env=variables,
            input=input,
            open_input=open_input,
            timeout=timeout,
            max_output=max_output,
        )

    async def discard(self) -> None:
        """Remove it. This goes on even if the caller is cancelled."""
        await asyncio.shield(self.sandbox.discard())


async def finish(process: AsyncProcess) -> Output:
    """Wait for a command to end. Cancelling the wait kills it."""
    async with process:
        return await process.wait()


async def run_cofferdam(*arguments: str, folder: Path | str = "/") -> str:
    """Run the command line, and return what it prints."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        find_binary(), *arguments, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe
    )
    printed, complaint = await process.communicate(b"")
    if process.returncode != 0:
        raise CofferdamError(complaint.decode(errors="replace").strip())
    return printed.decode()


@asynccontextmanager
async def locked(project: Path) -> AsyncIterator[None]:
    """Make a staged project's folder, and keep other tasks and programs from preparing it."""
    project.mkdir(parents=True, exist_ok=True, mode=0o700)
    with project.with_suffix(".lock").open("w") as lock:
        while True:
            # To wait in a thread could use up the threads that the lock's holder needs.
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(LOCK_INTERVAL)
        yield
