//! Lets a test take a wall out, to show that `verify` notices. Only `cargo test` turns the feature
//! on. In any other build no wall can be out, and the variable's name is not in the binary.

#[cfg(all(feature = "removable-walls", not(debug_assertions)))]
compile_error!("a release build must not have removable walls");

/// `NAME=VALUE`, for a process that starts with no environment.
#[cfg(feature = "removable-walls")]
pub fn variable() -> Option<String> {
    std::env::var("COFFERDAM_WITHOUT").ok().map(|walls| format!("COFFERDAM_WITHOUT={walls}"))
}

#[cfg(not(feature = "removable-walls"))]
#[inline(always)]
pub fn variable() -> Option<String> {
    None
}

#[inline(always)]
pub fn is_out(wall: &str) -> bool {
    variable().is_some_and(|walls| walls.split(['=', ',']).any(|out| out == wall))
}
