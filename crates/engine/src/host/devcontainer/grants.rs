//! What a dev container gets only once the user trusts the project.
//!
//! `--devcontainer` alone consents to what stays inside a sandbox, and to fetching what is public.

use std::{fmt, path::Path};

use common::Result;
use devcontainer::ForwardedPort;
use image::ImageSource;

use crate::{config::Trust, store::ProjectContext};

/// One wish of a dev container that reaches beyond the sandbox.
#[derive(Clone, Copy)]
pub enum Grant<'a> {
    /// To have the host fetch an image or feature as if the user had named it.
    Fetch(&'a str),
    /// To take a port of the host's loopback, where it could pose as a server of the user's.
    Publish(ForwardedPort),
    /// To set a variable, even if that steers an agent or a credential.
    Variable {
        /// The variable's name.
        name: &'a str,
        /// Its value.
        value: &'a str,
    },
}

impl fmt::Display for Grant<'_> {
    /// Writes the line that the user is asked to accept. The trust record holds these words.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("with --devcontainer: ")?;
        match self {
            Self::Fetch(name) if is_path_on_host(name) => write!(f, "the host's own image {name}"),
            Self::Fetch(name) => {
                write!(f, "{name}, fetched with your logins, even from a private address")
            }
            Self::Publish(port) => write!(f, "network.publish {port}"),
            Self::Variable { name, value } => write!(f, "env.set {name}={value}"),
        }
    }
}

fn is_path_on_host(name: &str) -> bool {
    let source = ImageSource::parse(name, Path::new("/"));
    source.is_ok_and(|source| source.is_local())
}

/// The wishes that the user has accepted for one project.
pub struct Grants(Vec<String>);

impl Grants {
    pub(crate) fn load(context: &ProjectContext) -> Result<Self> {
        Ok(Self(Trust::new(context).devcontainer()?))
    }

    /// Returns whether the user has accepted exactly this.
    pub fn include(&self, grant: Grant<'_>) -> bool {
        self.0.contains(&grant.to_string())
    }
}
