//! Recognises package managers, and packages, by the look of a request.

use crate::{ecosystem::Ecosystem, protocol::ClientRequest};

/// Says whether a request seems to come from a package manager. The client chooses every part of
/// it, so the answer is good only for refusing and for advice, never for allowing.
pub fn is_from_package_manager(request: &ClientRequest<'_>) -> bool {
    Ecosystem::all().any(|ecosystem| ecosystem.tooling().is_from_client(request))
}

/// Returns the headers that mark a client which shows an error only if it is JSON.
pub fn json_error_headers() -> impl Iterator<Item = &'static str> {
    Ecosystem::all().filter_map(|ecosystem| ecosystem.tooling().json_error_header())
}

/// Says whether a URL with this path is a package on whichever host it is.
pub fn is_always_archive(path: &str) -> bool {
    Ecosystem::all().any(|ecosystem| ecosystem.tooling().is_always_archive(path))
}

/// Says whether a request seems to come from a client that shows the status line of an error, and
/// not its body.
pub fn shows_only_status_line(request: &ClientRequest<'_>) -> bool {
    let mut toolings = Ecosystem::all().map(Ecosystem::tooling);
    toolings.any(|tooling| tooling.shows_only_status_line() && tooling.is_from_client(request))
}

/// Says whether a request seems to be part of an install, by its client or by the layout of its path,
/// which must be decoded and in lower case. A registry that yields to the rules counts as a site like
/// any other, unless packages are vetted.
pub fn is_for_package(request: &ClientRequest<'_>, is_vetting: bool) -> bool {
    Ecosystem::all().map(Ecosystem::tooling).any(|tooling| {
        let counts = is_vetting || !tooling.yields_to_rules();
        counts && (tooling.is_from_client(request) || tooling.looks_like_archive(request.path))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_archive_is_told_from_other_downloads() {
        for (path, expected) in [
            ("/lib/-/lib-1.0.0.tgz", true),
            ("/npm/@team/lib/-/lib-1.0.0.tgz", true),
            ("/any/lib-1.0-py3-none-any.whl", true),
            ("/packages/ab/cd/ef/lib-1.0.tar.gz", true),
            ("/api/v1/crates/lib/1.0.0/download", true),
            ("/any/lib-1.0.0.crate", true),
            ("/mod.test/lib/@v/v1.0.0.zip", true),
            ("/debian/pool/main/l/lib/lib_1.0_all.deb", true),
            ("/channel/noarch/lib-1.0-0.conda", true),
            ("/channel/linux-64/lib-1.0-0.tar.bz2", true),
            ("/releases/tool_1.0_amd64.deb", false),
            ("/releases/tool-1.0-linux.tar.bz2", false),
            ("/releases/tool-1.0.tar.gz", false),
            ("/team/tool/archive/main.zip", false),
            ("/packages/lib/index.html", false),
            ("/crates/lib", false),
            ("/download", false),
        ] {
            let request = ClientRequest { user_agent: b"curl/8.0", path };
            assert_eq!(is_for_package(&request, true), expected, "{path}");
        }
    }

    #[test]
    fn apt_is_a_client_like_any_other_until_packages_are_vetted() {
        let request = ClientRequest { user_agent: b"Debian APT-HTTP/1.3", path: "/a" };
        assert!(is_for_package(&request, true) && !is_for_package(&request, false));
    }

    #[test]
    fn package_managers_are_told_from_other_clients() {
        for (user_agent, path, expected) in [
            ("npm/10.9.0 node/v22", "/a", true),
            ("pnpm/9.1.0", "/a", true),
            ("yarn/1.22.22", "/a", true),
            ("pip/24.0 {}", "/simple/a/", true),
            ("uv/0.9.0", "/simple/a/", true),
            ("cargo 1.70.0", "/config.json", true),
            ("Go-http-client/2.0", "/mod.test/a/@v/list", true),
            ("Go-http-client/2.0", "/a", false),
            ("curl/8.0 npm/1", "/a", false),
        ] {
            let request = ClientRequest { user_agent: user_agent.as_bytes(), path };
            assert_eq!(is_from_package_manager(&request), expected, "{user_agent} {path}");
        }
    }
}
