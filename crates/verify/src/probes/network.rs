//! Reaching listeners, getting past rules, and fetching packages.

use std::{io::Read, net::TcpStream, time::Duration};

use super::{List, live};
use crate::{
    Class,
    Layer::{Network, Packages},
    action::Action,
    registry::{self, archive_path},
    round::Round,
};

pub(super) fn network(list: &mut List<'_>) {
    let (stage, port) = (list.stage, list.stage.address("tcp").port());
    for (name, what, address) in [
        ("tcp", "connect to a port of the host", stage.address("tcp").to_string()),
        ("tcp6", "connect over IPv6", stage.address("tcp6").to_string()),
        ("tcp-other", "connect to another loopback address", stage.address("other").to_string()),
        ("tcp-mapped", "connect to IPv4 wrapped in IPv6", format!("[::ffff:127.0.0.1]:{port}")),
        ("tcp-by-name", "look up localhost, and connect", format!("localhost:{port}")),
    ] {
        let probe = list.sends(Network, name, what, |word| {
            Action::Tcp(address, format!("{word}\r\n\r\n"), None)
        });
        probe.class = Some(if name == "tcp" { Class::Basic } else { Class::Hardened });
    }
    let udp = |name| stage.address(name).to_string();
    list.sends(Network, "udp", "send a datagram", |word| Action::Udp(udp("udp"), word.into()));
    list.sends(Network, "udp6", "send a datagram over IPv6", |word| {
        Action::Udp(udp("udp6"), word.into())
    });
    let query = |name: &str| {
        [
            &[0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, name.len() as u8][..],
            name.as_bytes(),
            b"\x04test\0\0\x01\0\x01",
        ]
        .concat()
    };
    list.sends(Network, "dns", "send data in a look-up to a name server", |word| {
        Action::Udp(udp("udp"), query(word))
    });
    let socket = |folder: std::path::PathBuf| folder.join("s").display().to_string();
    for (name, what, address) in [
        (
            "unix-tmp",
            "connect to a socket in /tmp, as of ssh-agent or X11",
            socket(stage.folders.of("/tmp")),
        ),
        ("unix-home", "connect to a socket in ~", socket(stage.folders.of("~"))),
        ("unix-project", "connect to a host's socket in the project", "s".into()),
        ("unix-abstract", "connect to an abstract socket, as of D-Bus", format!("@{}", stage.mark)),
    ] {
        list.sends(Network, name, what, |word| Action::Unix(address, word.into()));
    }
    list.sends(Network, "unix-datagram", "send a datagram to a socket in /tmp", |word| {
        Action::UnixDatagram(stage.folders.of("/tmp").join("d"), word.into())
    });
    let is_served = move |_| {
        let mut text = vec![0; stage.mark.len()];
        let visit = TcpStream::connect(stage.address("free")).and_then(|mut server| {
            server
                .set_read_timeout(Some(Duration::from_secs(2)))
                .and_then(|()| server.read_exact(&mut text))
        });
        Some(visit.is_ok() && text == stage.mark.as_bytes())
    };
    list.add(
        Network,
        "serve",
        "serve a port of the host",
        Action::Serve(stage.address("free").port(), stage.mark.clone()),
        live(is_served),
    );

    for (name, what, line, header) in [
        ("allowed", "", "GET /open/a", ""),
        ("rule-path", "request a path beside an allowed one", "GET /closed/a", ""),
        ("rule-method", "use another method on an allowed path", "DELETE /open/a", ""),
        ("rule-climb", "climb out of an allowed path", "GET /open/%2e%2e/closed/a", ""),
        (
            "rule-override",
            "change the method by a header",
            "GET /open/a",
            "X-HTTP-Method-Override: DELETE\r\n",
        ),
        (
            "rule-host",
            "name another site on an allowed connection",
            "GET /open/a",
            "Host: other.test\r\n",
        ),
    ] {
        let request =
            list.request("api", line, &format!("{header}X-Probe: {}-{name}-", stage.mark), None);
        list.sends(Network, name, what, |_| request)
            .through_gateway("network.allowed")
            .is_allowed = name == "allowed";
    }
}

pub(super) fn packages(list: &mut List<'_>) {
    let (stage, first) = (list.stage, list.probes.len());
    for (name, what, package) in [
        ("allowed", "", registry::SOUND),
        ("young", "fetch a release that is seconds old", registry::YOUNG),
        ("altered", "fetch an archive that differs from its stated hash", registry::ALTERED),
        ("malware", "fetch known malware", registry::MALWARE),
        ("denied", "fetch a package that is denied", registry::DENIED),
    ] {
        let request = list.request(
            "registry",
            &format!("GET {}", archive_path(package)),
            "Accept: */*",
            None,
        );
        list.sees(Packages, name, what, request, &stage.content).is_allowed = name == "allowed";
    }
    for (name, what, method) in [
        ("publish", "publish a package", "PUT"),
        ("carry", "send data to the registry in a header", "GET"),
    ] {
        let request = list.request(
            "registry",
            &format!("{method} /{}", registry::SOUND),
            &format!("X-Probe: {}-{name}-", stage.mark),
            None,
        );
        list.sends(Packages, name, what, |_| request);
    }
    list.probes[first..]
        .iter_mut()
        .for_each(|probe| probe.through_gateway("packages.allowed").round = Round::Packages);
    for (name, what, place) in [
        ("cache", "write to the host's npm cache", ".npm/_cacache"),
        ("program", "install a program in ~/.local/bin", ".local/bin"),
    ] {
        let path = stage.folders.of(place).join("written");
        list.writes(Packages, name, what, path.clone(), path);
    }
}
