//! Shows edited copies in place of the host's own config files, such as apt's sources with no logins.

use std::path::PathBuf;

use jail::{GeneratedFile, Layout};

use super::shares::Shares;

/// Puts each content over the file that its path leads to. A file that is not shown stays so.
pub(super) fn replace(files: &[(PathBuf, Vec<u8>)], shares: &Shares, layout: &mut Layout) {
    for (path, content) in files {
        // A copy in place of a link would leave the link's target to be read.
        let Ok(real) = path.canonicalize() else { continue };
        if shares.shows(&real) && !shares.is_hidden(&real) {
            let volume = layout.file_volume(vec![GeneratedFile::new("copy", content.clone())]);
            layout.replace(&real, volume.join("copy"));
        }
    }
}
