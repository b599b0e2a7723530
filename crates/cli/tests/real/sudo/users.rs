//! Pretended users and owners, as programs see them.

use crate::world::{World, each_user, python};

#[test]
fn users_can_be_added_become_and_given_files() {
    each_user(|w| {
        let script = "sudo groupadd -g 700 dev; sudo groupadd -g 701 extra; sudo useradd -m -u 700 -g dev -G extra -s /bin/sh dev
            sudo -u dev id -G; sudo su - dev -c 'echo $(whoami) $PWD'; sudo runuser -u dev -- id -Gn
            sudo setpriv --reuid=dev --regid=extra --clear-groups id; sudo -u dev sudo whoami
            sudo install -o dev -g extra -m 640 /dev/null /srv/file; sudo cp -a /srv/file /run/copy
            sudo stat -c '%U:%G %a' /srv/file /run/copy /usr/bin/env; sudo find /home/dev -prune -user dev
            sudo chown root: /srv/file; sudo -u dev stat -c %U /srv/file";
        let expected = "700 701\ndev /home/dev\ndev extra\nuid=700(dev) gid=701(extra) groups=701(extra)\n\
            root\ndev:extra 640\ndev:extra 640\nroot:root 755\n/home/dev\nroot";
        assert_eq!(w.run("--sudo", script).ok(), expected);
    });
}

#[test]
fn a_server_learns_its_clients_user_and_cannot_take_root_back() {
    let server = python(
        "import os, socket, struct, subprocess
server = socket.socket(socket.AF_UNIX); server.bind('/run/server'); server.listen()
os.setuid(5)
try: os.setuid(0)
except PermissionError: print('refused', *os.getresuid())
client = 'import socket; s = socket.socket(socket.AF_UNIX); s.connect(\"/run/server\"); s.recv(1)'
subprocess.Popen(['sudo', '-u', '#9', 'python3', '-c', client])
peer = server.accept()[0].getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
print(struct.unpack('3i', peer)[1])",
    );
    assert_eq!(World::ordinary().run("--sudo", &format!("sudo {server}")).ok(), "refused 5 5 5\n9");
}

#[test]
fn root_is_not_stopped_by_the_modes_of_its_own_files() {
    let script = "sudo sh -euc 'cd /srv; echo a >file; chmod 440 file; test -w file; echo b >>file; stat -c %a file
        cat file; mkdir -p locked/inner; chmod -R a-w locked; rm -r locked'";
    assert_eq!(World::ordinary().run("--sudo", script).ok(), "440\na\nb");
}
