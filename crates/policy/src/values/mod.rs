//! The small types that settings are made of. Each is parsed from text, and prints as text again.

pub(crate) mod names;
pub(crate) mod paths;
pub(crate) mod place;
pub(crate) mod ports;
pub(crate) mod text_setting;
pub(crate) mod units;
