//! A task's transcript: both directions of all its turns, with their timing, in one file that is only appended to.
//!
//! After the line `bgsup-transcript 1` come frames: `TAG MILLIS LENGTH\n`, that many bytes, and `\n`. `MILLIS` counts
//! from the Unix epoch. A reader skips tags that it does not know.
//!
//! A long one is in parts, so that it can be read from the middle: soon after each multiple of [`PART`] comes a [`Mark`].

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::pure::domain::{AgentName, Outcome, TaskId, Usd};
use crate::pure::harness::Format;

pub const MAGIC: &str = "bgsup-transcript 1\n";
pub const PART: u64 = 2 << 20;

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
    /// A [`Mark`].
    Mark,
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
    /// What the conversation had cost before, for a CLI that tells only the total.
    #[serde(default)]
    pub earlier_cost: Usd,
    /// Where the agent works. Empty if that is not known.
    #[serde(default)]
    pub dir: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Closing {
    pub exit: Option<i32>,
    pub outcome: Outcome,
    /// The CLI's.
    pub version: Option<String>,
}

/// The start of a part, between two lines of output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// Where its own frame is, which tells it from a mark that an agent has printed.
    pub offset: u64,
    /// Where the turn that it is in begins.
    pub turn: Option<u64>,
}

impl Mark {
    pub fn of(frame: &Frame) -> Option<Mark> {
        if frame.tag == Tag::Mark { serde_json::from_slice(&frame.bytes).ok() } else { None }
    }

    pub fn part(self) -> u64 {
        self.offset / PART
    }
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub tag: Tag,
    pub millis: i64,
    pub bytes: Vec<u8>,
}

/// A turn and the engine write to one transcript from two threads, and a writer goes by the file's length.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Writer {
    file: File,
    /// The file's, but for what others have written since this writer last looked.
    length: u64,
    part: u64,
    turn: Option<u64>,
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Writer> {
        let _alone = ONE_AT_A_TIME.lock();
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
        if file.metadata()?.len() == 0 {
            file.write_all(MAGIC.as_bytes())?;
        }
        let length = file.metadata()?.len();
        Ok(Writer { file, length, part: length / PART, turn: None })
    }

    pub fn write(&mut self, tag: Tag, bytes: &[u8]) -> io::Result<()> {
        let _alone = ONE_AT_A_TIME.lock();
        if tag == Tag::Turn {
            self.turn = Some(self.file.metadata()?.len());
        }
        let is_part_full = matches!(tag, Tag::Out | Tag::CheckOut) && self.length / PART > self.part;
        let line_end = if is_part_full { memchr::memchr(b'\n', bytes) } else { None };
        let Some(line_end) = line_end else { return self.append(tag, bytes) };

        let (before, after) = bytes.split_at(line_end + 1);
        self.append(tag, before)?;
        self.length = self.file.metadata()?.len();
        self.part = self.length / PART;
        self.append(Tag::Mark, &serde_json::to_vec(&Mark { offset: self.length, turn: self.turn })?)?;
        if after.is_empty() { Ok(()) } else { self.append(tag, after) }
    }

    /// Appends a whole frame, or leaves the file as it was.
    fn append(&mut self, tag: Tag, bytes: &[u8]) -> io::Result<()> {
        let head = format!("{tag} {} {}\n", jiff::Timestamp::now().as_millisecond(), bytes.len());
        let mut slices = [IoSlice::new(head.as_bytes()), IoSlice::new(bytes), IoSlice::new(b"\n")];
        let mut rest = &mut slices[..];
        let mut written = 0;
        while !rest.is_empty() {
            let count = match self.file.write_vectored(rest) {
                Ok(count) => count,
                Err(error) => {
                    self.file.set_len(self.file.metadata()?.len() - written as u64)?;
                    return Err(error);
                }
            };
            IoSlice::advance_slices(&mut rest, count);
            written += count;
        }
        self.length += written as u64;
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
        let mut file = BufReader::with_capacity(128 << 10, source);
        let mut first = Vec::new();
        file.by_ref().take(64).read_until(b'\n', &mut first)?;
        if first == MAGIC.as_bytes() {
            Ok(Reader { file, offset: MAGIC.len() as u64 })
        } else if MAGIC.as_bytes().starts_with(&first) {
            Err(ErrorKind::NotFound.into())
        } else {
            Err(io::Error::other("not a transcript that this bgsup can read; a newer one may have written it"))
        }
    }

    pub fn frame(&mut self) -> io::Result<Option<Frame>> {
        let frame = self.read_frame();
        if !matches!(frame, Ok(Some(_))) {
            self.file.seek(SeekFrom::Start(self.offset))?;
        }
        frame
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// To the start of a frame.
    pub fn go_to(&mut self, offset: u64) -> io::Result<()> {
        self.offset = self.file.seek(SeekFrom::Start(offset))?;
        Ok(())
    }

    pub fn last_part(&mut self) -> io::Result<u64> {
        let length = self.file.seek(SeekFrom::End(0))?;
        self.go_to(self.offset)?;
        Ok(length / PART)
    }

    /// Goes past the mark of this part, or of the nearest before it that has one. With none it goes to the start.
    pub fn go_to_part(&mut self, part: u64) -> io::Result<Option<Mark>> {
        for part in (1..=part).rev() {
            if let Some(mark) = self.find_mark(part)? {
                return Ok(Some(mark));
            }
        }
        self.go_to(MAGIC.len() as u64)?;
        Ok(None)
    }

    fn find_mark(&mut self, part: u64) -> io::Result<Option<Mark>> {
        let mut offset = part * PART;
        let mut line = Vec::new();
        self.go_to(offset)?;
        while offset / PART == part && self.file.by_ref().take(PART).read_until(b'\n', &mut line)? > 0 {
            if line.starts_with(b"mark ") {
                self.go_to(offset)?;
                match self.frame()?.as_ref().and_then(Mark::of) {
                    Some(mark) if mark.offset == offset => return Ok(Some(mark)),
                    _ => self.go_to(offset + line.len() as u64)?,
                }
            }
            offset += line.len() as u64;
            line.clear();
        }
        Ok(None)
    }

    fn read_frame(&mut self) -> io::Result<Option<Frame>> {
        let mut head = Vec::new();
        self.file.by_ref().take(96).read_until(b'\n', &mut head)?;
        let line = str::from_utf8(&head).ok().and_then(|head| head.strip_suffix('\n'));
        let words: Vec<_> = line.unwrap_or_default().split(' ').collect();
        if let [tag, millis, length] = words[..]
            && let Ok(millis) = millis.parse()
            && let Ok(length) = length.parse::<u32>()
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
