//! What every cofferdam crate needs: one error type, text that is safe to print, and stored records.

mod error;
pub mod random;
pub mod raw_path;
pub mod record;
pub mod text;
pub mod walls;

pub use error::{Context, Error, Result};
