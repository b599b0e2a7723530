//! Fetches an image without starting a sandbox.

use std::path::Path;

use common::{Error, Result};
use image::{Image, ImageSource, PullProgress, Puller};
use workspace::{HostPrograms, Project};

use crate::{
    config::{host_programs, load_policy, read_bounds},
    host::images::user_folders,
    store::{ProjectContext, UserDirs},
};

/// Asks what an image's name stands for now, and fetches the layers that the store lacks. With no
/// `name`, it is the image of the project that `folder` lies in. Kept sandboxes keep their layers.
pub fn pull(
    dirs: &UserDirs,
    folder: &Path,
    name: Option<&str>,
    on_progress: &mut dyn FnMut(PullProgress),
) -> Result<Image> {
    jail::raise_open_file_limit();
    let context = || ProjectContext::find(folder, dirs.clone());
    let source = match name {
        Some(name) => ImageSource::parse(name, folder)?,
        None => configured_image(&context()?)?,
    };
    read_bounds()?.unwrap_or_default().check_image(&source.to_string())?;
    let programs = match Project::find(folder, &dirs.home) {
        Ok(_) => host_programs(&context()?, &[])?,
        // A folder such as the home is no project, so it supplies no programs.
        Err(_) => HostPrograms::outside(dirs.state()),
    };
    let store = dirs.system_store()?;
    Puller::new(&store, user_folders(dirs), programs).refreshing().image(&source, on_progress)
}

fn configured_image(context: &ProjectContext) -> Result<ImageSource> {
    let loaded = load_policy(context, &[])?;
    let Some(name) = &loaded.policy.system.image else {
        return Err(Error::new("no trusted setting gives this project an image")
            .hint("name one: cofferdam pull REF"));
    };
    ImageSource::parse(name.as_str(), &context.project.root)
}
