//! The state that all requests share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    options::Limits,
    rate::RateLimit,
    sandboxes::{served::Host, table::Table},
    templates::{build::Build, store::Store},
};

/// The most requests that may be under way at once. Each has a thread, as long as its stream lasts.
pub(crate) const MAX_CALLS: usize = 4096;

/// One request's place under each limit on open requests that applies to it.
pub(crate) type Permit = Vec<OwnedSemaphorePermit>;

/// A running server's state.
pub(crate) struct Service {
    pub host: Arc<Host>,
    pub sandboxes: Arc<Table>,
    pub templates: Store,
    /// The latest build of each template, by the template's id.
    pub builds: Mutex<HashMap<String, Arc<Build>>>,
    /// The images on which clients may build templates.
    pub template_images: Vec<String>,
    pub limits: Limits,
    /// The limit on requests with the key.
    pub key_rate: RateLimit,
    /// The limit on requests whose signature must be tried against every sandbox.
    pub search_rate: RateLimit,
    /// Has a permit for each request that may still begin.
    pub calls: Arc<Semaphore>,
    /// The domain beneath which sandboxes' ports are named.
    pub domain: String,
    /// `http` or `https`.
    pub scheme: &'static str,
}
