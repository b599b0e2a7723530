//! What the handlers for packages and for images share: a cache, and the checks on a download.

pub(super) mod cache;
pub(super) mod checked_file;
pub(super) mod hasher;
pub(super) mod login_search;
