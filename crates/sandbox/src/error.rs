//! The error type of the public API.

use std::{fmt, io};

use common::text::escape;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// A result whose error is an [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do next.
///
/// The fields may hold text from a sandbox or a repository. `Display` escapes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    /// What went wrong.
    pub cause: String,
    /// What the user can do about it.
    pub hint: Option<String>,
}

/// The reason for a file that cannot be read as a whole.
pub(crate) const TOO_LARGE: &str = "it is over 256 MiB";
/// The reason for a file operation that ran out of time.
pub(crate) const TOO_SLOW: &str = "it took too long";

/// The classes of failure that a program may want to handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such file, sandbox, checkpoint or process.
    NotFound,
    /// The path or the name is taken.
    AlreadyExists,
    /// The sandbox may not do that to the path, or the path is read-only.
    PermissionDenied,
    /// A file was expected, and the path is a folder.
    IsFolder,
    /// A folder was expected, and the path is something else.
    NotFolder,
    /// The file is too large to be read as a whole.
    TooLarge,
    /// A disk is full, or a quota is used up.
    OutOfSpace,
    /// A file operation took too long. A command that runs out of time is no error.
    TimedOut,
    /// The sandbox has stopped, or the process has ended.
    Stopped,
    /// Any other failure.
    Other,
}

/// The kinds of the causes that end in the description of an error number.
const KINDS_BY_ERRNO: [(Errno, ErrorKind); 9] = [
    (Errno::NOENT, ErrorKind::NotFound),
    (Errno::EXIST, ErrorKind::AlreadyExists),
    (Errno::ACCESS, ErrorKind::PermissionDenied),
    (Errno::PERM, ErrorKind::PermissionDenied),
    (Errno::ROFS, ErrorKind::PermissionDenied),
    (Errno::ISDIR, ErrorKind::IsFolder),
    (Errno::NOTDIR, ErrorKind::NotFolder),
    (Errno::NOSPC, ErrorKind::OutOfSpace),
    (Errno::DQUOT, ErrorKind::OutOfSpace),
];

/// The kinds of the other causes, by words in their last part. That part holds no path from inside.
const KINDS_BY_WORDS: [(&str, ErrorKind); 11] = [
    (TOO_LARGE, ErrorKind::TooLarge),
    (TOO_SLOW, ErrorKind::TimedOut),
    (" has no sandbox", ErrorKind::NotFound),
    (" has no checkpoint named ", ErrorKind::NotFound),
    (" has no process numbered ", ErrorKind::NotFound),
    (" has gone", ErrorKind::NotFound),
    ("already has a sandbox named ", ErrorKind::AlreadyExists),
    (" has stopped", ErrorKind::Stopped),
    ("the sandbox stopped ", ErrorKind::Stopped),
    ("the process has ended", ErrorKind::Stopped),
    ("the supervisor was killed", ErrorKind::Stopped),
];

impl Error {
    /// Makes an error with no hint.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: None }
    }

    /// Sets the next step to suggest.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Describes a failed system call as "cannot ACTION: REASON", with the usual hint for its error
    /// number.
    pub fn os(action: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        common::Error::os(action, error).into()
    }

    /// Returns whether the cause says that a disk is full or that a quota is used up.
    pub fn is_out_of_space(&self) -> bool {
        common::ErrorKind::from_message(&self.cause) == common::ErrorKind::OutOfSpace
    }

    /// Returns the class of the failure.
    pub fn kind(&self) -> ErrorKind {
        // The words are all that there is to go by: a new field would break users' struct literals.
        let reason = self.cause.rsplit(": ").next().unwrap_or_default();
        for (errno, kind) in KINDS_BY_ERRNO {
            if io::Error::from(errno).to_string().split(" (os error").next() == Some(reason) {
                return kind;
            }
        }
        let known = KINDS_BY_WORDS.into_iter().find(|(words, _)| reason.contains(words));
        known.map_or(ErrorKind::Other, |(_, kind)| kind)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.cause))
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::AlreadyExists => io::ErrorKind::AlreadyExists,
            ErrorKind::PermissionDenied => io::ErrorKind::PermissionDenied,
            ErrorKind::IsFolder => io::ErrorKind::IsADirectory,
            ErrorKind::NotFolder => io::ErrorKind::NotADirectory,
            ErrorKind::OutOfSpace => io::ErrorKind::StorageFull,
            ErrorKind::TimedOut => io::ErrorKind::TimedOut,
            ErrorKind::TooLarge | ErrorKind::Stopped | ErrorKind::Other => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

#[doc(hidden)]
impl From<common::Error> for Error {
    fn from(error: common::Error) -> Self {
        Self { cause: error.cause, hint: error.hint }
    }
}

#[doc(hidden)]
impl From<Error> for common::Error {
    fn from(error: Error) -> Self {
        Self { cause: error.cause, hint: error.hint, kind: common::ErrorKind::Other }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_error_keeps_its_cause_and_hint() {
        let internal = common::Error::os("write", io::Error::from_raw_os_error(28));
        let public = Error::from(internal.clone());
        assert_eq!((&public.cause, &public.hint), (&internal.cause, &internal.hint));
        assert!(public.is_out_of_space());
        assert!(!Error::new("cannot write").is_out_of_space());
    }

    #[test]
    fn display_escapes_the_cause_and_leaves_out_the_hint() {
        assert_eq!(Error::new("a\u{1b}[2J").hint("b").to_string(), r"a\x1b[2J");
    }
}
