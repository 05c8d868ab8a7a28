//! Where the panes go: side by side, one above the other, or one at a time.

use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::Pane;
use crate::clients::tui::card::Heights;
use crate::clients::tui::widgets::frame::WIDE;
use crate::clients::tui::widgets::list;

/// A pane of this height is only its title.
const BAR: u16 = 1;
/// With fewer rows than this, a pane shows nothing of use.
const USEFUL: u16 = 4;

/// A pane that is not shown has an empty area.
#[derive(Default)]
pub struct Areas {
    /// Names the panes, where only one shows.
    pub tabs: Rect,
    pub inbox: Rect,
    pub tasks: Rect,
    pub ask: Rect,
    pub output: Rect,
}

/// What there is to show.
pub struct Needs {
    pub focus: Pane,
    pub asks: u16,
    pub task_rows: u16,
    pub card: Option<Heights>,
}

/// The width of the card and the output.
pub fn main_width(body: Rect) -> u16 {
    if body.width < WIDE { body.width } else { body.width - (body.width * 2 / 5).min(76) }
}

impl Areas {
    pub fn single(body: Rect, pane: Pane) -> Areas {
        let [tabs, rest] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(body);
        let area = |of: Pane| if of == pane { rest } else { Rect::ZERO };
        Areas {
            tabs,
            inbox: area(Pane::Inbox),
            tasks: area(Pane::Tasks),
            ask: area(Pane::Ask),
            output: area(Pane::Output),
        }
    }

    pub fn together(body: Rect, needs: &Needs) -> Areas {
        if body.width < WIDE { stacked(body, needs) } else { columns(body, needs) }
    }

    pub fn pane_at(&self, at: Position) -> Option<Pane> {
        // The ask may be a popup over the others.
        let panes =
            [(self.ask, Pane::Ask), (self.inbox, Pane::Inbox), (self.tasks, Pane::Tasks), (self.output, Pane::Output)];
        list::target_at(&panes, at)
    }
}

fn columns(body: Rect, needs: &Needs) -> Areas {
    let [lists, main] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(main_width(body))]).areas(body);
    let [inbox, tasks] = split(lists, needs.asks.max(1).saturating_add(2).min(lists.height / 2));
    let [ask, output] = split(main, card_height(needs, main.height));
    Areas { tabs: Rect::ZERO, inbox, tasks, ask, output }
}

/// The list that is not being used shrinks to its title.
fn stacked(body: Rect, needs: &Needs) -> Areas {
    let is_in_inbox = matches!(needs.focus, Pane::Inbox | Pane::Ask) && needs.asks > 0;
    let inbox_height = if is_in_inbox {
        let beside_lead =
            body.height.saturating_sub(needs.card.map_or(0, |card| card.least).saturating_add(2 * BAR + 2));
        needs.asks.min((body.height / 6).max(3)).min(beside_lead.max(1)) + 2
    } else {
        BAR
    };
    let [inbox, rest] = split(body, inbox_height);

    let list = needs.task_rows.saturating_add(2).min(body.height * 2 / 5);
    let is_spare = rest.height >= needs.card.map_or(0, |card| card.full).saturating_add(list + 2 * USEFUL);
    let shows_list = needs.task_rows > 0 && (needs.focus == Pane::Tasks || needs.card.is_none() || is_spare);
    let [tasks, main] = split(rest, if shows_list { list } else { BAR });
    let [ask, output] = split(main, card_height(needs, main.height));
    Areas { tabs: Rect::ZERO, inbox, tasks, ask, output }
}

/// The card's share of what it has with the output.
fn card_height(needs: &Needs, height: u16) -> u16 {
    let Some(card) = needs.card else { return 0 };
    let most = match needs.focus {
        Pane::Output => height / 3,
        _ if height > 30 => (height - 8).max(card.least.min(height - BAR)),
        _ => height.saturating_sub(BAR),
    };
    let wanted = card.full.min(most);
    if height - wanted < USEFUL { most } else { wanted }
}

fn split(area: Rect, upper: u16) -> [Rect; 2] {
    let upper = upper.min(area.height);
    [Rect { height: upper, ..area }, Rect { y: area.y + upper, height: area.height - upper, ..area }]
}
