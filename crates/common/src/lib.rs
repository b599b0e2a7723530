//! What every cofferdam crate needs: one error type, text that is safe to print, and stored records.

mod error;
pub mod random;
pub mod raw_path;
pub mod record;
pub mod text;
pub mod walls;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Context, Error, Result};

/// Another thread's panic is no reason for a second one.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
