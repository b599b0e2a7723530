//! Carries the commits of the project's own repository, by the same steps as `apply` and `sync`.
//! Their files have crossed already.

use std::{
    collections::BTreeMap,
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use audit::{Event, Side};
use common::{Context, Error, Result, record};
use jail::Console;
use runtime::Command;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{AtFlags, statat},
};
use workspace::{
    Change, ChangeSet, History, HostCommits, Ignored, LayerStore, PathSet, Plan,
    examine_further_changes, host_commits, plan_import, read_histories, remove_tree,
    write_base_layer,
};

use super::{backlog::Delay, crossing::merge_options, notices::Subject, project::LiveProject};
use crate::{
    host::{
        commits::{BRANCH_NOT_MERGED, NOT_MERGED_NOTICE, script_arguments},
        mounted::open_inside,
    },
    store::SandboxRecord,
};

const INDEX_LOCK: &str = "index.lock";
/// While a git folder has one of these, its HEAD is not where the work will end up.
const REBASE_FOLDERS: [&str; 2] = ["rebase-merge", "rebase-apply"];
/// A lock on the index that is older than this belongs to a git that waits for its user, or has died.
const MAX_CHECKOUT_TIME: Duration = Duration::from_secs(3);
/// The sandbox decides what its `git` does, and may make it hang.
const SCRIPT_TIMEOUT: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

/// Where a layer has the large files of git LFS: in the project, or in a repository outside it.
const LFS_FOLDERS: [&str; 2] = ["tree/.git/lfs", "git/lfs"];

impl LiveProject<'_> {
    /// Says whether git on either side has just locked its index, as it does for a checkout.
    pub(super) fn is_git_writing_files(&self) -> bool {
        let is_recent =
            |changed: SystemTime| changed.elapsed().is_ok_and(|age| age < MAX_CHECKOUT_TIME);
        [Side::Host, Side::Sandbox]
            .into_iter()
            .any(|side| self.git_file_time(side, INDEX_LOCK).is_some_and(is_recent))
    }

    /// Gives the sandbox's repository the host's new commits, branches and tags.
    pub(super) fn carry_commits_in(&mut self) -> Result<(), Delay> {
        let (store, mut sandbox) = self.lock()?;
        let base = store.view(&sandbox.data.base)?;
        let Some(layer) = self.intake(&sandbox).take_references(&store, &base)? else {
            return Ok(());
        };
        if self.is_rebasing() || self.git_file_time(Side::Sandbox, INDEX_LOCK).is_some() {
            remove_tree(&store.path_of(layer))?;
            return Err(Delay::Busy);
        }
        let newer = [&sandbox.data.base[..], &[layer]].concat();
        let set = self.host_changes(&PathSet::everything(), &newer, &sandbox)?;
        let scratch = sandbox.scratch_folder();
        remove_tree(&scratch)?;
        record::private_folder(&scratch)?;
        for commits in host_commits(&set, &self.context.project, &scratch)? {
            self.add_commits(&commits)?;
        }
        remove_tree(&scratch)?;
        Ok(self.advance_base(layer, &mut sandbox, &store)?)
    }

    /// Gives the host's repository the sandbox's commits, if none is flagged or needs a file that is `waiting`.
    pub(super) fn carry_commits_out(
        &mut self,
        waiting: &BTreeMap<PathBuf, String>,
    ) -> Result<(), Delay> {
        self.commits_wait = false;
        let (store, mut sandbox) = self.lock()?;
        let Some((set, mut history)) = self.read_history(&store, &sandbox)? else { return Ok(()) };
        if self.is_rebasing() {
            return Err(Delay::Busy);
        }
        if let Some(refusal) = history.refusal {
            // git may only have moved a file while the repository was being read.
            return Err(Delay::Failed(Error::new(refusal)));
        }
        history.leave_stashes();
        history.count_as_shown(|path| self.crossed.contains_key(path));
        history.own_commits.clone_from(&self.own_commits);
        if let Some(reason) = self.reason_to_wait(&history, waiting) {
            self.hold_commits(&reason);
            return Ok(());
        }
        let files: Vec<_> = history.reference_files.iter().map(PathBuf::as_path).collect();
        let project = &self.context.project;
        if let Some((update, report)) =
            plan_import(&history, project, self.name.as_str(), true, store.folder())?
        {
            if let Some(obstacle) = report.obstacle {
                self.hold_commits(obstacle);
                return Ok(());
            }
            if !update.is_empty() {
                if self.git_file_time(Side::Host, INDEX_LOCK).is_some() {
                    return Err(Delay::Busy);
                }
                let no_files =
                    Plan::new(&set, &[], &project.root, merge_options(Side::Host, None))?;
                self.record(&store, &sandbox)?.carry_out(&no_files, vec![update])?;
                let ids: Vec<_> = history.commits.iter().map(|commit| commit.id.clone()).collect();
                self.own_commits.extend(ids.clone());
                self.log_commits(Side::Host, ids);
            }
        }
        self.notices.clear(&Subject::SandboxCommits);
        if !files.is_empty() {
            let layer = write_base_layer(&store, &set, &[], &files)?;
            self.advance_base(layer, &mut sandbox, &store)?;
        }
        Ok(())
    }

    /// Verifies and flags what the sandbox has added to the project's own repository.
    fn read_history(
        &mut self,
        store: &LayerStore,
        sandbox: &SandboxRecord,
    ) -> Result<Option<(ChangeSet, History)>> {
        let project = &self.context.project;
        let unpinned =
            sandbox.changes_within(&PathSet::everything(), project, &self.user_ignores)?;
        let files: Vec<_> =
            unpinned.changed_references.values().flatten().map(PathBuf::as_path).collect();
        if files.is_empty() || project.git_folders().is_empty() {
            return Ok(None);
        }
        // The sandbox runs on. If its base got a later commit than the host does, that one would never
        // be offered again. So both are given a copy of the references.
        let copy = write_base_layer(store, &unpinned, &[], &files)?;
        let mut pinned = sandbox.clone();
        pinned.data.lower = sandbox.data.stack();
        pinned.data.upper = copy;
        let mut set = pinned.changes_within(&PathSet::everything(), project, &self.user_ignores)?;
        let is_wanted = |change: &Change| change.ignored == Ignored::No;
        examine_further_changes(&mut set, project, is_wanted, &mut self.risks, &self.deletions)?;

        let histories =
            read_histories(&set, project, &set.concealed.hidden, &sandbox.scratch_folder())?;
        let is_own = |history: &History| {
            project.git_folders().last() == Some(&history.location.git_folder.as_path())
        };
        let Some(mut history) = histories.into_iter().find(is_own) else { return Ok(None) };
        history.reference_files.retain(|file| files.contains(&file.as_path()));
        Ok(Some((set, history)))
    }

    fn reason_to_wait(
        &self,
        history: &History,
        waiting: &BTreeMap<PathBuf, String>,
    ) -> Option<String> {
        if let Some((path, flag)) = history.all_flags().next() {
            return Some(format!("{}: {flag}", self.notices.shown(path)));
        }
        let mut touched = history.commits.iter().flat_map(|commit| &commit.paths);
        // Another commit that the host has already may differ in any file.
        let switches_files = history.checkout.as_ref().is_some_and(|checkout| {
            checkout.is_switch()
                && checkout.from.commit != checkout.to.commit
                && history.commits.is_empty()
        });
        let needed = if switches_files {
            waiting.keys().next()
        } else {
            touched.find(|path| waiting.contains_key(*path))
        };
        needed.map(|path| format!("{} has not crossed", self.notices.shown(path)))
    }

    fn hold_commits(&mut self, reason: &str) {
        self.commits_wait = true;
        self.notices.tell(
            Subject::SandboxCommits,
            format!("the sandbox's commits wait for review: {reason}"),
        );
    }

    /// Runs git inside, to add the host's commits.
    fn add_commits(&mut self, commits: &HostCommits) -> Result<()> {
        let services = self.services;
        let root = services.root()?.try_clone_to_owned().cannot("open the sandbox's files")?;
        jail::as_sandbox_user(|| commits.write_lfs_objects(&root))?;
        services.store_files(&self.context, LFS_FOLDERS.map(PathBuf::from))?;
        let command = Command {
            arguments: script_arguments(commits),
            environment: services.environment.clone().into_iter().collect(),
            folder: self.context.project.root.clone(),
            open_files: None,
        };
        let (console, commands_end) = Console::new()?;
        services.instance.exec(command, commands_end.as_fd())?;
        drop(commands_end);
        let script = console.launch([Some(commits.pack.as_fd()), None, None])?;
        let status = if has_ended_in_time(script.as_fd()) {
            script.receive_exit().map(|exit| exit.status)
        } else {
            None
        };
        services.fetch_files()?;
        match status {
            Some(0) => self.notices.clear(&Subject::HostCommits),
            Some(BRANCH_NOT_MERGED) => {
                self.notices.tell(Subject::HostCommits, NOT_MERGED_NOTICE.to_owned())
            }
            _ => {
                script.kill();
                return Err(Error::new("git in the sandbox could not add the host's commits"));
            }
        }
        self.log_commits(
            Side::Sandbox,
            commits.moves.iter().filter_map(|moved| moved.new.clone()).collect(),
        );
        Ok(())
    }

    fn is_rebasing(&self) -> bool {
        let has_folder =
            |side| REBASE_FOLDERS.iter().any(|name| self.git_file_time(side, name).is_some());
        has_folder(Side::Host) || has_folder(Side::Sandbox)
    }

    /// Returns when something in one side's git folder last changed, if it exists.
    fn git_file_time(&self, side: Side, name: &str) -> Option<SystemTime> {
        let git_folder: &Path = self.context.project.git_folders().pop()?;
        let folder = match side {
            Side::Host => std::fs::File::open(git_folder).ok()?.into(),
            Side::Sandbox => open_inside(self.services.root().ok()?, git_folder).ok()?,
        };
        let stat = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(UNIX_EPOCH + Duration::new(stat.st_ctime.try_into().ok()?, stat.st_ctime_nsec as u32))
    }

    fn log_commits(&self, to: Side, commits: Vec<String>) {
        let _ = self.services.recorder.record(Event::Crossed {
            to,
            files: 0,
            paths: Vec::new(),
            commits,
        });
    }
}

fn has_ended_in_time(script: BorrowedFd<'_>) -> bool {
    let mut polled = [PollFd::from_borrowed_fd(script, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut polled, Some(&SCRIPT_TIMEOUT))) == Ok(1)
}
