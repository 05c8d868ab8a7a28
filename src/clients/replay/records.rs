//! Gives each record of a log a line of its own, also where the records are indented or in one array.

use std::mem;

use crate::pure::limits;

#[derive(Default)]
pub struct Records {
    /// The line under way.
    line: Vec<u8>,
    /// The record under way, without its line breaks.
    record: Vec<u8>,
    /// The closer of each bracket that is open in it.
    closers: Vec<u8>,
    /// How long it was, and how many brackets were open, after its last whole member.
    last_whole: (usize, usize),
    is_in_array: bool,
    is_in_string: bool,
    is_escaped: bool,
    /// The log has ended inside a record.
    pub is_cut_off: bool,
}

impl Records {
    /// Gives the lines that are complete.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut lines = Vec::with_capacity(piece.len());
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.end_line(&mut lines);
            } else if self.line.len() > limits::LINE {
                // Whoever reads the lines says that this one is too long.
                self.give_up(&mut lines);
                lines.append(&mut self.line);
            }
        }
        lines
    }

    /// A record that was cut off keeps its whole members.
    pub fn finish(&mut self) -> Vec<u8> {
        let mut lines = Vec::new();
        self.end_line(&mut lines);
        self.is_cut_off = self.is_in_array || !self.closers.is_empty();
        let (length, depth) = self.last_whole;
        if length > 0 && !self.closers.is_empty() {
            self.record.truncate(length);
            self.record.extend(self.closers[..depth].iter().rev());
        }
        self.give_up(&mut lines);
        lines
    }

    fn end_line(&mut self, lines: &mut Vec<u8>) {
        let line = mem::take(&mut self.line);
        let is_joining = self.is_in_array || !self.closers.is_empty();
        // No indented record has a line like this, so a lone bracket before it was a stray.
        if line.starts_with(b"{\"") && !self.is_in_array {
            self.give_up(lines);
        } else if is_joining || opens_document(&line) {
            return self.join(&line, lines);
        }
        lines.extend(line);
    }

    fn join(&mut self, line: &[u8], lines: &mut Vec<u8>) {
        for (at, byte) in line.iter().copied().enumerate() {
            match byte {
                b'\r' | b'\n' => {}
                _ if !self.closers.is_empty() => self.take(byte, lines),
                b'{' => self.take(byte, lines),
                b'[' | b']' => self.is_in_array = byte == b'[',
                b' ' | b'\t' | b',' => {}
                _ => {
                    self.give_up(lines);
                    return lines.extend(&line[at..]);
                }
            }
        }
        // A string cannot span lines, so this is no JSON.
        let breaks_string = self.is_in_string && line.ends_with(b"\n");
        if breaks_string || self.record.len() > limits::LINE {
            self.give_up(lines);
        }
    }

    /// One byte of a record.
    fn take(&mut self, byte: u8, lines: &mut Vec<u8>) {
        if self.is_in_string {
            if self.is_escaped {
                self.is_escaped = false;
            } else {
                self.is_escaped = byte == b'\\';
                self.is_in_string = byte != b'"';
            }
            return self.record.push(byte);
        }
        match byte {
            b' ' | b'\t' => return,
            b'"' => self.is_in_string = true,
            b'{' => self.closers.push(b'}'),
            b'[' => self.closers.push(b']'),
            b',' => self.last_whole = (self.record.len(), self.closers.len()),
            b'}' | b']' => {
                self.closers.pop();
                self.last_whole = (self.record.len() + 1, self.closers.len());
            }
            _ => {}
        }
        self.record.push(byte);
        if self.closers.is_empty() {
            self.end_record(lines);
        }
    }

    fn end_record(&mut self, lines: &mut Vec<u8>) {
        if !self.record.is_empty() {
            lines.append(&mut self.record);
            lines.push(b'\n');
        }
        self.last_whole = (0, 0);
    }

    /// Passes on what there is of the record, and goes back to whole lines.
    fn give_up(&mut self, lines: &mut Vec<u8>) {
        self.end_record(lines);
        *self = Records { line: mem::take(&mut self.line), is_cut_off: self.is_cut_off, ..Records::default() };
    }
}

/// Indented JSON starts with its brackets alone on a line. An array of records may also be all on one.
fn opens_document(line: &[u8]) -> bool {
    let start: Vec<_> = line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(&start[..], b"{" | b"[" | b"[{" | b"[{\"")
}

#[test]
fn each_record_gets_one_line_wherever_the_pieces_are_cut() {
    let cases = [
        (
            "Loaded.\n{\n  \"a\": \"} \\\" {\\\\\",\r\n  \"b\": [1]\n}\nBye",
            "Loaded.\n{\"a\":\"} \\\" {\\\\\",\"b\":[1]}\nBye",
            false,
        ),
        ("[{\"a\":1},{\"b\":2}]", "{\"a\":1}\n{\"b\":2}\n", false),
        ("[\n{\"a\":1},\n {\n  \"b\": [2, \"cut", "{\"a\":1}\n{\"b\":[2]}\n", true),
        ("{\n{\"a\": 1}\n{\"cut\":\n{\"b\": 2}\n", "{\n{\"a\": 1}\n{\"cut\":\n{\"b\": 2}\n", false),
    ];
    for (log, expected, is_cut_off) in cases {
        for size in [1, 5, 1000] {
            let mut records = Records::default();
            let mut lines: Vec<_> = log.as_bytes().chunks(size).flat_map(|piece| records.push(piece)).collect();
            lines.extend(records.finish());
            assert_eq!((str::from_utf8(&lines).unwrap(), records.is_cut_off), (expected, is_cut_off));
        }
    }
}
