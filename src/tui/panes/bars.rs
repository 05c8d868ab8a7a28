//! The top line, the notices, and the footer with the keys that apply now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::domain::{Measure, Scope, TaskState};
use crate::text;
use crate::tui::form::Purpose;
use crate::tui::keymap::Action;
use crate::tui::model::{Flash, Model, Overlay, Pane};
use crate::tui::rich;
use crate::tui::theme::{BAD, BOLD, DIM, KEY, WARN};
use crate::view::Board;

pub fn header(frame: &mut Frame, area: Rect, model: &Model) {
    let board = &model.board;
    let mut left =
        vec![Span::styled(" bgsup ", KEY), Span::styled(format!(" {}  ", text::one_line(&board.project, 20)), BOLD)];
    let count = |state| board.tasks.iter().filter(|task| task.state == state).count();
    let asks = model.inbox().count();
    let counts = [
        (asks, if asks == 1 { "needs you" } else { "need you" }, KEY),
        (count(TaskState::Running), "running", Style::new()),
        (count(TaskState::Queued), "queued", Style::new()),
    ];
    match &model.player {
        Some(player) => left.push(Span::raw(format!(
            "{} · {}x · {}%",
            if player.paused { "paused" } else { "playing" },
            2_f64.powi(player.speed),
            player.percent()
        ))),
        None if board.held => left.push(Span::styled("STOPPED", BAD.patch(BOLD))),
        None => {
            for (index, (number, what, style)) in counts.into_iter().filter(|(number, ..)| *number > 0).enumerate() {
                left.extend([
                    Span::styled(if index > 0 { " · " } else { "" }, DIM),
                    Span::styled(format!("{number} {what}"), style),
                ]);
            }
        }
    }
    let low = board.agents.iter().flat_map(|agent| &agent.balances).filter(|balance| balance.is_low());
    let tightest = low.chain(&board.balances).max_by_key(|balance| (balance.is_low(), balance.measure == Measure::Usd));
    let spending = match tightest {
        Some(cap) => format!(
            "{}{}{} of {}",
            if cap.is_low() { "! " } else { "" },
            if let Scope::Agent(agent) = &cap.scope { format!("{agent} ") } else { String::new() },
            cap.measure.figure(cap.spent),
            cap.measure.show(cap.cap)
        ),
        None => board.today.show_cost().unwrap_or_else(|| format!("{} tokens", board.today.show_tokens())),
    };
    let (done, total) = board.progress;
    let right = match model.player {
        Some(_) => Line::raw(format!("{spending} ")),
        None => Line::from(vec![
            Span::raw(format!(" {}% ({done}/{total})  ", Board::percent(board.progress))),
            Span::styled(
                format!("{spending} today "),
                if tightest.is_some_and(|cap| cap.is_low()) { WARN } else { Style::new() },
            ),
        ]),
    };
    frame.render_widget(Line::from(left), area);
    frame.render_widget(right.right_aligned(), area);
}

pub fn notices(model: &Model, width: u16) -> Vec<Line<'static>> {
    let flash = model.flash.iter().map(|flash| match flash {
        Flash::Info(words) => (format!(" {words}"), Style::new()),
        Flash::Error(words) => (format!(" ! {words}"), BAD),
    });
    let standing = model.offline.iter().chain(&model.board.notices).map(|notice| (format!(" ! {notice}"), WARN));
    let lines = standing.chain(flash).flat_map(|(words, style)| {
        rich::wrap(Line::styled(text::head(&words, 1000).replace('\n', " "), style), width.into()).into_iter().take(3)
    });
    // The row is always there, so that a message does not move the panes.
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { vec![Line::default()] } else { lines }
}

pub fn footer(frame: &mut Frame, area: Rect, model: &Model) {
    if let Some(letter) = model.foreign_key {
        let hint = format!(" `{letter}` is no key: switch to a Latin layout.");
        return frame.render_widget(Line::styled(hint, WARN), area);
    }
    let mut keys = keys(model);
    let width = |keys: &[(&str, String)]| keys.iter().map(|(key, what)| key.width() + what.width() + 3).sum::<usize>();
    // The first keys matter most, and the last two lead to all the others.
    while width(&keys) > area.width.into() && keys.len() > 1 {
        keys.remove(if keys.len() > 4 { keys.len() - 3 } else { keys.len() - 1 });
    }
    let style = if model.is_guarding() && !matches!(model.overlays.last(), Some(Overlay::Form(_))) { DIM } else { KEY };
    let spans = keys.into_iter().flat_map(|(key, what)| {
        [Span::styled(format!(" {key}"), style), Span::raw(format!(" {} ", text::clean(&what)))]
    });
    frame.render_widget(spans.collect::<Line>(), area);
}

fn keys(model: &Model) -> Vec<(&'static str, String)> {
    let fixed =
        |keys: &[(&'static str, &str)]| keys.iter().map(|(key, what)| (*key, (*what).to_owned())).collect::<Vec<_>>();
    let actions: Vec<(Action, Option<&str>)> = match (model.overlays.last(), &model.player) {
        (Some(Overlay::Form(form)), _) if form.purpose == Purpose::Search => {
            return fixed(&[("Enter", "find the next match"), ("Esc", "close")]);
        }
        (Some(Overlay::Form(form)), _) if form.focused_text().is_none() => {
            return fixed(&[("Enter", "send"), ("←→", "choose"), ("Tab", "next field"), ("Esc", "keep the draft")]);
        }
        (Some(Overlay::Form(form)), _) => {
            let mut keys = fixed(&[
                ("Enter", "send"),
                ("Tab", "next field"),
                ("Ctrl-J", "new line"),
                ("Ctrl-G", "editor"),
                ("Esc", "keep the draft"),
            ]);
            keys.retain(|(key, _)| *key != "Tab" || form.fields.len() > 1);
            return keys;
        }
        (Some(Overlay::Reader(reader)), _) => match &reader.confirm {
            Some((effect, _)) => vec![(Action::Approve, Some(effect)), (Action::Reject, Some("no"))],
            None => {
                let other = reader
                    .trail
                    .map(|task| (Action::Trail.key(), if task.is_some() { "all tasks" } else { "this task" }));
                return fixed(
                    &[("j k", "scroll"), ("/", "search")]
                        .into_iter()
                        .chain(other)
                        .chain([("Esc", "close")])
                        .collect::<Vec<_>>(),
                );
            }
        },
        (None, Some(player)) => {
            let play = if player.paused { "play" } else { "pause" };
            [
                (Action::Play, play),
                (Action::Step, "step"),
                (Action::NextSignal, "next signal"),
                (Action::Faster, "faster"),
                (Action::Slower, "slower"),
                (Action::Help, "keys"),
                (Action::Quit, "quit"),
            ]
            .map(|(action, what)| (action, Some(what)))
            .into()
        }
        (None, None) => in_panes(model),
    };
    actions.into_iter().filter_map(|(action, what)| Some((action.key(), what?.to_owned()))).collect()
}

fn in_panes(model: &Model) -> Vec<(Action, Option<&str>)> {
    let mut actions = vec![(Action::Release, model.board.held.then_some("release"))];
    if let Some(ask) = model.shown_ask() {
        let question = ask.questions.get(model.question_number());
        let assumes = question.map(|question| question.current_assumption.as_ref().map(|_| "accept the assumption"));
        actions.extend([
            (Action::Pick, question.filter(|question| !question.options.is_empty()).map(|_| "pick")),
            (Action::Approve, assumes.unwrap_or(ask.offer.approve.as_deref())),
            (Action::Answer, ask.offer.answer.as_deref().filter(|_| model.focus != Pane::Tasks)),
            (Action::Reject, ask.offer.reject.as_deref()),
            (Action::Always, ask.offer.always.as_ref().map(|_| "always")),
            (Action::Edit, ask.offer.caps.as_ref().map(|_| "edit")),
            (Action::Diff, ask.verdict.map(|_| "diff")),
            (Action::Keep, ask.offer.keep.then_some("keep branch")),
            (Action::Recheck, ask.prospects.as_ref().filter(|review| review.behind > 0).map(|_| "check again")),
            (Action::Skip, model.inbox().nth(1).map(|_| "skip")),
        ]);
    }
    actions.push((Action::NewTask, Some("new task")));
    if let Some(task) = model.shown_task().filter(|_| model.ask.is_none() || model.focus != Pane::Inbox) {
        let is = |state| task.state == state;
        actions.extend([
            (
                Action::Message,
                (!task.state.is_finished() || is(TaskState::Done)).then_some(if is(TaskState::Done) {
                    "follow up"
                } else {
                    "message"
                }),
            ),
            (Action::Stop, (is(TaskState::Running) || is(TaskState::Queued)).then_some("stop")),
            (Action::Resume, (is(TaskState::Paused) && !model.board.held).then_some("resume")),
            (Action::Diff, (task.turns > 0 && model.ask.is_none()).then_some("diff")),
            (Action::Trail, Some("trail")),
        ]);
    }
    let busy = !model.board.held && model.board.tasks.iter().any(|task| task.state == TaskState::Running);
    actions.extend([
        (Action::StopAll, busy.then_some("stop all")),
        (Action::Help, Some("keys")),
        (Action::Quit, Some("quit")),
    ]);
    actions
}
