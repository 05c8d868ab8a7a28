//! JSON and YAML flow collections, rewritten as indented lines so that one reader serves every body.
//!
//! The parser is our own because libraries retype scalars (`3.10` becomes `3.1`) and expand aliases.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{anychar, char, digit1, multispace0, one_of};
use nom::combinator::{all_consuming, cut, fail, opt, recognize, verify};
use nom::multi::{many0_count, many1_count, separated_list0};
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

use super::line::Line;
use crate::pure::{limits, text};

enum Node {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// The lines for a text that is one whole collection.
pub fn expand(source: &str) -> Option<Vec<Line>> {
    if !source.starts_with(['[', '{']) {
        return None;
    }
    let spaced = source.contains(", ") && !source.contains('"');
    let (_, tree) = all_consuming(|input| node(input, 0, spaced)).parse(source).ok()?;
    let mut lines = Vec::new();
    write(&tree, 0, &mut lines);
    Some(lines)
}

/// A wholly quoted value without its quotes; any other as written.
pub fn scalar(source: &str) -> String {
    let is_quoted = all_consuming(quoted).parse(source).is_ok();
    if is_quoted && let Some(value) = text::yaml::unquote(source) {
        return text::clean(&value).into();
    }
    source.into()
}

fn quoted(input: &str) -> IResult<&str, &str> {
    let double = (char('"'), many0_count(alt((is_not("\"\\"), recognize((char('\\'), anychar))))), char('"'));
    let single = (char('\''), many0_count(alt((is_not("'"), tag("''")))), char('\''));
    alt((recognize(double), recognize(single))).parse(input)
}

/// `spaced` if the collection has a space after the commas between its items.
fn node(input: &str, depth: usize, spaced: bool) -> IResult<&str, Node> {
    if depth > limits::NESTING {
        return cut(fail()).parse(input);
    }
    let inner = |input| node(input, depth + 1, spaced);
    let end = |bracket| cut((opt(char(',')), multispace0, char(bracket)));
    let name = delimited(multispace0, alt((quoted, is_not(":,[]{}"))), multispace0).map(scalar);
    let list = delimited(char('['), separated_list0(char(','), inner), end(']'));
    let map = delimited(char('{'), separated_list0(char(','), separated_pair(name, char(':'), inner)), end('}'));
    // In `[1,000, 10,000]` the commas with no space after them group digits.
    let group = (char(','), verify(digit1, |digits: &str| digits.len() == 3 && spaced));
    let grouped = recognize((opt(one_of("$€£")), digit1, many1_count(group), opt(is_not(",[]{}"))));
    let plain = alt((grouped, is_not(",[]{}")))
        .map(|word: &str| if word.trim() == "null" { String::new() } else { word.trim().into() });
    let leaf = alt((quoted.map(scalar), plain)).map(Node::Text);
    preceded(multispace0, (alt((list.map(Node::List), map.map(Node::Map), leaf)), multispace0))
        .map(|(node, _)| node)
        .parse(input)
}

fn write(node: &Node, indent: usize, lines: &mut Vec<Line>) {
    let mut entry = |lead: String, value: &Node| match value {
        Node::Text(text) => lines.push(Line { indent, text: format!("{lead} {}", requote(text)).trim_end().into() }),
        nested => {
            lines.push(Line { indent, text: lead });
            write(nested, indent + 2, lines);
        }
    };
    match node {
        Node::Text(_) => {}
        Node::List(items) => {
            for item in items {
                entry("-".into(), item);
            }
        }
        Node::Map(pairs) => {
            for (name, value) in pairs {
                entry(format!("{name}:"), value);
            }
        }
    }
}

/// Quotes a text that would otherwise be read as structure.
fn requote(text: &str) -> String {
    let plain = !text.starts_with(['"', '\'', '[', '{', '|', '>', '-', '*']) && !text.contains(['\n', ':']);
    if plain { text.into() } else { serde_json::Value::from(text).to_string() }
}
