"""The environment for Harbor: `harbor run --env cofferdam.harbor:CofferdamEnvironment`."""

import asyncio
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    COMPOSE_FILE_NAME,
    DOCKERFILE_NAME,
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.environments.options import EnvironmentOptions
from harbor.environments.tar_transfer import extract_dir, pack_dir, tar_pack_succeeded
from harbor.models.task.config import NetworkMode
from pydantic import Field

from ._base import to_toml
from ._container import Blueprint, Container, finish
from ._errors import CofferdamError, StoppedError
from ._staging import System
from ._values import Output

__all__ = ["CofferdamEnvironment", "CofferdamOptions"]

PIECE_BYTES = 1 << 20


class CofferdamOptions(EnvironmentOptions):
    """What `--environment-kwarg` can set."""

    network: Literal["task", "own"] = Field(
        default="task",
        description="Whether the task's network policy opens hosts, or only your own settings do.",
    )
    trust: bool = Field(
        default=False,
        description="Fetch the task's images with your logins, and from private addresses.",
    )
    gpu: bool = Field(
        default=False, description="Give the host's GPUs to a task that asks for one."
    )
    policy: Path | None = Field(default=None, description="A file of further cofferdam settings.")


class CofferdamEnvironment(BaseEnvironment):
    """One trial's sandbox, on the task's image or Dockerfile."""

    options_model = CofferdamOptions
    options: CofferdamOptions
    _container: Container | None = None

    @staticmethod
    def type() -> str:
        return "cofferdam"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            gpus=self.options.gpu,
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    def _validate_definition(self) -> None:
        image = self.task_env_config.docker_image
        require_agent_environment_definition(self.environment_dir, docker_image=image)
        if (self.environment_dir / COMPOSE_FILE_NAME).exists():
            raise ValueError(f"cofferdam cannot run a task with a {COMPOSE_FILE_NAME}")
        if self._host_mounts:
            raise ValueError("cofferdam mounts nothing of the host's; use files.read in a policy")

    def _blueprint(self, force_build: bool) -> Blueprint:
        folder = self.environment_dir.resolve()
        image = self.task_env_config.docker_image
        if should_use_prebuilt_docker_image(folder, docker_image=image, force_build=force_build):
            system = System(image=image, trusted=self.options.trust)
        else:
            dockerfile = folder / DOCKERFILE_NAME
            if dockerfile.is_symlink() and not dockerfile.resolve().is_relative_to(folder):
                raise ValueError(f"{dockerfile} is a link that leads out of its folder")
            system = System(dockerfile=dockerfile, trusted=self.options.trust)

        opens_hosts = self.options.network == "task"
        mode = self.network_policy.network_mode
        settings = self._limits()
        if mode == NetworkMode.NO_NETWORK:
            settings.append('network.deny = ["*"]')
        elif mode == NetworkMode.ALLOWLIST:
            # Through `*` and `only`, a name in the task's list cannot lead to a private address.
            settings.append(f"network.only = {to_toml(self.network_policy.allowed_hosts)}")
        if self._effective_gpus:
            settings.append("system.gpu = true")
        return Blueprint(
            system=system,
            allow=["*"] if opens_hosts and mode != NetworkMode.NO_NETWORK else [],
            build_allow=["*"] if opens_hosts else [],
            settings=settings,
            config=self.options.policy.read_text() if self.options.policy else "",
            folder=self.task_env_config.workdir,
        )

    def _limits(self) -> list[str]:
        limits = []
        if cpus := self._effective_cpus:
            limits.append(f"limits.cpus = {cpus}")
        if memory := self._effective_memory_mb:
            limits.append(f'limits.memory = "{memory}MiB"')
        if storage := self._effective_storage_mb:
            limits.append(f'limits.disk = "{storage}MiB"')
        return limits

    async def start(self, force_build: bool) -> None:
        blueprint = self._blueprint(force_build)
        try:
            await blueprint.prepare()
        except CofferdamError as error:
            if "cofferdam trust" in str(error):
                raise CofferdamError(
                    error.cause, "if you trust the task, add --ek trust=true"
                ) from None
            raise
        self._container = await Container.start(blueprint, "harbor")
        self.logger.debug(f"the sandbox is {self._container.name}, in {self._container.project}")
        for notice in self._container.sandbox.notices:
            self.logger.warning(ascii(notice))
        made = await self.ensure_dirs(self._mount_targets(writable_only=True))
        if made and made.return_code != 0:
            raise RuntimeError(f"cannot make Harbor's folders in the sandbox: {made.stderr!a}")
        await self._upload_environment_dir_after_start()

    async def stop(self, delete: bool) -> None:
        container, self._container = self._container, None
        if container is None:
            return
        if delete:
            await container.discard()
        else:
            await container.sandbox.close()
            self.logger.info(f"kept the sandbox {container.name}, in {container.project}")

    @property
    def _running(self) -> Container:
        if self._container is None:
            raise StoppedError("the environment is not running", "start it first")
        return self._container

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        user = self._resolve_user(user)
        process = await self._running.spawn(
            ["bash", "-c", command],
            cwd=cwd,
            env=self._merge_env(env),
            user=None if user is None else str(user),
            timeout=timeout_sec,
        )
        output = await finish(process)
        for note in output.notes:
            self.logger.debug(ascii(note))
        if output.timed_out:
            # Harbor's agents recognise these words.
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=output.stdout, stderr=output.stderr, return_code=output.status)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        container = self._running
        target = container.path(target_path)
        with open(source_path, "rb") as source:
            await container.sandbox.write_stream(target, source)
            mode = os.fstat(source.fileno()).st_mode & 0o777
        process = await container.spawn(["chmod", f"{mode:o}", target], user="root")
        check(await finish(process), f"set the mode of {target}")

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        container = self._running
        target = container.path(target_dir)
        await container.sandbox.create_folder(target)
        with tempfile.TemporaryFile() as archive:
            await asyncio.to_thread(
                pack_dir, source_dir, archive, compress=False, include_root=False
            )
            archive.seek(0)
            unpack = ["tar", "-x", "--no-same-owner", "-f", "-", "-C", target]
            process = await container.spawn(unpack, user="root", open_input=True)
            async with process:
                # If tar ends early, its own status and message say why.
                with suppress(StoppedError):
                    while piece := archive.read(PIECE_BYTES):
                        await process.write(piece)
                    await process.close_input()
                check(await process.wait(), f"unpack into {target}")

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        pieces = self._running.sandbox.read_stream(self._running.path(source_path))
        # A missing file must not leave an empty one.
        first = await anext(pieces, b"")
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        with open(target_path, "wb") as target:
            target.write(first)
            async for piece in pieces:
                target.write(piece)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        source = self._running.path(source_dir)
        process = await self._running.spawn(
            ["tar", "-c", "-f", "-", "-C", source, "."], user="root"
        )
        complaint = b""
        with tempfile.TemporaryFile() as archive:
            async with process:
                async for chunk in process:
                    if chunk.stream == "stdout":
                        archive.write(chunk.data)
                    else:
                        complaint = (complaint + chunk.data)[:PIECE_BYTES]
                status = (await process.wait()).status
            if not tar_pack_succeeded(status, stderr=complaint.decode(errors="replace")):
                raise RuntimeError(f"cannot pack {source}: {complaint!r}")
            archive.seek(0)
            # The archive is the sandbox's own work. This skips what would lead out of the folder.
            for reason in await asyncio.to_thread(extract_dir, archive, target_dir):
                self.logger.warning(f"not downloaded: {reason!a}")


def check(output: Output, action: str) -> None:
    if not output.ok:
        raise RuntimeError(f"cannot {action}: {output.stderr!a}")
