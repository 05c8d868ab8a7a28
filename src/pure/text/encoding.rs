//! Turns files as people save them (UTF-8 or UTF-16, with or without a byte order mark) into UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The encoding of a file that starts with these bytes and has no byte order mark.
pub fn unmarked_encoding(start: &[u8]) -> &'static Encoding {
    match start {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

/// As `String::from_utf8_lossy`, and several times quicker on valid text.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_without_bom_handling(bytes).0
}

/// With each byte that is not UTF-8 spelled out, so that two texts that differ never read the same.
pub fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("<0x{byte:02X}>")));
    }
    text.into()
}

/// A whole file as text with `\n` line ends, or the number of the first line that is not Unicode.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, has_errors) = unmarked_encoding(bytes).decode(bytes);
    if has_errors {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(1 + before.matches('\n').count());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_with_and_without_its_mark() {
        for text in ["\u{feff}ab👩é", "ab👩é"] {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert_eq!(decode(&bytes).as_deref(), Ok("ab👩é"));
        }
    }

    #[test]
    fn a_legacy_code_page_is_reported_by_line() {
        assert_eq!(decode(b"a\r\ncaf\xe9\r\n"), Err(2));
    }
}
