//! The reader against the labelled cases in `fixtures/signals`, other wordings, and generated text.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// Every case as (name, text, expected reading).
fn cases() -> Vec<(String, Vec<u8>, Value)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/signals")).unwrap();
    let mut texts: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "txt").collect();
    texts.sort();
    let expected = |path: &Path| serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
    texts.iter().map(|path| (path.display().to_string(), fs::read(path).unwrap(), expected(path))).collect()
}

fn in_pieces(text: &[u8], size: usize) -> Vec<Reading> {
    let mut scanner = Scanner::default();
    let mut found: Vec<_> = text.chunks(size).flat_map(|piece| scanner.push(piece)).collect();
    found.extend(scanner.finish());
    found
}

fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&actual[name], value)),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| holds(a, b)),
        _ => actual == expected,
    }
}

#[track_caller]
fn check(name: &str, text: &[u8], signals: &Value, malformed: &Value) {
    let found = in_pieces(text, text.len().max(1));
    let actual: Value = found.iter().flatten().map(Signal::to_json).collect();
    assert!(holds(&actual, signals), "{name}\nread     {found:#?}\nexpected {signals}");
    assert_eq!(found.iter().filter(|reading| reading.is_err()).count(), *malformed, "{name}: {found:#?}");
}

#[test]
fn every_case_reads_as_labelled() {
    let cases = cases();
    assert!(cases.len() >= 78);
    for (name, text, expected) in cases {
        check(&name, &text, &expected["signals"], &expected["malformed"]);
    }
}

#[test]
fn every_case_reads_the_same_quoted_indented_coloured_or_with_crlf() {
    for (name, text, expected) in
        cases().into_iter().filter(|(name, ..)| !name.contains("diff") && !name.contains("bom"))
    {
        for (before, after) in [("> ", "\n"), ("   ", "\n"), ("", "\r\n"), ("\x1b[2m", "\x1b[0m\n")] {
            let lines = std::str::from_utf8(&text).unwrap().lines();
            let dressed: String = lines.flat_map(|line| [before, line, after]).collect();
            check(&format!("{name} in {before:?}"), dressed.as_bytes(), &expected["signals"], &expected["malformed"]);
        }
    }
}

#[test]
fn other_wordings_of_the_same_kinds_are_read() {
    let report = |body: &str| format!("[COMPLETION_REPORT]\n{body}\n[/COMPLETION_REPORT]");
    let ask = |body: &str| format!("[CLARIFICATION_NEEDED]\n{body}\n[/CLARIFICATION_NEEDED]");
    for (text, fields) in [
        (
            report("- **Status**: Done ✅\n- **Deliverables**:\n  - a.rs\n- **Metrics Achieved**: 3"),
            json!({"status": "success", "deliverables": ["a.rs"], "metrics_achieved": "3"}),
        ),
        (
            report("status: success\nsummary: It now\nfails with this error: none"),
            json!({"summary": "It now fails with this error: none"}),
        ),
        (
            report("status: success\ndeliverables: a.md (x, y), b (1).md, c.md - new, shiny"),
            json!({"deliverables": ["a.md", "b (1).md", "c.md"]}),
        ),
        (
            report("status: success\ndeliverables: [{path: a.rs, note: x}, \"b, c.rs\", '[d](e.md)']"),
            json!({"deliverables": ["a.rs", "b, c.rs", "e.md"]}),
        ),
        (
            report("status: failed\nsummary: Run\n```\nstatus: ok\n  x\n```\nvote: reject"),
            json!({"summary": "Run\n```\nstatus: ok\n  x\n```", "vote": "reject"}),
        ),
        (
            report("{\"status\": \"partial\", \"metrics_achieved\": 1.10, \"recommendations\": [\"a\", \"b\"],}"),
            json!({"metrics_achieved": "1.10", "recommendations": "- a\n- b"}),
        ),
        (
            "[COMPLETION_REPORT] status: success, summary: did it [/COMPLETION_REPORT]".into(),
            json!({"status": "success", "summary": "did it"}),
        ),
        ("[STOP_WORK] {\"details\": \"down\"} [/STOP_WORK]".into(), json!({"details": "down"})),
        ("[STOP_WORK]\ndetails: down [/STOP_WORK]\nBye".into(), json!({"details": "down"})),
        ("[STOP_WORK]\ndetails: down\n\nTell me when it is up.".into(), json!({"details": "down"})),
        (
            "\\[STOP\\_WORK\\]\nstop\\_reason: Error\ndetails: >\n  a\n  b\n  [/STOP_WORK]".into(),
            json!({"details": "a b", "stop_reason": "error"}),
        ),
        (
            ask("Q1: One?\nQ2: Two?\n  options: [3.10, no]"),
            json!({"questions": [{"text": "One?"}, {"question_id": "Q2", "options": ["3.10", "no"]}]}),
        ),
        (
            ask("questions:\n1. One?\n   - a\n   - b\n2. Two\n   wrapped?\n   context: why"),
            json!({"questions": [{"options": ["a", "b"]}, {"text": "Two wrapped?", "context": "why"}]}),
        ),
        (
            ask("questions:\n  – text: One?\n    options:\n      – a\n      – b"),
            json!({"questions": [{"text": "One?", "options": ["a", "b"]}]}),
        ),
        (
            ask("question: How many?\noptions: [1,000, $10,000 or so, 5]"),
            json!({"questions": [{"options": ["1,000", "$10,000 or so", "5"]}]}),
        ),
        (ask("question: Which port?\noptions: [80,443]"), json!({"questions": [{"options": ["80", "443"]}]})),
        (
            report("status: success\ndeliverables:\n- My - Notes.md\n- Makefile - new"),
            json!({"deliverables": ["My - Notes.md", "Makefile"]}),
        ),
        (
            ask("questions: Is it: yes or no?"),
            json!({"questions": [{"question_id": "Q1", "text": "Is it: yes or no?"}]}),
        ),
        (
            ask("{\"questions\": [\"A: b?\", {\"id\": \"x\", \"question\": \"C?\", \"options\": [1, 2]}]}"),
            json!({"questions": [{"text": "A: b?"}, {"question_id": "x", "options": ["1", "2"]}]}),
        ),
    ] {
        check(&text, text.as_bytes(), &json!([{"fields": fields}]), &json!(0));
    }
}

#[test]
fn mentions_are_nothing_and_doubt_is_malformed() {
    for (text, malformed) in [
        ("[STOP_WORK](https://example.com/protocol)\ndetails: a link", 0),
        ("I may send [STOP_WORK]\nlater today.", 0),
        ("- [STOP_WORK]\n- [DELEGATE_WORK]\n\nThose two.", 0),
        ("`[STOP_WORK]` and `[/STOP_WORK]`", 0),
        ("@@ -1,3 +1,3 @@\n [STOP_WORK]\n-details: a\n+details: b\n [/STOP_WORK]", 0),
        ("[CLARIFICATION_NEEDED]\nquestions:\n  - question_id: Q1\n    text: <question>\n[/CLARIFICATION_NEEDED]", 0),
        ("[COMPLETION_REPORT]\nstatus: not done\n[/COMPLETION_REPORT]", 1),
        ("[COMPLETION_REPORT]\nstatus: success (but the tests fail)\n[/COMPLETION_REPORT]", 1),
        ("[STOP_WORK] the database is down [/STOP_WORK]", 1),
        ("[STOP_WORK]\ndetails: <what>\ncompleted_work: The whole parser\n[/STOP_WORK]", 1),
    ] {
        check(text, text.as_bytes(), &json!([]), &json!(malformed));
    }
}

#[test]
fn a_block_cut_off_by_a_crash_is_not_a_report() {
    let mut scanner = Scanner::default();
    scanner.push(b"[COMPLETION_REPORT]\nstatus: success\nsummary: all but");
    assert!(matches!(scanner.abort()[..], [Err(_)]));
}

const PARTS: &[&str] = &[
    "[STOP_WORK]",
    "[/STOP_WORK]",
    "[CLARIFICATION_NEEDED]",
    "[COMPLETION_REPORT]",
    "\n",
    "\n",
    "\n",
    "\n  ",
    "- ",
    "> ",
    "```",
    "details: ",
    "questions:",
    "Q1: ",
    "options: ",
    "status: done",
    "deliverables: ",
    "|",
    "\"",
    "'",
    "{",
    "}",
    "[",
    "]",
    ",",
    ": ",
    "**",
    "é東",
    "\x1b[3",
    "1m",
    "\r",
    "\t",
    " (",
    "@@ -",
    "text",
    "?",
    "\u{a0}",
    " - ",
    "\\",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_chunking_reads_the_same(parts in prop::collection::vec(prop::sample::select(PARTS), 0..80), size in 1..12_usize) {
        let text = parts.concat();
        prop_assert_eq!(in_pieces(text.as_bytes(), size), scan(&text));
    }

    #[test]
    fn damaged_cases_read_the_same_in_pieces(case in prop::sample::select(cases()), edits in prop::collection::vec(any::<(usize, u8)>(), 0..6), size in 1..9_usize) {
        let mut text = case.1;
        for (at, byte) in edits {
            text.insert(at % text.len(), byte);
        }
        prop_assert_eq!(in_pieces(&text, size), in_pieces(&text, text.len()));
    }

    #[test]
    fn a_rendered_signal_reads_back(text in "[a-z\"'#&*`é東][ -~é東\n]{0,60}[a-z?]", option in "[a-z0-9][a-z0-9 :,]{0,9}[a-z]") {
        let fields = json!({"reason": text, "questions": [{"question_id": "Q1", "text": format!("Is {text}"), "options": [option]}]});
        let signal = from_json(Kind::ClarificationNeeded, &fields).unwrap();
        prop_assert_eq!(&signal.to_json()["fields"], &fields);
    }

    #[test]
    fn a_plain_value_is_kept_as_written(text in "[a-z#&*`@!][ -~]{0,60}[a-z]") {
        let found = scan(&format!("[COMPLETION_REPORT]\nstatus: failed\nsummary: {text}\n[/COMPLETION_REPORT]"));
        prop_assert_eq!(found[0].as_ref().unwrap().field("summary"), Some(text.as_str()));
    }
}

#[test]
fn no_break_spaces_in_the_indentation_and_after_bullets_change_no_reading() {
    let margin = regex::bytes::Regex::new(r"(?m)^[ >]*(?:(?:[-*•]|\d+\.) +)?").unwrap();
    let fields = |text: &[u8]| -> Vec<_> {
        let describe = |reading: Reading| reading.map(|signal| signal.to_json()).map_err(|block| block.reason);
        in_pieces(text, usize::MAX).into_iter().map(|reading| format!("{:?}", describe(reading))).collect()
    };
    for (name, text, _) in cases().into_iter().filter(|(_, text, _)| !text.windows(4).any(|start| start == b"@@ -")) {
        let pasted = margin.replace_all(&text, |found: &regex::bytes::Captures| {
            String::from_utf8_lossy(&found[0]).replace(' ', "\u{a0}").into_bytes()
        });
        let as_spaces = |readings: Vec<String>| readings.join("\n").replace("\\u{a0}", " ");
        assert_eq!(as_spaces(fields(&pasted)), as_spaces(fields(&text)), "{name}");
    }
}
