//! Turns files as people save them (UTF-8 or UTF-16, with or without a byte order mark) into UTF-8.

use std::borrow::Cow;

/// Converts a stream piece by piece. UTF-8 passes through untouched, valid or not.
#[derive(Default)]
pub struct Transcoder {
    encoding: Option<Encoding>,
    held: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
}

impl Transcoder {
    /// Converts the next piece. An empty one ends the stream.
    pub fn convert<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if let Some(Encoding::Utf8) = self.encoding {
            return Cow::Borrowed(piece);
        }
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        if self.encoding.is_none() {
            if bytes.len() < 4 && !piece.is_empty() {
                self.held = bytes;
                return Cow::Borrowed(&[]);
            }
            let (encoding, mark) = sniff(&bytes);
            self.encoding = Some(encoding);
            bytes.drain(..mark);
        }
        let Some(Encoding::Utf16(unit)) = self.encoding else { return Cow::Owned(bytes) };
        let mut units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        units.pop_if(|last| !piece.is_empty() && (0xd800..0xdc00).contains(last));
        self.held = bytes.split_off(units.len() * 2);
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    }
}

fn sniff(start: &[u8]) -> (Encoding, usize) {
    match start {
        [0xef, 0xbb, 0xbf, ..] => (Encoding::Utf8, 3),
        [0xff, 0xfe, ..] => (Encoding::Utf16(u16::from_le_bytes), 2),
        [0xfe, 0xff, ..] => (Encoding::Utf16(u16::from_be_bytes), 2),
        [1..=255, 0, 1..=255, 0, ..] => (Encoding::Utf16(u16::from_le_bytes), 0),
        [0, 1..=255, 0, 1..=255, ..] => (Encoding::Utf16(u16::from_be_bytes), 0),
        _ => (Encoding::Utf8, 0),
    }
}

/// As `String::from_utf8_lossy`, and several times quicker on valid text.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A whole file as text with `\n` line ends, or the number of the first line that is not Unicode.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let mut transcoder = Transcoder::default();
    let utf8 = [transcoder.convert(bytes), transcoder.convert(&[])].concat();
    match std::str::from_utf8(&utf8) {
        Ok(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Err(error) => Err(1 + memchr::memchr_iter(b'\n', &utf8[..error.valid_up_to()]).count()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_split_anywhere_reads_the_same() {
        let bytes: Vec<u8> = "\u{feff}a👩é".encode_utf16().flat_map(u16::to_be_bytes).collect();
        let mut transcoder = Transcoder::default();
        let utf8: Vec<u8> = bytes.chunks(1).flat_map(|byte| transcoder.convert(byte).into_owned()).collect();
        assert_eq!(utf8, "a👩é".as_bytes());
    }

    #[test]
    fn a_legacy_code_page_is_reported_by_line() {
        assert_eq!(decode(b"a\r\ncaf\xe9\r\n"), Err(2));
    }
}
