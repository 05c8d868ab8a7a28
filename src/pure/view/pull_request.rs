//! The body of a pull request: the agent's summary and the evidence, in the repository's template if it has one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use super::what_tests_prove;
use crate::pure::domain::{Finding, FindingKind, Task};
use crate::pure::text;
use crate::pure::text::secrets::Secrets;

/// GitHub refuses a body of over 65,536 characters.
const LONGEST_PART: usize = 20_000;

/// Whether GitHub would offer this file as the body.
pub fn is_template(path: &str) -> bool {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)^(\.github/|docs/)?pull_request_template(\.md|\.txt)?$").expect("valid"));
    PATH.is_match(path)
}

pub fn body(task: &Task, summary: &str, template: &str, secrets: &Secrets) -> String {
    let summary = as_text(&secrets.mask(&text::clean(summary)));
    let evidence = describe_evidence(task, secrets);
    let template = text::clean(text::head(template, LONGEST_PART));
    let filled = fill(&template, whole_lines(&summary), whole_lines(&evidence));
    // First, where nothing that is left open in the template can hide it.
    task.issue_reference()
        .map(|(keyword, issue)| format!("{keyword} {issue}"))
        .into_iter()
        .chain([filled])
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// A line that is cut could leave what is not meant as Markdown outside its backticks.
fn whole_lines(part: &str) -> &str {
    if part.len() <= LONGEST_PART {
        part
    } else {
        text::head(part, LONGEST_PART).rsplit_once('\n').unwrap_or_default().0
    }
}

/// Each part goes under the first heading that asks for it. Without one, the summary leads and the evidence ends.
fn fill(template: &str, summary: &str, evidence: &str) -> String {
    static HEADINGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let summary = r"(?i)summary|descri|overview|what\W+(does|is|changed)|^\W*(what|changes?)\W*$|proposed change";
        [summary, r"(?i)\btest(s|ed|ing)?\b|verif|evidence"].map(|pattern| Regex::new(pattern).expect("valid"))
    });
    let [for_summary, for_evidence] = HEADINGS.each_ref().map(|heading| place_under(template, heading));
    let mut parts = [(for_summary.unwrap_or(0), summary), (for_evidence.unwrap_or(template.len()), evidence)];
    parts.sort_by_key(|(place, _)| *place);
    let [(first, one), (second, other)] = parts;
    let pieces = [&template[..first], one, &template[first..second], other, &template[second..]];
    let pieces = pieces.map(|piece| piece.trim_matches('\n')).into_iter().filter(|piece| !piece.is_empty());
    pieces.collect::<Vec<_>>().join("\n\n")
}

/// Just after the heading, and after any comments that explain it.
fn place_under(template: &str, wanted: &Regex) -> Option<usize> {
    let blocks = Parser::new(template).into_offset_iter().filter(|(event, _)| matches!(event, Event::Start(_)));
    let mut place = None;
    for (event, range) in blocks {
        match (event, place) {
            (Event::Start(Tag::Heading { .. }), None) if wanted.is_match(&template[range.clone()]) => {
                place = Some(range.end)
            }
            (Event::Start(Tag::HtmlBlock), Some(_)) if template[range.clone()].trim_end().ends_with("-->") => {
                place = Some(range.end)
            }
            (_, Some(end)) if range.start >= end => break,
            _ => {}
        }
    }
    place
}

/// Puts into backticks each word that GitHub would take for a mention, a reference, a link, HTML or a fence.
fn as_text(words: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`[^`\n]+`").expect("valid"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:`[^`\n]+`|\S)+").expect("valid"));
    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)[@\[`\\|~$]|[#<][^#]|__|&\w|://|www\.|gh-\d").expect("valid"));
    let protect = |found: &Captures| {
        let whole = &found[0];
        if !ACTIVE.is_match(&CODE.replace_all(whole, "")) && !whole.contains("``") {
            return whole.to_owned();
        }
        let word = whole.trim_end_matches(['.', ',', ';', ':']);
        let longest_run = word.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
        format!("{fence}{gap}{word}{gap}{fence}{}", &whole[word.len()..])
    };
    WORD.replace_all(words, protect).into()
}

/// What was judged, as a block of code. The checks' output may hold what is not for the team to see.
fn describe_evidence(task: &Task, secrets: &Secrets) -> String {
    let Some((evidence, verdict)) = task.evidence().zip(task.verdict()) else { return String::new() };
    let is_shown = |finding: &&Finding| {
        let is_judged = finding.ok.is_some() || matches!(finding.test, FindingKind::Goal | FindingKind::Check);
        is_judged && finding.is_worth_showing()
    };
    let describe = |finding: &Finding| {
        let claim = text::one_line(&secrets.mask(&finding.claim), 200);
        format!("{} {} {claim}: {}", finding.mark(), finding.test, finding.result())
    };
    let facts = evidence.proof.warnings().into_iter().chain(what_tests_prove(task));
    let lines = facts.chain(evidence.findings.iter().filter(is_shown).map(describe));
    let lines: String = lines.map(|line| format!("    {}\n", text::one_line(&secrets.mask(&line), 1000))).collect();
    format!("Evidence: {verdict}\n\n{lines}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Options, TagEnd};

    use super::*;

    #[test]
    fn what_github_would_act_on_is_put_into_backticks_and_the_rest_stays() {
        assert_eq!(
            as_text("Fixes #12, as @lead asked.\n- `a @b` gives **Vec<Item>**; see https://x.test/issues/3."),
            "Fixes `#12`, as `@lead` asked.\n- `a @b` gives `**Vec<Item>**`; see `https://x.test/issues/3`."
        );
        assert_eq!(as_text("## If a < b in __init__.py"), "## If a < b in `__init__.py`");
    }

    proptest! {
        #[test]
        fn nothing_active_is_left_outside_code(words in r"(@a|#1|<b>|`|``|```|~~~|\\|\||-|:|\*|\.|> |x| |\n){0,14}") {
            let body = as_text(&words) + "\n\nEnd";
            let mut is_in_code = false;
            let mut outside = String::new();
            for event in Parser::new_ext(&body, Options::ENABLE_TABLES) {
                match event {
                    Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
                    Event::End(TagEnd::CodeBlock) => is_in_code = false,
                    Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_code => outside += &text,
                    _ => {}
                }
            }
            prop_assert!(!outside.contains(['@', '#', '<']) && outside.ends_with("End"), "{body:?}");
        }
    }

    #[test]
    fn the_template_keeps_all_its_lines_and_each_part_goes_under_its_heading() {
        for (template, expected) in [
            ("", "S\n\nE"),
            ("- [ ] I added tests\n", "S\n\n- [ ] I added tests\n\nE"),
            (
                "<!--\n# Summary\n-->\n## Type of change\n## **Description**\n<!-- Say\nwhy -->\nFixes #\n## How was it tested?\n- [ ] Unit",
                "<!--\n# Summary\n-->\n## Type of change\n## **Description**\n<!-- Say\nwhy -->\n\nS\n\nFixes #\n## How was it tested?\n\nE\n\n- [ ] Unit",
            ),
        ] {
            assert_eq!(fill(template, "S", "E"), expected);
        }
    }
}
