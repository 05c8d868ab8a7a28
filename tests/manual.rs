//! The manual, held against the code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use crate::support::{Rig, SOURCE, has};

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(SOURCE).join(path)).unwrap()
}

pub fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

fn pages() -> Vec<String> {
    let files = fs::read_dir(Path::new(SOURCE).join("docs")).unwrap().map(|file| file.unwrap().file_name());
    files.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md")).collect()
}

pub fn sources(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(Path::new(SOURCE).join(folder)).into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
}

/// The first block of this language in a page.
fn example(page: &str, language: &str) -> String {
    captures(&format!("(?s)```{language}\n(.*?)```"), &read(page)).remove(0)
}

#[test]
fn every_command_has_an_example_and_every_command_and_flag_is_in_the_manual() {
    let rig = Rig::bare();
    let page = read("docs/commands.md");
    let commands = captures(r"(?m)^  ([a-z]+)  ", &rig.ok("--help"));
    let mut flags = BTreeSet::new();
    for command in commands.iter().map(String::as_str).filter(|command| *command != "help") {
        let help = rig.ok(&format!("{command} --help"));
        has(&help, &["Example:", &format!("bgsup {command}")]);
        assert!(Regex::new(&format!("(?m)^\\| .*`{command}[ `]")).unwrap().is_match(&page), "{command}");
        flags.extend(captures(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &help));
    }
    assert_eq!(flags, captures(r"(--[a-z][a-z-]+)", &page).into_iter().collect());
}

#[test]
fn the_manual_has_each_table_of_keys() {
    let table = Regex::new(r#"(?s)= Keymap \{\s*title: "(.*?)",(.*?)\n\};"#).unwrap();
    let binding = Regex::new(r#"(?s)bind\(\s*&\[(.*?")\],.*?"(.*?)",?\s*\)"#).unwrap();
    let mut in_code = BTreeMap::new();
    for file in sources("src/clients/tui") {
        for found in table.captures_iter(&read(file)) {
            let row = |bound: Captures| format!("| {} | {} |", bound[1].replace('"', "`"), &bound[2]);
            in_code.insert(found[1].to_owned(), binding.captures_iter(&found[2]).map(row).collect::<Vec<_>>());
        }
    }

    let page = read("docs/keys.md");
    let sections = page.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'));
    let in_manual = sections.map(|(title, body)| (title.to_owned(), captures(r"(?m)^(\| `.*)$", body)));
    assert_eq!(in_code, in_manual.collect());
}

#[test]
fn the_manuals_examples_are_read_as_they_stand() {
    let rig = Rig::new();
    let config = example("docs/configuration.md", "yaml");
    let keys = captures(r"(?m)^    (\w+): (?:Option|Scalar)<", &read("src/system/config/settings.rs"));
    has(config.clone() + &example("docs/machines.md", "yaml"), &keys.iter().map(String::as_str).collect::<Vec<_>>());

    for name in ["claude", "codex", "gemini"] {
        rig.program(name, "exit 1");
    }
    rig.write("agents/auditor.md", "Audit");
    rig.write(".bgsup.yaml", config);
    rig.ok("trust");
    rig.write(".bgsup.yaml", "");
    rig.ok("trust");

    rig.write("plan.yaml", example("docs/plans.md", "yaml"));
    assert_eq!(rig.list("plan plan.yaml --dry-run").len(), 3);
    rig.write("task.md", example("docs/plans.md", "markdown"));
    rig.ok("run --file task.md");

    let read = rig.json(&format!("parse '{SOURCE}/docs/protocol.md'"));
    let kinds: Vec<_> = read["signals"].as_array().unwrap().iter().map(|signal| &signal["kind"]).collect();
    assert_eq!(kinds, ["clarification_needed", "stop_work", "delegate_work", "completion_report"]);
    assert_eq!(read["malformed"], serde_json::json!([]));
}

#[test]
fn the_readme_lists_every_page_and_every_link_leads_somewhere() {
    let readme = read("README.md");
    let pages = pages();
    for page in &pages {
        has(&readme, &[page]);
    }

    for page in pages.iter().map(String::as_str).chain(["README.md"]) {
        for link in captures(r"\]\(([^):#]+)[)#]", &read(page)) {
            assert!(Path::new(SOURCE).join(page).with_file_name(&link).exists(), "{page}: {link}");
        }
    }
}
