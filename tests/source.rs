//! The source tree, held against its own rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use sha2::{Digest, Sha256};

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

/// A digest of the requests, and of each type that can be reached from them by name.
fn wire_digest() -> String {
    let mut files = product();
    files.retain(|name, _| !name.starts_with("system/store/") && !name.starts_with("clients/tui/"));
    let definition =
        Regex::new(r"(?m)^(?:#\[[^\]]*\]\n)*pub (?:struct|enum|type) (\w+)(?:[^{;]*;|(?s:[^{]*\{\n.*?\n\})|.*\})$")
            .unwrap();
    let mut definitions = BTreeMap::<String, Vec<String>>::new();
    for found in files.values().flat_map(|source| definition.captures_iter(source)) {
        if found[0].contains("Serialize") || found[0].starts_with("pub type") {
            definitions.entry(found[1].into()).or_default().push(found[0].into());
        }
    }

    let requests = ["system/wire/requests.rs", "clients/fleet/host.rs"]
        .iter()
        .flat_map(|name| captures(r"(?m)^    (\w+: fn [^;]*;)", &files[*name]));
    let framing = ["Hello", "Brief", "Control"].iter().flat_map(|name| definitions[*name].clone());
    let (mut next, mut reached): (Vec<_>, _) = (requests.chain(framing).collect(), BTreeSet::new());
    while let Some(text) = next.pop() {
        next.extend(
            captures(r"(?:[:,>=] |[<(])([A-Z]\w*)", &text).iter().flat_map(|name| definitions.remove(name)).flatten(),
        );
        reached.insert(text.split_whitespace().collect::<String>());
    }
    assert!(reached.iter().any(|text| text.contains("structTaskView{") && text.ends_with("undelivered:usize,}")));
    Sha256::digest(reached.into_iter().collect::<String>())[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn the_wire_does_not_change_without_its_version() {
    let version = captures(r"VERSION: u32 = (\d+)", &read("src/system/wire/mod.rs")).remove(0);
    let advice = "what crosses the wire has changed: raise `wire::VERSION`, and put both new values here";
    assert_eq!((version.as_str(), wire_digest().as_str()), ("5", "e8ff3c724737"), "{advice}");
}
