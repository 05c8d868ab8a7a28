//! What the runs of the checks show, beyond whether the work passes them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::pure::domain::name::CommitId;
use crate::pure::text;

/// How a command failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// Such as `exit status 1`.
    pub status: String,
    /// The failing tests, as far as the output names them.
    pub tests: Vec<String>,
    /// The file that has all of its output.
    pub log: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// `None` where that was not looked at.
    pub sides: Option<Sides>,
    pub flaky: Vec<Flake>,
    /// The target's tests on the new code.
    pub old_tests: Option<Trial>,
    /// The new tests on the old code.
    pub new_tests: Option<Trial>,
    pub hunks: Hunks,
    /// The runs that are to follow while the review waits.
    pub next: Option<Pending>,
    /// How long the checks took on the work.
    pub run_millis: i64,
    pub comparisons: Vec<Comparison>,
}

/// A run of one attempt's code with another's new tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The other's work.
    pub commit: CommitId,
    /// `None` if the run showed nothing.
    pub trial: Option<Trial>,
}

/// What a change touches. Docs are on no side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sides {
    pub code: bool,
    /// Tests, their data, their runner's settings, or a script that a check runs.
    pub tests: bool,
    /// It adds or rewrites a test, and does not only remove one or set the runner up.
    pub writes_tests: bool,
    /// How many fewer tests it leaves to run, by their declarations.
    #[serde(default)]
    pub dropped_tests: usize,
}

/// A check that gave both results on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flake {
    pub command: String,
    pub tests: Vec<String>,
}

/// A run on the code of one version with the tests of the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    Pass,
    Fail {
        /// The checks that failed, and the tests that they named.
        commands: Vec<String>,
        tests: Vec<String>,
        /// Nothing failed but for a function, a module or the like that was not there.
        lacks_name: bool,
    },
}

/// The hunks of the code side, each of which is taken out in turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunks {
    pub total: usize,
    pub tried: usize,
    pub millis: i64,
    /// Those without which every check still passes.
    pub untested: Vec<Untested>,
}

/// Lines of the new version. Removed lines count as the one that follows them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Untested {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pending {
    NewTests,
    Hunks,
}

/// What one of the later runs has added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStep {
    NewTests(Option<Trial>),
    Counted(usize),
    Hunk { untested: Option<Untested>, millis: i64 },
    Compared(Comparison),
    Done,
}

impl Failure {
    /// Whether it shows nothing that `known` did not. Without names, only the exit statuses can be compared.
    pub fn is_within(&self, known: &Failure) -> bool {
        if self.tests.is_empty() {
            known.tests.is_empty() && self.status == known.status
        } else {
            self.tests_beyond(known).is_empty()
        }
    }

    pub fn tests_beyond(&self, known: &Failure) -> Vec<String> {
        let known: HashSet<_> = known.tests.iter().collect();
        self.tests.iter().filter(|test| !known.contains(test)).cloned().collect()
    }
}

impl Proof {
    /// Whether the work passes only with its own changes to the tests.
    pub fn rests_on_own_tests(&self) -> bool {
        matches!(self.old_tests, Some(Trial::Fail { .. }))
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(Trial::Fail { commands, tests, .. }) = &self.old_tests {
            let failing = if tests.is_empty() { quoted(commands) } else { text::a_few_of(tests) };
            warnings.push(format!(
                "It passes only with its own changes to the tests or their runner. Without those it fails: {failing}"
            ));
        }
        if let Some(Sides { dropped_tests: count @ 1.., .. }) = self.sides {
            warnings.push(format!("The work removes or skips {}", text::count(count, "test")));
        }
        warnings.extend(self.flaky.iter().map(ToString::to_string));
        warnings
    }

    pub fn take(&mut self, step: &ProofStep) {
        match step {
            ProofStep::NewTests(trial) => {
                self.new_tests = trial.clone();
                self.next = Some(Pending::Hunks);
            }
            ProofStep::Counted(total) => self.hunks.total = *total,
            ProofStep::Hunk { untested, millis } => {
                self.hunks.tried += 1;
                self.hunks.millis += millis;
                self.hunks.untested.extend(untested.clone());
                self.hunks.untested.sort();
            }
            ProofStep::Compared(comparison) => self.comparisons.push(comparison.clone()),
            ProofStep::Done => self.next = None,
        }
    }
}

impl std::fmt::Display for Flake {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let command = quoted([&self.command]);
        if self.tests.is_empty() {
            write!(f, "Flaky: {command} failed and then passed on the same files")
        } else {
            write!(f, "Flaky: {} failed and then passed on the same files, in {command}", text::a_few_of(&self.tests))
        }
    }
}

impl std::fmt::Display for Untested {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Untested { path, line, end_line } = self;
        if line == end_line { write!(f, "{path}:{line}") } else { write!(f, "{path}:{line}-{end_line}") }
    }
}

/// Commands, as a sentence names them.
pub fn quoted<'a>(commands: impl IntoIterator<Item = &'a String>) -> String {
    text::list(commands.into_iter().map(|command| format!("`{}`", text::one_line(command, 80))))
}
