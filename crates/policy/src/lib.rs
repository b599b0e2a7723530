//! A sandbox's settings, and the decisions that follow from them. Nothing here touches a file or the
//! network.
//!
//! A setting goes through these modules, each of which imports only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `layers` | Lays several configs over the defaults, to make one [`Policy`] |
//! | `github` | Decides on a request to GitHub's API |
//! | `network` | Decides on a request, a connection or an address, and gives a [`Verdict`] |
//! | `bounds` | Reads an organisation's [`Bounds`], and keeps settings and traffic within them |
//! | `config` | Reads one config file into a [`Config`]; decides on pushes and tool calls |
//! | `packages` | Decides whether a release may be installed |
//! | `refusal` | Says why something was refused, and what would allow it |
//! | `rule` | One network [`Rule`], and the [`Host`] and [`Request`] that it is matched against |
//! | `values` | The small types that settings are made of, such as sizes and ports |

mod bounds;
mod config;
mod github;
mod layers;
mod list;
mod network;
mod packages;
mod refusal;
mod rule;
mod values;
mod wildcard;

pub use bounds::{file::Bounds, patterns::HostFolders};
pub use config::{
    audit::{AuditConfig, CollectorUrl},
    cloud::{CloudScope, LocalAnswer},
    credentials::CredentialConfig,
    env::EnvConfig,
    file::{Config, explain_toml, json_schema},
    files::FilesConfig,
    git::{GitConfig, RefChange},
    github::{GitHubConfig, OperationPattern, RepositoryPattern},
    kubernetes::KubernetesConfig,
    limits::LimitsConfig,
    network::{DefaultAction, NetworkConfig},
    system::{ImageName, SystemConfig},
    text::decode_text,
    tools::{ToolVerdict, ToolsConfig, VENDOR},
    vm::VmConfig,
};
pub use github::{
    GitHubAccess, GitHubRemote, GitHubServer, OPEN_PULL_REQUEST, OperationVerdict, RestOperation,
};
pub use layers::{
    limits::{Limits, MachineResources},
    policy::{OutOfBounds, Policy},
};
pub use network::{
    rules::{NetworkRules, StreamKind},
    verdict::{Grant, Verdict},
};
pub use packages::{Package, PackageBounds, PackageSpec, PackagesConfig, Vetting, describe_age};
pub use refusal::{BOUNDS_FILE, Refusal, Remedy};
pub use rule::{
    host::{DomainName, Host},
    network_rule::{Destination, Rule},
    request::{Request, UPGRADE},
};
pub use values::{
    names::{RefPattern, ToolPattern, Variable},
    paths::{DotfilePath, HostPath, PathPattern},
    place::{Namespace, Place, SshHost},
    ports::{Port, PublishedPort},
    units::{Age, Budget, Cpus, Processes, Size, TimeLimit},
};
