//! The rows for a dev container: what it is built from, what it runs, and what it does not get.

use devcontainer::{FeatureId, FeatureRequest, Hook, Ignored, Source, steers_agent};
use engine::{
    host::devcontainer::{Grant, Grants, ProjectContainer},
    store::DevContainer,
};
use policy::Policy;

use super::rows::{Row, RowBuilder, Topic};

/// Lists what the project's files say of its dev container. What its image and features add is not
/// known until they are fetched.
pub fn devcontainer_rows(policy: &Policy, container: &ProjectContainer) -> Vec<Row> {
    let mut builder = RowBuilder { policy, rows: Vec::new() };
    let ProjectContainer { definition, grants, .. } = container;
    let file = definition.location.file.display().to_string();
    let what = format!("the dev container in {file}");
    builder.add_setting(Topic::System, what, "system.devcontainer", |layer| {
        layer.system.devcontainer.is_some()
    });

    let mut lines = describe_source(&builder, container);
    lines.extend(definition.features.iter().map(|feature| describe_feature(feature, grants)));
    lines.extend(describe_settings(&builder, container));
    lines.extend(definition.metadata.hooks.iter().flat_map(describe_hook));
    for line in lines {
        builder.add(Topic::System, line, file.clone());
    }
    for Ignored { what, reason, origin } in &definition.metadata.ignored {
        builder.add(Topic::System, format!("does not obey {what}: {reason}"), origin.clone());
    }
    builder.rows
}

/// Lists what a kept sandbox runs, by the file as it was when the sandbox was made.
pub fn kept_devcontainer_rows(policy: &Policy, container: &DevContainer) -> Vec<Row> {
    let mut builder = RowBuilder { policy, rows: Vec::new() };
    let what = format!("the dev container that {} described", container.file);
    builder.add(Topic::System, what, "kept with the sandbox".into());
    for hook in container.pending_hooks() {
        for line in describe_hook(hook) {
            builder.add(Topic::System, line, hook.origin.clone());
        }
    }
    for port in &container.ports {
        let what = format!("publishes port {port} while the project is trusted with it");
        builder.add(Topic::System, what, container.file.clone());
    }
    builder.rows
}

fn describe_source(builder: &RowBuilder<'_>, container: &ProjectContainer) -> Vec<String> {
    let mut lines = Vec::new();
    if let (Some(Source::Build(build)), None) =
        (&container.definition.source, &builder.policy.system.image)
    {
        let mut line =
            format!("builds {} in ./{}", build.dockerfile.display(), build.context.display());
        if let Some(target) = &build.target {
            line += &format!(", up to the stage {target}");
        }
        lines.push(line + &describe_values(&build.arguments));
    }
    for image in &container.images {
        lines.push(format!("pulls {image}, {}", describe_access(image, &container.grants)));
    }
    lines
}

fn describe_feature(FeatureRequest { id, options }: &FeatureRequest, grants: &Grants) -> String {
    let line = format!("installs the feature {id}{}", describe_values(options));
    match id {
        FeatureId::Local(_) => line,
        _ => format!("{line}, {}", describe_access(&id.to_string(), grants)),
    }
}

fn describe_access(name: &str, grants: &Grants) -> &'static str {
    if grants.include(Grant::Fetch(name)) {
        "with your logins"
    } else {
        "only if it is public, until you trust the project"
    }
}

fn describe_values<'a>(values: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let pairs: Vec<_> = values.into_iter().map(|(name, value)| format!("{name}={value}")).collect();
    if pairs.is_empty() { String::new() } else { format!(" ({})", pairs.join(", ")) }
}

/// Describes the user, the project's paths, the variables and the ports.
fn describe_settings(builder: &RowBuilder<'_>, container: &ProjectContainer) -> Vec<String> {
    let ProjectContainer { definition, grants, .. } = container;
    let metadata = &definition.metadata;
    let mut lines = Vec::new();
    if let Some(user) = metadata.remote_user.as_ref().or(metadata.container_user.as_ref()) {
        lines.push(format!("has the user {user}"));
    }
    for (path, folder) in &definition.workspace.links {
        lines.push(format!("links {} to ./{}", path.display(), folder.display()));
    }
    for (name, value) in &metadata.variables() {
        if steers_agent(name, builder.policy) && !grants.include(Grant::Variable { name, value }) {
            lines.push(format!("does not set {name} until you trust the project"));
        } else {
            lines.push(format!("sets {name}={value}"));
        }
    }
    for port in &metadata.ports {
        if grants.include(Grant::Publish(*port)) {
            lines.push(format!("publishes port {port}"));
        } else {
            lines.push(format!("does not publish port {port} until you trust the project"));
        }
    }
    lines
}

fn describe_hook(hook: &Hook) -> impl Iterator<Item = String> {
    let field = hook.stage.field();
    hook.commands.iter().map(move |command| format!("runs {field}: {}", command.describe()))
}
