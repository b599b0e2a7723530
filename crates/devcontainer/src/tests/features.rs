use common::Result;

use super::{FILE, Project, error_in, read};
use crate::{Feature, FeatureId, FetchedFeature};

/// Plans the features of a file. In `manifests`, and in the ids, `@/` stands for a collection. Every
/// version of a feature has the same files.
fn plan(fields: &str, manifests: &[(&str, &str)]) -> Result<Vec<Feature<String>>> {
    let in_full = |text: &str| text.replace("@/", "features.test/all/");
    read(&in_full(&format!("{{{fields}}}"))).plan_features(|id, _| {
        let files = id.unversioned().to_string();
        let manifest = manifests.iter().find(|(name, _)| in_full(name) == files);
        let manifest = in_full(manifest.map_or("{}", |(_, manifest)| manifest)).into_bytes();
        Ok(FetchedFeature { manifest, files })
    })
}

fn order(fields: &str, manifests: &[(&str, &str)]) -> String {
    let features = plan(fields, manifests).unwrap();
    let names: Vec<_> =
        features.iter().filter_map(|feature| feature.files.rsplit('/').next()).collect();
    names.join(" ")
}

#[test]
fn features_follow_what_they_depend_on_and_else_their_names() {
    let features = r#""features": {"@/C:1": {}, "@/b": {}, "@/a:2": {}, "@/off": false}"#;
    let after_c = ("@/a", r#"{"installsAfter": ["@/c", "@/absent", "@/a"]}"#);
    let needs_z = ("@/b", r#"{"dependsOn": {"@/z": {}, "@/c:1.2": {}}}"#);
    assert_eq!(order(features, &[]), "a b c");
    assert_eq!(order(features, &[after_c]), "b c a");
    assert_eq!(order(features, &[needs_z]), "a c z b");

    let renamed =
        [("@/a", r#"{"installsAfter": ["@/old"]}"#), ("@/c", r#"{"legacyIds": ["old"]}"#)];
    assert_eq!(order(features, &renamed), "b c a");
    let other_options = ("@/a", r#"{"dependsOn": {"@/c:1": {"flag": true}}}"#);
    assert_eq!(order(features, &[other_options]), "b c c a");
}

#[test]
fn the_files_own_order_wins_but_not_over_a_dependency() {
    let fields = r#""features": {"@/a": {}, "@/b": {}, "./c": {}},
        "overrideFeatureInstallOrder": ["@/b", "./c"]"#;
    assert_eq!(order(fields, &[]), "b c a");
    assert_eq!(order(fields, &[("@/b", r#"{"installsAfter": ["@/a"]}"#)]), "c a b");
}

#[test]
fn a_circle_and_an_endless_chain_are_refused() {
    let circle =
        [("@/a", r#"{"dependsOn": {"@/b": {}}}"#), ("@/b", r#"{"installsAfter": ["@/a"]}"#)];
    let error = plan(r#""features": {"@/a": {}}"#, &circle).err().unwrap();
    assert!(error.cause.contains("wait for each other"), "{error}");

    let endless = read(r#"{"features": {"f.test/a": {}}}"#).plan_features(|id, _| {
        let manifest = format!(r#"{{"dependsOn": {{"{id}a": {{}}}}}}"#).into_bytes();
        Ok(FetchedFeature { manifest, files: id.clone() })
    });
    assert!(endless.err().unwrap().cause.contains("over 64 features"));
}

#[test]
fn options_become_variables_over_their_defaults() {
    let manifest = r#"{"options": {"version": {"default": "1"}, "with-docs": {"default": true}, "3d": {"default": ""}}}"#;
    for (given, expected) in [
        (r#""2""#, "VERSION=2 WITH_DOCS=true _D="),
        (r#"{"with-docs": false, "list": ["a", "b"]}"#, "LIST=a,b VERSION=1 WITH_DOCS=false _D="),
    ] {
        let features = plan(&format!(r#""features": {{"@/a": {given}}}"#), &[("@/a", manifest)]);
        let variables = features.unwrap().remove(0).option_variables;
        let variables: Vec<_> =
            variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(variables.join(" "), expected);
    }
}

#[test]
fn a_lock_file_gives_the_digest_and_never_the_registry() {
    let lock = r#"{"features": {"f.test/a:1": {"resolved": "evil.test/a@sha256:00", "integrity": "sha256:ab"}}}"#;
    let project = Project::new(&[(FILE, "{}"), (".devcontainer/devcontainer-lock.json", lock)]);
    let lock = project.definition().unwrap().lock;
    assert_eq!(lock.pinned(&FeatureId::Registry("f.test/a:1".into())), "f.test/a@sha256:ab");
    assert_eq!(lock.pinned(&FeatureId::Registry("f.test/a:2".into())), "f.test/a:2");
}

#[test]
fn an_archive_needs_https() {
    assert!(error_in(r#"{"features": {"http://f.test/a.tgz": {}}}"#).contains("https"));
}
