//! What is worked out about a file once it is open: its whole text, its changed words and its syntax colours.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use imara_diff::{Algorithm, Diff, InternedInput};
use regex::Regex;

use super::{Mark, syntax};
use crate::clients::tui::widgets::theme::CHANGED;
use crate::pure::view::{DiffLine, FileChange, FileSide, Sign};

/// Lines with more words than this between them are not compared.
const MOST_WORDS: usize = 4000;
/// The colours of this many lines are shown before the rest are known.
const FIRST_COLOURED: usize = 1000;

#[derive(Clone)]
pub struct Detail {
    old: Option<FileSide>,
    new: Option<FileSide>,
    /// The new version.
    pub lines: Arc<[String]>,
    /// By a line's numbers in the old and the new version, which no two changed lines share.
    words: Arc<HashMap<(u32, u32), Vec<Mark>>>,
    /// For the lines of the new version, as far as they are known.
    colours: Vec<Arc<[Mark]>>,
    pub is_whole: bool,
}

/// A word of a changed line.
struct Word<'a> {
    line: &'a DiffLine,
    bytes: Range<usize>,
}

impl Detail {
    pub fn new(file: &FileChange, new_text: &str) -> Detail {
        let mut words = HashMap::new();
        for hunk in file.hunks() {
            for run in hunk.lines.split(|line| line.sign == Sign::Same) {
                let (removed, added) = run.split_at(run.iter().take_while(|line| line.sign == Sign::Removed).count());
                words.extend(changed_words(removed, added));
            }
        }
        let lines = new_text.split_terminator('\n').map(String::from).collect();
        Detail {
            old: file.old.clone(),
            new: file.new.clone(),
            lines,
            words: words.into(),
            colours: Vec::new(),
            is_whole: false,
        }
    }

    /// Itself with more and more of its colours, which take long in a long file. `goes_on` can end that early.
    pub fn colour(mut self, path: &str, mut goes_on: impl FnMut() -> bool, mut show: impl FnMut(Detail)) {
        let lines = self.lines.clone();
        let mut shown = 0;
        for marks in syntax::colours(path, &lines) {
            if !goes_on() {
                return;
            }
            self.colours.push(marks.into());
            if self.colours.len() > 4 * shown + FIRST_COLOURED {
                shown = self.colours.len();
                show(self.clone());
            }
        }
        show(Detail { is_whole: true, ..self });
    }

    pub fn is_of(&self, file: &FileChange) -> bool {
        self.old == file.old && self.new == file.new
    }

    /// A removed line has no syntax colours, so that it stands out as gone.
    pub fn marks(&self, line: &DiffLine) -> Vec<Mark> {
        let colours =
            if line.sign == Sign::Removed { None } else { self.colours.get((line.new as usize).wrapping_sub(1)) };
        let words = if line.sign == Sign::Same { None } else { self.words.get(&(line.old, line.new)) };
        colours.into_iter().flat_map(|marks| marks.iter()).chain(words.into_iter().flatten()).cloned().collect()
    }
}

/// Where lines and those that replace them differ. A line that is mostly new has no marks, which would only be noise.
fn changed_words(removed: &[DiffLine], added: &[DiffLine]) -> HashMap<(u32, u32), Vec<Mark>> {
    let mut marks = HashMap::<_, Vec<Mark>>::new();
    if removed.is_empty() || added.is_empty() {
        return marks;
    }
    let old = words(removed);
    let new = words(added);
    if old.len() + new.len() > MOST_WORDS {
        return marks;
    }

    let mut input = InternedInput::default();
    input.update_before(texts(&old).into_iter());
    input.update_after(texts(&new).into_iter());
    let range = |words: Range<u32>| words.start as usize..words.end as usize;
    for hunk in Diff::compute(Algorithm::MyersMinimal, &input).hunks() {
        for Word { line, bytes } in old[range(hunk.before)].iter().chain(&new[range(hunk.after)]) {
            let of_line = marks.entry((line.old, line.new)).or_default();
            match of_line.last_mut() {
                Some(last) if line.text[last.bytes.end..bytes.start].trim().is_empty() => last.bytes.end = bytes.end,
                _ => of_line.push(Mark { bytes: bytes.clone(), style: CHANGED }),
            }
        }
    }

    for line in removed.iter().chain(added) {
        let letters = |text: &str| text.chars().filter(|letter| !letter.is_whitespace()).count();
        let of_line = marks.get(&(line.old, line.new)).into_iter().flatten();
        let changed: usize = of_line.map(|mark| letters(&line.text[mark.bytes.clone()])).sum();
        if changed * 4 > letters(&line.text) * 3 {
            marks.remove(&(line.old, line.new));
        }
    }
    marks
}

fn words(lines: &[DiffLine]) -> Vec<Word<'_>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[ \t]+|.").expect("the pattern is valid"));
    let words =
        lines.iter().flat_map(|line| WORD.find_iter(&line.text).map(move |word| Word { line, bytes: word.range() }));
    words.take(MOST_WORDS + 1).collect()
}

fn texts<'a>(words: &[Word<'a>]) -> Vec<&'a str> {
    words.iter().map(|word| &word.line.text[word.bytes.clone()]).collect()
}

#[test]
fn only_the_words_that_differ_are_marked_and_none_in_a_line_that_is_mostly_new() {
    let patch = "@@ -1,2 +1,2 @@\n-let total = sum(a, b);\n-old thing\n+let total = add_up(a, b, c);\n+quite another\n";
    let file = FileChange { patch: patch.into(), ..FileChange::default() };
    let detail = Detail::new(&file, "");
    let marked =
        |line: &DiffLine| detail.marks(line).into_iter().map(|mark| line.text[mark.bytes].to_owned()).collect();
    let marked: Vec<Vec<String>> = file.hunks()[0].lines.iter().map(marked).collect();
    assert_eq!(marked, [vec!["sum"], vec![], vec!["add_up", ", c"], vec![]]);
}
