//! Joins a Dockerfile's text into one line for each instruction, with the here-documents that follow it.

use common::{Error, Result};

use crate::words::split_words;

/// An instruction, before its arguments are parsed.
#[derive(Debug)]
pub(crate) struct Line {
    /// The number of the line on which it begins, from 1.
    pub number: usize,
    /// Its first word, in capitals.
    pub keyword: String,
    /// The rest of it, with continued lines joined.
    pub arguments: String,
    pub documents: Vec<HereDocument>,
}

/// The lines that follow an instruction which has a word such as `<<EOF`.
#[derive(Clone, Debug)]
pub(crate) struct HereDocument {
    /// The word that ends it.
    pub name: String,
    /// Its lines, each with its ending.
    pub body: String,
    /// Whether the name was quoted, so that `$` means nothing in the body.
    pub is_literal: bool,
}

/// Reads a Dockerfile line by line.
pub(crate) struct Lines<'a> {
    remaining: std::str::Lines<'a>,
    /// The number of the line on which the last instruction or directive began.
    pub number: usize,
    lines_read: usize,
    /// The character that continues a line, and takes the meaning from the next one.
    pub escape: char,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { remaining: text.lines(), number: 1, lines_read: 0, escape: '\\' }
    }

    /// Reads the comments at the very top that say how to read the rest.
    pub(crate) fn read_directives(&mut self) -> Result<()> {
        while let Some(line) = self.remaining.clone().next()
            && let Some((name, value)) =
                line.trim().strip_prefix('#').and_then(|rest| rest.split_once('='))
        {
            self.number = self.lines_read + 1;
            match (&*name.trim().to_lowercase(), value.trim()) {
                ("escape", "\\") => self.escape = '\\',
                ("escape", "`") => self.escape = '`',
                ("escape", _) => return Err(Error::new("the escape character must be \\ or `")),
                ("syntax", syntax) if !is_dockers_own(syntax) => {
                    return Err(Error::new(format!("the syntax {syntax} is not supported"))
                        .hint("only Docker's own syntax can be built"));
                }
                ("syntax" | "check", _) => {}
                _ => break,
            }
            self.next_raw();
        }
        Ok(())
    }

    /// Returns the next instruction, or `None` at the end.
    pub(crate) fn next_line(&mut self) -> Result<Option<Line>> {
        let Some(mut part) = self.next_with_content() else { return Ok(None) };
        self.number = self.lines_read;
        let mut text = String::new();
        while let Some(start) = self.without_continuation(part) {
            text += start;
            part = self.next_with_content().unwrap_or_default();
        }
        text += part;

        let (keyword, arguments) = split_keyword(&text);
        let mut documents = Vec::new();
        if may_have_documents(&keyword, arguments) {
            for word in split_words(arguments, self.escape) {
                if let Some(opening) = Opening::parse(word) {
                    documents.push(self.read_document(opening)?);
                }
            }
        }
        Ok(Some(Line { number: self.number, keyword, arguments: arguments.to_owned(), documents }))
    }

    fn next_raw(&mut self) -> Option<&'a str> {
        self.lines_read += 1;
        self.remaining.next()
    }

    /// Skips blank lines and comments, which may stand even within a continued instruction.
    fn next_with_content(&mut self) -> Option<&'a str> {
        loop {
            let line = self.next_raw()?;
            let content = line.trim_start();
            if !content.is_empty() && !content.starts_with('#') {
                return Some(line);
            }
        }
    }

    /// Returns a line without the escape character at its end, if it is continued.
    fn without_continuation(&self, line: &'a str) -> Option<&'a str> {
        let start = line.trim_end_matches([' ', '\t']).strip_suffix(self.escape)?;
        (!start.ends_with(self.escape)).then_some(start)
    }

    fn read_document(&mut self, opening: Opening) -> Result<HereDocument> {
        let Opening { name, is_literal, strips_tabs } = opening;
        let mut body = String::new();
        while let Some(line) = self.next_raw() {
            let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
            if line == name {
                return Ok(HereDocument { name, body, is_literal });
            }
            body += line;
            body.push('\n');
        }
        Err(Error::new(format!("the here-document {name} has no end"))
            .hint(format!("end it with a line that has only {name}")))
    }
}

/// A word that opens a here-document.
pub(crate) struct Opening {
    name: String,
    is_literal: bool,
    strips_tabs: bool,
}

impl Opening {
    /// Parses `<<EOF`, `<<-EOF`, `<<'EOF'` or `3<<EOF`. Returns `None` for any other word.
    pub(crate) fn parse(word: &str) -> Option<Self> {
        let rest = word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")?;
        let quoted = rest.strip_prefix('-').unwrap_or(rest);
        let name = quoted.replace(['"', '\'', '\\'], "");
        if name.is_empty() || name.contains('<') {
            return None;
        }
        Some(Self { is_literal: name != quoted, strips_tabs: rest.starts_with('-'), name })
    }
}

/// Says whether a `syntax` directive names Docker's own front end, in any registry and at any version.
fn is_dockers_own(syntax: &str) -> bool {
    let mut names = syntax.rsplit('/');
    let image = names.next().and_then(|last| last.split([':', '@']).next());
    names.next() == Some("docker") && matches!(image, Some("dockerfile" | "dockerfile-upstream"))
}

fn split_keyword(text: &str) -> (String, &str) {
    let text = text.trim();
    let (keyword, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (keyword.to_uppercase(), arguments.trim_start())
}

fn may_have_documents(keyword: &str, arguments: &str) -> bool {
    let takes_them = |keyword: &str| matches!(keyword, "RUN" | "COPY" | "ADD");
    takes_them(keyword) || keyword == "ONBUILD" && takes_them(&split_keyword(arguments).0)
}

/// Writes an instruction's text and its here-documents as a shell reads them.
pub(crate) fn with_documents(text: &str, documents: &[HereDocument]) -> String {
    let mut whole = text.to_owned();
    for HereDocument { name, body, .. } in documents {
        whole += &format!("\n{body}{name}");
    }
    whole
}
