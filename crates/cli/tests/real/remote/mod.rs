//! `--on`: the sandbox runs on the world's far machine or its cluster, and is reviewed here.

mod features;
mod interruptions;
mod kubernetes;
mod main_job;
mod untrusted;

use crate::world::{FarMachine, Internet, World};

/// Runs `test` with a far machine, and checks that it leaves no run there.
fn with_far_machine(w: &World, test: impl FnOnce(&FarMachine<'_>, &Internet<'_>)) {
    let mut internet = Internet::start(w);
    let far = FarMachine::start(w, &mut internet);
    test(&far, &internet);
    far.wait_until_clean();
}
