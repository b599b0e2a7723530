//! Finds an installed program, and reads its constants.

use std::path::{Path, PathBuf};

use workspace::HostPrograms;

use crate::context::HostContext;

/// Finds a program by its name or path. It is never one in the project, which is not trusted.
pub(crate) fn find(context: &HostContext, program: &str) -> Option<PathBuf> {
    let program = match program.strip_prefix("~/") {
        Some(within) => context.home.join(within),
        None => program.into(),
    };
    HostPrograms::outside(&context.project).find(program)
}

/// Returns the value of `NAME = "VALUE"` in the scripts beside a program. This is how we learn its
/// maker's OAuth client, which is not ours to copy into a profile.
pub(crate) fn constant(program: &Path, name: &str) -> Option<String> {
    let real = program.canonicalize().ok()?;
    let files = real.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut scripts = files.filter(|path| path.extension().is_some_and(|ending| ending == "js"));
    scripts.find_map(|script| {
        let text = std::fs::read_to_string(script).ok()?;
        let (_, rest) = text.split_once(&format!(" {name} = \""))?;
        let (value, _) = rest.split_once('"')?;
        Some(value.to_owned())
    })
}
