//! Says what `export --follow` is doing.

use std::path::{Path, PathBuf};

use common::text::count;
use engine::{ops::FollowReport, store::Name};

use crate::output::Message;

/// No more paths of one kind are listed for one update.
const MAX_LISTED: usize = 10;

/// Describes the first update.
pub fn for_start(
    report: &FollowReport,
    name: &Name,
    folder: &Path,
    other_projects: &[PathBuf],
) -> Vec<Message> {
    let headline = format!("{} now follows sandbox {name}; Ctrl-C stops that", folder.display());
    let mut messages = vec![Message::Note(headline)];
    messages.extend(details(report, folder));
    for project in other_projects {
        let project = project.display();
        messages.push(Message::Detail(format!(
            "to follow {project} too, run the command there as well"
        )));
    }
    let hint = format!("hint: `cofferdam review -s {name}` brings its work into your project");
    messages.push(Message::Detail(hint));
    messages
}

/// Describes a later update. One that brought nothing new gets no message.
pub fn for_update(report: &FollowReport, folder: &Path) -> Vec<Message> {
    let mut messages = details(report, folder);
    if report.changed > 0 {
        messages.insert(0, Message::Note(format!("updated {}", count(report.changed, "file"))));
    } else if !messages.is_empty() {
        messages.insert(0, Message::Note("the sandbox's new changes stay out".to_owned()));
    }
    messages
}

/// Says that there is nothing left to follow.
pub fn for_end(name: &Name, folder: &Path) -> Vec<Message> {
    let folder = folder.display();
    vec![
        Message::Note(format!("sandbox {name} has been removed; {folder} stays as it is")),
        Message::Detail("hint: `cofferdam export --follow` can use that folder again".to_owned()),
    ]
}

fn details(report: &FollowReport, folder: &Path) -> Vec<Message> {
    let held = report.held.iter();
    let mut lines = shortened(
        held.map(|held| format!("held back: {}: {}", held.path.display(), held.explanation)),
    );
    lines.extend(shortened(report.edited.iter().map(|path| {
        format!("not updated until you remove it, because you changed it: {}", path.display())
    })));
    for (path, aside) in &report.set_aside {
        lines.push(format!(
            "{} is now held back, so your edit of it was moved to {}",
            path.display(),
            folder.join(aside).display()
        ));
    }
    lines.into_iter().map(Message::Detail).collect()
}

fn shortened(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let left_out = lines.len().saturating_sub(MAX_LISTED);
    let mut shown: Vec<_> = lines.take(MAX_LISTED).collect();
    if left_out > 0 {
        shown.push(format!("and {left_out} more"));
    }
    shown
}
