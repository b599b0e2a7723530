//! One change as lines of a patch, in git's format.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use common::{Context, Result};
use similar::{ChangeTag, TextDiff};

use crate::{Change, ChangeSet, Entry, Kind};

/// A larger file is summarised, never loaded.
pub(crate) const LARGEST_TEXT: u64 = 8 << 20;
const CONTEXT_LINES: usize = 3;
/// After this a diff is still right, only longer than it need be.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Header(String),
    Hunk(String),
    /// The text keeps its line ending, if it had one.
    Same(Vec<u8>),
    Removed(Vec<u8>),
    Added(Vec<u8>),
}

#[derive(Default)]
pub struct FileDiff {
    pub lines: Vec<Line>,
    pub added: usize,
    pub removed: usize,
    /// Binary or huge, so that its content is not shown.
    pub summarised: bool,
}

impl FileDiff {
    /// Empty for a folder, which a patch cannot express.
    pub fn of(change: &Change, set: &ChangeSet) -> Result<Self> {
        let file = |entry: Option<Entry>| entry.filter(|entry| !entry.is_folder());
        let mut diff = Self::default();
        match (file(change.old), file(change.new)) {
            (None, None) => Ok(()),
            // git writes a change of type as a removal and an addition.
            (Some(old), Some(new)) if old.kind != new.kind => diff
                .add(&change.path, Some(old), None, set)
                .and_then(|()| diff.add(&change.path, None, Some(new), set)),
            (old, new) => diff.add(&change.path, old, new, set),
        }
        .cannot_at("read the sandbox's", &change.path)?;
        Ok(diff)
    }

    fn add(
        &mut self,
        path: &Path,
        old: Option<Entry>,
        new: Option<Entry>,
        set: &ChangeSet,
    ) -> std::io::Result<()> {
        let (a, b) = (quote("a/", path), quote("b/", path));
        let mut header = vec![format!("diff --git {a} {b}")];
        match (old.map(git_mode), new.map(git_mode)) {
            (None, Some(mode)) => header.push(format!("new file mode {mode}")),
            (Some(mode), None) => header.push(format!("deleted file mode {mode}")),
            (Some(old), Some(new)) if old != new => {
                header.extend([format!("old mode {old}"), format!("new mode {new}")])
            }
            _ => {}
        }
        let before =
            old.map_or(Ok(Some(Vec::new())), |_| set.old_content(path)?.load(LARGEST_TEXT))?;
        let after =
            new.map_or(Ok(Some(Vec::new())), |_| set.new_content(path)?.load(LARGEST_TEXT))?;
        let (a, b) = (old.map_or("/dev/null".into(), |_| a), new.map_or("/dev/null".into(), |_| b));
        let text = |bytes: Option<Vec<u8>>| bytes.filter(|bytes| !bytes.contains(&0));
        let same = before.is_some() && before == after;
        let texts = text(before).zip(text(after));
        match &texts {
            _ if same && header.len() == 1 => return Ok(()),
            _ if same => {}
            // A tab ends a name with spaces in it.
            Some(_) => header.extend([("---", a), ("+++", b)].map(|(mark, name)| {
                format!("{mark} {name}{}", if name.contains(' ') { "\t" } else { "" })
            })),
            None => {
                self.summarised = true;
                header.push(format!("Binary files {a} and {b} differ"));
            }
        }
        self.lines.extend(header.into_iter().map(Line::Header));
        if let Some((before, after)) = texts {
            self.add_hunks(&before, &after);
        }
        Ok(())
    }

    fn add_hunks(&mut self, before: &[u8], after: &[u8]) {
        // Split by hand: for git, a lone carriage return does not end a line.
        let lines = |text| <[u8]>::split_inclusive(text, |byte| *byte == b'\n').collect::<Vec<_>>();
        let (before, after) = (lines(before), lines(after));
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&before, &after);
        for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
            self.lines.push(Line::Hunk(hunk.header().to_string()));
            for change in hunk.iter_changes() {
                let text = change.value().to_vec();
                self.added += usize::from(change.tag() == ChangeTag::Insert);
                self.removed += usize::from(change.tag() == ChangeTag::Delete);
                self.lines.push(match change.tag() {
                    ChangeTag::Equal => Line::Same(text),
                    ChangeTag::Delete => Line::Removed(text),
                    ChangeTag::Insert => Line::Added(text),
                });
            }
        }
    }
}

fn git_mode(entry: Entry) -> &'static str {
    match entry.kind {
        Kind::Link => "120000",
        _ if entry.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

/// As git quotes a path: the result is printable ASCII.
fn quote(prefix: &str, path: &Path) -> String {
    let spell = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let spelled: String = path.as_os_str().as_bytes().iter().map(spell).collect();
    if spelled.contains('\\') {
        format!("\"{prefix}{spelled}\"")
    } else {
        format!("{prefix}{spelled}")
    }
}
