//! What an exported event says about its log.

/// Where a log was written. Its lines do not say.
pub struct Origin {
    /// The machine's name.
    pub machine: String,
    /// The user's id there.
    pub uid: u32,
    /// The user's name, if it is known.
    pub user: Option<String>,
    /// The project's root folder.
    pub project: String,
    /// The sandbox's name.
    pub sandbox: String,
    /// The log's own name, which tells apart sandboxes that had the same one.
    pub log: String,
}
