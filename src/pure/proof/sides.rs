//! Which side of a change a file is on, by its path.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Code,
    /// With their fixtures and snapshots.
    Tests,
    /// Its settings, and the scripts that a check runs.
    Runner,
    Docs,
}

/// The first that matches a path decides. A file's name begins at `/`.
const PATHS: [(Side, &str); 6] = [
    (Side::Runner, r"/(conftest|noxfile|sitecustomize)\.py$|^/(pytest|unittest)\.py$|/\.?(pytest|tox|mypy)\.ini$"),
    (
        Side::Runner,
        concat!(
            r"/(jest|vitest|playwright|karma|cypress|eslint|ava)\.(config|conf|workspace|setup)\.[[:word:]]+$",
            r"|/\.(mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|npmrc|rspec|coveragerc|flake8|golangci)[.[:word:]]*$",
            r"|/\.?(pytest|ruff|clippy|nextest)\.toml$|/\.cargo/config(\.toml)?$",
            r"|/(run[-_]?)?(tests?|checks?|lint)\.(sh|bash)$|/run[-_]?tests?(\.[[:word:]]+)?$|/scripts?/(test|check|lint)[^/]*$"
        ),
    ),
    (Side::Tests, r"/(tests?|testing|spec|e2e|test_?data|fixtures|snapshots|__(tests|mocks|fixtures|snapshots)__)/"),
    (Side::Tests, r"/test_[^/]*\.py$|[_.](test|spec)\.[[:word:]]+$|/tests?\.[[:word:]]+$|_tests\.rs$|\.(snap|bats)$"),
    (Side::Code, r"/(CMakeLists|requirements[^/]*|constraints)\.txt$"),
    (Side::Docs, r"(?i)\.(md|markdown|rst|adoc|txt)$|^/docs?/|/(readme|licen[cs]e|changelog|changes|authors|notice)$"),
];

/// Programs whose first argument is a script.
const INTERPRETERS: &str = r"^(.*/)?(\.|source|(ba|z|da)?sh|python[\d.]*|node|ruby|perl|php|tsx|ts-node)$";

/// The programs that take their commands from a file, and the files.
const TASK_RUNNERS: [(&str, &str); 3] =
    [("make", "GNUmakefile makefile Makefile"), ("just", "justfile Justfile"), ("npm pnpm yarn bun", "package.json")];

#[derive(Default)]
pub struct Classifier {
    scripts: IndexSet<String>,
    /// The files of commands that the checks lead to, and how many of them have been asked for.
    command_files: IndexSet<String>,
    asked_for: usize,
}

impl Classifier {
    pub fn new<'a>(checks: impl IntoIterator<Item = &'a str>) -> Classifier {
        let mut classifier = Classifier::default();
        checks.into_iter().for_each(|check| classifier.take(check, |_| true));
        classifier
    }

    /// The files that may run more scripts. Each is given once.
    pub fn files_to_follow(&mut self) -> Vec<String> {
        let from = std::mem::replace(&mut self.asked_for, self.command_files.len());
        self.command_files.iter().skip(from).cloned().collect()
    }

    /// Such a file also runs the code under test, so only what looks like tooling counts.
    pub fn follow(&mut self, text: &str) {
        static TOOLING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\.(ba)?sh$|^(\.?ci|scripts?|tools|hack)/").expect("valid"));
        static SOURCED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)(^|\s)(\.|source) \S+").expect("valid"));
        // Make's `@`, and the quotes of JSON.
        let commands = SOURCED.replace_all(text, "").replace(['@', '"'], "\n");
        self.take(&commands, |path| TOOLING.is_match(path));
    }

    fn take(&mut self, commands: &str, counts: impl Fn(&str) -> bool) {
        for script in scripts_of(commands).into_iter().filter(|script| counts(script)) {
            if script.ends_with("sh") || !script.contains('.') {
                self.command_files.insert(script.clone());
            }
            self.scripts.insert(script);
        }
        for (programs, files) in TASK_RUNNERS {
            if commands.split_whitespace().any(|word| programs.split(' ').any(|program| program == word)) {
                self.command_files.extend(files.split(' ').map(String::from));
            }
        }
    }

    pub fn side(&self, path: &str) -> Side {
        static PATTERNS: LazyLock<[(Side, Regex); PATHS.len()]> =
            LazyLock::new(|| PATHS.map(|(side, pattern)| (side, Regex::new(pattern).expect("valid"))));
        let rooted = format!("/{path}");
        match PATTERNS.iter().find(|(_, pattern)| pattern.is_match(&rooted)).map(|(side, _)| *side) {
            Some(Side::Tests) => Side::Tests,
            _ if self.scripts.contains(path) => Side::Runner,
            side => side.unwrap_or(Side::Code),
        }
    }
}

/// What a command line runs, as opposed to what it only reads: each program, and each interpreter's script.
fn scripts_of(check: &str) -> Vec<String> {
    static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(INTERPRETERS).expect("valid"));
    let mut scripts = Vec::new();
    for command in check.split(['\n', ';', '&', '|', '(', ')']) {
        let words: Vec<_> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
        let program = words.iter().find(|word| !word.contains('=')).filter(|word| word.contains('/'));
        let arguments = words.iter().skip_while(|word| !INTERPRETER.is_match(word)).skip(1);
        let script = arguments.take_while(|word| !matches!(**word, "-m" | "-c")).find(|word| !word.starts_with('-'));
        scripts.extend(program.into_iter().chain(script).map(|path| path.trim_start_matches("./").into()));
    }
    scripts
}

#[test]
fn a_files_side_follows_from_its_path_and_from_what_the_checks_run() {
    let checks =
        ["A=1 ./bin/verify src/a.py && uv run python -B tools/all.py", "grep -q on app.conf; python -m lib.py"];
    let classifier = Classifier::new(checks);
    for (side, paths) in [
        (Side::Tests, "tests/data/a.md pkg/test_a.py a_test.go src/a.test.ts src/tests.rs test.js x/__mocks__/fs.js"),
        (Side::Runner, "bin/verify tools/all.py tests/conftest.py pytest.py jest.config.js .npmrc test.sh tox.ini"),
        (Side::Code, "src/a.py app.conf lib.py src/contest.rs latest/a.go requirements-dev.txt package.json"),
        (Side::Docs, "README.md docs/conf.py LICENSE notes.txt"),
    ] {
        for path in paths.split(' ') {
            assert_eq!(classifier.side(path), side, "{path}");
        }
    }
}
