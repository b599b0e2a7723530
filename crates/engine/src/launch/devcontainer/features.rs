//! Finds a dev container's features, and runs each one's script as a step.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use devcontainer::{
    Environment, FEATURE_FILE, Feature, FeatureId, FetchedFeature, INSTALL_SCRIPT, MAX_FILE_BYTES,
};
use image::LayerKey;

use super::{
    fetching::{Chooser, Fetcher},
    users::ImageUser,
};
use crate::{
    host::devcontainer::{MaskedFiles, ProjectContainer},
    steps::{Mount, Source, Step},
};

/// Where a feature's own files are while its script runs.
const FEATURE_FOLDER: &str = "/tmp/dev-container-feature";

/// Where a feature's files are.
#[derive(PartialEq)]
pub(super) enum FeatureFiles {
    /// In this folder of the project.
    Project(PathBuf),
    /// In this layer of the store.
    Layer(LayerKey),
}

/// Fetches the features and all that they depend on. Returns them in the order of their installation.
pub(super) fn find_features(
    fetcher: Fetcher<'_>,
    container: &ProjectContainer,
) -> Result<Vec<Feature<FeatureFiles>>> {
    let definition = &container.definition;
    let mut trusted = BTreeSet::new();
    definition.plan_features(|id, dependent| {
        if let FeatureId::Local(folder) = id {
            let manifest = match container.local_features.get(folder) {
                Some(manifest) => manifest.clone(),
                None => MaskedFiles::open(fetcher.context, fetcher.policy)?
                    .read_required(&folder.join(FEATURE_FILE))?,
            };
            return Ok(FetchedFeature { manifest, files: FeatureFiles::Project(folder.clone()) });
        }
        let mut chooser = fetcher.chooser(&id.to_string());
        // The user cannot be shown what a private feature depends on until it has been fetched.
        if dependent.is_some_and(|other| trusted.contains(other) && id.is_sibling_of(other)) {
            chooser = Chooser::User;
        }
        if chooser == Chooser::User {
            trusted.insert(id.clone());
        }

        let layer = fetcher.feature(id, &definition.lock, chooser)?;
        let manifest =
            fetcher.store.view(&[layer])?.read(Path::new(FEATURE_FILE), MAX_FILE_BYTES)?;
        let manifest = manifest.ok_or_else(|| {
            Error::new(format!("{id} is not a feature: it has no {FEATURE_FILE}"))
                .hint("check its name")
        })?;
        Ok(FetchedFeature { manifest, files: FeatureFiles::Layer(layer) })
    })
}

/// The users for whom a feature is installed.
pub(super) struct Users {
    pub container: ImageUser,
    pub remote: ImageUser,
}

/// Describes the step that installs a feature, as root, in an image with these variables.
pub(super) fn install_step(
    feature: &Feature<FeatureFiles>,
    environment: &Environment,
    users: &Users,
) -> Step {
    let mut variables = environment.variables().clone();
    for (name, user) in [("_CONTAINER_USER", &users.container), ("_REMOTE_USER", &users.remote)] {
        variables.insert(name.into(), user.name.clone());
        variables.insert(format!("{name}_HOME"), user.home.to_string_lossy().into_owned());
    }
    variables.extend(feature.option_variables.clone());

    let source = match &feature.files {
        FeatureFiles::Project(folder) => Source::Project(folder.clone()),
        FeatureFiles::Layer(layer) => Source::Layers { stack: vec![*layer], path: "/".into() },
    };
    let script = format!("chmod +x {INSTALL_SCRIPT} && ./{INSTALL_SCRIPT}");
    Step {
        title: format!("the feature {}", feature.request.id),
        arguments: vec!["/bin/sh".into(), "-c".into(), script],
        variables,
        folder: FEATURE_FOLDER.into(),
        mounts: vec![Mount { source, target: FEATURE_FOLDER.into() }],
        ..Step::default()
    }
}
