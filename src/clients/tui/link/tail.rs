//! Reads the selected task's transcript: its end as that grows, or one part of a long one.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use std::{io, thread};

use super::Link;
use crate::clients::fleet::ProjectHandle;
use crate::clients::replay::Decoder;
use crate::clients::tui::message::{OutputRequest, Report, ViewEvent};
use crate::clients::tui::transcript::{Arrival, Batch, Composer, Opening, Wanted};
use crate::pure::domain::TaskId;
use crate::pure::view::Entry;
use crate::system::store::transcript::{Mark, PART, Reader};

/// How many bytes of a transcript are read at a time, so that a change of task is never kept waiting.
const AT_A_TIME: usize = 256 << 10;
/// Between such reads of what has come since the pane opened, so that a flood leaves the keys their time.
const PAUSE: Duration = Duration::from_millis(20);

pub enum TailRequest {
    Follow(Option<OutputRequest>),
    /// There may be more.
    ReadOn,
}

struct Tail {
    task: TaskId,
    /// `None` until the task has one.
    reader: Option<Reader>,
    decoder: Decoder,
    composer: Composer,
    first_part: u64,
    /// The transcript's last when this was opened.
    last_part_then: u64,
    /// It stops at the next mark, and once it has, this is the part that begins there.
    is_one_part: bool,
    next_part: Option<u64>,
}

struct OpenedTail {
    tail: Tail,
    first_batch: Batch,
}

impl Link {
    pub(super) fn read_transcripts(self: &Arc<Link>, orders: &Receiver<TailRequest>) -> Option<()> {
        let mut tail = None;
        let mut has_more = false;
        let mut chosen = None;
        let tell = |event| self.report(Report::ViewEvent(event));
        loop {
            if !has_more && let TailRequest::Follow(next) = orders.recv().ok()? {
                chosen = Some(next);
            }
            chosen = latest_choice(orders).or(chosen);
            let project = self.project();
            match chosen.take() {
                Some(None) => tail = None,
                Some(Some(OutputRequest { task, wanted })) => {
                    let is_overtaken = || {
                        chosen = latest_choice(orders);
                        chosen.is_some()
                    };
                    match Tail::find(&project, task, &wanted, is_overtaken) {
                        Ok(Some(opened)) => {
                            tail = Some(opened.tail);
                            tell(ViewEvent::Output(task, opened.first_batch))?;
                        }
                        Ok(None) if chosen.is_some() => {}
                        Ok(None) => tell(ViewEvent::NotInOutput)?,
                        Err(error) => self.report(Report::failed(&error.into()))?,
                    }
                }
                None => {}
            }

            has_more = chosen.is_some();
            if let Some(tail) = &mut tail
                && tail.read(&project)
            {
                has_more = true;
                tell(ViewEvent::Output(tail.task, tail.composer.take_batch()))?;
                if tail.reader.as_ref().is_some_and(|reader| reader.offset() / PART > tail.last_part_then) {
                    thread::sleep(PAUSE);
                }
            }
        }
    }
}

fn latest_choice(orders: &Receiver<TailRequest>) -> Option<Option<OutputRequest>> {
    orders.try_iter().filter_map(|order| if let TailRequest::Follow(next) = order { Some(next) } else { None }).last()
}

impl Tail {
    /// `None` if a search has found nothing, or has been overtaken.
    fn find(
        project: &ProjectHandle,
        task: TaskId,
        wanted: &Wanted,
        mut is_overtaken: impl FnMut() -> bool,
    ) -> io::Result<Option<OpenedTail>> {
        let mut reader = open(project, task);
        let last_part = last_part_of(&mut reader)?;
        match wanted {
            Wanted::End => {
                let mut tail = Tail::at(project, task, reader, last_part.saturating_sub(1))?;
                tail.read(project);
                Ok(Some(tail.begin(Arrival::Bottom)))
            }
            Wanted::Part(part, arrival) => Ok(Some(Tail::one_part(project, task, reader, *part)?.begin(*arrival))),
            Wanted::Match { query, before } => {
                let mut before = *before;
                for _ in 0..=last_part {
                    let part = before.checked_sub(1).unwrap_or(last_part);
                    let opened = Tail::one_part(project, task, reader, part)?.begin(Arrival::Match);
                    if opened.first_batch.has_match(query) {
                        return Ok(Some(opened));
                    }
                    if is_overtaken() {
                        break;
                    }
                    before = opened.tail.first_part;
                    reader = opened.tail.reader;
                }
                Ok(None)
            }
        }
    }

    fn at(project: &ProjectHandle, task: TaskId, mut reader: Option<Reader>, part: u64) -> io::Result<Tail> {
        let mark = match &mut reader {
            Some(reader) => reader.go_to_part(part)?,
            None => None,
        };
        let mut composer = Composer::default();
        let decoder = match (&mut reader, mark) {
            (Some(reader), Some(mark)) => Decoder::at_mark(reader, mark)?,
            _ => {
                composer.entry(match project.prompt(task) {
                    Ok(prompt) => Entry::Prompt(prompt),
                    Err(error) => Entry::Notice(format!("The prompt cannot be read: {error:#}")),
                });
                Decoder::default()
            }
        };

        let last_part_then = last_part_of(&mut reader)?;
        let first_part = mark.map_or(0, Mark::part);
        Ok(Tail { task, reader, decoder, composer, first_part, last_part_then, is_one_part: false, next_part: None })
    }

    /// If that is the last, it goes on with whatever follows.
    fn one_part(project: &ProjectHandle, task: TaskId, reader: Option<Reader>, part: u64) -> io::Result<Tail> {
        let mut tail = Tail { is_one_part: true, ..Tail::at(project, task, reader, part)? };
        while tail.read(project) {}
        tail.is_one_part = false;
        Ok(tail)
    }

    fn begin(mut self, arrival: Arrival) -> OpenedTail {
        let opening = Opening { first_part: self.first_part, next_part: self.next_part, arrival };
        let first_batch = Batch { opening: Some(opening), ..self.composer.take_batch() };
        OpenedTail { tail: self, first_batch }
    }

    /// Says whether there was anything.
    fn read(&mut self, project: &ProjectHandle) -> bool {
        if self.reader.is_none() {
            self.reader = open(project, self.task);
        }
        let Some(reader) = &mut self.reader else { return false };

        let mut bytes = 0;
        while bytes < AT_A_TIME
            && self.next_part.is_none()
            && let Ok(Some(frame)) = reader.frame()
        {
            bytes += frame.bytes.len() + 1;
            match Mark::of(&frame) {
                Some(mark) if self.is_one_part => self.next_part = Some(mark.part()),
                Some(mark) => self.composer.begin_part(mark.part()),
                None => {
                    for beat in self.decoder.frame(&frame) {
                        self.composer.beat(&beat);
                    }
                }
            }
        }
        bytes > 0
    }
}

fn open(project: &ProjectHandle, task: TaskId) -> Option<Reader> {
    project.transcript(task).and_then(Reader::over).ok()
}

fn last_part_of(reader: &mut Option<Reader>) -> io::Result<u64> {
    reader.as_mut().map_or(Ok(0), Reader::last_part)
}
