//! A task's transcript: both directions of all its turns, with their timing, in one file that is only appended to.
//!
//! After the line `bgsup-transcript 1` come frames: `TAG MILLIS LENGTH\n`, that many bytes, and `\n`. `MILLIS` counts
//! from the Unix epoch. A reader skips tags that it does not know.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::domain::{AgentName, Outcome, TaskId};
use crate::harness::Format;

pub const MAGIC: &str = "bgsup-transcript 1\n";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Tag {
    /// An [`Opening`].
    Turn,
    In,
    Out,
    Err,
    /// A decision of the human's, as text.
    Decision,
    /// Something that bgsup did unasked, such as refusing a request, as text.
    Notice,
    /// A [`Closing`].
    End,
    /// A check or `setup` begins, or ends: one line of text.
    Check,
    /// What it wrote.
    CheckOut,
    /// What is wrong with a log that is being read as a transcript. It is never written.
    Flaw,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub task: Option<TaskId>,
    pub turn: u32,
    pub agent: AgentName,
    pub title: String,
    pub format: Format,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Closing {
    pub exit: Option<i32>,
    pub outcome: Outcome,
    /// The CLI's.
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub tag: Tag,
    pub millis: i64,
    pub bytes: Vec<u8>,
}

pub struct Writer {
    file: File,
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Writer> {
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
        if file.metadata()?.len() == 0 {
            file.write_all(MAGIC.as_bytes())?;
        }
        Ok(Writer { file })
    }

    /// Appends a whole frame, or leaves the file as it was.
    pub fn write(&mut self, tag: Tag, bytes: &[u8]) -> io::Result<()> {
        let head = format!("{tag} {} {}\n", jiff::Timestamp::now().as_millisecond(), bytes.len());
        let mut slices = [IoSlice::new(head.as_bytes()), IoSlice::new(bytes), IoSlice::new(b"\n")];
        let (mut rest, mut written) = (&mut slices[..], 0);
        while !rest.is_empty() {
            let count = self.file.write_vectored(rest).or_else(|error| {
                self.file.set_len(self.file.metadata()?.len() - written as u64)?;
                Err(error)
            })?;
            IoSlice::advance_slices(&mut rest, count);
            written += count;
        }
        Ok(())
    }

    pub fn write_json(&mut self, tag: Tag, value: &impl Serialize) -> io::Result<()> {
        self.write(tag, &serde_json::to_vec(value)?)
    }
}

/// Reads whole frames, and can be asked again when the file has grown.
pub struct Reader {
    file: BufReader<Box<dyn Source>>,
    /// The end of the last whole frame.
    offset: u64,
}

/// A transcript's bytes, wherever they are.
pub trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Reader> {
        Reader::over(Box::new(File::open(path)?))
    }

    pub fn over(source: Box<dyn Source>) -> io::Result<Reader> {
        let (mut file, mut first) = (BufReader::with_capacity(128 << 10, source), Vec::new());
        file.by_ref().take(64).read_until(b'\n', &mut first)?;
        match first {
            _ if first == MAGIC.as_bytes() => Ok(Reader { file, offset: MAGIC.len() as u64 }),
            _ if MAGIC.as_bytes().starts_with(&first) => Err(ErrorKind::NotFound.into()),
            _ => Err(io::Error::other("not a transcript that this bgsup can read; a newer one may have written it")),
        }
    }

    pub fn frame(&mut self) -> io::Result<Option<Frame>> {
        let frame = self.read_frame();
        if !matches!(frame, Ok(Some(_))) {
            self.file.seek(SeekFrom::Start(self.offset))?;
        }
        frame
    }

    fn read_frame(&mut self) -> io::Result<Option<Frame>> {
        let mut head = Vec::new();
        self.file.by_ref().take(96).read_until(b'\n', &mut head)?;
        let words: Vec<_> = str::from_utf8(&head)
            .ok()
            .and_then(|head| head.strip_suffix('\n'))
            .unwrap_or_default()
            .split(' ')
            .collect();
        if let [tag, millis, length] = words[..]
            && let (Ok(millis), Ok(length)) = (millis.parse(), length.parse::<u32>())
        {
            let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize + 1);
            if self.file.by_ref().take(u64::from(length) + 1).read_to_end(&mut bytes)? > length as usize {
                self.offset += (head.len() + bytes.len()) as u64;
                bytes.pop();
                return Ok(Some(Frame { tag: tag.parse().unwrap_or(Tag::Unknown), millis, bytes }));
            }
        }
        Ok(None)
    }
}

/// Cuts off the frame that a killed daemon left half written, which would otherwise swallow those after it.
pub fn repair(path: &Path) -> io::Result<()> {
    let mut reader = Reader::open(path)?;
    while reader.frame()?.is_some() {}
    OpenOptions::new().write(true).open(path)?.set_len(reader.offset)
}

#[test]
fn a_torn_frame_is_waited_for_and_repaired() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("t1");
    let mut writer = Writer::open(&path).unwrap();
    writer.write(Tag::Out, b"whole\n\xff").unwrap();
    writer.file.write_all(b"out 1 99\ntorn").unwrap();
    let mut reader = Reader::open(&path).unwrap();
    assert_eq!(reader.frame().unwrap().unwrap().bytes, b"whole\n\xff");
    assert!(reader.frame().unwrap().is_none());
    repair(&path).unwrap();
    writer.write(Tag::Err, b"next").unwrap();
    assert_eq!(reader.frame().unwrap().unwrap().bytes, b"next");
}
