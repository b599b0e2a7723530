"""Makes the project from which an evaluation's sandboxes start.

cofferdam builds a system from a project's `devcontainer.json`, and caches the steps for that
project. An evaluation has only an image or a Dockerfile, so each gets a project in the cache.
"""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

# What a staged project holds.
DEFINITION = ".devcontainer"
CONTEXT = "context"

LOCAL_IMAGES = ("oci:", "docker-archive:")


@dataclass(frozen=True)
class System:
    """An image, a Dockerfile with its context, or with neither the host's own system."""

    image: str | None = None
    dockerfile: Path | None = None
    context: Path | None = None
    trusted: bool = False
    """Whether its images may be fetched with the user's logins, and from private addresses."""

    @property
    def is_hosts(self) -> bool:
        return self.image is None and self.dockerfile is None

    @property
    def project(self) -> Path:
        """The folder of its staged project."""
        return staging_folder() / hashlib.sha256(repr(self).encode()).hexdigest()[:24]

    def stage(self) -> None:
        """Bring its project up to date."""
        if self.is_hosts:
            return
        folder = self.project / DEFINITION
        folder.mkdir(exist_ok=True)
        definition: dict[str, object] = {"userEnvProbe": "none"}
        if self.dockerfile is None:
            definition["image"] = self.image
        else:
            definition["build"] = {"dockerfile": "Dockerfile", "context": f"../{CONTEXT}"}
            write_if_changed(folder / "Dockerfile", self.dockerfile.read_bytes())
            mirror(self.context or self.dockerfile.parent, self.project / CONTEXT)
        write_if_changed(folder / "devcontainer.json", json.dumps(definition).encode())


def staging_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not cache.is_absolute():
        cache = Path.home() / ".cache"
    return (cache / "cofferdam/evaluations").resolve()


def absolute_image(name: str) -> str:
    """Make the path in an image's name absolute, since a staged project is somewhere else."""
    for prefix in LOCAL_IMAGES:
        if name.startswith(prefix):
            return prefix + os.path.abspath(os.path.expanduser(name.removeprefix(prefix)))
    return name


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


def mirror(source: Path, copy: Path) -> None:
    """Make `copy` the same as the folder `source`. Links are copied as links."""
    copy.mkdir(exist_ok=True)
    wanted = {entry.name: entry for entry in os.scandir(source) if is_copied(entry)}
    for entry in os.scandir(copy):
        if entry.name not in wanted or stamp(entry) != stamp(wanted[entry.name]):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry)
            else:
                os.unlink(entry)
    for name, entry in wanted.items():
        if entry.is_dir(follow_symlinks=False):
            mirror(Path(entry), copy / name)
        elif not os.path.lexists(copy / name):
            shutil.copy2(entry, copy / name, follow_symlinks=False)


def is_copied(entry: os.DirEntry[str]) -> bool:
    if entry.is_dir(follow_symlinks=False):
        return entry.name != ".git" and Path(entry) != staging_folder()
    return entry.is_symlink() or entry.is_file()


def stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    """Return what must be equal for a copy to be up to date. All folders are alike."""
    if entry.is_dir(follow_symlinks=False):
        return ()
    status = entry.stat(follow_symlinks=False)
    return (status.st_mode, status.st_size, status.st_mtime_ns)
