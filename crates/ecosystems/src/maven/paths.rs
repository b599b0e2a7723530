//! The paths of a Maven repository, and of the folder that holds Gradle's own distributions.

/// The most that one request can carry.
const MAX_PATH_BYTES: usize = 400;
const LISTING_FILE: &str = "maven-metadata.xml";
const ARCHETYPE_CATALOG: &str = "archetype-catalog.xml";
/// The name under which Gradle itself is vetted.
pub(super) const GRADLE_PACKAGE: &str = "org.gradle:gradle";
/// The checksums that may lie beside any file, at its path with a dot and this name.
const CHECKSUMS: [&str; 4] = ["sha1", "md5", "sha256", "sha512"];
const SIGNATURE_ENDINGS: [&str; 2] = [".asc", ".sigstore.json"];
/// The files that describe a release: Maven's POM, and Gradle's module file.
const DESCRIPTOR_ENDINGS: [&str; 2] = [".pom", ".module"];

/// What a well-formed path asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Request {
    /// A `maven-metadata.xml`, or its checksum by the algorithm of this name.
    Listing { folder: String, checksum: Option<&'static str> },
    /// A file of one release that holds its code or data.
    Archive(ReleaseFile),
    /// A descriptor, checksum or signature at `path`, which is vetted as the file that it is about.
    Description { path: String, about: ReleaseFile },
    /// The list of project templates, or its checksum.
    Catalog { path: String },
    /// What clients ask for and can do without, such as a list of a folder's files.
    Optional,
}

/// One file of a release.
#[derive(Debug, PartialEq)]
pub(super) struct ReleaseFile {
    /// The package, as `group:artifact`.
    pub name: String,
    /// The name of the release's folder. All builds of a snapshot have the same.
    pub version: String,
    pub path: String,
}

impl Request {
    /// Returns `None` for a path that is not a repository's, or is too long.
    pub(super) fn parse(path: &str) -> Option<Self> {
        let path = path.replace("%2B", "+").replace("%2b", "+");
        if path.len() > MAX_PATH_BYTES {
            return None;
        }
        if path.ends_with('/') || path.starts_with(".meta/") {
            return Some(Self::Optional);
        }
        if !path.split('/').all(is_segment) {
            return None;
        }

        let ending = path.rsplit_once('.').map(|(_, ending)| ending);
        let checksum = CHECKSUMS.into_iter().find(|name| Some(*name) == ending);
        let checked = &path[..path.len() - checksum.map_or(0, |name| name.len() + 1)];
        if checked == ARCHETYPE_CATALOG {
            return Some(Self::Catalog { path });
        }
        if let Some((folder, LISTING_FILE)) = checked.rsplit_once('/') {
            return Some(Self::Listing { folder: folder.to_owned(), checksum });
        }
        let signed = SIGNATURE_ENDINGS.iter().find_map(|ending| checked.strip_suffix(ending));
        let file = ReleaseFile::parse(signed.unwrap_or(checked))?;
        if file.path == path && !DESCRIPTOR_ENDINGS.iter().any(|ending| path.ends_with(ending)) {
            return Some(Self::Archive(file));
        }
        Some(Self::Description { path, about: file })
    }
}

impl ReleaseFile {
    /// The folder says which release a file belongs to. Its own name varies: it may have a
    /// classifier, a snapshot's time, or in a Gradle module another artifact's name.
    pub(super) fn parse(path: &str) -> Option<Self> {
        let Some((folder, file_name)) = path.rsplit_once('/') else {
            return Self::parse_gradle_distribution(path);
        };
        let (package_folder, version) = folder.rsplit_once('/')?;
        let in_file_name = version.strip_suffix("SNAPSHOT").unwrap_or(version);
        if !file_name.contains(&format!("-{in_file_name}")) {
            return None;
        }
        let name = package_name(package_folder)?;
        Some(Self { name, version: version.to_owned(), path: path.to_owned() })
    }

    fn parse_gradle_distribution(file_name: &str) -> Option<Self> {
        let stem = file_name.strip_prefix("gradle-")?.strip_suffix(".zip")?;
        let (version, "bin" | "all" | "src") = stem.rsplit_once('-')? else { return None };
        Some(Self { name: GRADLE_PACKAGE.into(), version: version.into(), path: file_name.into() })
    }
}

/// Returns `group:artifact` for the folder that holds a package's releases.
pub(super) fn package_name(folder: &str) -> Option<String> {
    let (group, artifact) = folder.rsplit_once('/')?;
    Some(format!("{}:{artifact}", group.replace('/', ".")))
}

/// Says whether a text can be one step of a path, with no escape and no way to another folder.
pub(super) fn is_segment(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-+~".contains(c);
    !text.is_empty() && !text.starts_with('.') && text.chars().all(is_allowed)
}

/// Says whether a path on any host ends as `artifact/version/artifact-version….jar`.
pub(super) fn looks_like_artifact(path: &str) -> bool {
    let steps: Vec<_> = path.rsplitn(4, '/').collect();
    let [file_name, version, artifact, _] = steps[..] else { return false };
    [".jar", ".aar", ".war"].iter().any(|ending| file_name.ends_with(ending))
        && file_name.starts_with(&format!("{artifact}-{}", version.trim_end_matches("snapshot")))
}

/// Returns the classifier and the type of the artifact at a URL, where it is not a plain jar.
pub(super) fn classifier_and_type(url: &str) -> Option<Vec<(&'static str, String)>> {
    let [file_name, version, artifact, _] = url.rsplitn(4, '/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let rest = file_name.strip_prefix(&format!("{artifact}-{version}"))?;
    let (classifier, kind) = rest.split_once('.')?;
    let mut qualifiers = Vec::new();
    if let Some(classifier) = classifier.strip_prefix('-') {
        qualifiers.push(("classifier", classifier.to_owned()));
    }
    if kind != "jar" {
        qualifiers.push(("type", kind.to_owned()));
    }
    Some(qualifiers)
}
