//! Finds out whether a `.nupkg` has code that runs when a project that uses it is built.

use std::io::{self, Read};

/// The start of a file's record in the list at the end of a zip archive. The length of the file's
/// name, and the name, follow at fixed offsets.
const RECORD_START: &[u8] = b"PK\x01\x02";
const NAME_LENGTH_OFFSET: usize = 28;
const NAME_OFFSET: usize = 46;
const MAX_RECORD_BYTES: usize = NAME_OFFSET + u16::MAX as usize;
const CHUNK_BYTES: u64 = 1 << 20;

/// The archive can only be read forwards, so all of it is searched for records. One in an archive
/// within it counts too, which errs on the safe side.
pub(super) fn runs_code_when_built(archive: &mut dyn Read) -> io::Result<bool> {
    let mut window = Vec::new();
    while archive.take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
        let mut names = (0..window.len()).filter_map(|start| name_in_record(&window[start..]));
        if names.any(is_run_by_build) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(MAX_RECORD_BYTES));
    }
    Ok(false)
}

fn name_in_record(record: &[u8]) -> Option<&[u8]> {
    if !record.starts_with(RECORD_START) {
        return None;
    }
    let length = u16::from_le_bytes(*record.get(NAME_LENGTH_OFFSET..)?.first_chunk()?);
    record.get(NAME_OFFSET..NAME_OFFSET + usize::from(length))
}

/// MSBuild imports a package's `.props` and `.targets`, and the compiler loads its analyzers.
fn is_run_by_build(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    let is_imported = name.ends_with(".props") || name.ends_with(".targets");
    is_imported || (name.starts_with("analyzers") && name.ends_with(".dll"))
}
