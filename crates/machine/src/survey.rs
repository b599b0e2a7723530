//! Says which parts are there, for `doctor`. It fetches and writes nothing.

use common::{Error, Result};

use crate::{
    apt::Apt,
    catalog::{
        Bundle, COMPOSE, DOCKER_TOOLS, DOCKERD, IPTABLES, KERNEL, KMOD, MKE2FS, QEMU, Tool,
        VIRTIOFSD,
    },
    kernel::Kernel,
    parts::Request,
    program::Program,
    search::{Rejection, Search},
    supply::{look_for, missing},
    tools::{Iptables, Qemu, accept_any, accept_virtiofsd},
};

/// How a group of parts can be had.
#[derive(Debug, Default)]
pub struct Availability {
    /// What the first start would fetch through apt.
    pub to_fetch: Vec<&'static str>,
    /// What the user has to supply.
    pub missing: Vec<Error>,
}

/// What the host has of a virtual machine.
#[derive(Debug)]
pub struct Survey {
    /// What every machine needs.
    pub machine: Availability,
    /// The release of the kernel that a guest would run, if there is one yet.
    pub kernel_release: Option<String>,
    /// What Docker needs besides.
    pub docker: Availability,
    /// Whether `docker compose` would work in the guest.
    pub compose: Result<()>,
}

/// Looks for the parts, both with and without Docker.
pub fn survey(request: &Request<'_>) -> Survey {
    let search = &Search::new(request);
    let mut machine = Availability::default();
    machine.look_for(search, &VIRTIOFSD, accept_virtiofsd);
    machine.look_for(search, &QEMU, Qemu::accept);
    machine.look_for(search, &KMOD, accept_any);
    machine.look_for(search, &MKE2FS, accept_any);
    let kernel = match request.kernel {
        Some(path) => Kernel::named(search, path).map_err(|error| machine.missing.push(error)).ok(),
        None => machine.note(search, "a kernel", &KERNEL, Kernel::installed(search)),
    };

    let mut docker = Availability::default();
    let engine = docker.look_for(search, &DOCKERD, accept_any);
    if engine.is_some() {
        for (_, tool) in &DOCKER_TOOLS {
            docker.look_for(search, tool, accept_any);
        }
    }
    docker.look_for(search, &IPTABLES, Iptables::accept);
    let folders = search.plugin_folders(&engine.map_or("/".into(), |engine| engine.root));
    let compose = search.program(&folders, &[COMPOSE], Ok).map(drop).map_err(no_compose);
    Survey { machine, kernel_release: kernel.map(|kernel| kernel.release), docker, compose }
}

impl Availability {
    fn look_for<T>(
        &mut self,
        search: &Search<'_>,
        tool: &Tool,
        accept: fn(&Search<'_>, Program) -> Result<T, String>,
    ) -> Option<T> {
        self.note(search, tool.names[0], tool.bundle, look_for(search, tool, None, accept))
    }

    /// Records how a part can be had, unless it was found.
    fn note<T>(
        &mut self,
        search: &Search<'_>,
        name: &str,
        bundle: &Bundle,
        found: Result<T, Rejection>,
    ) -> Option<T> {
        let rejection = match found {
            Ok(found) => return Some(found),
            Err(rejection) => rejection,
        };
        // Reading apt's lists is slow, and every release has the packages that may be of any version.
        let is_doubtful = bundle.choices.iter().any(|package| !package.minimum.is_empty());
        if Apt::find(search.request).is_none_or(|apt| is_doubtful && apt.lacks(bundle)) {
            self.missing.push(missing(name, bundle, rejection.as_deref()));
        } else if !self.to_fetch.contains(&bundle.name) {
            self.to_fetch.push(bundle.name);
        }
        None
    }
}

fn no_compose(rejection: Rejection) -> Error {
    Error::new(rejection.unwrap_or_else(|| format!("{COMPOSE} was not found"))).hint(
        "put Compose 2 or later in ~/.docker/cli-plugins or on your PATH; if apt has it, it is \
         fetched with Docker",
    )
}
