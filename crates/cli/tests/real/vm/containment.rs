//! The tests of the walls and of the terminal, again with every sandbox in a virtual machine. There,
//! `assert_contained` acts as the guest's root.
//!
//! Left out are those about the jail's own system calls and namespaces, which the guest's root may
//! use, and those whose limits are too small for a kernel to boot in.

use crate::world::run_again_in_vms;

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn files() {
    run_again_in_vms("files", "");
}
