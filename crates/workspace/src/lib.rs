//! Keeps a project's files as layers, and brings what a sandbox changed back to the host.
//!
//! A changed file takes this way:
//!
//! 1. [`refresh_snapshot`] copies the project into layers, and [`write_mask_layer`] hides its secrets.
//! 2. The sandbox writes into a layer of its own, on top of those.
//! 3. [`ChangeSet::between`] compares the stack with the one that the sandbox started from.
//! 4. [`examine_changes`] pins the content of each change, and flags the risky ones.
//! 5. [`choose_changes`] picks the changes that the user's [`Selection`] asks for.
//! 6. [`Plan::new`] merges them with the host's files, in memory.
//! 7. [`Journal::carry_out`] writes them to the host, and [`Journal::undo`] takes them out again.
//!
//! A sandbox wrote some of these layers. So they are reached only through folder descriptors, and no
//! link in them is followed.
//!
//! Each module imports only those after it in this list: `transfer`, `home`, `dotfiles`, `apply`, `git`, `risk`,
//! `changes`, `snapshot`, `secrets`, `project`, `programs`, `layers`, `fs`.

mod apply;
mod changes;
mod dependencies;
mod dotfiles;
mod fs;
mod git;
mod home;
mod layers;
pub mod overlay;
mod programs;
mod project;
mod risk;
mod secrets;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod transfer;

pub use self::{
    apply::{
        base_layer::{write_base_layer, write_reverse_base_layer},
        export::export_tree,
        hard_links::BrokenLink,
        joint::{ProjectApply, apply_jointly, undo_jointly},
        journal::Journal,
        live::{record::LiveRecord, reversal::Reversal},
        mirror::{Mirror, MirrorUpdate},
        plan::{Conflict, MergeOptions, Plan},
        sync_journal::SyncJournal,
        target_secrets::TargetSecrets,
    },
    changes::{
        change::{Change, Ignored, Moved},
        choice::{Choice, Chosen, SkipReason},
        choose::{choose_all_changes, choose_changes},
        patch::FileDiff,
        patch_line::PatchLine,
        selection::Selection,
        set::ChangeSet,
    },
    fs::{
        entry::{Entry, Kind},
        home::SandboxHome,
        path_set::PathSet,
        paths::{normalize, relative_path},
        patterns::Patterns,
        remove::remove_tree,
        watcher::{FolderTest, Watcher},
    },
    layers::{
        faithful::copy_folder_faithfully,
        format::{GIT, TREE},
        id::LayerId,
        store::LayerStore,
        view::View,
    },
    project::{concealed::ConcealedPaths, root::Project},
    snapshot::{
        intake::{Intake, IntakeLayer},
        mask_layer::{MaskLayer, write_mask_layer},
        masking::{Masking, SecretReport},
        progress::ScanProgress,
        refresh::{Snapshot, forget_snapshot, refresh_snapshot, remove_unused_layers},
        shared::{SharedPath, search_shared_paths},
        withheld::read_withheld_secrets,
        writer::LeftOut,
    },
};

pub use dependencies::read_dependencies;

pub use fs::content::copy_sparse;

pub use dotfiles::{Dotfile, DotfileScope, Dotfiles, LeftOutDotfile};

pub use self::{
    apply::{
        home::{HostHome, HostLocation, MergedFile, Versions, plan_home_changes},
        merge::{MergedText, merge_text},
        seal::derive_key,
    },
    fs::{
        home::HomeEntry,
        home_file::{HomeFile, HomeFiles, MAX_HOME_FILE_BYTES},
    },
    home::{add_choices, home_changes, read_home_layer, write_home_layer},
};

pub use git::{
    Commit, Head, History, HistoryLine, HostCommits, ImportReport, Location, ReferenceMove, Remote,
    RepositoryUpdate, Tip, Transport, UserConfig, describe_history, host_commits, plan_import,
    project_remotes, read_histories,
};

pub use programs::{HostPrograms, avoid_programs_in, installation, secret_output, secret_reply};

pub use risk::{
    Deletions, MASS_DELETION, PossiblePaths, RiskCache, examine_changes, examine_further_changes,
    watched_folders,
};

pub use secrets::{Corrections, FoundSecret, OutsideLink, SearchRules, SecretFiles, Visibility};
