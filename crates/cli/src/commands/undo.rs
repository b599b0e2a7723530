//! `cofferdam undo`

use common::Result;
use sandbox::internal::Undone;

use crate::{flags::recovered_site, output, report::outcome::INCOMPLETE};

pub fn run() -> Result<u8> {
    match recovered_site()?.undo()? {
        Undone::Yes(sandbox) => {
            let waiting = sandbox.map(|name| format!("; its changes wait in sandbox {name}"));
            output::note(format!("undid the last apply{}", waiting.unwrap_or_default()));
            Ok(0)
        }
        Undone::No(obstacles) => {
            output::warning("nothing was undone, because that would overwrite later work");
            obstacles.iter().for_each(output::detail);
            output::detail("hint: put those back as the apply left them, and try again");
            Ok(INCOMPLETE)
        }
    }
}
