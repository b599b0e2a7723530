//! The three-way merge of one text file.

use similar::TextMerge;

/// A merge has no deadline, so its size is capped.
const MOST_LINES: usize = 50_000;

pub(super) struct Merged {
    pub content: Vec<u8>,
    /// The content has conflict markers.
    pub conflicted: bool,
}

/// `labels` names the target's side and the incoming one.
pub(super) fn merge(
    base: &[u8],
    target: &[u8],
    incoming: &[u8],
    labels: [&str; 2],
) -> Option<Merged> {
    if [base, target, incoming]
        .iter()
        .any(|text| text.iter().filter(|byte| **byte == b'\n').count() > MOST_LINES)
    {
        return None;
    }
    let mut merge = TextMerge::from_lines(base, target, incoming);
    let mut content = Vec::new();
    merge.labels("base", labels[0], labels[1]).to_writer(&mut content).ok()?;
    Some(Merged { content, conflicted: merge.is_conflicted() })
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Each edit replaces up to two lines with up to two new ones, from a few that both sides share.
    fn edited(edits: &[(usize, usize, usize, usize)], final_newline: bool) -> String {
        let mut lines: Vec<_> = (0..24).map(|number| format!("line {number}\n")).collect();
        for (at, removed, added, flavour) in edits {
            let at = at % lines.len();
            let new = (0..*added).map(|number| format!("new {at} {flavour} {number}\n"));
            lines.splice(at..(at + removed).min(lines.len()), new);
        }
        let text = lines.concat();
        if final_newline { text } else { text.trim_end().to_owned() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, failure_persistence: None, ..Default::default() })]

        #[test]
        fn merges_agree_with_git(
            edits in [prop::collection::vec((0..24_usize, 0..3_usize, 0..3_usize, 0..2_usize), 0..4), prop::collection::vec((0..24_usize, 0..3_usize, 0..3_usize, 0..2_usize), 0..4)],
            endings in [prop::bool::weighted(0.9), prop::bool::weighted(0.9)],
        ) {
            let texts = [edited(&edits[0], endings[0]), edited(&[], true), edited(&edits[1], endings[1])];
            let folder = tempfile::tempdir().unwrap();
            ["a", "b", "c"].iter().zip(&texts).for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
            let git = Command::new("git").current_dir(&folder).args(["merge-file", "-p", "a", "b", "c"]).output().unwrap();
            let ours = merge(texts[1].as_bytes(), texts[0].as_bytes(), texts[2].as_bytes(), ["a", "c"]).unwrap();
            prop_assert_eq!(ours.conflicted, !git.status.success());
            prop_assert!(ours.conflicted || ours.content == git.stdout);
        }
    }
}
