//! Files that hold both sides of a change: Rust with its test modules, and manifests with the runner's settings.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// The keys of `package.json` that say what its tests are, and how they run.
const RUNNER_KEYS: [&str; 9] = ["scripts", "jest", "mocha", "ava", "tap", "nyc", "c8", "vitest", "eslintConfig"];

enum Format {
    Rust,
    /// TOML or INI.
    Sections,
    /// A Makefile that compiles is needed to build the code. Any other only runs things.
    Makefile,
    Package,
}

fn format_of(path: &str) -> Option<Format> {
    match path.rsplit('/').next()? {
        "pyproject.toml" | "setup.cfg" | "Cargo.toml" => Some(Format::Sections),
        "Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile" => Some(Format::Makefile),
        "package.json" => Some(Format::Package),
        name if name.ends_with(".rs") => Some(Format::Rust),
        _ => None,
    }
}

pub fn is_mixed(path: &str) -> bool {
    format_of(path).is_some()
}

/// The file's test side, to compare with another version's.
pub fn tests_in(path: &str, text: &str) -> String {
    match format_of(path) {
        Some(Format::Package) => {
            let fields = fields(text).unwrap_or_default();
            RUNNER_KEYS.iter().filter_map(|key| fields.get(*key)).map(Value::to_string).collect()
        }
        _ => test_ranges(path, text).into_iter().map(|range| format!("{}\n", text[range].trim_end())).collect(),
    }
}

/// The rest of a `package.json`. `None` for any other file, whose sides are whole lines.
pub fn package_without_tests(path: &str, text: &str) -> Option<String> {
    matches!(format_of(path), Some(Format::Package)).then(|| graft(path, text, "{}"))
}

/// Whether a new file of this name cannot be built without its test side.
pub fn needs_its_runner(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("package.json" | "Cargo.toml"))
}

/// The file with the code side of one version, and the test side of another.
pub fn graft(path: &str, code: &str, tests: &str) -> String {
    if let Some(Format::Package) = format_of(path) {
        let (Some(mut grafted), Some(mut others)) = (fields(code), fields(tests)) else { return code.into() };
        for key in RUNNER_KEYS {
            match others.shift_remove(key) {
                Some(value) => grafted.insert(key.into(), value),
                None => grafted.shift_remove(key),
            };
        }
        return format!("{:#}\n", Value::Object(grafted));
    }

    // Each part takes the place of the other version's, so that a formatter finds nothing out of order.
    let mut parts = test_ranges(path, tests).into_iter().map(|range| &tests[range]);
    let mut grafted = String::new();
    let mut copied = 0;
    for range in test_ranges(path, code) {
        grafted += &code[copied..range.start];
        match parts.next() {
            Some(part) => grafted += part,
            None if grafted.ends_with("\n\n") => drop(grafted.pop()),
            None => {}
        }
        copied = range.end;
    }
    grafted += &code[copied..];
    parts.fold(grafted, |grafted, part| format!("{grafted}\n{part}"))
}

fn fields(text: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(text).ok()
}

/// The bytes of the test side, as whole lines.
pub fn test_ranges(path: &str, text: &str) -> Vec<Range<usize>> {
    static SECTION: LazyLock<Regex> = LazyLock::new(|| {
        let tool = r#"tool\W+(pytest|coverage|tox|ruff|mypy|pyright|poe|hatch\.envs|pdm\.scripts)"#;
        let others = r"tool\W*\]|flake8|mypy|lib\]|test\]|lints|profile\.test";
        let section = format!(r#"^[ \t]*\[[\[ "']*({tool}|{others}).*\n(\s*[^\[\s].*\n?)*"#);
        Regex::new(&format!(r"(?m){section}|^{tool}.*\n?")).expect("valid")
    });
    static COMPILES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$[({](CC|CXX|FC)\b|\w\.o\b|\b(gcc|g\+\+|clang)\b").expect("valid"));
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[\w-]*(test|check|lint)[\w -]*:([^=].*)?\n([\t ].*\n?)*").expect("valid"));
    match format_of(path) {
        Some(Format::Rust) => test_items(text),
        Some(Format::Sections) => SECTION.find_iter(text).map(|found| found.range()).collect(),
        Some(Format::Makefile) if !COMPILES.is_match(text) => {
            Vec::from_iter((!text.is_empty()).then_some(0..text.len()))
        }
        Some(Format::Makefile) => RULE.find_iter(text).map(|found| found.range()).collect(),
        Some(Format::Package) | None => Vec::new(),
    }
}

/// The items of a Rust file that are compiled only for tests, each with its attributes and its doc comment.
fn test_items(source: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?<start>(?m:^)(?:(?:///|#\[).*\n)*#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b))";
        let strings = r####"r###"(?s:.*?)"###|r##"(?s:.*?)"##|r#"(?s:.*?)"#|\br"[^"]*"|"(?s:\\.|[^"\\])*""####;
        let others = r"'(?:\\.[^']*|[^'\\])'|//.*|/\*(?s:.*?)\*/|[{}\[\];]";
        Regex::new(&[start, strings, others].join("|")).expect("valid")
    });

    let mut items = Vec::new();
    let mut start = None;
    let mut depth = 0;
    for token in TOKEN.captures_iter(source) {
        let whole = token.get_match();
        match whole.as_str() {
            // It ends inside the attribute's bracket.
            _ if token.name("start").is_some() => {
                start = start.or((depth == 0).then_some(whole.start()));
                depth += 1;
            }
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        if depth == 0
            && matches!(whole.as_str(), "}" | ";")
            && let Some(start) = start.take()
        {
            let end = source[whole.end()..].find('\n').map_or(source.len(), |rest| whole.end() + rest + 1);
            // Two may share a line.
            let start = items.last().map_or(start, |last: &Range<usize>| start.max(last.end));
            items.push(start..end);
        }
    }
    items
}

#[test]
fn one_versions_tests_are_put_on_the_others_code() {
    let module = |body: &str| format!("#[cfg(test)]\nmod tests {{\n    #[test]\n    fn it() {{ {body} }}\n}}\n");
    let hard = module("let _ = ['{', '\"']; r#\"\n}\n\"#; // }\n");
    for (path, code, tests, expected) in [
        (
            "src/lib.rs",
            format!("fn new() {{}}\n\n{}\nfn last() {{}}\n", module("weak()")),
            format!("fn old() {{}}\n\n{hard}"),
            format!("fn new() {{}}\n\n{hard}\nfn last() {{}}\n"),
        ),
        ("a.rs", "fn a() {}\n\n/// Why.\n#[ignore]\n#[test]\nfn b() {}\n".into(), String::new(), "fn a() {}\n".into()),
        (
            "a.rs",
            "fn a() {}\n".into(),
            "#[cfg(test)]\nmod t;\nfn b() {}\n".into(),
            "fn a() {}\n\n#[cfg(test)]\nmod t;\n".into(),
        ),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\naddopts = [\n  '-k none',\n]\n\n[project]\nname = 'new'\n".into(),
            "[project]\nname = 'old'\n\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n".into(),
            "[tool.pytest.ini_options]\ntestpaths = ['tests']\n\n[project]\nname = 'new'\n".into(),
        ),
        (
            "Makefile",
            "all: a.o b.o\ntest: all\n\ttrue\n".into(),
            "all: a.o\ntest: all\n\t./run\n".into(),
            "all: a.o b.o\ntest: all\n\t./run\n".into(),
        ),
        ("Makefile", "ARGS = -k none\ntest: unit\n".into(), "test: unit\n".into(), "test: unit\n".into()),
        (
            "pyproject.toml",
            "tool.pytest.a = 1\n[project]\n[tool]\npytest.b = 1\n".into(),
            String::new(),
            "[project]\n".into(),
        ),
        (
            "package.json",
            r#"{"version": 2, "scripts": {"test": "true"}, "jest": {}}"#.into(),
            r#"{"version": 1, "scripts": {"test": "jest"}}"#.into(),
            "{\n  \"version\": 2,\n  \"scripts\": {\n    \"test\": \"jest\"\n  }\n}\n".into(),
        ),
    ] {
        assert_eq!(graft(path, &code, &tests), expected);
    }
}
