//! Rules and decisions as pure functions. Nothing here touches a file or the network.

mod address;
mod config;
mod host;
mod layers;
mod network;
mod ports;
mod rule;
mod settings;
mod units;

pub use config::{Config, EnvConfig, FilesConfig, LimitsConfig, NetworkConfig, json_schema};
pub use host::{Host, Name};
pub use layers::{Limits, Machine, Policy};
pub use network::{Grant, NetworkRules, Protocol, Refusal};
pub use ports::{Port, Publish};
pub use rule::Rule;
pub use settings::{Hide, HostPath, Variable};
pub use units::{Cpus, Processes, Size, TimeLimit};
