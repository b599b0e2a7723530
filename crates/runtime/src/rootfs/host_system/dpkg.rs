//! Reads dpkg's database, and keeps a sandbox's copy of it in step with the host's.
//!
//! A kept sandbox sees the host's files as they are now, beneath its own. So its list of packages must
//! describe its own packages as it left them, and all others as the host has them now.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    path::{Component, Path, PathBuf},
};

/// The list of packages.
pub(super) const STATUS: &str = "/var/lib/dpkg/status";
/// For each package, `NAME.list` or `NAME:ARCHITECTURE.list` there lists its files.
pub(super) const INFO_FOLDER: &str = "/var/lib/dpkg/info";

/// Returns the folders that the host's packages own in `/var`. Their scripts count on finding them.
pub(super) fn folders_in_var() -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for entry in fs::read_dir(INFO_FOLDER).into_iter().flatten().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "list") {
            let list = fs::read_to_string(entry.path()).unwrap_or_default();
            folders
                .extend(list.lines().filter(|line| line.starts_with("/var/")).map(PathBuf::from));
        }
    }
    let is_plain = |path: &Path| path.components().all(|part| part != Component::ParentDir);
    folders
        .retain(|path| is_plain(path) && path.symlink_metadata().is_ok_and(|file| file.is_dir()));
    folders
}

/// A package's name and architecture.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Package<'a> {
    name: &'a str,
    architecture: &'a str,
}

/// Returns a sandbox's list of packages, brought up to date with the host's, or `None` if it is so
/// already. `own_info` has the names that the sandbox has written or removed in [`INFO_FOLDER`].
pub(super) fn merge_status(
    own: &str,
    hosts: &str,
    own_info: &BTreeSet<OsString>,
) -> Option<String> {
    let is_own = |Package { name, architecture }: Package<'_>| {
        let lists = [format!("{name}.list"), format!("{name}:{architecture}.list")];
        lists.iter().any(|list| own_info.contains(Path::new(list).as_os_str()))
    };
    let before = entries(own);
    let hosts = entries(hosts);
    let mut merged = before.clone();
    merged.retain(|package, _| hosts.contains_key(package) || is_own(*package));
    for (package, entry) in hosts {
        let is_current = merged.get(&package).is_some_and(|own| outline(own) == outline(entry));
        if !is_current && !is_own(package) {
            merged.insert(package, entry);
        }
    }
    if merged == before {
        return None;
    }
    Some(merged.into_values().flat_map(|entry| [entry, "\n\n"]).collect())
}

/// Returns an entry's version, and whether it is installed. A sandbox may change the rest, such as a hold.
fn outline(entry: &str) -> (&str, bool) {
    (field(entry, "Version: "), field(entry, "Status: ").ends_with(" installed"))
}

fn entries(status: &str) -> BTreeMap<Package<'_>, &str> {
    let mut entries = BTreeMap::new();
    for entry in status.split("\n\n").map(|entry| entry.trim_matches('\n')) {
        let package = Package {
            name: field(entry, "Package: "),
            architecture: field(entry, "Architecture: "),
        };
        if !package.name.is_empty() {
            entries.insert(package, entry);
        }
    }
    entries
}

fn field<'a>(entry: &'a str, start: &str) -> &'a str {
    entry.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a list from words such as `name=version`.
    fn status(packages: &str) -> String {
        let entry = |word: &str| {
            let (name, version) = word.split_once('=').unwrap();
            format!(
                "Package: {name}\nStatus: install ok installed\nArchitecture: x\nVersion: {version}\n\n"
            )
        };
        packages.split(' ').map(entry).collect()
    }

    #[test]
    fn the_sandboxs_packages_stay_and_all_others_follow_the_host() {
        let own_info = ["added.list", "purged.list", "upgraded:x.list"].map(OsString::from).into();
        let own = status("added=1 dropped=1 followed=1 upgraded=5");
        let hosts = status("followed=2 new=1 purged=1 upgraded=2");
        let merged = merge_status(&own, &hosts, &own_info).unwrap();
        assert_eq!(merged, status("added=1 followed=2 new=1 upgraded=5"));
        assert_eq!(merge_status(&merged, &hosts, &own_info), None);
    }

    #[test]
    fn a_hold_on_one_of_the_hosts_packages_stays() {
        let held = status("a=1").replace("install ok", "hold ok");
        assert_eq!(merge_status(&held, &status("a=1"), &BTreeSet::new()), None);
    }
}
