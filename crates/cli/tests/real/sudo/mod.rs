//! `--sudo`: a private, writable system, and commands that are pretended to run as root.

mod command;
mod host;
mod life_cycle;
mod packages;
mod users;

use crate::world::World;

/// A folder that every Debian has in `/etc`, and that nothing in these tests needs.
const HOST_FOLDER: &str = "/etc/skel";

/// Gives the world a private copy of the machine's `/etc`, which a test can change as root. Then it
/// runs `script` as root in [`HOST_FOLDER`].
fn with_own_etc(w: &World, script: &str) {
    w.administer(&format!(
        "cd $SCRATCH; cp -a /etc etc; mount --bind etc /etc; cd {HOST_FOLDER}; {script}"
    ));
}

/// Does the same, and gives the world an empty package database too. That makes a start list the
/// machine's `/usr` again, which is slow.
fn with_own_host(w: &World, script: &str) {
    w.administer(
        "cd $SCRATCH; mkdir -p dpkg/{info,updates} apt/lists/partial; touch dpkg/status
        echo 1 >dpkg/info/format; mount --bind dpkg /var/lib/dpkg; mount --bind apt /var/lib/apt",
    );
    with_own_etc(
        w,
        &format!("rm -rf /etc/apt/{{sources.list,sources.list.d/*,apt.conf.d/*}}; {script}"),
    );
}
