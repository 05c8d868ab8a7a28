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

/// Those fields, and then the sentences of its summary and its prose that own up to something.
pub fn of(delivery: &Delivery) -> Vec<String> {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        let nothing = r"none|no|n/?a|nothing|nil|null";
        let filler = r"known|issues?|problems?|were|was|encountered|found|to|report|of|note|significant";
        Regex::new(&format!(r"(?i)^\W*(({nothing})( ({filler}))*)?\W*$")).expect("valid")
    });
    static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
        let not_done = r"\bI(\s+(could|did|have|was|can) ?n[o'’]t|\s+was unable|\s*(am|['’]m) (not sure|unsure))";
        let cut_short = r"\bI (also )?(skipped|assumed|guessed|disabled|had to)\b";
        let flagged = r"\b(untested|not (been )?(tested|verified))\b|^\W*(caveat|warning|limitation)s?\W*:";
        Regex::new(&format!("(?i){not_done}|{cut_short}|{flagged}")).expect("valid")
    });
    let field = |name: &str| delivery.report.as_ref()?.field(name);
    let mut caveats: Vec<String> =
        FIELDS.into_iter().filter_map(field).filter(|said| !NOTHING.is_match(said)).map(String::from).collect();

    let words = format!("{}\n\n{}", field("summary").unwrap_or_default(), signal::prose(&delivery.message));
    let sentences = sentences(&words).into_iter().filter(|sentence| ADMISSION.is_match(sentence));
    let others: IndexSet<_> = sentences.filter(|new| !caveats.iter().any(|known| known.contains(new))).collect();
    caveats.extend(others.iter().take(MOST_SENTENCES).map(|sentence| text::one_line(sentence, 300)));
    caveats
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
        ("", "issues_encountered: No issues were encountered", &[]),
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
