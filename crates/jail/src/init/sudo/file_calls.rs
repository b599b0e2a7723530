//! Answers the calls on files, so that owners can be set and seen, and root can change what it likes.

use std::os::fd::AsFd;

use rustix::{
    fs::{self, AtFlags, Mode, OFlags, StatxFlags},
    io::{Errno, Result},
};

use super::{
    adoption::{Content, adopt, adopt_tree, is_adoptable},
    calls::{FileArgument, FileCall},
    credentials::{CredentialTable, or_else},
    kernel,
    owners::{Owner, Owners},
    target::Target,
};
use crate::init::trapped_call::{Answer, TrappedCall};

const DONE: Result<Answer> = Ok(Answer::Return(0));

/// One call on a file, with what is needed to answer it.
pub(super) struct FileRequest<'a> {
    pub call: &'a TrappedCall<'a>,
    pub credentials: &'a CredentialTable,
    pub owners: &'a mut Owners,
}

impl FileRequest<'_> {
    pub(super) fn answer(mut self, kind: FileCall, argument: FileArgument) -> Result<Answer> {
        let file = match (Target::of(self.call, argument), kind) {
            (Ok(file), _) => file,
            // The kernel would call the new owner invalid.
            (Err(errno @ (Errno::NOENT | Errno::NOTDIR)), FileCall::ChangeOwner { .. }) => {
                return Err(errno);
            }
            (Err(_), FileCall::ChangeOwner { .. }) => return DONE,
            // The kernel finds the file as the caller would, or tells the caller why not.
            (Err(_), _) => return Ok(Answer::GoOn),
        };
        let arguments = self.call.arguments;
        match kind {
            FileCall::Stat { buffer } => Ok(self.stat(&file, arguments[buffer])),
            FileCall::Statx => Ok(self.statx(&file)),
            FileCall::ChangeOwner { user } => {
                let wanted = Owner { uid: arguments[user] as u32, gid: arguments[user + 1] as u32 };
                self.change_owner(file, wanted)
            }
            FileCall::ChangeMode { mode } => change_mode(file, arguments[mode] as u32),
            FileCall::Open { flags } => self.open_to_write(file, arguments[flags] as u32),
            FileCall::Access { mode } => Ok(check_write_access(&file, arguments[mode] as i32)),
            FileCall::Change | FileCall::ChangeTimes => {
                adopt(file, Content::Kept).map(|_| Answer::GoOn)
            }
            FileCall::Rename => adopt_tree(file).map(|()| Answer::GoOn),
        }
    }

    /// Returns the owner that the caller is to see. Who has made a file is not noted, so one that was
    /// given no owner seems to belong to whoever looks at it.
    fn shown_owner(&self, file: &Target) -> Owner {
        if let Some(owner) = self.owners.find(file) {
            return owner;
        }
        if let Some(pid) = process_of(file) {
            return self.credentials.effective_owner(pid);
        }
        if file.is_foreign() {
            Owner::ROOT
        } else {
            self.credentials.effective_owner(self.call.pid)
        }
    }

    fn stat(&self, file: &Target, buffer: u64) -> Answer {
        let Some(owner) = self.owner_to_report(file) else { return Answer::GoOn };
        let mut stat = file.stat;
        stat.st_uid = owner.uid;
        stat.st_gid = owner.gid;
        self.report(buffer, kernel::stat_bytes(&stat))
    }

    fn statx(&self, file: &Target) -> Answer {
        let [_, _, _, wanted, buffer, _] = self.call.arguments;
        let Some(owner) = self.owner_to_report(file) else { return Answer::GoOn };
        let wanted = StatxFlags::from_bits_retain(wanted as u32);
        let Ok(mut statx) = fs::statx(&file.handle, "", AtFlags::EMPTY_PATH, wanted) else {
            return Answer::GoOn;
        };
        statx.stx_uid = owner.uid;
        statx.stx_gid = owner.gid;
        self.report(buffer, kernel::statx_bytes(&statx))
    }

    /// Returns the owner to show, unless the kernel can answer the call itself.
    fn owner_to_report(&self, file: &Target) -> Option<Owner> {
        let owner = self.shown_owner(file);
        if owner == Owner::ROOT && !file.is_foreign() {
            return None;
        }
        // Beneath `/proc/self`, init has found its own files and not the caller's.
        let may_be_inits = file.is_on(libc::PROC_SUPER_MAGIC as _) && process_of(file).is_none();
        if may_be_inits { None } else { Some(owner) }
    }

    fn report(&self, buffer: u64, bytes: &[u8]) -> Answer {
        // Init cannot write to a session, and the kernel has the right error for a bad address.
        if self.call.write(buffer, bytes).is_ok() { Answer::Return(0) } else { Answer::GoOn }
    }

    fn change_owner(&mut self, file: Target, wanted: Owner) -> Result<Answer> {
        let present = self.shown_owner(&file);
        let owner =
            Owner { uid: or_else(wanted.uid, present.uid), gid: or_else(wanted.gid, present.gid) };
        // A package manager gives each file that it unpacks to root.
        if owner == Owner::ROOT && present == Owner::ROOT {
            return DONE;
        }
        let file = adopt(file, Content::Kept)?;
        self.owners.set(&file, owner)?;
        DONE
    }

    fn open_to_write(&self, file: Target, flags: u32) -> Result<Answer> {
        let flags = OFlags::from_bits_retain(flags);
        if !file.kind().is_file() || flags.intersects(OFlags::DIRECTORY | OFlags::PATH) {
            return Ok(Answer::GoOn);
        }
        let content = if flags.contains(OFlags::TRUNC) { Content::Dropped } else { Content::Kept };
        let file = adopt(file, content)?;
        let is_locked = file.stat.st_mode & 0o600 != 0o600;
        if !is_locked || !self.is_root() || !may_unlock(&file) {
            return Ok(Answer::GoOn);
        }
        let own_flags = flags.difference(OFlags::CREATE | OFlags::NOFOLLOW) | OFlags::CLOEXEC;
        let opened =
            file.while_unlocked(|| fs::open(file.handle_path(), own_flags, Mode::empty()))?;
        let number = self.call.give(opened.as_fd(), (flags & OFlags::CLOEXEC).bits())?;
        Ok(Answer::Return(number.into()))
    }

    fn is_root(&self) -> bool {
        self.credentials.of(self.call.pid).user.effective == 0
    }
}

/// Says whether a regular file's mode is all that keeps it from being written.
fn may_unlock(file: &Target) -> bool {
    !file.is_foreign() && file.is_on_writable_mount() && !file.is_on(libc::PROC_SUPER_MAGIC as _)
}

/// Root can use a folder or read a file whatever its mode. With no capability, it needs the owner's
/// permissions for that, so those stay.
fn change_mode(file: Target, wanted: u32) -> Result<Answer> {
    let needed = match file.kind() {
        kind if kind.is_dir() => 0o700,
        kind if kind.is_file() => 0o400,
        _ => return Ok(Answer::GoOn),
    };
    if wanted & needed == needed && !is_adoptable(&file) || file.is_on(libc::PROC_SUPER_MAGIC as _)
    {
        return Ok(Answer::GoOn);
    }
    let file = adopt(file, Content::Kept)?;
    fs::chmod(file.handle_path(), Mode::from_raw_mode(wanted | needed))?;
    DONE
}

/// Answers whether a file may be written. The kernel answers if more is asked that it would refuse.
fn check_write_access(file: &Target, wanted: i32) -> Answer {
    let can_write = is_adoptable(file) || file.kind().is_file() && may_unlock(file);
    let can_run = wanted & libc::X_OK == 0 || file.stat.st_mode & 0o111 != 0;
    if can_write && can_run { Answer::Return(0) } else { Answer::GoOn }
}

/// Returns N for the folder `/proc/N`, by whose owner programs tell who runs a process.
fn process_of(file: &Target) -> Option<u32> {
    if !file.kind().is_dir() || !file.is_on(libc::PROC_SUPER_MAGIC as _) {
        return None;
    }
    let pid = file.real_path().ok()?.to_str()?.strip_prefix("/proc/")?.parse().ok()?;
    Some(pid).filter(|pid| *pid != 1)
}
