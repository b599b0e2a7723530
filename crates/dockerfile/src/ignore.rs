//! The rules of a `.dockerignore` file, which leave files out of a build's context.

use std::{os::unix::ffi::OsStrExt, path::Path};

use crate::pattern::matches_path;

/// A list of patterns, of which the last that matches decides. Unlike git's, each pattern starts from
/// the top folder, and an exception can bring back a file from a folder that is left out.
#[derive(Clone, Debug, Default)]
pub struct IgnoreRules(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    pattern: String,
    /// Whether it was written with `!`, and so brings back what it matches.
    is_exception: bool,
}

impl IgnoreRules {
    /// Parses the text of a `.dockerignore` file.
    pub fn parse(text: &str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines();
        Self::from_patterns(lines.filter(|line| !line.starts_with('#')))
    }

    /// Makes rules from patterns. A blank one is skipped.
    pub fn from_patterns<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        Self(patterns.into_iter().filter_map(Rule::parse).collect())
    }

    /// Says whether a relative path is left out, by itself or with a folder above it.
    pub fn ignores(&self, path: &Path) -> bool {
        let matches = |rule: &&Rule| {
            let mut paths = path.ancestors().map(|path| path.as_os_str().as_bytes());
            paths.any(|path| !path.is_empty() && matches_path(&rule.pattern, path))
        };
        self.0.iter().rfind(matches).is_some_and(|rule| !rule.is_exception)
    }

    /// Returns false only if no exception can match within this folder, so that it need not be read.
    pub fn may_have_exceptions_in(&self, folder: &Path) -> bool {
        let reaches_it = |rule: &Rule| {
            let names = rule.pattern.split('/').take_while(|name| *name != "**");
            names.zip(folder).all(|(pattern, name)| matches_path(pattern, name.as_bytes()))
        };
        self.0.iter().any(|rule| rule.is_exception && reaches_it(rule))
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let text = line.strip_prefix('!').unwrap_or(line).trim();
        let mut names = Vec::new();
        for name in text.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if name == ".." && !names.is_empty() {
                names.pop();
            } else if name.len() > 2 && name.starts_with("**") {
                // `**.log` matches at any depth.
                names.extend(["**", &name[1..]]);
            } else {
                names.push(name);
            }
        }
        if names.is_empty() {
            return None;
        }
        Some(Self { pattern: names.join("/"), is_exception: line.starts_with('!') })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_pattern_that_matches_decides() {
        for (rules, path, is_ignored) in [
            ("*.md", "README.md", true),
            ("*.md", "docs/a.md", false),
            ("**/*.md", "docs/deep/a.md", true),
            ("**/*.md", "a.md", true),
            ("**.log", "a/b.log", true),
            ("/build/", "build/a/b", true),
            ("./a/../build", "build", true),
            ("*/temp?", "a/tempb/c", true),
            ("*/temp?", "tempb", false),
            ("*.md\n!README.md", "README.md", false),
            ("!README.md\n*.md", "README.md", true),
            ("*\n! src", "src/a/b", false),
            ("docs\n!docs/keep", "docs/keep", false),
            ("# a\n\n  b  \r\n", "b", true),
            ("# a", "# a", false),
            (".", "a", false),
            ("[a-c]x", "bx", true),
        ] {
            let ignores = IgnoreRules::parse(rules).ignores(path.as_ref());
            assert_eq!(ignores, is_ignored, "{path} under {rules:?}");
        }
    }

    #[test]
    fn only_a_folder_that_an_exception_reaches_is_read() {
        let rules = IgnoreRules::parse("*\n!docs/*/keep\n!a/**/b");
        assert!(rules.may_have_exceptions_in("docs/x".as_ref()));
        assert!(rules.may_have_exceptions_in("a/x/y".as_ref()));
        assert!(!rules.may_have_exceptions_in("node_modules".as_ref()));
    }
}
