//! `cofferdam serve` offers sandboxes over HTTP, to programs that use E2B's clients.

use std::{
    collections::BTreeMap,
    env,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use common::{Context, Error, Result, record};
use e2b::{KEY_VARIABLE, Limits, Server, ServerOptions, TlsFiles};
use engine::{
    config::read_config,
    store::{ProjectContext, UserDirs},
};
use policy::{Size, TimeLimit};

use super::options::PolicyOptions;
use crate::{folders::Folders, output};

const EXAMPLES: &str = "\
Examples:
  cofferdam serve --packages --sudo       Serve empty sandboxes at 127.0.0.1:3000
  cofferdam serve . --listen 8000         Give each sandbox a copy of this project
  cofferdam serve --template py=py.toml   Also offer the template `py`, with that file's settings";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A project of which each sandbox gets a copy [default: none]
    folder: Option<PathBuf>,
    /// Listen on this port of 127.0.0.1, or on ADDRESS:PORT
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:3000", value_parser = parse_address)]
    listen: SocketAddr,
    /// Use TLS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Name a sandbox's port PORT-ID.DOMAIN [default: localhost and the server's port]
    #[arg(long)]
    domain: Option<String>,
    /// Offer a template with the settings in this config file, such as an image and its set-up
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_template)]
    template: Vec<(String, PathBuf)>,
    /// Let clients build templates on this image; a * at the end stands for any text
    #[arg(long, value_name = "IMAGE")]
    template_image: Vec<String>,
    /// Allow this many sandboxes, running or paused
    #[arg(long, value_name = "COUNT", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    max_sandboxes: u32,
    /// Allow a request's body, such as a file, to be this large
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    max_body: Size,
    /// Allow this many requests a second with the key, and as many to each sandbox
    #[arg(long, value_name = "COUNT", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    max_rate: u32,
    /// Allow a client to give a sandbox this long a time-out
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = TimeLimit::parse_duration)]
    max_timeout: Duration,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let has_project = arguments.folder.is_some();
    let context = find_project(arguments.folder)?;
    let working = env::current_dir().cannot("find the current folder")?;
    let layers =
        arguments.policy.layers(Folders { working: &working, ..Folders::new(&context) })?;
    let mut templates = BTreeMap::new();
    for (name, file) in arguments.template {
        templates.insert(name, read_config(&file)?);
    }
    let tls = arguments.tls_certificate.zip(arguments.tls_key);
    let is_exposed = tls.is_none() && !arguments.listen.ip().is_loopback();
    let project = context.project.root.clone();

    let server = Server::bind(ServerOptions {
        context,
        has_project,
        layers,
        templates,
        template_images: arguments.template_image,
        address: arguments.listen,
        tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
        domain: arguments.domain,
        key: env::var(KEY_VARIABLE).unwrap_or_default(),
        limits: Limits {
            sandboxes: arguments.max_sandboxes as usize,
            body: arguments.max_body.0,
            rate: arguments.max_rate,
            timeout: arguments.max_timeout,
        },
        warn: |text| output::warning(text),
    })?;
    if is_exposed {
        output::warning(
            "the key and all data cross the network unencrypted; see --tls-certificate",
        );
    }
    output::note("listening; set E2B_API_URL and E2B_SANDBOX_URL to the URL below");
    output::detail(format!("`cofferdam ls` and `log` show its sandboxes in {}", project.display()));
    output::print(&format!("{}\n", server.url()))?;
    match server.run()? {}
}

/// Returns the project in `folder`, or with none an empty one.
fn find_project(folder: Option<PathBuf>) -> Result<ProjectContext> {
    let dirs = UserDirs::from_environment()?;
    if let Some(folder) = folder {
        return ProjectContext::find(&folder, dirs);
    }
    let empty = dirs.served_project();
    record::private_folder(&empty)?;
    let context = ProjectContext::find(&empty, dirs)?;
    // Otherwise every sandbox would get a copy of that repository.
    if context.project.root != context.folder {
        let (empty, root) = (empty.display(), context.project.root.display());
        return Err(Error::new(format!("{empty} lies in the repository {root}"))
            .hint("name an empty folder to serve, or set XDG_DATA_HOME"));
    }
    Ok(context)
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "write it like 3000, 0.0.0.0:3000 or [::1]:3000"),
    }
}

fn parse_template(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((name, file)) if !name.is_empty() => Ok((name.into(), file.into())),
        _ => Err("write it like python=python.toml"),
    }
}
