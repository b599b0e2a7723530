//! The places from which `mvnw` and `gradlew` download their tools. A project names them, so they are
//! open only if they are the user's own or are trusted.

use super::{
    paths::{GRADLE_PACKAGE, ReleaseFile},
    properties,
};
use crate::{config::ConfigReader, project::Dependency};

const MAVEN_FILE: &str = ".mvn/wrapper/maven-wrapper.properties";
const GRADLE_FILE: &str = "gradle/wrapper/gradle-wrapper.properties";
/// Maven and its wrapper are ordinary artifacts, in this folder of a repository.
const MAVEN_GROUP_FOLDER: &str = "/org/apache/maven/";

pub(super) fn read(reader: &mut ConfigReader<'_>) {
    let maven = properties::parse(&reader.project_file(MAVEN_FILE));
    for url in ["distributionUrl", "wrapperUrl"].into_iter().filter_map(|key| maven.get(key)) {
        if let Some((repository, _)) = url.split_once(MAVEN_GROUP_FOLDER) {
            reader.add_registry(repository);
        }
    }
    if let Some((folder, _)) = gradle_distribution(&reader.project_file(GRADLE_FILE)) {
        reader.add_registry(&folder);
    }
}

/// The wrapper pins one version of Gradle.
pub(super) fn read_gradle_version(text: &str) -> Vec<Dependency> {
    let pin =
        |(_, file): (String, ReleaseFile)| Dependency::new(GRADLE_PACKAGE, Some(&file.version));
    gradle_distribution(text).map(pin).into_iter().collect()
}

/// Returns the URL of the distribution's folder, and its file.
fn gradle_distribution(text: &str) -> Option<(String, ReleaseFile)> {
    let properties = properties::parse(text);
    let (folder, file_name) = properties.get("distributionUrl")?.trim().rsplit_once('/')?;
    Some((folder.to_owned(), ReleaseFile::parse(file_name)?))
}
