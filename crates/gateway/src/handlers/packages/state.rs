//! What the package handler of one sandbox keeps between requests.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use ecosystems::{Ecosystem, dependencies::Dependencies, protocol::Protocol, registries::Registry};
use tokio::sync::OnceCell;

use super::{advisories::Advisories, listing_cache::ListingCache};
use crate::handlers::downloads::{cache::Cache, login_search::LoginSearches};

/// What the gateway needs in order to serve packages.
pub struct PackageSetup {
    /// The registries to serve.
    pub registries: Vec<Registry>,
    /// The folder of the download cache, which sandboxes share and none can see.
    pub cache: PathBuf,
    /// The OSV records that releases are checked against.
    pub advisories: Vec<Advisories>,
}

/// What the package handler keeps between requests.
pub(super) struct PackageState {
    pub registries: Vec<Registry>,
    pub protocols: HashMap<Ecosystem, Box<dyn Protocol>>,
    pub advisories: Arc<[Advisories]>,
    pub cache: Cache,
    pub listings: ListingCache,
    pub login_searches: LoginSearches,
    /// The project's dependencies, which are read when they are first needed.
    pub dependencies: OnceCell<Arc<Dependencies>>,
}

impl PackageState {
    pub(super) fn new(setup: PackageSetup) -> Self {
        Self {
            registries: setup.registries,
            protocols: Ecosystem::all()
                .map(|ecosystem| (ecosystem, ecosystem.new_protocol()))
                .collect(),
            advisories: setup.advisories.into(),
            cache: Cache::new(setup.cache),
            listings: ListingCache::default(),
            login_searches: LoginSearches::default(),
            dependencies: OnceCell::new(),
        }
    }
}
