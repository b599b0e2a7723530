//! The entries of `packages.allow` and `packages.deny`.

use std::{fmt, str::FromStr};

use ecosystems::Ecosystem;

use crate::{values::text_setting::text_setting, wildcard::matches_name};

/// A pattern for packages, such as `npm:left-pad@1.3.0`. `*` stands for anything in the name and
/// in the version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSpec {
    ecosystem: Ecosystem,
    name: String,
    version: Option<String>,
}

text_setting!(
    PackageSpec,
    "ECOSYSTEM:NAME or ECOSYSTEM:NAME@VERSION, such as npm:left-pad@1.3.0",
    ["string"]
);

impl PackageSpec {
    /// Whether `bound` covers every release that this does.
    pub(crate) fn is_within(&self, bound: &Self) -> bool {
        bound.matches_package(self.ecosystem, &self.name)
            && bound.matches_version(self.version.as_deref().unwrap_or("*"))
    }

    pub(super) fn matches_package(&self, ecosystem: Ecosystem, name: &str) -> bool {
        ecosystem == self.ecosystem
            && matches_name(&ecosystem.normalise(&self.name), &ecosystem.normalise(name))
    }

    pub(super) fn matches_version(&self, version: &str) -> bool {
        let Some(pattern) = &self.version else { return true };
        matches_name(pattern.trim_start_matches('v'), version.trim_start_matches('v'))
            || self.ecosystem.is_same_version(pattern, version)
    }
}

impl FromStr for PackageSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |advice: &str| format!("`{text}` is not a package: {advice}");
        let (ecosystem, rest) = text.trim().split_once(':').unwrap_or_default();
        let ecosystem = Ecosystem::from_str(ecosystem).map_err(|advice| invalid(&advice))?;
        let (name, version) = split_version(rest);
        if !is_word(name, ecosystem.name_punctuation()) {
            return Err(invalid("write a name, such as `npm:left-pad` or `npm:@scope/*`"));
        }
        if version.is_some_and(|version| !is_version_pattern(version, ecosystem)) {
            return Err(invalid(
                "give one version, or a pattern such as `1.*`; not a range or a tag",
            ));
        }
        Ok(Self { ecosystem, name: name.to_owned(), version: version.map(str::to_owned) })
    }
}

/// A version follows `==` or the last `@`. An `@` at the start is part of the name.
fn split_version(text: &str) -> (&str, Option<&str>) {
    if let Some((name, version)) = text.split_once("==") {
        return (name, Some(version));
    }
    match text.rsplit_once('@') {
        Some((name, version)) if !name.is_empty() => (name, Some(version)),
        _ => (text, None),
    }
}

fn is_word(text: &str, punctuation: &str) -> bool {
    let is_allowed =
        |c: char| c.is_ascii_alphanumeric() || "*._-".contains(c) || punctuation.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

fn is_version_pattern(text: &str, ecosystem: Ecosystem) -> bool {
    let begins_as_number = text.starts_with(|c: char| c.is_ascii_digit() || "v*".contains(c));
    is_word(text, ecosystem.version_punctuation())
        && (begins_as_number || !ecosystem.versions_begin_with_digit())
        && !text.ends_with(".x")
}

impl fmt::Display for PackageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ecosystem, self.name)?;
        if let Some(version) = &self.version {
            write!(f, "@{version}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn specs_follow_each_ecosystems_spelling() {
        for (spec, package, expected) in [
            ("pypi:Bad_Lib", "pypi:bad.-lib@1", true),
            ("pypi:a==1.0", "pypi:a@1.0.0", true),
            ("cargo:serde_json", "cargo:Serde-Json@1.0.0", true),
            ("NPM:LIB", "npm:lib@1.0.0", true),
            ("npm:a_b", "npm:a-b@1.0.0", false),
            ("npm:@scope/*@1.*", "npm:@scope/x@1.2.0", true),
            ("npm:@scope/*@1.*", "npm:@scope/x@11.0.0", false),
            ("go:lib.test/a@1.2.0", "go:lib.test/a@v1.2.0", true),
            ("apt:libstdc++6@0:1.0~rc1-1", "apt:libstdc++6@1.0~rc1-1", true),
            ("conda:_lib@1.0", "conda:_LIB@1.0.0", true),
            ("npm:a", "pypi:a@1", false),
        ] {
            let spec: PackageSpec = spec.parse().unwrap();
            let package: PackageSpec = package.parse().unwrap();
            let matches = spec.matches_package(package.ecosystem, &package.name)
                && spec.matches_version(&package.version.unwrap());
            assert_eq!(matches, expected, "{spec}");
        }
    }

    #[test]
    fn ranges_tags_and_unknown_ecosystems_are_refused() {
        for text in [
            "left-pad",
            "unheard-of:a",
            "npm:",
            "npm:a@^1",
            "npm:a@latest",
            "npm:a@1.x",
            "pypi:a>=1",
        ] {
            assert!(text.parse::<PackageSpec>().is_err(), "{text}");
        }
    }
}
