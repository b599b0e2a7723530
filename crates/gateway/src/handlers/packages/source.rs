//! One registry, with all that a request to it needs.

use std::sync::{Arc, LazyLock};

use ecosystems::{dependencies::Dependencies, protocol::Protocol, registries::Registry};
use hyper::{Method, Response};
use policy::Vetting;
use url::Url;

use super::{state::PackageState, vetting::Vetter};
use crate::{
    blocking::run_blocking,
    body::Body,
    context::shared::Context,
    failure::Failure,
    handlers::downloads::login_search::LoginSearch,
    upstream::{
        fetch::{Fetcher, Query},
        sender::Upstream,
    },
};

/// A URL that has no host, and so makes none count as named by the user.
static NOWHERE: LazyLock<Url> = LazyLock::new(|| Url::parse("about:blank").expect("it is a URL"));

/// One registry, for the length of one request.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub registry: &'a Registry,
    pub state: &'a PackageState,
    pub context: &'a Context,
    pub upstream: &'a Upstream,
}

impl<'a> Source<'a> {
    pub(super) fn protocol(self) -> &'a dyn Protocol {
        &*self.state.protocols[&self.registry.ecosystem]
    }

    /// A host that only an image names must be public, unless a rule names it too.
    pub(super) fn fetcher(self) -> Fetcher<'a> {
        let home = if self.registry.needs_rule { &NOWHERE } else { &self.registry.url };
        let login = self.registry.login.as_ref();
        Fetcher { upstream: self.upstream, noun: "registry", home, login }
    }

    /// Sends a GET or a HEAD with the registry's login, as [`Fetcher::get`] does.
    pub(super) async fn read(
        self,
        method: Method,
        url: Url,
        accept: Option<&'static str>,
    ) -> Result<(Response<Body>, Url), Failure> {
        let query = Query { method, accept, path_login: self.registry.path_login.as_ref() };
        self.fetcher().read(url, &query).await
    }

    /// Returns the key under which one `form` of what is at `url` is cached. It fails if a `deny`
    /// rule covers the URL, because that applies to what is in the cache too.
    pub(super) fn cache_key(self, url: &Url, form: &str) -> Result<String, Failure> {
        self.fetcher().authorize(&Method::GET, url)?;
        let login = self.registry.any_login().map_or("", |login| login.expose());
        // What a private host gave the user's own registry is not for one that an image names.
        let trust = if self.registry.needs_rule { " untrusted" } else { "" };
        Ok(format!("{url} {form} {login}{trust}"))
    }

    /// Returns the search for the registry's login, if it has one that a reply could echo.
    pub(super) fn login_search(self) -> Option<Arc<LoginSearch>> {
        Some(self.state.login_searches.get(self.registry.any_login()?))
    }

    pub(super) fn max_cache_bytes(self) -> u64 {
        self.context.settings().packages.cache_size().0
    }

    pub(super) async fn dependencies(self) -> Result<&'a Arc<Dependencies>, Failure> {
        let host_services = self.context.host_services.clone();
        let read = || run_blocking(move || Ok(Arc::new(host_services.dependencies()?)));
        self.state.dependencies.get_or_try_init(read).await
    }

    /// Returns the user's policy for all the registry's packages.
    pub(super) async fn vetter(self) -> Result<Vetter, Failure> {
        Ok(Vetter {
            ecosystem: self.registry.ecosystem,
            advisories: self.state.advisories.clone(),
            dependencies: self.dependencies().await?.clone(),
            settings: self.context.settings(),
            host_services: self.context.host_services.clone(),
        })
    }

    /// Returns the user's policy for one of the registry's packages.
    pub(super) async fn vetting(self, name: &str) -> Result<Vetting, Failure> {
        Ok(self.vetter().await?.for_name(name)?)
    }
}
