//! One line of a block's body.

use super::marker::bullet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub indent: usize,
    pub text: String,
}

impl Line {
    pub fn new(line: &str) -> Line {
        let text = line.trim_start();
        let indent = line[..line.len() - text.len()].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        Line { indent, text: text.trim_end().into() }
    }

    /// What follows the bullet, if there is one.
    pub fn item(&self) -> Option<&str> {
        if self.text == "-" { Some("") } else { bullet(&self.text).ok().map(|(rest, _)| rest) }
    }
}
