//! The accounts' usage windows, as people read them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Viewer;
use crate::pure::domain::{AgentName, Window, units};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowView {
    pub account: AgentName,
    pub window: Window,
    /// Its reset, in local time.
    pub resets: String,
}

impl Viewer<'_> {
    /// Those that have not reset yet.
    pub fn windows(&self) -> Vec<WindowView> {
        let mut views = Vec::new();
        for (name, account) in &self.state.accounts {
            views.extend(account.windows_at(self.now.timestamp()).map(|window| WindowView {
                account: name.clone(),
                window: window.clone(),
                resets: units::show_moment(window.resets_at, self.now),
            }));
        }
        views
    }
}

impl WindowView {
    pub fn is_low(&self) -> bool {
        self.window.used_percent.is_some_and(|used| used >= 80)
    }

    /// `5h`, `7d opus`.
    pub fn span(&self) -> String {
        let name = self.window.name.replace("five_hour", "5h").replace("seven_day", "7d").replace('_', " ");
        crate::pure::text::one_line(&name, 24)
    }

    /// `claude 5h 62%, resets in 2h 10m`, for a line with little room.
    pub fn brief(&self, now: Timestamp) -> String {
        let used = self.window.used_percent.map(|used| format!(" {used}%")).unwrap_or_default();
        let left = units::show_interval(now, self.window.resets_at);
        format!("{} {}{used}, resets in {left}", self.account, self.span())
    }
}
