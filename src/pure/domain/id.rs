//! The names of tasks (`t7`), asks (`a12`), mail (`m3`) and a task's comments (`c2`).

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub struct Id<const LETTER: char>(pub u32);

pub type TaskId = Id<'t'>;
pub type AskId = Id<'a'>;
pub type MailId = Id<'m'>;
pub type CommentId = Id<'c'>;

impl<const LETTER: char> Id<LETTER> {
    pub fn new(number: u32) -> Self {
        Id(number)
    }

    /// Its place in a list that begins with number 1. Number 0 is in no list.
    pub(super) fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

impl<const LETTER: char> fmt::Display for Id<LETTER> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{LETTER}{}", self.0))
    }
}

impl<const LETTER: char> FromStr for Id<LETTER> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix([LETTER, LETTER.to_ascii_uppercase()]).unwrap_or(text);
        digits.parse().map(Id).map_err(|_| format!("expected an id such as {LETTER}1"))
    }
}

impl<const LETTER: char> From<Id<LETTER>> for String {
    fn from(id: Id<LETTER>) -> String {
        id.to_string()
    }
}

/// By hand, since nearly every event has an id and this allocates nothing.
impl<'de, const LETTER: char> Deserialize<'de> for Id<LETTER> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Id(0))
    }
}

impl<const LETTER: char> de::Visitor<'_> for Id<LETTER> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an id such as {LETTER}1")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        text.parse().map_err(E::custom)
    }
}
