//! What users do with sandboxes. Each operation is a function that takes only what it uses.

mod branching;
mod conversations;
mod discard;
pub mod editor;
mod follow;
mod forget;
mod gc;
mod live_undo;
mod log;
mod machine_survey;
mod pin_image;
mod pin_vm;
mod pull;
mod review;
mod self_test;
mod steering;
mod survey;
#[cfg(test)]
mod tests;
mod trust;
mod undo;
mod undo_home;

pub use branching::{checkpoint, discard_checkpoint, fork, rewind};
pub use conversations::resumed_conversation;
pub use discard::{discard, discard_on_stop};
pub use follow::{FollowReport, Follower};
pub use forget::{Forgotten, forget};
pub use gc::{Collected, collect_garbage};
pub use live_undo::{has_live_run, undo};
pub use log::read_log;
pub use machine_survey::{Availability, MachineSurvey, check_kvm, survey_machine};
pub use pin_image::pin_image;
pub use pin_vm::pin_vm;
pub use pull::pull;
pub use review::{
    Applied, ApplyOptions, ChangeSummary, Expected, HeldChange, Patch, ProjectReview, Review, Seen,
    apply, changes, export, mark_seen, patch,
};
pub use runtime::rootfs::{Gpus, LENT_PROGRAMS_FOLDER, VisiblePath};
pub use self_test::{Feature, is_restricted_by_apparmor, self_test};
pub use steering::{Answer, PendingQuestion, allow, running_sandboxes};
pub use survey::{Survey, SurveyedRemote, survey};
pub use trust::{grant_trust, revoke_trust};
pub use undo::UndoOutcome;

pub use crate::sync::{OnConflict, Synced, recover_sync, sync};
