//! Finds a project's `devcontainer.json`, and keeps the paths in it inside the project.

use std::path::{Component, Path, PathBuf};

use common::{Error, Result};

/// The most that a `devcontainer.json`, or a file that it names, may hold.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const FOLDER: &str = ".devcontainer";
const FILE: &str = "devcontainer.json";
const HIDDEN_FILE: &str = ".devcontainer.json";

/// The project's files. Their paths are relative to its root, and nothing outside it can be read.
pub trait ProjectFiles {
    /// Returns the project's own path on the host.
    fn root(&self) -> &Path;

    /// Returns a file's content, or `None` if there is no such file.
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// Returns whether anything exists at this path.
    fn exists(&self, path: &Path) -> bool;

    /// Lists the names in a folder, in sorted order. There are none if it cannot be read.
    fn names(&self, folder: &Path) -> Vec<String>;
}

/// Where a `devcontainer.json` is, relative to the project's root.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// The file itself.
    pub file: PathBuf,
    /// The folder that it describes, which an editor would open.
    pub workspace: PathBuf,
}

impl Location {
    /// Lists the files in the standard places, in order of precedence. They are those of `folder`,
    /// or else of the nearest folder above it that has any.
    pub fn list(files: &dyn ProjectFiles, folder: &Path) -> Vec<Self> {
        for workspace in folder.ancestors() {
            let own_folder = workspace.join(FOLDER);
            let mut paths = vec![own_folder.join(FILE), workspace.join(HIDDEN_FILE)];
            paths.extend(
                files.names(&own_folder).iter().map(|name| own_folder.join(name).join(FILE)),
            );
            paths.retain(|path| files.exists(path));
            if !paths.is_empty() {
                let at = |file| Self { file, workspace: workspace.into() };
                return paths.into_iter().map(at).collect();
            }
        }
        Vec::new()
    }

    /// Picks the file to use. `choice` is the name of a folder in `.devcontainer`, or the path of a
    /// file from the project's root.
    pub fn choose(files: &dyn ProjectFiles, folder: &Path, choice: Option<&str>) -> Result<Self> {
        let found = Self::list(files, folder);
        let names: Vec<_> = found.iter().filter_map(Self::name).collect();
        let choose_one = format!("choose with `--devcontainer-config NAME`: {}", names.join(", "));
        match (choice, &found[..]) {
            (Some(choice), _) => {
                let named = found.iter().find(|location| location.name() == Some(choice));
                named.cloned().or_else(|| Self::at(files, choice)).ok_or_else(|| {
                    let error = Error::new(format!("the project has no dev container `{choice}`"));
                    if names.is_empty() {
                        error.hint(format!("give the path of a {FILE} from the project's root"))
                    } else {
                        error.hint(choose_one)
                    }
                })
            }
            (None, []) => Err(Error::new(format!("the project has no {FILE}"))
                .hint(format!("write {FOLDER}/{FILE}, or name an image with `--image` instead"))),
            (None, [first, _, ..]) if first.name().is_some() => {
                Err(Error::new("the project has several dev containers").hint(choose_one))
            }
            (None, [first, ..]) => Ok(first.clone()),
        }
    }

    /// Returns the file at a path from the project's root, if there is one.
    fn at(files: &dyn ProjectFiles, path: &str) -> Option<Self> {
        let file = project_path(files.root(), Path::new(""), path)?;
        if file.extension()? != "json" || !files.exists(&file) {
            return None;
        }
        let own_folder = file.ancestors().find(|folder| folder.ends_with(FOLDER));
        let workspace = own_folder.unwrap_or(&file).parent()?.into();
        Some(Self { file, workspace })
    }

    /// Returns the name of its folder, if that lies within `.devcontainer`.
    fn name(&self) -> Option<&str> {
        let name = self.folder().strip_prefix(self.workspace.join(FOLDER)).ok()?.to_str()?;
        (!name.is_empty()).then_some(name)
    }

    /// Returns the folder from which the file's own paths start.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

/// Makes a path that was written in a file in `folder` relative to the project at `root`. Returns
/// `None` if it leads out of the project.
pub(crate) fn project_path(root: &Path, folder: &Path, written: &str) -> Option<PathBuf> {
    let mut absolute = PathBuf::new();
    for component in root.join(folder).join(written).components() {
        if component == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(component);
        }
    }
    let is_in_home = written.starts_with('~');
    absolute.strip_prefix(root).ok().filter(|_| !is_in_home).map(PathBuf::from)
}
