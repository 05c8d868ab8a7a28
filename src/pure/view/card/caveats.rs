//! What an agent says against its own work, wherever in its report it has said that.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::pure::domain::Delivery;
use crate::pure::signal;
use crate::pure::text;

/// The protocol's field for them, and those that agents make up.
pub const FIELDS: [&str; 7] =
    ["issues_encountered", "caveats", "known_issues", "limitations", "risks", "concerns", "warnings"];

const MOST_SENTENCES: usize = 3;

/// Where an admission may hide among other words.
const OTHER_FIELDS: [&str; 2] = ["summary", "recommendations"];

const ADMISSIONS: [&str; 6] = [
    r"\bI(\s+(could|did|have|was|can) ?n[o'’]t|\s+was unable|\s*(am|['’]m) (not sure|unsure))",
    r"\bI (also )?(skipped|assumed|guessed|disabled|had to)\b",
    r"\b(stubbed|faked|hard-?coded (it|the)|(fake|dummy|placeholder) (data|values?)|(still|left|as) (a )?(TODO|stub))\b",
    r"\b(untested|not (been |yet )?(tested|verified|implemented))\b",
    r"\b(is a breaking change|(will|may|might|could) break|(do not|don['’]t) (merge|release|deploy|ship))\b",
    r"^\W*(caveat|warning|limitation|heads.up|important|breaking( change)?)s?\W*:",
];

static ADMISSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i){}", ADMISSIONS.join("|"))).expect("valid"));

/// Those fields, and then the other sentences of its report and its prose that own up to something.
pub fn of(delivery: &Delivery) -> Vec<String> {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        let nothing = r"none|no|n/?a|nothing|nil|null";
        let filler = r"known|issues?|problems?|were|was|encountered|found|to|report|of|note|significant|major";
        let setting = r"(during|in|with) (the |this )?(implementation|task|work|change)";
        Regex::new(&format!(r"(?i)^\W*(({nothing})( ({filler}|{setting}))*)?\W*$")).expect("valid")
    });
    let field = |name: &str| delivery.report.as_ref()?.field(name);
    let mut caveats: Vec<String> =
        FIELDS.into_iter().filter_map(field).filter(|said| !NOTHING.is_match(said)).map(String::from).collect();

    let others: Vec<_> = OTHER_FIELDS.into_iter().filter_map(field).collect();
    let words = format!("{}\n\n{}", others.join("\n\n"), signal::prose(&delivery.message));
    let sentences = sentences(&words).into_iter().filter(|sentence| ADMISSION.is_match(sentence));
    let others: IndexSet<_> = sentences.filter(|new| !caveats.iter().any(|known| known.contains(new))).collect();
    caveats.extend(others.iter().take(MOST_SENTENCES).map(|sentence| text::one_line(sentence, 300)));
    caveats
}

/// A caveat from the clause on that owns up to something, since a row has room for few words.
pub fn gist(caveat: &str) -> &str {
    let before = ADMISSION.find(caveat).map_or("", |admission| &caveat[..admission.start()]);
    let clause = [". ", ", ", ": ", "; ", "\n"].iter().filter_map(|end| Some(before.rfind(end)? + end.len())).max();
    caveat[clause.unwrap_or(0)..].trim_start_matches([' ', '-', '*'])
}

/// A line break ends one only before an item of a list, or another paragraph.
fn sentences(words: &str) -> Vec<String> {
    static END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([.!?])\s+|\n\s*\n|\n\s*[-*#]+\s").expect("valid"));
    let ended = END.replace_all(words, "$1\0");
    let plain = |sentence: &str| sentence.replace("**", "").replace('\n', " ").trim_matches([' ', '-', '*']).into();
    ended.split('\0').map(plain).collect()
}

#[test]
fn an_admission_is_found_in_a_field_or_in_prose_and_an_empty_phrase_is_none() {
    for (prose, fields, expected) in [
        ("I read it all. The parser did not take tabs.", "issues_encountered: None.", &[][..]),
        ("", "issues_encountered: No issues were encountered during the implementation.", &[]),
        (
            "It was down, so I stubbed it. Retrying is still a TODO.",
            "",
            &["It was down, so I stubbed it.", "Retrying is still a TODO."],
        ),
        (
            "Heads up: a new default.",
            "recommendations: Rest. Do not release this yet",
            &["Do not release this yet", "Heads up: a new default."],
        ),
        ("", "issues_encountered: No test covers Windows\nrisks: Slow", &["No test covers Windows", "Slow"]),
        (
            "Done. I couldn't run the\ntests in a.py here. Bye.\n- **Caveat:** UTC only",
            "summary: Rounded it. The v1 path is untested.",
            &["The v1 path is untested.", "I couldn't run the tests in a.py here.", "Caveat: UTC only"],
        ),
    ] {
        let message = format!("{prose}\n[COMPLETION_REPORT]\nstatus: success\n{fields}\n[/COMPLETION_REPORT]\n");
        let report = signal::scan(&message).remove(0).ok();
        assert_eq!(of(&Delivery { report, message, ..Delivery::default() }), expected);
    }
}

#[test]
fn the_gist_begins_with_the_clause_that_admits_something() {
    assert_eq!(gist("- After a long look, which took time, I could not test it, sadly"), "I could not test it, sadly");
    assert_eq!(gist("- Slow, but right"), "Slow, but right");
}
