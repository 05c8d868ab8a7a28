//! Reads a shell line into the commands that it would run, or says why that cannot be told.
//!
//! Only what is known to be harmless is let through, so a construct that nobody thought of is an ask.

mod prefix;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::{Component, Path};

pub use prefix::{destroys_with_more, harmless_prefix, line_of, runs_anything};
pub use tokens::Obstacle;
use tokens::{Token, Word};

use crate::pure::limits;

/// A program and its arguments, without their quotes.
pub type Words = Vec<String>;

/// At the start of a command, they begin or end something larger than one.
const KEYWORDS: &str = "! { } [[ ]] if then elif else fi while until for select in do done case esac function coproc";

/// Builtins that take a variable's name, and run a substitution in its subscript even when that is quoted.
const TAKE_NAMES: [&str; 13] = [
    "[", "test", "printf", "print", "read", "declare", "typeset", "local", "let", "export", "readonly", "unset", "wait",
];
const PATTERN: [char; 4] = ['*', '?', '[', '{'];

pub fn commands(line: &str) -> Result<Vec<Words>, Obstacle> {
    let is_unseen = |c: char| crate::pure::text::is_control(c) || (c.is_whitespace() && !" \t\n".contains(c));
    if line.len() > limits::COMMAND || line.contains(is_unseen) || line.contains("\\\n") {
        return Err(Obstacle::Other);
    }

    let tokens = tokens::tokens(line)?;
    let is_operator = |token: &Token| !matches!(token, Token::Word(_) | Token::Redirect);
    let mut commands = Vec::new();
    let mut last_operator = None;
    for part in tokens.split_inclusive(is_operator) {
        let (command, operator) = match part {
            [command @ .., operator] if is_operator(operator) => (command, Some(operator)),
            command => (command, None),
        };
        let is_blank_line = command.is_empty() && operator == Some(&Token::LineBreak);
        if !is_blank_line {
            commands.push(words(command, last_operator != Some(&Token::Pipe))?);
            last_operator = operator;
        }
    }
    let is_cut_off = matches!(last_operator, Some(Token::Pipe | Token::Condition));
    if commands.is_empty() || is_cut_off { Err(Obstacle::Other) } else { Ok(commands) }
}

/// Where a plain `cd` goes, if that is `dir` or, by its name, below it or below wherever the shell is.
pub fn cd_within<'a>(words: &'a [String], dir: &Path) -> Option<&'a Path> {
    let [program, target] = words else { return None };
    let is_plain = program == "cd" && !target.starts_with(['-', '+', '~', '=']) && !target.contains(PATTERN);
    let path = Path::new(target);
    let climbs = path.components().any(|part| part == Component::ParentDir);
    let stays_inside = !climbs && (path.is_relative() || path.starts_with(dir));
    if is_plain && stays_inside { Some(path) } else { None }
}

fn words(mut command: &[Token], starts_pipeline: bool) -> Result<Words, Obstacle> {
    while starts_pipeline && let [Token::Word(Word { typed: "!" | "time", .. }), rest @ ..] = command {
        command = rest;
    }
    let words: Vec<_> =
        command.iter().filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None }).collect();
    let Word { typed, text: program } = words.first().ok_or(Obstacle::Other)?;
    if typed.contains('=') || words.iter().any(|word| names_descriptor(word.typed)) {
        return Err(Obstacle::Assignment);
    }

    // Its name has to stand for the same program however it is quoted.
    let is_pattern = program != "[" && program.contains(PATTERN);
    if is_pattern
        || program.starts_with('~') != typed.starts_with('~')
        || KEYWORDS.split(' ').any(|word| word == *typed)
    {
        return Err(Obstacle::Other);
    }
    let words: Words = words.iter().map(|word| word.text.clone()).collect();
    check_builtin(&words)?;
    Ok(words)
}

/// Before a redirect, `{NAME}` sets that variable.
fn names_descriptor(word: &str) -> bool {
    let name = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains(','))
}

fn check_builtin(words: &[String]) -> Result<(), Obstacle> {
    let has = |wanted: fn(&str) -> bool| words[1..].iter().any(|word| wanted(word));
    match words[0].as_str() {
        "printf" | "print" if has(|word| word.starts_with("-v")) => Err(Obstacle::Assignment),
        name if TAKE_NAMES.contains(&name) && has(|word| word.contains(['`', '$']) && word.contains('[')) => {
            Err(Obstacle::Substitution)
        }
        _ => Ok(()),
    }
}
