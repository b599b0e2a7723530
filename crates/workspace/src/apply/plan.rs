//! Works out what the chosen changes mean for the target as it is now. Nothing is written.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use secrets::SecretContent;

use super::{
    merge::merge_text,
    reconcile::{ConflictKind, Resolution, reconcile},
    state::{State, is_folder},
    target::{Found, Target},
    target_secrets::{MaskedFile, TargetSecrets},
};
use crate::{
    changes::{
        change::{Ignored, Side},
        choice::Choice,
        set::ChangeSet,
    },
    fs::{
        content::{Content, Text},
        entry::Kind,
        home_file::HomeFile,
    },
    layers::format::TREE,
};

/// A change that cannot be applied because the target has changed too.
#[derive(Debug)]
pub struct Conflict {
    /// The path, relative to the project.
    pub path: PathBuf,
    /// The reason, in words for the user.
    pub reason: String,
}

/// How a plan treats the paths that both sides have changed.
pub struct MergeOptions {
    /// What the user calls the target, and then the source of the changes: "host" and "sandbox".
    pub labels: [&'static str; 2],
    /// Conflicting lines are written between conflict markers, instead of being refused.
    pub markers: bool,
    /// A conflict in an ignored file does not count, and the target keeps its own file.
    pub keeps_ignored_files: bool,
    /// The target's secrets, if it has real ones where the changes have placeholders.
    pub secrets: Option<TargetSecrets>,
}

/// The state that the target has at one path, and the state that it is to get.
#[derive(Clone, Copy)]
pub(super) struct PlannedStep {
    /// What the target has now.
    pub before: Option<State>,
    /// What it is to have.
    pub after: Option<State>,
}

/// All that applying some changes would do to a target. Paths are relative to the project.
pub struct Plan<'a> {
    /// The changes that it takes some of.
    pub(super) set: &'a ChangeSet,
    options: MergeOptions,
    /// The target's top folder.
    pub(super) root: PathBuf,
    /// The paths that change. A folder sorts before what it holds.
    pub(super) steps: BTreeMap<PathBuf, PlannedStep>,
    /// The plans for other roots, which the journal carries out together with this one.
    pub(super) included: Vec<Plan<'a>>,
    /// The new content that neither tree has: merged, unmasked, or with only some hunks.
    computed: HashMap<PathBuf, Vec<u8>>,
    /// The paths at which the target has secrets, so that the journal must encrypt them.
    secret_paths: HashSet<PathBuf>,
    /// The key with which it does so.
    key_file: Option<PathBuf>,
    /// The keys whose real secret is replaced or removed, each with its file.
    pub lost_secrets: Vec<(PathBuf, String)>,
    /// The changes that cannot be applied. While there are any, the plan cannot be carried out.
    pub conflicts: Vec<Conflict>,
    /// The files that both sides changed, and that merge cleanly.
    pub merged: Vec<PathBuf>,
    /// The files that both sides changed, and that get conflict markers.
    pub marked: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    /// Plans how to apply some of a set's changes to the tree at `root`.
    pub fn new(
        set: &'a ChangeSet,
        choices: &[Choice<'_>],
        root: &Path,
        options: MergeOptions,
    ) -> Result<Self> {
        let mut target = Target::open_to_read(root).cannot_at("open", root)?;
        let mut plan = Self::empty(set, root, options);
        for choice in choices {
            plan.add_change(choice, &mut target).cannot_at("compare", &choice.change.path)?;
        }
        // The deepest folder comes first, because one that stays keeps those above it too.
        for path in choices.iter().rev().map(|choice| &choice.change.path) {
            plan.keep_folder_unless_emptied(path, &mut target).cannot_at("list", path)?;
        }
        Ok(plan)
    }

    /// Begins a plan whose files are given [one by one](Self::replace_file), and all encrypted in
    /// the journal.
    pub(super) fn sealed(set: &'a ChangeSet, root: &Path, key_file: &Path) -> Self {
        let options = MergeOptions {
            labels: ["host", "sandbox"],
            markers: false,
            keeps_ignored_files: false,
            secrets: None,
        };
        Self { key_file: Some(key_file.to_owned()), ..Self::empty(set, root, options) }
    }

    fn empty(set: &'a ChangeSet, root: &Path, options: MergeOptions) -> Self {
        Self {
            set,
            key_file: options.secrets.as_ref().map(|secrets| secrets.key_file.clone()),
            options,
            root: root.to_owned(),
            steps: BTreeMap::new(),
            included: Vec::new(),
            computed: HashMap::new(),
            secret_paths: HashSet::new(),
            lost_secrets: Vec::new(),
            conflicts: Vec::new(),
            merged: Vec::new(),
            marked: Vec::new(),
        }
    }

    /// Adds the step that turns the `old` file at a path into the `new` one, unless they are equal.
    pub(super) fn replace_file(
        &mut self,
        path: &Path,
        old: Option<&HomeFile>,
        new: Option<HomeFile>,
        target: &mut Target,
    ) -> io::Result<()> {
        if old == new.as_ref() {
            return Ok(());
        }
        let state = |file: &HomeFile| State::file(file.mode, &file.content);
        let step = PlannedStep { before: old.map(state), after: new.as_ref().map(state) };
        self.steps.insert(path.to_owned(), step);
        self.secret_paths.insert(path.to_owned());
        if let Some(new) = new {
            self.computed.insert(path.to_owned(), new.content);
        }
        self.add_missing_parents(path, target)
    }

    /// Says whether the target needs no change at all.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.included.is_empty()
    }

    /// Makes the steps of a plan for another root a part of this one.
    pub fn include(&mut self, other: Self) {
        if !other.is_empty() {
            self.included.push(other);
        }
    }

    /// Opens the content that a path is to get. The caller must check its digest.
    pub(super) fn new_content(&self, path: &Path) -> io::Result<Content> {
        match self.computed.get(path) {
            Some(bytes) => Ok(Content::Bytes(bytes.clone())),
            None => self.set.new.content(&Path::new(TREE).join(path)),
        }
    }

    /// Returns the key with which the journal must encrypt a path, if the target has secrets there.
    pub(super) fn key_file_for(&self, path: &Path) -> Option<&Path> {
        if self.secret_paths.contains(path) { self.key_file.as_deref() } else { None }
    }

    /// Adds the step for one change, or its conflict, or nothing if the target has it already.
    fn add_change(&mut self, choice: &Choice<'_>, target: &mut Target) -> io::Result<()> {
        let path = &choice.change.path;
        let base = State::before(choice)?;
        let wanted = State::after(choice)?;
        if let Some(bytes) = &choice.partial {
            self.computed.insert(path.clone(), bytes.clone());
        }
        let found = target.inspect(path)?;
        if matches!(found, Found::Obstructed) && wanted.is_some() && !self.replaces_parent(path) {
            self.add_conflict(path, ConflictKind::Obstructed);
            return Ok(());
        }
        let before = found.state();

        // The target's file is compared and merged as the other side would have seen it.
        let masked = self.mask_target_file(choice, base, before, target)?;
        let mut seen = before;
        if let (Some(seen), Some(file)) = (&mut seen, &masked) {
            seen.digest = Content::digest_of(&file.masked);
        }
        let resolved = match reconcile(base, seen, wanted) {
            Resolution::Becomes(after) => Ok(after),
            Resolution::Merge { mode } => self.merge(choice, mode, masked.as_ref(), target)?,
            Resolution::Conflict(kind) => Err(kind),
        };
        let mut after = match resolved {
            Ok(after) => after,
            Err(kind) => {
                self.add_conflict(path, kind);
                return Ok(());
            }
        };
        if let Some(file) = &masked {
            after = self.restore_secrets(choice, after, file)?;
        }

        if after == before {
            return Ok(());
        }
        self.steps.insert(path.clone(), PlannedStep { before, after });
        if before.is_none() {
            self.add_missing_parents(path, target)?;
        }
        Ok(())
    }

    /// Says whether an earlier step changes something above `path` that is not a folder yet.
    fn replaces_parent(&self, path: &Path) -> bool {
        let mut parent_steps = path.ancestors().skip(1).filter_map(|parent| self.steps.get(parent));
        parent_steps.any(|step| !is_folder(step.before))
    }

    /// Notes whether the target's file contains secrets, and masks it if the sandbox's copy may
    /// have been masked.
    fn mask_target_file(
        &mut self,
        choice: &Choice<'_>,
        base: Option<State>,
        found: Option<State>,
        target: &mut Target,
    ) -> io::Result<Option<MaskedFile>> {
        let path = &choice.change.path;
        let Some(secrets) = &self.options.secrets else { return Ok(None) };
        let Some(found) = found.filter(|found| found.kind == Kind::File) else { return Ok(None) };
        let may_be_masked = secrets.may_be_masked(path);
        // What the sandbox was given as it is has no secret that the state folder lacks.
        if !may_be_masked && base.is_some_and(|base| base.digest == found.digest) {
            return Ok(None);
        }
        let (folder, name) = target.locate(path)?;
        let Ok(file) = folder.file(name) else { return Ok(None) };
        let secret_content = secrets.examine(path, file)?;
        if secret_content.is_some() {
            self.secret_paths.insert(path.clone());
        }
        let base_text = self.set.text(choice.change, Side::Old)?;
        match (secret_content, base_text) {
            (Some(SecretContent::Maskable(real)), Text::Lines(base)) if may_be_masked => {
                Ok(Some(secrets.mask(real, base)))
            }
            _ => Ok(None),
        }
    }

    /// Merges the lines of a file that both sides changed. Returns its new state, or the conflict.
    fn merge(
        &mut self,
        choice: &Choice<'_>,
        mode: u32,
        masked: Option<&MaskedFile>,
        target: &mut Target,
    ) -> io::Result<Result<Option<State>, ConflictKind>> {
        let path = &choice.change.path;
        let incoming = choice.text(self.set)?;
        let base = self.set.text(choice.change, Side::Old)?;
        let found = match masked {
            Some(file) => Text::Lines(file.masked.clone()),
            None => target.content(path, Kind::File)?.text()?,
        };
        let (Text::Lines(base), Text::Lines(found), Text::Lines(incoming)) =
            (base, found, incoming)
        else {
            return Ok(Err(ConflictKind::NotMergeable));
        };
        let Some(merged) = merge_text(&base, &found, &incoming, self.options.labels) else {
            return Ok(Err(ConflictKind::NotMergeable));
        };
        if !merged.has_conflicts {
            self.merged.push(path.clone());
        } else if self.options.markers && choice.change.ignored == Ignored::No {
            self.marked.push(path.clone());
        } else {
            return Ok(Err(ConflictKind::SameLines));
        }
        let state = State::file(mode, &merged.content);
        self.computed.insert(path.clone(), merged.content);
        Ok(Ok(Some(state)))
    }

    /// Puts the target's real secrets into the masked content that `after` describes, and notes
    /// those that are lost. Returns the state that the path then gets.
    fn restore_secrets(
        &mut self,
        choice: &Choice<'_>,
        after: Option<State>,
        file: &MaskedFile,
    ) -> io::Result<Option<State>> {
        let path = &choice.change.path;
        let Some(secrets) = &self.options.secrets else { return Ok(after) };
        let text = self.masked_result(choice, after, file)?;
        let restored = secrets.unmask(path, file, text.as_deref().unwrap_or_default());
        self.lost_secrets.extend(restored.lost_keys.into_iter().map(|key| (path.clone(), key)));
        let (Some(after), Some(_)) = (after, text) else { return Ok(after) };
        let state = State::file(after.mode, &restored.bytes);
        self.computed.insert(path.clone(), restored.bytes);
        Ok(Some(state))
    }

    /// Returns the masked text that `after` describes, or `None` if that is not a text file.
    fn masked_result(
        &self,
        choice: &Choice<'_>,
        after: Option<State>,
        file: &MaskedFile,
    ) -> io::Result<Option<Vec<u8>>> {
        let Some(after) = after.filter(|after| after.kind == Kind::File) else { return Ok(None) };
        if after.digest == Content::digest_of(&file.masked) {
            return Ok(Some(file.masked.clone()));
        }
        if let Some(computed) = self.computed.get(&choice.change.path) {
            return Ok(Some(computed.clone()));
        }
        match self.set.text(choice.change, Side::New)? {
            Text::Lines(text) => Ok(Some(text)),
            Text::BinaryOrHuge => Ok(None),
        }
    }

    /// Adds a step for each folder above a new path that the target lacks.
    fn add_missing_parents(&mut self, path: &Path, target: &mut Target) -> io::Result<()> {
        for parent in path.ancestors().skip(1).filter(|parent| parent.file_name().is_some()) {
            if self.steps.contains_key(parent) || !matches!(target.inspect(parent)?, Found::Absent)
            {
                break;
            }
            let mode = self.set.entry_at(parent, Side::New)?.map_or(0o755, |entry| entry.mode);
            let step = PlannedStep { before: None, after: Some(State::folder(mode)) };
            self.steps.insert(parent.to_owned(), step);
        }
        Ok(())
    }

    /// Drops the step that removes a folder, unless the other steps empty it. It may hold what the
    /// other side never saw: hidden files, a `.git`, or new work.
    fn keep_folder_unless_emptied(&mut self, path: &Path, target: &mut Target) -> io::Result<()> {
        let Some(&step) = self.steps.get(path) else { return Ok(()) };
        if !is_folder(step.before) || is_folder(step.after) {
            return Ok(());
        }
        let is_removed =
            |name| self.steps.get(&path.join(name)).is_some_and(|inner| inner.after.is_none());
        if target.folder(path)?.names()?.into_iter().all(is_removed) {
            return Ok(());
        }
        self.steps.remove(path);
        if step.after.is_some() {
            self.add_conflict(path, ConflictKind::FolderNotEmpty);
        }
        Ok(())
    }

    fn add_conflict(&mut self, path: &Path, kind: ConflictKind) {
        let is_ignored = self.set.find(path).is_some_and(|change| change.ignored != Ignored::No);
        if is_ignored && self.options.keeps_ignored_files {
            return;
        }
        let [target_label, _] = self.options.labels;
        self.conflicts
            .push(Conflict { path: path.to_owned(), reason: kind.describe(target_label) });
    }
}
