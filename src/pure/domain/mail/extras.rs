//! What the human's own typing means beyond its words. No other text is ever read for these.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::pure::limits;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extras {
    /// It runs only if the CLI knows it.
    pub command: Option<SlashCommand>,
    /// What follows each `@`. Those that name a path in the task's directory are read when the turn starts.
    pub mentions: Vec<String>,
    /// Copies, in the project's state.
    pub attachments: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    pub name: String,
    pub arguments: String,
}

impl SlashCommand {
    /// As the CLI is to get it, with `inert` for each `@` that it would take for a file. Those that are inside the
    /// task's directory go with the prompt.
    pub fn line(&self, inert: &str) -> String {
        let mut line = format!("/{} ", self.name);
        for letter in self.arguments.chars() {
            if letter == '@' && !line.ends_with(|before: char| before.is_ascii_alphanumeric()) {
                line += inert;
            } else {
                line.push(letter);
            }
        }
        line.trim_end().into()
    }
}

impl Extras {
    pub fn of_typed(text: &str) -> Extras {
        static COMMAND: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)^\s*/(\w[\w:.-]*)(?:\s+(.*))?$").expect("valid"));
        static MENTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?:^|[\s(])@(?:"([^"\n]+)"|((?:\\ |\S)+))"#).expect("valid"));

        let command = COMMAND.captures(text).map(|found| SlashCommand {
            name: found[1].into(),
            arguments: found.get(2).map_or("", |arguments| arguments.as_str().trim_end()).into(),
        });
        let mentions = MENTION.captures_iter(text).map(|found| found.extract::<1>().1[0].replace("\\ ", " "));
        Extras { command, mentions: mentions.take(limits::MENTIONS).collect(), attachments: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Extras::default()
    }
}

#[test]
fn only_a_leading_slash_is_a_command_and_only_a_word_that_starts_with_an_at_is_a_mention() {
    let cases = [
        ("/review", Some(("review", "")), &[][..]),
        (" /team:fix #12\nand @a.rs\n", Some(("team:fix", "#12\nand @a.rs")), &["a.rs"]),
        ("/usr/bin/env is missing", None, &[]),
        ("Run /review, and mail a@example.com", None, &[]),
        ("Compare @\"my notes.md\" (@b\\ c.md) to @src/", None, &["my notes.md", "b c.md)", "src/"]),
        ("@ alone", None, &[]),
    ];
    for (text, command, mentions) in cases {
        let extras = Extras::of_typed(text);
        assert_eq!(extras.command.as_ref().map(|found| (&*found.name, &*found.arguments)), command, "{text}");
        assert_eq!(extras.mentions, mentions, "{text}");
    }
}
