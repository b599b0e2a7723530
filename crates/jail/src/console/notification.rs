//! Rewrites a command's desktop notifications, so that they carry plain, short text and nothing else.
//!
//! Terminals have three dialects for them: OSC 9, OSC 777 and OSC 99. Each can also do more, such as
//! start a program, load an icon from a file or type a reply. None of that passes.

use base64::{Engine, prelude::BASE64_STANDARD};
use common::text::is_invisible;

/// A longer title or body is cut short.
const MAX_TEXT_CHARS: usize = 256;
const MAX_ID_BYTES: usize = 36;
/// OSC 99 sends a notification in parts. No more than this many pass before the last.
const MAX_UNFINISHED_PARTS: usize = 4;

/// The state of one command's notifications.
#[derive(Default)]
pub(super) struct Notifications {
    unfinished_parts: usize,
}

impl Notifications {
    /// Returns the harmless arguments for the operating-system command `number`, or `None` if it is
    /// no notification.
    pub(super) fn rewrite(&mut self, number: &str, arguments: &str) -> Option<String> {
        match number {
            "9" => rewrite_message(arguments),
            "777" => arguments.strip_prefix("notify;").map(rewrite_title_and_body),
            "99" => self.rewrite_part(arguments),
            _ => None,
        }
    }

    /// The arguments are `KEY=VALUE:…;TEXT`. Only the keys for the id, the kind of text and whether
    /// more follows are kept.
    fn rewrite_part(&mut self, arguments: &str) -> Option<String> {
        let (metadata, payload) = arguments.split_once(';')?;
        let mut kept = Vec::new();
        let mut is_encoded = false;
        for entry in metadata.split(':') {
            match entry.split_once('=') {
                Some(("p", "title" | "body") | ("d", "0" | "1")) => kept.push(entry),
                Some(("i", id)) if is_plain_id(id) => kept.push(entry),
                // It is an icon, a button or a query.
                Some(("p", _)) => return None,
                Some(("e", "1")) => is_encoded = true,
                _ => {}
            }
        }
        if kept.len() > 3 {
            return None;
        }
        let mut text = payload.as_bytes().to_vec();
        if is_encoded {
            text = BASE64_STANDARD.decode(payload).ok()?;
        }

        if !kept.contains(&"d=0") {
            self.unfinished_parts = 0;
        } else if self.unfinished_parts < MAX_UNFINISHED_PARTS {
            self.unfinished_parts += 1;
        } else {
            return None;
        }
        Some(format!("{};{}", kept.join(":"), plain_text(&String::from_utf8_lossy(&text))))
    }
}

/// Some terminals take a leading number for a command of their own, such as one to start a program.
fn rewrite_message(message: &str) -> Option<String> {
    let message = plain_text(message);
    let after_number = message.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.is_empty() || after_number.starts_with(';') {
        return None;
    }
    if after_number.len() == message.len() {
        return Some(message);
    }
    Some(plain_text(&format!(" {message}")))
}

fn rewrite_title_and_body(arguments: &str) -> String {
    let (title, body) = arguments.split_once(';').unwrap_or((arguments, ""));
    format!("notify;{};{}", plain_text(title), plain_text(body))
}

fn is_plain_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// Returns the start of `text`, with nothing in it that a terminal or a desktop would interpret.
fn plain_text(text: &str) -> String {
    let harmless = |c: char| match c {
        // Desktops read links and images in a notification's markup.
        '<' => '‹',
        '>' => '›',
        c if c.is_control() => ' ',
        c => c,
    };
    text.chars().filter(|c| !is_invisible(*c)).map(harmless).take(MAX_TEXT_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(command: &str) -> Option<String> {
        let (number, arguments) = command.split_once(';').unwrap();
        let arguments = Notifications::default().rewrite(number, arguments)?;
        Some(format!("{number};{arguments}"))
    }

    #[test]
    fn plain_notifications_pass_as_they_are() {
        for command in
            ["9;Done; 3 files", "777;notify;Agent;naïve", "99;;Done", "99;i=7:d=0:p=body;Done"]
        {
            assert_eq!(rewritten(command).as_deref(), Some(command));
        }
    }

    #[test]
    fn all_but_the_text_is_taken_out() {
        for (command, expected) in [
            ("9;5 tests passed", "9; 5 tests passed"),
            ("9;<a href='x'>\u{202e}go\t", "9;‹a href='x'›go "),
            ("777;notify;Done", "777;notify;Done;"),
            ("99;i=$(x):a=report:c=1:n=aWNvbg==;Done", "99;;Done"),
            ("99;e=1:p=body;YRtdNTI=", "99;p=body;a ]52"),
        ] {
            assert_eq!(rewritten(command).as_deref(), Some(expected));
            assert_eq!(rewritten(expected).as_deref(), Some(expected));
        }
        assert_eq!(rewritten(&format!("9;{}", "é".repeat(999))).unwrap().chars().count(), 258);
    }

    #[test]
    fn other_uses_of_the_same_numbers_are_dropped() {
        for command in [
            "9;7;\"calc\"",
            "9;\u{200b}9;/tmp",
            "9;5",
            "777;preexec",
            "99;i=1:p=?;",
            "99;p=icon:e=1;eA==",
        ] {
            assert_eq!(rewritten(command), None, "{command}");
        }
    }

    #[test]
    fn a_notification_cannot_grow_without_end() {
        let mut notifications = Notifications::default();
        let passed = (0..100).filter_map(|_| notifications.rewrite("99", "d=0;more")).count();
        assert_eq!(passed, MAX_UNFINISHED_PARTS);
        assert!(notifications.rewrite("99", "d=1;end").is_some());
        assert!(notifications.rewrite("99", "d=0;next").is_some());
    }
}
