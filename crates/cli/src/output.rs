//! Where words go. Reports go to standard output; all else goes, escaped, to standard error.

use std::{
    io::{self, IsTerminal, Write},
    time::SystemTime,
};

use common::{Context, Error, Result, text::escape};
use serde::Serialize;

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    let is =
        |name: &str, test: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| test(&value));
    stream.is_terminal()
        && !is("NO_COLOR", |value| !value.is_empty())
        && !is("TERM", |value| value == "dumb")
}

pub fn paint(text: &str, style: Style, colour: bool) -> String {
    if colour { format!("\x1b[{}m{text}\x1b[m", style as u8) } else { text.to_owned() }
}

fn say(style: Style, text: &str) {
    let name = paint("cofferdam:", style, wants_colour(&io::stderr()));
    let _ = io::stderr().write_all(format!("{name} {}\n", escape(text)).as_bytes());
}

pub fn note(text: impl AsRef<str>) {
    say(Style::Bold, text.as_ref());
}

pub fn warning(text: impl AsRef<str>) {
    say(Style::Yellow, text.as_ref());
}

pub fn alarm(text: impl AsRef<str>) {
    say(Style::Red, text.as_ref());
}

/// A further line of the last message.
pub fn detail(text: impl AsRef<str>) {
    let _ = io::stderr().write_all(format!("  {}\n", escape(text.as_ref())).as_bytes());
}

pub fn error(error: &Error) {
    say(Style::Red, &error.cause);
    if let Some(hint) = &error.hint {
        detail(format!("hint: {hint}"));
    }
}

/// `None` off a terminal, where nothing prompts.
pub fn confirm(question: &str) -> Option<bool> {
    (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| {
        let (_, mut answer) = (write!(io::stderr(), "{question} [y/N] "), String::new());
        io::stdin().read_line(&mut answer).is_ok()
            && ["y", "yes"].contains(&&*answer.trim().to_lowercase())
    })
}

/// A reader that stops early, such as `head`, is no failure.
pub fn finished(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write the output"),
    }
}

pub fn print(text: &str) -> Result<()> {
    finished(io::stdout().write_all(text.as_bytes()))
}

pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(spelled_out(&serde_json::to_string_pretty(value).cannot("write JSON")?) + "\n")
}

/// Characters that JSON allows raw, but that steer a terminal or hide text, are spelled out.
pub fn spelled_out(json: &str) -> String {
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c != '\n' && (c.is_control() || common::text::is_invisible(c)) {
            true => {
                safe.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
            }
            false => safe.push(c),
        }
    }
    safe
}

/// Rows of cells in aligned columns. The cells must be escaped already.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn age(since: SystemTime) -> String {
    match since.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
