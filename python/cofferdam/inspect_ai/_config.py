"""Turns each kind of configuration that Inspect gives a provider into a blueprint."""

from dataclasses import replace
from pathlib import Path

from inspect_ai.util import (
    ComposeConfig,
    ComposeService,
    is_compose_yaml,
    is_dockerfile,
    parse_compose_yaml,
)
from pydantic import BaseModel

from .._base import to_toml
from .._container import Blueprint
from .._staging import System, absolute_image

ANY_PUBLIC_HOST = ("*",)
OBEYED_FIELDS = {"image", "build", "working_dir", "user", "environment", "cpus", "mem_limit"}
# These only keep a container up or name it, or take away what a sandbox lacks anyway.
HARMLESS_FIELDS = {"init", "tty", "stdin_open", "stop_grace_period", "restart", "pull_policy"}
HARMLESS_FIELDS |= {"hostname", "x_default", "cap_drop", "network_mode"}
IDLE_COMMANDS = {"tail -f /dev/null", "sleep infinity"}


class CofferdamConfig(BaseModel, frozen=True, extra="forbid"):
    """How each sample's sandbox is made. Relative paths start from the working folder."""

    image: str | None = None
    """An image, as `--image` names it."""
    dockerfile: str | None = None
    """A Dockerfile to build. Its folder is the context."""
    project: str | None = None
    """A project of which each sample gets its own copy, on the host's system."""
    allow: tuple[str, ...] = ()
    """The network rules of the samples."""
    build_allow: tuple[str, ...] = ANY_PUBLIC_HOST
    """The network rules of the Dockerfile's steps."""
    sudo: bool = True
    """Whether commands can be run as another user. An image needs it."""
    config: str = ""
    """Any other settings, in TOML."""


def to_blueprint(config: BaseModel | str | None) -> Blueprint:
    """Return what a task's or a sample's configuration describes."""
    if isinstance(config, ComposeConfig):
        return from_compose(config, Path.cwd())
    if isinstance(config, CofferdamConfig):
        return from_own_config(config)
    if config is None:
        return from_own_config(CofferdamConfig())
    if isinstance(config, str):
        if is_dockerfile(config):
            return from_own_config(CofferdamConfig(dockerfile=config))
        if is_compose_yaml(config):
            return from_compose(parse_compose_yaml(config), Path(config).parent)
        if config.endswith(".toml"):
            return from_own_config(CofferdamConfig(config=Path(config).read_text()))
    raise ValueError(
        f"cofferdam cannot use the configuration {config!r}; "
        "give a Dockerfile, a Compose file, a .toml file of settings or a CofferdamConfig"
    )


def from_own_config(config: CofferdamConfig) -> Blueprint:
    if sum(part is not None for part in (config.image, config.dockerfile, config.project)) > 1:
        raise ValueError("give CofferdamConfig only one of image, dockerfile and project")
    # A task is a program on the host, so its images are as trusted as the user's own.
    system = System(
        image=config.image and absolute_image(config.image),
        dockerfile=Path(config.dockerfile).resolve() if config.dockerfile else None,
        trusted=True,
    )
    return Blueprint(
        system=system,
        project=Path(config.project).resolve() if config.project else None,
        allow=config.allow,
        build_allow=config.build_allow,
        config=config.config,
        sudo=config.sudo,
    )


def from_compose(compose: ComposeConfig, folder: Path) -> Blueprint:
    """`folder` is where the file's relative paths start."""
    if len(compose.services) != 1:
        names = ", ".join(compose.services)
        raise ValueError(f"cofferdam runs one Compose service, and this task has: {names}")
    [service] = compose.services.values()
    check_service(service)

    system = System(image=service.image, trusted=True)
    if (build := service.build) is not None:
        context, name = (
            (build, None) if isinstance(build, str) else (build.context, build.dockerfile)
        )
        root = (folder / (context or ".")).resolve()
        system = replace(system, image=None, dockerfile=root / (name or "Dockerfile"), context=root)
    if system.is_hosts:
        raise ValueError("the Compose service has neither an image nor a build")

    limits = {"cpus": service.cpus, "memory": service.mem_limit}
    settings = [f"limits.{key} = {to_toml(str(value))}" for key, value in limits.items() if value]
    if service.network_mode == "none":
        settings.append('network.deny = ["*"]')
    return Blueprint(
        system=system,
        build_allow=ANY_PUBLIC_HOST,
        settings=settings,
        env=variables(service),
        user=service.user,
        folder=service.working_dir,
    )


def check_service(service: ComposeService) -> None:
    """Refuse what would not be obeyed, since the evaluation would then measure something else."""
    given = service.model_dump(exclude_none=True)
    for key in ("command", "entrypoint"):
        words = given.get(key, "")
        if (words if isinstance(words, str) else " ".join(words)) in IDLE_COMMANDS:
            del given[key]
    unknown = [key for key in given if key not in OBEYED_FIELDS | HARMLESS_FIELDS]
    if unknown := [key for key in unknown if not key.startswith("x-")]:
        raise ValueError(f"cofferdam cannot obey these fields of a Compose service: {unknown}")
    if any("${" in str(given[key]) for key in OBEYED_FIELDS & given.keys()):
        raise ValueError("cofferdam does not fill in ${VARIABLES} in a Compose file")


def variables(service: ComposeService) -> dict[str, str]:
    """Return the variables that are given a value. None is taken from the host."""
    given = service.environment or {}
    if isinstance(given, list):
        return dict(entry.split("=", 1) for entry in given if "=" in entry)
    return {name: value for name, value in given.items() if value is not None}
