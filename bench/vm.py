"""How long a virtual machine takes from its command to its exit, and what memory it gives back.

Both sides use KVM if the user may, and software emulation otherwise.
"""

import os
import subprocess
import time
from pathlib import Path

from measure import compare_commands, shell
from repository import make_repository
from scenario import Scenario

MEMORY_MIB = 1024
HELD_MIB = 500
# These are the ones that cofferdam gives its guests.
EMULATED = "-accel tcg,tb-size=256 -cpu max,la57=off,erms=off"
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 mitigations=off random.trust_cpu=on no_timer_check "
    "cryptomgr.notests rcupdate.rcu_expedited=1 i8042.nokbd i8042.noaux"
)


def has_kvm() -> bool:
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def configure() -> Path:
    """Makes `--vm` work, and returns the folder of its parts."""
    parts = Path(os.environ["TOOLS"]) / "vm"
    os.environ["PATH"] += f":{parts}/usr/bin"
    config = Path.home() / ".config/cofferdam/config.toml"
    config.parent.mkdir(parents=True)
    emulate = "false" if has_kvm() else "true"
    config.write_text(f"[vm]\nemulate = {emulate}\nkernel = '{parts}/boot/vmlinuz'\n")
    return parts


def write_bare_boot(parts: Path) -> Path:
    """Writes a script that boots the kernel with no device, to a program that ends the machine."""
    folder = Path.home() / "bare"
    (folder / "root").mkdir(parents=True)
    (folder / "root/init").write_text("#!/busybox sh\n/busybox reboot -f\n")
    shell(
        f"cd {folder}/root; chmod +x init; cp -L $TOOLS/images/bin/busybox .;"
        "ls | ./busybox cpio -o -H newc >../initrd 2>/dev/null"
    )
    libraries = f"{parts}/usr/lib/x86_64-linux-gnu"
    script = folder / "boot"
    script.write_text(
        "#!/bin/sh\n"
        f"export LD_LIBRARY_PATH={libraries}:{parts}/lib/x86_64-linux-gnu\n"
        f"QEMU_MODULE_DIR={libraries}/qemu exec qemu-system-x86_64 "
        f"-L {parts}/usr/share/qemu -L {parts}/usr/share/seabios "
        "-nodefaults -no-reboot -display none -machine q35,sata=off,smbus=off,vmport=off "
        f"{'-accel kvm -cpu host' if has_kvm() else EMULATED} -smp $(nproc) -m {MEMORY_MIB}M "
        f"-kernel {parts}/boot/vmlinuz -initrd {folder}/initrd -serial null "
        f"-append '{KERNEL_OPTIONS}'\n"
    )
    script.chmod(0o755)
    return script


def boot() -> None:
    make_repository(1000)
    bare = write_bare_boot(configure())
    in_vm = f"cofferdam run --vm --memory {MEMORY_MIB}MiB -- true"
    shell(in_vm)
    title = f"A virtual machine {'on KVM' if has_kvm() else 'under emulation'}"
    compare_commands(title, {"a bare boot": str(bare), "cofferdam run --vm": in_vm}, rounds=10)


def guest_mib() -> int:
    """Returns how much of the guest's memory the host holds."""
    pid = subprocess.check_output(
        ["pgrep", "--uid", str(os.getuid()), "--exact", "qemu"], text=True
    )
    lines = Path(f"/proc/{pid.strip()}/status").read_text().splitlines()
    return next(int(line.split()[1]) >> 10 for line in lines if line.startswith("RssShmem"))


def memory() -> None:
    configure()
    hold = f"held = b'x' * ({HELD_MIB} << 20); print(flush=True); input()"
    script = f'echo; read _; python3 -c "{hold}"; echo; read _'
    command = ["cofferdam", "run", "-q", "--vm", f"--memory={MEMORY_MIB}MiB", "--", "sh", "-c"]
    print("Memory of a guest that the host holds:")
    with subprocess.Popen([*command, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as vm:
        assert vm.stdin and vm.stdout
        for moment in ["idle", f"holding {HELD_MIB} MiB", "after freeing that"]:
            vm.stdout.readline()
            # The guest reports its free pages every two seconds, a part at a time.
            time.sleep(15)
            print(f"  {guest_mib():5} MiB  {moment}", flush=True)
            vm.stdin.write(b"\n")
            vm.stdin.flush()


SCENARIOS = [Scenario("vm", boot), Scenario("vm", memory)]
