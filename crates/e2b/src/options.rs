//! What the person who runs the server has chosen.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use engine::store::ProjectContext;
use policy::Config;

/// The variable that holds the server's key.
pub const KEY_VARIABLE: &str = "COFFERDAM_API_KEY";

/// All that a server needs in order to start.
pub struct ServerOptions {
    /// The project of which each sandbox gets a copy.
    pub context: ProjectContext,
    /// Whether that is the user's own project, in which commands then start, or the empty one.
    pub has_project: bool,
    /// The layers of config that every sandbox gets.
    pub layers: Vec<Config>,
    /// For each template's name, one more layer.
    pub templates: BTreeMap<String, Config>,
    /// The images on which clients may build templates. A `*` at the end stands for any text.
    pub template_images: Vec<String>,
    /// Where to listen.
    pub address: SocketAddr,
    /// The certificate and its key, if connections use TLS.
    pub tls: Option<TlsFiles>,
    /// The domain beneath which sandboxes' ports are named. The default is `localhost:PORT`.
    pub domain: Option<String>,
    /// The key that clients must present.
    pub key: String,
    /// How much clients may ask for.
    pub limits: Limits,
    /// Shows a warning to the user. The text is not yet escaped.
    pub warn: fn(&str),
}

/// The PEM files for TLS.
pub struct TlsFiles {
    /// The server's certificate, and then any that lead to its authority.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
}

/// How much clients may ask of a server.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many sandboxes there may be, whether running or paused.
    pub sandboxes: usize,
    /// How many bytes a request's body may have.
    pub body: u64,
    /// How many requests a second the key may make, and each sandbox's tokens.
    pub rate: u32,
    /// The longest time-out that a sandbox may be given.
    pub timeout: Duration,
}
