//! Says what an apply, an export or a sync did, and what it left undone.

use std::path::{Path, PathBuf};

use common::text::count;
use engine::{
    ops::{Applied, Synced},
    store::Name,
};
use workspace::{BrokenLink, Conflict, SkipReason};

use crate::output::Message;

/// A project that was copied with `cp -l` has a hard link for every file.
const MAX_LISTED_LINKS: usize = 5;

/// Describes an apply from the sandbox `name`.
pub fn for_apply(applied: &Applied, name: &Name) -> Vec<Message> {
    if !applied.conflicts.is_empty() {
        return for_conflicts(&applied.conflicts, "applied");
    }
    let changes = count(applied.applied, "change");
    let headline = format!("applied {changes}; sandbox {name} {}", sandbox_fate(applied));

    let mut details = Vec::new();
    if applied.kept_for_checkpoints {
        details
            .push(format!("it has checkpoints; `cofferdam discard -s {name}` removes it and them"));
    }
    let companion = "also applied, because it belongs with a file that you named";
    details.extend(path_lines(companion, &applied.companions));
    details.extend(path_lines("merged with your changes", &applied.merged));
    details.extend(path_lines("has conflict markers", &applied.marked));
    for (path, key) in &applied.lost_secrets {
        details.push(format!(
            "the real value of {key} is no longer in {}; `cofferdam undo` brings it back",
            path.display()
        ));
    }
    details.extend(broken_link_lines(&applied.broken_links));
    details.extend(commit_lines(applied));
    details.extend(left_behind_lines(applied));
    if has_flagged(applied) {
        details.push(format!(
            "hint: read what is flagged, then run `cofferdam apply -s {name} FILE`, \
             or give --flagged for all of it"
        ));
    }
    with_details(Message::Note(headline), details)
}

/// Describes an export that wrote `files` files to `folder`.
pub fn for_export(exported: &Applied, files: usize, folder: &Path) -> Vec<Message> {
    let headline = format!("wrote {} to {}", count(files, "file"), folder.display());
    let mut details = left_behind_lines(exported);
    if has_flagged(exported) {
        details.push("hint: to export the flagged files too, give --flagged".to_owned());
    }
    with_details(Message::Note(headline), details)
}

/// Describes a sync into the sandbox `name`.
pub fn for_sync(synced: &Synced, name: &Name) -> Vec<Message> {
    if !synced.conflicts.is_empty() {
        return for_conflicts(&synced.conflicts, "synced");
    }
    let changes = count(synced.changes, "change");
    let commits = if synced.has_commits { " and the host's commits" } else { "" };
    let headline = format!("brought {changes}{commits} into sandbox {name}");
    let mut details = path_lines("has conflict markers", &synced.marked);
    details.extend(synced.notices.iter().cloned());
    with_details(Message::Note(headline), details)
}

/// Says that conflicts stopped an operation. `verb` is its past participle, such as "applied".
fn for_conflicts(conflicts: &[Conflict], verb: &str) -> Vec<Message> {
    let headline = format!("nothing was {verb}, because of {}", count(conflicts.len(), "conflict"));
    let mut details: Vec<_> = conflicts
        .iter()
        .map(|conflict| format!("{}: {}", conflict.path.display(), conflict.reason))
        .collect();
    details
        .push("hint: --markers writes both sides into text files, for you to resolve".to_owned());
    with_details(Message::Warning(headline), details)
}

/// Says whether the sandbox is still there after an apply, and why.
fn sandbox_fate(applied: &Applied) -> &'static str {
    let has_changes_left = !applied.held.is_empty()
        || !applied.held_in_commits.is_empty()
        || !applied.refused.is_empty()
        || !applied.ignored_by_sandbox.is_empty()
        || !applied.edited_secret_files.is_empty();
    if applied.removed {
        "is removed"
    } else if applied.kept_for_checkpoints {
        // The next line gives the reason.
        "is kept"
    } else if has_changes_left {
        "is kept, because it still has changes"
    } else {
        "is kept, because it is running or has other changes"
    }
}

fn broken_link_lines(links: &[BrokenLink]) -> Vec<String> {
    let mut lines = Vec::new();
    for BrokenLink { path, other_name } in links.iter().take(MAX_LISTED_LINKS) {
        let other = match other_name {
            Some(name) => name.display().to_string(),
            None => "a file elsewhere".to_owned(),
        };
        lines.push(format!(
            "{} was a hard link to {other}, and is now a separate file; the change is only in the first",
            path.display()
        ));
    }
    if links.len() > MAX_LISTED_LINKS {
        let rest = count(links.len() - MAX_LISTED_LINKS, "more hard link");
        lines.push(format!("likewise broken: {rest}"));
    }
    lines
}

/// Says where the commits of each repository went, or why they were refused.
fn commit_lines(applied: &Applied) -> Vec<String> {
    let mut lines: Vec<_> =
        applied.arrivals.iter().flat_map(|arrival| arrival.lines.iter().cloned()).collect();
    for (worktree, reason) in &applied.refused {
        // The project's own repository has an empty path.
        if worktree.file_name().is_some() {
            lines.push(format!("commits refused in {}: {reason}", worktree.display()));
        } else {
            lines.push(format!("commits refused: {reason}"));
        }
    }
    lines
}

/// Lists what stays in the sandbox, because it is ignored or was held back.
fn left_behind_lines(applied: &Applied) -> Vec<String> {
    let mut lines = Vec::new();
    // The files with secrets count as ignored too, but each gets a line of its own.
    let unnamed = applied.ignored.saturating_sub(applied.edited_secret_files.len());
    if unnamed > 0 {
        lines.push(format!("left behind: {} that git ignores", count(unnamed, "change")));
    }
    let by_sandbox = "left behind, ignored by the sandbox's own rules";
    lines.extend(path_lines(by_sandbox, &applied.ignored_by_sandbox));
    let until_named = "left behind until you name it, because git ignores it";
    lines.extend(path_lines(until_named, &applied.edited_secret_files));
    for held in &applied.held {
        lines.push(format!("held back: {}: {}", held.path.display(), held.explanation));
    }
    for (path, reason) in &applied.held_in_commits {
        lines.push(format!("held back, in a commit: {}: {reason}", path.display()));
    }
    lines
}

/// Says whether anything was held back for a risk flag, which the user can accept.
fn has_flagged(applied: &Applied) -> bool {
    applied.held.iter().any(|held| held.reason == SkipReason::Flagged)
        || !applied.held_in_commits.is_empty()
}

fn path_lines(label: &str, paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| format!("{label}: {}", path.display())).collect()
}

fn with_details(headline: Message, details: Vec<String>) -> Vec<Message> {
    let mut messages = vec![headline];
    messages.extend(details.into_iter().map(Message::Detail));
    messages
}

#[cfg(test)]
mod tests {
    use engine::ops::HeldChange;

    use super::*;
    use crate::output::testing::transcript;

    fn lines(applied: &Applied) -> Vec<String> {
        transcript(&for_apply(applied, &"work".parse().unwrap()))
    }

    fn holding(reason: SkipReason) -> Applied {
        let held = HeldChange { path: ".envrc".into(), reason, explanation: "why".into() };
        Applied { applied: 1, held: vec![held], ..Applied::default() }
    }

    #[test]
    fn a_whole_apply_takes_one_line() {
        let applied = Applied { applied: 2, removed: true, ..Applied::default() };
        assert_eq!(lines(&applied), ["applied 2 changes; sandbox work is removed"]);
    }

    #[test]
    fn only_a_flagged_file_gets_the_command_that_accepts_it() {
        let held = [
            "applied 1 change; sandbox work is kept, because it still has changes",
            "  held back: .envrc: why",
        ];
        assert_eq!(lines(&holding(SkipReason::Hidden)), held);
        let hint = "  hint: read what is flagged, then run `cofferdam apply -s work FILE`, \
                    or give --flagged for all of it";
        assert_eq!(lines(&holding(SkipReason::Flagged)), [held[0], held[1], hint]);
    }

    #[test]
    fn an_export_offers_only_its_own_option() {
        let messages = for_export(&holding(SkipReason::Flagged), 1, Path::new("out"));
        assert_eq!(
            transcript(&messages),
            [
                "wrote 1 file to out",
                "  held back: .envrc: why",
                "  hint: to export the flagged files too, give --flagged"
            ]
        );
    }

    #[test]
    fn an_ignored_file_that_is_named_is_not_counted_as_well() {
        let applied =
            Applied { ignored: 3, edited_secret_files: vec![".env".into()], ..Applied::default() };
        assert_eq!(
            lines(&applied)[1..],
            [
                "  left behind: 2 changes that git ignores",
                "  left behind until you name it, because git ignores it: .env"
            ]
        );
    }

    #[test]
    fn conflicts_are_all_that_is_reported() {
        let conflict = Conflict { path: "README".into(), reason: "both changed it".into() };
        let lines = lines(&Applied { conflicts: vec![conflict], ..holding(SkipReason::Flagged) });
        assert_eq!(
            lines[..2],
            ["WARNING nothing was applied, because of 1 conflict", "  README: both changed it"]
        );
        assert_eq!(lines.len(), 3);
    }
}
