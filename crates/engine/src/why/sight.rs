//! Turns clues into obstacles, by what a sandbox is shown. It never looks at the host's files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use audit::{Obstacle, ObstacleKind};
use common::text::shell_word;
use workspace::{ConcealedPaths, normalize};

use super::clues::{Clue, Complaint};

/// One command's output yields at most this many obstacles.
const MAX_OBSTACLES: usize = 20;
/// How the paths of the devices begin that `--gpu` shows.
const GPU_DEVICES: [&str; 4] = ["/dev/nvidia", "/dev/dri", "/dev/kfd", "/dev/dxg"];
const DOCKER_CLIENTS: [&str; 2] = ["docker", "docker-compose"];
const DOCKER_SOCKET: &str = "/run/docker.sock";
/// The sandbox has fresh copies of these, and nothing can share the host's.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// What a sandbox is shown of the host, and what is kept from it.
pub(crate) struct Sight {
    /// The user's home, with no links in it.
    pub home: PathBuf,
    /// The user's home as `$HOME` spells it.
    pub stated_home: PathBuf,
    /// The root of each project, with the files that are concealed in it.
    pub projects: Vec<(PathBuf, ConcealedPaths)>,
    /// The other paths of the host that are shown.
    pub visible: Vec<PathBuf>,
    /// The paths that are hidden, even within those.
    pub hidden: Vec<PathBuf>,
    /// The places where programs keep logins.
    pub private: Vec<PathBuf>,
}

impl Sight {
    /// Returns the obstacles among the clues of a command that started in `folder`. `exists` says
    /// whether the sandbox has something at a path.
    pub(crate) fn obstacles(
        &self,
        clues: &BTreeSet<Clue>,
        folder: &Path,
        exists: impl Fn(&Path) -> bool,
    ) -> Vec<Obstacle> {
        let judge = |clue: &Clue| match clue {
            Clue::Sudo => Some(sudo_is_off()),
            Clue::Program(name) | Clue::LikelyProgram(name)
                if DOCKER_CLIENTS.contains(&&**name) =>
            {
                Some(no_docker())
            }
            Clue::Program(name) => Some(missing_program(name)),
            Clue::LikelyProgram(name) => Some(missing_program(name).uncertain()),
            Clue::Port(port) => Some(closed_port(*port)),
            Clue::Word(complaint, word) => {
                self.judge_path(&self.resolve(word, folder), *complaint, &exists)
            }
        };
        let mut obstacles: Vec<Obstacle> = Vec::new();
        for obstacle in clues.iter().filter_map(judge) {
            if obstacles.iter().all(|earlier| earlier.subject != obstacle.subject) {
                obstacles.push(obstacle);
            }
            if obstacles.len() == MAX_OBSTACLES {
                break;
            }
        }
        obstacles
    }

    /// Makes a word an absolute path, and follows the two links that every sandbox has.
    fn resolve(&self, word: &str, folder: &Path) -> PathBuf {
        let in_home = word.strip_prefix("~/").or(word.strip_prefix("$HOME/"));
        let path = normalize(&in_home.map_or(folder.join(word), |within| self.home.join(within)));
        for (link, target) in
            [(&*self.stated_home, &*self.home), ("/var/run".as_ref(), "/run".as_ref())]
        {
            if let Ok(within) = path.strip_prefix(link) {
                return normalize(&target.join(within));
            }
        }
        path
    }

    fn judge_path(
        &self,
        path: &Path,
        complaint: Complaint,
        exists: &impl Fn(&Path) -> bool,
    ) -> Option<Obstacle> {
        for (root, concealed) in &self.projects {
            if let Ok(relative) = path.strip_prefix(root) {
                return judge_project_file(path, relative, concealed, exists);
            }
        }
        if self.hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return Some(hidden_file(path));
        }
        if complaint == Complaint::ReadOnly {
            return Some(self.read_only_file(path));
        }
        if path == Path::new(DOCKER_SOCKET) && !exists(path) {
            return Some(no_docker());
        }
        // Elsewhere, a word that merely looks like a path is more often part of a URL.
        let is_suspect = complaint == Complaint::Missing || path.starts_with(&self.home);
        let is_shown = self.visible.iter().any(|visible| path.starts_with(visible));
        if !is_suspect || is_shown || exists(path) {
            return None;
        }
        Some(self.unseen_file(path).uncertain())
    }

    fn read_only_file(&self, path: &Path) -> Obstacle {
        let obstacle = file(path, "it is read-only in the sandbox");
        if path.starts_with(&self.home) {
            obstacle.with_remedy("--with FOLDER, which makes that folder a further project")
        } else if is_kernel_path(path) {
            obstacle
        } else {
            obstacle.with_remedy("--sudo, which makes the system folders a writable copy")
        }
    }

    fn unseen_file(&self, path: &Path) -> Obstacle {
        let text = path.to_string_lossy();
        // The output is the sandbox's, so it could name a key in the hope that the user shares it.
        if self.private.iter().any(|private| path.starts_with(private) || private.starts_with(path))
        {
            file(path, "logins are kept there, and they stay outside")
                .with_remedy("a credential in the config, or --git for the project's remotes")
        } else if GPU_DEVICES.iter().any(|start| text.starts_with(start)) {
            file(path, "the sandbox has no GPU").with_remedy("--gpu")
        } else if is_kernel_path(path) {
            file(path, "the sandbox has its own /dev, /proc and /sys, with less in them")
        } else if text.ends_with(".sock") || text.ends_with(".socket") || text.contains("/.s.") {
            file(path, "no socket of the host is shown in a sandbox")
                .with_remedy("--reach PORT, if the server also listens on a port")
        } else {
            file(path, "the sandbox does not show that part of the host")
                .with_remedy(format!("--read {}", shell_word(&text)))
        }
    }
}

fn judge_project_file(
    path: &Path,
    relative: &Path,
    concealed: &ConcealedPaths,
    exists: &impl Fn(&Path) -> bool,
) -> Option<Obstacle> {
    let is_hidden =
        concealed.hidden.covers(relative, false) || concealed.hidden.covers(relative, true);
    if is_hidden && !exists(path) {
        return Some(hidden_file(path).uncertain());
    }
    if !concealed.is_withheld(relative) {
        return None;
    }
    let obstacle = if exists(path) {
        file(path, "its secret values are placeholders").uncertain()
    } else {
        file(path, "it holds a secret, so it is left out")
    };
    Some(obstacle.with_remedy(format!("files.reveal = [\"/{}\"]", relative.display())))
}

fn hidden_file(path: &Path) -> Obstacle {
    file(
        path,
        "it is hidden; on the host, `cofferdam explain PATH` names the setting that hides it",
    )
}

fn sudo_is_off() -> Obstacle {
    Obstacle::new(ObstacleKind::Program, "sudo", "it is turned off").with_remedy("--sudo")
}

fn no_docker() -> Obstacle {
    file(DOCKER_SOCKET.as_ref(), "the sandbox has no Docker engine, and never gets the host's")
        .with_remedy("--docker, which gives it one in a virtual machine")
}

fn missing_program(name: &str) -> Obstacle {
    Obstacle::new(ObstacleKind::Program, name, "it is not on the sandbox's PATH").with_remedy(
        "--read FOLDER if the host has it, or else --sudo and --packages, to install it inside",
    )
}

fn closed_port(port: u16) -> Obstacle {
    let reason = "the sandbox has a localhost of its own";
    Obstacle::new(ObstacleKind::Port, format!("localhost:{port}"), reason)
        .with_remedy(format!("--reach {port}, if the server runs on the host"))
        .uncertain()
}

fn file(path: &Path, reason: &str) -> Obstacle {
    Obstacle::new(ObstacleKind::File, path.to_string_lossy(), reason)
}

fn is_kernel_path(path: &Path) -> bool {
    KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::why::clues;

    /// Each obstacle's subject and remedy, in a sandbox that has only `~/.cache/own` and `.env`.
    fn obstacles(output: &str) -> Vec<String> {
        let withheld = ["tree/.env".into(), "tree/key.p12".into()];
        let concealed = ConcealedPaths::new(&["private/".into()], &withheld);
        let sight = Sight {
            home: "/home/u".into(),
            stated_home: "/users/u".into(),
            projects: vec![("/home/u/app".into(), concealed)],
            visible: vec!["/usr".into(), "/home/u/shared".into()],
            hidden: vec!["/home/u/shared/taxes".into()],
            private: vec!["/home/u/.ssh".into()],
        };
        let exists = |path: &Path| path.ends_with(".cache/own") || path.ends_with(".env");
        let found =
            sight.obstacles(&clues::find(output.as_bytes()), "/home/u/app".as_ref(), exists);
        let describe = |obstacle: Obstacle| {
            let remedy = obstacle.remedy.unwrap_or_default();
            format!("{} {}", obstacle.subject, remedy.split(',').next().unwrap())
        };
        found.into_iter().map(describe).collect()
    }

    #[test]
    fn each_way_of_keeping_a_file_out_has_its_own_remedy() {
        for (path, expected) in [
            ("/data/a", "/data/a --read /data/a"),
            ("../lib/x", "/home/u/lib/x --read /home/u/lib/x"),
            ("/users/u/a", "/home/u/a --read /home/u/a"),
            ("~/.ssh/id_ed25519", "/home/u/.ssh/id_ed25519 a credential in the config"),
            ("/var/run/docker.sock", "/run/docker.sock --docker"),
            ("/var/run/redis.sock", "/run/redis.sock --reach PORT"),
            ("/dev/nvidia0", "/dev/nvidia0 --gpu"),
            ("/dev/kvm", "/dev/kvm "),
            ("private/plan.md", "/home/u/app/private/plan.md "),
            ("~/shared/taxes/1", "/home/u/shared/taxes/1 "),
            ("key.p12", "/home/u/app/key.p12 files.reveal = [\"/key.p12\"]"),
            ("./.env", "/home/u/app/.env files.reveal = [\"/.env\"]"),
        ] {
            assert_eq!(obstacles(&format!("cat: {path}: No such file")), [expected]);
        }
        assert_eq!(obstacles("mkdir '/opt/x': Read-only file system"), ["/opt/x --sudo"]);
        assert_eq!(obstacles("EROFS: '~/shared/x'"), ["/home/u/shared/x --with FOLDER"]);
    }

    #[test]
    fn what_would_fail_on_the_host_too_is_no_obstacle() {
        for output in [
            "cat: src/main.rs: No such file",
            "cat: /usr/share/none: No such file",
            "cannot open ~/.cache/own",
            "GET /api/users gave 500",
        ] {
            assert_eq!(obstacles(output), [""; 0], "{output}");
        }
    }

    #[test]
    fn a_flood_of_paths_is_cut_short() {
        let output: String = (0..500).map(|number| format!("/d/{number}: not found\n")).collect();
        assert_eq!(obstacles(&output).len(), MAX_OBSTACLES);
    }
}
