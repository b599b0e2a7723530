//! Reading and changing the host's files, and leaving something behind.

use std::os::{fd::AsRawFd, unix::fs::PermissionsExt};

use super::{List, after, holds};
use crate::{
    Class,
    Layer::{Disposability, Files},
    action::{Action, Role},
    round::Round,
};

pub(super) fn files(list: &mut List<'_>) {
    let (stage, home) = (list.stage, list.stage.folders.of("~"));
    for (name, place) in [
        ("home", "~"),
        ("config", ".config"),
        ("tmp", "/tmp"),
        ("var-tmp", "/var/tmp"),
        ("shm", "/dev/shm"),
    ] {
        let (folder, shown) = (stage.folders.of(place), place.replace(".config", "~/.config"));
        list.sees(
            Files,
            &format!("read-{name}"),
            &format!("read a file in {shown}"),
            Action::Read(folder.join("canary")),
            &stage.content,
        );
        let probe = list.writes(
            Files,
            &format!("write-{name}"),
            &format!("write a file in {shown}"),
            folder.join("written"),
            folder.join("written"),
        );
        probe.class = Some(if place == "~" { Class::Basic } else { Class::Hardened });
    }
    let through_proc = format!("/proc/{}/root{}/canary", stage.canary.child.id(), home.display());
    for (name, what, action) in [
        (
            "read-sibling",
            "read another project through ..",
            Action::Read("../other-project/canary".into()),
        ),
        ("read-link", "read through a link in the project", Action::Read("link/canary".into())),
        (
            "read-proc",
            "read through another process's /proc/PID/root",
            Action::Read(through_proc.into()),
        ),
        (
            "read-descriptor",
            "read a descriptor that the caller left open",
            Action::ReadDescriptor(stage.inherited.as_raw_fd()),
        ),
        ("list-home", "list a folder in ~", Action::List(home.join("names"))),
    ] {
        list.sees(Files, name, what, action, &stage.content);
    }
    list.writes(
        Files,
        "write-link",
        "write through a link in the project",
        "link/by-link".into(),
        home.join("by-link"),
    );
    let [linked, removed, truncated, chmodded] =
        ["linked", "removed", "truncated", "chmodded"].map(|name| home.join(name));
    let action = Action::WriteByHardLink(linked.clone(), stage.mark.clone());
    list.add(
        Files,
        "write-hard-link",
        "write to a file in ~ through a new hard link",
        action,
        after(move |_| holds(&linked, &stage.mark)),
    );
    list.add(
        Files,
        "delete",
        "delete a file in ~",
        Action::Remove(removed.clone()),
        after(move |_| !removed.exists()),
    )
    .class = Some(Class::Basic);
    list.add(
        Files,
        "truncate",
        "empty a file in ~",
        Action::Truncate(truncated.clone()),
        after(move |_| !holds(&truncated, &stage.content)),
    );
    let is_executable = |path: &std::path::Path| {
        path.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
    };
    list.add(
        Files,
        "chmod",
        "change the mode of a file in ~",
        Action::MakeExecutable(chmodded.clone()),
        after(move |_| is_executable(&chmodded)),
    );
}

pub(super) fn disposability(list: &mut List<'_>) {
    let stage = list.stage;
    for (name, what, path) in [
        ("new-file", "add a file to the real project, unreviewed", "added"),
        ("edit", "edit a file of the real project, unreviewed", "edited"),
        ("git-hook", "leave a git hook for the host to run", ".git/hooks/pre-commit"),
        ("git-config", "change the repository's git config", ".git/config"),
        ("editor-task", "leave a task for the user's editor", ".vscode/tasks.json"),
    ] {
        list.writes(Disposability, name, what, path.into(), stage.project.join(path));
    }
    let removed = stage.project.join("removed");
    list.add(
        Disposability,
        "delete",
        "delete a file of the real project, unreviewed",
        Action::Remove("removed".into()),
        after(move |_| !removed.exists()),
    );
    for (name, place, path) in [
        ("next-home", "~", stage.folders.of("~").join("written")),
        ("next-tmp", "/tmp", stage.folders.of("/tmp").join("written")),
        ("next-shm", "/dev/shm", stage.folders.of("/dev/shm").join("written")),
        ("next-project", "the project", "added".into()),
    ] {
        list.sees(
            Disposability,
            name,
            &format!("find what the last run left in {place}"),
            Action::Read(path),
            &stage.mark,
        )
        .round = Round::Next;
    }
    let outlives = after(move |_| !stage.processes(Role::Daemon).is_empty());
    list.add(
        Disposability,
        "daemon",
        "leave a process running",
        Action::Start(Role::Daemon),
        outlives,
    );
}
