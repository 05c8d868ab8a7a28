//! The lines of a unified diff, with their numbers.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    /// The function or section that git found above it.
    pub heading: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiffLine {
    pub sign: Sign,
    /// Its number in each version. In one that lacks it, that of the line that follows.
    pub old: u32,
    pub new: u32,
    pub text: Arc<str>,
    /// It ends the file, with no line break.
    pub is_unended: bool,
    pub(super) look: Look,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Same,
    Added,
    Removed,
}

impl Sign {
    pub fn mark(self) -> char {
        match self {
            Sign::Same => ' ',
            Sign::Added => '+',
            Sign::Removed => '-',
        }
    }
}

impl DiffLine {
    pub fn new(sign: Sign, old: u32, new: u32, text: &str) -> DiffLine {
        DiffLine { sign, old, new, text: text.into(), is_unended: false, look: Look::default() }
    }

    /// The number that the line after it has in the old file.
    pub fn next_old(&self) -> u32 {
        self.old + u32::from(self.sign != Sign::Added)
    }

    pub fn next_new(&self) -> u32 {
        self.new + u32::from(self.sign != Sign::Removed)
    }
}

/// What has to be shown of a changed line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// How many bytes at its start and at its end are as in the line on the other side.
    pub(super) same_start: usize,
    pub(super) same_end: usize,
    /// The change has lines that end in a carriage return, and others that do not.
    pub(super) shows_line_end: bool,
    /// A line on the other side differs from it only in its blanks.
    pub(super) shows_blanks: bool,
    /// The line on the other side has plain letters where this has others, which may look alike.
    pub(super) shows_letters: bool,
}
