//! Reads a shell line into the commands that it would run, or says why that cannot be told.
//!
//! Only what is known to be harmless is let through, so a construct that nobody thought of is an ask.

mod prefix;
#[cfg(test)]
mod tests;

use std::path::{Component, Path};

use brush_parser::ast::{self, AndOr, CommandPrefixOrSuffixItem as Item, IoFileRedirectTarget, IoRedirect};
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};
pub use prefix::{destroys_with_more, runs_anything, suggest_prefix};

use crate::pure::limits;

/// What keeps every rule from allowing a line.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("it has a substitution or a variable")]
    Substitution,
    #[error("it redirects to or from a file")]
    Redirect,
    #[error("it sets a variable")]
    Assignment,
    #[error("it starts a background job")]
    Background,
    #[error("it is more than a pipeline or list of plain commands")]
    Other,
}

/// A program and its arguments, without their quotes.
pub type Words = Vec<String>;

/// The parser recurses and backtracks on these, so it is given only a few.
const OPENERS: [&str; 10] = ["{", "[[", "if", "while", "until", "for", "case", "select", "function", "coproc"];
const MOST_NESTING: usize = 4;

/// Builtins that take a variable's name, and run a substitution in its subscript even when that is quoted.
const TAKE_NAMES: [&str; 13] = [
    "[", "test", "printf", "print", "read", "declare", "typeset", "local", "let", "export", "readonly", "unset", "wait",
];
const PATTERN: [char; 4] = ['*', '?', '[', '{'];

pub fn commands(line: &str) -> Result<Vec<Words>, Obstacle> {
    let program = brush_parser::parse_tokens(&tokens(line)?, &options()).map_err(|_| Obstacle::Other)?;
    let mut commands = Vec::new();
    for ast::CompoundListItem(list, separator) in program.complete_commands.iter().flat_map(|list| &list.0) {
        if matches!(separator, ast::SeparatorOperator::Async) {
            return Err(Obstacle::Background);
        }
        let others = list.additional.iter().map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
        for command in [&list.first].into_iter().chain(others).flat_map(|pipeline| &pipeline.seq) {
            let ast::Command::Simple(command) = command else { return Err(Obstacle::Other) };
            commands.push(words(command)?);
        }
    }
    if commands.is_empty() { Err(Obstacle::Other) } else { Ok(commands) }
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

fn options() -> ParserOptions {
    ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() }
}

fn tokens(line: &str) -> Result<Vec<Token>, Obstacle> {
    let is_unseen = |c: char| crate::pure::text::is_control(c) || (c.is_whitespace() && !" \t\n".contains(c));
    let hides_something = || line.contains(is_unseen) || line.contains("\\\n");
    if line.len() > limits::COMMAND || hides_something() {
        return Err(Obstacle::Other);
    }
    let substitutions: usize = ["$(", "${", "$["].iter().map(|opener| line.matches(opener).count()).sum();
    if substitutions > MOST_NESTING {
        return Err(Obstacle::Substitution);
    }

    let tokens = brush_parser::uncached_tokenize_str(line, &options().tokenizer_options());
    let tokens = tokens.map_err(|_| Obstacle::Other)?;
    let texts = || tokens.iter().map(Token::to_str);
    if texts().any(|text| text.starts_with("<<")) {
        return Err(Obstacle::Redirect);
    }

    let nests = texts().any(|text| text == "(") || texts().filter(|text| OPENERS.contains(text)).count() > MOST_NESTING;
    // What the tokens leave out is a comment, which not every shell takes for one.
    let is_whole = texts().flat_map(str::split_whitespace).collect::<String>() == line.replace([' ', '\t', '\n'], "");
    if nests || !is_whole { Err(Obstacle::Other) } else { Ok(tokens) }
}

fn words(command: &ast::SimpleCommand) -> Result<Words, Obstacle> {
    for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
        match item {
            Item::IoRedirect(redirect) => check_redirect(redirect)?,
            _ => return Err(Obstacle::Assignment),
        }
    }

    let name = command.word_or_name.as_ref().ok_or(Obstacle::Other)?;
    let program = unquote(&name.value)?;
    // Its name has to stand for the same program however it is quoted.
    let is_pattern = program != "[" && program.contains(PATTERN);
    if is_pattern || program.starts_with('~') != name.value.starts_with('~') {
        return Err(Obstacle::Other);
    }

    let mut words = vec![program];
    for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
        match item {
            Item::IoRedirect(redirect) => check_redirect(redirect)?,
            Item::Word(word) | Item::AssignmentWord(_, word) if names_descriptor(&word.value) => {
                return Err(Obstacle::Assignment);
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => words.push(unquote(&word.value)?),
            Item::ProcessSubstitution(..) => return Err(Obstacle::Substitution),
        }
    }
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

/// Joining two streams is harmless, and so is /dev/null.
fn check_redirect(redirect: &IoRedirect) -> Result<(), Obstacle> {
    let is_harmless = match redirect {
        IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(stream)) => matches!(&*stream.value, "1" | "2"),
        IoRedirect::File(_, _, IoFileRedirectTarget::Fd(stream)) => matches!(stream, 1 | 2),
        IoRedirect::File(_, _, IoFileRedirectTarget::Filename(file)) | IoRedirect::OutputAndError(file, _) => {
            unquote(&file.value)? == "/dev/null"
        }
        _ => false,
    };
    if is_harmless { Ok(()) } else { Err(Obstacle::Redirect) }
}

fn unquote(word: &str) -> Result<String, Obstacle> {
    text_of(&word::parse(word, &options()).map_err(|_| Obstacle::Other)?, word)
}

fn text_of(pieces: &[WordPieceWithSource], word: &str) -> Result<String, Obstacle> {
    let mut whole = String::new();
    for WordPieceWithSource { piece, start_index, end_index } in pieces {
        let source = word.get(*start_index..*end_index).unwrap_or_default();
        let is_last = pieces.last().is_some_and(|last| last.end_index == *end_index);
        match piece {
            // A `$` that the parser takes for text may be an expansion to some shell, unless nothing follows it.
            WordPiece::Text(text) if text.contains(['$', '`']) && !(is_last && only_ends_in_dollar(text)) => {
                return Err(Obstacle::Substitution);
            }
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => whole += text,
            WordPiece::DoubleQuotedSequence(pieces) => whole += &text_of(pieces, word)?,
            WordPiece::EscapeSequence(escaped) => whole += escaped.strip_prefix('\\').unwrap_or(escaped),
            WordPiece::TildeExpansion(TildeExpr::Home) => whole += "~",
            WordPiece::ParameterExpansion(_) if source == "$?" => whole += source,
            _ => return Err(Obstacle::Substitution),
        }
    }
    Ok(whole)
}

fn only_ends_in_dollar(text: &str) -> bool {
    text.strip_suffix('$').is_some_and(|rest| !rest.contains(['$', '`']))
}
