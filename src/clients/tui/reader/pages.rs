//! What the pages say.

use jiff::tz::TimeZone;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::clients::tui::keys::{Help, Hint};
use crate::clients::tui::model::Model;
use crate::clients::tui::widgets::theme::{BOLD, DIM, KEY, WARN};
use crate::pure::domain::{Parking, units};
use crate::pure::text;
use crate::pure::view::{AgentView, Ledger, TrailEntry};

/// How many lines of an entry's text the papertrail shows.
const TRAIL_LINES: usize = 12;

/// The keys of the view that it was opened from, and then the agents.
pub fn help(tables: impl Iterator<Item = Help>, model: &Model) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let row = |Hint { keys, what }| Line::from(vec![Span::styled(format!("  {keys:<15} "), KEY), Span::raw(what)]);
    for table in tables {
        lines.push(Line::styled(table.title, BOLD));
        lines.extend(table.hints.into_iter().map(row));
        lines.push(Line::default());
    }
    if model.project.board.agents.is_empty() {
        lines.pop();
    } else {
        lines.push(Line::styled("Agents", BOLD));
        lines.extend(model.project.board.agents.iter().flat_map(|agent| status(agent, model)));
    }
    lines
}

fn status(agent: &AgentView, model: &Model) -> Vec<Line<'static>> {
    let state = match agent.parked {
        Some((cause, until)) => format!("{} for {}", Parking::condition(cause), units::show_interval(model.now, until)),
        None if agent.running > 0 => format!("{} running", agent.running),
        None if agent.online => "connected".into(),
        None => "idle".into(),
    };
    let model_name = agent.model.as_ref().map(|name| format!(" · {name}")).unwrap_or_default();
    let cost = agent.today.show_cost().map(|cost| format!(", {cost}")).unwrap_or_default();
    let tokens = agent.today.show_tokens();
    let facts = format!("  {}{model_name} · {} · {tokens} tokens{cost} today", agent.harness, agent.permissions);

    let mut lines = vec![vec![Span::raw(format!("  {:<12} {state:<10}", agent.name)), Span::styled(facts, DIM)].into()];
    for window in model.project.board.windows.iter().filter(|window| window.account == agent.name) {
        let style = if window.is_low() { WARN } else { DIM };
        lines.push(Line::styled(format!("      {}", window.brief(model.now)), style));
    }
    for balance in &agent.balances {
        let style = if balance.is_low() { WARN } else { DIM };
        lines.push(Line::styled(format!("      {}% used: {balance}", balance.percent()), style));
    }
    let live = model.project.board.tasks.iter().filter(|task| task.agent == agent.name && !task.state.is_finished());
    for task in live.take(10) {
        let title = text::one_line(&task.title, 40);
        let doing = model.project.doing(task, model.now);
        lines.push(Line::styled(format!("      {} {title}: {doing}", task.id), DIM));
    }
    lines
}

/// Prompts are long and much alike, so here they stay folded.
pub fn trail(entries: &[TrailEntry], zone: &TimeZone) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.is_bookkeeping) {
        lines.push(Line::styled(entry.headline(zone), if entry.actor == "human" { BOLD } else { Style::new() }));
        let body = entry.body().lines();
        let shown = if entry.kind == "prompt" { 0 } else { TRAIL_LINES };
        let folded = body.clone().count().saturating_sub(shown);
        let indented = |line: &str| Line::styled(format!("    {line}"), DIM);
        lines.extend(body.take(shown).map(indented));
        if folded > 0 {
            lines.push(indented(&format!("({} in `bgsup trail`)", text::count(folded, "more line"))));
        }
    }
    lines
}

pub fn usage(ledger: &Ledger) -> Vec<Line<'static>> {
    let styled = |line: String| if line.starts_with(' ') { Line::raw(line) } else { Line::styled(line, BOLD) };
    ledger.report(76).into_iter().map(styled).collect()
}
