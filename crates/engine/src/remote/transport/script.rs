//! The shell script that a transport runs on the far machine.

use std::{fs::File, io, os::unix::fs::MetadataExt};

use crate::remote::greeting::{CHECK, FAR_ARGUMENT, MISSING, PREFIX};

/// Returns the script that runs the far side: a copy of this very program, or else an installed one
/// of the same version, or else a copy that it then reads from its input.
///
/// It is one line with no quote, backslash or `!` in it, so that any login shell passes it on whole.
pub(super) fn script(program: &File, action: &str, id: &str) -> io::Result<String> {
    let metadata = program.metadata()?;
    let size = metadata.len();
    let identity = format!("{FAR_ARGUMENT} {size} {} {}", metadata.mtime(), metadata.mtime_nsec());
    let key = &blake3::hash(identity.as_bytes()).to_hex()[..24];
    let arguments = format!("{FAR_ARGUMENT} {action} {id}");
    let lines = [
        r#"PATH="$PATH:$HOME/.local/bin""#.to_owned(),
        r#"d="${XDG_CACHE_HOME:-$HOME/.cache}/cofferdam/programs""#.to_owned(),
        format!(r#"p="$d/{key}""#),
        format!(r#"[ -x "$p" ] && exec "$p" {arguments}"#),
        format!(
            "cofferdam {FAR_ARGUMENT} {CHECK} </dev/null >/dev/null 2>&1 && exec cofferdam {arguments}"
        ),
        format!(r#"echo "{PREFIX}{MISSING} $(uname -sm)""#),
        format!(
            r#"mkdir -p "$d" && head -c {size} >"$p.$$" && [ $(wc -c <"$p.$$") = {size} ] && chmod 700 "$p.$$" && mv "$p.$$" "$p" && exec "$p" {arguments}"#
        ),
        r#"rm -f "$p.$$""#.to_owned(),
    ];
    Ok(lines.join("; "))
}
