//! What a build asks of whoever carries it out. No text here has a variable left in it.

use std::{collections::BTreeMap, path::PathBuf};

use common::Result;
use serde::Serialize;

/// Carries out the steps of a build. Each `title` names a step for the user, by its file, line and text.
pub trait Builder {
    /// The files of a stage so far. The default is no files at all.
    type Files: Clone + Default;

    /// Finds an image by its name.
    fn image(&mut self, name: &str) -> Result<Image<Self::Files>>;

    /// Runs a command on some files, and returns them as it leaves them.
    fn run(
        &mut self,
        title: &str,
        below: &Self::Files,
        run: Run<Self::Files>,
    ) -> Result<Self::Files>;

    /// Adds files to those `below`, and returns the result.
    fn copy(
        &mut self,
        title: &str,
        below: &Self::Files,
        transfer: Transfer<Self::Files>,
    ) -> Result<Self::Files>;
}

/// An image, or the result of a stage.
#[derive(Clone, Debug, Default)]
pub struct Image<Files> {
    /// Its files.
    pub files: Files,
    /// All else that is known of it.
    pub facts: Facts,
}

/// What an image says about the commands that run in it. Empty text stands for the default.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// `ENV`.
    pub variables: BTreeMap<String, String>,
    /// `USER`.
    pub user: String,
    /// `WORKDIR`.
    pub working_folder: String,
    /// `SHELL`.
    pub shell: Vec<String>,
    /// `ENTRYPOINT`.
    pub entrypoint: Vec<String>,
    /// `CMD`.
    pub default_command: Vec<String>,
    /// `LABEL`.
    pub labels: BTreeMap<String, String>,
    /// `VOLUME`.
    pub volumes: Vec<String>,
    /// `ONBUILD`: the instructions with which a stage that is built on it begins.
    pub triggers: Vec<String>,
}

/// A command to run.
#[derive(Debug, Default)]
pub struct Run<Files> {
    /// The program and its arguments.
    pub arguments: Vec<String>,
    /// Its environment.
    pub variables: BTreeMap<String, String>,
    /// The absolute path of the folder in which it starts.
    pub folder: PathBuf,
    /// Its user, as `USER` names one. Empty text stands for root.
    pub user: String,
    /// Files that only this command sees.
    pub mounts: Vec<Mount<Files>>,
    /// Whether it has no network at all.
    pub is_offline: bool,
}

/// A file or folder that one command sees. Neither it nor what the command writes there is kept.
#[derive(Debug)]
pub struct Mount<Files> {
    /// Where its content comes from.
    pub origin: Origin<Files>,
    /// The path within that.
    pub source: String,
    /// The absolute path at which it is seen.
    pub target: PathBuf,
}

/// Where files come from.
#[derive(Debug)]
pub enum Origin<Files> {
    /// The build's context.
    Context,
    /// An earlier stage, or an image.
    Files(Files),
    /// One file, whose text is in the Dockerfile.
    Text {
        /// The file's name.
        name: String,
        /// Its content.
        content: String,
        /// Its permission bits.
        mode: u32,
    },
    /// An empty folder.
    Empty,
}

/// Files to add to a stage.
#[derive(Debug)]
pub struct Transfer<Files> {
    /// Where they come from.
    pub origin: Origin<Files>,
    /// Which they are, and where they go.
    pub selection: Selection,
}

/// Which files of an origin are copied, and how.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Selection {
    /// Their paths, which may have wildcards. Of a folder, the contents are copied.
    pub sources: Vec<String>,
    /// The patterns of what to leave out, from the top of each source.
    pub excluded: Vec<String>,
    /// The absolute path to copy to.
    pub target: PathBuf,
    /// Whether that was written as a folder. If not, and it is none, a single file takes its name.
    pub is_target_folder: bool,
    /// The permission bits for all that is copied, in place of its own.
    pub mode: Option<u32>,
    /// The owner of all that is copied, as `USER` names one. Empty text changes no owner.
    pub owner: String,
    /// Whether each source keeps the folders above it, or those after a `/./` in it.
    pub keeps_parents: bool,
    /// Whether a source that is an archive is unpacked.
    pub unpacks: bool,
}
