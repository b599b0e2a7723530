//! Lets a test disable one of the sandbox's protections (a "wall"), to show that `verify` notices.
//!
//! Only `cargo test` turns the feature on. In any other build no wall can be disabled, and the
//! variable's name is not in the binary.

#[cfg(all(feature = "removable-walls", not(debug_assertions)))]
compile_error!("a release build must not have removable walls");

/// Returns the variable that lists the disabled walls, as `NAME=VALUE`, to hand to a process that
/// starts with no environment.
#[cfg(feature = "removable-walls")]
pub fn variable() -> Option<String> {
    std::env::var("COFFERDAM_WITHOUT").ok().map(|walls| format!("COFFERDAM_WITHOUT={walls}"))
}

/// Returns `None`, since this build cannot disable a wall.
#[cfg(not(feature = "removable-walls"))]
#[inline(always)]
pub fn variable() -> Option<String> {
    None
}

/// Returns the folder in which tests share a cache that is slow to fill. It is no wall, but like the
/// walls' variable, only a test build reads this one.
pub fn shared_test_cache() -> Option<std::path::PathBuf> {
    if cfg!(feature = "removable-walls") {
        std::env::var_os("COFFERDAM_TEST_CACHE").map(Into::into)
    } else {
        None
    }
}

/// Returns whether a test has disabled the wall of this name.
#[inline(always)]
pub fn is_disabled(wall: &str) -> bool {
    variable().is_some_and(|walls| walls.split(['=', ',']).any(|disabled| disabled == wall))
}
