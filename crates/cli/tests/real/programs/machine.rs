//! The user's and the machine's names, and the folders that a system has.

use super::same_inside;
use crate::world::{CURL, World, each_user};

#[test]
fn the_account_is_known_without_the_variables() {
    let w = &World::ordinary();
    w.administer(&format!(
        "cd $SCRATCH; cp /etc/passwd /etc/group .
        echo 'robot:x:{0}:{0}:Night Build,,,:/srv:/bin/bash' >>passwd; echo colleague:x:2000:2000::/:/bin/sh >>passwd
        echo 'builders:x:{0}:colleague' >>group; mount --bind passwd /etc/passwd; mount --bind group /etc/group",
        w.uid
    ));
    let names = "whoami; id -gn; id -u daemon; getent passwd robot | cut -d: -f5 | cut -d, -f1";
    for host in ["unset USER LOGNAME", "USER=stale"] {
        assert_eq!(same_inside(w, host, names), "robot\nbuilders\n1\nNight Build");
    }
    let variables = "env -u USER -u SHELL cofferdam run -- sh -c 'echo $USER $LOGNAME $SHELL'";
    assert_eq!(w.sh(variables).ok(), "robot robot /bin/bash");
    w.assert_contained("", "grep colleague /etc/passwd /etc/group");
}

#[test]
fn each_sandbox_has_a_name_and_an_id_of_its_own() {
    each_user(|w| {
        w.administer(
            "cd $SCRATCH; mkdir etc work; echo laptop | tee etc/hostname >etc/mailname; printf '%032d\\n' 7 >etc/machine-id
            mount -t overlay -o lowerdir=/etc,upperdir=etc,workdir=work none /etc",
        );
        let names = "touch work; hostname; cat /etc/hostname /etc/mailname /etc/machine-id";
        let first = w.run("--name first", names).ok();
        let id = first.strip_prefix("cofferdam\ncofferdam\ncofferdam\n").unwrap();
        assert!(id.len() == 32 && id != w.sh("cat /etc/machine-id").ok(), "{id}");
        assert_eq!(w.run("-s first", names).ok(), first);
        assert_ne!(w.run("", names).ok(), first);
    });
}

#[test]
fn a_name_for_the_hosts_loopback_leads_to_the_sandboxs() {
    let w = &World::ordinary();
    w.administer(
        r"printf '127.0.0.1 localhost\n127.0.0.1 shop.dev.test Admin\n127.0.1.1 second.test\n::1 six.test\n' >$SCRATCH/hosts
        mount --bind $SCRATCH/hosts /etc/hosts",
    );
    w.write("page", "inside");
    w.write("../page", "host");
    let mut server = w.spawn("exec python3 -u -m http.server -d ~ 8000");
    server.line();
    let script = format!(
        "python3 -m http.server -b :: 8000 >&2 & until curl -so /dev/null localhost:8000; do sleep 0.05; done
        for name in shop.dev.test admin second.test six.test; do {CURL} $name:8000/page; echo; done"
    );
    for flags in ["", "--allow '*' --allow shop.dev.test:8000"] {
        assert_eq!(w.run(flags, &script).ok(), ["inside"; 4].join("\n"));
    }
    let to_host = "--allow shop.dev.test:8000 --allow 127.0.0.1:8000";
    assert_eq!(w.run(to_host, &format!("{CURL} shop.dev.test:8000/page")).ok(), "host");
}

#[test]
fn servers_find_their_folders_in_run() {
    each_user(|w| {
        w.run("", "touch /var/run/postgresql/s /run/mysqld/s /run/lock/l /var/lock/m").ok();
    });
}
