//! Makes the lists of users and groups for a copy of the host's system.
//!
//! They keep the accounts that the layers have, and gain those that the host's packages have added since.

use std::collections::HashSet;

use jail::GeneratedFile;

/// One of the two lists.
struct List {
    path: &'static str,
    /// The file with its passwords, which only root can read on the host.
    shadow_path: &'static str,
    /// What follows a name there, for an account that has no password.
    locked_entry: &'static str,
}

const USERS: List =
    List { path: "/etc/passwd", shadow_path: "/etc/shadow", locked_entry: ":*:20000:0:99999:7:::" };
const GROUPS: List = List { path: "/etc/group", shadow_path: "/etc/gshadow", locked_entry: ":*::" };

/// Completes the lists among `files`, which are those of a plain sandbox, and adds their shadows.
/// `read_layers` reads the version of a file that the layers have.
pub(super) fn complete(files: &mut Vec<GeneratedFile>, read_layers: impl Fn(&str) -> String) {
    for list in [USERS, GROUPS] {
        let Some(file) = files.iter_mut().find(|file| file.name.as_os_str() == list.path) else {
            continue;
        };
        let own = String::from_utf8_lossy(&file.content);
        let mut text = read_layers(list.path);
        add_missing(&mut text, own.lines().map(str::to_owned));

        let mut shadow = read_layers(list.shadow_path);
        add_missing(
            &mut shadow,
            text.lines().map(|line| [name_in(line), list.locked_entry].concat()),
        );
        file.content = text.into();
        files.push(GeneratedFile::new(list.shadow_path, shadow));
    }
}

/// Appends those of the lines whose name the list does not have yet.
fn add_missing(list: &mut String, lines: impl Iterator<Item = String>) {
    let mut names: HashSet<_> = list.lines().map(|line| name_in(line).to_owned()).collect();
    if !list.is_empty() && !list.ends_with('\n') {
        list.push('\n');
    }
    for line in lines {
        if names.insert(name_in(&line).to_owned()) {
            list.push_str(&line);
            list.push('\n');
        }
    }
}

fn name_in(line: &str) -> &str {
    line.split(':').next().unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_that_the_sandbox_has_is_left_as_it_is() {
        let mut list = "a:x:1:member".to_owned();
        add_missing(&mut list, ["a:x:2:", "b:x:3:", "b:x:4:"].map(String::from).into_iter());
        assert_eq!(list, "a:x:1:member\nb:x:3:\n");
    }
}
