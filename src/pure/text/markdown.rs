//! Finds sections of a Markdown document by their headings.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

struct Heading {
    level: HeadingLevel,
    words: String,
    start: usize,
}

/// The first section whose heading has the words of `title`, with its subsections.
pub fn section<'a>(document: &'a str, title: &str) -> Option<&'a str> {
    let headings: Vec<_> = Parser::new(document)
        .into_offset_iter()
        .filter_map(|(event, range)| match event {
            Event::Start(Tag::Heading { level, .. }) => {
                Some(Heading { level, words: words(&document[range.clone()]), start: range.start })
            }
            _ => None,
        })
        .collect();

    let title = words(title);
    let exact = headings.iter().position(|heading| heading.words == title);
    let found = exact.or_else(|| headings.iter().position(|heading| heading.words.contains(&title)))?;

    let heading = &headings[found];
    let next = headings[found + 1..].iter().find(|other| other.level <= heading.level);
    let end = next.map_or(document.len(), |next| next.start);
    Some(document[heading.start..end].trim_end())
}

/// Lower-case words with a space around each, so that `contains` matches whole words.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}

#[test]
fn a_section_runs_to_the_next_heading_of_its_level() {
    let document = "# Report\n## 1. Summary\nshort\n### Detail\n```\n## Risks\n```\n## Risks\nmany\n";
    assert_eq!(section(document, "summary"), Some("## 1. Summary\nshort\n### Detail\n```\n## Risks\n```"));
    assert_eq!(section(document, "Risks"), Some("## Risks\nmany"));
    assert_eq!(section(document, "Risk"), None);
}

/// A line without the marks that make it a heading. `#61` has none.
pub fn without_heading_marks(line: &str) -> &str {
    let line = line.trim_start();
    line.trim_start_matches('#').strip_prefix([' ', '\t']).unwrap_or(line).trim_start()
}
