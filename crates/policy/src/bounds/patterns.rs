//! Decides whether one value lies within a bound's pattern.

use std::path::{Path, PathBuf};

use crate::{
    values::{
        names::ToolPattern,
        paths::HostPath,
        place::{Place, SshHost},
    },
    wildcard::matches_name,
};

/// The folders of the machine from which paths start.
#[derive(Clone, Debug)]
pub struct HostFolders {
    /// The user's home.
    pub home: PathBuf,
    /// The project's root.
    pub project: PathBuf,
    /// Returns each place that an absolute path can be taken to lead to, with no link in it.
    pub real_paths: fn(&Path) -> Vec<PathBuf>,
}

impl HostFolders {
    /// Whether the path that a setting gives leads to `bound` or beneath it.
    pub(super) fn is_setting_within(&self, path: &HostPath, bound: &HostPath) -> bool {
        self.is_within(&path.resolve(&self.home, &self.project), bound)
    }

    /// Whether `path` leads to `bound` or beneath it. A link in `bound` is not followed, since the
    /// user may be able to make one there.
    pub(super) fn is_within(&self, path: &Path, bound: &HostPath) -> bool {
        let bound = bound.resolve(&self.home, &self.project);
        (self.real_paths)(path).iter().all(|real| real.starts_with(&bound))
    }
}

/// Whether `bound` matches every name that `pattern` does. Only a `*` of the bound can match a `*`
/// of the pattern, so it is enough to match the pattern's own text.
pub(super) fn is_within(pattern: &impl ToString, bound: &impl ToString) -> bool {
    matches_name(&bound.to_string(), &pattern.to_string())
}

pub(super) fn are_tools_within(tools: &ToolPattern, bound: &ToolPattern) -> bool {
    bound.allows(tools.server(), tools.tool())
}

/// A pattern with no user covers every user. It is not matched against a user's name, or
/// `ssh://build*` would cover `ssh://build@elsewhere.test`.
pub(super) fn covers_place(pattern: &str, place: &Place) -> bool {
    match place {
        Place::Ssh(ssh) if !pattern.contains('@') => {
            is_within(&Place::Ssh(SshHost { user: None, ..ssh.clone() }), &pattern)
        }
        _ => is_within(place, &pattern),
    }
}

/// Whether `pattern` covers the full name of an image or of a dev container's feature. A pattern
/// with no tag covers every tag and digest.
pub(super) fn covers_image(pattern: &str, name: &str) -> bool {
    if name.split('/').any(|part| part == "..") {
        return false;
    }
    // The registry is matched apart, or `*.corp/*` would cover `elsewhere.test/a.corp/b`.
    let registry = |text: &'_ str| {
        let after_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
        after_scheme.split_once('/').map(|(registry, _)| registry.to_owned())
    };
    if let Some(wanted) = registry(pattern)
        && !registry(name).is_some_and(|found| matches_name(&wanted, &found))
    {
        return false;
    }
    let last_part = name.rfind('/').map_or(0, |slash| slash + 1);
    let end = name[last_part..].find([':', '@']).map_or(name.len(), |end| last_part + end);
    matches_name(pattern, name) || matches_name(pattern, &name[..end])
}
