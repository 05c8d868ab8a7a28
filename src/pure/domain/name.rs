//! Names and object ids, each a type of its own so that one cannot be passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::id::TaskId;

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl From<String> for $name {
            fn from(text: String) -> $name {
                $name(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> $name {
                $name(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                self.0 == *text
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    /// As the settings spell it. What the human types stays a `String` until it has been looked up.
    AgentName;
    CommitId;
    TreeId;
    /// A local branch, without `refs/heads/`.
    BranchName;
}

impl CommitId {
    pub fn short(&self) -> &str {
        crate::pure::text::head(self, 10)
    }
}

impl BranchName {
    pub fn reference(&self) -> String {
        format!("refs/heads/{self}")
    }

    /// Fills in the `branch` setting for a task.
    pub fn from_template(template: &str, id: TaskId, title: &str, agent: &str) -> Result<BranchName, String> {
        let unknown = || format!("`{template}` may use only {{{{ slug }}}}, {{{{ id }}}} and {{{{ agent }}}}");
        let mut pieces = template.split("{{");
        let mut name = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (variable, rest) = piece.split_once("}}").ok_or_else(unknown)?;
            match variable.trim() {
                "slug" => name += &crate::pure::text::slug(title),
                "id" => name += &id.to_string(),
                "agent" => name += agent,
                _ => return Err(unknown()),
            }
            name += rest;
        }

        if name.contains(['{', '}']) {
            return Err(unknown());
        }
        if is_branch_name(&name) { Ok(name.into()) } else { Err(format!("git allows no branch to be called `{name}`")) }
    }
}

/// By the rules of `git check-ref-format --branch`.
fn is_branch_name(name: &str) -> bool {
    let is_bad_letter = |letter: char| letter.is_ascii_control() || " ~^:?*[\\".contains(letter);
    let is_bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let is_bad_whole = name.contains("..") || name.ends_with('.') || name.starts_with('-') || name == "HEAD";
    !(name.contains(is_bad_letter) || name.split('/').any(is_bad_part) || is_bad_whole)
}
