//! Virtual machines in the test world. They are emulated, since few machines that run tests have KVM.

use std::process::Command;

use super::World;

/// With this variable, every sandbox of every test is a virtual machine.
const VARIABLE: &str = "COFFERDAM_TEST_VM";

/// Says whether this run of the tests is one on the second runtime.
pub fn is_vm_run() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

/// Runs some tests of this program again, on the second runtime.
pub fn run_again_in_vms(module: &str, tests: &str) {
    let names: Vec<_> = tests.split_whitespace().map(|test| format!("{module}::{test}")).collect();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(VARIABLE, "1").args(["--exact", "--test-threads=1"]).args(&names);
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(&format!("ok. {} passed", names.len())), "{report}");
}

impl World {
    /// Makes `--vm` and `--docker` work in this world.
    pub fn with_vm(mut self) -> Self {
        self.has_vm = true;
        self.configure("");
        self
    }

    /// Makes the internet's CA the only one. Go reads every CA during its first handshake, and on a
    /// busy machine an emulated guest may not do that within Go's time-out.
    pub fn trust_only_the_test_ca(&self) {
        self.administer(
            "mount -t tmpfs none /etc/ssl/certs; cp ~/ca.pem /etc/ssl/certs/ca-certificates.crt",
        );
    }

    /// Returns the table that ends the user's config.
    pub(super) fn vm_config(&self) -> String {
        if !self.has_vm {
            return String::new();
        }
        let kernel = self.scratch().join("tools/vm/boot/vmlinuz");
        let enabled = if is_vm_run() { "enabled = true" } else { "" };
        format!("\n[vm]\nemulate = true\nkernel = {kernel:?}\n{enabled}\n")
    }
}
