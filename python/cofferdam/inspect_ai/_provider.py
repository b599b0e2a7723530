"""Gives each of Inspect's samples a sandbox of its own."""

import json
import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from .._container import SUDO, Container, finish, run_cofferdam
from .._errors import StoppedError
from ._config import CofferdamConfig, to_blueprint

logger = logging.getLogger(__name__)

NAME_PREFIX = "inspect"
OWN_NAME = NAME_PREFIX + "-[0-9a-f]{10}"
# A shell's status for a program that is not there.
NOT_FOUND = 127


@contextmanager
def available() -> Iterator[None]:
    """Tell Inspect when the sandbox has gone, so that it does not blame the command."""
    try:
        yield
    except StoppedError as error:
        raise SandboxUnavailableError(str(error)) from error


@sandboxenv(name="cofferdam")
class CofferdamSandboxEnvironment(SandboxEnvironment):
    """One sample's sandbox."""

    _running: ClassVar[set[Container]] = set()

    def __init__(self, container: Container) -> None:
        super().__init__()
        self._container = container

    @classmethod
    def config_files(cls) -> list[str]:
        return [
            "compose.yaml",
            "compose.yml",
            "docker-compose.yaml",
            "docker-compose.yml",
            "Dockerfile",
        ]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> CofferdamConfig:
        return CofferdamConfig(**config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await to_blueprint(config).prepare()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        container = await Container.start(to_blueprint(config), NAME_PREFIX)
        cls._running.add(container)
        for notice in container.sandbox.notices:
            logger.warning(ascii(notice))
        return {"default": cls(container)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            container = environment.as_type(cls)._container
            # If this is cancelled, `task_cleanup` waits for the rest of it.
            await container.discard()
            cls._running.discard(container)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        while cls._running:
            container = cls._running.pop()
            if cleanup:
                await container.discard()
            else:
                await container.sandbox.close()
                print(f"kept {container.name}; enter it with: {shell_command(container, None)}")

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        """Discard the sandbox of this name, or else all that evaluations have left stopped."""
        for sandbox in json.loads(await run_cofferdam("ls", "--all", "--json"))["sandboxes"]:
            name = sandbox["name"]
            is_left = re.fullmatch(OWN_NAME, name) and sandbox["state"] == "stopped"
            if name == id or id is None and is_left:
                await run_cofferdam("discard", "-s", name, folder=sandbox["project"])
                print(f"discarded {name}")

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        if user is not None and not self._container.blueprint.sudo:
            raise SandboxUserUnsupportedError(f"cannot run a command as {user}, since sudo is off")
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        with available():
            process = await self._container.spawn(
                cmd, cwd=cwd, env=env, user=user, input=input, timeout=timeout, max_output=limit
            )
            output = await finish(process)
        for note in output.notes:
            logger.info(ascii(note))
        if output.timed_out:
            message = f"the command did not end within {timeout} seconds"
            raise SandboxTimeoutError(message, output.stdout + output.stderr, reason="command")
        if output.truncated:
            limit_text = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit_text, output.stdout + output.stderr)
        # Only its words say that a program did not start: `sudo` ends with 1 for any such failure.
        complaint = "" if output.ok else output.stderr.removeprefix("sudo: ")
        if complaint.startswith(f"cannot run {cmd[0]}: Permission denied"):
            raise PermissionError(complaint.strip())
        status = NOT_FOUND if complaint == f"{cmd[0]}: command not found\n" else output.status
        return ExecResult(output.ok, status, output.stdout, output.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        self._check_file_user(user)
        content = contents.encode() if isinstance(contents, str) else contents
        with available():
            await self._container.sandbox.write_stream(self._container.path(file), [content])

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        self._check_file_user(user)
        content = bytearray()
        with available():
            async for piece in self._container.sandbox.read_stream(self._container.path(file)):
                content += piece
                if len(content) > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
                    limit_text = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR
                    raise OutputLimitExceededError(limit_text, None)
        return content.decode() if text else bytes(content)

    def _check_file_user(self, user: str | None) -> None:
        """Inspect wants a user's permissions enforced or else refused. Root's need no enforcing."""
        if user not in (None, "root", "0"):
            raise SandboxUserUnsupportedError(
                f"cofferdam cannot hold {user} to a file's permissions: users are not kept apart"
            )

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        container = self._container
        command = shell_command(container, user)
        return SandboxConnection(type="cofferdam", command=command, container=container.name)


def shell_command(container: Container, user: str | None) -> str:
    """Return the command line that opens a shell in a container."""
    words = ["env", "-C", str(container.project), "cofferdam", "exec", "-s", container.name, "--"]
    if user := user or container.user:
        words += [SUDO, "-u", user.partition(":")[0]]
    return shlex.join(
        [*words, "sh", "-c", 'cd "$0"; exec "$(command -v bash || echo sh)"', container.folder]
    )
