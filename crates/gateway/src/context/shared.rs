//! The state that every connection of one sandbox shares.

use std::sync::Arc;

use audit::{Event, Refused};
use hyper::StatusCode;
use policy::{Host, NetworkRules, Refusal};
use tokio::sync::watch;

use super::{
    host_services::{GitRemote, HostServices},
    offers::Offers,
    questions::Questions,
    registries::RegistryHosts,
    settings::{ActiveSettings, Settings},
    vault::Vault,
};
use crate::{failure::Failure, upstream::requester::Requester};

/// One sandbox as the gateway knows it: its settings, its log, its secrets and its open questions.
pub(crate) struct Context {
    /// The sandbox's name, for the advice in a refusal.
    pub sandbox_name: String,
    /// The log, and the other services of the supervisor.
    pub host_services: Arc<dyn HostServices>,
    /// The real secrets.
    pub vault: Arc<Vault>,
    /// The project's git remotes.
    pub remotes: Vec<GitRemote>,
    /// The hosts that serve packages. There are none if packages are turned off.
    pub registries: RegistryHosts,
    /// The requests that are waiting for the user's approval.
    pub questions: Questions,
    /// The refused requests that the user could allow.
    pub offers: Offers,
    settings: watch::Sender<Arc<ActiveSettings>>,
}

impl Context {
    /// Makes the context of a sandbox that is starting.
    pub(crate) fn new(
        sandbox_name: String,
        settings: Settings,
        host_services: Arc<dyn HostServices>,
        vault: Arc<Vault>,
        remotes: Vec<GitRemote>,
        registries: RegistryHosts,
    ) -> Self {
        Self {
            sandbox_name,
            host_services,
            vault,
            remotes,
            registries,
            questions: Questions::default(),
            offers: Offers::default(),
            settings: watch::Sender::new(Arc::new(settings.into())),
        }
    }

    /// Returns the settings that are in force at this moment.
    pub(crate) fn settings(&self) -> Arc<ActiveSettings> {
        self.settings.borrow().clone()
    }

    /// Replaces the settings, and wakes whoever watches them.
    pub(crate) fn update_settings(&self, settings: Settings) {
        self.offers.withdraw_allowed(&settings.rules);
        self.settings.send_replace(Arc::new(settings.into()));
    }

    /// Returns a receiver that wakes each time the settings are replaced.
    pub(super) fn watch_settings(&self) -> watch::Receiver<Arc<ActiveSettings>> {
        self.settings.subscribe()
    }

    /// Says whether one of the project's git remotes is on this host. With no port, any will do.
    pub(crate) fn has_remote_at(&self, host: &Host, port: Option<u16>) -> bool {
        let is_there = |remote: &GitRemote| {
            remote.host == *host && port.is_none_or(|port| port == remote.port)
        };
        self.remotes.iter().any(is_there)
    }

    /// Says whether the rules name this host and port as a model's API.
    pub(crate) fn is_model_api(&self, host: &Host, port: u16) -> bool {
        self.settings().rules.model.iter().any(|rule| rule.reaches(host, port))
    }

    /// Checks that something on this host might be reached. With no port, any will do.
    pub(crate) fn check_host(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        let settings = self.settings();
        let uses_git =
            settings.git.fetches() || settings.git.pushes() || self.vault.is_github(host);
        let needs_no_rule = (uses_git && self.has_remote_at(host, port))
            || self.vault.github_with_api_at(host, port.unwrap_or(443)).is_some()
            || self.registries.serves_packages(host);
        if needs_no_rule {
            settings.rules.check_denied(host, port)
        } else {
            settings.rules.check_host(host, port)
        }
    }

    /// Writes an event to the log. If that fails, what the event describes must not go ahead.
    pub(crate) fn record(&self, event: Event) -> Result<(), Failure> {
        Ok(self.host_services.record(event)?)
    }

    /// Writes a failure to the log. `subject` says what it was that failed.
    pub(crate) fn report(&self, subject: Refused, failure: &Failure) {
        // Where `--packages` or `--git` is advised, a rule for the host would skip their checks.
        if let Failure::Refused(Refusal { remedy: Some(remedy), .. }) = failure
            && !remedy.setting.starts_with("network.")
        {
            self.offers.withdraw(&subject.host);
        }
        let event = match failure {
            Failure::Refused(refusal @ Refusal { reason, remedy, .. }) => Event::Refused(Refused {
                reason: reason.clone(),
                remedy: remedy.as_ref().map(|remedy| remedy.advice.clone()),
                setting: remedy.as_ref().map(|remedy| remedy.setting.clone()),
                web_would_allow: refusal.web_would_allow(),
                ..subject
            }),
            // Package managers try names that do not exist as a matter of course.
            Failure::ErrorStatus(StatusCode::NOT_FOUND, _) => return,
            Failure::Unreachable(reason)
            | Failure::UntrustedCertificate { reason, .. }
            | Failure::ErrorStatus(_, reason) => Event::Unreachable {
                host: subject.host,
                port: subject.port.unwrap_or_default(),
                reason: reason.clone(),
            },
        };
        let _ = self.record(event);
    }
}

impl Requester for Context {
    fn rules(&self) -> Arc<NetworkRules> {
        self.settings.borrow().rules.clone()
    }

    fn is_local_server(&self, host: &Host, port: u16) -> bool {
        self.rules().local_ports().contains(&port) || self.registries.is_registry(host, port)
    }

    fn extra_authorities(&self, host: &Host, port: u16) -> Vec<u8> {
        // A registry can name any host for its downloads. That must not let the registry's CA speak
        // for a host that gets a credential.
        let serves_packages = self.registries.is_registry(host, port)
            || (self.registries.serves_packages(host)
                && !self.vault.has_credential_for(host, port));
        let mut pem = self.host_services.extra_authorities(host, serves_packages);
        let for_images = self.host_services.registry_authorities(host, port);
        if !for_images.is_empty() {
            pem.push(b'\n');
            pem.extend(for_images);
        }
        pem
    }

    fn record(&self, event: Event) -> Result<(), Failure> {
        Context::record(self, event)
    }
}
