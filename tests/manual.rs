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

/// Holds the generated part of a page to this text, or with `BGSUP_WRITE_MANUAL` set, rewrites it.
fn is_generated(page: &str, text: &str) {
    const START: &str = "<!--generated-->\n";
    const END: &str = "\n<!--/generated-->";
    let whole = read(page);
    let (before, rest) = whole.split_once(START).unwrap();
    let (present, after) = rest.split_once(END).unwrap();
    if std::env::var_os("BGSUP_WRITE_MANUAL").is_some() {
        fs::write(Path::new(SOURCE).join(page), [before, START, text, END, after].concat()).unwrap();
    } else {
        assert_eq!(present, text, "run `BGSUP_WRITE_MANUAL=1 cargo test --test binary manual::` to rewrite {page}");
    }
}

/// A row of a table: something to type, and what it does.
struct Row {
    typed: String,
    does: String,
}

fn table(title: &str, column: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let line = |row: Row| format!("| {} | {} |\n", row.typed.replace('|', "\\|"), row.does);
    format!("\n## {title}\n\n| {column} | Does |\n|---|---|\n{}", rows.into_iter().map(line).collect::<String>())
}

/// What a help lists under a heading, with wrapped lines joined.
fn listed(help: &str, heading: &str) -> Vec<Row> {
    let Some((_, rest)) = help.split_once(&format!("\n{heading}:\n")) else { return Vec::new() };
    let section = Regex::new(r"\n {8,}").unwrap().replace_all(rest.split("\n\n").next().unwrap(), "  ");
    let row = |line: &str| {
        let (typed, does) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        Row { typed: typed.replace(['<', '>'], ""), does: does.split_whitespace().collect::<Vec<_>>().join(" ") }
    };
    section.lines().map(row).filter(|row| !matches!(row.typed.as_str(), "-h, --help" | "help")).collect()
}

#[test]
fn every_command_has_an_example_and_the_manual_has_every_command_and_flag() {
    const WITH_OWN_TABLE: [&str; 2] = ["run", "approve"];
    let rig = Rig::bare();
    let top = rig.ok("--help");
    let mut headings = captures(r"(?m)^([A-Z][a-z ]+):$", &top);
    headings.retain(|heading| !matches!(heading.as_str(), "Options" | "Example"));
    assert_eq!(headings[0], "Every day");

    let with_usage = |Row { typed: command, does }| {
        assert!(top.lines().any(|line| line.ends_with(&does) && line.len() <= 80), "{command} needs a shorter line");
        let help = rig.ok(&format!("{command} --help"));
        has(&help, &["Example:", &format!("bgsup {command}")]);
        let mut words = vec![command.clone()];
        words.extend(listed(&help, "Arguments").into_iter().map(|row| row.typed));
        let actions: Vec<_> = listed(&help, "Commands").into_iter().map(|row| row.typed).collect();
        if !actions.is_empty() {
            words.push(actions.join("|"));
        }
        if !WITH_OWN_TABLE.contains(&command.as_str()) {
            let usage = captures(r"(?m)^Usage: (.*)$", &help).concat().replace(['<', '>'], "");
            for option in listed(&help, "Options").iter().map(|row| row.typed.replace(", ", "|")) {
                words.push(if usage.contains(&format!(" {option}")) { option } else { format!("[{option}]") });
            }
        }
        Row { typed: format!("`{}`", words.join(" ")), does }
    };
    let options = |title: &str, help: &str| {
        let quoted = |row: Row| Row { typed: format!("`{}`", row.typed), ..row };
        table(title, "Option", listed(help, "Options").into_iter().map(quoted))
    };

    let mut text = String::new();
    for heading in &headings {
        text += &table(heading, "Command", listed(&top, heading).into_iter().map(with_usage));
    }
    text += &options("Options of bgsup", &top);
    for command in WITH_OWN_TABLE {
        text += &options(&format!("Options of {command}"), &rig.ok(&format!("{command} --help")));
    }
    is_generated("docs/commands.md", &text);

    let flags = |text: &str| captures(r"[^!-](--[a-z][a-z-]+)", text).into_iter().collect::<BTreeSet<_>>();
    assert_eq!(flags(&read("docs/commands.md")).difference(&flags(&text)).collect::<Vec<_>>(), ["--help"]);
}

#[test]
fn the_manual_has_each_table_of_keys() {
    /// These tables lead, and the rest follow by title.
    const FIRST: [&str; 7] = ["Deciding", "Answering", "Marking", "Tasks", "Panes", "In a diff", "Anywhere"];
    let keymap = Regex::new(r#"(?s)= Keymap \{\s*title: "(.*?)",(.*?)\n\};"#).unwrap();
    let binding = Regex::new(r#"(?s)bind\(\s*&\[(.*?")\],.*?"(.*?)",?\s*\)"#).unwrap();
    let mut tables = BTreeMap::new();
    for file in sources("src/clients/tui") {
        for found in keymap.captures_iter(&read(file)) {
            let row = |bound: Captures| Row { typed: bound[1].replace('"', "`"), does: bound[2].into() };
            tables.insert(found[1].to_owned(), table(&found[1], "Key", binding.captures_iter(&found[2]).map(row)));
        }
    }

    let mut text: String = FIRST.iter().map(|title| tables.remove(*title).unwrap()).collect();
    text.extend(tables.into_values());
    is_generated("docs/keys.md", &text);
}

#[test]
fn the_manuals_examples_are_read_as_they_stand() {
    let rig = Rig::new();
    let config = example("docs/configuration.md", "yaml");
    let keys = captures(r"(?m)^    (\w+): (?:Option|Scalar)<", &read("src/system/config/settings.rs"));
    has(config.clone() + &example("docs/away.md", "yaml"), &keys.iter().map(String::as_str).collect::<Vec<_>>());

    for name in ["claude", "codex", "gemini"] {
        rig.program(name, "exit 1");
    }
    rig.write("agents/auditor.md", "Audit");
    rig.write(".bgsup.yaml", config);
    rig.ok("trust");
    rig.write(".bgsup.yaml", "");
    rig.ok("trust");

    rig.write("plan.yaml", example("docs/starting.md", "yaml"));
    assert_eq!(rig.list("plan plan.yaml --dry-run").len(), 3);
    rig.write("task.md", example("docs/starting.md", "markdown"));
    rig.ok("run --file task.md");

    let read = rig.json(&format!("parse '{SOURCE}/docs/agents.md'"));
    let kinds: Vec<_> = read["signals"].as_array().unwrap().iter().map(|signal| &signal["kind"]).collect();
    assert_eq!(kinds, ["clarification_needed", "stop_work", "delegate_work", "completion_report"]);
    assert_eq!(read["malformed"], serde_json::json!([]));
}

/// The names that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = Regex::new(r"(?s)```.*?```").unwrap().replace_all(page, "");
    let dropped = Regex::new(r"[^\w -]").unwrap();
    let anchor = |heading: &String| dropped.replace_all(heading, "").to_lowercase().replace(' ', "-");
    captures(r"(?m)^#+ (.*)$", &prose).iter().map(anchor).collect()
}

#[test]
fn the_readme_lists_every_page_and_every_link_leads_somewhere() {
    let readme = read("README.md");
    let pages = pages();
    for page in &pages {
        has(&readme, &[page]);
    }

    for page in pages.iter().map(String::as_str).chain(["README.md", "CHANGELOG.md"]) {
        let here = Path::new(SOURCE).join(page);
        for link in captures(r"\]\(([^):]+)\)", &read(page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { here.clone() } else { here.with_file_name(file) };
            assert!(target.exists(), "{page}: {link}");
            assert!(anchor.is_empty() || anchors(&read(target)).iter().any(|it| it == anchor), "{page}: {link}");
        }
    }
}

#[test]
fn the_manual_is_at_most_twelve_pages_and_twelve_thousand_words() {
    let pages = pages().into_iter().filter(|page| page != "docs/architecture.md").chain(["README.md".into()]);
    let words: BTreeMap<_, _> = pages.map(|page| (page.clone(), read(page).split_whitespace().count())).collect();
    let total: usize = words.values().sum();
    assert!(words.len() <= 12 && total <= 12_000, "{} pages and {total} words: {words:#?}", words.len());
}
