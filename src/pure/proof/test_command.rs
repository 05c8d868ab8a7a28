//! A project's own test command, from the files at its top.

use serde_json::Value;

/// One for each language that has tests. `read` gives a file's text, and an empty one for a folder.
pub fn test_commands(read: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let files = Files(&read);
    let usual = [
        ("Cargo.toml", "cargo test"),
        ("go.mod", "go test ./..."),
        ("gradlew", "./gradlew test"),
        ("pom.xml", "mvn test"),
        ("mix.exs", "mix test"),
        (".rspec", "bundle exec rspec"),
    ];
    let usual = usual.into_iter().filter(|(manifest, _)| files.has(manifest)).map(|(_, command)| command.into());
    let commands: Vec<_> = files.javascript().into_iter().chain(files.python()).chain(usual).collect();
    if commands.is_empty() { Vec::from_iter(files.task_runner()) } else { commands }
}

struct Files<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Files<'_> {
    fn has(&self, name: &str) -> bool {
        self.0(name).is_some()
    }

    /// What goes with the first of these files that is there.
    fn choose(&self, choices: &[(&str, &'static str)]) -> Option<&'static str> {
        choices.iter().find(|(file, _)| self.has(file)).map(|(_, choice)| *choice)
    }

    fn javascript(&self) -> Option<String> {
        let package: Value = serde_json::from_str(&self.0("package.json")?).ok()?;
        // `npm init` writes a script that only says this.
        package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        let managers =
            [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun run"), ("bun.lockb", "bun run")];
        Some(format!("{} test", self.choose(&managers).unwrap_or("npm")))
    }

    fn python(&self) -> Option<String> {
        let manifests =
            ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let texts: Vec<_> = manifests.into_iter().filter_map(self.0).collect();
        let uses_pytest = texts.iter().any(|text| text.contains("pytest"))
            || ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|file| self.has(file));
        let runner = if uses_pytest {
            "pytest".into()
        } else if texts.is_empty() {
            return None;
        } else {
            let folder = ["tests", "test"].into_iter().find(|folder| self.has(folder))?;
            let top = if self.has(&format!("{folder}/__init__.py")) { " -t ." } else { "" };
            format!("unittest discover -s {folder}{top}")
        };
        let python = self.choose(&[("uv.lock", "uv run python"), ("poetry.lock", "poetry run python")]);
        // Where nothing installs the package, this is how its tests find it.
        let path = if python.is_none() && self.has("src") { "PYTHONPATH=src " } else { "" };
        Some(format!("{path}{} -m {runner}", python.unwrap_or("python3")))
    }

    fn task_runner(&self) -> Option<String> {
        let has_rule = |file: &str| self.0(file).is_some_and(|text| text.lines().any(|line| line.starts_with("test:")));
        let mut runners = [("Makefile", "make test"), ("justfile", "just test")].into_iter();
        runners.find(|(file, _)| has_rule(file)).map(|(_, command)| command.into())
    }
}

#[test]
fn the_command_follows_from_the_manifest_and_the_lock_file() {
    let package = ("package.json", r#"{"scripts": {"test": "tape"}}"#);
    for (files, expected) in [
        (&[package][..], &["npm test"][..]),
        (&[package, ("pnpm-lock.yaml", ""), ("Cargo.toml", ""), ("Makefile", "test:")], &["pnpm test", "cargo test"]),
        (&[("package.json", r#"{"scripts": {"test": "echo 'Error: no test specified'"}}"#)], &[]),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", ""), ("src", "")], &["uv run python -m pytest"]),
        (&[("setup.py", ""), ("tests", ""), ("src", "")], &["PYTHONPATH=src python3 -m unittest discover -s tests"]),
        (&[("tests", ""), ("Makefile", "all:\ntest: all\n")], &["make test"]),
        (&[("requirements.txt", "flask")], &[]),
    ] {
        let read = |name: &str| files.iter().find(|(file, _)| *file == name).map(|(_, text)| (*text).into());
        assert_eq!(test_commands(read), expected);
    }
}
