//! The keys of a review.

use super::{Diff, Pane};
use crate::clients::tui::decide::{self, VERDICTS};
use crate::clients::tui::form::{self, Form};
use crate::clients::tui::keys::{Hint, Key, Keymap, MOTIONS, Motion, bind};
use crate::clients::tui::message::{Call, DraftId, Effect};
use crate::clients::tui::model::Model;
use crate::clients::tui::review::RowContent;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::Fields;
use crate::pure::domain::{Command, Comment, Location, TaskId};
use crate::pure::view;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Read,
    Unread,
    NextFile,
    PreviousFile,
    NextChange,
    PreviousChange,
    NextUntested,
    Open,
    Comment,
    CommentOnFile,
    Range,
    EditComment,
    DeleteComment,
    Extent,
    Editor,
    Pager,
    Recheck,
    OtherPane,
    Zoom,
    Search,
    Copy,
    Back,
    Close,
}

pub const KEYS: Keymap<Action> = Keymap {
    title: "In a diff",
    bindings: &[
        bind(&["Space"], Action::Read, "Mark the file as read, and go to the next unread one"),
        bind(&["u"], Action::Unread, "Mark the file as unread"),
        bind(&["]"], Action::NextFile, "Next file"),
        bind(&["["], Action::PreviousFile, "Previous file"),
        bind(&["}"], Action::NextChange, "Next change"),
        bind(&["{"], Action::PreviousChange, "Previous change"),
        bind(&["T"], Action::NextUntested, "Next untested hunk"),
        bind(&["Enter"], Action::Open, "Open more context, or a folded file"),
        bind(&["c"], Action::Comment, "Comment on the line or the range"),
        bind(&["f"], Action::CommentOnFile, "Comment on the file"),
        bind(&["v"], Action::Range, "Begin a range"),
        bind(&["e"], Action::EditComment, "Edit the comment at the cursor, or else the commit message"),
        bind(&["x"], Action::DeleteComment, "Delete the comment at the cursor"),
        bind(&["i"], Action::Extent, "The whole change, or what is new since your last review"),
        bind(&["E"], Action::Editor, "Open the file at this line in your editor"),
        bind(&["D"], Action::Pager, "Open the diff in git's pager"),
        bind(&["C"], Action::Recheck, "Catch up with the target, and check again; with no checks, add some"),
        bind(&["Tab", "Shift-Tab", "Left", "Right"], Action::OtherPane, "The file list, or the lines"),
        bind(&["z"], Action::Zoom, "Zoom the pane, and back"),
        bind(&["/"], Action::Search, "Search all files"),
        bind(&["Y"], Action::Copy, "Copy the line or the range"),
        bind(&["Esc"], Action::Back, "Back: out of a range, a search, a zoom or the diff"),
        bind(&["q", "d"], Action::Close, "Close, and keep the place"),
    ],
};

/// Whether the match that is wanted is the next one.
pub const MATCHES: Keymap<bool> = Keymap {
    title: "While a diff is being searched",
    bindings: &[bind(&["n"], true, "Next match"), bind(&["N"], false, "Previous match")],
};

impl Diff {
    pub(super) fn press(&mut self, key: &Key, model: &mut Model) -> Flow {
        if let Some(motion) = MOTIONS.find(key) {
            self.go(self.focus, motion);
        } else if let Some(is_forward) = MATCHES.find(key)
            && self.query.is_some()
        {
            self.next_match(is_forward, model);
        } else if let Some(action) = self.deciding_action(key) {
            match self.ask(model).cloned() {
                Some(ask) => return decide::act(action, key, &ask, model),
                None => model.say(format!("There is no review of {} on screen to decide.", self.task)),
            }
        } else {
            let Some(action) = KEYS.find(key) else { return Flow::Pass };
            return self.act(action, model);
        }
        Flow::Stay
    }

    /// What a key does to the review as a whole.
    fn deciding_action(&self, key: &Key) -> Option<decide::Action> {
        let sheet = self.reading.as_ref().and_then(|reading| reading.sheet());
        match KEYS.find(key) {
            Some(Action::EditComment) if sheet.and_then(|sheet| sheet.comment_at_cursor()).is_none() => {
                Some(decide::Action::Edit)
            }
            _ => VERDICTS.find(key),
        }
    }

    pub(super) fn go(&mut self, pane: Pane, motion: Motion) {
        let Some(reading) = &mut self.reading else { return };
        match (pane, reading.sheet_mut()) {
            (Pane::Lines, Some(sheet)) => sheet.page.move_cursor(motion),
            _ => reading.go_to(motion.in_list(reading.current, reading.files.len())),
        }
    }

    pub(super) fn next_match(&mut self, is_forward: bool, model: &mut Model) {
        let (Some(reading), Some(query)) = (&mut self.reading, &self.query) else { return };
        if !reading.next_match(query, is_forward) {
            model.say(form::no_match(&model.last_search));
            self.query = None;
        }
    }

    fn act(&mut self, action: Action, model: &mut Model) -> Flow {
        match action {
            Action::Close => return self.close(model),
            Action::Back => return self.back(model),
            Action::Search => return form::search("Search the diff", model),
            Action::Zoom => self.is_zoomed = !self.is_zoomed,
            Action::OtherPane if self.focus == Pane::Lines => self.focus = Pane::Files,
            Action::OtherPane | Action::Open if self.focus == Pane::Files => self.focus = Pane::Lines,
            Action::NextFile => self.go(Pane::Files, Motion::Rows(1)),
            Action::PreviousFile => self.go(Pane::Files, Motion::Rows(-1)),
            Action::NextUntested => self.next_untested(model),
            Action::Recheck if model.is_guarding() => {}
            Action::Recheck => return decide::recheck(self.task, model),
            _ => return self.act_on_change(action, model),
        }
        Flow::Stay
    }

    fn next_untested(&mut self, model: &mut Model) {
        let untested = self.untested(model);
        if self.reading.as_mut().is_some_and(|reading| reading.next_untested(untested)) {
            self.focus = Pane::Lines;
        } else if untested.is_empty() {
            model.say("No hunk has been found untested. The review's card says how many were tried.");
        } else {
            model.say("The untested hunks are older than your last review. i shows the whole change.");
        }
    }

    fn act_on_change(&mut self, action: Action, model: &mut Model) -> Flow {
        let Some(reading) = &mut self.reading else { return Flow::Stay };
        match action {
            Action::Read | Action::Unread => {
                let Some(command) = reading.mark(self.task, action == Action::Read) else { return Flow::Stay };
                model.command(command, "");
                match reading.next_unread() {
                    Some(next) if action == Action::Read => reading.go_to(next),
                    Some(_) => {}
                    None => model.say("Every file is read."),
                }
            }
            Action::NextChange | Action::PreviousChange => reading.next_change(action == Action::NextChange),
            Action::Extent if reading.is_since_review().is_none() => {
                model.say("This is the whole change: you have not sent it back before.");
            }
            Action::Extent => reading.switch_extent(model.comments(self.task)),
            Action::Pager => {
                let from = reading.changes().from.clone();
                let to = reading.changes().to.clone();
                model.effect(Effect::Pager { git_dir: reading.review.git_dir.clone(), from, to });
            }
            _ => return self.act_on_file(action, model),
        }
        Flow::Stay
    }

    fn act_on_file(&mut self, action: Action, model: &mut Model) -> Flow {
        let task = self.task;
        let Some(reading) = &mut self.reading else { return Flow::Stay };
        let top = reading.review.top.clone();
        let Some(sheet) = reading.sheet_mut() else { return Flow::Stay };
        match (action, sheet.at_cursor()) {
            (Action::Comment, _) if self.focus == Pane::Lines => {
                let place = sheet.place();
                sheet.anchor = None;
                return comment_box(task, place, model);
            }
            (Action::Comment | Action::CommentOnFile, _) => {
                return comment_box(task, view::locate(&sheet.file.path, &[]), model);
            }
            (Action::Open, Some(RowContent::Comment { comment, .. })) => return edit_box(task, comment, model),
            (Action::EditComment, _) if let Some(comment) = sheet.comment_at_cursor() => {
                return edit_box(task, comment, model);
            }
            (Action::DeleteComment, _) if let Some(comment) = sheet.comment_at_cursor() => delete(task, comment, model),
            (Action::DeleteComment, _) => model.say("Put the cursor on one of your unsent comments first."),
            (Action::Open, Some(RowContent::Folded)) => sheet.unfold(),
            (Action::Open, _) => sheet.open_context(),
            (Action::Range, _) if sheet.anchor.is_some() => sheet.anchor = None,
            (Action::Range, _) => {
                sheet.anchor = sheet.page.cursor();
                self.focus = Pane::Lines;
            }
            (Action::Editor, _) => {
                model.effect(Effect::EditFile { task, path: top.join(&sheet.file.path), line: sheet.line_number() });
            }
            (Action::Copy, _) => {
                let lines: Vec<_> = sheet.selected_lines().iter().map(|line| &*line.text).collect();
                model.copy("the diff", &lines.join("\n"));
                sheet.anchor = None;
            }
            _ => {}
        }
        Flow::Stay
    }

    fn back(&mut self, model: &mut Model) -> Flow {
        let sheet = self.reading.as_mut().and_then(|reading| reading.sheet_mut());
        if let Some(sheet) = sheet
            && sheet.anchor.is_some()
        {
            sheet.anchor = None;
        } else if self.query.is_some() {
            self.query = None;
        } else if self.is_zoomed {
            self.is_zoomed = false;
        } else {
            return self.close(model);
        }
        Flow::Stay
    }

    pub(super) fn footer(&self, model: &Model) -> Vec<Hint> {
        let Some(reading) = &self.reading else { return KEYS.hints([(Action::Close, Some("close"))]) };
        let sheet = reading.sheet();
        if sheet.is_some_and(|sheet| sheet.anchor.is_some()) {
            let range = [(Action::Comment, "comment on the range"), (Action::Copy, "copy"), (Action::Back, "drop it")];
            return KEYS.hints(range.map(|(action, what)| (action, Some(what))));
        }
        if self.query.is_some() {
            let mut hints = MATCHES.hints([(true, Some("next match")), (false, Some("previous"))]);
            hints.extend(KEYS.hints([(Action::Comment, Some("comment")), (Action::Back, Some("end the search"))]));
            return hints;
        }

        let at_cursor = sheet.and_then(|sheet| sheet.at_cursor());
        let mut hints = KEYS.hints(match at_cursor {
            Some(RowContent::Comment { .. }) => {
                vec![(Action::EditComment, Some("edit")), (Action::DeleteComment, Some("delete"))]
            }
            Some(RowContent::Gap { .. }) => vec![(Action::Open, Some("more context"))],
            Some(RowContent::Folded) => vec![(Action::Open, Some("unfold"))],
            Some(_) => vec![(Action::Comment, Some("comment"))],
            None => Vec::new(),
        });
        if let Some(ask) = self.ask(model) {
            hints.extend(decide::hints(ask, false, model));
        }
        hints.extend(KEYS.hints([(Action::Read, reading.next_unread().map(|_| "read"))]));
        hints.extend(KEYS.hints([(Action::NextUntested, self.untested(model).first().map(|_| "untested"))]));
        let extent = reading.is_since_review().map(|is_since| if is_since { "whole change" } else { "since review" });
        hints.extend(KEYS.hints([(Action::Extent, extent)]));
        if sheet.is_some() {
            hints.extend([Hint::new("] [", "file"), Hint::new("} {", "change")]);
            hints.extend(KEYS.hints([(Action::Range, Some("range")), (Action::Editor, Some("editor"))]));
        }
        if let Some(ask) = self.ask(model) {
            hints.extend(decide::rare_hints(ask));
        }
        hints.extend(KEYS.hints([(Action::Close, Some("close"))]));
        hints
    }
}

fn comment_draft(task: TaskId, place: &Location) -> String {
    format!("comment on {task} at {place}")
}

fn comment_box(task: TaskId, place: Location, model: &mut Model) -> Flow {
    if model.task(task).is_some_and(|task| task.state.is_finished()) {
        model.say(format!("{task} has ended, so no comment would reach its agent."));
        return Flow::Stay;
    }
    let title = format!("Comment on {place}");
    let draft = comment_draft(task, &place);
    let form = Form::new(title, Fields::single("", ""), move |fields, _| {
        Ok(Some(Call::command(Command::Comment { task, place: place.clone(), text: fields.required()? }, "")))
    });
    form.correction().verb("save").open(draft, model)
}

fn edit_box(task: TaskId, comment: &Comment, model: &mut Model) -> Flow {
    let id = comment.id;
    let form =
        Form::new(format!("Comment on {}", comment.place), Fields::single(&comment.text, ""), move |fields, _| {
            Ok(Some(Call::command(Command::EditComment(task, id, fields.required()?), "")))
        });
    form.correction().verb("save").open(format!("comment {id} on {task}"), model)
}

/// Its text stays as a draft, so that a slip of the finger loses nothing.
fn delete(task: TaskId, comment: &Comment, model: &mut Model) {
    model.project.drafts.insert(DraftId(comment_draft(task, &comment.place)), Fields::single(&comment.text, ""));
    model.command(Command::DeleteComment(task, comment.id), "Deleted. c at the same place brings its text back.");
}
