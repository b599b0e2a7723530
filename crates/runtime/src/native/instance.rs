//! A sealed jail, with the watchdog that keeps its limits.

use std::os::fd::{BorrowedFd, OwnedFd};

use common::{Error, Result};
use jail::{Command, Jail, Watchdog};

use crate::{
    interface::{Frozen, Instance},
    rootfs::{FolderLayer, ImageCommands, OWN_SHELL},
};

/// A jail that is ready to run commands.
pub(crate) struct RunningJail {
    // Declared first, so that it lets go of the jail's `/proc` before the jail is taken down.
    pub watchdog: Watchdog,
    pub jail: Jail,
    /// These stay in the cache for as long as they are mounted.
    pub _folder_layers: Vec<FolderLayer>,
    /// Set if its root is an image.
    pub image_commands: Option<ImageCommands>,
}

impl RunningJail {
    /// Makes a command suit the sandbox's system.
    pub(crate) fn adapt_command(&self, command: &mut Command) {
        if let Some(image) = &self.image_commands {
            image.adapt_command(command);
        }
        if let Some(program) = command.arguments.first_mut()
            && program == OWN_SHELL
        {
            *program = "sh".into();
        }
        add_to_path(command, jail::SHIM_FOLDER);
    }
}

impl Instance for RunningJail {
    fn limitation(&self) -> Option<Error> {
        self.jail.limitation()
    }

    fn exec(&self, mut command: Command, console: BorrowedFd<'_>) -> Result<()> {
        self.adapt_command(&mut command);
        self.jail.start_command(command, console)
    }

    fn set_command_count(&self, count: usize) {
        self.watchdog.set_command_count(count);
    }

    fn explain_failure(&self) {
        self.watchdog.explain_failure();
    }

    fn freeze(&self) -> Frozen<'_> {
        Frozen::new(self.watchdog.freeze())
    }

    fn root(&self) -> Option<BorrowedFd<'_>> {
        self.jail.root()
    }

    fn socket(&self, ipv6: bool) -> Result<OwnedFd> {
        self.jail.tcp_socket(ipv6)
    }

    fn process_at(&self, protocol: &str, port: u16) -> Option<String> {
        self.jail.describe_socket_owner(protocol, port)
    }

    fn ended(&self) -> BorrowedFd<'_> {
        self.jail.exit_descriptor()
    }

    fn terminate(&self) {
        self.jail.terminate();
    }

    fn kill(&self) {
        self.jail.kill();
    }
}

/// Puts a folder last on the `PATH`, so that its programs give way to those of the system.
pub(crate) fn add_to_path(command: &mut Command, folder: &str) {
    if let Some((_, path)) = command.environment.iter_mut().find(|(name, _)| name == "PATH") {
        path.push(format!(":{folder}"));
    }
}
