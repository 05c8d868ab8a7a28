//! The order in which a change is best read.

use std::collections::{HashMap, HashSet};

use super::FileChange;
use crate::pure::domain::{Concern, Task};
use crate::pure::proof::{Classifier, Side};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Warning,
    Untested,
    Code,
    Tests,
    Docs,
    Generated,
}

/// The files that a warning is about, then those with untested lines, then the rest. A test follows its code.
pub fn put_in_reading_order(files: &mut [FileChange], task: &Task) {
    let warnings = task.warnings();
    let paths = warnings.iter().flat_map(|warning| match &warning.about {
        Concern::Files(paths) => &paths[..],
        Concern::Overtaken => &[],
    });
    let warned: HashSet<_> = paths.collect();
    let proof = task.evidence().map(|evidence| &evidence.proof);
    let untested: HashSet<_> = proof.iter().flat_map(|proof| &proof.hunks.untested).map(|hunk| &hunk.path).collect();
    let rests_on_own_tests = proof.is_some_and(|proof| proof.rests_on_own_tests());
    let classifier = Classifier::default();

    sort(files, |file| match classifier.side(&file.path) {
        _ if warned.contains(&file.path) => Need::Warning,
        Side::Runner if rests_on_own_tests => Need::Warning,
        Side::Tests if rests_on_own_tests && file.old.is_some() => Need::Warning,
        _ if file.is_generated => Need::Generated,
        _ if untested.contains(&file.path) => Need::Untested,
        Side::Code | Side::Runner => Need::Code,
        Side::Tests => Need::Tests,
        Side::Docs => Need::Docs,
    });
}

fn sort(files: &mut [FileChange], need_of: impl Fn(&FileChange) -> Need) {
    let code = files.iter().map(|file| (need_of(file), &file.path)).filter(|(need, _)| *need <= Need::Code);
    let code: HashMap<_, _> = code.rev().map(|(need, path)| (subject(path), (need, path.clone()))).collect();
    files.sort_by_cached_key(|file| {
        let need = need_of(file);
        let its_code = code.get(&subject(&file.path)).filter(|_| need == Need::Tests);
        (its_code.cloned().unwrap_or_else(|| (need, file.path.clone())), need)
    });
}

/// What a file's name has in common with that of its tests.
fn subject(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default().to_lowercase();
    let stem = ["tests", "test", "spec"].iter().fold(&*stem, |stem, mark| stem.trim_end_matches(mark));
    stem.trim_start_matches("test_").trim_end_matches(['_', '-']).into()
}

#[test]
fn what_needs_reading_comes_first_and_a_test_follows_its_code() {
    let expected = [
        ("z/ci.yml", Need::Warning),
        ("src/tax.py", Need::Untested),
        ("a/test_tax.py", Need::Tests),
        ("src/Cart.java", Need::Code),
        ("a/CartTest.java", Need::Tests),
        ("src/till.js", Need::Code),
        ("a/till.spec.js", Need::Tests),
        ("a/other_test.go", Need::Tests),
        ("README.md", Need::Docs),
        ("Cargo.lock", Need::Generated),
    ];
    let mut files = expected.map(|(path, _)| FileChange { path: path.into(), ..FileChange::default() });
    files.sort_by(|one, other| one.path.cmp(&other.path));
    sort(&mut files, |file| HashMap::from(expected)[&*file.path]);
    assert_eq!(files.map(|file| file.path), expected.map(|(path, _)| path));
}
