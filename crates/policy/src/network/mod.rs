//! Decides on network traffic: first on a request or a connection, then on each address that its host
//! resolves to.

mod address;
#[cfg(test)]
mod any_host_tests;
mod dialling;
#[cfg(test)]
mod only_tests;
pub(crate) mod rules;
#[cfg(test)]
mod tests;
pub(crate) mod verdict;
