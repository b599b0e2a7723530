//! Clears an agent's files out of a sandbox's home, and writes them anew.

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use serde_json::Value;
use workspace::{HomeFile, HomeFiles, SandboxHome};

use super::{
    carry::{Copies, carry_changes},
    copier::Copier,
    settings::{SandboxSettings, read_settings},
    spec::HomeSpec,
};
use crate::{
    document,
    mask::Masker,
    profile::{HomePath, Settings},
    reviewed::{ReviewRules, ReviewedFiles},
    setup::Setup,
};

/// Tells the agent that it is in a sandbox, and what to do about a refusal.
const NOTICE: &str = include_str!("notice.md");
/// Follows it in a sandbox with `sudo`.
const SUDO_NOTICE: &str = "`sudo` works, on a private copy of the system: install packages with it, and start servers with `service`.\n";

/// What has been written into a sandbox's home.
pub struct Populated {
    /// What the user should be told.
    pub notices: Vec<String>,
    /// The rules by which the agent's changes come back.
    pub rules: ReviewRules,
    /// The files to which they apply.
    pub files: ReviewedFiles,
}

/// Lists the paths of the home that are made anew at each start.
pub(crate) fn own_paths(setup: &Setup, rules: &ReviewRules) -> Vec<PathBuf> {
    let listed = setup.profile.folders.iter().chain(&setup.profile.copy);
    let reviewed = rules.entries().map(|(path, _)| path.to_owned());
    listed.map(|HomePath(path)| path.clone()).chain(reviewed).collect()
}

/// Removes whatever the home has at these paths.
pub(crate) fn clear(paths: &[PathBuf], home: &SandboxHome) -> Result<()> {
    for path in paths {
        home.remove(path).cannot_at("clear the sandbox's", Path::new("~").join(path))?;
    }
    Ok(())
}

/// Writes the agent's files. The `rules` are completed with all that cofferdam adds to them.
pub(crate) fn populate(
    setup: &Setup,
    mut rules: ReviewRules,
    spec: &HomeSpec<'_>,
) -> Result<Populated> {
    let credentials = spec.credential_values.values().cloned().collect();
    let others: Vec<_> = spec.other_secrets.iter().map(|known| known.secret.clone()).collect();
    let masker = Masker::new(spec.placeholders, credentials, &others);
    let mut copier = Copier::new(&masker);
    let mut documents = Vec::new();
    for (path, source) in sources(setup, &rules) {
        if document::is_document(&path) {
            documents.push(HomePath(path));
        } else {
            copier.copy(&source, &path);
        }
    }
    let Copier { files, first_left_out, .. } = copier;
    let SandboxSettings { copies, added } = read_settings(setup, &documents, spec, &masker)?;
    let mut copies = Copies { files, settings: copies };

    rules.inherit(spec.earlier_rules);
    rules.placeholders.extend(masker.into_masked().into_keys());
    rules
        .placeholders
        .extend(spec.credential_values.keys().filter_map(|name| spec.placeholder(name)));
    rules.placeholders.extend(spec.other_secrets.iter().map(|known| known.placeholder.clone()));
    for (HomePath(path), tree) in &added {
        rules.added_settings.insert(path.clone(), tree.clone());
    }
    let reviewed = carry_changes(&mut copies, &rules, spec.earlier_files);

    let Copies { mut files, settings } = copies;
    add_own_text(&mut files, &mut rules, setup, spec);
    add_settings(&mut files, settings, added);
    for (path, HomeFile { content, mode }) in files {
        let written = spec.home.create(&path, mode).and_then(|mut file| file.write_all(&content));
        written.cannot_at("write the sandbox's", Path::new("~").join(path))?;
    }
    let mut notices = setup.notices.clone();
    if let Some(path) = first_left_out {
        notices.push(format!(
            "{} is not in the sandbox, and maybe more: the agent's own files are too many or unreadable",
            path.display()
        ));
    }
    Ok(Populated { notices, rules, files: reviewed })
}

/// Returns where the host has each file and folder that is copied in, by its path in the home.
fn sources(setup: &Setup, rules: &ReviewRules) -> BTreeMap<PathBuf, PathBuf> {
    let copied = setup.profile.copy.iter().map(|path| (path.0.clone(), setup.host.path(path)));
    let reviewed = rules.entries().map(|(path, source)| (path.to_owned(), source.to_owned()));
    copied.chain(reviewed).collect()
}

/// Adds the files of settings, with the profile's laid over the user's.
fn add_settings(files: &mut HomeFiles, mut settings: Settings, added: Settings) {
    for (path, layer) in added {
        document::merge(settings.entry(path).or_default(), layer);
    }
    for (HomePath(path), tree) in settings {
        if !tree.is_null() {
            let content = document::render(&path, &tree);
            files.insert(path, HomeFile::private(content));
        }
    }
}

/// Adds the text that comes from cofferdam and the profile, and not from the user's files.
fn add_own_text(
    files: &mut HomeFiles,
    rules: &mut ReviewRules,
    setup: &Setup,
    spec: &HomeSpec<'_>,
) {
    let profile = &setup.profile;
    let mut texts = BTreeMap::<PathBuf, String>::new();
    let existing = profile.instructions.iter().find(|path| files.contains_key(&path.0));
    if let Some(HomePath(path)) = existing.or(profile.instructions.last()) {
        let notice = NOTICE.replace("{sandbox}", spec.sandbox.as_str());
        let sudo = if spec.has_sudo { SUDO_NOTICE } else { "" };
        texts.insert(path.clone(), format!("\n\n{notice}{sudo}"));
    }
    for (HomePath(path), text) in &profile.write {
        texts.entry(path.clone()).or_default().push_str(text);
    }
    if let Some(HomePath(path)) = &profile.variables_file {
        texts.entry(path.clone()).or_default().push_str(&variables_as_dotenv(setup, spec));
    }
    for (path, text) in &texts {
        append(files, path, text.as_bytes());
    }
    let ignores = [spec.git_ignores, b"\n", profile.ignore.join("\n").as_bytes()].concat();
    append(files, ".config/git/ignore".as_ref(), &ignores);
    rules.set_added_text(texts);
}

fn append(files: &mut HomeFiles, path: &Path, text: &[u8]) {
    let file = files.entry(path.to_owned()).or_insert_with(|| HomeFile::private(Vec::new()));
    file.content.extend_from_slice(text);
}

/// Returns the profile's variables and the placeholders. Each value is quoted as JSON quotes it.
fn variables_as_dotenv(setup: &Setup, spec: &HomeSpec<'_>) -> String {
    let mut text = String::new();
    for (name, value) in &setup.layer.env.set {
        text += &format!("{name}={}\n", Value::from(value.as_str()));
    }
    for (name, value) in spec.placeholder_variables {
        text += &format!("{}={}\n", name.display(), Value::from(value.to_string_lossy()));
    }
    text
}
