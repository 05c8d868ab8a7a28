//! One entry of the papertrail, and its forms as text.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::pure::domain::TaskId;
use crate::pure::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrailEntry {
    pub seq: usize,
    pub at: Timestamp,
    pub actor: String,
    pub kind: String,
    pub task: Option<TaskId>,
    /// The first line sums it up.
    pub text: String,
    /// It tells a person nothing that its neighbours do not, so only the JSON form has it.
    pub is_bookkeeping: bool,
    /// More fields for the JSON form.
    pub data: Map<String, Value>,
}

impl TrailEntry {
    fn first_line(&self) -> &str {
        self.text.trim_end().split('\n').next().unwrap_or_default()
    }

    /// What follows the line that sums it up.
    pub fn body(&self) -> &str {
        self.text.trim_end().split_once('\n').map_or("", |(_, rest)| rest)
    }

    /// For a reader off this machine: with each check's and hook's result, and not what it printed.
    pub fn without_output(mut self) -> TrailEntry {
        let findings = self.data.remove("evidence").unwrap_or_default();
        let commands = findings
            .as_array()
            .into_iter()
            .flatten()
            .filter(|found| found["test"] == "check" || found["test"] == "hook");
        for detail in commands.filter_map(|found| found["detail"].as_str()).filter(|detail| detail.contains('\n')) {
            self.text = self.text.replacen(detail, detail.lines().next().unwrap_or_default(), 1);
        }
        self
    }

    /// Time, task, kind and actor, then the line that sums it up.
    pub fn headline(&self, zone: &jiff::tz::TimeZone) -> String {
        let time = self.at.to_zoned_datetime(zone.clone());
        let task = self.task.map(String::from).unwrap_or_default();
        format!("{} {task:<4} {:<9} {}: {}", time.strftime("%m-%d %H:%M:%S"), self.kind, self.actor, self.first_line())
    }

    pub fn markdown(&self) -> String {
        let headline = self.first_line();
        let task = self.task.map(|task| format!(" {task}")).unwrap_or_default();
        let body: String = self.body().lines().map(|line| format!("      {line}\n")).collect();
        let gap = if body.is_empty() { "" } else { "\n" };
        text::clean(&format!("- {:.0} **{}**{task} ({}): {headline}\n{gap}{body}{gap}", self.at, self.kind, self.actor))
            .into()
    }
}
