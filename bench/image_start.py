"""How long a sandbox takes to start on an image that is in the cache."""

import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from pathlib import Path

from measure import SCALE, compare_commands, shell
from repository import make_repository
from scenario import Scenario

MEDIA_TYPE = "application/vnd.oci.image"
# As many as a language's official image has.
LAYER_COUNT = 8
# The files that a start reads from an image, and the program that is run.
BASE_FILES = ["/etc/passwd", "/etc/group", "/etc/ssl/certs/ca-certificates.crt", "/usr/bin/true"]

Descriptor = dict[str, str | int]


def start_up_on_image() -> None:
    make_repository(1000 * SCALE)
    layout = Path.home() / "image"
    write_layout(layout)
    on_image = f"cofferdam run --image oci:{layout} -- true"
    shell(on_image)
    commands = {"the host's system": "cofferdam run -- true", "a cached image": on_image}
    compare_commands(f"Warm start-up on an image of {LAYER_COUNT} layers", commands, rounds=300)


def write_layout(layout: Path) -> None:
    listing = subprocess.check_output(["ldd", "/usr/bin/true"], text=True)
    base = {path: Path(path).read_bytes() for path in BASE_FILES + re.findall(r"/\S+", listing)}
    upper = [{f"/usr/lib/{number}": b"", f"/etc/{number}": b""} for number in range(1, LAYER_COUNT)]
    layers = [add_blob(layout, "layer.v1.tar", archive(files)) for files in [base, *upper]]
    config = {
        "architecture": "amd64" if platform.machine() == "x86_64" else "arm64",
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }
    config_blob = add_blob(layout, "config.v1+json", json.dumps(config).encode())
    manifest = {"schemaVersion": 2, "config": config_blob, "layers": layers}
    manifest_blob = add_blob(layout, "manifest.v1+json", json.dumps(manifest).encode())
    (layout / "index.json").write_text(
        json.dumps({"schemaVersion": 2, "manifests": [manifest_blob]})
    )
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


def archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size = len(content)
            entry.mode = 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def add_blob(layout: Path, kind: str, content: bytes) -> Descriptor:
    digest = hashlib.sha256(content).hexdigest()
    folder = layout / "blobs/sha256"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / digest).write_bytes(content)
    return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}


SCENARIOS = [Scenario("image-start", start_up_on_image)]
