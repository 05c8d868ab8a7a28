//! The hunks of a file's code side, each of which can be taken out by itself.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::mixed;
use crate::pure::domain::Untested;

/// How the lines of a comment begin, by the extensions that have them.
const COMMENTS: [(&str, &[&str]); 3] = [
    ("py pyi sh bash rb pl r toml yaml yml cfg ini tf ex exs nix", &["#"]),
    ("rs go js mjs cjs jsx ts mts tsx c h cc cpp hpp java kt swift cs php scala dart zig css", &["//"]),
    ("sql lua hs", &["--"]),
];

pub struct Hunk {
    pub place: Untested,
    /// How many lines it adds and removes.
    pub size: usize,
    /// Its bytes in the new version, and what they replace.
    added: Vec<Range<usize>>,
    at: usize,
    removed: String,
}

impl Hunk {
    /// The new version without it.
    pub fn taken_out_of(&self, new: &str) -> String {
        let mut rest = format!("{}{}", &new[..self.at], self.removed);
        let mut copied = self.at;
        for line in &self.added {
            rest += &new[copied..line.start];
            copied = line.end;
        }
        rest + &new[copied..]
    }
}

struct Line<'a> {
    text: &'a str,
    number: u32,
    start: usize,
    /// Without its comment.
    code: &'a str,
}

impl Line<'_> {
    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }
}

/// Without those that change only comments or blank lines. Each of several new functions is one by itself.
pub fn hunks(path: &str, old: &str, new: &str) -> Vec<Hunk> {
    let (before, after) = (code_lines(path, old), code_lines(path, new));
    let mut input = InternedInput::default();
    input.update_before(before.iter().map(|line| line.text));
    input.update_after(after.iter().map(|line| line.text));
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);

    let hunk = |found: imara_diff::Hunk| {
        let removed = &before[found.before.start as usize..found.before.end as usize];
        let added = &after[found.after.start as usize..found.after.end as usize];
        if code_of(removed).eq(code_of(added)) {
            return None;
        }
        let next = after.get(found.after.start as usize);
        let anchor = next.or(after.last()).map_or(1, |line| line.number);
        let numbers = || added.iter().filter(|line| !line.is_blank()).map(|line| line.number);
        let (line, end_line) = (numbers().next().unwrap_or(anchor), numbers().next_back().unwrap_or(anchor));
        let end_of_code = after.last().map_or(0, |line| line.start + line.text.len());
        Some(Hunk {
            place: Untested { path: path.into(), line, end_line },
            size: removed.len() + added.len(),
            added: added.iter().map(|line| line.start..line.start + line.text.len()).collect(),
            at: next.map_or(end_of_code, |line| line.start),
            removed: removed.iter().map(|line| line.text).collect(),
        })
    };
    diff.hunks().flat_map(|found| by_definition(found, &after)).filter_map(hunk).collect()
}

/// Cuts added lines before each outermost paragraph that opens a block. Taken out together, a function that nothing
/// calls would pass for as needed as its neighbour.
fn by_definition(hunk: imara_diff::Hunk, after: &[Line]) -> Vec<imara_diff::Hunk> {
    let added = &after[hunk.after.start as usize..hunk.after.end as usize];
    let margin = added.iter().filter(|line| !line.code.is_empty()).map(Line::indent).min();
    let Some(margin) = margin.filter(|_| hunk.is_pure_insertion()) else { return vec![hunk] };
    let is_definition = |paragraph: &[Line]| {
        let mut indents = paragraph.iter().filter(|line| !line.code.is_empty()).map(Line::indent);
        indents.next() == Some(margin) && indents.any(|indent| indent > margin)
    };

    let mut parts: Vec<Range<u32>> = Vec::new();
    let mut end = hunk.after.start;
    // A blank line inside a block ends no paragraph.
    for paragraph in added.chunk_by(|one, next| !one.is_blank() || next.is_blank() || next.indent() > margin) {
        let start = end;
        end += paragraph.len() as u32;
        match parts.last_mut() {
            Some(last) if !is_definition(paragraph) => last.end = end,
            _ => parts.push(start..end),
        }
    }
    parts.into_iter().map(|after| imara_diff::Hunk { before: hunk.before.clone(), after }).collect()
}

/// Whether two versions of a file differ in more than their tests, comments and blank lines.
pub fn differ_in_code(path: &str, old: &str, new: &str) -> bool {
    match [old, new].map(|text| mixed::package_without_tests(path, text)) {
        [Some(old), Some(new)] => old != new,
        _ => !code_of(&code_lines(path, old)).eq(code_of(&code_lines(path, new))),
    }
}

fn code_of<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = &'a str> {
    lines.iter().map(|line| line.code).filter(|code| !code.is_empty())
}

fn code_lines<'a>(path: &str, text: &'a str) -> Vec<Line<'a>> {
    let extension = path.rsplit('.').next().unwrap_or_default();
    let language = COMMENTS.iter().find(|(extensions, _)| extensions.split(' ').any(|known| known == extension));
    let marks = language.map_or(&[][..], |(_, marks)| marks);
    let trailing_mark = marks.first().map(|mark| format!(" {mark} "));
    let mut tests = mixed::test_ranges(path, text).into_iter().peekable();
    let mut docstrings = Docstrings::default();
    let mut blocks = BlockComments::default();

    let mut lines = Vec::new();
    let mut start = 0;
    for (text, number) in text.split_inclusive('\n').zip(1..) {
        let words = text.trim();
        let is_docstring = extension == "py" && docstrings.has(words);
        let is_in_block = marks.contains(&"//") && blocks.has(words);
        let is_comment = is_in_block || marks.iter().any(|mark| words.starts_with(mark));
        let commented = trailing_mark.as_ref().and_then(|mark| text.split_once(mark)).map(|(code, _)| code);
        // Between quotes the mark begins no comment.
        let commented =
            commented.filter(|code| ['"', '\'', '`'].iter().all(|quote| code.matches(*quote).count() % 2 == 0));
        let code = if is_comment || is_docstring { "" } else { commented.unwrap_or(text).trim_end() };
        while tests.next_if(|range| range.end <= start).is_some() {}
        if !tests.peek().is_some_and(|range| range.contains(&start)) {
            lines.push(Line { text, number, start, code });
        }
        start += text.len();
    }
    lines
}

/// Follows the `/* */` comments that begin a line.
#[derive(Default)]
struct BlockComments {
    is_open: bool,
}

impl BlockComments {
    /// Whether the line has nothing else.
    fn has(&mut self, line: &str) -> bool {
        if !self.is_open && !line.starts_with("/*") {
            return false;
        }
        let code = line.split_once("*/").map(|(_, rest)| rest);
        self.is_open = code.is_none();
        code.is_none_or(str::is_empty)
    }
}

/// Follows Python's long strings from line to line.
#[derive(Default)]
struct Docstrings {
    /// While one is open: whether it began its line.
    open: Option<bool>,
}

impl Docstrings {
    fn has(&mut self, line: &str) -> bool {
        const QUOTES: &str = "\"\"\"";
        let is_docstring = self.open.unwrap_or_else(|| line.trim_start_matches('r').starts_with(QUOTES));
        if line.matches(QUOTES).count() % 2 == 1 {
            self.open = self.open.is_none().then_some(is_docstring);
        }
        is_docstring
    }
}

#[test]
fn a_hunk_is_code_and_comes_out_alone() {
    let tests = "#[cfg(test)]\nmod tests {\n    fn new() {}\n}\n";
    for (path, old, new, expected) in [
        (
            "a.py",
            "a\nb\nc\n",
            "A\nb\nC\nD\n".into(),
            vec![("a.py:1", "a\nb\nC\nD\n".into()), ("a.py:3-4", "A\nb\nc\n".into())],
        ),
        (
            "a.go",
            "a // One\n\n\"b // One\"\n",
            "a // Two\n\n\"b // Two\"\n".into(),
            vec![("a.go:3", "a // Two\n\n\"b // One\"\n".into())],
        ),
        ("a.py", "a\nguard\nb\n", "a\nb\n".into(), vec![("a.py:2", "a\nguard\nb\n".into())]),
        ("a.py", "# One\na\n\"\"\"Doc\nold\n\"\"\"\n", "# Two\n\na\n\"\"\"Doc\nnew\n\"\"\"\n".into(), vec![]),
        (
            "a.py",
            "a = \"\"\"\nold\n\"\"\"\n",
            "a = \"\"\"\nnew\n\"\"\"\n".into(),
            vec![("a.py:2", "a = \"\"\"\nold\n\"\"\"\n".into())],
        ),
        (
            "a.rs",
            "fn a() {}\n",
            format!("fn a() {{}}\nfn b() {{}}\n{tests}"),
            vec![("a.rs:2", format!("fn a() {{}}\n{tests}"))],
        ),
    ] {
        let found: Vec<_> =
            hunks(path, old, &new).iter().map(|hunk| (hunk.place.to_string(), hunk.taken_out_of(&new))).collect();
        assert_eq!(found, expected.into_iter().map(|(place, rest)| (place.into(), rest)).collect::<Vec<_>>());
    }
}

#[test]
fn a_line_that_begins_with_a_star_is_a_comment_only_inside_one() {
    for (old, new, is_code) in [
        ("/**\n * One\n */\na\n", "/**\n * Two\n plain\n */\na\n", false),
        ("a = b\n  * 2;\n", "a = b\n  * 3;\n", true),
        ("/* why */ a(1);\n", "/* why */ a(2);\n", true),
    ] {
        assert_eq!(differ_in_code("a.c", old, new), is_code, "{new}");
    }
}

#[test]
fn each_new_definition_is_a_hunk_with_its_comments_and_its_inner_paragraphs() {
    let python = "def a():\n    one\n\n    two\n\n\n# Why\n@cached\ndef b():\n    \"\"\"Doc\n\n    more\"\"\"\n    three\n\nc = 1\n";
    let rust = "impl A {\n    fn a() {\n        one\n    }\n\n    fn b() {\n        two\n    }\n}\n";
    for (path, old, new, expected) in [
        ("a.py", "", python, &["a.py:1-4", "a.py:7-15"][..]),
        ("a.rs", "impl A {\n}\n", rust, &["a.rs:2-4", "a.rs:6-8"]),
        ("a.py", "", "a = 1\n\nb = 2\n", &["a.py:1-3"]),
        ("a.py", "old\n", "def a():\n    one\ndef c():\n    two\n\ndef b():\n    three\n", &["a.py:1-7"]),
    ] {
        assert_eq!(hunks(path, old, new).iter().map(|hunk| hunk.place.to_string()).collect::<Vec<_>>(), expected);
    }
}
