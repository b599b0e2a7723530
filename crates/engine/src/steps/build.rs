//! Builds a Dockerfile, and offers its kinds of step to other callers. Such a step sees only its image:
//! no project, no home of the user's, and no `/tmp` but the image's own.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use dockerfile::{Builder, Dockerfile, Facts, Options, Origin, Transfer};
use image::{Image, ImageConfig, LayerKey};

use super::{
    commands::Run,
    copying::{BuildContext, Copying},
    failure::in_step,
    session::Steps,
};

const IGNORE_FILE: &str = ".dockerignore";
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// A Dockerfile to build.
pub(crate) struct Build<'a> {
    pub text: &'a str,
    /// The Dockerfile's path, relative to the project.
    pub path: &'a Path,
    /// The folder that it copies from, relative to the project.
    pub context: &'a Path,
    /// The values of its arguments.
    pub arguments: &'a BTreeMap<String, String>,
    /// The stage to build. With none, it is the last.
    pub target: Option<&'a str>,
}

/// The image that a Dockerfile describes.
pub(crate) struct Built {
    /// Its layers, with the bottom one first.
    pub layers: Vec<LayerKey>,
    pub facts: Facts,
}

/// A command to run on an image, as `RUN` does.
#[derive(Default)]
pub(crate) struct Step {
    /// What the user is told that it is.
    pub title: String,
    /// The program and its arguments.
    pub arguments: Vec<String>,
    /// Its whole environment.
    pub variables: BTreeMap<String, String>,
    /// The absolute path at which it starts. If it is empty, that is `/`.
    pub folder: PathBuf,
    /// Its user, as `USER` names one. Empty text stands for root.
    pub user: String,
    pub mounts: Vec<Mount>,
}

/// A folder that only one step sees. It is writable, is part of the step's key, and is not kept.
pub(crate) struct Mount {
    pub source: Source,
    /// The absolute path at which it is seen.
    pub target: PathBuf,
}

/// A folder to take files from.
pub(crate) enum Source {
    /// A folder of the project, hidden and masked as for a sandbox.
    Project(PathBuf),
    /// A folder in a stack of layers.
    Layers { stack: Vec<LayerKey>, path: PathBuf },
}

impl Steps<'_> {
    /// Builds a Dockerfile. `find_image` is given each name of an image that it needs.
    pub(crate) fn build(
        &mut self,
        build: &Build<'_>,
        find_image: &mut dyn FnMut(&str) -> Result<Image>,
    ) -> Result<Built> {
        let file = Dockerfile::parse(build.text, &build.path.to_string_lossy())?;
        let context =
            BuildContext { folder: build.context, ignore_file: self.read_ignore_file(build)? };
        let options = Options { arguments: build.arguments, target: build.target };
        let image = file.build(options, &mut StepBuilder { steps: self, context, find_image })?;
        Ok(Built { layers: image.files, facts: image.facts })
    }

    /// Runs a step on an image's layers, and returns the stack that it leaves.
    pub(crate) fn run(&mut self, below: &[LayerKey], step: &Step) -> Result<Vec<LayerKey>> {
        let context = BuildContext { folder: Path::new(""), ignore_file: String::new() };
        let run = Run {
            arguments: step.arguments.clone(),
            variables: step.variables.clone(),
            folder: Path::new("/").join(&step.folder),
            user: step.user.clone(),
            mounts: step.mounts.iter().map(Mount::for_run).collect(),
            is_offline: false,
        };
        self.run_on_image(&step.title, below, &run, &context)
            .map_err(|error| in_step(&step.title, error))
    }

    /// Reads the Dockerfile's own list of what to leave out, or else the context's.
    fn read_ignore_file(&self, build: &Build<'_>) -> Result<String> {
        let mut own = OsString::from(build.path);
        own.push(IGNORE_FILE);
        for (folder, path) in
            [(Path::new(""), Path::new(&own)), (build.context, Path::new(IGNORE_FILE))]
        {
            let tree = self.host_folder(folder)?;
            if let Some(bytes) = tree.read(path, MAX_IGNORE_FILE_BYTES).cannot_at("read", path)? {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Ok(String::new())
    }
}

impl Mount {
    fn for_run(&self) -> dockerfile::Mount<Vec<LayerKey>> {
        let (origin, path) = match &self.source {
            Source::Project(path) => (Origin::Context, path),
            Source::Layers { stack, path } => (Origin::Files(stack.clone()), path),
        };
        dockerfile::Mount {
            origin,
            source: path.to_string_lossy().into_owned(),
            target: self.target.clone(),
        }
    }
}

/// Returns what an image's config says, in the form that a Dockerfile changes.
pub(crate) fn facts_of(config: ImageConfig) -> Facts {
    let assignments = config.env.iter().filter_map(|line| line.split_once('='));
    Facts {
        variables: assignments.map(|(name, value)| (name.into(), value.into())).collect(),
        user: config.user,
        working_folder: config.working_dir,
        shell: config.shell,
        entrypoint: config.entrypoint,
        default_command: config.cmd,
        labels: config.labels,
        volumes: config.volumes,
        triggers: config.on_build,
    }
}

/// Carries out what a Dockerfile asks for.
struct StepBuilder<'b, 'a> {
    steps: &'b mut Steps<'a>,
    context: BuildContext<'b>,
    find_image: &'b mut dyn FnMut(&str) -> Result<Image>,
}

impl Builder for StepBuilder<'_, '_> {
    type Files = Vec<LayerKey>;

    fn image(&mut self, name: &str) -> Result<dockerfile::Image<Self::Files>> {
        let image = (self.find_image)(name)?;
        Ok(dockerfile::Image { files: image.layers, facts: facts_of(image.config) })
    }

    fn run(&mut self, title: &str, below: &Self::Files, run: Run) -> Result<Self::Files> {
        self.steps.run_on_image(title, below, &run, &self.context)
    }

    fn copy(
        &mut self,
        title: &str,
        below: &Self::Files,
        transfer: Transfer<Self::Files>,
    ) -> Result<Self::Files> {
        let step = Copying { title: Some(title), below, selection: &transfer.selection };
        self.steps.copy_from(&transfer.origin, &self.context, step)
    }
}
