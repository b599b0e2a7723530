//! One operation on a path: the command that carries it out, and the error if that fails.

use std::{
    ffi::OsString,
    fmt::Display,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use engine::client::{PipedCommand, PipedOutput, SHIM_FOLDER};
use rustix::io::Errno;

use crate::error::{Error, Result, TOO_LARGE, TOO_SLOW};

/// The most that an operation may print, unless it is read as a stream.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// A process inside may stop the command, so it is not waited for without limit.
const TIMEOUT: Duration = Duration::from_secs(600);
/// A higher exit status is not an error number, but says that the command did not run to its end.
const MAX_ERRNO: u8 = 124;

/// Something to do with a path.
#[derive(Clone)]
pub(crate) struct Operation {
    /// What it does, for error messages.
    action: &'static str,
    path: PathBuf,
}

impl Operation {
    pub(crate) fn new(action: &'static str, path: &Path) -> Self {
        Self { action, path: path.to_owned() }
    }

    /// Returns the command that applies the shim's `verb` to the path.
    pub(crate) fn command(&self, verb: &str) -> Result<PipedCommand> {
        self.command_on(verb, &[&self.path])
    }

    /// Returns the command that applies the shim's `verb` to these paths.
    pub(crate) fn command_on(&self, verb: &str, paths: &[&Path]) -> Result<PipedCommand> {
        let program = format!("{SHIM_FOLDER}/cofferdam");
        let mut arguments = Vec::from([&program, "--files", verb].map(OsString::from));
        for path in paths {
            if path.as_os_str().as_bytes().contains(&0) {
                return Err(self.os_error(Errno::INVAL));
            }
            // An empty path means the working folder.
            arguments.push(Path::new(".").join(path).into());
        }
        let timeout = Some(TIMEOUT);
        Ok(PipedCommand { timeout, max_output: MAX_OUTPUT_BYTES, ..PipedCommand::new(arguments) })
    }

    /// Returns what the command printed, or an error that says why it failed.
    pub(crate) fn result(&self, output: PipedOutput) -> Result<Vec<u8>> {
        if output.truncated {
            return Err(self.error(TOO_LARGE).hint("a file of any size can be read as a stream"));
        }
        Err(match output.status {
            0 => return Ok(output.stdout),
            _ if output.timed_out => self.error(TOO_SLOW),
            errno @ ..=MAX_ERRNO => self.os_error(io::Error::from_raw_os_error(errno.into())),
            status => match String::from_utf8_lossy(&output.stderr).trim_end() {
                "" => self.error(format!("the operation ended with status {status}")),
                reason => self.error(format!("{reason:.200}")),
            },
        })
    }

    pub(crate) fn os_error(&self, error: impl Into<io::Error>) -> Error {
        Error::os(format!("{} {} in the sandbox", self.action, self.path.display()), error)
    }

    pub(crate) fn error(&self, reason: impl Display) -> Error {
        Error::new(format!(
            "cannot {} {} in the sandbox: {reason}",
            self.action,
            self.path.display()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn a_failure_is_explained_by_its_first_cause() {
        let operation = Operation::new("read", "a: File exists".as_ref());
        for (status, truncated, timed_out, reason, kind) in [
            (0, true, false, "it is over 256 MiB", ErrorKind::TooLarge),
            (124, false, true, "it took too long", ErrorKind::TimedOut),
            (21, false, false, "Is a directory", ErrorKind::IsFolder),
            (137, false, false, "the operation ended with status 137", ErrorKind::Other),
        ] {
            let (stdout, stderr, notes) = Default::default();
            let output = PipedOutput { status, stdout, stderr, truncated, timed_out, notes };
            let error = operation.result(output).unwrap_err();
            assert_eq!(error.cause, format!("cannot read a: File exists in the sandbox: {reason}"));
            assert_eq!(error.kind(), kind);
        }
    }
}
