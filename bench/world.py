"""A network with no route out, and one other machine on it: `api.test`."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import SCALE, shell

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / "target/test-tools"
NEW_MOUNTS_AND_NETWORK = 0x0002_0000 | 0x4000_0000
LARGE_BYTES = SCALE << 29
ORDINARY_USER = 54321
# Where sandboxes expect a home to be.
HOME = Path("/home/bench")

NGINX = """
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
def servers(scratch: Path) -> Iterator[None]:
    """Moves this process into the world. nginx has port 443, and `events.py` 8443."""
    if ctypes.CDLL(None).unshare(NEW_MOUNTS_AND_NETWORK) != 0:
        sys.exit("the test world needs root: run scripts/bench")
    os.chdir(scratch)
    Path("nginx.conf").write_text(NGINX)
    shell(f"""
        mount --make-rprivate /; ip link set lo up; truncate -s {LARGE_BYTES} large; echo hi >small
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'; exec 2>/dev/null
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=api -keyout server.key -out server.pem -CA ca.pem \\
            -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.test
        bundle=/etc/ssl/certs/ca-certificates.crt; cat $bundle ca.pem >bundle.pem
        mount --bind bundle.pem $bundle; cp {HERE}/events.py bin
        printf '127.0.0.1 localhost\\n203.0.113.10 api.test\\n' >hosts
        mount --bind hosts /etc/hosts; mkdir tools; mount --bind -o ro {TOOLS} tools
        echo bench:x:{ORDINARY_USER}:{ORDINARY_USER}::{HOME}:/bin/sh | cat /etc/passwd - >passwd
        mount --bind passwd /etc/passwd
        mount -t tmpfs none /home; mkdir {HOME}; mount --bind home {HOME}""")
    far = f"""
        ip link add far type veth peer name near netns {os.getpid()}
        ip address add 203.0.113.10/24 dev far; ip link set far up
        {TOOLS}/nginx/usr/sbin/nginx -p $PWD -c nginx.conf -e stderr &
        exec python3 bin/events.py serve"""
    command = ["unshare", "--net", "bash", "-euc", far]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as machine:
        try:
            assert machine.stdout is not None
            machine.stdout.readline()
            shell("ip address add 203.0.113.1/24 dev near; ip link set near up")
            yield
        finally:
            os.killpg(machine.pid, signal.SIGKILL)


def lend_rust() -> None:
    """This machine's compiler and downloaded crates, and our own source to build with them."""
    shell(f"""
        cd {HOME}; mkdir -p own-source .cargo/registry .rustup/toolchains/own
        git -C {HERE.parent} archive HEAD | tar -xC own-source
        cp -a ${{CARGO_HOME:-~/.cargo}}/registry/{{cache,index}} .cargo/registry
        chown -R {ORDINARY_USER} .
        mount --bind -o ro $(cd {HERE}; rustc --print sysroot) .rustup/toolchains/own""")
