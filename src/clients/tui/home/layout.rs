//! Where the panes go: side by side, one above the other, or one at a time.

use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::{Pane, inbox};
use crate::clients::tui::card::Heights;
use crate::clients::tui::widgets::frame::WIDE;
use crate::clients::tui::widgets::list;

/// A pane of this height is only its title.
const BAR: u16 = 1;
/// With fewer rows than this, a pane shows nothing of use.
const USEFUL: u16 = 4;

/// How many rows of the inbox are seen at once, while the human goes through it.
const OVERVIEW: u16 = 8;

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
    /// Its card only supports a decision, since its row and its diff tell too.
    pub is_review: bool,
}

/// The width of the card and the output.
pub fn main_width(body: Rect) -> u16 {
    if body.width < WIDE { body.width } else { body.width - (body.width * 2 / 5).min(96) }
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
    let rows = (needs.asks * inbox::lines_for_each(lists.width)).max(1);
    let most = if needs.focus == Pane::Tasks { lists.height / 2 } else { lists.height - lists.height / 6 };
    let [inbox, tasks] = split(lists, (rows + 2).min(most));
    let [ask, output] = split(main, card_height(needs, main.height));
    Areas { tabs: Rect::ZERO, inbox, tasks, ask, output }
}

/// The list that is not being used shrinks to its title.
fn stacked(body: Rect, needs: &Needs) -> Areas {
    let is_in_inbox = matches!(needs.focus, Pane::Inbox | Pane::Ask) && needs.asks > 0;
    let least = needs.card.map_or(0, |card| card.least);
    let [inbox, rest] = split(body, if is_in_inbox { inbox_rows(body, needs, least) + 2 } else { BAR });
    if is_in_inbox && needs.card.is_some() && rest.height < least.saturating_add(2 * BAR) {
        return Areas { inbox, ask: rest, ..Areas::default() };
    }

    let list = needs.task_rows.saturating_add(2).min(body.height * 2 / 5);
    let is_spare = rest.height >= needs.card.map_or(0, |card| card.full).saturating_add(list + 2 * USEFUL);
    let shows_list = needs.task_rows > 0 && (needs.focus == Pane::Tasks || needs.card.is_none() || is_spare);
    let [tasks, main] = split(rest, if shows_list { list } else { BAR });
    let [ask, output] = split(main, card_height(needs, main.height));
    Areas { tabs: Rect::ZERO, inbox, tasks, ask, output }
}

/// Above a card that needs `least` rows.
fn inbox_rows(body: Rect, needs: &Needs, least: u16) -> u16 {
    let wanted = match needs.focus {
        Pane::Ask => 3,
        _ => OVERVIEW.max(body.height / 3) * inbox::lines_for_each(body.width),
    };
    let for_card = if needs.is_review && needs.focus == Pane::Inbox { least.min(OVERVIEW + 2) } else { least };
    let beside_card = body.height.saturating_sub(for_card.saturating_add(2));
    (needs.asks * inbox::lines_for_each(body.width)).min(wanted).min(beside_card.max(1))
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
