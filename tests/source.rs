//! The source tree, held against its own rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::manual::{captures, read, sources};
use crate::support::SOURCE;

/// Each file of the product by its path under `src`, without its tests and comments.
fn product() -> BTreeMap<String, String> {
    let comment = Regex::new(r"(?m)^\s*//.*\n").unwrap();
    let mut files = BTreeMap::new();
    for file in sources("src") {
        let name = file.strip_prefix(Path::new(SOURCE).join("src")).unwrap().display().to_string();
        if !(name.ends_with("tests.rs") || name.contains("/tests/") || name.contains("/sim/")) {
            files.insert(name, comment.replace_all(read(&file).split("#[test]").next().unwrap(), "").into());
        }
    }
    files
}

fn impurity() -> Regex {
    let crates = r"\b(tokio|rusqlite|rustix|crossterm|tempfile|walkdir)::";
    let modules = r"std::(\{([^;]*\b)?)?(fs|env|io|net|process|thread|time)\b";
    let clocks = r"::(now|system)\b";
    let paths = r"(\.|Path::)(exists|try_exists|is_dir|is_file|is_symlink|metadata|symlink_metadata|canonicalize|read_dir|read_link)\b";
    let printing = r"\be?print(ln)?!|path::absolute";
    Regex::new(&[crates, modules, clocks, paths, printing].join("|")).unwrap()
}

#[test]
fn impurity_is_seen_however_it_is_spelt() {
    let impure = [
        "use std::{fmt, fs};",
        "use std::{\n  env,\n};",
        "std::io::stdin()",
        "dir.exists()",
        ".any(Path::exists)",
        "Timestamp::now()",
    ];
    assert!(impure.iter().all(|code| impurity().is_match(code)));
    assert!(!impurity().is_match("use std::{fmt, mem};\nlet time = 1;"));
}

#[test]
fn each_module_uses_only_the_layers_above_it_and_the_pure_ones_touch_nothing() {
    let modules_in = |file: &str| captures(r"(?m)^(?:pub )?mod (\w+);", &read(format!("src/{file}")));
    let mut order = Vec::new();
    for layer in modules_in("lib.rs") {
        match layer.as_str() {
            "daemon" => order.push(layer),
            _ => order.extend(modules_in(&format!("{layer}/mod.rs")).iter().map(|module| format!("{layer}/{module}"))),
        }
    }
    let (impurity, path) = (impurity(), Regex::new(r"crate::(\w+)::(\w+|\{[^}]*)").unwrap());

    for (name, source) in product() {
        let Some(own) = order.iter().position(|module| name.starts_with(module)) else { continue };
        for found in path.captures_iter(&source) {
            for used in captures(r"(\w+)", &found[2]).iter().map(|module| format!("{}/{module}", &found[1])) {
                assert!(order[..=own].iter().any(|module| used.starts_with(module)), "{name} uses {used}");
            }
        }
        if name.starts_with("pure/") {
            assert_eq!(impurity.find(&source).map(|found| found.as_str()), None, "{name} is not pure");
        }
    }
}

#[test]
fn only_the_printer_and_the_tuis_terminal_write_to_the_human() {
    let writes = Regex::new(r"\be?print(ln)?!|std(out|err)\(\)([^.]|\.[^i])").unwrap();
    let files = product().into_iter().filter(|(name, source)| name.starts_with("clients/") && writes.is_match(source));
    let writers: Vec<_> = files.map(|(name, _)| name).collect();
    // The demo's agent and the bridge write to programs.
    assert_eq!(
        writers,
        ["cli/print", "demo/agent", "fleet/bridge", "tui/terminal"].map(|name| format!("clients/{name}.rs"))
    );
}

/// Each path that a file's `use` lines name, in full, or else each that its `pub use` lines do.
fn imports(file: &str, source: &str, are_public: bool) -> Vec<String> {
    static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^(pub )?use ([^;]*);").unwrap());
    let module = file.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::");
    let parent = module.rsplit_once("::").map_or("", |(parent, _)| parent);
    let mut paths = Vec::new();
    for found in USE.captures_iter(source).filter(|found| found.get(1).is_some() == are_public) {
        let line = &found[2];
        let (stem, names) = line.split_once("::{").or(line.rsplit_once("::")).unwrap_or_default();
        let stem = match stem.split("::").next() {
            Some("crate") => stem.replacen("crate::", "", 1),
            Some("super") => stem.replacen("super", parent, 1),
            _ => format!("{module}::{stem}"),
        };
        let names = names.split([',', '}']).map(str::trim).filter(|name| !name.is_empty());
        paths.extend(names.map(|name| format!("{stem}::{name}").replace("::self", "")));
    }
    paths
}

/// The file that defines what a path names, behind any re-export.
fn home(path: &str, files: &BTreeMap<String, String>) -> Option<String> {
    let file_of = |module: &str| {
        let stem = module.replace("::", "/");
        [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter().find(|file| files.contains_key(file))
    };
    let (module, name) = path.rsplit_once("::")?;
    let Some(file) = file_of(module).filter(|_| file_of(path).is_none()) else { return file_of(path) };
    match imports(&file, &files[&file], true).iter().find(|other| other.ends_with(&format!("::{name}"))) {
        Some(other) => home(other, files),
        None => Some(file),
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let files = product();
    let needs = |file: &String| {
        let mut needs: BTreeSet<_> =
            imports(file, &files[file], false).iter().filter_map(|path| home(path, &files)).collect();
        // Outside `pure`, a file may add methods to a type that its folder's `mod.rs` defines.
        if let Some((folder, _)) = file.rsplit_once('/').filter(|_| !file.starts_with("pure/")) {
            needs.remove(&format!("{folder}/mod.rs"));
        }
        needs
    };
    let mut left: BTreeMap<_, BTreeSet<String>> = files.keys().map(|file| (file.clone(), needs(file))).collect();
    assert!(left["daemon/jobs/prepare.rs"].contains("pure/domain/job/mod.rs"));

    // What needs nothing, or is needed by nothing, is in no circle.
    loop {
        let before = left.clone();
        left.retain(|file, needs| {
            needs.iter().any(|other| before.contains_key(other)) && before.values().any(|needs| needs.contains(file))
        });
        if left.len() == before.len() {
            break;
        }
    }
    let names: BTreeSet<_> = left.keys().cloned().collect();
    let circles: Vec<_> = left.iter().map(|(file, needs)| format!("{file}: {:?}", needs & &names)).collect();
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
