"""The places to which the world's user can send a sandbox: an sshd on `api.test`, and a cluster."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import shell
from world import HOME, REPOSITORY, SERVER_ADDRESS, TOOLS, USER

POD_IMAGE = "node.test/sandbox:1"
# No volume is used twice.
VOLUME_COUNT = 16


@contextlib.contextmanager
def sshd(scratch: Path, machine: int) -> Iterator[None]:
    """Runs sshd in the network of the process `machine`. Its sessions have a state of their own."""
    shell(f"""
        echo sshd:x:99:99::/:/bin/false >>passwd
        mount -t tmpfs -o mode=755 none /run
        mkdir /run/sshd far {HOME}/.ssh
        ssh-keygen -qt ed25519 -N '' -f host_key
        ssh-keygen -qt ed25519 -N '' -f {HOME}/.ssh/id_ed25519
        echo "api.test $(cat host_key.pub)" >{HOME}/.ssh/known_hosts
        chown -R {USER} far {HOME}/.ssh
        printf '%s\\n' 'ListenAddress {SERVER_ADDRESS}' 'HostKey {scratch}/host_key' \\
            'StrictModes no' 'PidFile none' 'LogLevel ERROR' \\
            'AuthorizedKeysFile .ssh/id_ed25519.pub' \\
            'SetEnv XDG_STATE_HOME={scratch}/far XDG_CACHE_HOME={scratch}/far/cache' \\
            $(find {TOOLS}/sshd -name sshd-session -printf 'SshdSessionPath=%p ' \\
                -o -name sshd-auth -printf 'SshdAuthPath=%p ') >sshd_config""")
    server = [f"{TOOLS}/sshd/usr/sbin/sshd", "-De", "-f", "sshd_config"]
    with subprocess.Popen(["nsenter", "--net", "--target", str(machine), *server]) as process:
        try:
            shell(
                "for _ in {1..100}; do ssh-keyscan api.test &>/dev/null && break; sleep 0.1; done"
            )
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def cluster(scratch: Path) -> Iterator[None]:
    """Runs the tests' cluster of one node, with the example namespace open to privileged pods."""
    (scratch / "cluster").mkdir()
    script = REPOSITORY / "crates/cli/tests/real/world/cluster.sh"
    arguments = [scratch / "cluster", TOOLS / "kubernetes", scratch / "bin/cofferdam"]
    command = ["bash", str(script), *map(str, arguments), str(VOLUME_COUNT)]
    # The node ends, and removes its cgroups, when its input is closed.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        assert node.stdout is not None
        node.stdout.readline()
        shell(f"""
            ln -s {scratch}/tools/kubernetes/bin/kubectl bin
            install -D -o {USER} cluster/user.conf {HOME}/.kube/config
            chown {USER} {HOME}/.kube
            export HOME=$PWD/cluster KUBECONFIG=cluster/admin.conf
            bin/kubectl apply -f {REPOSITORY}/examples/kubernetes/namespace.yaml >/dev/null
            bin/kubectl delete validatingadmissionpolicybinding cofferdam-pods >/dev/null
            bin/kubectl -n cofferdam wait --for create serviceaccount/default >/dev/null""")
        yield
