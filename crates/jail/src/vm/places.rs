//! Where things are in the jail of a virtual machine, and in the guest's network.
//!
//! The root of such a jail holds the hypervisor, and nothing that a sandbox can change. The guest
//! sees only [`SHARED_FOLDER`], so it has no way to the jail's `/proc` or to QEMU's own files.

#[allow(dead_code, reason = "only the shim uses some of it")]
#[path = "../../shims/boot_protocol.rs"]
mod boot_protocol;

use std::net::{Ipv4Addr, Ipv6Addr};

pub(crate) use boot_protocol::{AGENT_NAME, SYSTEM_TAG};

/// The folder of the jail that is the guest's first root. It holds the guest's own programs.
pub const SHARED_FOLDER: &str = "/shared";
/// Within that: the sandbox's root, which is what its commands see.
pub const SANDBOX_FOLDER: &str = "sandbox";
/// The jail's image of the guest's disk, if there is one.
pub const DISK_FILE: &str = "/disk";
/// Where commands find the guest's own programs.
pub const GUEST_PROGRAMS_FOLDER: &str = "/run/cofferdam-vm";

/// The virtiofs device from which the guest gets the folders that the host may change too. The guest
/// caches what it has seen of them for only a second.
pub(crate) const CHANGING_TAG: &str = "changing";

/// The guest's network. Its own address there is the same as that of any sandbox.
pub(crate) const NETWORK: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
pub(crate) const PREFIX_LENGTH: u8 = 24;
/// The guest's router. QEMU turns this address into the jail's own loopback.
pub(crate) const ROUTER: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);

/// The same for IPv6, which only serves the rules that name such an address.
pub(crate) const IPV6_NETWORK: Ipv6Addr = Ipv6Addr::new(0xfdc0, 0xffe4, 0xda00, 0, 0, 0, 0, 0);
pub(crate) const IPV6_PREFIX_LENGTH: u8 = 64;
pub(crate) const IPV6_ADDRESS: Ipv6Addr = Ipv6Addr::from_bits(IPV6_NETWORK.to_bits() + 1);
pub(crate) const IPV6_ROUTER: Ipv6Addr = Ipv6Addr::from_bits(IPV6_NETWORK.to_bits() + 2);
