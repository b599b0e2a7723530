//! Reads the one service of a Compose file that is the dev container. No other service runs.

use std::path::Path;

use common::Result;

use super::{
    image::{Build, Source},
    workspace::Mount,
};
use crate::{
    document::{Node, Value, parse_yaml},
    fields::{Fields, Reader, entries, items},
    location::ProjectFiles,
    metadata::Metadata,
    ports::{ForwardedPort, NOT_ONE_PORT, add_ports},
    variables::{MAX_VALUE_BYTES, expand},
};

const MAX_FILES: usize = 8;
/// The keys that make no difference in a sandbox. A dev container's `command` only keeps it alive.
const IRRELEVANT_KEYS: [&str; 12] = [
    "command",
    "container_name",
    "expose",
    "healthcheck",
    "hostname",
    "init",
    "labels",
    "pull_policy",
    "restart",
    "stdin_open",
    "tty",
    "working_dir",
];

/// What a Compose service says about the dev container.
pub(crate) struct Service {
    pub source: Option<Source>,
    pub mounts: Vec<Mount>,
    /// Its user, variables and ports.
    pub metadata: Metadata,
}

/// Reads the service `name` from the files in `list`, which start from `folder`.
pub(crate) fn read_service(
    files: &dyn ProjectFiles,
    list: &Node,
    name: &Node,
    folder: &Path,
    reader: &mut Reader<'_>,
) -> Result<Service> {
    if !(1..=MAX_FILES).contains(&list.items().len()) {
        return Err(list.error(&format!("must name from 1 to {MAX_FILES} files")));
    }
    let mut paths = Vec::new();
    let mut definitions = Vec::new();
    for item in list.items() {
        let written = reader.text(item)?;
        let path = reader.path(item, folder, &written)?;
        let missing = || item.error(&format!("names {written}, which does not exist"));
        let document =
            parse_yaml(&path.to_string_lossy(), &files.read(&path)?.ok_or_else(missing)?)?;
        for service in entries(document.get("services"))? {
            if *service.key == *name.text()? {
                definitions.push(service.clone());
            } else {
                let reason = "only the dev container's own service runs";
                reader.ignore(service, format!("the service {}", service.key), reason);
            }
        }
        paths.push(path);
    }
    if definitions.is_empty() {
        return Err(name.error(&format!("is {}, which no Compose file defines", name.text()?)));
    }

    // The paths in every file start from the folder of the first.
    let folder = paths[0].parent().unwrap_or(folder);
    let mut service = ServiceReader { reader, folder, merged: Merged::default() };
    for definition in &definitions {
        service.add(definition)?;
    }
    service.finish()
}

/// A service's settings, with those of later files over those of earlier ones.
#[derive(Default)]
struct Merged<'n> {
    image: Option<String>,
    /// The last `build`, if there is any.
    build: Option<&'n Node>,
    context: Option<String>,
    dockerfile: Option<String>,
    target: Option<String>,
    arguments: Vec<(String, String)>,
    mounts: Vec<Mount>,
    metadata: Metadata,
}

struct ServiceReader<'a, 'r, 'n> {
    reader: &'a mut Reader<'r>,
    folder: &'a Path,
    merged: Merged<'n>,
}

impl<'n> ServiceReader<'_, '_, 'n> {
    fn add(&mut self, definition: &'n Node) -> Result<()> {
        let mut fields = Fields::of(definition)?;
        fields.skip(&IRRELEVANT_KEYS);
        if let Some(node) = fields.take("extends") {
            return Err(unsupported(node));
        }
        self.merged.image = self.optional_text(fields.take("image"))?.or(self.merged.image.take());
        if let Some(build) = fields.take("build") {
            self.add_build(build)?;
        }
        let metadata = Metadata {
            container_user: self.optional_text(fields.take("user"))?,
            container_env: self.pairs(fields.take("environment"))?,
            ports: self.ports(fields.take("ports"))?,
            ..Metadata::default()
        };
        self.merged.metadata.add(metadata);
        for volume in items(fields.take("volumes"))? {
            self.add_volume(volume)?;
        }
        fields.ignore_rest("", self.reader);
        Ok(())
    }

    fn add_build(&mut self, build: &'n Node) -> Result<()> {
        self.merged.build = Some(build);
        if let Value::Text(_) = build.value {
            self.merged.context = Some(self.text(build)?);
            return Ok(());
        }
        let mut fields = Fields::of(build)?;
        if let Some(node) = fields.take("dockerfile_inline") {
            return Err(unsupported(node));
        }
        let context = self.optional_text(fields.take("context"))?;
        let dockerfile = self.optional_text(fields.take("dockerfile"))?;
        let target = self.optional_text(fields.take("target"))?;
        let arguments = self.pairs(fields.take("args"))?;
        let merged = &mut self.merged;
        merged.context = context.or(merged.context.take());
        merged.dockerfile = dockerfile.or(merged.dockerfile.take());
        merged.target = target.or(merged.target.take());
        merged.arguments.extend(arguments);
        fields.ignore_rest("build.", self.reader);
        Ok(())
    }

    /// Takes a volume that holds a part of the project, and reports any other.
    fn add_volume(&mut self, volume: &Node) -> Result<()> {
        let written = self.colon_form(volume, ["source", "target"])?;
        let mut parts = written.split(':');
        let source = parts.next().unwrap_or_default();
        let target = parts.next().unwrap_or_default();
        let is_path = source.starts_with(['.', '/']);
        let root = self.reader.root;
        // Many files mount the folder above the project, so as to have it at `TARGET/NAME`.
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let mount = Mount::new(root, self.folder, source, target).or_else(|| {
            Mount::new(root, self.folder, &format!("{source}/{name}"), &format!("{target}/{name}"))
        });
        match mount {
            Some(mount) if is_path => self.merged.mounts.push(mount),
            _ => {
                let reason = "only the project is mounted; `--read PATH` shows another folder";
                self.reader.ignore(volume, format!("the volume {written}"), reason);
            }
        }
        Ok(())
    }

    fn ports(&mut self, list: Option<&Node>) -> Result<Vec<ForwardedPort>> {
        let mut ports = Vec::new();
        for item in items(list)? {
            let written = self.colon_form(item, ["published", "target"])?;
            let is_udp = item.get("protocol").is_some_and(|name| matches!(name.text(), Ok("udp")));
            match ForwardedPort::parse_published(&written) {
                Some(port) if !is_udp => add_ports(&mut ports, [port]),
                _ => self.reader.ignore(item, format!("the port {written}"), NOT_ONE_PORT),
            }
        }
        Ok(ports)
    }

    /// Returns a volume or port in its short form. In the long form it is a mapping with these keys.
    fn colon_form(&mut self, item: &Node, keys: [&str; 2]) -> Result<String> {
        if let Value::Text(_) = item.value {
            return self.text(item);
        }
        let outside = self.optional_text(item.get(keys[0]))?.unwrap_or_default();
        let inside = self.optional_text(item.get(keys[1]))?.unwrap_or_default();
        Ok(format!("{outside}:{inside}"))
    }

    /// Reads a mapping, or a list of `NAME=VALUE`. A name with no value asks for the host's.
    fn pairs(&mut self, node: Option<&Node>) -> Result<Vec<(String, String)>> {
        let is_list = node.is_some_and(|node| matches!(node.value, Value::List(_)));
        let mut pairs = Vec::new();
        for item in if is_list { items(node)? } else { entries(node)? } {
            let assignment = match (is_list, item.is_null()) {
                (true, _) => self.text(item)?,
                (false, true) => item.key.to_string(),
                (false, false) => format!("{}={}", item.key, self.text(item)?),
            };
            match assignment.split_once('=') {
                Some((_, "")) if item.text()?.contains('$') => {}
                Some((name, value)) => pairs.push((name.into(), value.into())),
                None => self.reader.ignore_host_variable(item, format!("${{{assignment}}}")),
            }
        }
        Ok(pairs)
    }

    /// Returns a value's text. Compose would take its variables from the host and from `.env`.
    fn text(&mut self, node: &Node) -> Result<String> {
        let mut names = Vec::new();
        let text = expand(node.text()?, &mut |name| {
            names.push(name.to_owned());
            None
        });
        for name in names {
            self.reader.ignore_host_variable(node, format!("${{{name}}}"));
        }
        if text.len() > MAX_VALUE_BYTES {
            return Err(node.error("is too long"));
        }
        Ok(text)
    }

    fn optional_text(&mut self, node: Option<&Node>) -> Result<Option<String>> {
        let text = node.map(|node| self.text(node)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    fn finish(self) -> Result<Service> {
        let Self { reader, folder, merged } = self;
        let mut source = merged.image.map(Source::Image);
        if let Some(node) = merged.build {
            let context = reader.path(node, folder, merged.context.as_deref().unwrap_or("."))?;
            let dockerfile = merged.dockerfile.as_deref().unwrap_or("Dockerfile");
            source = Some(Source::Build(Build {
                dockerfile: reader.path(node, &context, dockerfile)?,
                context,
                arguments: merged.arguments.into_iter().collect(),
                target: merged.target,
            }));
        }
        Ok(Service { source, mounts: merged.mounts, metadata: merged.metadata })
    }
}

fn unsupported(node: &Node) -> common::Error {
    node.error("is not supported")
        .hint("give the service an `image` or a `build` of its own, with a Dockerfile")
}
