//! The image or Dockerfile that a dev container starts from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use common::Result;

use crate::fields::{Fields, Reader};

/// What a dev container starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An image, by its name in a registry.
    Image(String),
    /// The result of a Dockerfile.
    Build(Build),
}

/// A Dockerfile to build. Its paths are relative to the project's root.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// The Dockerfile.
    pub dockerfile: PathBuf,
    /// The folder that it copies from.
    pub context: PathBuf,
    /// The values for its `ARG`s.
    pub arguments: BTreeMap<String, String>,
    /// The stage to build, if not the last.
    pub target: Option<String>,
}

/// Takes `image` and `build` from the fields of a `devcontainer.json` in `folder`.
pub(crate) fn read_source(
    fields: &mut Fields<'_>,
    folder: &Path,
    reader: &mut Reader<'_>,
) -> Result<Option<Source>> {
    let image = reader.optional_text(fields.take("image"))?;
    // Older files have these two outside `build`.
    let old_dockerfile = fields.take("dockerFile").or(fields.take("dockerfile"));
    let old_context = fields.take("context");
    let mut build = fields.take("build").map(Fields::of).transpose()?.unwrap_or_default();

    let dockerfile = build.take("dockerfile").or(build.take("dockerFile")).or(old_dockerfile);
    let Some(dockerfile) = dockerfile else {
        build.ignore_rest("build.", reader);
        return Ok(image.map(Source::Image));
    };
    let written = reader.text(dockerfile)?;
    let mut result = Build {
        dockerfile: reader.path(dockerfile, folder, &written)?,
        context: PathBuf::new(),
        arguments: reader.pairs(build.take("args"))?.into_iter().collect(),
        target: reader.optional_text(build.take("target"))?,
    };
    result.context = match build.take("context").or(old_context) {
        Some(context) => {
            let written = reader.text(context)?;
            reader.path(context, folder, &written)?
        }
        None => result.dockerfile.parent().unwrap_or(folder).into(),
    };
    build.ignore_rest("build.", reader);
    Ok(Some(Source::Build(result)))
}
