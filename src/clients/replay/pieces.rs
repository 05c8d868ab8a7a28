//! A file as people saved it, as pieces of UTF-8.

use std::io::{self, Chain, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::pure::text;

const PIECE: u64 = 256 << 10;

/// A piece may end inside a character.
pub struct Pieces<R> {
    reader: DecodeReaderBytes<Chain<Cursor<Vec<u8>>, R>, Vec<u8>>,
    /// Whether its lines end in a lone CR, as the first piece with a line break shows.
    ends_in_cr: Option<bool>,
}

impl<R: Read> Pieces<R> {
    pub fn new(mut reader: R) -> io::Result<Pieces<R>> {
        let mut start = Vec::new();
        reader.by_ref().take(4).read_to_end(&mut start)?;
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(Some(text::unmarked_encoding(&start))).bom_override(true).strip_bom(true);
        Ok(Pieces { reader: builder.build(Cursor::new(start).chain(reader)), ends_in_cr: None })
    }
}

impl<R: Read> Iterator for Pieces<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut piece = Vec::with_capacity(PIECE as usize);
        match self.reader.by_ref().take(PIECE).read_to_end(&mut piece) {
            Ok(0) => return None,
            Ok(_) => {}
            Err(error) => return Some(Err(error)),
        }
        if self.ends_in_cr.is_none() && memchr::memchr2(b'\r', b'\n', &piece).is_some() {
            self.ends_in_cr = Some(!piece.contains(&b'\n'));
        }
        if self.ends_in_cr == Some(true) {
            for byte in piece.iter_mut().filter(|byte| **byte == b'\r') {
                *byte = b'\n';
            }
        }
        Some(Ok(piece))
    }
}
