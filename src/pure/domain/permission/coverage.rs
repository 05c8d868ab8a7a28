//! Whether the saved rules and a task's checks allow a request.

use indexmap::IndexSet;

use super::shell;
use super::{Coverage, Rule, SHELL, Standing, ToolUse};
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

const OWN_CHECKS: &str = "the task's own checks";

impl State {
    pub fn coverage(&self, task: &Task, request: &ToolUse) -> Coverage {
        let holds = |rule: &&Rule| rule.task.is_none_or(|owner| self.lineage(task).any(|task| task.id == owner));
        let rules =
            || self.rules.iter().filter(holds).filter(|rule| rule.tool == request.tool && rule.answers_requests());
        if request.tool != SHELL {
            let folders = request.folders();
            let folders = if folders.is_empty() { vec![None] } else { folders.into_iter().map(Some).collect() };
            let (mut grounds, mut lacking) = (Vec::new(), Vec::new());
            for folder in folders {
                match rules().find(|rule| rule.folder.is_none() || rule.folder.as_deref() == folder) {
                    Some(rule) => grounds.push(format!("the rule for {rule}")),
                    None => lacking.push(Rule {
                        tool: request.tool.clone(),
                        folder: folder.map(Into::into),
                        ..Rule::default()
                    }),
                }
            }
            return if lacking.is_empty() { Coverage::Whole(grounds) } else { Coverage::Lacking(lacking) };
        }

        // A check runs whatever tests the agent has written.
        let checks = if request.standing == Standing::Leaves { Vec::new() } else { self.checks(task) };
        if checks.contains(&request.target.trim()) {
            return Coverage::Whole(vec![OWN_CHECKS.into()]);
        }
        let commands = match shell::commands(&request.target) {
            Ok(commands) => commands,
            Err(obstacle) => return Coverage::Never(obstacle),
        };
        let checks: Vec<_> = checks.into_iter().filter_map(|check| shell::commands(check).ok()).collect();
        let dir = task.workspace.as_ref().map_or(&task.spec.place.dir, |workspace| &workspace.dir);

        let mut grounds = IndexSet::new();
        let mut lacking = IndexSet::new();
        for command in commands {
            if let Some(rule) = rules().find(|rule| rule.covers(&command)) {
                grounds.insert(format!("the rule for {rule}"));
            } else if checks.iter().any(|check| matches!(&check[..], [only] if *only == command)) {
                grounds.insert(OWN_CHECKS.into());
            } else if shell::cd_within(&command, dir).is_some() && !request.follows_link_out {
                grounds.insert("staying in the task's directory".into());
            } else {
                lacking.insert(Rule::for_command(&command));
            }
        }

        if lacking.is_empty() {
            Coverage::Whole(grounds.into_iter().collect())
        } else {
            Coverage::Lacking(lacking.into_iter().collect())
        }
    }
}
