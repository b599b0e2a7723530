//! All that the project's own files say about its dev container.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use devcontainer::{Build, Definition, FEATURE_FILE, FeatureId, Location, Source};
use dockerfile::Dockerfile;
use policy::Policy;

use super::{
    files::MaskedFiles,
    grants::{Grant, Grants},
};
use crate::store::ProjectContext;

/// A project's dev container, read and checked, with nothing fetched yet.
pub struct ProjectContainer {
    /// What its files say.
    pub definition: Definition,
    /// The images that it names, itself or in its Dockerfile. There are none if the policy has an image.
    pub images: Vec<String>,
    /// What the user has accepted of it.
    pub grants: Grants,
    /// The text of its Dockerfile, if that is to be built.
    pub(crate) dockerfile: Option<String>,
    /// The manifests of the features that its file takes from the project, by their folders.
    pub(crate) local_features: BTreeMap<PathBuf, Vec<u8>>,
}

impl ProjectContainer {
    /// Reads the dev container that the policy chooses.
    pub fn read(context: &ProjectContext, policy: &Policy) -> Result<Self> {
        let files = MaskedFiles::open(context, policy)?;
        let choice = policy.system.devcontainer_config.as_deref();
        let location = Location::choose(&files, working_folder(context), choice)?;
        let mut container = Self::read_definition(context, &files, location)?;
        if policy.system.image.is_none() {
            container.read_source(&files)?;
        }
        for feature in &container.definition.features {
            if let FeatureId::Local(folder) = &feature.id {
                let manifest = files.read_required(&folder.join(FEATURE_FILE))?;
                container.local_features.insert(folder.clone(), manifest);
            }
        }
        Ok(container)
    }

    fn read_definition(
        context: &ProjectContext,
        files: &MaskedFiles,
        location: Location,
    ) -> Result<Self> {
        let id = blake3::hash(context.project.root.join(&location.file).as_os_str().as_bytes());
        Ok(Self {
            definition: Definition::read(files, location, &id.to_hex())?,
            images: Vec::new(),
            grants: Grants::load(context)?,
            dockerfile: None,
            local_features: BTreeMap::new(),
        })
    }

    /// Finds the images that it starts from. This fails if its Dockerfile cannot be built.
    fn read_source(&mut self, files: &MaskedFiles) -> Result<()> {
        match self.definition.required_source()? {
            Source::Image(name) => self.images = vec![name.clone()],
            Source::Build(Build { dockerfile: path, arguments, target, .. }) => {
                let name = path.to_string_lossy();
                let text = policy::decode_text(&files.read_required(path)?).ok_or_else(|| {
                    Error::new(format!("{name} is not UTF-8 text")).hint("save it as UTF-8")
                })?;
                self.images =
                    Dockerfile::parse(&text, &name)?.images(arguments, target.as_deref())?;
                self.dockerfile = Some(text);
            }
        }
        Ok(())
    }

    /// Describes each of its wishes that needs the user's trust.
    fn wishes(&self) -> Vec<String> {
        let Definition { features, metadata, .. } = &self.definition;
        let mut fetched = self.images.clone();
        let remote = features.iter().filter(|feature| !matches!(feature.id, FeatureId::Local(_)));
        fetched.extend(remote.map(|feature| feature.id.to_string()));
        let variables = metadata.variables();

        let mut wishes: Vec<_> = fetched.iter().map(|name| Grant::Fetch(name)).collect();
        wishes.extend(metadata.ports.iter().copied().map(Grant::Publish));
        wishes.extend(variables.iter().map(|(name, value)| Grant::Variable { name, value }));
        wishes.iter().map(Grant::to_string).collect()
    }
}

/// Describes what the project's dev containers ask for, and get only once it is trusted: those in the
/// standard places, and the one that `choice` names. One that cannot be read asks for nothing.
pub(crate) fn asked_by_devcontainers(
    context: &ProjectContext,
    policy: &Policy,
    choice: Option<&str>,
) -> Result<Vec<String>> {
    let folder = working_folder(context);
    if choice.is_none() && !MaskedFiles::has_devcontainer(&context.project.root, folder)? {
        return Ok(Vec::new());
    }
    let files = MaskedFiles::open(context, policy)?;
    let mut locations = Location::list(&files, folder);
    locations.extend(Location::choose(&files, folder, choice));
    let mut wishes = Vec::new();
    for location in locations {
        let Ok(mut container) = ProjectContainer::read_definition(context, &files, location) else {
            continue;
        };
        // With `--image`, the rest of it works all the same.
        let _ = container.read_source(&files);
        for wish in container.wishes() {
            if !wishes.contains(&wish) {
                wishes.push(wish);
            }
        }
    }
    Ok(wishes)
}

fn working_folder(context: &ProjectContext) -> &Path {
    context.folder.strip_prefix(&context.project.root).unwrap_or(Path::new(""))
}
