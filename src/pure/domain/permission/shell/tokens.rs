//! Cuts a shell line into words and operators. It knows only the harmless ones, and names what else it meets.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take, take_till};
use nom::character::complete::{char, one_of, space0};
use nom::combinator::{consumed, eof, opt, peek, recognize, value};
use nom::multi::{many0, many1};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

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

#[derive(Clone, PartialEq)]
pub enum Token<'a> {
    Word(Word<'a>),
    /// One that joins two streams, or leads to /dev/null.
    Redirect,
    Pipe,
    /// `&&` or `||`.
    Condition,
    Semicolon,
    LineBreak,
}

#[derive(Clone, PartialEq)]
pub struct Word<'a> {
    pub typed: &'a str,
    /// Without its quotes.
    pub text: String,
}

/// What a parser has recognised may itself be an obstacle.
type Parsed<'a, T> = IResult<&'a str, Result<T, Obstacle>, ()>;

const WORD_ENDS: &str = " \t\n;&|<>()";

pub fn tokens(line: &str) -> Result<Vec<Token<'_>>, Obstacle> {
    let word = word.map(|word| word.map(Token::Word));
    let mut all = terminated(many0(preceded(space0, alt((redirect, operator, word)))), space0);
    let (rest, tokens) = all.parse(line).map_err(|_| Obstacle::Other)?;
    let tokens = tokens.into_iter().collect::<Result<_, _>>()?;
    if rest.is_empty() { Ok(tokens) } else { Err(Obstacle::Other) }
}

fn operator(input: &str) -> Parsed<'_, Token<'_>> {
    alt((
        value(Ok(Token::Condition), alt((tag("&&"), tag("||")))),
        value(Ok(Token::Pipe), alt((tag("|&"), tag("|")))),
        value(Ok(Token::Semicolon), char(';')),
        value(Ok(Token::LineBreak), char('\n')),
        value(Err(Obstacle::Background), char('&')),
        value(Err(Obstacle::Substitution), alt((tag("<("), tag(">(")))),
        // Not every shell takes a comment for one.
        value(Err(Obstacle::Other), one_of("()<>#")),
    ))
    .parse(input)
}

fn redirect(input: &str) -> Parsed<'_, Token<'_>> {
    let signs = alt((tag(">&"), tag(">>"), tag(">|"), tag("<<<"), tag("<<"), tag("<>"), tag(">"), tag("<")));
    let sign = alt((tag("&>>"), tag("&>"), preceded(opt(one_of("0123456789")), signs)));
    let (rest, (sign, target)) = (sign, preceded(space0, word)).parse(input)?;
    let is_harmless = target.is_ok_and(|target| match sign {
        ">&" => matches!(target.typed, "1" | "2"),
        "<<<" | "<<" => false,
        _ => target.text == "/dev/null",
    });
    Ok((rest, if is_harmless { Ok(Token::Redirect) } else { Err(Obstacle::Redirect) }))
}

fn word(input: &str) -> Parsed<'_, Word<'_>> {
    let single = delimited(char('\''), take_till(|c| c == '\''), char('\''));
    let escaped = preceded(char('\\'), take(1_usize));
    // A `$` may be an expansion to some shell, unless nothing follows it.
    let last_dollar = terminated(tag("$"), peek(alt((recognize(one_of(WORD_ENDS)), eof))));
    let plain = alt((single, escaped, tag("$?"), last_dollar, is_not(" \t\n;&|<>()'\"\\$`")));
    let piece = alt((plain.map(|text: &str| Ok(text.to_owned())), double_quoted, expansion));
    let (rest, (typed, pieces)) = consumed(many1(piece)).parse(input)?;

    let word = if typed.starts_with('~') && typed.split('/').next() != Some("~") {
        Err(Obstacle::Substitution)
    } else if rest.starts_with(['<', '>']) && typed.bytes().all(|byte| byte.is_ascii_digit()) {
        Err(Obstacle::Redirect)
    } else {
        pieces.into_iter().collect::<Result<_, _>>().map(|text| Word { typed, text })
    };
    Ok((rest, word))
}

fn double_quoted(input: &str) -> Parsed<'_, String> {
    let escaped = preceded(char('\\'), recognize(one_of("$`\"\\")));
    let last_dollar = terminated(tag("$"), peek(char('"')));
    let plain = alt((escaped, tag("\\"), tag("$?"), last_dollar, is_not("\"\\$`")));
    let piece = alt((plain.map(|text: &str| Ok(text.to_owned())), expansion));
    delimited(char('"'), many0(piece), char('"')).map(|pieces| pieces.into_iter().collect()).parse(input)
}

fn expansion(input: &str) -> Parsed<'_, String> {
    value(Err(Obstacle::Substitution), one_of("$`")).parse(input)
}
