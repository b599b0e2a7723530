//! Goes through the stages that a build needs, and has a builder carry out each step.

use common::{Error, Result};

use crate::{
    builder::{Builder, Facts, Image, Mount, Origin, Run, Selection, Transfer},
    file::{Dockerfile, Entry},
    instruction::{Command, CopyInstruction, Instruction, RunInstruction},
    lines::Lines,
    mount::MountKind,
    scope::{SCRIPT_PATH, Scope},
    stages::{Base, Options, Stages},
};

impl Dockerfile {
    /// Builds the target stage. If anything that it needs is not supported, nothing is run.
    pub fn build<B: Builder>(
        &self,
        options: Options<'_>,
        builder: &mut B,
    ) -> Result<Image<B::Files>> {
        let stages = Stages::new(self, options)?;
        stages.check()?;
        let mut build = Build { stages: &stages, builder, built: vec![None; self.stages.len()] };
        let State { files, scope, .. } = build.stage(stages.target()?)?;
        Ok(Image { files, facts: scope.facts })
    }
}

struct Build<'a, B: Builder> {
    stages: &'a Stages<'a>,
    builder: &'a mut B,
    /// The result of each stage that has been built.
    built: Vec<Option<State<'a, B::Files>>>,
}

/// A stage, as far as it has been built.
#[derive(Clone)]
struct State<'a, Files> {
    position: usize,
    files: Files,
    scope: Scope<'a>,
}

impl<'a, B: Builder> Build<'a, B> {
    /// Builds the stage at a position, unless that has been done.
    fn stage(&mut self, position: usize) -> Result<State<'a, B::Files>> {
        if let Some(state) = &self.built[position] {
            return Ok(state.clone());
        }
        let file = self.stages.file;
        let stage = &file.stages[position];
        let base = self.stages.base_of(position).map_err(|error| file.at(stage.line, error))?;
        let mut state = State { position, ..self.start_from(base, stage.line)? };
        for trigger in std::mem::take(&mut state.scope.facts.triggers) {
            let entry =
                parse_trigger(&trigger, stage.line).map_err(|error| file.at(stage.line, error))?;
            self.follow(&entry, &mut state)?;
        }
        for entry in &stage.entries {
            self.follow(entry, &mut state)?;
        }
        self.built[position] = Some(state.clone());
        Ok(state)
    }

    /// Returns the files and facts of a base, which is named on a line.
    fn start_from(&mut self, base: Base, line: usize) -> Result<State<'a, B::Files>> {
        let Image { files, facts } = match base {
            Base::Stage(position) => return self.stage(position),
            Base::Scratch => Image { files: B::Files::default(), facts: Facts::default() },
            Base::Image(name) => {
                self.builder.image(&name).map_err(|error| self.stages.file.at(line, error))?
            }
        };
        Ok(State { position: 0, files, scope: Scope::new(self.stages, facts) })
    }

    /// Builds what an instruction takes files from, and then carries it out.
    fn follow(&mut self, entry: &Entry, state: &mut State<'a, B::Files>) -> Result<()> {
        let file = self.stages.file;
        let located = |error| file.at(entry.line, error);
        let instruction = entry.instruction.as_ref().map_err(|error| located(error.clone()))?;
        let mut origins = Vec::new();
        for from in instruction.origins() {
            let base = self.stages.origin(from, state.position).map_err(located)?;
            origins.push((from, self.start_from(base, entry.line)?.files));
        }
        let title = format!("{}:{}: {}", file.name, entry.line, entry.summary);
        let mut step = Step { builder: self.builder, title, origins, state };
        step.carry_out(instruction).map_err(located)
    }
}

/// Parses an instruction that a base has put off with `ONBUILD`. It counts as part of the `FROM` line.
fn parse_trigger(text: &str, line: usize) -> Result<Entry> {
    let mut lines = Lines::new(text);
    let parsed = lines.next_line()?.ok_or_else(|| Error::new("an ONBUILD of the base is empty"))?;
    let entry = Entry::new(&parsed, lines.escape);
    Ok(Entry { line, summary: format!("ONBUILD {}", entry.summary), ..entry })
}

/// One instruction that is being carried out.
struct Step<'s, 'a, B: Builder> {
    builder: &'s mut B,
    title: String,
    /// The files of each stage or image that it names.
    origins: Vec<(&'s str, B::Files)>,
    state: &'s mut State<'a, B::Files>,
}

impl<B: Builder> Step<'_, '_, B> {
    fn carry_out(&mut self, instruction: &Instruction) -> Result<()> {
        let scope = &mut self.state.scope;
        match instruction {
            Instruction::Run(run) => self.run(run)?,
            Instruction::Copy(copy) => self.copy(copy)?,
            Instruction::WorkingFolder(word) => self.change_folder(word)?,
            Instruction::Arguments(declarations) => {
                for declaration in declarations {
                    scope.declare(declaration)?;
                }
            }
            Instruction::Variables(pairs) => {
                let variables = scope.expand_pairs(pairs)?;
                scope.facts.variables.extend(variables);
            }
            Instruction::Labels(pairs) => {
                let labels = scope.expand_pairs(pairs)?;
                scope.facts.labels.extend(labels);
            }
            Instruction::Volumes(words) => {
                let volumes = scope.expand_all(words)?;
                scope.facts.volumes.extend(volumes);
            }
            Instruction::User(word) => scope.facts.user = scope.expand(word)?,
            Instruction::Shell(words) => scope.facts.shell.clone_from(words),
            Instruction::Entrypoint(command) => scope.facts.entrypoint = scope.words_of(command),
            Instruction::DefaultCommand(command) => {
                scope.facts.default_command = scope.words_of(command)
            }
            Instruction::Trigger(text) => scope.facts.triggers.push(text.clone()),
            Instruction::NoEffect => {}
        }
        Ok(())
    }

    fn run(&mut self, instruction: &RunInstruction) -> Result<()> {
        let scope = &self.state.scope;
        let mut mounts = Vec::new();
        for mount in &instruction.mounts {
            let origin = match mount.kind {
                MountKind::Bind => self.origin(mount.from.as_deref()),
                MountKind::Scratch => Origin::Empty,
            };
            let target = scope.absolute(&scope.expand(&mount.target)?);
            if target.parent().is_none() {
                return Err(Error::new("a mount's target cannot be /"));
            }
            mounts.push(Mount { origin, source: scope.expand(&mount.source)?, target });
        }
        if let Command::Script(text) = &instruction.command {
            let origin = Origin::Text { name: "script".into(), content: text.clone(), mode: 0o755 };
            mounts.push(Mount { origin, source: String::new(), target: SCRIPT_PATH.into() });
        }
        let run = Run {
            arguments: scope.words_of(&instruction.command),
            variables: scope.environment(),
            folder: scope.absolute(""),
            user: scope.facts.user.clone(),
            mounts,
            is_offline: instruction.is_offline,
        };
        self.state.files = self.builder.run(&self.title, &self.state.files, run)?;
        Ok(())
    }

    fn copy(&mut self, copy: &CopyInstruction) -> Result<()> {
        let selection = self.state.scope.selection(copy)?;
        if !selection.sources.is_empty() {
            self.transfer(self.origin(copy.from.as_deref()), selection.clone())?;
        }
        for document in &copy.documents {
            let mut content = document.body.clone();
            if !document.is_literal {
                content = self.state.scope.expand_document(&content)?;
            }
            let origin = Origin::Text { name: document.name.clone(), content, mode: 0o644 };
            self.transfer(origin, Selection { sources: Vec::new(), ..selection.clone() })?;
        }
        Ok(())
    }

    fn change_folder(&mut self, word: &str) -> Result<()> {
        let scope = &mut self.state.scope;
        let target = scope.absolute(&scope.expand(word)?);
        scope.facts.working_folder = target.to_string_lossy().into_owned();
        let owner = scope.facts.user.clone();
        let selection = Selection { target, is_target_folder: true, owner, ..Selection::default() };
        self.transfer(Origin::Empty, selection)
    }

    fn transfer(&mut self, origin: Origin<B::Files>, selection: Selection) -> Result<()> {
        let transfer = Transfer { origin, selection };
        self.state.files = self.builder.copy(&self.title, &self.state.files, transfer)?;
        Ok(())
    }

    fn origin(&self, from: Option<&str>) -> Origin<B::Files> {
        let named = self.origins.iter().find(|(name, _)| Some(*name) == from);
        named.map_or(Origin::Context, |(_, files)| Origin::Files(files.clone()))
    }
}
