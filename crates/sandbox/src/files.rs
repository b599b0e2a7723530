//! The commands that read and write files for a program. They run inside, so a link leads only where
//! the sandbox can go.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
    time::Duration,
};

use engine::client::OWN_SHELL;

use crate::{
    command::Command,
    error::{Error, Result},
    process::Output,
};

const MAX_FILE_BYTES: usize = 256 << 20;
/// The path may be a pipe, which could block for ever.
const TIMEOUT: Duration = Duration::from_secs(60);

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Entry {
    /// The name, without its folder.
    pub name: OsString,
    /// What it is: `file`, `folder` or `link`.
    pub kind: &'static str,
}

/// A shell script that works on one path. `$1` is the path, and `$2` the most bytes to read.
pub(crate) struct FileScript {
    /// What it does, for error messages.
    verb: &'static str,
    script: &'static str,
}

pub(crate) const READ: FileScript =
    FileScript { verb: "read", script: r#"exec head -c "$2" -- "$1""# };

pub(crate) const WRITE: FileScript =
    FileScript { verb: "write", script: r#"mkdir -p -- "$(dirname -- "$1")" && exec cat >"$1""# };

/// Prints each entry as a letter for its kind, its name and a NUL.
pub(crate) const LIST: FileScript = FileScript {
    verb: "list",
    script: r#"cd -- "$1" && for f in .* *; do
    if [ -L "$f" ]; then k=l; elif [ -d "$f" ]; then k=d; elif [ -e "$f" ]; then k=f; else continue; fi; printf '%s\0' "$k$f"; done"#,
};

impl FileScript {
    pub(crate) fn command(&self, path: &Path, input: Vec<u8>) -> Command {
        // A bare `-` would mean standard input, or the folder before.
        let path = Path::new(".").join(path);
        // One byte more than is kept shows that a file is too large.
        let bytes_to_read = (MAX_FILE_BYTES + 1).to_string();
        let mut arguments =
            Vec::from([OWN_SHELL, "-c", self.script, self.verb].map(OsString::from));
        arguments.push(path.into());
        arguments.push(bytes_to_read.into());
        Command::new(arguments).input(input).timeout(TIMEOUT).max_output(MAX_FILE_BYTES)
    }

    /// Returns what the command printed, or an error that says why it failed.
    pub(crate) fn result(&self, path: &Path, output: Output) -> Result<Vec<u8>> {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let reason = if output.truncated {
            "it is over 256 MiB"
        } else if output.is_success() {
            return Ok(output.stdout);
        } else if output.timed_out {
            "it took too long"
        } else {
            // A tool's message ends with the reason, as in "head: cannot open 'a': Is a directory".
            stderr.trim_end().rsplit(": ").next().unwrap_or_default()
        };
        let verb = self.verb;
        let path = path.display();
        Err(Error::new(format!("cannot {verb} {path} in the sandbox: {reason:.200}")))
    }
}

/// Parses what [`LIST`] printed, and sorts it by name.
pub(crate) fn parse_listing(listing: &[u8]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for record in listing.split(|byte| *byte == 0) {
        let Some((letter, name)) = record.split_first() else { continue };
        if name == b"." || name == b".." {
            continue;
        }
        let kind = match letter {
            b'd' => "folder",
            b'l' => "link",
            _ => "file",
        };
        entries.push(Entry { name: OsStr::from_bytes(name).into(), kind });
    }
    entries.sort();
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_sorted_and_leaves_out_the_dots() {
        let entries = parse_listing(b"d.\0d..\0lz\0f.a\n\xff\0dm\0");
        let found: Vec<_> =
            entries.iter().map(|entry| (entry.name.as_bytes(), entry.kind)).collect();
        assert_eq!(found, [(&b".a\n\xff"[..], "file"), (b"m", "folder"), (b"z", "link")]);
    }

    #[test]
    fn a_failure_is_explained_by_its_first_cause() {
        let failed = Output {
            status: 1,
            stdout: b"part".to_vec(),
            stderr: b"head: cannot open './a': Is a directory\n".to_vec(),
            truncated: false,
            timed_out: false,
            notes: Vec::new(),
        };
        for (output, reason) in [
            (Output { status: 0, truncated: true, ..failed.clone() }, "it is over 256 MiB"),
            (Output { timed_out: true, ..failed.clone() }, "it took too long"),
            (failed.clone(), "Is a directory"),
        ] {
            let error = READ.result("a".as_ref(), output).unwrap_err();
            assert_eq!(error.cause, format!("cannot read a in the sandbox: {reason}"));
        }
        assert_eq!(READ.result("a".as_ref(), Output { status: 0, ..failed }).unwrap(), b"part");
    }
}
