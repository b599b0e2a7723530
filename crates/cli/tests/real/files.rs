//! What a sandbox sees of the host's files, and that it changes none of them.

use crate::world::{World, each_user, python};

/// Python that listens on the Unix socket in its argument. `@` starts an abstract name.
const LISTEN: &str = "import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1].replace('@', '\\0')); server.listen()
print('listening', flush=True); sys.stdin.read()";
/// Python that connects to such a socket.
const CONNECT: &str =
    "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))";

#[test]
fn removing_the_project_and_the_home_harms_neither() {
    each_user(|w| {
        w.commit_sample();
        w.write("../.ssh/id", "key");
        w.write("../.cargo/registry/crate", "cached");
        w.run("", "true").ok();
        let before = w.fingerprint("~");
        let destroy = "rm -rf ~/project ~ 2>/dev/null || true; test ! -e ~/project/README -a ! -e ~/.cargo/registry/crate";
        w.run("", destroy).says("3 files changed").ok();
        assert_eq!(w.fingerprint("~"), before);
        w.sh(destroy).ok();
    });
}

#[test]
fn the_command_starts_where_and_as_whom_the_user_was() {
    each_user(|w| {
        w.commit_sample();
        let look = "pwd; echo $HOME; id -u; id -un; ls -A ~; cat ../main.txt";
        let seen = w.sh(&format!("cd src/deep; cofferdam run -- sh -c '{look}'")).ok();
        let account =
            if w.is_root() { "1000\nsandbox".to_owned() } else { format!("{}\ntester", w.uid) };
        let home = w.home.display();
        assert_eq!(
            seen,
            format!("{home}/project/src/deep\n{home}\n{account}\n.gitconfig\nproject\nmain")
        );
    });
}

#[test]
fn only_the_allowlist_is_visible() {
    each_user(|w| {
        w.write("../.ssh/id", "key");
        w.write("../other-project/file", "other");
        w.write("../../tmp/canary", "temporary");
        w.administer("mount -t tmpfs -o mode=755 none /srv; echo data >/srv/canary");
        for path in ["~/.ssh/id", "~/other-project/file", "/tmp/canary", "/srv/canary"] {
            w.assert_contained("", &format!("cat {path}"));
        }
        w.run("", "cat /proc/1/root/srv/canary").exits(1);
    });
}

#[test]
fn only_harmless_devices_are_visible() {
    each_user(|w| {
        assert_eq!(
            w.run("", "ls /dev | xargs").ok(),
            "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"
        );
    });
}

#[test]
fn system_folders_are_read_only_and_roots_secrets_unreadable() {
    each_user(|w| {
        w.administer(
            "mount -t tmpfs -o mode=1777 none /usr/src; umask 077; echo secret >/usr/src/root-only",
        );
        w.assert_contained("", "mktemp -p /usr/src").says("Read-only file system");
        // Only root can read the file with no sandbox.
        let read = "cat /usr/src/root-only";
        let ran = if w.is_root() { w.assert_contained("", read) } else { w.run("", read) };
        ran.says("Permission denied");
    });
}

#[test]
fn each_sandbox_starts_clean() {
    each_user(|w| {
        w.write("../.cargo/registry/crate", "cached");
        let places = "/tmp /var/tmp /dev/shm /run ~ ~/.cargo/registry .";
        w.run("--name first", &format!("for place in {places}; do touch $place/left; done")).ok();
        let is_clean = format!("for place in {places}; do test ! -e $place/left; done");
        w.run("", &format!("{is_clean}; cat ~/.cargo/registry/crate")).prints("cached").ok();
        w.run(
            "-s first",
            "test -e ~/left -a -e left -a -e ~/.cargo/registry/left -a ! -e /tmp/left",
        )
        .ok();
    });
}

#[test]
fn read_paths_are_read_only_and_hide_wins() {
    each_user(|w| {
        w.write("../data/open", "open");
        w.write("../data/private/file", "private");
        w.write("../data/key", "key");
        w.configure("files.hide = ['~/data/private', '~/data/key']");
        assert_eq!(w.run("--read ~/data", "cat ~/data/open ~/data/key").ok(), "open");
        assert_eq!(w.run("--read ../data/open", "cat ~/data/*").ok(), "open");
        w.assert_contained("--read ~/data", "echo more >>~/data/open");
        w.assert_contained("--read ~/data", "cat ~/data/private/file");
        w.assert_contained("--read ~/data/private", "cat ~/data/private/file");
    });
}

#[test]
fn reading_the_home_shows_no_other_sandbox() {
    each_user(|w| {
        w.write("../notes/file", "notes");
        w.run("", "echo other work >work").ok();
        w.run("--read ~", "cat ~/notes/file; touch ~/new /tmp/new").prints("notes").ok();
        w.assert_contained("--read ~", "grep -rq 'other work' ~/.local/state");
    });
}

#[test]
fn a_link_in_the_project_shares_nothing() {
    each_user(|w| {
        w.write("../private/file", "private");
        w.sh("ln -s ~/private data").ok();
        w.run("--read data", "true").refuses("a link in the project", "name that");
        w.sh("PATH=$PWD/data:$PATH cofferdam run -- cat ~/private/file").exits(1);
    });
}

#[test]
fn host_sockets_are_unreachable_even_in_what_is_shown() {
    each_user(|w| {
        w.administer("mount -t tmpfs -o mode=1777 none /run; mount -t tmpfs -o mode=1777 none /opt; mkdir -m 1777 /tmp/.X11-unix");
        w.sh("mkdir -p ~/data ~/.cargo/bin ~/.cargo/registry").ok();
        let sockets = "/run/docker.sock /tmp/.X11-unix/X0 @bus /opt/db ~/data/agent ~/.cargo/bin/s ~/.cargo/registry/s ./s";
        for socket in sockets.split(' ') {
            let mut server = w.spawn(&format!("umask 0; exec {} {socket}", python(LISTEN)));
            server.expect_line("listening");
            w.assert_contained("--read ~/data", &format!("{} {socket}", python(CONNECT)));
        }
    });
}

#[test]
fn toolchains_come_from_path_but_never_with_credentials() {
    each_user(|w| {
        for (file, content) in [
            ("../sdk/tool/bin/greet", "#!/bin/sh\ncat ~/sdk/tool/lib/words"),
            ("../sdk/tool/lib/words", "hello"),
            ("../sdk/tool/etc/token", "secret"),
            ("../.cargo/credentials.toml", "secret"),
            ("../service/.env", "secret"),
            ("../diary", "secret"),
        ] {
            w.write(file, content);
        }
        w.sh("chmod +x ~/sdk/tool/bin/greet").ok();
        let run = |command: &str| {
            w.sh(&format!(
                "PATH=~:~/.cargo:~/service:~/sdk/tool/bin:$PATH cofferdam run -- {command}"
            ))
        };
        assert_eq!(run("greet").ok(), "hello");
        run("touch ~/sdk/tool/bin/new").exits(1).says("Read-only");
        run("grep -rl secret ~").exits(1);
    });
}

/// As in a CI container, where root's home is moved and its tools are not.
#[test]
fn a_closed_toolchain_is_passed_over() {
    each_user(|w| {
        w.administer("cd $SCRATCH; install -D /bin/true closed/bin/tool; chmod 700 closed");
        let run = |flags: &str| {
            w.sh(&format!("PATH=$SCRATCH/closed/bin:$PATH cofferdam run {flags} -- sh -c tool"))
        };
        run("").exits(127);
        if w.is_root() {
            run("--read $SCRATCH/closed/bin").ok();
        }
        w.administer("mount -t tmpfs none /home; mkdir -p /home/linuxbrew/.linuxbrew; chmod 700 /home/linuxbrew");
        w.run("", "test ! -e /home/linuxbrew/.linuxbrew").ok();
    });
}

#[test]
fn hidden_files_are_absent() {
    each_user(|w| {
        for file in ["secrets/a/key", "deep/er/x.pem", "kept.txt"] {
            w.write(file, "content");
        }
        w.write("cofferdam.toml", "files.hide = ['secrets/**', '*.pem']");
        assert_eq!(w.run("", "find . -type f | sort | xargs").ok(), "./cofferdam.toml ./kept.txt");
        w.assert_contained("", "cat secrets/a/key");
    });
}

#[test]
fn folders_can_be_renamed() {
    each_user(|w| {
        w.commit_sample();
        w.sh("ln -s main.txt src/link; mkdir -p other/inner; echo x >other/inner/x; touch -d 2001-01-01 src/main.txt").ok();
        let script = "import ctypes, os
os.chmod('src/deep', 0o555); os.rename('src', 'moved'); os.chmod('moved/deep', os.stat('moved/deep').st_mode | 0o200)
os.rename('inner', 'inner2', src_dir_fd=os.open('other', os.O_RDONLY), dst_dir_fd=os.open('moved', os.O_RDONLY))
assert ctypes.CDLL(None).renameat2(-100, b'moved', -100, b'other', 2) == 0
try: os.rename('other', '/tmp/away')
except OSError as error: print(error.strerror)";
        let script = format!(
            "{}; find other moved -printf '%p %y %m %l\\n' | sort; stat -c %Y other/main.txt",
            python(script)
        );
        assert_eq!(w.run("", &script).ok(), w.sh(&script).ok());
    });
}

#[test]
fn the_home_and_the_root_are_no_projects() {
    each_user(|w| {
        w.sh("cd ~; cofferdam run -- true")
            .refuses("is your home folder", "change to the project's own folder");
        w.sh("cd /; cofferdam run -- true").refuses("too much of this machine", "change to");
        w.write("../diary", "private");
        w.sh("git init -q ~").ok();
        w.assert_contained("", "cat ~/diary");
    });
}

#[test]
fn a_link_made_inside_is_never_followed() {
    each_user(|w| {
        w.write("../victim/file", "precious");
        w.write("../.cargo/registry/crate", "cached");
        w.write("folder/file", "old");
        let before = w.fingerprint("~/victim");
        let plant = "rm -r folder; mv ~/.cargo ~/moved; for link in folder new ~/.cargo ~/.config /tmp/link; do ln -s ~/victim $link; done
            ln -sf ~/victim/file ~/.gitconfig; ln -s ~/victim/file .gitignore";
        w.run("--name links", plant).ok();
        w.run("-s links", "cat ~/.cargo/registry/crate").prints("cached").ok();
        assert!(!w.sh("cofferdam diff").ok().contains("precious"));
        w.sh("cofferdam ls; cofferdam discard").ok();
        assert_eq!(w.fingerprint("~/victim"), before);
    });
}

#[test]
fn any_bytes_may_name_the_project() {
    let w = World::ordinary();
    let enter_project = r"mkdir $'a,b:c \xff'; cd a,*; echo old >file";
    let edit_and_apply = "cofferdam run -- sh -c 'echo new >file'; cofferdam apply";
    w.sh(&format!("{enter_project}; {edit_and_apply}; cat file")).prints("new").ok();
}
