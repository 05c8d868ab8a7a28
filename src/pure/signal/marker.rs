//! Recognises the lines that matter to the scanner: markers and code fences.

use nom::branch::alt;
use nom::bytes::complete::{is_a, tag, tag_no_case};
use nom::character::complete::{char, digit1, one_of, space0};
use nom::combinator::{opt, recognize, value};
use nom::multi::many0_count;
use nom::sequence::delimited;
use nom::{IResult, Parser};

use super::model::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Opener(Kind),
    Closer,
}

/// Editors and chat windows turn spaces into no-break ones.
const SPACES: &str = " \t\u{a0}";

/// What may stand around a marker without making it part of a sentence.
const MARKUP: [char; 8] = ['*', '_', '`', '#', ':', '.', ' ', '\t'];

fn marker(input: &str) -> IResult<&str, Marker> {
    let words = |first, second| (tag_no_case(first), opt(char('\\')), one_of("_- "), tag_no_case(second));
    let kind = alt((
        value(Kind::ClarificationNeeded, words("clarification", "needed")),
        value(Kind::StopWork, words("stop", "work")),
        value(Kind::DelegateWork, words("delegate", "work")),
        value(Kind::CompletionReport, words("completion", "report")),
    ));
    delimited((char('['), space0), (opt(char('/')), space0, kind), (space0, opt(char('\\')), char(']')))
        .map(|(slash, _, kind)| if slash.is_some() { Marker::Closer } else { Marker::Opener(kind) })
        .parse(input)
}

/// A list bullet or number, with the space after it.
pub fn bullet(input: &str) -> IResult<&str, &str> {
    recognize((alt((recognize(one_of("-*+•●⏺–—")), recognize((digit1, one_of(".)"))))), is_a(SPACES))).parse(input)
}

/// The marker that starts a line, and what follows it there.
pub fn leading(line: &str) -> Option<(Marker, &str)> {
    let lead = many0_count(alt((bullet, is_a(SPACES), is_a(">#*_`"), tag("\\"))));
    let (rest, (_, marker)) = (lead, marker).parse(line).ok()?;
    let is_link = rest.starts_with('(');
    if is_link {
        return None;
    }
    let rest = if rest.trim_matches(MARKUP).is_empty() { "" } else { rest.trim_start_matches(MARKUP) };
    Some((marker, rest))
}

/// The marker that ends a line, and what stands before it.
pub fn trailing(line: &str) -> Option<(&str, Marker)> {
    let line = line.trim_end_matches(MARKUP);
    let (before, end) = line.split_at(line.rfind('[')?);
    let ("", marker) = marker(end).ok()? else { return None };
    let without_markup = before.trim_end_matches(['*', '`', '\\']);
    let before = if without_markup.ends_with(' ') { without_markup } else { before };
    Some((before.trim_end(), marker))
}

/// A line of three or more backticks or tildes.
#[derive(Clone, Copy, Debug)]
pub struct Fence {
    mark: char,
    length: usize,
    bare: bool,
    pub diff: bool,
}

impl Fence {
    pub fn of(line: &str) -> Option<Fence> {
        let line = line.trim_start_matches(is_margin).trim_end();
        let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = line.trim_start_matches(mark);
        let length = line.len() - info.len();
        if length < 3 || info.contains(['`', '[']) {
            return None;
        }
        let diff = matches!(info.trim(), "diff" | "patch" | "udiff");
        Some(Fence { mark, length, bare: info.is_empty(), diff })
    }

    pub fn closes(self, open: Fence) -> bool {
        self.bare && self.mark == open.mark && self.length >= open.length
    }
}

fn is_margin(letter: char) -> bool {
    letter == '>' || SPACES.contains(letter)
}

/// How many `>` quote the line.
pub fn quote_depth(line: &str) -> usize {
    line.chars().take_while(|c| is_margin(*c)).filter(|c| *c == '>').count()
}

/// The line without its first `depth` quote marks.
pub fn unquoted(mut line: &str, depth: usize) -> &str {
    for _ in 0..depth {
        let Some(rest) = line.trim_start().strip_prefix('>') else { break };
        line = rest.strip_prefix([' ', '\u{a0}']).unwrap_or(rest);
    }
    line
}
