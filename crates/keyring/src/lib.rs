//! Reads and updates secrets in the desktop's keyring: the Secret Service on the user's session bus,
//! which GNOME Keyring, KWallet and KeePassXC provide. It starts no thread, and every wait is bounded.
//!
//! [`Item`] is the way in. Each module imports only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `item` | Finds, unlocks, reads and writes one secret |
//! | `bus` | Connects to the session bus, and calls methods there |
//! | `runtime` | Runs that connection on the calling thread alone |

mod bus;
mod item;
mod runtime;

pub use item::{Item, Presence};
