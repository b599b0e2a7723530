//! The two formats of apt's sources: a line for each in a `.list`, and paragraphs in a `.sources`.

use crate::apt::{control::Paragraphs, paths};

/// One paragraph may name many URIs and many suites, and stands for each pair of them.
const MAX_WORDS: usize = 32;

/// One suite of one repository.
pub(super) struct Source {
    pub uri: String,
    suite: String,
}

impl Source {
    /// Returns the folder of its `Release` file, beneath the URI. A suite that ends with a slash is
    /// that folder itself, in a flat repository.
    pub(super) fn release_folder(&self) -> String {
        let suite = paths::simplify(&self.suite.replace("$(ARCH)", paths::native_architecture()));
        if !self.suite.ends_with('/') {
            format!("dists/{suite}/")
        } else if suite.is_empty() {
            suite
        } else {
            format!("{suite}/")
        }
    }
}

/// Reads lines such as `deb [OPTIONS] URI SUITE COMPONENTS`.
pub(super) fn parse_list(text: &str) -> Vec<Source> {
    text.lines().filter_map(parse_line).collect()
}

fn parse_line(line: &str) -> Option<Source> {
    let code = line.split('#').next()?.trim();
    let mut rest = code.strip_prefix("deb-src").or(code.strip_prefix("deb"))?.trim_start();
    if rest.starts_with('[') {
        rest = rest.split_once(']')?.1;
    }
    let mut words = rest.split_whitespace().map(|word| word.trim_matches('"').to_owned());
    Some(Source { uri: words.next()?, suite: words.next()? })
}

/// Reads paragraphs as far as they are well formed.
pub(super) fn parse_deb822(text: &str) -> Vec<Source> {
    let mut paragraphs = Paragraphs::new(text.as_bytes(), &["URIs", "Suites", "Enabled"]);
    let mut sources = Vec::new();
    while let Ok(Some(paragraph)) = paragraphs.read() {
        let enabled = paragraph.get("Enabled").to_ascii_lowercase();
        if ["no", "false", "off", "without", "disable", "0"].contains(&enabled.as_str()) {
            continue;
        }
        for uri in paragraph.get("URIs").split_whitespace().take(MAX_WORDS) {
            for suite in paragraph.get("Suites").split_whitespace().take(MAX_WORDS) {
                sources.push(Source { uri: uri.to_owned(), suite: suite.to_owned() });
            }
        }
    }
    sources
}
