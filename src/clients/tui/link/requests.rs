//! The human's changes, in the order in which they were made, and what views ask to know.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;

use anyhow::Result;

use super::Link;
use crate::clients::fleet::Standing;
use crate::clients::submit::{Draft, Vocabulary};
use crate::clients::tui::message::{Call, Change, Query, REMEMBERED, Report, ViewEvent};
use crate::clients::tui::review::Detail;
use crate::pure::domain::{Command, TaskId};
use crate::pure::text;
use crate::pure::view::{FileChange, FileSide};
use crate::system::wire::{Cursor, Update};

pub enum Request {
    Call(Box<Call>),
    Query(Query),
}

pub struct DetailRequest {
    pub task: TaskId,
    pub file: FileChange,
}

impl Link {
    /// A query starts after the calls before it, and holds up none that come after.
    pub(super) fn run_requests(self: &Arc<Link>, requests: &Receiver<Request>) -> Option<()> {
        loop {
            match requests.recv().ok()? {
                Request::Call(call) => self.run_call(*call)?,
                Request::Query(query) => {
                    let link = self.clone();
                    thread::spawn(move || match link.answer(query) {
                        Ok(Some(report)) => link.report(report),
                        Ok(None) => Some(()),
                        Err(error) => link.report(Report::failed(&error)),
                    });
                }
            }
        }
    }

    pub(super) fn run_call(self: &Arc<Link>, call: Call) -> Option<()> {
        let draft = call.draft.clone();
        let ask = if let Change::Command(Command::Decide(ask, _)) = call.change { Some(ask) } else { None };
        match self.make_change(call) {
            Ok(said) => {
                self.poke_watcher();
                self.report(Report::Done { said, draft })
            }
            Err(error) => self.report(Report::Failed { why: format!("{error:#}"), draft, ask }),
        }
    }

    /// Gives what to tell the human.
    fn make_change(&self, call: Call) -> Result<String> {
        let project = self.project();
        match call.change {
            Change::Command(mut command) => {
                if let Some(typed) = &call.typed {
                    command = project.with_extras(command, typed)?;
                }
                let correction = command.correction().map(String::from);
                match (correction, project.execute(command)?.told_before) {
                    (Some(text), _) if call.remembers => {
                        project.execute(Command::Remember(text))?;
                        return Ok(format!("{} {REMEMBERED}", call.said).trim_start().into());
                    }
                    (Some(text), Some(task)) => {
                        self.report(Report::Repeated(task, text));
                    }
                    _ => {}
                }
            }
            Change::KeepChecks(checks, task) => {
                project.require_human()?;
                project.host()?.keep_checks(project.paths(), checks)?;
                project.execute(Command::Recheck(task))?;
            }
            Change::Queue { prompt, mut options, remember } => {
                options.attachments = project.attach_pasted(&prompt)?;
                let Draft { specs, caveats } =
                    project.host()?.draft(project.paths(), project.dir.clone(), prompt, options)?;
                let queued = project.execute(Command::Queue(specs))?.queued;
                // The task is queued, whether or not the next form starts as this one ended.
                let _ = project.host().and_then(|host| host.remember(project.paths(), remember));
                self.report(Report::ViewEvent(ViewEvent::Queued(queued[0])));
                let verb = if queued.len() == 1 { "is" } else { "are" };
                return Ok(format!("{} {verb} queued. {}", text::list(queued), caveats.join(" ")));
            }
            Change::Trust(source) => {
                project.trust(source)?;
                // The daemon reads the settings when a client comes.
                project.watcher()?;
            }
        }
        Ok(call.said)
    }

    fn answer(&self, query: Query) -> Result<Option<Report>> {
        let project = self.project();
        let event = match query {
            Query::Board if matches!(project.entry.standing, Standing::Resting { .. }) => {
                let update =
                    Update { cursor: Cursor::default(), board: Some(project.board()?), activities: BTreeMap::new() };
                // One that has woken meanwhile is being watched, which is newer.
                if self.watcher.get().is_some() {
                    return Ok(None);
                }
                return Ok(Some(Report::Update(update.into())));
            }
            Query::Board => return Ok(None),
            Query::Find(words) => {
                // A project that cannot be searched is told of by a notice.
                let found = project.reader().and_then(|mut client| client.find(words.clone())).unwrap_or_default();
                return Ok(Some(Report::Found(words, found)));
            }
            Query::Choices => match project.host()?.untrusted(project.paths())? {
                Some(source) => return Ok(Some(Report::Untrusted(source))),
                None => ViewEvent::Choices(project.host()?.choices(project.paths(), project.dir.clone())?),
            },
            Query::Issues => ViewEvent::Issues(
                project.host()?.open_issues(project.paths(), project.dir.clone()).map_err(|error| format!("{error:#}")),
            ),
            Query::TestCommands => ViewEvent::TestCommands(project.host()?.test_commands(project.paths())?),
            Query::Vocabulary(task) => ViewEvent::Vocabulary(self.vocabulary(task)?),
            Query::Review(task) => {
                let review = project.reader().and_then(|mut client| client.review(task));
                ViewEvent::Review(task, review.map(Box::new).map_err(|error| format!("{error:#}")))
            }
            Query::Trail(task) => ViewEvent::Trail(task, project.reader()?.trail(task)?, jiff::tz::TimeZone::system()),
            Query::Ledger => ViewEvent::Ledger(project.reader()?.ledger()?),
        };
        Ok(Some(Report::ViewEvent(event)))
    }

    fn vocabulary(&self, task: Option<TaskId>) -> Result<Vocabulary> {
        let project = self.project();
        let mut client = project.reader()?;
        let own = task.map(|task| client.task_view(task)).transpose()?.map(|task| task.dir);
        let vocabulary =
            project.host()?.vocabulary(project.paths(), own.into_iter().chain([project.dir.clone()]).collect())?;
        Ok(Vocabulary { prompts: client.prompts()?, ..vocabulary })
    }

    /// Only the file that was opened last matters. Its colours, which take longest, follow by themselves.
    pub(super) fn detail_files(self: &Arc<Link>, orders: &Receiver<DetailRequest>) -> Option<()> {
        let mut next = None;
        loop {
            let first = next.take().or_else(|| orders.recv().ok())?;
            let DetailRequest { task, file } = orders.try_iter().last().unwrap_or(first);
            let read = |side: &FileSide| self.project().reader()?.file(task, side.object.clone());
            match file.new.as_ref().map_or(Ok(None), read) {
                Ok(text) => {
                    let detail = Detail::new(&file, &text.unwrap_or_default());
                    self.report(Report::ViewEvent(ViewEvent::Detail(detail.clone())))?;
                    let is_still_open = || {
                        next = orders.try_recv().ok();
                        next.is_none()
                    };
                    detail.colour(&file.path, is_still_open, |detail| {
                        let _ = self.report(Report::ViewEvent(ViewEvent::Detail(detail)));
                    });
                }
                Err(error) => self.report(Report::failed(&error))?,
            }
        }
    }
}
