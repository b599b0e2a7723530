//! Lays configs over the defaults, one after another, to make the policy that a sandbox runs under.

#[cfg(test)]
mod bounds_tests;
pub(crate) mod limits;
pub(crate) mod policy;
#[cfg(test)]
mod tests;
mod untrusted;
