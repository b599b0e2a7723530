//! What init knows of the pretended users, and how it answers the calls that they make.

use rustix::io::Result;

use super::{
    calls::{FileCall, Pretended},
    credentials::CredentialTable,
    file_calls::FileRequest,
    id_calls,
    owners::Owners,
};
use crate::init::{
    calls::Abi,
    trapped_call::{Answer, TrappedCall},
};

/// The pretended ids of processes and owners of files.
pub(in crate::init) struct Pretence {
    credentials: CredentialTable,
    owners: Owners,
}

impl Pretence {
    pub(in crate::init) fn new() -> Self {
        Self { credentials: CredentialTable::new(), owners: Owners::default() }
    }

    /// Answers a call that the launcher's filter has trapped. Returns `None` if it is still to be
    /// handled as any other command's would be.
    pub(in crate::init) fn answer(&mut self, call: &TrappedCall<'_>) -> Result<Option<Answer>> {
        let Self { credentials, owners } = self;
        match Pretended::find(call.number).filter(|_| call.abi == Abi::Native) {
            Some(Pretended::Id(kind)) => id_calls::answer(call, kind, credentials).map(Some),
            Some(Pretended::File(kind, argument)) => {
                let answer = FileRequest { call, credentials, owners }.answer(kind, argument)?;
                // A folder needs more help before it can be renamed.
                Ok(if matches!(kind, FileCall::Rename) { None } else { Some(answer) })
            }
            None => Ok(None),
        }
    }
}
