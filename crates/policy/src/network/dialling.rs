//! Decides which of a granted host's addresses may be dialled.

use std::net::IpAddr;

use super::{
    address::{self, Scope},
    rules::NetworkRules,
    verdict::{Basis, Grant},
};
use crate::{
    refusal::Refusal,
    rule::{host::Host, network_rule::Rule},
};

impl NetworkRules {
    /// Checks whether `address`, which the granted host resolved to, may be dialled. `own` lists the
    /// addresses of the machine that dials.
    pub fn check_address(
        &self,
        grant: &Grant,
        address: IpAddr,
        own: &[IpAddr],
    ) -> Result<(), Refusal> {
        for form in address::forms(address) {
            self.check_deny_rules(&Host::Address(form), Some(grant.port))?;
        }
        let literal = Host::Address(address.to_canonical());
        if self.has_rule_for_address(grant, &literal) {
            return Ok(());
        }
        let for_host = || Rule::exact(&grant.host, grant.port, None);
        let (reason, rule) = match (scope_under(grant, address, own), grant.basis) {
            (Scope::Public, _) | (Scope::Private, Basis::Named) => return Ok(()),
            // The address is left out, or a sandbox could map the network by trying names.
            (_, Basis::AnyHost) => {
                ("it is not a public host, and no rule names it".into(), for_host())
            }
            (Scope::Private, Basis::Link) => (
                format!("a reply leads to {}, and {address} is a private address", grant.host),
                for_host(),
            ),
            (Scope::Private, Basis::Wildcard) => {
                (format!("a wildcard matched it, and {address} is a private address"), for_host())
            }
            (Scope::Local, _) => (
                format!("{address} is this machine, its link or a metadata service"),
                Rule::any_protocol(&literal, grant.port),
            ),
        };
        Err(Refusal::new(reason).with_allow_rule(&rule, &rule))
    }

    /// Whether a rule names `address` itself, which allows it however near it is.
    fn has_rule_for_address(&self, grant: &Grant, address: &Host) -> bool {
        let names_address = |rule: &Rule| !rule.is_wildcard() && rule.reaches(address, grant.port);
        match grant.basis {
            // A rule for some requests to the address must not let a link lead to the others.
            Basis::Link => {
                self.allow_rules().any(|rule| names_address(rule) && rule.covers_all_requests())
            }
            // Anyone can point a name at the address.
            Basis::AnyHost => false,
            Basis::Named | Basis::Wildcard => self.rules_that_may_allow().any(names_address),
        }
    }

    /// Whether `address` lies beyond the host's own network, where a company's proxy may be needed.
    pub fn is_public(address: IpAddr) -> bool {
        address::scope(address, &[]) == Scope::Public
    }
}

/// The scope of `address`. Where any host is granted, one that only looks public counts as private.
fn scope_under(grant: &Grant, address: IpAddr, own: &[IpAddr]) -> Scope {
    let scope = address::scope(address, own);
    let is_near = address::is_neighbour(address, own) || !address::may_be_public(&grant.host);
    if grant.is_for_any_host() && is_near { scope.max(Scope::Private) } else { scope }
}
