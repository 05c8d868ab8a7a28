//! The dependencies that a change to a manifest adds, or takes in another version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::pure::domain::Dependency;
use crate::pure::text;

/// The names of files, and how a dependency is written in them.
const LISTS: [(&str, &str); 5] = [
    (r"(requirements|constraints).*\.(txt|in)", REQUIREMENT),
    (r"go\.mod", r"(?m)^(?:require |replace |\s+)(?<name>[\w.-]+\.[\w./~-]+) (?<version>.*?)(?: //.*)?\r?$"),
    (r"Gemfile|.*\.gemspec", r#"(?m)(?:^\s*gem|_dependency)[ (]+['"](?<name>[^'"]+)['"],?(?<version>[^#\n]*)"#),
    (r".*\.gradle(\.kts)?", r#"['"](?<name>[\w.-]+:[\w.-]+):(?<version>[^'"]+)['"]"#),
    (r"pom\.xml", r"<artifactId>(?<name>[^<]+)</artifactId>\s*(?:<version>(?<version>[^<]+))?"),
];

/// As Python writes one. A URL or an option is a name as a whole.
const REQUIREMENT: &str = r"(?m)^(?<name>(?:-[ei]|--\S*index|\S+://).*|\w[\w.-]*)(?<version>[^#\\\n]*)";

/// The keys of JSON and TOML under which dependencies are listed.
const SECTIONS: &str = r"(?i)dependencies$|^(dependency-groups|requires?|require-dev|overrides|resolutions|crates-io)$";

/// Each name, with every version that is asked for.
type Listed = BTreeMap<String, BTreeSet<String>>;

enum Form {
    Json,
    Toml,
    List(&'static Regex),
}

fn form_of(path: &str) -> Option<Form> {
    static PATTERNS: LazyLock<[[Regex; 2]; LISTS.len()]> = LazyLock::new(|| {
        LISTS.map(|(file, entry)| [&format!("^({file})$"), entry].map(|pattern| Regex::new(pattern).expect("valid")))
    });
    match path.rsplit('/').next()? {
        "package.json" | "composer.json" => Some(Form::Json),
        "Cargo.toml" | "pyproject.toml" => Some(Form::Toml),
        name => PATTERNS.iter().find(|[file, _]| file.is_match(name)).map(|[_, entry]| Form::List(entry)),
    }
}

pub fn lists_dependencies(path: &str) -> bool {
    form_of(path).is_some()
}

pub fn changed_dependencies(manifest: &str, old: &str, new: &str) -> Vec<Dependency> {
    let before = read(manifest, old);
    let is_new = |(name, versions): &(String, BTreeSet<String>)| before.get(name) != Some(versions);
    let describe = |(name, versions): (String, BTreeSet<String>)| Dependency {
        manifest: manifest.into(),
        from: before.get(&name).map(text::list),
        to: text::list(versions),
        name,
    };
    read(manifest, new).into_iter().filter(is_new).map(describe).collect()
}

/// A manifest that cannot be read lists none.
fn read(path: &str, text: &str) -> Listed {
    let text = text.trim_start_matches('\u{feff}');
    let mut listed = Listed::new();
    match form_of(path) {
        Some(Form::Json) => add_sections(&serde_json::from_str(text).unwrap_or_default(), &mut listed),
        Some(Form::Toml) => add_sections(&toml::from_str(text).unwrap_or_default(), &mut listed),
        Some(Form::List(entry)) => add_entries(entry, text, &mut listed),
        None => {}
    }
    listed
}

fn add_sections(value: &Value, listed: &mut Listed) {
    static SECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(SECTIONS).expect("valid"));
    for (key, inner) in value.as_object().into_iter().flatten() {
        if SECTION.is_match(key) { add_section(inner, listed) } else { add_sections(inner, listed) }
    }
}

/// It is a list of requirements, a table of such lists, or a table of names.
fn add_section(section: &Value, listed: &mut Listed) {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new(REQUIREMENT).expect("valid"));
    for requirement in section.as_array().into_iter().flatten().filter_map(Value::as_str) {
        add_entries(&ENTRY, requirement, listed);
    }
    for (name, wanted) in section.as_object().into_iter().flatten() {
        match wanted {
            Value::Array(_) => add_section(wanted, listed),
            Value::String(version) => add(name, version, listed),
            details => add(name, &details.to_string().replace('"', ""), listed),
        }
    }
}

fn add_entries(entry: &Regex, text: &str, listed: &mut Listed) {
    for found in entry.captures_iter(text) {
        add(&found["name"], found.name("version").map_or("", |version| version.as_str()), listed);
    }
}

fn add(name: &str, version: &str, listed: &mut Listed) {
    listed.entry(name.trim().into()).or_default().insert(version.trim().into());
}

#[test]
fn only_what_is_new_or_changed_is_named() {
    let cargo = "[package]\nversion = '2'\n[target.'cfg(unix)'.dependencies]\na = { version = '1', features = ['x'] }";
    let python = "[project]\ndependencies = ['a>=1']\n[project.optional-dependencies]\ndev = ['b[c]']";
    for (path, old, new, expected) in [
        (
            "web/package.json",
            r#"{"version": "1", "dependencies": {"a": "^1", "gone": "1", "same": "1"}}"#,
            "\u{feff}{\"version\": \"2\", \"dependencies\": {\"a\": \"^2\"}, \"devDependencies\": {\"same\": \"1\", \"b\": \"3\"}}",
            &[("a", Some("^1"), "^2"), ("b", None, "3")][..],
        ),
        ("Cargo.toml", "[dependencies]\na = '1'", cargo, &[("a", Some("1"), "{features:[x],version:1}")]),
        ("pyproject.toml", "[project]\ndependencies = ['a>=1']", python, &[("b", None, "[c]")]),
        ("requirements-dev.txt", "a==1\n", "# Why\r\na==1 # Pinned\r\nb\r\n", &[("b", None, "")]),
        ("requirements.txt", "", "git+https://x.test/a\n", &[("git+https://x.test/a", None, "")]),
        (
            "go.mod",
            "go 1.20\n",
            "go 1.22\nrequire (\n\tx.test/a v1.2.0 // indirect\n)\n",
            &[("x.test/a", None, "v1.2.0")],
        ),
        ("Gemfile", "gem 'a'\n", "gem 'a', '~> 2'\n", &[("a", Some(""), "'~> 2'")]),
        ("build.gradle.kts", "", "implementation(\"g.h:a:1.0\")", &[("g.h:a", None, "1.0")]),
        ("pom.xml", "", "<artifactId>a</artifactId>\n <version>1</version>", &[("a", None, "1")]),
        ("package.json", "{}", "{ broken", &[]),
    ] {
        let found = changed_dependencies(path, old, new);
        let found: Vec<_> = found.iter().map(|found| (&*found.name, found.from.as_deref(), &*found.to)).collect();
        assert_eq!(found, expected, "{path}");
    }
}
