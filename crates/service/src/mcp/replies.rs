//! Puts the tools' results into words for a model, within a bounded size.

use std::io::{self, BufRead, BufReader, Read};

use common::{
    bounded::BoundedBuffer,
    text::{escape, escape_path, shortened},
};
use sandbox::{Diff, Entry};

use crate::handles::{BufferedProcess, ProcessReport, Table};

/// How much output or content one reply holds.
pub const MAX_REPLY_BYTES: usize = 30_000;
/// How far into a file a line is looked for. A device can be endless.
const MAX_SEARCHED_BYTES: u64 = 1 << 30;
const MAX_TITLE_CHARACTERS: usize = 200;

/// Returns bytes as text, without their middle if there are too many.
fn shorten(bytes: &[u8]) -> String {
    let mut kept = BoundedBuffer::new(MAX_REPLY_BYTES);
    kept.push(bytes);
    String::from_utf8_lossy(&kept.take()).into_owned()
}

/// Returns a process's new output, followed by its state in square brackets.
pub fn for_process(report: &ProcessReport) -> String {
    let mut text = String::from_utf8_lossy(&report.output).into_owned();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let Some(end) = &report.end else { return text + "[still running]" };
    text += &String::from_utf8_lossy(&end.stderr);
    for note in &end.notes {
        text += &format!("[{note}]\n");
    }
    if end.timed_out {
        text + "[killed: it ran out of time]"
    } else {
        text + &format!("[exit status {}]", end.status)
    }
}

/// Returns some of a file's lines, from `first_line` on, which counts from 1. If they do not all
/// fit, it says where to go on. The file is read only as far as that needs.
pub fn for_file(
    content: impl Read,
    first_line: Option<usize>,
    max_lines: Option<usize>,
) -> io::Result<String> {
    let mut content = BufReader::with_capacity(64 << 10, content.take(MAX_SEARCHED_BYTES));
    let skipped = first_line.unwrap_or(1).saturating_sub(1);
    let mut reply = String::new();
    for index in 0..skipped.saturating_add(max_lines.unwrap_or(usize::MAX)) {
        if content.fill_buf()?.is_empty() {
            break;
        }
        if index < skipped {
            content.skip_until(b'\n')?;
            continue;
        }
        let line = read_line(&mut content)?;
        if !reply.is_empty() && reply.len() + line.len() > MAX_REPLY_BYTES {
            return Ok(format!("{reply}[it goes on at line {}]", index + 1));
        }
        reply += &line;
    }
    if content.get_ref().limit() == 0 {
        reply += "[only the first GiB is read; use `run` for the rest]";
    }
    Ok(reply)
}

/// Reads a line of any length, without its middle if it is too long.
fn read_line(content: &mut impl BufRead) -> io::Result<String> {
    let mut line = BoundedBuffer::new(MAX_REPLY_BYTES);
    let mut part = Vec::new();
    while !part.ends_with(b"\n") {
        part.clear();
        if content.take(MAX_REPLY_BYTES as u64).read_until(b'\n', &mut part)? == 0 {
            break;
        }
        line.push(&part);
    }
    Ok(String::from_utf8_lossy(&line.take()).into_owned())
}

/// Describes a file, folder or link in one line.
pub fn for_entry(entry: &Entry) -> String {
    let Entry { kind, size, mode, .. } = entry;
    let age = entry.modified.elapsed().unwrap_or_default().as_secs();
    let target = entry.target.as_ref().map(|target| format!(" to {}", escape_path(target)));
    let target = target.unwrap_or_default();
    format!("{kind}{target}, {size} bytes, mode {mode:o}, changed {age} seconds ago")
}

/// Returns a line for each background process.
pub fn for_processes(processes: &Table<BufferedProcess>) -> String {
    let mut text = String::new();
    for (handle, process) in processes.entries() {
        let state =
            process.status().map_or("running".into(), |status| format!("exit status {status}"));
        text += &format!(
            "{handle} [{state}] {}\n",
            shortened(&escape(&process.title), MAX_TITLE_CHARACTERS)
        );
    }
    if text.is_empty() { "No processes.".into() } else { text }
}

/// Returns a line for each entry of a folder.
pub fn for_folder(entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        let suffix = match entry.kind {
            "folder" => "/",
            "link" => "@",
            _ => "",
        };
        text += &format!("{}{suffix}\n", escape_path(&entry.name));
    }
    shorten(text.as_bytes())
}

/// Returns a list of the changed files and new commits, and then the patch.
pub fn for_diff(diff: &Diff) -> String {
    let mut list = String::new();
    for change in &diff.changes {
        list += &format!("{} {}", change.status, escape_path(&change.path));
        for flag in &change.flags {
            list += &format!(" [flagged: {flag}]");
        }
        list.push('\n');
    }
    for subject in &diff.commits {
        list += &format!("commit: {subject}\n");
    }
    if list.is_empty() {
        return "No changes.".into();
    }
    shorten(&[list.as_bytes(), &diff.patch].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn for_file(content: &[u8], first_line: Option<usize>, max_lines: Option<usize>) -> String {
        super::for_file(content, first_line, max_lines).unwrap()
    }

    #[test]
    fn a_range_of_lines_is_counted_from_one() {
        let content = b"a\nb\nc";
        assert_eq!(for_file(content, None, None), "a\nb\nc");
        assert_eq!(for_file(content, Some(0), Some(1)), "a\n");
        assert_eq!(for_file(content, Some(2), Some(1)), "b\n");
        assert_eq!(for_file(content, Some(9), None), "");
    }

    #[test]
    fn a_long_file_is_cut_between_lines_and_says_where_it_goes_on() {
        let line = format!("{}\n", "x".repeat(MAX_REPLY_BYTES / 3 - 1));
        let reply = for_file(line.repeat(9).as_bytes(), Some(2), None);
        assert_eq!(reply, line.repeat(3) + "[it goes on at line 5]");
    }

    #[test]
    fn a_process_s_state_is_on_a_line_of_its_own() {
        let running =
            |output: &str| for_process(&ProcessReport { output: output.into(), end: None });
        assert_eq!(running(""), "[still running]");
        assert_eq!(running("up"), "up\n[still running]");
        assert_eq!(running("up\n"), "up\n[still running]");
    }
}
