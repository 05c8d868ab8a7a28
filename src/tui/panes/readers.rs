//! The contents of the readers: help, diff, papertrail, usage, and the two questions that need a yes.

use jiff::tz::TimeZone;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::config::Source;
use crate::domain::{Command, TaskId, units};
use crate::text;
use crate::tui::keymap::{KEYS, REPLAY_KEYS};
use crate::tui::model::{Call, Model, Reader};
use crate::tui::page::Page;
use crate::tui::rich;
use crate::tui::theme::{BOLD, DIM, KEY, WARN};
use crate::view::{AskView, Ledger, TaskView, TrailEntry};

fn reader(title: impl Into<String>, lines: Vec<Line<'static>>) -> Reader {
    Reader { title: title.into(), page: Page::from_top(lines), confirm: None, trail: None }
}

pub fn help(model: &Model) -> Reader {
    let (replaying, mut lines) = (model.player.is_some(), Vec::new());
    lines.extend((!replaying).then(|| Line::styled("Agents", BOLD)));
    for agent in &model.board.agents {
        let state = match agent.parked_until {
            Some(until) => {
                format!("rate limited for {}", units::show_interval(model.now, until))
            }
            None if agent.running > 0 => format!("{} running", agent.running),
            None => if agent.online { "connected" } else { "idle" }.into(),
        };
        let model_name = agent.model.as_ref().map(|name| format!(" · {name}")).unwrap_or_default();
        let cost = agent.today.show_cost().map(|cost| format!(", {cost}")).unwrap_or_default();
        let facts = format!(
            "  {}{model_name} · {} · {} tokens{cost} today",
            agent.harness,
            agent.permissions,
            agent.today.show_tokens()
        );
        lines.push(Line::from(vec![Span::raw(format!("  {:<12} {state:<10}", agent.name)), Span::styled(facts, DIM)]));
        lines.extend(agent.balances.iter().map(|balance| {
            Line::styled(
                format!("      {}% used: {balance}", balance.percent()),
                if balance.is_low() { WARN } else { DIM },
            )
        }));
        let tasks = model.board.tasks.iter().filter(|task| task.agent == agent.name && !task.state.is_finished());
        lines.extend(tasks.take(10).map(|task| {
            Line::styled(
                format!(
                    "      {} {}: {}",
                    task.id,
                    text::one_line(&task.title, 40),
                    super::lists::doing(model, task).0
                ),
                DIM,
            )
        }));
    }
    lines.extend((!replaying).then(Line::default).into_iter().chain([Line::styled("Keys", BOLD)]));
    let keys = REPLAY_KEYS
        .iter()
        .filter(|_| replaying)
        .chain(KEYS.iter().filter(|binding| !replaying || binding.action.only_looks()));
    lines.extend(keys.map(|binding| {
        Line::from(vec![Span::styled(format!("  {:<16}", binding.keys.join(" ")), KEY), Span::raw(binding.help)])
    }));
    reader(if replaying { "Keys" } else { "Status and keys" }, lines)
}

pub fn diff(task: TaskId, diff: &str) -> Reader {
    let (mut lines, mut files, mut in_header) = (Vec::new(), 0, false);
    for line in diff.lines().map(text::reveal) {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            lines.extend((files > 0).then(Line::default));
            lines.push(Line::styled(format!("━━ {}", paths.rsplit_once(" b/").map_or(paths, |(_, path)| path)), BOLD));
            (files, in_header) = (files + 1, true);
            continue;
        }
        in_header &= !line.starts_with("@@");
        match in_header {
            true if ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => {}
            true => lines.push(Line::styled(line, DIM)),
            false => lines.push(rich::diff_line(&line)),
        }
    }
    lines.extend((files == 0).then(|| Line::styled("No changes.", DIM)));
    reader(format!("Diff · {task} · {}", text::count(files, "file")), lines)
}

/// Prompts are long and much alike, so here they stay folded.
pub fn trail(task: Option<TaskId>, entries: &[TrailEntry], zone: &TimeZone) -> Reader {
    let mut lines = Vec::new();
    for entry in entries {
        lines.push(Line::styled(entry.headline(zone), if entry.actor == "human" { BOLD } else { Style::new() }));
        let body = entry.split().1.lines();
        let shown = if entry.kind == "prompt" { 0 } else { 12 };
        let folded = body
            .clone()
            .count()
            .checked_sub(shown + 1)
            .map(|more| format!("({} in `bgsup trail`)", text::count(more + 1, "more line")));
        lines.extend(
            body.take(shown).map(String::from).chain(folded).map(|line| Line::styled(format!("    {line}"), DIM)),
        );
    }
    let title = format!("Papertrail · {}", task.map_or("all tasks".into(), String::from));
    Reader { page: Page::following(lines), trail: Some(task), ..reader(title, Vec::new()) }
}

pub fn usage(ledger: &Ledger) -> Reader {
    let style = |line: &str| if line.starts_with(' ') { Style::new() } else { BOLD };
    reader("Usage", ledger.report(76).into_iter().map(|line| Line::styled(line.clone(), style(&line))).collect())
}

pub fn cancel(task: &TaskView) -> Reader {
    let id = task.id;
    let lines = vec![
        Line::styled(task.title.clone(), BOLD),
        Line::raw("This ends it and its children for good. Nothing is merged, and its files stay."),
    ];
    let call = Call::Do { command: Command::Cancel(id), said: format!("{id} is cancelled."), purpose: None };
    Reader { confirm: Some(("cancel the task", call)), ..reader(format!("Cancel {id}?"), lines) }
}

pub fn accept_anyway(ask: &AskView, keep: bool, call: Call) -> Reader {
    let effect = if keep { "accept, keep the branch" } else { ask.offer.approve.as_deref().unwrap_or_default() };
    let doubts = ask.doubts().into_iter().map(|doubt| Line::from(vec![Span::styled("! ", WARN), Span::raw(doubt)]));
    let lines = [Line::styled(format!("y will {effect}, in spite of:"), BOLD)].into_iter().chain(doubts).collect();
    Reader { confirm: Some(("accept anyway", call)), ..reader(format!("Accept {} anyway?", ask.task), lines) }
}

pub fn trust(source: Source) -> Reader {
    let lead = [
        Line::styled(
            "This project's settings can name commands that will run as you. No task starts until you trust them.",
            BOLD,
        ),
        Line::default(),
    ];
    let lines = lead.into_iter().chain(source.text.lines().map(|line| Line::raw(text::reveal(line)))).collect();
    Reader { confirm: Some(("trust it", Call::Trust(source))), ..reader("Trust .bgsup.yaml?", lines) }
}
