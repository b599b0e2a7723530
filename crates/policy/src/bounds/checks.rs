//! Judges by the bounds what a layer of config does not show: each request, push, tool call and image.
//! Neither a rule nor a person's approval lifts these refusals.

use common::{Error, Result};

use super::{
    file::{Bounds, Only},
    patterns::{covers_image, covers_place},
};
use crate::{
    config::git::RefChange,
    refusal::{BOUNDS_FILE, Refusal},
    rule::{host::Host, network_rule::Rule, request::Request},
    values::{names::RefPattern, place::Place},
};

/// The entry of `system.image` that stands for the host's own system.
const HOST_SYSTEM: &str = "host";

impl Bounds {
    /// Whether this rule of `network.deny` is the organisation's.
    pub(crate) fn denies_by(&self, rule: &Rule) -> bool {
        self.network.deny.contains(rule)
    }

    /// Fails unless something on this host, or on one `port` of it, is within the bounds.
    pub(crate) fn check_host(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        self.check_traffic(|rule| match port {
            Some(port) => rule.reaches(host, port),
            None => rule.covers_host(host),
        })
    }

    pub(crate) fn check_request(
        &self,
        host: &Host,
        port: u16,
        request: &Request,
    ) -> Result<(), Refusal> {
        self.check_traffic(|rule| rule.allows(host, port, request))
    }

    /// Checks a connection whose requests are not read, so that the bound must cover all of them.
    pub(crate) fn check_stream(&self, host: &Host, port: u16, is_tls: bool) -> Result<(), Refusal> {
        self.check_traffic(|rule| {
            let covers_protocol =
                rule.covers_any_protocol() || is_tls && rule.covers_all_requests();
            covers_protocol && rule.reaches(host, port)
        })
    }

    fn check_traffic(&self, covers: impl Fn(&Rule) -> bool) -> Result<(), Refusal> {
        if allows(&self.network.allow, covers) {
            return Ok(());
        }
        Err(Refusal::out_of_bounds("it"))
    }

    pub(crate) fn allows_web(&self) -> bool {
        self.network.web != Some(false)
    }

    /// Fails if `--web` may not send this many bytes in all.
    pub fn check_web_bytes(&self, total: u64) -> Result<(), Refusal> {
        match self.network.web_budget {
            Some(budget) if total > budget.0 => {
                Err(Refusal::out_of_bounds(format!("--web to send more than {budget}")))
            }
            _ => Ok(()),
        }
    }

    /// Fails if a push may not make this `change` to `reference`, a name such as `refs/heads/main`.
    pub fn check_push(&self, reference: &str, change: RefChange) -> Result<(), Refusal> {
        let tag = reference.strip_prefix("refs/tags/");
        let name = tag.or(reference.strip_prefix("refs/heads/")).unwrap_or(reference);
        let require = |list: &Only<RefPattern>, action: &str| {
            if allows(list, |pattern| pattern.matches(name)) {
                return Ok(());
            }
            Err(Refusal::out_of_bounds(format!("{name} to be {action}")))
        };
        match tag {
            Some(_) => require(&self.git.tags, "pushed")?,
            None => require(&self.git.push, "pushed")?,
        }
        match change {
            RefChange::Create => Ok(()),
            RefChange::Advance if tag.is_none() => Ok(()),
            RefChange::Advance | RefChange::Overwrite => require(&self.git.force, "overwritten"),
            RefChange::Delete => require(&self.git.delete, "deleted"),
        }
    }

    /// Fails if this tool may not be called.
    pub fn check_tool(&self, server: &str, tool: &str) -> Result<(), Refusal> {
        if !self.tools.deny.iter().any(|pattern| pattern.restricts(server, tool))
            && allows(&self.tools.allow, |pattern| pattern.allows(server, tool))
        {
            return Ok(());
        }
        Err(Refusal::out_of_bounds(format!("the tool {server}/{tool}")))
    }

    /// Fails if a sandbox may not run in this place.
    pub fn check_place(&self, place: &Place) -> Result<()> {
        if allows(&self.on, |pattern| covers_place(pattern, place)) {
            return Ok(());
        }
        let patterns = self.on.as_deref().unwrap_or_default();
        Err(out_of_bounds(&format!("on {place}"))
            .hint(format!("the places that it allows are {patterns:?}; see `--on`")))
    }

    /// Fails if the image or the dev container's feature with this full name may not be used.
    pub fn check_image(&self, name: &str) -> Result<()> {
        let covers = |pattern: &String| pattern != HOST_SYSTEM && covers_image(pattern, name);
        if allows(&self.system.image, covers) {
            return Ok(());
        }
        Err(self.refuse_system(&format!("the image {name}")))
    }

    /// Fails if a sandbox must have an image.
    pub fn check_host_system(&self) -> Result<()> {
        if allows(&self.system.image, |pattern| pattern == HOST_SYSTEM) {
            return Ok(());
        }
        Err(self.refuse_system("a sandbox on the host's own system"))
    }

    /// Fails if dev containers may not be used.
    pub fn check_devcontainer(&self) -> Result<()> {
        if self.system.devcontainer == Some(false) {
            return Err(out_of_bounds("dev containers"));
        }
        Ok(())
    }

    fn refuse_system(&self, what: &str) -> Error {
        let patterns = self.system.image.as_deref().unwrap_or_default();
        out_of_bounds(what)
            .hint(format!("the systems that it allows are {patterns:?}; see `--image`"))
    }
}

/// Whether there is no such list, or some entry of it `covers` what is judged.
fn allows<T>(list: &Only<T>, covers: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(covers))
}

/// The error for something that the user asked for, and that the bounds do not allow.
pub(super) fn out_of_bounds(what: &str) -> Error {
    Error::new(format!("{BOUNDS_FILE} does not allow {what}")).hint(
        "do without it, or ask whoever manages this machine; `cofferdam explain` lists the bounds",
    )
}
