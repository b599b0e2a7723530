//! The one error type: what went wrong, and what to do next.

use std::{fmt, io};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The fields may hold text from a sandbox or a repository. `Display` escapes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub cause: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: None }
    }

    /// Names the next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// By its words, since they may be those of another program.
    pub fn is_out_of_space(&self) -> bool {
        ["No space left on device", "Disk quota exceeded"]
            .iter()
            .any(|words| self.cause.contains(words))
    }

    /// A failed system call, with the usual next step for its error number.
    pub fn os(action: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        let error = error.into();
        let text = error.to_string();
        let reason = text.split(" (os error").next().unwrap_or(&text);
        let hint = Errno::from_io_error(&error).and_then(usual_next_step);
        Self { cause: format!("cannot {action}: {reason}"), hint: hint.map(str::to_owned) }
    }
}

fn usual_next_step(errno: Errno) -> Option<&'static str> {
    Some(match errno {
        Errno::NOSPC | Errno::DQUOT => {
            "free some disk space and try again; `cofferdam ls --all` shows what sandboxes hold"
        }
        Errno::ACCESS => "check the owner and permissions of that path",
        Errno::NOENT => "check the spelling of that path",
        Errno::ROFS => "that file system is read-only; use a writable one",
        Errno::MFILE | Errno::NFILE => "raise the limit on open files (`ulimit -n`)",
        _ => return None,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::escape(&self.cause))
    }
}

impl std::error::Error for Error {}

/// Turns a failed system call into an [`Error`] that reads "cannot ACTION: REASON".
pub trait Context<T> {
    fn cannot(self, action: &str) -> Result<T>;
    fn cannot_with(self, action: impl FnOnce() -> String) -> Result<T>;

    /// "cannot VERB PATH: REASON".
    fn cannot_at(self, verb: &str, path: impl AsRef<std::path::Path>) -> Result<T>
    where
        Self: Sized,
    {
        self.cannot_with(|| format!("{verb} {}", path.as_ref().display()))
    }
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, action: &str) -> Result<T> {
        self.map_err(|error| Error::os(action, error))
    }

    fn cannot_with(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Error::os(action(), error))
    }
}
