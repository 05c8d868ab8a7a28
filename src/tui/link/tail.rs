//! Reads the selected task's transcript as it grows.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::Link;
use crate::domain::TaskId;
use crate::fleet::Site;
use crate::replay::Decoder;
use crate::store::transcript::Reader;
use crate::tui::message::{News, Report};
use crate::tui::output::Composer;
use crate::view::Entry;

/// How many bytes of a transcript are read at a time, so that a change of task is never kept waiting.
const BATCH: usize = 256 << 10;

pub enum TailOrder {
    /// This task from its start, or none.
    Follow(Option<TaskId>),
    /// There may be more.
    ReadOn,
}

struct Tail {
    task: TaskId,
    /// `None` until the task has one.
    reader: Option<Reader>,
    decoder: Decoder,
    composer: Composer,
}

impl Link {
    pub(super) fn read_transcripts(self: &Arc<Link>, orders: &Receiver<TailOrder>) -> Option<()> {
        let (mut tail, mut has_more) = (None, false);
        loop {
            let first = if has_more { TailOrder::ReadOn } else { orders.recv().ok()? };
            let mut chosen = None;
            for order in [first].into_iter().chain(orders.try_iter()) {
                if let TailOrder::Follow(task) = order {
                    chosen = Some(task);
                }
            }
            let site = self.site();
            if let Some(task) = chosen {
                tail = task.map(|task| Tail::begin(&site, task));
            }

            has_more = tail.as_mut().is_some_and(|tail| tail.read(&site));
            if let Some(tail) = &mut tail
                && (has_more || chosen.is_some())
            {
                self.report(Report::News(News::Output(tail.task, tail.composer.take_batch())))?;
            }
        }
    }
}

impl Tail {
    fn begin(site: &Site, task: TaskId) -> Tail {
        let mut composer = Composer::default();
        composer.entry(match site.prompt(task) {
            Ok(prompt) => Entry::Prompt(prompt),
            Err(error) => Entry::Notice(format!("The prompt cannot be read: {error:#}")),
        });
        Tail { task, reader: None, decoder: Decoder::default(), composer }
    }

    /// Says whether there was anything.
    fn read(&mut self, site: &Site) -> bool {
        if self.reader.is_none() {
            self.reader = site.transcript(self.task).and_then(Reader::over).ok();
        }
        let Some(reader) = &mut self.reader else { return false };
        let mut bytes = 0;
        while bytes < BATCH
            && let Ok(Some(frame)) = reader.frame()
        {
            bytes += frame.bytes.len() + 1;
            self.decoder.frame(&frame).iter().for_each(|beat| self.composer.beat(beat));
        }
        bytes > 0
    }
}
