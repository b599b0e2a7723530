//! Where an image comes from: a registry, a layout or an archive.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use common::{Error, Result, env::absolute_variable};

use crate::reference::Reference;

const LAYOUT_PREFIX: &str = "oci:";
const ARCHIVE_PREFIX: &str = "docker-archive:";

/// What `--image` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageSource {
    /// An image in a registry.
    Registry(Reference),
    /// `oci:PATH[:TAG]`, an OCI layout.
    Layout {
        /// The layout's folder, or a tar file of it.
        path: PathBuf,
        /// Which of its images, if it has several.
        tag: Option<String>,
    },
    /// `docker-archive:PATH[:NAME]`, a file that `docker save` wrote.
    Archive {
        /// The file.
        path: PathBuf,
        /// Which of its images, if it has several.
        name: Option<String>,
    },
}

impl ImageSource {
    /// Parses the text. A relative path in it starts from `folder`, and `~` stands for the home.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        if let Some(rest) = text.strip_prefix(LAYOUT_PREFIX) {
            let (path, tag) = split_path(rest, folder)?;
            return Ok(Self::Layout { path, tag });
        }
        if let Some(rest) = text.strip_prefix(ARCHIVE_PREFIX) {
            let (path, name) = split_path(rest, folder)?;
            return Ok(Self::Archive { path, name });
        }
        Ok(Self::Registry(text.strip_prefix("docker://").unwrap_or(text).parse()?))
    }

    /// Says whether it is read from the host's files.
    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Registry(_))
    }
}

/// Splits `PATH[:NAME]` at its first colon, as other tools do, unless a longer path exists.
fn split_path(text: &str, folder: &Path) -> Result<(PathBuf, Option<String>)> {
    let absolute = |path: &str| match (Path::new(path).strip_prefix("~"), absolute_variable("HOME"))
    {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path).components().collect(),
    };
    let ends: Vec<_> = text.match_indices(':').map(|(end, _)| end).chain([text.len()]).collect();
    let existing = ends.iter().rev().find(|end| absolute(&text[..**end]).exists());
    let (path, rest) = text.split_at(*existing.unwrap_or(&ends[0]));
    if path.is_empty() {
        return Err(Error::new("the image's path is empty")
            .hint("write oci:PATH[:TAG] or docker-archive:PATH[:NAME]"));
    }
    let name = rest.strip_prefix(':').filter(|name| !name.is_empty());
    Ok((absolute(path), name.map(str::to_owned)))
}

impl From<Reference> for ImageSource {
    fn from(reference: Reference) -> Self {
        Self::Registry(reference)
    }
}

impl fmt::Display for ImageSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, path, name) = match self {
            Self::Registry(reference) => return write!(f, "{reference}"),
            Self::Layout { path, tag } => (LAYOUT_PREFIX, path, tag),
            Self::Archive { path, name } => (ARCHIVE_PREFIX, path, name),
        };
        write!(f, "{prefix}{}", path.display())?;
        match name {
            Some(name) => write!(f, ":{name}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_absolute_and_may_have_a_colon_in_it() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::create_dir(scratch.path().join("a:b")).unwrap();
        let parse = |text| ImageSource::parse(text, scratch.path());
        let layout = |path: &str, tag: Option<&str>| {
            Ok(ImageSource::Layout { path: scratch.path().join(path), tag: tag.map(Into::into) })
        };
        assert_eq!(parse("oci:./x"), layout("x", None));
        assert_eq!(parse("oci:x:app:1"), layout("x", Some("app:1")));
        assert_eq!(parse("oci:a:b"), layout("a:b", None));
        assert_eq!(parse("oci:a:b:1"), layout("a:b", Some("1")));
        assert_eq!(
            parse("docker-archive:/x.tar:app:1").unwrap().to_string(),
            "docker-archive:/x.tar:app:1"
        );
        assert_eq!(parse("docker://images.test/a").unwrap().to_string(), "images.test/a:latest");
        assert!(parse("oci:").is_err() && parse("oci::1").is_err());
    }
}
