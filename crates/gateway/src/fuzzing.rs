//! What must hold of this crate's parsers, for the fuzz targets.

use crate::{git::wire, packages, tools};

pub fn git_wire(bytes: &[u8]) {
    let Ok(commands) = wire::Commands::read(&mut &bytes[..]) else { return };
    let again = commands.updates.iter().flat_map(|update| {
        wire::line(format!("{} {} {}", update.old, update.new, update.reference))
    });
    let again = wire::Commands::read(&mut &again.chain(*b"0000").collect::<Vec<_>>()[..])
        .expect("what was judged can be written");
    assert_eq!(again.updates, commands.updates);
    assert!(commands.rejection(&vec!["no".into(); again.updates.len()]).ends_with(b"0000"));
}

pub fn registry_metadata(bytes: &[u8]) {
    packages::read_in_every_format(bytes);
}

/// Nothing else in a request hides a tool of the vendor's.
pub fn model_requests(bytes: &[u8]) {
    let Some(rest) = bytes.strip_prefix(b"{") else { return };
    let found = tools::of_vendor(&[br#"{"tools":[{"type":"web_fetch"}],"#, rest].concat());
    assert!(found.is_none_or(|found| found.contains("web_fetch")));
}
