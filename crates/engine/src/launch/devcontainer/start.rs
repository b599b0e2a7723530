//! Decides what a dev container gets of the host at one start. Trust can be revoked, and a kept sandbox
//! can be given an agent, so this is not settled when the sandbox is made.

use std::net::{Ipv4Addr, TcpListener};

use common::{Error, Result};
use devcontainer::{ForwardedPort, steers_agent};
use policy::{Config, Policy, PublishedPort};

use crate::{
    host::devcontainer::{Grant, Grants},
    protocol::{DevContainerStart, Target},
    store::{ProjectContext, System},
};

/// Adds the ports that the user trusts the dev container with to the policy, and plans the rest of its
/// start. Returns `None` if the system is no dev container.
pub(in crate::launch) fn plan_start(
    context: &ProjectContext,
    target: &Target,
    settings: &[Config],
    system: &System,
    policy: &mut Policy,
) -> Result<Option<DevContainerStart>> {
    let Some(container) = &system.devcontainer else {
        check_none_is_asked_for(target, settings)?;
        return Ok(None);
    };
    let grants = Grants::load(context)?;
    let mut denied = Vec::new();

    let mut layer = Config::default();
    for port in container.ports.iter().filter(|port| !is_settled(policy, port.inside)) {
        if grants.include(Grant::Publish(*port)) {
            layer.network.publish.extend(free_port(*port, &layer, policy));
        } else {
            denied.push(format!("--publish {port}"));
        }
    }
    policy.add(&container.file, layer);

    let mut withheld_variables = Vec::new();
    for (name, value) in &system.variables {
        if steers_agent(name, policy) && !grants.include(Grant::Variable { name, value }) {
            withheld_variables.push(name.clone());
            denied.push(format!("--env {name}=…"));
        }
    }

    let warning = (!denied.is_empty()).then(|| {
        format!(
            "the dev container is not trusted with its ports or variables; `cofferdam trust` allows \
             those in {}, or add {}",
            container.file,
            denied.join(" ")
        )
    });
    Ok(Some(DevContainerStart { container: container.clone(), withheld_variables, warning }))
}

fn check_none_is_asked_for(target: &Target, settings: &[Config]) -> Result<()> {
    let asked = settings.iter().rev().find_map(|layer| layer.system.devcontainer);
    match (target, asked) {
        (Target::Existing(name), Some(true)) => {
            Err(Error::new(format!("the sandbox {name} was not made on a dev container"))
                .hint("leave out --devcontainer, or start a new sandbox"))
        }
        _ => Ok(()),
    }
}

/// Returns whether the user's own settings already say what becomes of a port inside.
fn is_settled(policy: &Policy, inside: u16) -> bool {
    let network = &policy.network;
    let published = network.publish.iter().map(|port| &port.inside);
    published.chain(&network.reach).any(|port| port.get() == inside)
}

/// Returns the port to publish, with any free one of the host's if the one that it names is taken.
fn free_port(port: ForwardedPort, layer: &Config, policy: &Policy) -> Option<PublishedPort> {
    let mut planned = policy.network.publish.iter().chain(&layer.network.publish);
    let is_free = !planned.any(|other| other.host == port.host)
        && TcpListener::bind((Ipv4Addr::LOCALHOST, port.host)).is_ok();
    let host = if is_free { port.host } else { 0 };
    format!("{host}:{}", port.inside).parse().ok()
}
