//! The first view: the inbox, the tasks, the selected ask and its task's output.

mod draw;
mod inbox;
mod layout;
mod moving;
mod tasks;
mod work;

use layout::Areas;
use ratatui::Frame;
use ratatui::layout::Rect;
use tasks::Tasks;

use super::card::Card;
use super::decide::{self, ANSWERS, VERDICTS, marked};
use super::form;
use super::keys::{Help, Hint, Key, MOTIONS};
use super::message::{ProjectId, Query, ViewEvent};
use super::model::{In, Model};
use super::output::Output;
use super::view::{Flow, Mouse, View};
use super::widgets::list::Targets;
use crate::pure::domain::{AskId, AskKind, TaskId};
use crate::pure::view::AskView;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Pane {
    #[default]
    Inbox,
    Tasks,
    Ask,
    Output,
}

#[derive(Default)]
pub struct Home {
    focus: Pane,
    is_zoomed: bool,
    tasks: Tasks,
    /// The one that the card and the output are about.
    project: ProjectId,
    card: Card,
    output: Output,
    /// The ask that the next two are about.
    seen: Option<AskId>,
    /// It came up by itself, and has not been drawn.
    is_ask_new: bool,
    is_popup_dismissed: bool,
    /// The rest is as it was last drawn.
    has_drawn: bool,
    is_narrow: bool,
    areas: Areas,
    tabs: Targets<Pane>,
    ask_rows: Targets<In<AskId>>,
    task_rows: Targets<In<TaskId>>,
}

impl Pane {
    fn present(model: &Model) -> Vec<Pane> {
        let ask = model.shown_ask().map(|_| Pane::Ask);
        [Pane::Inbox, Pane::Tasks].into_iter().chain(ask).chain([Pane::Output]).collect()
    }
}

impl Home {
    /// The tables of the keys that `navigate` takes.
    pub fn navigation_help() -> Vec<Help> {
        vec![moving::KEYS.help(), MOTIONS.help()]
    }

    fn is_single(&self) -> bool {
        self.is_zoomed || self.is_narrow
    }

    fn inbox_leads(&self) -> bool {
        matches!(self.focus, Pane::Inbox | Pane::Ask)
    }

    /// A delegation asks to spend more, and a proposal is to be read, so these come up over the panes.
    fn shows_popup(&self, model: &Model) -> bool {
        let pops_up = model.shown_ask().is_some_and(|ask| ask.kind == AskKind::Delegation || ask.proposal().is_some());
        let allows_popups = self.inbox_leads() && !self.is_single() && model.replay.is_none();
        pops_up && allows_popups && !self.is_popup_dismissed
    }

    fn shows_proposal(&self, model: &Model) -> bool {
        self.shows_popup(model) && model.shown_ask().is_some_and(|ask| ask.proposal().is_some())
    }

    fn is_card_shown(&self) -> bool {
        self.areas.ask.height > 2
    }

    /// Elsewhere Enter opens what it is on.
    fn enter_answers(&self, ask: &AskView) -> bool {
        ask.offer.answer.is_some() && self.inbox_leads() && self.is_card_shown()
    }

    /// Nothing is decided that is not on screen: a key that would do that brings it there instead.
    fn decide(&mut self, action: decide::Action, key: &Key, model: &mut Model) -> Flow {
        let Some(ask) = model.shown_ask().cloned() else {
            if let Some(task) = model.selection.task {
                model.say(format!("{task} has nothing to decide. Space goes to the next ask."));
            }
            return Flow::Stay;
        };

        if !self.is_card_shown() {
            self.focus = Pane::Ask;
            model.hold_keys();
            model.say("Nothing is decided yet: this is the ask.");
            return Flow::Stay;
        }

        let accepts_assumption = !model.is_guarding() && decide::accepts_assumption(action, &ask, model);
        if accepts_assumption && !self.card.show_assumption() {
            model.hold_keys();
            model.say("Nothing is decided yet: this is the assumption.");
            return Flow::Stay;
        }
        decide::act(action, key, &ask, model)
    }

    /// Another project has the same ids for other things.
    fn notice_project(&mut self, model: &Model) {
        if self.project != model.project.id {
            self.project = model.project.id;
            self.card = Card::default();
            self.output = Output::default();
            self.seen = None;
        }
    }

    fn take_found(&mut self, words: String, model: &mut Model) {
        let first = model.shown().into_iter().find_map(|project| Some(In(project.id, project.found.first()?.id)));
        let Some(first) = first else {
            self.tasks.search = None;
            return self.search_output(&words, model);
        };
        model.select_task(first);
        self.tasks.search = Some(words);
        self.focus = Pane::Tasks;
    }

    fn ask_hints(&self, ask: &AskView, model: &Model) -> Vec<Hint> {
        let is_behind = ask.prospects.as_ref().is_some_and(|review| review.behind > 0 && !review.has_no_checks);
        let mut hints = work::KEYS.hints([(work::Action::Diff, ask.verdict.map(|_| "diff"))]);
        if self.is_card_shown() {
            hints.splice(..0, decide::hints(ask, self.enter_answers(ask), model));
        }
        hints.extend(work::KEYS.hints([(work::Action::Recheck, ask.has_no_checks().then_some("add a check"))]));
        hints.extend(marked::first_hints(model));
        hints.extend(moving::KEYS.hints([(moving::Action::NextAsk, model.asks().get(1).map(|_| "skip"))]));
        hints.extend(work::KEYS.hints([(work::Action::Recheck, is_behind.then_some("check again"))]));
        hints.extend(work::KEYS.hints([(work::Action::Permit, (ask.kind == AskKind::Permission).then_some("level"))]));
        hints.extend(decide::rare_hints(ask));
        hints
    }
}

impl View for Home {
    fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model) {
        self.draw_panes(frame, area, model);
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        if self.inbox_leads()
            && let Some(flow) = marked::press(key, model)
        {
            return flow;
        }
        let enter_answers = model.shown_ask().is_some_and(|ask| self.enter_answers(ask));
        let flow = match (VERDICTS.find(key).or(ANSWERS.find(key)), work::KEYS.find(key)) {
            (Some(action), _) if action != decide::Action::Answer || enter_answers => self.decide(action, key, model),
            (_, Some(action)) => work::act(action, model),
            _ => self.navigate(key, model),
        };

        if work::KEYS.find(key) == Some(work::Action::Projects) {
            self.tasks.search = None;
            self.focus = Pane::Inbox;
            model.forget_found();
        }
        self.is_popup_dismissed |= matches!(flow, Flow::Open(_)) && !self.shows_proposal(model);
        flow
    }

    fn hints(&self, model: &Model) -> Vec<Hint> {
        if self.inbox_leads()
            && let Some(mut hints) = marked::hints(model)
        {
            hints.extend(moving::KEYS.hints([(moving::Action::Quit, Some("quit"))]));
            return hints;
        }
        let ask = model.shown_ask();
        let open = match self.focus {
            Pane::Output => self.output.verb(),
            Pane::Inbox if ask.is_some() && !self.is_card_shown() => Some("open"),
            Pane::Tasks if self.is_single() => Some("output"),
            _ => None,
        };
        let mut hints = moving::KEYS.hints([
            (moving::Action::Open, open),
            (moving::Action::Back, self.tasks.search.as_ref().map(|_| "all tasks")),
        ]);
        if let Some(ask) = ask {
            hints.extend(self.ask_hints(ask, model));
        }
        hints.extend(work::KEYS.hints([
            (work::Action::NewTask, Some("new task")),
            (work::Action::Projects, (model.projects().len() > 1).then_some("projects")),
        ]));
        if let Some(task) = model.shown_task()
            && (ask.is_none() || !self.inbox_leads())
        {
            hints.extend(work::hints(task, model));
            hints.extend(moving::KEYS.hints([(moving::Action::Search, Some("find"))]));
        }
        hints.extend(moving::KEYS.hints([(moving::Action::Quit, Some("quit"))]));
        hints
    }

    fn help(&self) -> Vec<Help> {
        let deciding = [VERDICTS.help(), ANSWERS.help()].into_iter().chain(marked::help());
        deciding.chain([work::KEYS.help()]).chain(Home::navigation_help()).collect()
    }

    fn mouse(&mut self, mouse: Mouse, model: &mut Model) {
        self.point(mouse, model);
    }

    fn search(&mut self, words: &str, model: &mut Model) {
        if self.searches_output(model) {
            return self.search_output(words, model);
        }
        model.forget_found();
        let within_reach = model.shown().into_iter().filter(|project| !model.is_out_of_reach(project));
        for project in within_reach.map(|project| project.id).collect::<Vec<_>>() {
            model.project_mut(project).is_being_searched = true;
            model.query_in(project, Query::Find(words.into()));
        }
    }

    fn hear(&mut self, event: ViewEvent, model: &mut Model) -> Option<ViewEvent> {
        match event {
            ViewEvent::Output(task, batch) => self.output.take(task, batch, &model.last_search),
            ViewEvent::NotInOutput => model.say(form::no_match(&model.last_search)),
            ViewEvent::Reconnected => self.output.read_again(),
            ViewEvent::Found(words) => self.take_found(words, model),
            ViewEvent::Queued(task) if model.selection.ask.is_none() => model.select(task, None),
            other => return Some(other),
        }
        None
    }

    fn follow(&mut self, model: &mut Model) -> Flow {
        // A zoom on an ask ends with it.
        let is_zoomed_on_ask = self.is_zoomed && self.focus == Pane::Ask;
        if is_zoomed_on_ask && model.shown_ask().is_none() {
            self.unzoom();
        }

        self.is_ask_new |= model.mend_selection(self.inbox_leads());
        self.notice_project(model);
        if self.seen != model.selection.ask {
            self.seen = model.selection.ask;
            self.is_popup_dismissed = false;
        }
        if self.focus == Pane::Ask && self.seen.is_none() {
            self.focus = Pane::Inbox;
        }
        self.output.follow(model);
        Flow::Stay
    }
}
