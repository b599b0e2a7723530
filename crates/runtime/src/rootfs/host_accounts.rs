//! Reads the host's lists of users and groups.

use std::{fs, process::Command};

/// Accounts with lower ids are the system's own, such as `daemon` and `postgres`.
const FIRST_PERSON_ID: u32 = 1000;

/// One line of `/etc/passwd` or `/etc/group`. Both start with a name, a password and an id.
#[derive(Clone)]
pub(super) struct Entry(Vec<String>);

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let entry = Self(line.split(':').map(str::to_owned).collect());
        (entry.id().is_some() && !entry.name().is_empty()).then_some(entry)
    }

    pub(super) fn name(&self) -> &str {
        self.field(0)
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.field(2).parse().ok()
    }

    /// Returns a user's full name, without the room and telephone numbers that may follow it.
    pub(super) fn full_name(&self) -> &str {
        self.field(4).split(',').next().unwrap_or_default()
    }

    pub(super) fn shell(&self) -> &str {
        self.field(6)
    }

    /// Says whether it is one of the system's own accounts, other than root.
    pub(super) fn is_system(&self) -> bool {
        self.id().is_some_and(|id| (1..FIRST_PERSON_ID).contains(&id))
    }

    /// Writes a user's line, with no password.
    pub(super) fn as_user(&self) -> String {
        format!("{}:x:{}\n", self.name(), self.0[2..].join(":"))
    }

    /// Writes a group's line, with no password and no members.
    pub(super) fn as_group(&self) -> String {
        format!("{}:x:{}:\n", self.name(), self.field(2))
    }

    fn field(&self, index: usize) -> &str {
        self.0.get(index).map_or("", String::as_str)
    }
}

/// Reads one of the two files.
pub(super) fn read_list(path: &str) -> Vec<Entry> {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().filter_map(Entry::parse).collect()
}

/// Asks the host's directory service, such as LDAP, about a user. This is slow.
pub(super) fn ask_directory(uid: u32) -> Option<Entry> {
    let mut getent = Command::new("/usr/bin/getent");
    let output = getent.args(["passwd", &uid.to_string()]).env_clear().output().ok()?;
    Entry::parse(String::from_utf8_lossy(&output.stdout).lines().next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_or_member_is_written() {
        let user = Entry::parse("db:hash:101:104:Data Base,,555:/var/db:/bin/sh").unwrap();
        assert_eq!(user.as_user(), "db:x:101:104:Data Base,,555:/var/db:/bin/sh\n");
        assert_eq!(user.full_name(), "Data Base");
        assert_eq!(Entry::parse("adm:hash:4:a,b").unwrap().as_group(), "adm:x:4:\n");
        assert!(Entry::parse("+@netgroup::::::").is_none());
    }
}
