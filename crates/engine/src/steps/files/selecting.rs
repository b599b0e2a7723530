//! Lists what the sources of a `COPY` take from a tree, by Docker's rules.

use std::path::{Path, PathBuf};

use common::{Context, Error, ErrorKind, Result};
use dockerfile::{IgnoreRules, Selection, is_pattern};

use super::listing::{Listing, Skip};
use crate::host::source_tree::SourceTree;

/// Lists what a selection takes from a tree, apart from what is `ignored`. A source with no wildcard
/// must exist, or the error is of the kind [`ErrorKind::NotFound`].
pub(in crate::steps) fn select(
    tree: &SourceTree,
    selection: &Selection,
    ignored: &IgnoreRules,
) -> Result<Listing> {
    let excluded = IgnoreRules::from_patterns(selection.excluded.iter().map(String::as_str));
    let mut listing = Listing::default();
    for source in &selection.sources {
        let mut is_found = is_pattern(source);
        for path in tree.expand(source.as_ref()).cannot_at("read", source)? {
            let Some(real) = tree.resolve(&path).cannot_at("read", &path)? else { continue };
            // A link that is left out leads nowhere.
            if real != path && ignored.ignores(&path) {
                continue;
            }
            let is_folder = tree.is_folder(&real).cannot_at("read", &path)?;
            let name = match path.file_name() {
                _ if selection.keeps_parents => kept_parents(source, &path),
                Some(name) if !is_folder => name.into(),
                _ => PathBuf::new(),
            };
            let skip = |path: &Path| {
                let within =
                    if is_folder { path.strip_prefix(&real).unwrap_or(path) } else { &name };
                skipped(ignored, path).or_else(|| skipped(&excluded, within))
            };
            let count_before = listing.items.len();
            listing.add(tree, &real, &name, &skip).cannot_at("read", &path)?;
            is_found |= listing.items.len() > count_before || !ignored.ignores(&real);
        }
        if !is_found {
            return Err(Error::new(format!("there is no {source} to copy"))
                .hint("check the spelling of that path")
                .with_kind(ErrorKind::NotFound));
        }
    }
    Ok(listing)
}

fn skipped(rules: &IgnoreRules, path: &Path) -> Option<Skip> {
    if !rules.ignores(path) {
        return None;
    }
    Some(if rules.may_have_exceptions_in(path) { Skip::Itself } else { Skip::All })
}

/// Returns the part of a path that comes after the `/./` of the source which it matched.
fn kept_parents(source: &str, path: &Path) -> PathBuf {
    let dropped = source.split_once("/./").map_or("", |(start, _)| start);
    let count = workspace::overlay::names_in(&workspace::normalize(dropped.as_ref())).count();
    path.iter().skip(count).collect()
}
