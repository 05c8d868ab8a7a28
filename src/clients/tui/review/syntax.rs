//! Syntax colours, from the grammars that bat uses, in the few styles that are legible on any background.

use std::path::Path;
use std::sync::LazyLock;

use ratatui::style::Style;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::Mark;
use crate::clients::tui::widgets::theme::{BOLD, COMMENT, KEYWORD, LITERAL};

/// Colours end at a line of more bytes than this, which a grammar may take minutes over.
const LONGEST_LINE: usize = 2000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that any of a word's scopes begins with decides.
static STYLES: LazyLock<Vec<(Scope, Option<Style>)>> = LazyLock::new(|| {
    let styles = [
        ("comment", Some(COMMENT)),
        ("string.unquoted", None),
        ("string", Some(LITERAL)),
        ("constant", Some(LITERAL)),
        ("markup.raw.inline", Some(LITERAL)),
        ("keyword.operator", None),
        ("keyword", Some(KEYWORD)),
        ("storage", Some(KEYWORD)),
        ("entity.name", Some(BOLD)),
        ("markup.heading", Some(BOLD)),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// The marks of each line, as far as there are any.
pub fn colours<'a>(path: &str, lines: &'a [String]) -> impl Iterator<Item = Vec<Mark>> + use<'a> {
    let path = Path::new(path);
    let mut names = [path.file_name(), path.extension()].into_iter().flatten().filter_map(|name| name.to_str());
    let by_name = names.find_map(|name| GRAMMARS.find_syntax_by_extension(name));
    let grammar = by_name.or_else(|| GRAMMARS.find_syntax_by_first_line(lines.first()?));
    let mut parser = grammar.map(ParseState::new);
    let mut scopes = ScopeStack::new();
    let lines = lines.iter().take_while(|line| line.len() <= LONGEST_LINE);
    lines.map_while(move |line| marks(&format!("{line}\n"), parser.as_mut()?, &mut scopes))
}

fn marks(line: &str, parser: &mut ParseState, scopes: &mut ScopeStack) -> Option<Vec<Mark>> {
    let steps = parser.parse_line(line, &GRAMMARS).ok()?;
    let mut marks = Vec::new();
    for (bytes, step) in ScopeRangeIterator::new(&steps, line) {
        scopes.apply(step).ok()?;
        let rule = STYLES.iter().find(|(prefix, _)| scopes.as_slice().iter().any(|scope| prefix.is_prefix_of(*scope)));
        if let Some((_, Some(style))) = rule
            && !bytes.is_empty()
        {
            marks.push(Mark { bytes, style: *style });
        }
    }
    Some(marks)
}

#[test]
fn code_is_coloured_by_its_name_or_its_first_line_and_a_comment_may_span_lines() {
    for (path, source, word, expected) in [
        ("src/a.rs", "/* one\nlet */", "let", Some(COMMENT)),
        ("src/a.rs", "let a = 1;", "let", Some(KEYWORD)),
        ("a.tsx", "const a = 'x';", "x", Some(LITERAL)),
        ("run", "#!/usr/bin/env python3\ndef f(): pass", "def", Some(KEYWORD)),
        ("notes", "let it be", "let", None),
    ] {
        let lines: Vec<_> = source.lines().map(String::from).collect();
        let at = lines[lines.len() - 1].find(word).unwrap();
        let last = colours(path, &lines).last().unwrap_or_default();
        assert_eq!(last.iter().find(|mark| mark.bytes.contains(&at)).map(|mark| mark.style), expected, "{source}");
    }
}
