//! Looks users and groups up in the jail's own `/etc/passwd` and `/etc/group`.
//!
//! The C library would load modules from the jail's root, which may be for another library.

use std::fs;

use common::{Error, Result};

/// A line of `/etc/passwd`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: String,
    pub shell: String,
}

/// The text of both files.
pub(super) struct Accounts {
    pub passwd: String,
    pub group: String,
}

impl Accounts {
    /// Reads the files. One that is missing counts as empty.
    pub(super) fn read() -> Self {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        Self { passwd: read("/etc/passwd"), group: read("/etc/group") }
    }

    /// Finds a user by name or number. A number needs no entry, and nor does root.
    pub(super) fn user(&self, wanted: &str) -> Result<User> {
        let number = parse_number(wanted);
        let mut users = self.passwd.lines().filter_map(parse_user);
        if let Some(user) = users.find(|user| user.name == wanted || Some(user.uid) == number) {
            return Ok(user);
        }
        let uid = number.ok_or_else(|| {
            Error::new(format!("unknown user {wanted}")).hint("add it with `sudo useradd NAME`")
        })?;
        let (name, home) = if uid == 0 { ("root".into(), "/root") } else { (uid.to_string(), "/") };
        Ok(User { name, uid, gid: 0, home: home.into(), shell: "/bin/sh".into() })
    }

    /// Finds a group's id by its name or number.
    pub(super) fn gid(&self, wanted: &str) -> Result<u32> {
        let named = self.groups().find(|group| group.name == wanted).map(|group| group.gid);
        named.or_else(|| parse_number(wanted)).ok_or_else(|| {
            Error::new(format!("unknown group {wanted}")).hint("add it with `sudo groupadd NAME`")
        })
    }

    /// Lists the groups that a user is in, beginning with their own.
    pub(super) fn groups_of(&self, user: &User) -> Vec<u32> {
        let mut gids = vec![user.gid];
        for group in self.groups() {
            if group.gid != user.gid && group.members.split(',').any(|name| name == user.name) {
                gids.push(group.gid);
            }
        }
        gids
    }

    fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.group.lines().filter_map(parse_group)
    }
}

/// A line of `/etc/group`.
struct Group<'a> {
    name: &'a str,
    gid: u32,
    members: &'a str,
}

fn parse_user(line: &str) -> Option<User> {
    let [name, _, uid, gid, _, home, shell] = line.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(User {
        name: name.into(),
        uid: uid.parse().ok()?,
        gid: gid.parse().ok()?,
        home: home.into(),
        shell: if shell.is_empty() { "/bin/sh" } else { shell }.into(),
    })
}

fn parse_group(line: &str) -> Option<Group<'_>> {
    let [name, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
    Some(Group { name, gid: gid.parse().ok()?, members })
}

/// Reads `#NUMBER` as `sudo` spells it, or a plain number. To the kernel the highest means "no change".
fn parse_number(text: &str) -> Option<u32> {
    if text == "root" {
        return Some(0);
    }
    text.strip_prefix('#').unwrap_or(text).parse().ok().filter(|number| *number != u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_are_found_by_name_or_number_with_their_groups() {
        let accounts = Accounts {
            passwd: "broken\npg:x:101:102::/var/lib/pg:\n".into(),
            group: "pg:x:102:pg\nssl:x:103:other,pg\nmail:x:8:pgx\n".into(),
        };
        let user = accounts.user("pg").unwrap();
        assert_eq!(accounts.user("#101").unwrap(), user);
        assert_eq!(accounts.groups_of(&user), [102, 103]);
        assert_eq!(accounts.gid("ssl").unwrap(), 103);
        assert_eq!(accounts.user("root").unwrap().home, "/root");
        assert_eq!(accounts.user("77").unwrap().uid, 77);
        for unknown in ["nobody", "#-1", "#4294967295"] {
            assert!(accounts.user(unknown).is_err(), "{unknown}");
        }
    }
}
