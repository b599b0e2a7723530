//! A whole Dockerfile: its global arguments and its stages.

use common::{Error, Result, text::shortened};

use crate::{
    instruction::{Declaration, Instruction, check_keyword, unsupported_flag},
    lines::{Line, Lines},
    words::{split_flags, split_words},
};

const MAX_BYTES: usize = 1 << 20;
const MAX_INSTRUCTIONS: usize = 2000;
const MAX_STAGES: usize = 200;
/// How much of an instruction is shown to name its step, in characters.
const MAX_SUMMARY_CHARACTERS: usize = 100;

/// A Dockerfile that has been parsed.
#[derive(Debug)]
pub struct Dockerfile {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) escape: char,
    /// The arguments before the first `FROM`, each with its line.
    pub(crate) globals: Vec<(usize, Declaration)>,
    /// There is at least one.
    pub(crate) stages: Vec<Stage>,
}

/// A `FROM` and the instructions up to the next one.
#[derive(Debug)]
pub(crate) struct Stage {
    pub line: usize,
    /// The image or earlier stage that it is built on.
    pub base: String,
    pub platform: Option<String>,
    /// Its own name, in lower case.
    pub name: Option<String>,
    pub entries: Vec<Entry>,
}

/// An instruction, and where it stands.
#[derive(Debug)]
pub(crate) struct Entry {
    pub line: usize,
    /// The start of its text.
    pub summary: String,
    /// An error counts only if the stage is needed.
    pub instruction: Result<Instruction>,
}

impl Dockerfile {
    /// Parses the text of a Dockerfile, which errors call `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(
                Error::new(format!("{name} is over 1MiB")).hint("check that it is a Dockerfile")
            );
        }
        let mut file =
            Self { name: name.to_owned(), escape: '\\', globals: Vec::new(), stages: Vec::new() };
        let mut lines = Lines::new(text);
        file.read(&mut lines).map_err(|error| file.at(lines.number, error))?;
        if file.stages.is_empty() {
            return Err(Error::new(format!("{name} has no FROM")).hint("begin it with FROM IMAGE"));
        }
        Ok(file)
    }

    /// Adds the file's name and a line to an error.
    pub(crate) fn at(&self, line: usize, mut error: Error) -> Error {
        error.cause = format!("{}:{line}: {}", self.name, error.cause);
        error.hint.get_or_insert_with(|| "correct that line, and try again".to_owned());
        error
    }

    fn read(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        lines.read_directives()?;
        self.escape = lines.escape;
        for _ in 0..=MAX_INSTRUCTIONS {
            let Some(line) = lines.next_line()? else { return Ok(()) };
            check_keyword(&line.keyword)?;
            if line.keyword == "FROM" {
                self.add_stage(&line)?;
            } else if let Some(stage) = self.stages.last_mut() {
                stage.entries.push(Entry::new(&line, self.escape));
            } else if let Instruction::Arguments(declared) = Instruction::parse(&line, self.escape)?
            {
                self.globals.extend(declared.into_iter().map(|argument| (line.number, argument)));
            } else {
                return Err(Error::new(format!("{} comes before the first FROM", line.keyword)));
            }
        }
        Err(Error::new(format!("there are more than {MAX_INSTRUCTIONS} instructions")))
    }

    fn add_stage(&mut self, line: &Line) -> Result<()> {
        let (flags, text) = split_flags(&line.arguments, self.escape);
        let mut platform = None;
        for flag in flags {
            if flag.name != "platform" {
                return Err(unsupported_flag("FROM", &flag));
            }
            platform = Some(flag.value.to_owned());
        }
        let (base, name) = match split_words(text, self.escape)[..] {
            [base] => (base, None),
            [base, word, name] if word.eq_ignore_ascii_case("as") => {
                (base, Some(name.to_lowercase()))
            }
            _ => return Err(Error::new("FROM needs an image, and may go on with AS NAME")),
        };
        if self.stages.len() == MAX_STAGES {
            return Err(Error::new(format!("there are more than {MAX_STAGES} stages")));
        }
        let base = base.to_owned();
        self.stages.push(Stage { line: line.number, base, platform, name, entries: Vec::new() });
        Ok(())
    }
}

impl Entry {
    pub(crate) fn new(line: &Line, escape: char) -> Self {
        let words = [&*line.keyword].into_iter().chain(line.arguments.split_whitespace());
        let summary = shortened(&words.collect::<Vec<_>>().join(" "), MAX_SUMMARY_CHARACTERS);
        Self { line: line.number, summary, instruction: Instruction::parse(line, escape) }
    }
}
