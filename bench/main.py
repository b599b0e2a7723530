"""Measures cofferdam beside its peers, as an ordinary user: main.py BINARY [SCENARIO...]"""

import os
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from scenarios import SCENARIOS

ORDINARY_USER = 54321


def run_in(scratch: Path, names: list[str]) -> None:
    if os.geteuid() == 0:
        os.chown(scratch, ORDINARY_USER, ORDINARY_USER)
        os.setgroups([])
        os.setgid(ORDINARY_USER)
        os.setuid(ORDINARY_USER)
    os.environ.clear()
    os.environ.update(HOME=str(scratch), PATH=f"{scratch}/bin:/usr/local/bin:/usr/bin:/bin")
    (scratch / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.test\n")
    for name in names:
        (scratch / name).mkdir()
        os.chdir(scratch / name)
        SCENARIOS[name]()


def main() -> int:
    binary, *names = sys.argv[1:]
    if unknown := set(names) - set(SCENARIOS):
        sys.exit(f"no scenario {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")
    with tempfile.TemporaryDirectory(prefix="cofferdam-bench-", dir="/var/tmp") as folder:
        scratch = Path(folder)
        (scratch / "bin").mkdir()
        shutil.copy(binary, scratch / "bin/cofferdam")
        # The child gives up root; the parent keeps it, to remove the scratch folder.
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        try:
            run_in(scratch, names or list(SCENARIOS))
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


if __name__ == "__main__":
    sys.exit(main())
