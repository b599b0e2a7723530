//! apt's and conda's packages are vetted too, with their real clients.

mod apt;
mod apt_images;
mod conda;

use std::fs;

use serde_json::{Value, json};

use crate::{
    packages::skip_default_probes,
    world::{Internet, World},
};

/// The password, and the token, for whatever is beneath `private`.
const TOKEN: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";

/// Starts the repositories and channels of `system_registries.py`, under every name in `registry.test`.
fn serve(w: &World) -> Internet<'_> {
    skip_default_probes(w);
    let script = include_str!("../world/system_registries.py");
    fs::write(w.scratch().join("system_registries.py"), script).unwrap();
    let mut internet = Internet::start(w);
    internet.serve("python3 system_registries.py").expect_line("serving");
    internet
}

/// Writes an OSV record to `~/osv`, about every version of a package that is below `fixed`.
fn write_advisory(w: &World, id: &str, [ecosystem, name, fixed]: [&str; 3]) {
    let range =
        json!({ "type": "ECOSYSTEM", "events": [{ "introduced": "0" }, { "fixed": fixed }] });
    let affected =
        json!({ "package": { "ecosystem": ecosystem, "name": name }, "ranges": [range] });
    w.write(&format!("../osv/{id}.json"), json!({ "id": id, "affected": [affected] }).to_string());
}

/// Returns what the latest sandbox's list says about a package.
fn listed(w: &World, name: &str) -> Value {
    let list = w.json("cofferdam packages --json");
    let found = list["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {list}")).clone()
}
