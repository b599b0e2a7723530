//! Finds the files, programs and ports that a command's output names. The output is untrusted, so a
//! clue is only a reason to look.

use std::collections::BTreeSet;

/// How programs say that a file is not there. Each is in lower case.
const MISSING_PHRASES: [&str; 12] = [
    "no such file",
    "not found",
    "enoent",
    "not exist",
    "cannot find",
    "can't find",
    "could not find",
    "cannot open",
    "can't open",
    "could not open",
    "cannot access",
    "cannot connect",
];
/// How they say that a file cannot be written.
const READ_ONLY_PHRASES: [&str; 2] = ["read-only file system", "erofs"];
/// Words that show that something was being started.
const LAUNCH_WORDS: [&str; 5] = ["exec", "spawn", "env:", "make:", "run program"];
/// What the `sudo` of a sandbox says where it is turned off.
const SUDO_IS_OFF: &str = "was started without --sudo";
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];
const SEPARATORS: &str = "()[]{}<>,;=|&";

/// What the line that names a path says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Complaint {
    ReadOnly,
    Missing,
    /// Nothing that is understood. The message may be in another language.
    Unknown,
}

/// Something that a command may have failed to get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Clue {
    /// `sudo` was called, and is turned off.
    Sudo,
    /// A name that a shell did not find on `PATH`.
    Program(String),
    /// A name that was missing while something was being started. It may be a file's.
    LikelyProgram(String),
    /// A port of the loopback, at which a connection failed.
    Port(u16),
    /// Any word at all, since each might be a path.
    Word(Complaint, String),
}

/// Returns the clues in a command's output, strongest first.
pub(crate) fn find(output: &[u8]) -> BTreeSet<Clue> {
    let plain = anstream::adapter::strip_bytes(output).into_vec();
    let text = String::from_utf8_lossy(&plain);
    let mentions_launch = LAUNCH_WORDS.iter().any(|word| text.contains(word));
    let mut clues = BTreeSet::new();
    if text.contains(SUDO_IS_OFF) {
        clues.insert(Clue::Sudo);
    }
    for line in text.split(['\n', '\r']) {
        let complaint = complaint_in(line);
        clues.extend(words_of(line).map(|word| Clue::Word(complaint, word.to_owned())));
        clues.extend(refused_port(line).map(Clue::Port));
        if let Some(name) = program_that_a_shell_missed(line) {
            clues.insert(Clue::Program(name.to_owned()));
        } else if mentions_launch && let Some(name) = missing_plain_name(line) {
            clues.insert(Clue::LikelyProgram(name.to_owned()));
        }
    }
    clues
}

/// Returns the clues for a name that someone has asked about.
pub(crate) fn for_name(name: &str) -> Vec<Clue> {
    let mut clues = vec![Clue::Word(Complaint::Missing, name.to_owned())];
    if is_program_name(name) && !name.contains('.') {
        clues.push(Clue::LikelyProgram(name.to_owned()));
    }
    clues
}

fn complaint_in(line: &str) -> Complaint {
    let line = line.to_lowercase();
    if READ_ONLY_PHRASES.iter().any(|phrase| line.contains(phrase)) {
        Complaint::ReadOnly
    } else if MISSING_PHRASES.iter().any(|phrase| line.contains(phrase)) {
        Complaint::Missing
    } else {
        Complaint::Unknown
    }
}

/// Lists a line's words. A path may hold spaces, so whatever is in quotes or between two colons
/// counts as a word too.
fn words_of(line: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |c: char| c.is_whitespace() || QUOTES.contains(&c) || SEPARATORS.contains(c);
    let quoted = line.split(QUOTES).skip(1).step_by(2);
    let fields = line.split(": ").skip(1);
    let spaced = quoted.chain(fields).filter(|text| text.starts_with('/') && text.contains(' '));
    let spaced = spaced.filter(|text| !text.contains(QUOTES) && !text.ends_with('.'));
    line.split(is_boundary).chain(spaced).filter_map(as_path)
}

/// Takes the scheme off `unix:///path`, and the position or punctuation off `path:12:`.
fn as_path(word: &str) -> Option<&str> {
    let word = word.strip_prefix("unix://").or(word.strip_prefix("file://")).unwrap_or(word);
    let path = word.split(':').next()?.trim_end_matches(['.', '?', '!']);
    (!path.is_empty()).then_some(path)
}

/// Reads `sh: 1: NAME: not found`, `bash: NAME: command not found` or `zsh: command not found: NAME`.
fn program_that_a_shell_missed(line: &str) -> Option<&str> {
    let fields: Vec<_> = line.trim_end().split(": ").collect();
    let name = match fields[..] {
        [_, .., name, "not found"] | [.., name, "command not found"] => name,
        [.., "command not found", name] => name,
        _ => return None,
    };
    is_program_name(name).then_some(name)
}

/// Returns the name beside a complaint such as `spawn NAME ENOENT` or `No such file: 'NAME'`.
fn missing_plain_name(line: &str) -> Option<&str> {
    if complaint_in(line) != Complaint::Missing {
        return None;
    }
    let quoted = line.split(QUOTES).nth(1);
    let before_code = line.split_once(" ENOENT").and_then(|(start, _)| start.rsplit(' ').next());
    let before_text = line.split_once(": No such").and_then(|(start, _)| start.rsplit(' ').next());
    let name = quoted.or(before_code).or(before_text)?;
    (is_program_name(name) && !name.contains('.')).then_some(name)
}

fn is_program_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.contains(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
}

/// Reads the port from a line such as `connect ECONNREFUSED 127.0.0.1:5432`, or `Failed to connect
/// to localhost port 80`.
fn refused_port(line: &str) -> Option<u16> {
    let line = line.to_lowercase();
    let has_failed =
        ["refused", "failed", "error", "not connect"].iter().any(|word| line.contains(word));
    if !has_failed || !line.contains("conn") {
        return None;
    }
    LOOPBACK_NAMES.iter().find_map(|name| {
        let (_, after_name) = line.rsplit_once(name)?;
        let after_colon = after_name.trim_start_matches(']').strip_prefix(':');
        let after_word = after_name.split_once("port").map(|(_, rest)| rest);
        let number = after_colon.or(after_word)?.trim_start_matches([' ', '=']);
        number.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_but_words(text: &str) -> Vec<Clue> {
        find(text.as_bytes()).into_iter().filter(|clue| !matches!(clue, Clue::Word(..))).collect()
    }

    #[test]
    fn a_path_is_found_in_the_messages_of_common_programs() {
        use Complaint::{Missing, ReadOnly, Unknown};
        for (line, complaint, path) in [
            ("cat: /data/a.csv: No such file or directory", Missing, "/data/a.csv"),
            ("cat: /data/my notes: No such file or directory", Missing, "/data/my notes"),
            ("FileNotFoundError: [Errno 2] No such file or directory: '/a b/c'", Missing, "/a b/c"),
            ("ls: cannot access ‘../lib’: No such file or directory", Missing, "../lib"),
            ("\x1b[31merror\x1b[0m: ENOENT, open '\x1b[1m~/.rc\x1b[0m'\r", Missing, "~/.rc"),
            (
                "Cannot connect to the daemon at unix:///run/d.sock. Is it up?",
                Missing,
                "/run/d.sock",
            ),
            ("touch: cannot touch '/usr/x': Read-only file system", ReadOnly, "/usr/x"),
            ("cat: /home/u/a: Datei oder Verzeichnis nicht gefunden", Unknown, "/home/u/a"),
            ("tool --config=/etc/tool.toml:12:3", Unknown, "/etc/tool.toml"),
        ] {
            assert!(find(line.as_bytes()).contains(&Clue::Word(complaint, path.into())), "{line}");
        }
    }

    #[test]
    fn a_program_is_found_in_the_messages_of_shells_and_runtimes() {
        for line in [
            "sh: 1: tool: not found",
            "bash: line 2: tool: command not found",
            "zsh:1: command not found: tool",
        ] {
            assert_eq!(all_but_words(line), [Clue::Program("tool".into())], "{line}");
        }
        for text in [
            "Error: spawn tool ENOENT",
            "/usr/bin/env: ‘tool’: No such file or directory",
            "make: tool: No such file or directory",
            "exec: \"tool\": executable file not found in $PATH",
            "  in _execute_child\nFileNotFoundError: [Errno 2] No such file or directory: 'tool'",
        ] {
            assert_eq!(all_but_words(text), [Clue::LikelyProgram("tool".into())], "{text}");
        }
    }

    #[test]
    fn a_port_is_found_where_a_connection_to_the_loopback_failed() {
        for line in [
            "Error: connect ECONNREFUSED 127.0.0.1:5432",
            "dial tcp [::1]:5432: connect: connection refused",
            "curl: (7) Failed to connect to localhost port 5432 after 0 ms",
            "psql: error: connection to server at \"localhost\" (127.0.0.1), port 5432 failed",
            "ConnectionError: HTTPConnectionPool(host='localhost', port=5432): Max retries",
        ] {
            assert_eq!(all_but_words(line), [Clue::Port(5432)], "{line}");
        }
    }

    #[test]
    fn ordinary_failures_name_no_program_and_no_port() {
        for text in [
            "error: not found",
            "GET /users: 404: not found",
            "cat: README: No such file or directory",
            "Listening for connections on localhost:3000",
            "connect to db.test:5432 refused",
            "exec failed\nNo such file or directory: 'config.json'",
        ] {
            assert_eq!(all_but_words(text), [], "{text}");
        }
    }
}
