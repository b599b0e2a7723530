//! Starts the server's sandbox, and serves it until the client leaves.

use std::path::PathBuf;

use common::{Error, Result};
use engine::launch::Target;
use policy::Config;
use sandbox::Sandbox;

use super::protocol::serve;

/// The sandbox that an MCP server offers.
pub struct ServerOptions {
    /// The working folder, within the project.
    pub folder: PathBuf,
    /// Which sandbox to start.
    pub target: Target,
    /// The layers of config from the command line.
    pub layers: Vec<Config>,
    /// Whether to discard the sandbox and its forks at the end, whatever they hold.
    pub disposable: bool,
}

/// Serves MCP on standard input and output. `on_notice` is given each warning about the sandbox's
/// start. Returns the names of the sandboxes that are kept.
pub fn run(server: ServerOptions, mut on_notice: impl FnMut(&str)) -> Result<Vec<String>> {
    let sandbox = match connect(&server)? {
        Some(running) => running,
        None => start(server)?,
    };
    for notice in sandbox.notices() {
        on_notice(notice);
    }
    Ok(serve(sandbox)?)
}

/// Connects to the sandbox that the options name, if that is running. It then outlives the server.
fn connect(server: &ServerOptions) -> Result<Option<Sandbox>> {
    let Target::Existing(name) = &server.target else { return Ok(None) };
    let Ok(sandbox) = Sandbox::connect(&server.folder, name.as_str()) else { return Ok(None) };
    if server.disposable || server.layers.iter().any(|layer| *layer != Config::default()) {
        return Err(Error::new(format!("sandbox {name} is running, so options cannot change it"))
            .hint(format!("leave them out, or stop it first with `cofferdam stop -s {name}`")));
    }
    Ok(Some(sandbox))
}

fn start(server: ServerOptions) -> Result<Sandbox> {
    let mut options = Sandbox::options(&server.folder).keep(!server.disposable);
    for layer in server.layers {
        options = options.layer(layer);
    }
    options = match server.target {
        Target::New(None) => options,
        Target::New(Some(name)) => options.name(name.as_str()),
        Target::Existing(name) => options.resume(name.as_str()),
    };
    Ok(options.start()?)
}
