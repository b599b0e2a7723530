//! Goes from a dev container's image or Dockerfile, through its features, to a sandbox's system.

use std::{cell::RefCell, path::PathBuf};

use common::Result;
use devcontainer::{Environment, Ignored, METADATA_LABEL, Metadata, Source, Workspace};
use dockerfile::Facts;
use image::{LayerKey, Store};
use policy::Policy;

use super::{
    features::{Users, find_features, install_step},
    fetching::{Chooser, Fetcher},
    links::Links,
    users::ImageUser,
};
use crate::{
    host::devcontainer::ProjectContainer,
    launch::notice::LaunchNotice,
    protocol::StepEvent,
    steps::{Build, Built, StepPolicy, Steps, facts_of},
    store::{DevContainer, ProjectContext, System, SystemImage},
};

/// Returns the system that the project's dev container describes. Whatever the store lacks of it is
/// fetched or built.
pub(in crate::launch) fn devcontainer_system(
    context: &ProjectContext,
    policy: &Policy,
    step_policy: StepPolicy,
    store: &Store,
    on_notice: &mut dyn FnMut(LaunchNotice),
) -> Result<System> {
    let container = ProjectContainer::read(context, policy)?;
    let on_notice = RefCell::new(on_notice);
    let notify = |notice| on_notice.borrow_mut()(notice);
    let on_progress = |progress| notify(LaunchNotice::Pull(progress));
    let mut on_event = |event| notify(LaunchNotice::Step(event));
    let builder = Builder {
        container: &container,
        fetcher: Fetcher {
            context,
            store,
            policy,
            grants: &container.grants,
            on_progress: &on_progress,
        },
        steps: Steps::new(context, store, step_policy, &mut on_event)?,
        on_warning: &|text| notify(LaunchNotice::Step(StepEvent::Warning(text))),
        warnings: Vec::new(),
    };
    builder.build()
}

struct Builder<'a> {
    container: &'a ProjectContainer,
    fetcher: Fetcher<'a>,
    steps: Steps<'a>,
    on_warning: &'a dyn Fn(String),
    /// What the user has been warned of so far.
    warnings: Vec<String>,
}

impl Builder<'_> {
    fn build(mut self) -> Result<System> {
        let definition = &self.container.definition;
        // This comes first, since it may be why a step fails.
        self.warn_of_ignored(definition.metadata.ignored.iter());
        let features = find_features(self.fetcher, self.container)?;
        let (image, Built { mut layers, facts }) = self.base()?;

        let mut metadata = match facts.labels.get(METADATA_LABEL) {
            Some(label) => definition.read_label(label)?,
            None => Metadata::default(),
        };
        for feature in &features {
            metadata.add(feature.metadata.clone());
        }
        self.warn_of_ignored(metadata.ignored.iter());
        metadata.add(definition.metadata.clone());
        for shortfall in metadata.requirements.shortfalls(self.fetcher.policy) {
            self.warn(shortfall);
        }

        let mut environment = Environment::of_image(facts.variables.clone());
        for feature in &features {
            environment.add_feature(&feature.variables)?;
            let users = self.users(&layers, &metadata, &facts)?;
            layers = self.steps.run(&layers, &install_step(feature, &environment, &users))?;
        }
        let home = &self.fetcher.context.dirs.stated_home;
        let environment = environment.finish(&mut metadata, &home.to_string_lossy())?;

        let users = self.users(&layers, &metadata, &facts)?;
        if !users.remote.exists {
            self.warn(format!("the dev container's image has no user {}", users.remote.name));
        }
        let mut system = System {
            image: Some(image),
            layers,
            variables: environment.variables().clone(),
            user: Some(users.remote.name.clone()),
            volumes: facts.volumes,
            ..System::default()
        };
        // Commands are not run as this user nor in this folder, unless their caller asks for that.
        system.variables.insert("COFFERDAM_IMAGE_USER".into(), facts.user);
        system.variables.insert("COFFERDAM_IMAGE_FOLDER".into(), facts.working_folder);
        self.add_links(&mut system, &users.remote)?;
        system.devcontainer = Some(DevContainer {
            file: definition.location.file.to_string_lossy().into_owned(),
            folder: definition.workspace.folder.clone(),
            hooks: metadata.hooks,
            hooks_done: 0,
            wait_for: metadata.wait_for,
            is_remote_user_root: users.remote.is_root,
            is_container_user_root: users.container.is_root,
            probe: metadata.probe.unwrap_or_default(),
            ports: metadata.ports,
            warnings: self.warnings,
        });
        system.steps = self.steps.finish();
        Ok(system)
    }

    /// Pulls or builds what the features are installed on.
    fn base(&mut self) -> Result<(SystemImage, Built)> {
        let fetcher = self.fetcher;
        if let Some(name) = &fetcher.policy.system.image {
            return pull(fetcher, name.as_str(), Chooser::User);
        }
        match self.container.definition.required_source()? {
            Source::Image(name) => pull(fetcher, name, fetcher.chooser(name)),
            Source::Build(source) => {
                let build = Build {
                    text: self.container.dockerfile.as_deref().unwrap_or_default(),
                    path: &source.dockerfile,
                    context: &source.context,
                    arguments: &source.arguments,
                    target: source.target.as_deref(),
                };
                let built = self
                    .steps
                    .build(&build, &mut |name| fetcher.image(name, fetcher.chooser(name)))?;
                let name = source.dockerfile.to_string_lossy().into_owned();
                Ok((SystemImage { name, digest: String::new() }, built))
            }
        }
    }

    fn users(&self, layers: &[LayerKey], metadata: &Metadata, facts: &Facts) -> Result<Users> {
        let image = self.fetcher.store.view(layers)?;
        let container = metadata.container_user.as_ref().unwrap_or(&facts.user);
        let remote = metadata.remote_user.as_ref().unwrap_or(container);
        Ok(Users {
            container: ImageUser::find(&image, container)?,
            remote: ImageUser::find(&image, remote)?,
        })
    }

    /// Leads the paths at which the project is expected to it, and the sandbox's home to the user's.
    fn add_links(&self, system: &mut System, user: &ImageUser) -> Result<()> {
        let Fetcher { context, store, .. } = self.fetcher;
        let image = store.view(&system.layers)?;
        let home = &context.dirs.home;
        let users_home = image.resolve(&user.home)?;

        let mut in_system = Links::default();
        let Workspace { links, .. } = &self.container.definition.workspace;
        for (path, folder) in links {
            let target: PathBuf = context.project.root.join(folder).components().collect();
            in_system.add_in_image(&image, path, target, [home, &users_home])?;
        }
        // At the path of the sandbox's own home, the image's files lie beneath that already.
        let homes = [home, &context.dirs.stated_home];
        if !homes.iter().any(|own| own.starts_with(&users_home) || users_home.starts_with(own)) {
            let in_home = Links::to_home(&image, &users_home, &mut in_system)?;
            system.home_layers.extend(in_home.store(store)?);
        }
        system.layers.extend(in_system.store(store)?);
        system.layers = store.shorten(&system.layers)?;
        Ok(())
    }

    /// Warns once for each file or feature, of all that it asks for in vain.
    fn warn_of_ignored<'i>(&mut self, ignored: impl Iterator<Item = &'i Ignored>) {
        let mut ignored: Vec<_> = ignored.collect();
        ignored.sort_by_key(|ignored| &ignored.origin);
        for group in ignored.chunk_by(|a, b| a.origin == b.origin) {
            let names: Vec<_> = group.iter().map(|ignored| ignored.what.as_str()).collect();
            self.warn(format!(
                "{} asks for what is not obeyed: {}",
                group[0].origin,
                names.join(", ")
            ));
        }
    }

    fn warn(&mut self, text: String) {
        (self.on_warning)(text.clone());
        self.warnings.push(text);
    }
}

fn pull(fetcher: Fetcher<'_>, name: &str, chooser: Chooser) -> Result<(SystemImage, Built)> {
    let image = fetcher.image(name, chooser)?;
    let built = Built { layers: image.layers, facts: facts_of(image.config) };
    Ok((SystemImage { name: name.to_owned(), digest: image.digest }, built))
}
