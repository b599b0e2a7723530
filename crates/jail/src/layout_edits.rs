//! Changes the steps of a [`Layout`] that have not been sent yet, to put a root of layers beneath them.

use std::path::Path;

use crate::layout::{Action, GeneratedFile, Layout, Step};

impl Layout {
    /// Lets `add` put its steps before every step that places something in the jail.
    pub fn add_first<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> T {
        let volume_count = self.steps.iter().take_while(|step| step.adds_volume()).count();
        let later = self.steps.split_off(volume_count);
        let result = add(self);
        self.steps.extend(later);
        result
    }

    /// Takes back each [`replace`](Self::replace) whose source is generated and whose target is
    /// accepted. Returns its files, each named by its absolute path in the jail.
    pub fn take_replacements(&mut self, accepts: impl Fn(&Path) -> bool) -> Vec<GeneratedFile> {
        let mut taken = Vec::new();
        let mut position = 0;
        while let Some(step) = self.steps.get(position) {
            let files = if accepts(&step.path) { self.replacing_files(step) } else { Vec::new() };
            if files.is_empty() {
                position += 1;
            } else {
                self.steps.remove(position);
                taken.extend(files);
            }
        }
        taken
    }

    /// Returns the generated files that a step puts in place of its target.
    fn replacing_files(&self, step: &Step) -> Vec<GeneratedFile> {
        let Action::Replace(source) = &step.action else { return Vec::new() };
        let files = self.steps.iter().find_map(|earlier| match &earlier.action {
            Action::Files { volume, files } if *volume == source.volume => Some(files),
            _ => None,
        });
        let moved = |file: &GeneratedFile| {
            let within = file.name.strip_prefix(&source.path).ok()?;
            Some(GeneratedFile { name: step.path.iter().chain(within).collect(), ..file.clone() })
        };
        files.into_iter().flatten().filter_map(moved).collect()
    }
}

impl Step {
    fn adds_volume(&self) -> bool {
        matches!(self.action, Action::Host { .. } | Action::Overlay { .. } | Action::Files { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Owner;

    #[test]
    fn only_replacements_by_generated_files_are_taken_back() {
        let mut layout = Layout::default();
        let host = layout.host_volume("/masked".as_ref(), Owner::State);
        let files = ["hosts", "opt/a/policy"].map(|name| GeneratedFile::new(name, name));
        let generated = layout.file_volume(files.into());
        layout.replace("/etc/hosts".as_ref(), generated.join("hosts"));
        layout.replace("/etc/opt".as_ref(), generated.join("opt"));
        layout.replace("/etc/secret".as_ref(), host);
        layout.replace("/home/hosts".as_ref(), generated.join("hosts"));

        let taken = layout.take_replacements(|path| path.starts_with("/etc"));
        let names: Vec<_> = taken.iter().map(|file| file.name.to_str().unwrap()).collect();
        assert_eq!(names, ["/etc/hosts", "/etc/opt/a/policy"]);
        layout.add_first(|layout| layout.cover("/first".as_ref()));
        let paths: Vec<_> =
            layout.steps[2..].iter().map(|step| step.path.to_str().unwrap()).collect();
        assert_eq!(paths, ["/first", "/etc/secret", "/home/hosts"]);
    }
}
