//! The names that the host's `/etc/hosts` gives to its loopback, as developers do for local sites.
//! Inside, they lead to the sandbox's own loopback.

use std::{collections::HashMap, fs, net::IpAddr, time::SystemTime};

use policy::DomainName;

const HOSTS_FILE: &str = "/etc/hosts";

/// Those names, with their addresses. The file is read at the first look-up, and after each change.
#[derive(Default)]
pub(super) struct LoopbackNames {
    addresses: HashMap<DomainName, Vec<IpAddr>>,
    /// When the file had last been changed, as of the last reading.
    modified: Option<SystemTime>,
}

impl LoopbackNames {
    /// Returns the loopback addresses of a name, if it has any.
    pub(super) fn find(&mut self, name: &DomainName) -> Option<&[IpAddr]> {
        let modified = fs::metadata(HOSTS_FILE).and_then(|file| file.modified()).ok();
        if modified != self.modified {
            let bytes = fs::read(HOSTS_FILE).unwrap_or_default();
            self.addresses = parse(&String::from_utf8_lossy(&bytes));
            self.modified = modified;
        }
        self.addresses.get(name).map(Vec::as_slice)
    }
}

/// A line is an address and its names, and perhaps a comment.
fn parse(text: &str) -> HashMap<DomainName, Vec<IpAddr>> {
    let mut addresses = HashMap::<_, Vec<_>>::new();
    for line in text.lines() {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let address = words.next().and_then(|word| word.parse().ok());
        let Some(address) = address.filter(IpAddr::is_loopback) else { continue };
        for name in words.filter_map(DomainName::parse) {
            addresses.entry(name).or_default().push(address);
        }
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_entries_count() {
        let names = parse(
            "127.0.1.1\tShop.test api.test # old.test\n::1 shop.test\n192.0.2.1 far.test\n#127.0.0.1 off.test",
        );
        let mut found: Vec<_> =
            names.iter().map(|(name, addresses)| format!("{name} {addresses:?}")).collect();
        found.sort();
        assert_eq!(found, ["api.test [127.0.1.1]", "shop.test [127.0.1.1, ::1]"]);
    }
}
