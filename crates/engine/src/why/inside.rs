//! The questions that come from within a sandbox, and their answers.
//!
//! The `cofferdam` program there is a small shim. It sends its working folder and each of its
//! arguments, each followed by a zero byte, then one more zero byte, and then any output that it has
//! read. It gets back one byte with its exit status, and then the text to print.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use audit::Obstacle;
use serde_json::json;

use super::listing::list_obstacles;

/// How many files and programs one question may name.
const MAX_NAMES: usize = 100;
const SUCCESS_STATUS: u8 = 0;
const USAGE_STATUS: u8 = 125;
const USAGE: &str = "\
Inside a sandbox, cofferdam only says what the sandbox has denied or hidden:
  cofferdam why                   List what it has refused lately
  cofferdam why FILE PROGRAM...   Say why these are missing
  COMMAND 2>&1 | cofferdam why -  Check what a command's messages name
Add --json for JSON. Every other command is the user's to run, outside.
";

/// Returns the shim's path, if this process runs in a sandbox. On a host only root could put a file there.
pub fn shim_inside_sandbox() -> Option<PathBuf> {
    Some(PathBuf::from("/run/cofferdam-bin/cofferdam")).filter(|shim| shim.exists())
}

/// A sandbox's question about what has stood in its way. It is untrusted.
#[derive(Debug, PartialEq)]
pub(crate) struct InsideQuery {
    /// The folder against which relative paths are resolved.
    pub folder: PathBuf,
    /// The files and programs to ask about.
    pub names: Vec<String>,
    /// The end of a command's output.
    pub output: Vec<u8>,
    wants_json: bool,
}

impl InsideQuery {
    /// Reads what the shim has sent. If that is no question, the error is the reply to send.
    pub(crate) fn parse(message: &[u8]) -> Result<Self, Vec<u8>> {
        let usage = || reply(USAGE_STATUS, USAGE);
        let end = message.windows(2).position(|pair| pair == [0, 0]).ok_or_else(usage)?;
        let mut words = message[..end].split(|byte| *byte == 0);
        let folder = PathBuf::from(OsStr::from_bytes(words.next().unwrap_or_default()));
        let arguments: Vec<_> = words.map(String::from_utf8_lossy).collect();
        if arguments.iter().any(|word| word == "--help" || word == "-h") {
            return Err(reply(SUCCESS_STATUS, USAGE));
        }
        let (command, arguments) = arguments.split_first().ok_or_else(usage)?;
        if command != "why" || arguments.len() > MAX_NAMES {
            return Err(usage());
        }

        let output = message[end + 2..].to_vec();
        let mut query = Self { folder, names: Vec::new(), output, wants_json: false };
        for argument in arguments {
            match &**argument {
                "-" => {}
                "--json" => query.wants_json = true,
                option if option.starts_with('-') => return Err(usage()),
                name => query.names.push(name.to_owned()),
            }
        }
        Ok(query)
    }

    /// Returns the reply that tells of these obstacles.
    pub(crate) fn reply_with(&self, obstacles: &[Obstacle]) -> Vec<u8> {
        let text = if self.wants_json {
            format!("{:#}\n", json!({ "obstacles": obstacles }))
        } else if obstacles.is_empty() {
            "The sandbox has refused nothing lately, and knows of nothing that it hid.\n\
             To have a command's messages checked, run `COMMAND 2>&1 | cofferdam why -`.\n"
                .to_owned()
        } else {
            list_obstacles(obstacles) + "Only the user can allow these, from outside the sandbox.\n"
        };
        reply(SUCCESS_STATUS, &text)
    }
}

fn reply(status: u8, text: &str) -> Vec<u8> {
    [&[status], text.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_has_a_folder_names_and_output() {
        let expected = InsideQuery {
            folder: "/p".into(),
            names: vec!["tool".into()],
            output: b"a\0\0b".into(),
            wants_json: true,
        };
        assert_eq!(InsideQuery::parse(b"/p\0why\0-\0--json\0tool\0\0a\0\0b"), Ok(expected));
    }

    #[test]
    fn anything_else_gets_the_usage() {
        for message in
            ["", "GET / HTTP/1.1\r\n", "/p\0\0", "/p\0allow\0a.test\0\0", "/p\0why\0-s\0\0"]
        {
            assert_eq!(InsideQuery::parse(message.as_bytes()), Err(reply(USAGE_STATUS, USAGE)));
        }
        assert_eq!(InsideQuery::parse(b"/p\0why\0-h\0\0"), Err(reply(SUCCESS_STATUS, USAGE)));
    }
}
