//! What has become of the lines that a comment was about.

use serde::{Deserialize, Serialize};

use super::hunk;
use super::line::{DiffLine, Hunk, Sign};
use super::{Changes, FileChange};
use crate::pure::domain::{Comment, LineRange};

/// A comment that went back with a rejection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierComment {
    /// With the place that its lines have now.
    pub comment: Comment,
    pub fate: Fate,
}

/// Ordered from what looks least heeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    Unchanged,
    AddedBeside,
    Changed,
}

impl EarlierComment {
    /// Follows a comment through the changes since its review. `before` is its file where those begin.
    pub fn follow(comment: &Comment, before: &str, since: &Changes) -> EarlierComment {
        let mut comment = comment.clone();
        let was_it = |file: &&FileChange| *file.renamed_from.as_ref().unwrap_or(&file.path) == comment.place.path;
        let file = since.files.iter().find(was_it);
        let mut fate = if file.is_some() { Fate::Changed } else { Fate::Unchanged };

        if let Some(lines) = comment.place.lines {
            let lines = find_quote(before, &comment.place.quote, lines).unwrap_or(lines);
            let hunks = file.map(FileChange::hunks).unwrap_or_default();
            let restored = hunk::find_restored(&hunks, &comment.place.quote);
            if restored.is_none() && !file.is_some_and(|file| file.is_binary) {
                fate = fate_of(&hunks, lines);
            }
            comment.place.lines = Some(restored.unwrap_or_else(|| hunk::follow(&hunks, lines)));
        }
        if let Some(file) = file {
            comment.place.path.clone_from(&file.path);
        }
        EarlierComment { comment, fate }
    }

    /// The comment, at its very lines if the file has them. They may have been written after the changes began.
    pub fn settled_in(self, file: &str) -> Comment {
        let EarlierComment { mut comment, fate } = self;
        if let Some(lines) = comment.place.lines
            && (fate != Fate::Changed || file.matches(&comment.place.quote).count() == 1)
        {
            comment.place.lines = find_quote(file, &comment.place.quote, lines).or(Some(lines));
        }
        comment
    }

    /// Whether a file still has the very lines that a comment quotes.
    pub fn still_applies(comment: &Comment, file: &str) -> bool {
        comment.place.lines.is_some_and(|lines| find_quote(file, &comment.place.quote, lines).is_some())
    }

    pub fn describe_fate(&self) -> &'static str {
        match (self.comment.place.lines, self.fate) {
            (Some(_), Fate::Changed) => "its lines changed",
            (Some(_), Fate::AddedBeside) => "lines were added beside it",
            (Some(_), Fate::Unchanged) => "its lines did not change",
            (None, Fate::Unchanged) => "the file did not change",
            (None, _) => "the file changed",
        }
    }
}

/// What the hunks do to these lines of the old version.
pub fn fate_of(hunks: &[Hunk], LineRange { first, last }: LineRange) -> Fate {
    let runs =
        hunks.iter().flat_map(|hunk| hunk.lines.chunk_by(|a, b| (a.sign == Sign::Same) == (b.sign == Sign::Same)));
    let effect = |run: &[DiffLine]| {
        let mut removed = run.iter().filter(|line| line.sign == Sign::Removed);
        if removed.any(|line| (first..=last).contains(&line.old)) {
            return Fate::Changed;
        }
        match run[0] {
            DiffLine { sign: Sign::Added, old, .. } if (first + 1..=last).contains(&old) => Fate::Changed,
            DiffLine { sign: Sign::Added, old, .. } if old == first || old == last + 1 => Fate::AddedBeside,
            _ => Fate::Unchanged,
        }
    };
    runs.map(effect).max().unwrap_or(Fate::Unchanged)
}

/// Where the quoted lines stand, nearest to where they stood. The target may have moved them since.
fn find_quote(file: &str, quote: &str, was: LineRange) -> Option<LineRange> {
    let lines: Vec<_> = file.lines().collect();
    let quoted: Vec<_> = quote.lines().collect();
    let starts = lines.windows(quoted.len().max(1)).zip(1_u32..).filter(|(window, _)| *window == quoted);
    let first = starts.map(|(_, number)| number).min_by_key(|number| number.abs_diff(was.first))?;
    Some(LineRange { first, last: first + (was.last - was.first) })
}
