//! Reads a whole `devcontainer.json`.

use std::path::PathBuf;

use common::{Error, Result};

use crate::{
    document::parse_json,
    feature::{
        Feature, FeatureId, FeatureRequest, FetchedFeature, Lock, plan_features, read_requests,
    },
    fields::{Fields, Reader, items},
    location::{Location, ProjectFiles},
    metadata::Metadata,
    source::{Source, Workspace, read_service, read_source, read_workspace_mount},
    variables::{Variables, last_name},
};

/// A dev container, as the project's own files describe it.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Where its file is.
    pub location: Location,
    /// What it starts from, if the file says.
    pub source: Option<Source>,
    /// The features that the file asks for.
    pub features: Vec<FeatureRequest>,
    /// The digests that features are pinned to.
    pub lock: Lock,
    /// The project's place in it.
    pub workspace: Workspace,
    /// How it is run. This goes over what the image and the features say.
    pub metadata: Metadata,
    /// The features to install as early as possible, with the most urgent first.
    preferred_order: Vec<FeatureId>,
    root: PathBuf,
    variables: Variables,
}

impl Definition {
    /// Reads the file at `location`, and the Compose files and lock file that go with it. `id` is the
    /// value of `${devcontainerId}`.
    pub fn read(files: &dyn ProjectFiles, location: Location, id: &str) -> Result<Self> {
        let name = location.file.to_string_lossy();
        let content = files.read(&location.file)?;
        let content = content.ok_or_else(|| Error::new(format!("{name} does not exist")))?;
        let document = parse_json(&name, &content)?;
        let mut fields = Fields::of(&document)?;

        let root = files.root();
        let opened: PathBuf = root.join(&location.workspace).components().collect();
        let variables = Variables {
            workspace: opened.to_string_lossy().into_owned(),
            name_in_container: last_name(&opened),
            id: id.into(),
        };
        let mut reader = Reader::new(root, variables);
        let workspace_folder = reader.optional_text(fields.take("workspaceFolder"))?;

        let folder = location.folder();
        let mut source = read_source(&mut fields, folder, &mut reader)?;
        let mut mounts = Vec::new();
        let mut metadata = Metadata::default();
        // A file with both kinds of source is invalid, but other tools then pass over its Compose file.
        if source.is_none()
            && let Some(list) = fields.take("dockerComposeFile")
        {
            let name = fields.take("service").ok_or_else(|| list.error("needs a `service`"))?;
            let service = read_service(files, list, name, folder, &mut reader)?;
            fields.skip(&["runServices"]);
            source = service.source;
            mounts = service.mounts;
            metadata = service.metadata;
        }
        if let Some(node) = fields.take("workspaceMount") {
            mounts.extend(read_workspace_mount(node, &mut reader)?);
        }
        let workspace =
            Workspace::new(root, &location.workspace, mounts, workspace_folder.as_deref());
        if let Some(path) = &workspace_folder {
            reader.variables.name_in_container = last_name(path);
        }

        let features = read_requests(fields.take("features"), folder, &mut reader)?;
        let mut preferred_order = Vec::new();
        for item in items(fields.take("overrideFeatureInstallOrder"))? {
            let id = FeatureId::read(item.text()?, item, folder, &reader)?;
            preferred_order.extend(id.as_ref().map(FeatureId::unversioned));
        }
        metadata.add(Metadata::read(fields, &mut reader)?);
        Ok(Self {
            lock: Lock::read(files, &location)?,
            location,
            source,
            features,
            workspace,
            metadata,
            preferred_order,
            root: root.into(),
            variables: reader.variables,
        })
    }

    /// Returns what it starts from, or an error if the file does not say.
    pub fn required_source(&self) -> Result<&Source> {
        self.source.as_ref().ok_or_else(|| {
            Error::new(format!("{} names no image and no Dockerfile", self.location.file.display()))
                .hint("add `image` or `build.dockerfile` to it, or give one with `--image`")
        })
    }

    /// Reads the [`METADATA_LABEL`](crate::METADATA_LABEL) of its image.
    pub fn read_label(&self, label: &str) -> Result<Metadata> {
        Metadata::read_label(label, &mut self.reader())
            .map_err(|error| error.hint("correct the label where the image is built"))
    }

    /// Returns its features and all that they depend on, in the order in which to install them. `fetch`
    /// finds a feature's files, and is told which other feature depends on it, if any does.
    pub fn plan_features<T: PartialEq>(
        &self,
        mut fetch: impl FnMut(&FeatureId, Option<&FeatureId>) -> Result<FetchedFeature<T>>,
    ) -> Result<Vec<Feature<T>>> {
        let folder = self.location.folder();
        plan_features(&self.features, &self.preferred_order, folder, &mut self.reader(), &mut fetch)
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(&self.root, self.variables.clone())
    }
}
