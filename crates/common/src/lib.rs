//! What every cofferdam crate needs: one error type, text that is safe to print, stored records, and
//! a few small types that several crates share.

pub mod bounded;
pub mod env;
mod error;
mod mutex;
pub mod name;
pub mod random;
pub mod raw_path;
pub mod record;
pub mod stamp;
pub mod text;
pub mod time;
pub mod walls;

pub use error::{Context, Error, ErrorKind, Result};
pub use mutex::locked;
