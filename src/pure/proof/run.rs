//! One run of the checks on one tree, and what it shows beside another.

use super::output::{self, FailedTest};
use crate::pure::domain::{Failure, Finding, FindingKind, Flake, Trial};
use crate::pure::text;

/// How many failing tests have their messages shown.
const MOST_MESSAGES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The lock file's usual command, where that stood in for a `setup`.
    pub default_setup: Option<String>,
    /// The `setup` that it needed, if that failed. No check has run then.
    pub failed_setup: Option<Outcome>,
    pub checks: Vec<Outcome>,
    pub millis: i64,
}

/// What came of one command.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub command: String,
    pub failure: Option<Failure>,
    pub has_timed_out: bool,
    tests: Vec<FailedTest>,
    /// The end of its output, and where they lie before that, the lines that first tell of an error.
    tail: String,
    first_error: String,
    lacks_name: bool,
    finds_no_tests: bool,
}

impl Outcome {
    pub fn passed(command: &str, output: &str) -> Outcome {
        Outcome { command: command.into(), tail: text::last_lines(output, 3), ..Outcome::default() }
    }

    pub fn failed(command: &str, status: String, output: &str, log: Option<String>) -> Outcome {
        let output = text::clean(output);
        let tests = output::failed_tests(&output);
        let messages: Vec<_> = tests.iter().map(|test| &test.message).filter(|message| !message.is_empty()).collect();
        let lacks_name = if messages.is_empty() {
            output::lacks_name(&output)
        } else {
            messages.iter().all(|message| output::lacks_name(message))
        };
        let tail = text::last_lines(&output, 20);
        Outcome {
            command: command.into(),
            failure: Some(Failure { status, tests: tests.iter().map(|test| test.name.clone()).collect(), log }),
            has_timed_out: false,
            first_error: output::first_error(&output).filter(|lines| !tail.contains(lines)).unwrap_or_default(),
            tail,
            lacks_name,
            finds_no_tests: tests.is_empty() && output::finds_no_tests(&output),
            tests,
        }
    }

    /// Whether it fails, and in no way that `known` does not.
    pub fn fails_as(&self, known: Option<&Failure>) -> bool {
        self.failure.as_ref().zip(known).is_some_and(|(own, known)| own.is_within(known))
    }

    /// A failure leads with its tests. Those that fail on the `target` too, as `known` has them, are not held against it.
    pub fn finding(&self, kind: FindingKind, known: Option<&Failure>, target: &str) -> Finding {
        let finding = |ok, detail: String| Finding {
            failure: self.failure.clone(),
            ..Finding::new(kind, &self.command, ok, detail.trim_end())
        };
        let Some(failure @ Failure { status, tests, .. }) = &self.failure else {
            return finding(Some(true), format!("exit status 0\n{}", self.tail));
        };
        if self.fails_as(known) {
            let likeness = if tests.is_empty() {
                format!("fails on {target} too ({status}); it names no test, so the work may have added a failure")
            } else {
                format!("fails just as on {target}: {}", text::a_few_of(tests))
            };
            return finding(None, format!("{likeness}\n{}", self.explanation(tests)));
        }

        // An installer gives the cause first, and ends with its manual.
        if kind == FindingKind::Setup && !self.first_error.is_empty() {
            return finding(Some(false), format!("{status}\n{}", self.first_error));
        }

        let own = known.map_or_else(|| tests.clone(), |known| failure.tests_beyond(known));
        let names = match own.len() {
            0 => return finding(Some(false), format!("{status}\n{}", self.explanation(&[]))),
            1 => format!("{} fails", own[0]),
            count => format!("{count} tests fail: {}", text::a_few_of(&own)),
        };
        let others = match tests.len() - own.len() {
            0 => String::new(),
            count => format!(", beside {count} that {target} fails too"),
        };
        finding(Some(false), format!("{names}{others} ({status})\n{}", self.explanation(&own)))
    }

    /// The messages of these tests, or where the runner gave none, the telling parts of the output.
    fn explanation(&self, names: &[String]) -> String {
        let told = self.tests.iter().filter(|test| !test.message.is_empty() && names.contains(&test.name));
        let lines: Vec<_> = told.take(MOST_MESSAGES).map(|test| format!("{}: {}", test.name, test.message)).collect();
        match (lines.is_empty(), self.first_error.is_empty()) {
            (false, _) => lines.join("\n"),
            (true, false) => format!("{}\n…\n{}", self.first_error, self.tail),
            (true, true) => self.tail.clone(),
        }
    }

    /// Whether it failed only since there were no tests, or since it is about one of these files, which were not there.
    fn lacks_tests(&self, absent: &[String]) -> bool {
        let words: Vec<_> = self.command.split(|c: char| c.is_whitespace() || "'\":;".contains(c)).collect();
        let stem = |path: &str| path.rsplit_once('.').map_or(path, |(stem, _)| stem).to_owned();
        let is_named = |path: &&String| {
            let module = stem(path).replace('/', ".");
            let names_module = path.contains('/') && words.iter().any(|word| word.starts_with(&module));
            let names_file = words.iter().any(|word| word.trim_start_matches("./") == *path);
            names_module || names_file || (self.tests.is_empty() && self.tail.contains(*path))
        };
        let named: Vec<_> = absent.iter().filter(is_named).filter_map(|path| path.rsplit('/').next()).collect();
        let is_of_named = |test: &FailedTest| named.iter().any(|file| test.name.contains(&stem(file)));
        self.finds_no_tests || (!named.is_empty() && self.tests.iter().all(is_of_named))
    }
}

impl Run {
    pub fn failing(&self) -> impl Iterator<Item = &Outcome> {
        self.checks.iter().filter(|outcome| outcome.failure.is_some())
    }

    pub fn passes(&self) -> bool {
        self.failed_setup.is_none() && self.failing().next().is_none()
    }

    pub fn failure_of(&self, command: &str) -> Option<&Failure> {
        self.checks.iter().find(|outcome| outcome.command == command)?.failure.as_ref()
    }

    /// The `setup` or the first check that failed in another run, and passes in this one.
    pub fn mended_since<'a>(&self, other: &'a Run) -> Option<&'a Outcome> {
        let is_mended = |outcome: &&Outcome| self.failed_setup.is_none() && self.failure_of(&outcome.command).is_none();
        other.failed_setup.iter().chain(other.failing()).find(is_mended)
    }

    /// What failed in an earlier run on the same tree, and does not now.
    pub fn flakes_since(&self, earlier: &Run) -> Vec<Flake> {
        let flake = |now: &Outcome| {
            let before = earlier.failure_of(&now.command)?;
            let tests = match &now.failure {
                None => before.tests.clone(),
                Some(now) if now.tests.is_empty() => return None,
                Some(now) => Some(before.tests_beyond(now)).filter(|tests| !tests.is_empty())?,
            };
            Some(Flake { command: now.command.clone(), tests })
        };
        self.checks.iter().filter_map(flake).collect()
    }

    /// As a run on the code of one version with the tests of the other. `None` if it shows nothing either way.
    ///
    /// `usual` is the run on that code with its own tests, and `absent` has the test files that this one lacked.
    pub fn as_trial(&self, usual: &Run, absent: &[String]) -> Option<Trial> {
        let is_telling =
            |outcome: &&Outcome| !outcome.fails_as(usual.failure_of(&outcome.command)) && !outcome.lacks_tests(absent);
        let telling: Vec<_> = self.failing().filter(is_telling).collect();
        if telling.is_empty() {
            return self.passes().then_some(Trial::Pass);
        }

        let own_tests = |outcome: &&Outcome| match (&outcome.failure, usual.failure_of(&outcome.command)) {
            (Some(failure), Some(known)) => failure.tests_beyond(known),
            _ => outcome.tests.iter().map(|test| test.name.clone()).collect(),
        };
        Some(Trial::Fail {
            commands: telling.iter().map(|outcome| outcome.command.clone()).collect(),
            tests: telling.iter().flat_map(own_tests).collect(),
            lacks_name: telling.iter().all(|outcome| outcome.lacks_name),
        })
    }
}

#[test]
fn the_old_tests_fail_only_where_there_were_some_to_fail() {
    let absent = ["tests/test_new.py".into(), "unittest.py".into()];
    for (command, output, fails) in [
        ("pytest", "FAILED tests/test_old.py::test_total - assert 1 == 2", true),
        ("python -m unittest", "anything", true),
        ("pytest tests/test_new.py tests", "FAILED tests/test_old.py::test_total", true),
        ("pytest ./tests/test_new.py::test_tax", "ERROR: file not found", false),
        ("python -m unittest tests.test_new", "ERROR: test_new (unittest.loader._FailedTest.test_new)", false),
        ("make test", "python: can't open file 'tests/test_new.py'", false),
        ("pytest -k tax", "3 deselected in 0.01s", false),
    ] {
        let run =
            Run { checks: vec![Outcome::failed(command, "exit status 1".into(), output, None)], ..Run::default() };
        assert_eq!(run.as_trial(&Run::default(), &absent).is_some(), fails, "{command}");
    }
}
