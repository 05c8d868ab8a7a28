//! Reads the names and messages of failing tests from what the usual runners print.

use std::collections::HashMap;
use std::str::Lines;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Regex, RegexSet};

use crate::pure::text;

/// How many failing tests are told apart, how many lines after a name may hold its message, and how many of those do.
const MOST_TESTS: usize = 2000;
const REACH: usize = 200;
const MESSAGE_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Message {
    /// In the line itself, if anywhere.
    Beside,
    Below,
    /// Below, and tests are known only by their place under a heading, since many may have one name.
    Tap,
    /// Below, in the list at the end of the output, where the name may go on over indented lines.
    Numbered,
}

/// The line in which each runner names a failing test.
const RUNNERS: [(&str, Message); 13] = [
    // pytest
    (r"^(?:FAILED|ERROR) (?<name>\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (?<message>.*))?$", Message::Beside),
    (r"^_+ ERROR collecting (?<name>\S+) _+$", Message::Below),
    // unittest
    (r"^(?:FAIL|ERROR): (?<name>\S+ \(\S+\).*)$", Message::Below),
    // cargo test, whose doctests are named by a line that any edit may move, and nextest
    (r"^test (?<name>.+?)(?: \(line \d+\))?(?: - should panic| - compile.*)? \.\.\. FAILED$", Message::Beside),
    (r"^---- (?<name>.+?)(?: \(line \d+\))? stdout ----$", Message::Below),
    (r"^\s+FAIL \[ *[\d.]+s\] (?:\([ \d/]+\) )?\S+ (?<name>\S+)$", Message::Below),
    // go
    (r"^\s*--- FAIL: (?<name>\S+)", Message::Below),
    (r"^FAIL\s+(?<name>\S+ \[(?:build|setup) failed\])$", Message::Beside),
    // TAP, from tape, bats and older versions of node
    (r"^\s*not ok\b *\d* *-? *(?<name>.*)$", Message::Tap),
    // node
    (r"^\s*✖ (?<name>.+?) \([\d.]+ms\)$", Message::Below),
    // jest
    (r"^  ● (?<name>.+)$", Message::Below),
    // vitest
    (r"^ FAIL +(?<name>.+ > .+|\S+ \[ \S+ \])$", Message::Below),
    // mocha and rspec
    (r"^  \d+\) (?<name>.+)$", Message::Numbered),
];

#[derive(Clone, Debug, PartialEq)]
pub struct FailedTest {
    pub name: String,
    /// Empty if the runner gave none.
    pub message: String,
}

/// In the order in which they were first named. `output` is clean.
pub fn failed_tests(output: &str) -> Vec<FailedTest> {
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(RUNNERS.map(|(line, _)| line)).expect("valid"));
    static EACH: LazyLock<[Regex; RUNNERS.len()]> = LazyLock::new(|| RUNNERS.map(|(line, _)| pattern(line)));

    let mut tests = IndexMap::<String, String>::new();
    let mut context = Context::default();
    let mut lines = output.lines();
    while let Some(line) = lines.next().filter(|_| tests.len() < MOST_TESTS) {
        context.note(line);
        if !ANY.is_match(line) {
            continue;
        }
        let Some((found, kind)) =
            EACH.iter().zip(RUNNERS).find_map(|(one, (_, kind))| Some((one.captures(line)?, kind)))
        else {
            continue;
        };
        let Some(name) = context.full_name(&found["name"], kind, lines.clone()) else { continue };
        let message = match kind {
            Message::Beside => found.name("message").map_or("", |message| message.as_str()).into(),
            _ => message_in(lines.clone().take(REACH).take_while(|line| !ANY.is_match(line) && !ends_section(line))),
        };
        let known = tests.entry(text::one_line(&name, 200)).or_default();
        if known.is_empty() {
            *known = text::one_line(&message, 400);
        }
    }
    tests.into_iter().map(|(name, message)| FailedTest { name, message }).collect()
}

/// What earlier lines add to a test's name.
#[derive(Default)]
struct Context<'a> {
    /// The file that jest is telling of.
    file: &'a str,
    /// The comment with which tape opens a test.
    heading: &'a str,
    repeats: HashMap<String, usize>,
    /// The list of failures has begun.
    is_in_list: bool,
}

impl<'a> Context<'a> {
    fn note(&mut self, line: &'a str) {
        if let Some(file) = line.trim_start().strip_prefix("FAIL ") {
            self.file = file.split_whitespace().next().unwrap_or_default();
        } else if let Some(heading) = line.strip_prefix("# ") {
            self.heading = if heading.starts_with("Subtest") { "" } else { heading };
        } else if line == "Failures:" || (line.starts_with("  ") && line.ends_with(" failing")) {
            self.is_in_list = true;
        }
    }

    /// `None` for a line that only looks like a failure.
    fn full_name(&mut self, name: &str, kind: Message, below: Lines) -> Option<String> {
        match (kind, name) {
            (Message::Tap, _) => self.tap_name(name),
            (Message::Numbered, _) if self.is_in_list => {
                let rest = below.take(REACH).take_while(|line| line.starts_with("       "));
                let whole = rest.fold(name.to_owned(), |name, line| format!("{name} {}", line.trim()));
                Some(whole.trim_end_matches(':').into())
            }
            (Message::Numbered, _) | (_, "Console") => None,
            (_, "Test suite failed to run") => Some(self.file.into()),
            _ => Some(name.into()),
        }
    }

    fn tap_name(&mut self, name: &str) -> Option<String> {
        if name.to_lowercase().contains("# todo") {
            return None;
        }
        let name = if self.heading.is_empty() { name.into() } else { format!("{}: {name}", self.heading) };
        let count = self.repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        Some(if *count == 1 { name } else { format!("{name} ({count})") })
    }
}

fn ends_section(line: &str) -> bool {
    ["===", "___", "✖ "].iter().any(|mark| line.starts_with(mark))
}

/// The lines that say what went wrong, without the stack and the quoted source around them.
fn message_in<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    static TELLING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:[\w.]*(?:Error|Exception)\b|assertion |(?:error|[eE]xpected|Received|actual|got|left|right): *[^\s|>]",
            r"|\w+\.go:\d+: |panic: |Cannot find |note: test did not)"
        ))
    });
    let mut is_wanted = false;
    let lines = lines.map(|line| line.trim_start_matches("E   ").trim());
    let telling = lines.filter(|line| !line.is_empty()).filter(|line| {
        let announces_message = line.contains("panicked at") || line.ends_with("equal:") || *line == "error: |-";
        std::mem::replace(&mut is_wanted, announces_message) || TELLING.is_match(line)
    });
    let mut message: Vec<_> = telling.take(MESSAGE_LINES).collect();
    message.dedup();
    message.join(" ")
}

/// The first line that tells of an error, with the next few.
pub fn first_error(output: &str) -> Option<String> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^(?:.*\W)?(?:error|err!|fatal)[\s:\[]"));
    let from_there = text::head(&output[ERROR.find(output)?.start()..], 2000);
    Some(from_there.lines().filter(|line| !line.trim().is_empty()).take(8).collect::<Vec<_>>().join("\n"))
}

/// Whether the text tells of a function, a module or the like that is not there.
pub fn lacks_name(text: &str) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "ImportError|ModuleNotFoundError|NameError|has no attribute|unexpected keyword argument",
            "|cannot find |unresolved import|no (?:method|function or associated item|variant).* named|undefined: ",
            "|has no field|is not (?:a function|a constructor|defined)|Cannot find module|does not provide an export"
        ))
    });
    MISSING.is_match(text)
}

/// Whether a command seems to have failed for want of the network.
pub fn lacks_network(output: &str) -> bool {
    static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "(?i)network|offline|could ?n.t (resolve|connect|reach|fetch)|name resolution|no such host|dial tcp",
            "|connection (refused|error)|failed to (connect|download|fetch)|ENOTCACHED|ENOTFOUND|EAI_AGAIN|ECONNREFUSED",
            r"|from versions: none"
        ))
    });
    UNREACHABLE.is_match(output)
}

/// Whether a runner has failed for want of anything to run.
pub fn finds_no_tests(output: &str) -> bool {
    static NONE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?m)^Ran 0 tests|no tests ran|^=* ?\d+ deselected in|No tests found|No test files found",
            r"|Start directory is not importable|Missing script|no test specified|no test target named",
            r"|No rule to make target .(test|check|lint)"
        ))
    });
    NONE.is_match(output)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("valid")
}

#[test]
fn each_runners_failures_are_read_with_their_messages_and_nothing_else_is() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/runners");
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let mut read = String::new();
    for file in files {
        read += &format!("{}\n", file.file_stem().unwrap().display());
        for FailedTest { name, message } in failed_tests(&text::clean(&std::fs::read_to_string(&file).unwrap())) {
            let weak = if lacks_name(&message) { " (a missing name)" } else { "" };
            read += &format!("    {name}{weak}\n        {message}\n");
        }
    }
    insta::assert_snapshot!(read);
}
