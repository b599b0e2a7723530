//! Finds the user's own Maven and Gradle, and reads their built-in repositories out of their jars.

use std::path::{Path, PathBuf};

use crate::{
    config::{ConfigReader, ConfigSource},
    xml::Element,
};

/// Where the folder with `lib` may be, from the one above the program's `bin`.
const PACKAGED_LAYOUTS: [&str; 4] = ["", "libexec", "maven", "libexec/gradle"];
/// Where version managers keep each tool's installations, from the home.
const MANAGED_FOLDERS: [&str; 3] =
    [".local/share/mise/installs", ".asdf/installs", ".sdkman/candidates"];
/// A wrapper unpacks its tool into `dists/NAME/HASH/NAME`.
const MAX_SEARCH_DEPTH: usize = 3;
const MAX_FOLDERS_SEARCHED: usize = 64;

const MAVEN_JAR: &str = "maven-model-builder-";
/// The POM from which every other inherits.
const SUPER_POM: &str = "org/apache/maven/model/pom-4.0.0.xml";

const GRADLE_JAR: &str = "gradle-core-api-";
/// The jars, and the classes in them, that hold the URLs of `mavenCentral()` and `google()`, and of
/// the plugin portal.
const GRADLE_REPOSITORY_CLASSES: [(&str, &str); 2] = [
    (GRADLE_JAR, "org/gradle/api/artifacts/ArtifactRepositoryContainer.class"),
    (
        "gradle-dependency-management-",
        "org/gradle/api/internal/artifacts/BaseRepositoryFactory.class",
    ),
];
/// The same for the server from which the wrapper downloads Gradle.
const GRADLE_DISTRIBUTION_CLASS: (&str, &str) =
    ("gradle-core-", "org/gradle/util/internal/DistributionLocator.class");

/// One installed Maven or Gradle.
pub(super) struct Installation<'a> {
    source: &'a dyn ConfigSource,
    /// The folder that holds its `lib`.
    pub folder: PathBuf,
}

impl<'a> Installation<'a> {
    pub(super) fn find_maven(reader: &ConfigReader<'a>) -> Option<Self> {
        let wrapped = reader.source.home().join(".m2/wrapper/dists");
        Self::find(reader.source, ["mvn", "maven"], wrapped, MAVEN_JAR)
    }

    pub(super) fn find_gradle(reader: &ConfigReader<'a>, user_home: &Path) -> Option<Self> {
        Self::find(reader.source, ["gradle", "gradle"], user_home.join("wrapper/dists"), GRADLE_JAR)
    }

    /// Takes the tool on `PATH`, or else one that a wrapper or a version manager has installed.
    fn find(
        source: &'a dyn ConfigSource,
        [program, tool]: [&str; 2],
        wrapped: PathBuf,
        jar: &str,
    ) -> Option<Self> {
        let at = |folder: PathBuf| {
            let installation = Self { source, folder };
            installation.find_jar(jar)?;
            Some(installation)
        };
        let on_path = source.find_program(program);
        if let Some(top) = on_path.as_deref().and_then(|path| path.ancestors().nth(2))
            && let Some(found) = PACKAGED_LAYOUTS.iter().find_map(|layout| at(top.join(layout)))
        {
            return Some(found);
        }

        let managed = MANAGED_FOLDERS.iter().map(|folder| source.home().join(folder).join(tool));
        let mut pending: Vec<_> = managed.chain([wrapped]).map(|folder| (folder, 0)).collect();
        for _ in 0..MAX_FOLDERS_SEARCHED {
            let (folder, depth) = pending.pop()?;
            let names = source.folder_names(&folder);
            if names.iter().any(|name| name == "lib") {
                if let Some(found) = at(folder) {
                    return Some(found);
                }
            } else if depth < MAX_SEARCH_DEPTH {
                pending.extend(names.iter().map(|name| (folder.join(name), depth + 1)));
            }
        }
        None
    }

    /// Returns Maven's super POM.
    pub(super) fn super_pom(&self) -> Option<Element> {
        Element::parse(&String::from_utf8_lossy(&self.read_member((MAVEN_JAR, SUPER_POM))))
    }

    /// Returns the URLs of Gradle's built-in repositories, and of the folder of its distributions.
    pub(super) fn gradle_urls(&self) -> Vec<String> {
        let mut urls = Vec::new();
        for class in GRADLE_REPOSITORY_CLASSES {
            urls.append(&mut url_constants(&self.read_member(class)));
        }
        if let Some(server) = url_constants(&self.read_member(GRADLE_DISTRIBUTION_CLASS)).first() {
            let server = server.split("/distributions").next().unwrap_or(server);
            urls.push(format!("{server}/distributions"));
        }
        urls
    }

    /// Returns nothing if no such jar has the member.
    fn read_member(&self, (jar, member): (&str, &str)) -> Vec<u8> {
        self.find_jar(jar).map(|jar| self.source.zip_member(&jar, member)).unwrap_or_default()
    }

    /// Returns the jar whose name is `start` and then a version.
    fn find_jar(&self, start: &str) -> Option<PathBuf> {
        let is_wanted = |name: &&String| {
            let version = name.strip_prefix(start).unwrap_or_default();
            version.starts_with(|c: char| c.is_ascii_digit()) && version.ends_with(".jar")
        };
        for folder in ["lib", "lib/plugins"].map(|name| self.folder.join(name)) {
            if let Some(name) = self.source.folder_names(&folder).iter().find(is_wanted) {
                return Some(folder.join(name));
            }
        }
        None
    }
}

/// Returns the constants of a class that are HTTPS URLs. A text there is the byte 1, two bytes of
/// length, and its own bytes.
fn url_constants(class: &[u8]) -> Vec<String> {
    let mut urls = Vec::new();
    for start in 0..class.len() {
        if let [1, high, low, rest @ ..] = &class[start..]
            && rest.starts_with(b"https://")
            && let Some(url) = rest.get(..usize::from(u16::from_be_bytes([*high, *low])))
        {
            urls.push(String::from_utf8_lossy(url).into_owned());
        }
    }
    urls
}
