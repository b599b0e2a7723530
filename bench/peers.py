"""The other sandboxes, each as a prefix for a command, with the settings that its docs give."""

import json
import os
from pathlib import Path

BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc"
CODEX = "codex sandbox -P :workspace --"


def sandbox_runtime(*domains: str) -> str:
    """Its README's recipe for "workspace-only filesystem access", the strictest there."""
    files = {
        "denyRead": [os.environ["HOME"]],
        "allowRead": ["."],
        "allowWrite": ["."],
        "denyWrite": [".env"],
    }
    network = {"allowedDomains": domains, "deniedDomains": []}
    settings = Path.home() / f"srt-{len(domains)}.json"
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    return f"srt --settings {settings} --"


def all_three(*domains: str) -> dict[str, str]:
    return {"bubblewrap": BUBBLEWRAP, "Codex": CODEX, "sandbox-runtime": sandbox_runtime(*domains)}
