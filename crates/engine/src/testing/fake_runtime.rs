//! A runtime that runs nothing. Tests write to a sandbox's layer themselves.

use std::{
    fs::File,
    io::{PipeReader, PipeWriter},
    net::{TcpListener, UdpSocket},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
    sync::{Arc, Mutex},
};

use common::{Error, Result, env::Environment, locked};
use policy::Limits;
use runtime::{
    Command, Enforcement, Frozen, Instance, Listeners, OnDenial, RootSource, Runtime, Starting,
    rootfs::{LayerStack, OtherProject, RootSpec, Surroundings, VisiblePath},
};
use workspace::{LayerStore, Masking, SearchRules, SecretFiles};

/// A runtime with no cgroups, which only remembers the commands that it is given.
#[derive(Clone, Default)]
pub(crate) struct FakeRuntime {
    /// Whether the last step of a start fails.
    pub fails_to_finish: bool,
    pub commands: Arc<Mutex<Vec<Command>>>,
}

impl Runtime for FakeRuntime {
    fn begin(&self, _: &Limits, _: RootSource) -> Result<Box<dyn Starting>> {
        Ok(Box::new(self.clone()))
    }
}

impl Starting for FakeRuntime {
    fn enforcement(&self) -> Enforcement {
        Enforcement { memory: false, cpus: false }
    }

    fn mount_surroundings(&mut self, _: &RootSpec<'_>) -> Result<Surroundings> {
        Ok(Surroundings::default())
    }

    fn search_shared(
        &self,
        _: &LayerStore,
        _: &SearchRules,
        _: &SecretFiles,
    ) -> Result<SecretFiles> {
        Ok(SecretFiles::none())
    }

    fn cover_shared(&mut self, _: &Masking, _: &SecretFiles) -> Result<()> {
        Ok(())
    }

    fn shows(&self, _: &Path) -> bool {
        false
    }

    fn visible_paths(&self) -> Vec<VisiblePath> {
        Vec::new()
    }

    fn add_other_project(&mut self, _: &OtherProject<'_>) -> Result<()> {
        Ok(())
    }

    fn mount_project(&mut self, _: LayerStack<'_>) -> Result<()> {
        Ok(())
    }

    fn adapt_environment(&self, _: &mut Environment) {}

    fn finish(self: Box<Self>, _: OnDenial) -> Result<(Box<dyn Instance>, Listeners)> {
        if self.fails_to_finish {
            return Err(Error::new("the walls could not be closed"));
        }
        // The gateway serves these, and no test connects to them.
        let listeners = Listeners {
            dns: Some(UdpSocket::bind("127.0.0.1:0").unwrap()),
            redirected: vec![TcpListener::bind("127.0.0.1:0").unwrap()],
        };
        let (ended, alive) = std::io::pipe().unwrap();
        let root = tempfile::tempfile().unwrap();
        let instance = FakeInstance { commands: self.commands, root, ended, _alive: alive };
        Ok((Box::new(instance), listeners))
    }
}

struct FakeInstance {
    commands: Arc<Mutex<Vec<Command>>>,
    root: File,
    ended: PipeReader,
    /// While this is open, `ended` is not readable.
    _alive: PipeWriter,
}

impl Instance for FakeInstance {
    fn limitation(&self) -> Option<Error> {
        None
    }

    fn exec(&self, command: Command, _: BorrowedFd<'_>) -> Result<()> {
        locked(&self.commands).push(command);
        Ok(())
    }

    fn set_command_count(&self, _: usize) {}

    fn explain_failure(&self) {}

    fn freeze(&self) -> Frozen<'_> {
        Frozen::new(())
    }

    fn root(&self) -> Option<BorrowedFd<'_>> {
        Some(self.root.as_fd())
    }

    fn socket(&self, _: bool) -> Result<OwnedFd> {
        Err(Error::new("this sandbox has no network"))
    }

    fn process_at(&self, _: &str, _: u16) -> Option<String> {
        None
    }

    fn ended(&self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }

    fn terminate(&self) {}

    fn kill(&self) {}
}
