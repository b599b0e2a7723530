//! Works out which stages a build needs, and what each is built on.

use std::{collections::BTreeMap, env::consts::ARCH};

use common::{Error, Result};

use crate::{
    expand::{Budget, Expander, Variables},
    file::Dockerfile,
    instruction::Declaration,
};

/// What a build is asked for, besides its Dockerfile.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The values of arguments, which take the place of their defaults.
    pub arguments: &'a BTreeMap<String, String>,
    /// The name of the stage to build. With none, it is the last.
    pub target: Option<&'a str>,
}

/// What a name after `FROM` or `--from` stands for.
#[derive(Debug)]
pub(crate) enum Base {
    /// No files at all.
    Scratch,
    /// An earlier stage, by its position.
    Stage(usize),
    Image(String),
}

/// A Dockerfile's stages, under the options of one build.
pub(crate) struct Stages<'a> {
    pub file: &'a Dockerfile,
    pub options: Options<'a>,
    /// The values of the global arguments.
    pub globals: Variables,
    pub budget: Budget,
}

impl Dockerfile {
    /// Lists the images that a build with these arguments and this target would use. Fails if a
    /// stage that it needs has anything that is not supported.
    pub fn images(
        &self,
        arguments: &BTreeMap<String, String>,
        target: Option<&str>,
    ) -> Result<Vec<String>> {
        Stages::new(self, Options { arguments, target })?.check()
    }
}

impl<'a> Stages<'a> {
    pub(crate) fn new(file: &'a Dockerfile, options: Options<'a>) -> Result<Self> {
        let mut stages =
            Self { file, options, globals: platform_arguments(), budget: Budget::default() };
        let target = options.target.unwrap_or("default");
        stages.globals.insert("TARGETSTAGE".into(), target.into());
        for (line, Declaration { name, default }) in &file.globals {
            let value = match (options.arguments.get(name), default) {
                (Some(given), _) => given.clone(),
                (None, Some(default)) => {
                    stages.expand(default).map_err(|error| file.at(*line, error))?
                }
                (None, None) => continue,
            };
            stages.globals.insert(name.clone(), value);
        }
        Ok(stages)
    }

    /// Returns the position of the stage to build.
    pub(crate) fn target(&self) -> Result<usize> {
        let stages = &self.file.stages;
        let Some(target) = self.options.target.filter(|target| !target.is_empty()) else {
            return Ok(stages.len() - 1);
        };
        self.named(target, stages.len()).ok_or_else(|| {
            let names: Vec<_> = stages.iter().filter_map(|stage| stage.name.as_deref()).collect();
            let hint = match &names[..] {
                [] => "name a stage with FROM IMAGE AS NAME".to_owned(),
                names => format!("its stages are: {}", names.join(", ")),
            };
            Error::new(format!("{} has no stage named {target}", self.file.name)).hint(hint)
        })
    }

    /// Checks every stage that is needed, and lists the images that they name.
    pub(crate) fn check(&self) -> Result<Vec<String>> {
        let mut images = Vec::new();
        let mut is_needed = vec![false; self.file.stages.len()];
        is_needed[self.target()?] = true;
        // A stage can name only those before it.
        for position in (0..is_needed.len()).rev() {
            if !is_needed[position] {
                continue;
            }
            for base in self.used_by(position)?.into_iter().rev() {
                match base {
                    Base::Scratch => {}
                    Base::Stage(earlier) => is_needed[earlier] = true,
                    Base::Image(name) => {
                        images.retain(|later| *later != name);
                        images.insert(0, name);
                    }
                }
            }
        }
        Ok(images)
    }

    /// Returns what the stage at a position is built on.
    pub(crate) fn base_of(&self, position: usize) -> Result<Base> {
        let stage = &self.file.stages[position];
        if let Some(platform) = &stage.platform {
            check_platform(&self.expand(platform)?)?;
        }
        let name = self.expand(&stage.base)?;
        if name.is_empty() {
            return Err(Error::new(format!("{} is empty, so FROM names no image", stage.base))
                .hint("give that argument a value, or a default with ARG before the first FROM"));
        }
        Ok(self.stage_or_image(name, position))
    }

    /// Returns what `--from` names in the stage at a position.
    pub(crate) fn origin(&self, from: &str, position: usize) -> Result<Base> {
        if from.is_empty() || from.contains('$') {
            return Err(Error::new(format!("--from={from} names no stage or image"))
                .hint("to choose by an argument, add a stage with FROM $ARGUMENT AS NAME"));
        }
        let stages = self.file.stages.len();
        let named = self.named(from, position).or_else(|| self.named(from, stages));
        match named.or_else(|| from.parse().ok()) {
            Some(stage) if stage < position => Ok(Base::Stage(stage)),
            Some(_) => Err(Error::new(format!("the stage {from} does not come before this one"))),
            None => Ok(self.stage_or_image(from.to_owned(), position)),
        }
    }

    /// Lists all that a stage takes files from, and fails at its first instruction that is at fault.
    fn used_by(&self, position: usize) -> Result<Vec<Base>> {
        let stage = &self.file.stages[position];
        let mut used =
            vec![self.base_of(position).map_err(|error| self.file.at(stage.line, error))?];
        for entry in &stage.entries {
            let located = |error| self.file.at(entry.line, error);
            let instruction = entry.instruction.as_ref().map_err(|error| located(error.clone()))?;
            for from in instruction.origins() {
                used.push(self.origin(from, position).map_err(located)?);
            }
        }
        Ok(used)
    }

    fn stage_or_image(&self, name: String, position: usize) -> Base {
        match self.named(&name, position) {
            Some(stage) => Base::Stage(stage),
            None if name == "scratch" => Base::Scratch,
            None => Base::Image(name),
        }
    }

    /// Finds the last stage with a name, among the first `count`.
    fn named(&self, name: &str, count: usize) -> Option<usize> {
        let name = Some(name.to_lowercase());
        self.file.stages[..count].iter().rposition(|stage| stage.name == name)
    }

    fn expand(&self, word: &str) -> Result<String> {
        Expander { variables: &[&self.globals], escape: self.file.escape, budget: &self.budget }
            .word(word)
    }
}

/// Returns this machine's architecture, as images name it.
fn architecture() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Returns the global arguments that every build has.
fn platform_arguments() -> Variables {
    let platform = format!("linux/{}", architecture());
    let parts =
        [("PLATFORM", &*platform), ("OS", "linux"), ("ARCH", architecture()), ("VARIANT", "")];
    let mut arguments = Variables::new();
    for machine in ["BUILD", "TARGET"] {
        arguments.extend(parts.map(|(name, value)| (format!("{machine}{name}"), value.to_owned())));
    }
    arguments
}

fn check_platform(platform: &str) -> Result<()> {
    let wanted = platform.strip_prefix("linux/").unwrap_or(platform).split('/').next();
    if ["", "linux", ARCH, architecture()].contains(&wanted.unwrap_or_default()) {
        return Ok(());
    }
    Err(Error::new(format!(
        "the platform {platform} is not supported: this is linux/{}",
        architecture()
    ))
    .hint("remove --platform, since other machines are not emulated"))
}
