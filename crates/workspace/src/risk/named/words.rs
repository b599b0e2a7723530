//! Finds the words of a script, a config file or a command that may name files.
//!
//! No language is parsed. A word is judged by the word before it, which works alike for shell, YAML,
//! JSON and source code. A name that a program computes is not found.

use std::{collections::BTreeSet, sync::LazyLock};

use regex_lite::{Captures, Regex};

/// Only so many different words of one file are kept.
const MAX_WORDS: usize = 20_000;
/// A longer word is no path, and a longer line is data or minified code.
const MAX_LENGTH: usize = 4096;

const SEPARATORS: &str = "\"'`(){}[],;|&<>=!\\";

/// The word after one of these is a program's source. A version number may end them.
const INTERPRETERS: &str = "sh bash zsh dash ksh fish pwsh node nodejs tsx ts-node bun deno zx \
    python pypy ruby perl php lua luajit go awk rscript julia elixir groovy java tclsh run-parts";

/// The word after one of these is a file or module that becomes part of the one that names it.
const LOADERS: &str = "source . source_env source_env_if_exists dotenv dotenv_if_exists include \
    -include sinclude require require_relative require_once include_once eval_gemfile load dofile \
    import from mod exec";

/// These may stand between an interpreter or loader and its file.
const SKIPPED_WORDS: [&str; 5] = ["run", "open", "arg", ".arg", "args"];

/// The word after one of these is a folder that later paths may be relative to.
const FOLDER_WORDS: [&str; 9] =
    ["cd", "pushd", "-C", "cwd", "--cwd", "--prefix", "--directory", "working-directory", "dir"];

/// The words after one of these may be scripts of `package.json` or `composer.json`.
const TASK_RUNNERS: [&str; 9] =
    ["npm", "yarn", "pnpm", "bun", "composer", "run-s", "run-p", "npm-run-all", "--run"];

/// What a text does with a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    /// It only stands there.
    Mentioned,
    /// It is given to an interpreter.
    Run,
    /// It is included or imported.
    Loaded,
}

/// What one text may name.
#[derive(Default)]
pub(super) struct Words {
    /// The words that may be files, each with what the text does with it.
    pub files: BTreeSet<(String, Usage)>,
    /// The words that may be folders which the text changes to.
    pub folders: BTreeSet<String>,
    /// The words that may be the names of a manifest's scripts.
    pub tasks: BTreeSet<String>,
}

/// The words of a command or script that may be paths.
pub struct PossiblePaths {
    /// Those that may name a file or folder.
    pub files: BTreeSet<String>,
    /// Those that may be folders which it changes to.
    pub folders: BTreeSet<String>,
}

impl PossiblePaths {
    /// Finds them. Comment lines are skipped, but not a comment at the end of a line.
    pub fn in_code(text: &str) -> Self {
        let Words { files, folders, .. } = Words::in_code(text);
        Self { files: files.into_iter().map(|(word, _)| word).collect(), folders }
    }
}

/// A variable or substitution that a path starts with, as in `$ROOT/a` or `"$(dirname "$0")"/a`.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"\$\{[^}]*\}+|\$\((?:[^()]|\([^()]*\))*\)|\$\w+\$?|\{\{[^}]*\}\}";
    Regex::new(&format!(r#"({forms})\\?"?/"#)).expect("it is valid")
});

/// What the words so far in a line say about the next one.
struct LineState<'a> {
    previous: &'a str,
    /// What the line does with its next word that is not an option.
    usage: Usage,
    /// A task runner came earlier.
    names_tasks: bool,
    /// The package of Python's `from package import module`.
    package: Option<&'a str>,
}

impl Words {
    /// Finds the words of a script, a config file or a command. Comment lines are skipped.
    pub(super) fn in_code(text: &str) -> Self {
        let mut words = Self::default();
        for line in text.replace("\\\n", " ").lines().map(str::trim) {
            let is_comment = line.starts_with("# ") || line.starts_with("// ");
            if !is_comment && words.files.len() < MAX_WORDS {
                words.add_line(&without_prefixes(line));
            }
        }
        words
    }

    /// Finds the `@path` imports of an agent's instructions. The prose around them runs nothing.
    pub(super) fn in_prose(text: &str) -> Self {
        let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        let imports = imports.map(|word| word.trim_end_matches(['.', ',', ')']).to_owned());
        let files = imports.take(MAX_WORDS).map(|word| (word, Usage::Loaded)).collect();
        Self { files, ..Self::default() }
    }

    fn add_line(&mut self, line: &str) {
        let mut state =
            LineState { previous: "", usage: Usage::Mentioned, names_tasks: false, package: None };
        let words = line.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c));
        for word in words.map(|word| word.trim_matches(':')).filter(|word| !word.is_empty()) {
            if self.files.len() >= MAX_WORDS || word.len() > MAX_LENGTH {
                return;
            }
            if FOLDER_WORDS.contains(&state.previous) {
                self.folders.insert(word.to_owned());
            }
            self.add_task(word, &mut state);
            self.add_python_module(word, &mut state);
            self.add_file(word, &mut state);
            state.previous = word;
        }
        // Quotes and backslashes may join what was split above, as in `sh "my tools/a.sh"`.
        if line.contains(['"', '\'', '\\']) {
            for word in shlex::split(line).unwrap_or_default().into_iter().take(MAX_WORDS) {
                self.files.insert((word, Usage::Mentioned));
            }
        }
    }

    fn add_task(&mut self, word: &str, state: &mut LineState<'_>) {
        // Composer runs another script as `@name`.
        if state.names_tasks || word.starts_with('@') {
            self.tasks.insert(word.trim_start_matches('@').to_owned());
        }
        state.names_tasks |= TASK_RUNNERS.contains(&word);
    }

    fn add_python_module<'a>(&mut self, word: &'a str, state: &mut LineState<'a>) {
        if state.previous == "from" {
            state.package = Some(word.trim_end_matches('.'));
        } else if let Some(package) = state.package {
            self.files.insert((format!("{package}.{word}"), Usage::Loaded));
        }
    }

    fn add_file(&mut self, word: &str, state: &mut LineState<'_>) {
        // make hides a command behind `@`.
        let word = word.trim_start_matches('@');
        let is_skipped = word.starts_with('-') || SKIPPED_WORDS.contains(&word);
        let usage = if is_skipped { Usage::Mentioned } else { state.usage };
        for part in word.split(':').filter(|part| !part.is_empty()) {
            self.files.insert((part.to_owned(), usage));
        }
        let next_usage = usage_after(word);
        if !is_skipped || next_usage != Usage::Mentioned {
            state.usage = next_usage;
        }
    }
}

/// Says what a text does with the word that follows this one.
fn usage_after(word: &str) -> Usage {
    let program = word.rsplit('/').next().unwrap_or(word);
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if LOADERS.split(' ').any(|loader| loader == word) {
        Usage::Loaded
    } else if INTERPRETERS.split(' ').any(|name| name.eq_ignore_ascii_case(program)) {
        Usage::Run
    } else {
        Usage::Mentioned
    }
}

/// Replaces each variable or substitution that a path starts with by `./`, or by `~/` for the home.
/// Such a prefix nearly always stands for the project or for the script's own folder.
fn without_prefixes(line: &str) -> String {
    if line.len() > MAX_LENGTH || !line.contains('/') || !line.contains(['$', '{']) {
        return line.to_owned();
    }
    let replacement = |found: &Captures<'_>| match &found[1] {
        "$HOME" | "${HOME}" => "~/",
        _ => "./",
    };
    PREFIX.replace_all(line, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::{Usage::*, *};

    #[test]
    fn a_word_is_judged_by_the_one_before_it() {
        let mut missing = Vec::new();
        for (text, word, usage) in [
            ("a && /usr/bin/python3.12 -u tools/b c", "tools/b", Run),
            ("a && /usr/bin/python3.12 -u tools/b c", "c", Mentioned),
            ("exec node \\\n  a", "a", Run),
            ("go run a.go", "a.go", Run),
            (r#". "$(dirname -- "$0")/lib/a""#, "./lib/a", Loaded),
            (r#"{"command": "\"$PROJECT_DIR\"/a.sh"}"#, "./a.sh", Mentioned),
            ("run: ${{ github.workspace }}/a.sh", "./a.sh", Mentioned),
            ("sh $HOME/a", "~/a", Run),
            ("x=$(sh tools/a)", "tools/a", Run),
            ("sh 'my tools/a.sh'", "my tools/a.sh", Mentioned),
            ("const a = require('./b');", "./b", Loaded),
            ("import { a } from './b'", "./b", Loaded),
            ("from a import b, c", "a.c", Loaded),
            ("exec(open('a.txt').read())", "a.txt", Loaded),
            ("apply from: 'a/b'", "a/b", Loaded),
            ("-include a.inc", "a.inc", Loaded),
            ("tool --script=a.js", "a.js", Mentioned),
        ] {
            if !Words::in_code(text).files.contains(&(word.to_owned(), usage)) {
                missing.push((text, word));
            }
        }
        assert!(missing.is_empty(), "{missing:#?}");
        assert!(Words::in_code("# see sh a.sh\n  // or b.sh").files.is_empty());
    }

    #[test]
    fn folders_and_tasks_are_found() {
        let words = Words::in_code("cd web && npm run build:all\nworking-directory: api");
        assert_eq!(Vec::from_iter(words.folders), ["api", "web"]);
        assert!(words.tasks.contains("build:all") && !words.tasks.contains("api"));
    }
}
