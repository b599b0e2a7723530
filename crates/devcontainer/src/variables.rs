//! Replaces the variables in a value: `${name:argument}` in `devcontainer.json`, and `$NAME` in a
//! Compose file or a feature's environment.

use std::path::Path;

/// The kernel's limit on one argument or variable. No replacement goes on past it.
pub(crate) const MAX_VALUE_BYTES: usize = 128 << 10;

/// The variables whose values are known before the container is built.
#[derive(Clone, Debug)]
pub(crate) struct Variables {
    /// The folder that the file describes. It has the same path on the host and in a sandbox.
    pub workspace: String,
    /// The last name in the path at which the file expects that folder.
    pub name_in_container: String,
    /// Stands for this dev container, and stays the same when it is built again.
    pub id: String,
}

impl Variables {
    /// Replaces all that is known, and leaves the rest. A variable of the host counts as unset, and
    /// its name is added to `host_variables`.
    pub(crate) fn substitute(&self, text: &str, host_variables: &mut Vec<String>) -> String {
        replace_references(text, |reference| match reference.split_once(':') {
            Some(("localEnv" | "env", argument)) => {
                let (name, default) = split_default(argument);
                host_variables.push(name.into());
                Some(default.into())
            }
            Some(_) => None,
            None => self.get(reference),
        })
    }

    fn get(&self, name: &str) -> Option<String> {
        match name {
            "localWorkspaceFolder" | "containerWorkspaceFolder" => Some(self.workspace.clone()),
            "localWorkspaceFolderBasename" => Some(last_name(&self.workspace)),
            "containerWorkspaceFolderBasename" => Some(self.name_in_container.clone()),
            "devcontainerId" => Some(self.id.clone()),
            _ => None,
        }
    }
}

/// Returns the last name in a path.
pub(crate) fn last_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Replaces each `${containerEnv:NAME}` and `${containerEnv:NAME:default}`.
pub(crate) fn substitute_container_variables(
    text: &str,
    get: impl Fn(&str) -> Option<String>,
) -> String {
    replace_references(text, |reference| {
        let (name, default) = split_default(reference.strip_prefix("containerEnv:")?);
        Some(get(name).unwrap_or_else(|| default.into()))
    })
}

fn split_default(argument: &str) -> (&str, &str) {
    argument.split_once(':').unwrap_or((argument, ""))
}

/// Replaces each `${…}` for whose content `replace` has a value.
fn replace_references(text: &str, mut replace: impl FnMut(&str) -> Option<String>) -> String {
    let mut result = String::new();
    let mut rest = text;
    while result.len() <= MAX_VALUE_BYTES
        && let Some((before, opened)) = rest.split_once("${")
        && let Some((reference, after)) = opened.split_once('}')
    {
        result += before;
        result += &replace(reference).unwrap_or_else(|| format!("${{{reference}}}"));
        rest = after;
    }
    result + rest
}

/// Replaces `$NAME`, `${NAME}`, `${NAME:-default}` and `${NAME:+other}`, as Docker does. `$$` is a
/// dollar sign.
pub(crate) fn expand(text: &str, get: &mut dyn FnMut(&str) -> Option<String>) -> String {
    let mut result = String::new();
    let mut rest = text;
    while result.len() <= MAX_VALUE_BYTES
        && let Some((before, after)) = rest.split_once('$')
    {
        result += before;
        let (name, after_name) = split_name(after);
        if !name.is_empty() {
            result += &get(name).unwrap_or_default();
            rest = after_name;
        } else if let Some((reference, after_brace)) = split_braces(after) {
            result += &expand_reference(reference, get);
            rest = after_brace;
        } else {
            result.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    result + rest
}

fn expand_reference(reference: &str, get: &mut dyn FnMut(&str) -> Option<String>) -> String {
    let (name, modifier) = split_name(reference);
    let value = get(name).filter(|value| !value.is_empty());
    let modifier = modifier.strip_prefix(':').unwrap_or(modifier);
    match (value, modifier.split_at_checked(1)) {
        (None, Some(("-", word))) | (Some(_), Some(("+", word))) => expand(word, get),
        (value, _) => value.unwrap_or_default(),
    }
}

fn split_name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

/// Splits `{inside}after`. Braces may nest, within a length that also bounds the recursion.
fn split_braces(text: &str) -> Option<(&str, &str)> {
    const MAX_REFERENCE_CHARS: usize = 512;
    let inside = text.strip_prefix('{')?;
    let mut depth = 0;
    for (offset, c) in inside.char_indices().take(MAX_REFERENCE_CHARS) {
        match c {
            '}' if depth == 0 => return Some((&inside[..offset], &inside[offset + 1..])),
            '}' => depth -= 1,
            '{' => depth += 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docker_references_are_expanded() {
        let mut get = |name: &str| (name == "A").then(|| "a".to_owned());
        for (text, expected) in [
            ("$A/${A}/$B.", "a/a/."),
            ("${B:-${A}x} ${A:-y} ${B-z}", "ax a z"),
            ("${A:+set}${B:+unset} ${B:?needed}", "set "),
            ("$$A $ ${open", "$A $ ${open"),
        ] {
            assert_eq!(expand(text, &mut get), expected, "{text}");
        }
    }
}
