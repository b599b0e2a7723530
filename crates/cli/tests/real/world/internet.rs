//! The world's other machine: DNS, HTTP, TLS, a database-like server and a company proxy.

use std::fs;

use super::{Job, World};

pub struct Internet<'a> {
    world: &'a World,
    _servers: Job,
}

impl<'a> Internet<'a> {
    /// Joins it to the world at 203.0.113.10 and 2001:db8::10. Its CA is `~/ca.pem`.
    pub fn start(world: &'a World) -> Self {
        fs::write(world.scratch().join("servers.py"), include_str!("servers.py")).unwrap();
        world.administer(
            r#"cd $SCRATCH; echo nameserver 203.0.113.10 >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
            key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
            openssl req -x509 $key -subj /CN=test-ca -keyout ca.key -out $HOME/ca.pem -addext keyUsage=keyCertSign
            openssl req -x509 $key -subj /CN=server -keyout server.key -out server.pem -CA $HOME/ca.pem -CAkey ca.key \
                -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:docs.test,DNS:evil.test,DNS:v6.test,DNS:*.site.test"#,
        );
        let mut servers = world.spawn_as_root(
            r#"cd $SCRATCH; exec unshare --net bash -euc 'echo ready; read _; ip link set lo up; ip link set far up
            ip address add 203.0.113.10/24 dev far; ip address add 2001:db8::10/64 dev far nodad; exec python3 servers.py'"#,
        );
        servers.expect_line("ready");
        world.administer(&format!(
            "ip link add near type veth peer name far netns {}; ip link set near up
            ip address add 203.0.113.1/24 dev near; ip address add 2001:db8::1/64 dev near nodad",
            servers.pid()
        ));
        servers.send_line("joined");
        servers.expect_line("serving");
        Self { world, _servers: servers }
    }

    /// A line for each query, connection and request since the last call.
    pub fn heard(&self) -> String {
        let log = self.world.scratch().join("heard");
        let heard = fs::read_to_string(&log).unwrap_or_default();
        fs::write(log, "").unwrap();
        heard
    }
}
