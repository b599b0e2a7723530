//! The world's far machine, for `--on`: a real sshd, and an account that cannot see the user's home.

use std::{fs, path::PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use super::{Internet, World, wait_until};

/// The flag that runs a sandbox there. cofferdam is on that machine's `PATH`.
pub const FAR: &str = "--on ssh://far";
/// The same machine, by a port whose sessions have no cofferdam on their `PATH`.
pub const BARE_FAR: &str = "--on ssh://worker@203.0.113.20:2222";

const ORDINARY_UID: u32 = 54322;

/// That machine. Its account is root if the world's is.
pub struct FarMachine<'a> {
    world: &'a World,
    /// The home of its account.
    pub home: PathBuf,
}

impl<'a> FarMachine<'a> {
    /// Starts it among the servers of `internet`, at 203.0.113.20.
    pub fn start(world: &'a World, internet: &mut Internet<'_>) -> Self {
        let far_uid = if world.is_root() { 0 } else { ORDINARY_UID };
        let config = "Host far\nHostName 203.0.113.20\nUser worker\nPermitLocalCommand yes\n\
            LocalCommand echo $PPID >~/ssh.pid\n";
        world.write("../.ssh/config", config);
        // ssh finds the home in the account list, whatever HOME says.
        world.administer(&format!(
            r#"cd $SCRATCH; printf '%s\n' root:x:0:0::$HOME:/bin/sh tester:x:54321:54321::$HOME:/bin/sh \
                worker:x:{far_uid}:{far_uid}::$PWD/far:/bin/sh sshd:x:99:99::/:/bin/false >passwd
            mount --bind passwd /etc/passwd; mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd far far/bin
            ssh-keygen -qt ed25519 -N '' -f host_key; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
            echo "203.0.113.20,[203.0.113.20]:2222 $(cat host_key.pub)" >~/.ssh/known_hosts
            cp ~/.ssh/id_ed25519.pub far_keys; chown -R {uid}:{uid} ~/.ssh; chown -R {far_uid}:{far_uid} far
            cache=COFFERDAM_TEST_CACHE=/var/tmp/cofferdam-tests-host-folders-{far_uid}
            printf '%s\n' 'ListenAddress 203.0.113.20:22' 'ListenAddress 203.0.113.20:2222' "HostKey $PWD/host_key" \
                'StrictModes no' 'PidFile none' 'MaxStartups 100' "AuthorizedKeysFile $PWD/far_keys" \
                $(find $TOOLS/sshd -name sshd-session -printf 'SshdSessionPath=%p ' -o -name sshd-auth -printf 'SshdAuthPath=%p ') \
                'Match LocalPort 22' "SetEnv PATH=$PWD/far/bin:$PATH $cache" >far_sshd_config"#,
            uid = world.uid,
        ));
        let sshd = "unshare --mount sh -c 'mount -t tmpfs -o mode=0 none $HOME; \
            exec $TOOLS/sshd/usr/sbin/sshd -De -f far_sshd_config'";
        let greeting = internet.serve(sshd).error_line();
        assert!(greeting.contains("listening"), "{greeting}");
        Self { world, home: world.scratch().join("far") }
    }

    /// Takes the network down, and kills the last `ssh` that has connected.
    pub fn cut(&self) {
        self.world.administer("ip link set near down");
        let pid = self.world.read("../ssh.pid").trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    }

    /// Brings the network back.
    pub fn mend(&self) {
        self.world.administer("ip link set near up");
    }

    /// Returns the path on that machine of a file that a sandbox has written, once it exists.
    pub fn wait_for_file(&self, name: &str) -> PathBuf {
        let mut found = String::new();
        wait_until(&format!("the far machine has {name}"), || {
            let find = format!("find $SCRATCH/far -name {name} -print -quit");
            found = self.world.spawn_as_root(&find).finish().stdout;
            !found.is_empty()
        });
        found.trim_end().into()
    }

    /// Says whether any file on that machine holds `text`.
    pub fn holds(&self, text: &str) -> bool {
        let search = format!("grep -ralF -e {} $SCRATCH/far", super::quote(text));
        !self.world.spawn_as_root(&search).finish().stdout.is_empty()
    }

    /// Waits until that machine has no keeper, and no run's files.
    pub fn wait_until_clean(&self) {
        let served = self.home.join(".local/state/cofferdam/served");
        let is_empty =
            |folder: PathBuf| fs::read_dir(folder).is_ok_and(|mut all| all.next().is_none());
        wait_until("the far machine has no runs left", || {
            let mut projects = fs::read_dir(served.join("projects")).unwrap().flatten();
            is_empty(served.join("keepers"))
                && projects.all(|project| is_empty(project.path().join("sandboxes")))
        });
    }

    /// Counts the bytes that the world's machine has sent to its network, with all their headers.
    pub fn bytes_sent(&self) -> u64 {
        self.world.json("ip -j -s link show near")[0]["stats64"]["tx"]["bytes"].as_u64().unwrap()
    }
}
