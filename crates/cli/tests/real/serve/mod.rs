//! `cofferdam serve`, under E2B's official clients and under curl.

mod clients;
mod guards;
mod restarts;

use serde_json::Value;

use crate::world::{Job, Ran, World, quote};

const KEY: &str = "e2b_dummy0123456789abcdef";

/// A server in a test world.
struct Server<'a> {
    world: &'a World,
    job: Job,
    url: String,
}

/// A sandbox that curl has made.
struct Served {
    id: String,
    token: String,
    ports_token: String,
}

impl<'a> Server<'a> {
    /// Starts one, on port 3000 unless `flags` say otherwise.
    fn start(world: &'a World, flags: &str) -> Self {
        let mut job = world.spawn(&format!("COFFERDAM_API_KEY={KEY} exec cofferdam serve {flags}"));
        let url = job.line().replace("0.0.0.0", "127.0.0.1");
        Self { world, job, url }
    }

    /// Runs scenarios of `client.py`.
    #[track_caller]
    fn python(&self, scenarios: &str) -> String {
        self.world.write("../client.py", include_str!("client.py"));
        self.client(&format!("$TOOLS/e2b/python/bin/python ~/client.py {scenarios}"))
    }

    /// Runs scenarios of `client.cjs`.
    #[track_caller]
    fn javascript(&self, scenarios: &str) -> String {
        self.world.write("../client.cjs", include_str!("client.cjs"));
        let node = "NODE_PATH=$TOOLS/e2b/javascript/node_modules $TOOLS/e2b/node/bin/node";
        self.client(&format!("{node} ~/client.cjs {scenarios}"))
    }

    #[track_caller]
    fn client(&self, command: &str) -> String {
        let url = &self.url;
        let variables = format!("E2B_API_KEY={KEY} E2B_API_URL={url} E2B_SANDBOX_URL={url}");
        let trust =
            "test ! -e ~/ca.pem || export SSL_CERT_FILE=~/ca.pem NODE_EXTRA_CA_CERTS=~/ca.pem";
        self.world.sh(&format!("{trust}; {variables} {command}")).ok()
    }

    /// Makes a request with no credential but those in `flags`. It prints the body, then the status.
    fn curl(&self, path: &str, flags: &str) -> Ran {
        let url = quote(&format!("{}{path}", self.url));
        self.world.sh(&format!("curl -sS --max-time 100 -w ' %{{http_code}}' {flags} {url}"))
    }

    /// Makes a request with the key, and returns its status and its JSON.
    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let flags = format!("-X {method} -H 'X-API-Key: {KEY}' -d {}", quote(body));
        let printed = self.curl(path, &flags).ok();
        let (body, status) = printed.rsplit_once(' ').unwrap();
        (status.parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
    }

    #[track_caller]
    fn create(&self, body: &str) -> Served {
        let (status, reply) = self.call("POST", "/v2/sandboxes", body);
        assert_eq!(status, 201, "{reply}");
        let field = |name: &str| reply[name].as_str().unwrap().to_owned();
        Served {
            id: field("sandboxID"),
            token: field("envdAccessToken"),
            ports_token: field("trafficAccessToken"),
        }
    }

    /// Runs a script in a sandbox, by the command line.
    fn exec(&self, sandbox: &Served, script: &str) -> Ran {
        let exec = format!("cofferdam exec -s {} -- bash -euc {}", sandbox.id, quote(script));
        self.world.sh(&format!("cd ~/.local/share/cofferdam/served; {exec}"))
    }
}

impl Served {
    /// Returns curl's flags for a request to its commands and files.
    fn flags(&self) -> String {
        format!("-H 'E2b-Sandbox-Id: {}' -H 'X-Access-Token: {}'", self.id, self.token)
    }
}
