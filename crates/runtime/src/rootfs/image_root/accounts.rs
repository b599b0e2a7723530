//! Adds the sandbox's user to an image's lists of accounts, and gives it the sandbox's resolver.

use std::path::{Path, PathBuf};

use jail::{GeneratedFile, Identity};

use super::{contents::Contents, own_layer::OwnLayer, terminal};
use crate::rootfs::{
    account::{Account, network_files},
    login_shell,
};

const MAX_NAME_BYTES: usize = 32;
/// In a line of `/etc/passwd`.
const SHELL_FIELD: usize = 6;

/// Returns the account for commands in an image. It takes the name and shell of the image's `user`,
/// if there is one. Otherwise its shell is the host's if the image has that, then `bash`, then `sh`.
pub(super) fn choose(image: &Contents, user: Option<&str>, bash: Option<PathBuf>) -> Account {
    let on_host = Account::current();
    let user = user.and_then(usable_name);
    let users_shell = user.and_then(|name| shell_of(&read_list(image, "/etc/passwd"), name));
    let mut preferred = users_shell.into_iter().chain([on_host.shell]);
    let shell = preferred.find(|shell| is_login_shell(shell) && image.is_program(shell));
    Account {
        name: user.map_or(on_host.name, str::to_owned),
        shell: shell.or(bash).unwrap_or_else(|| "/bin/sh".into()),
    }
}

/// Adds the image's lists of users and groups, with `account` in each, and what its shells need.
pub(super) fn install(account: &Account, home: &Path, image: &Contents, own: &mut OwnLayer<'_>) {
    let Identity { uid, gid, .. } = Identity::current();
    let Account { name, shell } = account;
    let user = format!("{name}:x:{uid}:{gid}::{}:{}", home.display(), shell.display());
    let group = format!("{name}:x:{gid}:");
    for (path, root, ours) in
        [("/etc/passwd", "root:x:0:0::/root:/bin/sh", user), ("/etc/group", "root:x:0:", group)]
    {
        own.add(GeneratedFile::new(path, with_entry(&read_list(image, path), root, &ours)));
    }
    own.add(login_shell::profile_script());
    terminal::install(image, own);
}

/// Adds the files that name the machine, and lead other names to the gateway. `folder` is the sandbox's own state folder.
pub(super) fn install_resolver(folder: &Path, own: &mut OwnLayer<'_>) {
    for file in network_files(folder) {
        own.add(GeneratedFile { name: Path::new("/etc").join(&file.name), ..file });
    }
}

/// Returns the name in an image's `USER[:GROUP]`, if an ordinary account can have it.
fn usable_name(user: &str) -> Option<&str> {
    let name = name_in(user);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    (is_plain && starts_well && name.len() <= MAX_NAME_BYTES && name != "root").then_some(name)
}

fn is_login_shell(path: &Path) -> bool {
    path.is_absolute() && !path.ends_with("nologin") && !path.ends_with("false")
}

fn read_list(image: &Contents, path: &str) -> String {
    String::from_utf8_lossy(&image.read(path).unwrap_or_default()).into_owned()
}

fn name_in(line: &str) -> &str {
    line.split(':').next().unwrap_or(line)
}

fn shell_of(passwd: &str, name: &str) -> Option<PathBuf> {
    let entry = passwd.lines().find(|line| name_in(line) == name)?;
    entry.split(':').nth(SHELL_FIELD).map(PathBuf::from)
}

/// Returns a list of users or groups that has root, then `ours`, then the rest of `list`. An id is
/// looked up from the top, so ours wins where the image has given the same id to another name.
fn with_entry(list: &str, default_root: &str, ours: &str) -> String {
    let root = list.lines().find(|line| name_in(line) == "root").unwrap_or(default_root);
    let others = list.lines().filter(|line| !["root", name_in(ours)].contains(&name_in(line)));
    [root, ours].into_iter().chain(others).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_entry_follows_roots_and_replaces_one_of_the_same_name() {
        let list = "node:x:1000:\nme:x:5:\nroot:x:0:adm";
        let merged = with_entry(list, "root:x:0:", "me:x:1000:");
        assert_eq!(merged, "root:x:0:adm\nme:x:1000:\nnode:x:1000:\n");
        assert_eq!(with_entry(&merged, "root:x:0:", "me:x:1000:"), merged);
        assert_eq!(with_entry("", "root:x:0:", "me:x:7:"), "root:x:0:\nme:x:7:\n");
    }

    #[test]
    fn only_a_plain_name_is_taken_from_an_image() {
        assert_eq!(usable_name("vscode:staff"), Some("vscode"));
        for user in ["", "root", "0", "1000:1000", "a\nb", "-a", &"a".repeat(33)] {
            assert_eq!(usable_name(user), None, "{user:?}");
        }
    }
}
