//! Reads a unified diff, and finds places in it.

use super::line::{DiffLine, Hunk, Sign};
use super::look;
use crate::pure::domain::{LineRange, Location};
use crate::pure::{limits, text};

pub fn parse(patch: &str) -> Vec<Hunk> {
    let mut hunks = Vec::<Hunk>::new();
    let mut old = 0;
    let mut new = 0;
    for line in patch.split_terminator('\n') {
        if let Some((ranges, heading)) = line.strip_prefix("@@ -").and_then(|rest| rest.split_once(" @@")) {
            let (before, after) = ranges.split_once(" +").unwrap_or_default();
            old = start_of(before);
            new = start_of(after);
            hunks.push(Hunk { heading: heading.trim().into(), lines: Vec::new() });
            continue;
        }

        let Some(hunk) = hunks.last_mut() else { continue };
        let sign = match line.as_bytes() {
            [b'+', ..] => Sign::Added,
            [b'-', ..] => Sign::Removed,
            [b'\\', ..] => {
                if let Some(last) = hunk.lines.last_mut() {
                    last.is_unended = true;
                }
                continue;
            }
            _ => Sign::Same,
        };
        let line = DiffLine::new(sign, old, new, line.get(1..).unwrap_or_default());
        old = line.next_old();
        new = line.next_new();
        hunk.lines.push(line);
    }
    look::work_out(&mut hunks);
    hunks
}

/// A whole patch for a person to read. Git could not apply it.
pub fn readable(patch: &str) -> String {
    let mut shown = Vec::new();
    let lines: Vec<_> = patch.split('\n').collect();
    for file in lines.chunk_by(|_, next| !next.starts_with("diff --git ")) {
        let (head, body) = file.split_at(file.iter().take_while(|line| !line.starts_with("@@ ")).count());
        shown.extend(head.iter().map(|line| text::reveal(line)));
        let mut parsed = parse(&body.join("\n")).into_iter().flat_map(|hunk| hunk.lines);
        for raw in body {
            let line = if raw.starts_with(['@', '\\']) { None } else { parsed.next() };
            shown.push(match line {
                Some(line) => format!("{}{}", line.sign.mark(), line.spell(0..line.text.len())),
                None => text::reveal(raw.trim_end_matches('\r')),
            });
        }
    }
    shown.join("\n")
}

/// An empty range is named by the line before it.
fn start_of(range: &str) -> u32 {
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    start.parse().unwrap_or(0) + u32::from(count == "0")
}

/// Where the hunks put back the lines of a quote that is all removed lines.
pub fn find_restored(hunks: &[Hunk], quote: &str) -> Option<LineRange> {
    let removed: Vec<_> = quote.lines().map(|line| line.strip_prefix('-')).collect::<Option<_>>()?;
    if removed.is_empty() {
        return None;
    }
    let is_it = |lines: &&[DiffLine]| {
        let added = lines.iter().filter(|line| line.sign == Sign::Added);
        added.map(|line| line.text.trim_end_matches('\r')).eq(removed.iter().copied())
    };
    let found = hunks.iter().flat_map(|hunk| hunk.lines.windows(removed.len())).find(is_it)?;
    Some(LineRange { first: found.first()?.new, last: found.last()?.new })
}

/// Where lines of the old version are in the new one.
pub fn follow(hunks: &[Hunk], lines: LineRange) -> LineRange {
    let moved = |number: u32| {
        let all = hunks.iter().flat_map(|hunk| &hunk.lines);
        match all.take_while(|line| line.old <= number).last() {
            Some(line) if line.old == number && line.sign != Sign::Added => line.new,
            Some(line) => number + line.next_new() - line.next_old(),
            None => number,
        }
    };
    LineRange { first: moved(lines.first), last: moved(lines.last) }
}

/// The place of a comment on these lines, or with none on the whole file.
pub fn locate(path: &str, lines: &[&DiffLine]) -> Location {
    let new_numbers = || lines.iter().filter(|line| line.sign != Sign::Removed).map(|line| line.new);
    let range = lines.first().map(|line| LineRange {
        first: new_numbers().min().unwrap_or(line.new),
        last: new_numbers().max().unwrap_or(line.new),
    });

    let has_signs = new_numbers().count() < lines.len();
    let quoted = |line: &&DiffLine| {
        let words = line.text.trim_end_matches('\r');
        if has_signs { format!("{}{words}", line.sign.mark()) } else { words.into() }
    };
    let quote = lines.iter().map(quoted).collect::<Vec<_>>().join("\n");
    Location { path: path.into(), lines: range, quote: text::ends(&quote, limits::QUOTE).into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::view::change::earlier::{Fate, fate_of};

    const PATCH: &str =
        "@@ -2,3 +2,4 @@ fn one()\n b\n-c\n+C\n+C2\n d\n@@ -8,0 +10 @@\n+new\n\\ No newline at end of file\n";

    #[test]
    fn lines_are_followed_through_a_change_which_touches_only_those_at_it() {
        let hunks = parse(PATCH);
        assert!(hunks[0].heading == "fn one()" && hunks[1].lines[0].is_unended);
        for (old, new, expected) in [
            (1, 1, Fate::Unchanged),
            (2, 2, Fate::Unchanged),
            (3, 3, Fate::Changed),
            (4, 5, Fate::Unchanged),
            (7, 8, Fate::Unchanged),
            (8, 9, Fate::AddedBeside),
            (9, 11, Fate::AddedBeside),
            (10, 12, Fate::Unchanged),
        ] {
            let lines = LineRange { first: old, last: old };
            assert_eq!((follow(&hunks, lines).first, fate_of(&hunks, lines)), (new, expected), "line {old}");
        }
        assert_eq!(fate_of(&hunks, LineRange { first: 8, last: 9 }), Fate::Changed);
        assert_eq!(find_restored(&hunks, "-C\n-C2"), Some(LineRange { first: 3, last: 4 }));
        assert_eq!((find_restored(&hunks, "-d"), find_restored(&hunks, "")), (None, None));
    }

    #[test]
    fn a_place_is_in_the_new_version_and_its_quote_has_signs_only_with_a_removed_line() {
        let hunks = parse(PATCH);
        for (lines, expected, quote) in [
            (0..0, "a.rs", ""),
            (1..2, "a.rs:3", "-c"),
            (0..3, "a.rs:2-3", " b\n-c\n+C"),
            (2..5, "a.rs:3-5", "C\nC2\nd"),
        ] {
            let place = locate("a.rs", &hunks[0].lines[lines].iter().collect::<Vec<_>>());
            assert_eq!((place.to_string().as_str(), place.quote.as_str()), (expected, quote));
        }
    }
}
