"""The test world: a network with no route out, and with one other machine on it, `api.test`."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import SCALE, shell

BENCH_FOLDER = Path(__file__).resolve().parent
REPOSITORY = BENCH_FOLDER.parent
TOOLS = REPOSITORY / "target/test-tools"
CLONE_NEWNS = 0x0002_0000
CLONE_NEWNET = 0x4000_0000

# The user and group that scenarios run as.
USER = 54321
# Some sandboxes expect a home to be under /home.
HOME = Path("/home/bench")
# Where `provide_rust` puts the compiler, within the home.
RUST_TOOLCHAIN = ".rustup/toolchains/own"

OWN_ADDRESS = "203.0.113.1"
SERVER_ADDRESS = "203.0.113.10"
LARGE_FILE_BYTES = SCALE * (512 << 20)
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; keepalive_requests 100000000; root .;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 443 ssl http2 backlog=4096; ssl_protocols TLSv1.3; ssl_session_tickets off;
    ssl_certificate server.pem; ssl_certificate_key server.key;
  }
}
"""


@contextlib.contextmanager
def servers(scratch: Path) -> Iterator[int]:
    """Moves this process into the world, and runs the other machine until the block ends.

    On that machine, nginx has port 443 and `events.py` has port 8443. The block is given the id
    of one of its processes.
    """
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        sys.exit("the test world needs root: run scripts/bench")
    shell("mount --make-rprivate /; ip link set lo up")
    os.chdir(scratch)
    write_served_files()
    create_certificates()
    replace_host_files()

    other_machine = f"""
        ip link add far type veth peer name near netns {os.getpid()}
        ip address add {SERVER_ADDRESS}/24 dev far
        ip link set far up
        {TOOLS}/nginx/usr/sbin/nginx -p $PWD -c nginx.conf -e stderr &
        exec python3 bin/events.py serve"""
    command = ["unshare", "--net", "bash", "-euc", other_machine]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as machine:
        try:
            # `events.py` prints a line once it is listening.
            assert machine.stdout is not None
            machine.stdout.readline()
            shell(f"ip address add {OWN_ADDRESS}/24 dev near; ip link set near up")
            yield machine.pid
        finally:
            os.killpg(machine.pid, signal.SIGKILL)


def write_served_files() -> None:
    Path("nginx.conf").write_text(NGINX_CONFIG)
    shell(f"""
        truncate -s {LARGE_FILE_BYTES} large
        echo hi >small
        cp {BENCH_FOLDER}/events.py bin""")


def create_certificates() -> None:
    """Makes a certificate for `api.test`, from an authority that the world trusts."""
    shell("""
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem 2>/dev/null
        openssl req -x509 $key -subj /CN=api -keyout server.key -out server.pem \\
            -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \\
            -addext subjectAltName=DNS:api.test 2>/dev/null
        bundle=/etc/ssl/certs/ca-certificates.crt
        cat $bundle ca.pem >bundle.pem
        mount --bind bundle.pem $bundle""")


def replace_host_files() -> None:
    """Gives the world its own host names, user and home, and a view of the test tools."""
    Path("hosts").write_text(f"127.0.0.1 localhost\n{SERVER_ADDRESS} api.test\n")
    account = f"bench:x:{USER}:{USER}::{HOME}:/bin/sh\n"
    Path("passwd").write_text(Path("/etc/passwd").read_text() + account)
    shell(f"""
        mount --bind hosts /etc/hosts
        mount --bind passwd /etc/passwd
        mkdir tools
        mount --bind -o ro {TOOLS} tools
        mount -t tmpfs none /home
        mkdir {HOME}
        mount --bind home {HOME}""")


def provide_rust() -> None:
    """Puts this machine's compiler and downloaded crates in the home, with our own source."""
    shell(f"""
        cd {HOME}
        mkdir -p own-source .cargo/registry {RUST_TOOLCHAIN}
        git -C {REPOSITORY} archive HEAD | tar -xC own-source
        cp -a ${{CARGO_HOME:-~/.cargo}}/registry/{{cache,index}} .cargo/registry
        chown -R {USER} .
        mount --bind -o ro $(cd {REPOSITORY}; rustc --print sysroot) {RUST_TOOLCHAIN}""")
