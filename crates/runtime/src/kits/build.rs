//! Writes the files of a kit.
//!
//! Each executable gets a folder `mounted/N`, with its loader `ld`, its libraries, and itself in
//! `bin`. Edited scripts, modules and settings go into `copies`, which no sandbox sees as a whole.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use common::{Context, Result, stamp::Stamp};
use elf::{Edit, Elf, find_libraries};

use super::{
    manifest::{EditedCopy, KitSpec, MOUNTED, Manifest, Portable, path_inside, slot_folder},
    survey::{Parts, Shebang, VENV_CONFIG, survey},
};

const COPIES: &str = "copies";
/// An executable's folder is named by one digit in this base.
const MAX_EXECUTABLES: u32 = 36;
const MODE: u32 = 0o755;

/// Fills the empty `folder`, and returns what it then holds.
pub(super) fn build(folder: &Path, spec: &KitSpec<'_>) -> Result<Manifest> {
    let mut builder = Builder {
        folder,
        slot: spec.slot,
        manifest: Manifest::default(),
        executables: HashMap::new(),
        libraries: HashMap::new(),
    };
    for name in [MOUNTED, COPIES] {
        fs::create_dir(folder.join(name)).cannot_at("create", folder.join(name))?;
    }
    for program in spec.programs {
        let parts = survey(program, spec.on_host).map_err(Failure::Unfit);
        let outcome = match parts.and_then(|parts| builder.add_program(parts)) {
            Ok(portable) => Ok(portable),
            Err(Failure::Unfit(reason)) => Err(reason),
            Err(Failure::Io(error)) => {
                return Err(error)
                    .cannot_with(|| format!("copy {} for the image", program.display()));
            }
        };
        builder.manifest.programs.push(outcome);
    }
    Ok(builder.manifest)
}

/// Why a program is not in a kit.
enum Failure {
    /// It cannot be made to run elsewhere, for this reason.
    Unfit(String),
    /// The kit could not be written.
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

struct Builder<'a> {
    folder: &'a Path,
    slot: char,
    manifest: Manifest,
    /// The copy of each executable within `mounted`, by its device and inode.
    executables: HashMap<(u64, u64), PathBuf>,
    /// The first copy of each library, by its real path.
    libraries: HashMap<PathBuf, PathBuf>,
}

impl Builder<'_> {
    fn add_program(&mut self, parts: Parts) -> Result<Portable, Failure> {
        let for_modules = self.add_modules(&parts.modules)?;
        let first = self.add_executable(&parts.executables[0], &for_modules)?;
        let uses_shared_node = Elf::read(&parts.executables[0]).is_some_and(|elf| {
            elf.needed.iter().any(|name| name.as_encoded_bytes().starts_with(b"libnode."))
        });
        if parts.shown.is_empty() {
            let entry = slot_folder(self.slot).join(first);
            return Ok(Portable { entry, shown: Vec::new(), uses_shared_node });
        }

        for executable in &parts.executables {
            match self.add_executable(executable, &for_modules) {
                Ok(copy) => self.put_over(executable, Path::new(MOUNTED).join(copy)),
                // A package may bring programs that could not run on the host either.
                Err(Failure::Unfit(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(shebang) = &parts.shebang {
            self.add_text(&parts.entry, &with_shebang(&fs::read(&parts.entry)?, shebang))?;
        }
        if let Some(venv) = &parts.venv
            && let Ok(python) = venv.join("bin/python").canonicalize()
        {
            let config = venv.join(VENV_CONFIG);
            let home = path_inside(python.parent().unwrap_or(&python));
            self.add_text(&config, with_home(&fs::read_to_string(&config)?, &home).as_bytes())?;
        }
        let shown = parts.shown.into_iter().collect();
        Ok(Portable { entry: path_inside(&parts.entry), shown, uses_shared_node })
    }

    /// Makes each module look where its program does. Returns the names of the libraries that they need.
    fn add_modules(&mut self, modules: &[PathBuf]) -> io::Result<Vec<OsString>> {
        let mut needed = BTreeSet::new();
        for module in modules {
            let Some(elf) = Elf::read(module) else { continue };
            if let Some(edit) = elf.edit_to_inherit_folders() {
                let copy = self.next_copy();
                copy_with_edits(module, &self.folder.join(&copy), &[edit])?;
                self.put_over(module, copy);
            }
            needed.extend(elf.needed);
        }
        Ok(needed.into_iter().collect())
    }

    /// Copies an executable, with its loader and libraries. Returns its path within `mounted`.
    fn add_executable(&mut self, path: &Path, optional: &[OsString]) -> Result<PathBuf, Failure> {
        let real = path.canonicalize()?;
        let metadata = real.metadata()?;
        let identity = (metadata.dev(), metadata.ino());
        if let Some(copy) = self.executables.get(&identity) {
            return Ok(copy.clone());
        }
        let unfit = |reason: &str| Failure::Unfit(format!("{} {reason}", real.display()));
        let elf = Elf::read(&real).ok_or_else(|| unfit("is not a native program"))?;
        let digit = char::from_digit(self.executables.len() as u32, MAX_EXECUTABLES)
            .ok_or_else(|| unfit("is one program too many"))?;
        let own_folder = self.folder.join(MOUNTED).join(digit.to_string());
        fs::create_dir_all(own_folder.join("bin"))?;

        let mut edits = Vec::new();
        if let Some(loader) = &elf.loader {
            let inside = slot_folder(self.slot).join(digit.to_string());
            edits = elf
                .edits_to_use(&inside.to_string_lossy())
                .ok_or_else(|| unfit("has no room for the path of another loader"))?;
            let loader = loader.canonicalize().map_err(|_| unfit("has no loader on the host"))?;
            let libraries = find_libraries(&real, &elf, optional, &[]).map_err(Failure::Unfit)?;
            self.add_library(&loader, &own_folder.join("ld"))?;
            for (name, library) in libraries {
                self.add_library(&library, &own_folder.join(name))?;
            }
        }
        let copy =
            Path::new(&digit.to_string()).join("bin").join(real.file_name().unwrap_or_default());
        copy_with_edits(&real, &self.folder.join(MOUNTED).join(&copy), &edits)?;
        self.executables.insert(identity, copy.clone());
        Ok(copy)
    }

    fn add_library(&mut self, real: &Path, copy: &Path) -> io::Result<()> {
        if let Some(earlier) = self.libraries.get(real) {
            return fs::hard_link(earlier, copy);
        }
        let edits = Elf::read(real).map(|elf| elf.edits_to_forget_folders()).unwrap_or_default();
        copy_with_edits(real, copy, &edits)?;
        self.libraries.insert(real.to_owned(), copy.to_owned());
        Ok(())
    }

    fn add_text(&mut self, original: &Path, content: &[u8]) -> io::Result<()> {
        let copy = self.next_copy();
        create(&self.folder.join(&copy))?.write_all(content)?;
        self.put_over(original, copy);
        Ok(())
    }

    fn next_copy(&self) -> PathBuf {
        Path::new(COPIES).join(self.manifest.copies.len().to_string())
    }

    fn put_over(&mut self, original: &Path, copy: PathBuf) {
        self.manifest.copies.push(EditedCopy { original: Stamp::of(original), copy });
    }
}

fn create(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    file.set_permissions(fs::Permissions::from_mode(MODE))?;
    Ok(file)
}

fn copy_with_edits(original: &Path, copy: &Path, edits: &[Edit]) -> io::Result<()> {
    let mut file = create(copy)?;
    io::copy(&mut File::open(original)?, &mut file)?;
    for edit in edits {
        file.write_all_at(&edit.bytes, edit.offset)?;
    }
    Ok(())
}

/// Returns a script whose first line names its interpreter by its path inside.
fn with_shebang(script: &[u8], shebang: &Shebang) -> Vec<u8> {
    let line_end = script.iter().position(|byte| *byte == b'\n').unwrap_or(script.len());
    let line = format!("#!{} {}", path_inside(&shebang.interpreter).display(), shebang.argument);
    [line.trim_end().as_bytes(), &script[line_end..]].concat()
}

/// Returns the settings of a virtual environment whose Python lies in `home`.
fn with_home(config: &str, home: &Path) -> String {
    let is_home = |line: &&str| line.split('=').next().is_some_and(|key| key.trim() == "home");
    let others: Vec<_> = config.lines().filter(|line| !is_home(line)).collect();
    format!("home = {}\n{}\n", home.display(), others.join("\n"))
}
