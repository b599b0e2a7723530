//! Parses the command line of `sudo`.

use std::{
    collections::VecDeque,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use common::{Error, Result, env::Environment};

use super::request::split_assignment;
use crate::shims::DIRECT_OPTION;

pub(super) const USAGE: &str = "\
usage: sudo [-bEHn] [-u USER] [-g GROUP] [-D FOLDER] [-i | -s] [NAME=VALUE]... [COMMAND]...
       sudo -l | -v | -k | -V
Runs a command as a pretended root, on this cofferdam sandbox's private copy of the system.";

/// What `sudo` is asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Task {
    #[default]
    Run,
    /// Say what may be run.
    List,
    Help,
    Version,
    /// Check or forget a password, of which there is none.
    Nothing,
}

/// The shell that runs the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shell {
    /// The one that the caller's `SHELL` names.
    Callers,
    /// The target user's own, as at a login.
    Login,
}

/// A command line of `sudo`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub task: Task,
    pub user: Option<String>,
    pub group: Option<String>,
    pub shell: Option<Shell>,
    pub folder: Option<PathBuf>,
    /// `-E`: `HOME` stays the caller's, unless `sets_home`.
    pub keeps_environment: bool,
    pub sets_home: bool,
    pub is_in_background: bool,
    /// The command is run as a container engine would: `PATH` stays, and nothing tells of `sudo`.
    pub is_direct: bool,
    pub assignments: Environment,
    pub command: Vec<OsString>,
}

/// Each long option, with the letter that means the same.
const LONG_OPTIONS: [(&str, u8); 22] = [
    ("askpass", b'A'),
    ("background", b'b'),
    ("bell", b'B'),
    ("chdir", b'D'),
    ("close-from", b'C'),
    ("edit", b'e'),
    ("group", b'g'),
    ("help", b'h'),
    ("list", b'l'),
    ("login", b'i'),
    ("no-update", b'N'),
    ("non-interactive", b'n'),
    ("preserve-env", b'E'),
    ("prompt", b'p'),
    ("remove-timestamp", b'K'),
    ("reset-timestamp", b'k'),
    ("set-home", b'H'),
    ("shell", b's'),
    ("stdin", b'S'),
    ("user", b'u'),
    ("validate", b'v'),
    ("version", b'V'),
];
const LETTERS_WITH_VALUE: &[u8] = b"CDgpu";

impl Options {
    pub(super) fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut parser = Parser { words: arguments.into(), ..Parser::default() };
        parser.read_options()?;
        let Parser { mut options, words, forgets_password } = parser;
        options.command = words.into();
        if options.task == Task::Run && options.command.is_empty() && options.shell.is_none() {
            if !forgets_password {
                return Err(Error::new("no command was given").hint(USAGE));
            }
            options.task = Task::Nothing;
        }
        Ok(options)
    }
}

#[derive(Default)]
struct Parser {
    /// What is still to be read.
    words: VecDeque<OsString>,
    options: Options,
    /// `-k` was given, which needs no command.
    forgets_password: bool,
}

impl Parser {
    /// Reads options and assignments, up to the command.
    fn read_options(&mut self) -> Result<()> {
        while let Some(word) = self.words.pop_front() {
            match word.as_bytes() {
                b"--" => break,
                _ if word == DIRECT_OPTION => self.options.is_direct = true,
                [b'-', b'-', name @ ..] => self.read_long_option(OsStr::from_bytes(name))?,
                [b'-', letters @ ..] if !letters.is_empty() => self.read_letters(letters)?,
                bytes => match split_assignment(&word) {
                    Some((name, value)) if !bytes.starts_with(b"/") => {
                        self.options.assignments.insert(name, value);
                    }
                    _ => {
                        self.words.push_front(word);
                        break;
                    }
                },
            }
        }
        Ok(())
    }

    fn read_long_option(&mut self, text: &OsStr) -> Result<()> {
        let (name, attached) = match split_assignment(text) {
            Some((name, value)) => (name, Some(value)),
            None => (text.to_owned(), None),
        };
        let found = LONG_OPTIONS.iter().find(|(known, _)| name == *known);
        let (_, letter) = found.ok_or_else(|| unsupported(&format!("--{}", name.display())))?;
        // This names variables to keep, and all are kept anyway.
        if *letter == b'E' && attached.is_some() {
            return Ok(());
        }
        self.apply(*letter, attached)
    }

    fn read_letters(&mut self, mut letters: &[u8]) -> Result<()> {
        while let [letter, rest @ ..] = letters {
            if LETTERS_WITH_VALUE.contains(letter) && !rest.is_empty() {
                return self.apply(*letter, Some(OsStr::from_bytes(rest).into()));
            }
            self.apply(*letter, None)?;
            letters = rest;
        }
        Ok(())
    }

    /// Applies one option. If it needs a value and none is `attached`, the next word is that.
    fn apply(&mut self, letter: u8, attached: Option<OsString>) -> Result<()> {
        let name = format!("-{}", letter.escape_ascii());
        let mut value = OsString::new();
        if LETTERS_WITH_VALUE.contains(&letter) {
            let is_missing = || Error::new(format!("{name} needs a value")).hint(USAGE);
            value = attached.or_else(|| self.words.pop_front()).ok_or_else(is_missing)?;
        }
        let options = &mut self.options;
        match letter {
            b'u' => options.user = Some(value.to_string_lossy().into_owned()),
            b'g' => options.group = Some(value.to_string_lossy().into_owned()),
            b'D' => options.folder = Some(value.into()),
            b'i' => options.shell = Some(Shell::Login),
            b's' => options.shell = Some(Shell::Callers),
            b'E' => options.keeps_environment = true,
            b'H' => options.sets_home = true,
            b'b' => options.is_in_background = true,
            b'l' => options.task = Task::List,
            b'h' => options.task = Task::Help,
            b'V' => options.task = Task::Version,
            b'v' | b'K' => options.task = Task::Nothing,
            b'k' => self.forgets_password = true,
            // These say how to ask for a password, or which descriptors to close. No password is
            // asked for, and only the standard streams are passed on.
            b'A' | b'B' | b'C' | b'N' | b'n' | b'p' | b'S' => {}
            b'e' => return Err(unsupported(&name).hint("run `sudo EDITOR FILE`")),
            _ => return Err(unsupported(&name)),
        }
        Ok(())
    }
}

fn unsupported(option: &str) -> Error {
    Error::new(format!("the option {option} is not supported in a cofferdam sandbox")).hint(USAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(line.split_whitespace().map(OsString::from).collect())
    }

    #[test]
    fn an_option_can_be_spelled_in_every_usual_way() {
        let expected = parse("-E -n -u pg -- id -u").unwrap();
        assert_eq!(expected.user.as_deref(), Some("pg"));
        assert_eq!(expected.command, ["id", "-u"]);
        for line in ["-Enupg id -u", "-nEu pg id -u", "--preserve-env --user=pg id -u"] {
            assert_eq!(parse(line).unwrap(), expected, "{line}");
        }
    }

    #[test]
    fn assignments_may_stand_among_the_options_and_end_at_the_command() {
        let options = parse("A=1 -H B=x=y env C=3").unwrap();
        let expected = [("A".into(), "1".into()), ("B".into(), "x=y".into())];
        assert_eq!(options.assignments, Environment::from(expected));
        assert_eq!(options.command, ["env", "C=3"]);
        assert_eq!(parse("/opt/a=b").unwrap().command, ["/opt/a=b"]);
    }

    #[test]
    fn only_some_options_need_no_command() {
        assert_eq!(parse("-k").unwrap().task, Task::Nothing);
        assert_eq!(parse("-k true").unwrap().task, Task::Run);
        assert_eq!(parse("-i").unwrap().shell, Some(Shell::Login));
        for (line, cause) in [
            ("-n", "no command"),
            ("-u", "-u needs a value"),
            ("-R / ls", "-R is not supported"),
            ("--role=x ls", "--role is not supported"),
        ] {
            assert!(parse(line).unwrap_err().cause.contains(cause), "{line}");
        }
    }
}
