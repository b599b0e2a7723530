//! Parses one instruction. Its words keep their quotes and variables until it is carried out.

use common::{
    Error, Result,
    text::{did_you_mean, shortened},
};

use crate::{
    lines::{HereDocument, Line, Opening, with_documents},
    mount::MountOption,
    words::{Flag, json_list, split_flags, split_words, unquoted},
};

/// How much of an unknown word an error quotes.
const MAX_SHOWN_CHARACTERS: usize = 40;
const KEYWORDS: &str = "add arg cmd copy entrypoint env expose from healthcheck label maintainer \
    onbuild run shell stopsignal user volume workdir";

/// An instruction within a stage.
#[derive(Clone, Debug)]
pub(crate) enum Instruction {
    /// `ARG`, with each name and its default.
    Arguments(Vec<Declaration>),
    /// `ENV`, with each name and value.
    Variables(Vec<(String, String)>),
    Labels(Vec<(String, String)>),
    Run(RunInstruction),
    /// `COPY` or `ADD`.
    Copy(CopyInstruction),
    WorkingFolder(String),
    User(String),
    Shell(Vec<String>),
    Entrypoint(Command),
    /// `CMD`.
    DefaultCommand(Command),
    Volumes(Vec<String>),
    /// `ONBUILD`, with the text of the instruction that it puts off.
    Trigger(String),
    /// An instruction that only says how a container engine should run the image.
    NoEffect,
}

/// A name that `ARG` declares.
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub default: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Command {
    /// A program and its arguments.
    Words(Vec<String>),
    /// Text for the shell.
    Shell(String),
    /// The text of a program that names its own interpreter.
    Script(String),
}

#[derive(Clone, Debug)]
pub(crate) struct RunInstruction {
    pub command: Command,
    pub mounts: Vec<MountOption>,
    pub is_offline: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CopyInstruction {
    /// The stage or image that the files come from. With none, they come from the context.
    pub from: Option<String>,
    pub sources: Vec<String>,
    pub documents: Vec<HereDocument>,
    pub target: String,
    pub mode: Option<String>,
    pub owner: String,
    pub excluded: Vec<String>,
    pub keeps_parents: bool,
    pub unpacks: bool,
    /// Whether it is `ADD`, for which a source may be a URL.
    pub is_add: bool,
}

impl Instruction {
    /// Parses any instruction but `FROM`.
    pub(crate) fn parse(line: &Line, escape: char) -> Result<Self> {
        let Line { keyword, arguments, documents, .. } = line;
        check_keyword(keyword)?;
        if arguments.is_empty() && !matches!(&**keyword, "CMD" | "ENTRYPOINT") {
            return Err(Error::new(format!("{keyword} needs an argument")));
        }
        let words = || split_words(arguments, escape).into_iter().map(str::to_owned);
        Ok(match &**keyword {
            "ARG" => Self::Arguments(words().map(Declaration::parse).collect::<Result<_>>()?),
            "ENV" => Self::Variables(parse_pairs(arguments, escape)?),
            "LABEL" => Self::Labels(parse_pairs(arguments, escape)?),
            "RUN" => Self::Run(RunInstruction::parse(line, escape)?),
            "COPY" | "ADD" => Self::Copy(CopyInstruction::parse(line, escape)?),
            "WORKDIR" => Self::WorkingFolder(arguments.clone()),
            "USER" => Self::User(arguments.clone()),
            "SHELL" => Self::Shell(parse_shell(arguments)?),
            "ENTRYPOINT" => Self::Entrypoint(Command::parse(arguments)),
            "CMD" => Self::DefaultCommand(Command::parse(arguments)),
            "VOLUME" => Self::Volumes(json_list(arguments).unwrap_or_else(|| words().collect())),
            "ONBUILD" => Self::Trigger(with_documents(arguments, documents)),
            "FROM" => return Err(Error::new("FROM cannot follow ONBUILD")),
            _ => Self::NoEffect,
        })
    }

    /// Lists the stages and images that it takes files from.
    pub(crate) fn origins(&self) -> Vec<&str> {
        match self {
            Self::Copy(copy) => copy.from.as_deref().into_iter().collect(),
            Self::Run(run) => run.mounts.iter().filter_map(|mount| mount.from.as_deref()).collect(),
            _ => Vec::new(),
        }
    }
}

/// Fails unless the word, in capitals, is one that an instruction can begin with.
pub(crate) fn check_keyword(keyword: &str) -> Result<()> {
    if KEYWORDS.split(' ').any(|known| known.eq_ignore_ascii_case(keyword)) {
        return Ok(());
    }
    let shown = shortened(keyword, MAX_SHOWN_CHARACTERS);
    let hint = did_you_mean(&shown, KEYWORDS.split(' '))
        .unwrap_or_else(|| "if it continues the line before, end that line with \\".to_owned());
    Err(Error::new(format!("{shown} is not an instruction")).hint(hint))
}

impl Declaration {
    fn parse(word: String) -> Result<Self> {
        match word.split_once('=') {
            Some(("", _)) => Err(Error::new("an argument has no name")),
            Some((name, default)) => Ok(Self { name: name.into(), default: Some(default.into()) }),
            None => Ok(Self { name: word, default: None }),
        }
    }
}

/// Parses `A=1 B=2`, or the older form `A some value`.
fn parse_pairs(arguments: &str, escape: char) -> Result<Vec<(String, String)>> {
    let words = split_words(arguments, escape);
    if let [name, _, ..] = words[..]
        && !name.contains('=')
    {
        return Ok(vec![(name.to_owned(), arguments[name.len()..].trim_start().to_owned())]);
    }
    let parse = |word: &str| match word.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Error::new(format!("{word} is not of the form NAME=VALUE"))
            .hint("put quotes around a value that has spaces")),
    };
    words.into_iter().map(parse).collect()
}

fn parse_shell(arguments: &str) -> Result<Vec<String>> {
    json_list(arguments).filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::new("SHELL needs a list").hint(r#"write it as in SHELL ["/bin/bash", "-c"]"#)
    })
}

impl Command {
    fn parse(text: &str) -> Self {
        json_list(text).map_or_else(|| Self::Shell(text.to_owned()), Self::Words)
    }
}

impl RunInstruction {
    fn parse(line: &Line, escape: char) -> Result<Self> {
        let (flags, text) = split_flags(&line.arguments, escape);
        let is_only_document = split_words(text, escape).len() == 1;
        let command = match &line.documents[..] {
            [] => Command::parse(text),
            [only] if is_only_document && only.body.starts_with("#!") => {
                Command::Script(only.body.clone())
            }
            [only] if is_only_document => Command::Shell(only.body.clone()),
            documents => Command::Shell(with_documents(text, documents)),
        };
        if text.is_empty() || matches!(&command, Command::Words(words) if words.is_empty()) {
            return Err(Error::new("RUN needs a command"));
        }
        let mut run = Self { command, mounts: Vec::new(), is_offline: false };
        for flag in flags {
            match (flag.name, &*unquoted(flag.value)) {
                ("mount", _) => run.mounts.extend(MountOption::parse(flag.value)?),
                ("network", "none") => run.is_offline = true,
                ("network", "default") | ("security", "sandbox") => {}
                _ => return Err(unsupported_flag("RUN", &flag)),
            }
        }
        Ok(run)
    }
}

impl CopyInstruction {
    fn parse(line: &Line, escape: char) -> Result<Self> {
        let (flags, text) = split_flags(&line.arguments, escape);
        let is_add = line.keyword == "ADD";
        let mut copy = Self { is_add, unpacks: is_add, ..Self::default() };
        for flag in flags {
            match flag.name {
                "from" if !is_add => copy.from = Some(unquoted(flag.value)),
                "chmod" => copy.mode = Some(flag.value.to_owned()),
                "exclude" => copy.excluded.push(flag.value.to_owned()),
                "parents" => copy.keeps_parents = flag.switch()?,
                "unpack" if is_add => copy.unpacks = flag.switch()?,
                "chown" => copy.owner = flag.value.to_owned(),
                // It changes only how Docker caches the step.
                "link" => {}
                _ => return Err(unsupported_flag(&line.keyword, &flag)),
            }
        }

        let plain_words = || split_words(text, escape).into_iter().map(str::to_owned).collect();
        let mut words = json_list(text).unwrap_or_else(plain_words);
        copy.target = words.pop().unwrap_or_default();
        if words.is_empty() || Opening::parse(&copy.target).is_some() {
            return Err(Error::new(format!("{} needs a source and then a target", line.keyword)));
        }
        words.retain(|word| Opening::parse(word).is_none());
        for word in &words {
            copy.check_local(&unquoted(word))?;
        }
        copy.sources = words;
        copy.documents.clone_from(&line.documents);
        Ok(copy)
    }

    /// Fails if a source is one that Docker would download, which would pass no sandbox's rules.
    pub(crate) fn check_local(&self, source: &str) -> Result<()> {
        if self.is_add && (source.contains("://") || source.starts_with("git@")) {
            return Err(Error::new("ADD from a URL is not supported")
                .hint("fetch it with RUN and curl or git, which the network rules apply to"));
        }
        Ok(())
    }
}

pub(crate) fn unsupported_flag(keyword: &str, flag: &Flag<'_>) -> Error {
    let Flag { name, value } = flag;
    let equals = if value.is_empty() { "" } else { "=" };
    Error::new(format!("{keyword} --{name}{equals}{value} is not supported"))
        .hint("remove that option, or build the image elsewhere and name it with `--image`")
}
