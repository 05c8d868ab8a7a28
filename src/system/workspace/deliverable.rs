//! Looks for a deliverable in a directory, and never outside it.

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

/// How many files of a folder or glob are listed, and how many entries are searched for them.
const MOST_MATCHES: usize = 200;
const MOST_ENTRIES: usize = 200_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Presence {
    /// The path or pattern from the top of the directory, and files that it stands for.
    Found(String, Vec<String>),
    Missing(String),
    Outside,
}

impl Presence {
    pub fn files(self) -> Vec<String> {
        if let Presence::Found(_, files) = self { files } else { Vec::new() }
    }
}

pub fn probe(dir: &Path, claim: &str) -> Presence {
    let Ok(top) = dir.canonicalize() else { return Presence::Missing(claim.into()) };
    let Some(path) = inside(&top, dir, claim) else { return Presence::Outside };
    let name = path.to_string_lossy().into_owned();
    let files = |start: &Path, wanted: &dyn Fn(&Path) -> bool| {
        let all = walk(start).take(MOST_ENTRIES).filter_map(|file| Some(file.strip_prefix(&top).ok()?.to_owned()));
        all.filter(|file| wanted(file))
            .take(MOST_MATCHES)
            .map(|file| file.to_string_lossy().into_owned())
            .collect::<Vec<_>>()
    };

    // The part of the path that exists: all of it for a file or folder, the fixed start of a glob.
    let Some((start, real)) =
        top.join(&path).ancestors().find_map(|start| Some((start.to_owned(), start.canonicalize().ok()?)))
    else {
        return Presence::Missing(name);
    };
    if !real.starts_with(&top) {
        Presence::Outside
    } else if start == top.join(&path) {
        Presence::Found(name.clone(), if real.is_dir() { files(&start, &|_| true) } else { vec![name] })
    } else if name.contains(['*', '?', '[', '{'])
        && let Some(glob) = matcher(&name)
    {
        let files = files(&start, &|file| file.ancestors().any(|path| glob.is_match(path)));
        if files.is_empty() { Presence::Missing(name) } else { Presence::Found(name, files) }
    } else if let Some(file) = without_lines(&name) {
        probe(dir, file)
    } else {
        Presence::Missing(name)
    }
}

/// The file that a name such as `src/main.rs:12` is of.
fn without_lines(name: &str) -> Option<&str> {
    let (file, lines) = name.rsplit_once(':')?;
    let are_lines = !lines.is_empty() && lines.chars().all(|c| c.is_ascii_digit() || c == '-');
    (are_lines && !file.contains(':')).then_some(file)
}

/// The claim as a path from the top, unless its words alone lead out.
fn inside(top: &Path, dir: &Path, claim: &str) -> Option<PathBuf> {
    let claim = Path::new(claim);
    let mut path = PathBuf::new();
    for part in claim.strip_prefix(top).or_else(|_| claim.strip_prefix(dir)).unwrap_or(claim).components() {
        match part {
            Component::Normal(name) if name != "~" => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}

/// A set, even of one, matches plain names without compiling a regular expression.
fn matcher(pattern: &str) -> Option<GlobSet> {
    GlobSet::new([GlobBuilder::new(pattern).literal_separator(true).build().ok()?]).ok()
}

/// A test of whether a file is the path, is in the folder, or matches the glob.
pub fn covering(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/').to_owned();
    let glob = matcher(&pattern);
    move |file| {
        Path::new(file)
            .ancestors()
            .any(|path| path == Path::new(&pattern) || glob.as_ref().is_some_and(|glob| glob.is_match(path)))
    }
}

/// A test of whether these patterns cover a file. The last that does decides, and one that begins with `!` says no.
/// A list that begins with such an exception starts from all files.
pub fn matching(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let by_default = patterns.first().is_some_and(|pattern| pattern.starts_with('!'));
    let ruling = ruling(patterns);
    move |file| ruling(file).unwrap_or(by_default)
}

/// The same, with `None` for a file that no pattern speaks of.
pub fn ruling(patterns: &[String]) -> impl Fn(&str) -> Option<bool> + use<> {
    let rule = |pattern: &String| match pattern.strip_prefix('!') {
        Some(exception) => (covering(exception), false),
        None => (covering(pattern), true),
    };
    let rules: Vec<_> = patterns.iter().map(rule).collect();
    move |file| rules.iter().rfind(|(covers, _)| covers(file)).map(|(_, says_yes)| *says_yes)
}

/// A test of whether a file is one of the deliverables that were found, or lies in one.
pub fn among(found: &[Presence]) -> impl Fn(&str) -> bool + use<> {
    let test = |presence: &Presence| if let Presence::Found(path, _) = presence { Some(covering(path)) } else { None };
    let tests: Vec<_> = found.iter().filter_map(test).collect();
    move |file| tests.iter().any(|covers| covers(file))
}

/// Whether an entry that was not found is a sentence or an address, and so never was a path. A sentence may
/// end in the name of a file that changed.
pub fn is_prose(claim: &str, has_changed: &dyn Fn(&str) -> bool) -> bool {
    let words = claim.split_whitespace().count();
    let has_extension = claim
        .rsplit_once('.')
        .is_some_and(|(_, end)| (1..=8).contains(&end.len()) && end.chars().all(|c| c.is_ascii_alphanumeric()));
    let names_change = || claim.split_whitespace().next_back().is_some_and(|name| has_changed(&format!("**/{name}")));
    let is_address = claim.contains("://") || claim.starts_with('#');
    let is_sentence = || words > 1 && (!has_extension || names_change());
    is_address || is_sentence()
}

pub fn is_markdown(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md") || extension.eq_ignore_ascii_case("markdown"))
}

/// The start of a regular file that really lies in `dir`.
pub fn read(dir: &Path, path: &str) -> Option<String> {
    let real = dir.join(path).canonicalize().ok()?;
    if !real.is_file() || !real.starts_with(dir.canonicalize().ok()?) {
        return None;
    }

    let mut bytes = Vec::new();
    fs::File::open(real).ok()?.take(8 << 20).read_to_end(&mut bytes).ok()?;
    Some(crate::pure::text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))
}

/// Every file under a folder, without following links or entering `.git`.
pub fn walk(start: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries =
        walkdir::WalkDir::new(start).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != ".git");
    entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}
