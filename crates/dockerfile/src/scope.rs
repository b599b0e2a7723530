//! The variables and other facts of a stage, as its instructions change them.

use std::path::{Component, Path, PathBuf};

use common::{Error, Result};

use crate::{
    builder::{Facts, Selection},
    expand::{Expander, Variables},
    instruction::{Command, CopyInstruction, Declaration},
    stages::Stages,
};

/// What a stage's commands get if its image has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DEFAULT_SHELL: [&str; 2] = ["/bin/sh", "-c"];
/// Where a here-document that names its own interpreter is put, to be run.
pub(crate) const SCRIPT_PATH: &str = "/.here-document";

/// What holds at one point of a stage.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    stages: &'a Stages<'a>,
    pub facts: Facts,
    /// The arguments that have been declared and have a value. A variable of the same name hides one.
    arguments: Variables,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(stages: &'a Stages<'a>, mut facts: Facts) -> Self {
        facts.variables.entry("PATH".into()).or_insert_with(|| DEFAULT_PATH.into());
        Self { stages, facts, arguments: Variables::new() }
    }

    pub(crate) fn expand(&self, word: &str) -> Result<String> {
        self.with_expander(|expander| expander.word(word))
    }

    pub(crate) fn expand_document(&self, body: &str) -> Result<String> {
        self.with_expander(|expander| expander.document(body))
    }

    pub(crate) fn expand_all(&self, words: &[String]) -> Result<Vec<String>> {
        words.iter().map(|word| self.expand(word)).collect()
    }

    /// Expands names and values. None of the values sees another of the same instruction.
    pub(crate) fn expand_pairs(&self, pairs: &[(String, String)]) -> Result<Variables> {
        pairs.iter().map(|(name, value)| Ok((self.expand(name)?, self.expand(value)?))).collect()
    }

    /// Gives an argument the build's value for it, or else its default, or else the global one.
    pub(crate) fn declare(&mut self, Declaration { name, default }: &Declaration) -> Result<()> {
        let value = match (self.stages.options.arguments.get(name), default) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(default)) => Some(self.expand(default)?),
            (None, None) => self.stages.globals.get(name).cloned(),
        };
        if let Some(value) = value {
            self.arguments.insert(name.clone(), value);
        }
        Ok(())
    }

    /// Returns the environment of a command.
    pub(crate) fn environment(&self) -> Variables {
        let mut variables = self.arguments.clone();
        variables.extend(self.facts.variables.clone());
        variables
    }

    /// Returns the program and arguments that run a command.
    pub(crate) fn words_of(&self, command: &Command) -> Vec<String> {
        match command {
            Command::Words(words) => words.clone(),
            Command::Script(_) => vec![SCRIPT_PATH.to_owned()],
            Command::Shell(text) => {
                let mut words = self.facts.shell.clone();
                if words.is_empty() {
                    words.extend(DEFAULT_SHELL.map(str::to_owned));
                }
                words.push(text.clone());
                words
            }
        }
    }

    /// Makes a path absolute from the working folder, and resolves `.` and `..` by the text alone.
    pub(crate) fn absolute(&self, path: &str) -> PathBuf {
        let mut absolute = PathBuf::from("/");
        for component in Path::new(&self.facts.working_folder).join(path).components() {
            match component {
                Component::Normal(name) => absolute.push(name),
                Component::ParentDir => {
                    absolute.pop();
                }
                _ => {}
            }
        }
        absolute
    }

    /// Works out what `COPY` or `ADD` takes, and where it puts it.
    pub(crate) fn selection(&self, copy: &CopyInstruction) -> Result<Selection> {
        let sources = self.expand_all(&copy.sources)?;
        for source in &sources {
            copy.check_local(source)?;
        }
        let target = self.expand(&copy.target)?;
        let has_several = sources.len() + copy.documents.len() > 1;
        let ends_as_folder = matches!(target.rsplit('/').next(), Some("" | "." | ".."));
        let mode = copy.mode.as_ref().map(|mode| parse_mode(&self.expand(mode)?));
        Ok(Selection {
            sources,
            excluded: self.expand_all(&copy.excluded)?,
            target: self.absolute(&target),
            is_target_folder: has_several || ends_as_folder || copy.keeps_parents,
            mode: mode.transpose()?,
            owner: self.expand(&copy.owner)?,
            keeps_parents: copy.keeps_parents,
            unpacks: copy.unpacks,
        })
    }

    fn with_expander<T>(&self, action: impl FnOnce(Expander<'_>) -> T) -> T {
        action(Expander {
            variables: &[&self.facts.variables, &self.arguments],
            escape: self.stages.file.escape,
            budget: &self.stages.budget,
        })
    }
}

fn parse_mode(text: &str) -> Result<u32> {
    u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777).ok_or_else(|| {
        Error::new(format!("--chmod={text} is not supported"))
            .hint("give the mode in octal, as in 755")
    })
}
