//! Manifests are flagged for the parts that run, and for new dependencies; not for a version bump.
//!
//! Each is boiled down to facts, and only a fact that the old file lacked is reported.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::Version;

/// What to tell the user, and the detail that must also match.
type Facts = BTreeSet<(String, String)>;

/// Dotted keys, in which `*` is any one key.
struct Layout {
    runs: &'static [&'static str],
    dependencies: &'static [&'static str],
}

const NPM: Layout = Layout {
    runs: &[
        "scripts.*",
        "packageManager",
        "devEngines",
        "gypfile",
        "husky",
        "lint-staged",
        "simple-git-hooks",
        "pre-commit",
        "overrides",
        "resolutions",
        "pnpm",
        "trustedDependencies",
        "workspaces",
        "publishConfig",
    ],
    dependencies: &["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"],
};
const COMPOSER: Layout = Layout {
    runs: &["scripts.*", "repositories", "config"],
    dependencies: &["require", "require-dev"],
};
const CARGO: Layout = Layout {
    runs: &[
        "package.build",
        "package.links",
        "lib.proc-macro",
        "lib.proc_macro",
        "lib.crate-type",
        "patch",
        "replace",
        "cargo-features",
    ],
    dependencies: &[
        "dependencies",
        "dev-dependencies",
        "build-dependencies",
        "dev_dependencies",
        "build_dependencies",
        "workspace.dependencies",
        "target.*.*",
    ],
};
const PYTHON: Layout = Layout {
    runs: &[
        "build-system.build-backend",
        "build-system.backend-path",
        "project.entry-points",
        "tool.setuptools.cmdclass",
        "tool.poetry.build",
        "tool.poetry.source",
        "tool.poetry.requires-plugins",
        "tool.pdm",
        "tool.hatch",
        "tool.poe",
        "tool.tox",
        "tool.pixi",
        "tool.uv",
        "tool.mypy.plugins",
        "tool.pylint.*.init-hook",
    ],
    dependencies: &[
        "build-system.requires",
        "project.dependencies",
        "project.optional-dependencies.*",
        "dependency-groups.*",
        "tool.poetry.dependencies",
        "tool.poetry.dev-dependencies",
        "tool.poetry.group.*.dependencies",
    ],
};

pub(super) fn assess(path: &Path, old: Option<&Version>, new: &Version) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_requirements = name.contains("requirements")
        || name.starts_with("constraints")
        || path.parent().is_some_and(|folder| folder.ends_with("requirements"));
    let read: fn(&str) -> Option<Facts> = match &*name {
        "package.json" => |text| Some(NPM.facts(&serde_json::from_str(text).ok()?)),
        "composer.json" => |text| Some(COMPOSER.facts(&serde_json::from_str(text).ok()?)),
        "Cargo.toml" => |text| Some(CARGO.facts(&toml::from_str(text).ok()?)),
        "pyproject.toml" => |text| Some(PYTHON.facts(&toml::from_str(text).ok()?)),
        "go.mod" => |text| Some(go_facts(text)),
        _ if is_requirements && (name.ends_with(".txt") || name.ends_with(".in")) => {
            |text| Some(text.lines().flat_map(requirement).collect())
        }
        _ => return Vec::new(),
    };
    let facts = |version: &Version| {
        read(str::from_utf8(version.lines()?).ok()?.trim_start_matches('\u{feff}'))
    };
    match facts(new) {
        Some(now) => now
            .difference(&old.and_then(facts).unwrap_or_default())
            .map(|(said, _)| format!("it {said}"))
            .collect(),
        None => vec!["a manifest that cannot be parsed, so what it runs is unknown".into()],
    }
}

impl Layout {
    fn facts(&self, manifest: &Value) -> Facts {
        let runs = select(manifest, self.runs)
            .into_iter()
            .map(|(key, value)| (format!("changes {key}, which can run code"), value.to_string()));
        let mut facts: Facts = runs.collect();
        for (_, list) in select(manifest, self.dependencies) {
            let named = list
                .as_object()
                .into_iter()
                .flatten()
                .flat_map(|(name, spec)| dependency(name, unusual_source(spec)));
            facts.extend(
                named.chain(
                    list.as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(Value::as_str)
                        .flat_map(requirement),
                ),
            );
        }
        facts
    }
}

fn select<'a>(root: &'a Value, patterns: &[&str]) -> Vec<(String, &'a Value)> {
    let descend = |found: Vec<(String, &'a Value)>, step: &str| {
        let children = |(path, value): (String, &'a Value)| {
            let entries = value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| step == "*" || *key == step);
            entries
                .map(|(key, child)| {
                    (format!("{path}.{key}").trim_start_matches('.').to_owned(), child)
                })
                .collect::<Vec<_>>()
        };
        found.into_iter().flat_map(children).collect()
    };
    patterns
        .iter()
        .flat_map(|pattern| pattern.split('.').fold(vec![(String::new(), root)], descend))
        .collect()
}

fn dependency(name: &str, source: Option<String>) -> Facts {
    let source = source.map(|source| format!("takes {name} from {source}"));
    [format!("adds the dependency {name}")]
        .into_iter()
        .chain(source)
        .map(|said| (said, String::new()))
        .collect()
}

/// Anything other than a version of that name from the usual registry.
fn unusual_source(spec: &Value) -> Option<String> {
    const KEYS: [&str; 10] = [
        "git",
        "rev",
        "branch",
        "tag",
        "path",
        "url",
        "registry",
        "registry-index",
        "package",
        "source",
    ];
    match spec {
        Value::String(text) if text.starts_with("workspace:") || text.starts_with("catalog:") => {
            None
        }
        Value::String(text) => {
            (text.contains([':', '/']) || text.starts_with('.') || text.ends_with("gz"))
                .then(|| text.clone())
        }
        Value::Array(specs) => {
            specs.iter().filter_map(unusual_source).reduce(|a, b| format!("{a}, {b}"))
        }
        _ => KEYS
            .iter()
            .filter_map(|key| Some(format!("{key} {}", spec.get(key)?)))
            .reduce(|a, b| format!("{a}, {b}")),
    }
}

/// One line in pip's format.
fn requirement(line: &str) -> Facts {
    let line = line.split(" #").next().unwrap_or_default().trim();
    let name: String =
        line.chars().take_while(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect();
    if line.is_empty() || line.starts_with('#') || line.starts_with("--hash") {
        Facts::new()
    } else if line.starts_with(['-', '.']) || line.contains(['/', '@']) {
        Facts::from([(format!("installs from `{line}`"), String::new())])
    } else {
        dependency(&name.to_lowercase().replace(['_', '.'], "-"), None)
    }
}

fn go_facts(text: &str) -> Facts {
    let (mut facts, mut block) = (Facts::new(), None);
    for line in text.lines() {
        let words: Vec<_> = block
            .into_iter()
            .chain(line.split("//").next().unwrap_or_default().split_whitespace())
            .collect();
        match words[..] {
            [directive, "("] => block = Some(directive),
            [_, ")"] => block = None,
            ["require", module, ..] => facts.extend(dependency(module, None)),
            ["replace" | "toolchain" | "tool", _, ..] => {
                facts.extend([(format!("adds `{}`", words.join(" ")), String::new())])
            }
            _ => {}
        }
    }
    facts
}
