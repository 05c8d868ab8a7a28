//! Names and object ids, each a type of its own so that one cannot be passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use regex::{NoExpand, Regex};
use serde::{Deserialize, Serialize};

use super::TaskId;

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
        crate::text::head(self, 10)
    }
}

impl BranchName {
    pub fn reference(&self) -> String {
        format!("refs/heads/{self}")
    }

    /// Fills in the `branch` setting for a task.
    pub fn from_template(template: &str, id: TaskId, title: &str, agent: &str) -> Result<BranchName, String> {
        let mut name = template.to_owned();
        for (variable, value) in [("slug", crate::text::slug(title)), ("id", id.to_string()), ("agent", agent.into())] {
            let place = Regex::new(&format!(r"\{{\{{\s*{variable}\s*\}}\}}")).expect("valid");
            name = place.replace_all(&name, NoExpand(&value)).into();
        }
        if name.contains(['{', '}']) {
            return Err(format!("`{template}` may use only {{{{ slug }}}}, {{{{ id }}}} and {{{{ agent }}}}"));
        }
        // The rules of `git check-ref-format --branch`.
        let flaw = Regex::new(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|(^|/)(\.|/|$)|\.lock(/|$)|\.$|^-|^HEAD$").expect("valid");
        if flaw.is_match(&name) { Err(format!("git allows no branch to be called `{name}`")) } else { Ok(name.into()) }
    }
}
