//! Boots a guest in bounded time, and explains one that does not come up.

use std::time::Duration;

use common::{Error, Result};
use jail::{BootFailure, Guest, GuestSettings, GuestTimeouts, Hardware, Jail};

const WITH_KVM: GuestTimeouts =
    GuestTimeouts { boot: Duration::from_secs(30), request: Duration::from_secs(10) };
const EMULATED: GuestTimeouts =
    GuestTimeouts { boot: Duration::from_secs(180), request: Duration::from_secs(60) };

/// How many lines of the machine's log an error quotes.
const QUOTED_LINES: usize = 3;
const KVM_HINT: &str = "KVM may not work here, as happens within another virtual machine; set \
    `emulate = true` under [vm] to do without it, or check `vm.kernel`";
const EMULATION_HINT: &str = "check `vm.kernel`, and run `cofferdam doctor`";

pub(super) fn boot(jail: &Jail, hardware: Hardware, settings: &GuestSettings) -> Result<Guest> {
    let mut timeouts = if hardware.is_emulated { EMULATED } else { WITH_KVM };
    if settings.docker.is_some() {
        // The boot ends only when the engine answers.
        timeouts.boot *= 2;
    }
    let (problem, log) = match Guest::boot(jail, hardware, settings, timeouts) {
        Ok(guest) => return Ok(guest),
        Err(BootFailure::Other(error)) => return Err(error),
        Err(BootFailure::Ended(log)) => ("ended while it booted".to_owned(), log),
        Err(BootFailure::TimedOut(log)) => {
            (format!("did not boot within {} seconds", timeouts.boot.as_secs()), log)
        }
    };
    let cause = match telling_lines(&log).join("; ") {
        said if said.is_empty() => format!("the virtual machine {problem}, and said nothing"),
        said => format!("the virtual machine {problem}: {said}"),
    };
    Err(Error::new(cause).hint(if hardware.is_emulated { EMULATION_HINT } else { KVM_HINT }))
}

/// Returns the last lines of a log. What follows a kernel's panic is only its registers and stack.
fn telling_lines(log: &str) -> Vec<&str> {
    let mut lines: Vec<_> = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if let Some(panic) = lines.iter().position(|line| line.contains("Kernel panic")) {
        lines.truncate(panic + 1);
    }
    lines.split_off(lines.len().saturating_sub(QUOTED_LINES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_of_a_panic_is_quoted_and_not_its_stack() {
        let log =
            "a\r\nb\r\n\r\nno module\r\n[1.0] Kernel panic - not syncing\r\n[1.1] Call Trace:\r\n";
        assert_eq!(telling_lines(log), ["b", "no module", "[1.0] Kernel panic - not syncing"]);
        assert!(telling_lines("\n").is_empty());
    }
}
