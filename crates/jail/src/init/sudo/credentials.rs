//! The users and groups that a process is pretended to have, and the kernel's rules for changing them.
//!
//! Init keeps each distinct set in a table. A process carries its set's position as its limit on file
//! locks, which Linux does not enforce, and which is inherited across `fork` and `exec` as ids are.

use rustix::{
    io::{Errno, Result},
    process::{self, Resource, Rlimit},
};

use super::{kernel, owners::Owner};

/// As an id, this leaves the present one as it is.
pub(super) const UNCHANGED: u32 = u32::MAX;
/// These two bound the memory that commands can make init use.
pub(super) const MAX_GROUPS: usize = 256;
const MAX_SETS: usize = 4096;
/// The limit that stands for the first set of the table, which is root's. No user would choose it.
const FIRST_MARK: u64 = 0xc0ff_0000;

/// A process's four user ids, or its four group ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ids {
    pub real: u32,
    pub effective: u32,
    pub saved: u32,
    pub file_system: u32,
}

/// A change to some [`Ids`], by the system call that makes it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    /// `setuid` or `setgid`.
    One(u32),
    /// `setreuid` or `setregid`.
    RealAndEffective(u32, u32),
    /// `setresuid` or `setresgid`.
    All([u32; 3]),
}

impl Ids {
    /// Returns the ids after a change. Without privilege, a process can only take ids that it has.
    pub(super) fn changed(self, change: Change, is_privileged: bool) -> Result<Self> {
        let [real, effective, saved] = match change {
            Change::One(UNCHANGED) => return Err(Errno::INVAL),
            Change::One(id) if is_privileged => [id; 3],
            Change::One(id) => [UNCHANGED, id, UNCHANGED],
            Change::RealAndEffective(real, effective) => {
                let new_effective = or_else(effective, self.effective);
                let saves = real != UNCHANGED || effective != UNCHANGED && effective != self.real;
                [real, effective, if saves { new_effective } else { UNCHANGED }]
            }
            Change::All(ids) => ids,
        };
        let held = [self.real, self.effective, self.saved, UNCHANGED];
        if !is_privileged && ![real, effective, saved].iter().all(|id| held.contains(id)) {
            return Err(Errno::PERM);
        }
        let effective = or_else(effective, self.effective);
        let real = or_else(real, self.real);
        Ok(Self { real, effective, saved: or_else(saved, self.saved), file_system: effective })
    }
}

/// Returns `id`, or `present` if `id` asks for no change.
pub(super) fn or_else(id: u32, present: u32) -> u32 {
    if id == UNCHANGED { present } else { id }
}

/// Whom a process is pretended to be. The default is root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Credentials {
    pub user: Ids,
    pub group: Ids,
    /// Its supplementary groups.
    pub groups: Vec<u32>,
}

/// Every set of credentials that some process has had.
pub(super) struct CredentialTable(Vec<Credentials>);

impl CredentialTable {
    pub(super) fn new() -> Self {
        Self(vec![Credentials::default()])
    }

    /// Returns the credentials of a process that was started through `sudo`.
    pub(super) fn of(&self, pid: u32) -> &Credentials {
        self.find(pid).unwrap_or(&self.0[0])
    }

    /// Returns the effective user and group of any process. Without `sudo`, those are the jail's own.
    pub(super) fn effective_owner(&self, pid: u32) -> Owner {
        match self.find(pid) {
            Some(found) => Owner { uid: found.user.effective, gid: found.group.effective },
            None => Owner { uid: process::geteuid().as_raw(), gid: process::getegid().as_raw() },
        }
    }

    fn find(&self, pid: u32) -> Option<&Credentials> {
        let position = kernel::lock_limit(pid).ok()?.checked_sub(FIRST_MARK)?;
        self.0.get(position as usize)
    }

    /// Gives a process these credentials.
    pub(super) fn assign(&mut self, pid: u32, credentials: Credentials) -> Result<()> {
        let known = self.0.iter().position(|known| *known == credentials);
        let position = known.unwrap_or(self.0.len());
        if position == MAX_SETS {
            return Err(Errno::AGAIN);
        }
        if known.is_none() {
            self.0.push(credentials);
        }
        let pid = process::Pid::from_raw(pid as i32).ok_or(Errno::SRCH)?;
        process::prlimit(Some(pid), Resource::Locks, mark(position))?;
        Ok(())
    }
}

/// Gives this process root's credentials.
pub(super) fn mark_as_root() -> Result<()> {
    process::setrlimit(Resource::Locks, mark(0))
}

fn mark(position: usize) -> Rlimit {
    Rlimit { current: Some(FIRST_MARK + position as u64), maximum: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applies changes to root's user ids, and returns the real, effective and saved one.
    fn after(changes: &[Change]) -> Result<[u32; 3]> {
        let mut ids = Ids::default();
        for change in changes {
            ids = ids.changed(*change, ids.effective == 0)?;
        }
        Ok([ids.real, ids.effective, ids.saved])
    }

    #[test]
    fn root_that_was_given_up_for_good_does_not_come_back() {
        assert_eq!(after(&[Change::One(5)]), Ok([5, 5, 5]));
        assert_eq!(after(&[Change::One(5), Change::One(5)]), Ok([5, 5, 5]));
        for back in [Change::One(0), Change::RealAndEffective(UNCHANGED, 0), Change::All([0; 3])] {
            assert_eq!(after(&[Change::One(5), back]), Err(Errno::PERM), "{back:?}");
        }
    }

    #[test]
    fn root_that_was_only_set_aside_comes_back() {
        let aside = Change::All([UNCHANGED, 5, UNCHANGED]);
        assert_eq!(after(&[aside]), Ok([0, 5, 0]));
        assert_eq!(after(&[aside, Change::One(0)]), Ok([0, 0, 0]));
        // This is how Perl's `$> = 5; $< = 5` gives it up.
        assert_eq!(after(&[aside, Change::RealAndEffective(5, UNCHANGED)]), Ok([5, 5, 5]));
    }
}
