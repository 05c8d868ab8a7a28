//! How a changed line has to be shown, so that it never reads the same as the line that it replaces.

use std::collections::HashSet;
use std::ops::Range;

use super::line::{DiffLine, Hunk, Look, Sign};
use crate::pure::text;

/// Of a longer line, what has not changed is only counted, but for some bytes around the change.
const LONG_LINE: usize = 4000;
const AROUND: usize = 200;
/// Of a longer change, the middle is only counted.
const LONG_CHANGE: usize = 100_000;

/// A part of a line, as it is shown.
#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(Range<usize>),
    /// So many bytes are left out.
    Gap(usize),
}

pub(super) fn work_out(hunks: &mut [Hunk]) {
    let ended = || hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| !line.is_unended);
    let has_cr = |line: &DiffLine| line.text.ends_with('\r');
    let has_mixed_ends = ended().any(has_cr) && !ended().all(has_cr);

    for run in hunks.iter_mut().flat_map(|hunk| hunk.lines.split_mut(|line| line.sign == Sign::Same)) {
        let (removed, added) = run.split_at_mut(run.iter().take_while(|line| line.sign == Sign::Removed).count());
        if !removed.is_empty() && !added.is_empty() {
            mark_twins(removed, added);
            mark_twins(added, removed);
            for is_long in [false, true] {
                let is_alike = |line: &&mut DiffLine| (line.text.len() > LONG_LINE) == is_long;
                for (old, new) in removed.iter_mut().filter(is_alike).zip(added.iter_mut().filter(is_alike)) {
                    compare(old, new);
                }
            }
        }
        for line in run {
            line.look.shows_line_end = has_mixed_ends;
        }
    }
}

fn mark_twins(lines: &mut [DiffLine], others: &[DiffLine]) {
    let without_blanks = |line: &DiffLine| line.text.split_whitespace().collect::<String>();
    let others: HashSet<_> = others.iter().map(without_blanks).collect();
    for line in lines {
        line.look.shows_blanks = others.contains(&without_blanks(line));
    }
}

fn compare(old: &mut DiffLine, new: &mut DiffLine) {
    let same_bytes = |(one, other): (char, char)| (one == other).then_some(one.len_utf8());
    let same_start: usize = old.text.chars().zip(new.text.chars()).map_while(same_bytes).sum();
    let (old_rest, new_rest) = (&old.text[same_start..], &new.text[same_start..]);
    let same_end = old_rest.chars().rev().zip(new_rest.chars().rev()).map_while(same_bytes).sum();
    let shows_letters = old_rest.chars().count() == new_rest.chars().count()
        && old_rest
            .chars()
            .zip(new_rest.chars())
            .all(|(one, other)| one == other || one.is_ascii() != other.is_ascii());
    for line in [old, new] {
        line.look = Look { same_start, same_end, shows_letters, ..line.look };
    }
}

impl DiffLine {
    pub fn pieces(&self) -> Vec<Piece> {
        let length = self.text.len();
        let changed = self.changed_bytes();
        let wanted = match self.sign {
            _ if length <= LONG_LINE => return vec![Piece::Text(0..length)],
            Sign::Same => vec![0..LONG_LINE, length..length],
            _ if changed.len() > LONG_CHANGE => {
                vec![
                    0..0,
                    changed.start..changed.start + LONG_CHANGE / 2,
                    changed.end - LONG_CHANGE / 2..changed.end,
                    length..length,
                ]
            }
            _ => vec![0..0, changed, length..length],
        };

        let mut pieces = Vec::new();
        let mut shown = 0;
        for Range { start, end } in wanted {
            let start = self.text.floor_char_boundary(start.saturating_sub(AROUND)).max(shown);
            if start > shown {
                pieces.push(Piece::Gap(start - shown));
            }
            shown = self.text.floor_char_boundary(end + AROUND).max(start);
            pieces.push(Piece::Text(start..shown));
        }
        pieces
    }

    /// These bytes of its text, with whatever could hide a change spelled out.
    pub fn spell(&self, bytes: Range<usize>) -> String {
        let Look { shows_line_end, shows_blanks, shows_letters, .. } = self.look;
        let trailing = self.text.trim_end().len();
        let changed = self.changed_bytes();
        let mut spelled = String::new();
        for (offset, letter) in self.text[bytes.clone()].char_indices() {
            let at = bytes.start + offset;
            match letter {
                '\r' if at + 1 == self.text.len() && !shows_line_end && !self.is_unended => {}
                '\t' if shows_blanks => spelled += "→\t",
                ' ' if shows_blanks && at >= trailing => spelled.push('·'),
                _ if shows_letters && !letter.is_ascii() && changed.contains(&at) => {
                    spelled += &text::code_point(letter)
                }
                _ => spelled.push(letter),
            }
        }
        text::reveal(&spelled)
    }

    fn changed_bytes(&self) -> Range<usize> {
        self.look.same_start..self.text.len() - self.look.same_end
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::view::change::hunk::{self, readable};

    #[test]
    fn lines_that_would_read_the_same_are_spelled_out_and_no_others() {
        for (old, new, expected) in [
            ("a", "a\r", "-a\n+a<U+000D>"),
            ("a\r", "b\r", "-a\n+b"),
            ("a", "a  ", "-a\n+a··"),
            ("    a", "\ta", "-    a\n+→\ta"),
            ("\ta", "\tb", "-\ta\n+\tb"),
            ("is_admin", "is_\u{430}dmin", "-is_admin\n+is_<U+0430>dmin"),
            ("東京", "京都", "-東京\n+京都"),
            ("ab", "a\u{200b}b", "-ab\n+a<U+200B>b"),
        ] {
            let shown = readable(&format!("diff --git a/f b/f\n@@ -1 +1 @@\n-{old}\n+{new}"));
            assert_eq!(shown, format!("diff --git a/f b/f\n@@ -1 +1 @@\n{expected}"));
        }
    }

    #[test]
    fn a_long_line_is_cut_only_where_it_has_not_changed() {
        let same = "é".repeat(5000);
        let hunks = hunk::parse(&format!("@@ -1 +1 @@\n-{same} nobody {same}\n+{same} anyone {same}\n"));
        for (line, word) in hunks[0].lines.iter().zip(["nobody", "anyone"]) {
            let texts = line.pieces().into_iter().map(|piece| match piece {
                Piece::Text(bytes) => line.spell(bytes),
                Piece::Gap(_) => "…".into(),
            });
            let shown: String = texts.collect();
            assert!(shown.contains(word) && shown.matches('…').count() == 2 && shown.len() < 1000, "{shown}");
        }
    }
}
