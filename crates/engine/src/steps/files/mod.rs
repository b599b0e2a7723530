//! The files that a step depends on. `selecting` makes a `listing` of them, and `packing` hashes them
//! and writes them to an archive.

mod accounts;
mod listing;
mod packing;
mod selecting;
#[cfg(test)]
mod tests;

pub(super) use self::{
    accounts::{Owner, home_of},
    listing::{Item, Listing},
    packing::Packer,
    selecting::select,
};
