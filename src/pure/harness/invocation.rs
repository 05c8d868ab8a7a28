//! A command line with its variables, which a keeper completes and runs.

use serde::{Deserialize, Serialize};

use crate::pure::sandbox::Confinement;

/// An argument. Those that name files are completed on the machine where the CLI runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Word(String),
    /// The path of a temporary file with this name and content.
    File(String, String),
    /// This path under the home directory.
    Home(String),
    /// The bgsup that is there.
    Itself,
    /// The words that put the command in a sandbox. A keeper that is too old to know them runs nothing.
    Sandbox(Confinement),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub args: Vec<Arg>,
    /// Variables to set, or with `None` to remove.
    pub env: Vec<(String, Option<String>)>,
}

impl Invocation {
    pub fn of<T: ToString>(words: impl IntoIterator<Item = T>) -> Invocation {
        let mut invocation = Invocation::default();
        invocation.add(words);
        invocation
    }

    pub(super) fn add<T: ToString>(&mut self, words: impl IntoIterator<Item = T>) {
        self.args.extend(words.into_iter().map(|word| Arg::Word(word.to_string())));
    }

    pub(super) fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add([flag.to_owned(), value.to_string()]);
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.into(), Some(value.to_string())));
    }
}
