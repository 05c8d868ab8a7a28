//! What an agent is told when it calls: its mail, its context, and the tasks around it.

use super::Engine;
use super::prompt_files::PromptFiles;
use crate::pure::domain::{ANY_AGENT, Actor, Command, Event, Holder, MailEvent, Observation, Task, TaskId, TurnEvent};
use crate::pure::prompt::{TemplateError, TurnInputs};
use crate::system::wire::Briefing;

impl Engine {
    /// `about` is the task that the call named. `diffs` has one for each review that the caller holds.
    pub fn check_in(
        &mut self,
        actor: &Actor,
        holder: Option<Holder>,
        about: Option<TaskId>,
        diffs: &[(TaskId, String)],
    ) -> Result<Briefing, String> {
        let (agent, own) = match actor {
            Actor::Agent(task) => (self.state.find_task(*task)?.agent.clone(), Some(*task)),
            Actor::Outside(agent) => (agent.clone(), None),
            Actor::Human | Actor::Supervisor => return Err("only an agent has mail to collect".into()),
        };
        let messages = self.collect(actor, &agent, holder, diffs).map_err(|flaw| flaw.to_string())?;
        self.view(|viewer| {
            let state = viewer.state;
            let waits = viewer.waits();
            let held = state
                .unfinished()
                .filter(|task| task.holder.is_some() && task.agent == agent)
                .max_by_key(|task| (Some(task.id) == about, task.turn.is_some()));
            let context = viewer.context(&agent, own.map(|task| state.task(task)).or(held).map(|task| &**task), true);

            let is_for_caller =
                |task: &Task| state.agent(&agent).is_outside() && [&agent, ANY_AGENT].contains(&&*task.agent);
            let is_claimable =
                |task: &Task| is_for_caller(task) && task.holder.is_none() && state.is_ready(task, viewer.now);
            let mut claimable: Vec<_> = state.unfinished().filter(|task| is_claimable(task)).collect();
            claimable.sort_by_cached_key(|task| {
                (task.spec.priority, task.agent != agent, std::cmp::Reverse(waits.behind(task.id)), task.id)
            });

            let unblocks = state
                .unfinished()
                .filter(|task| state.unmet(task).chain(state.awaited(task)).map(|other| Some(other.id)).eq([about]));
            Ok(Briefing {
                refusal: None,
                header: self.prompts.header(&context).map_err(|flaw| flaw.to_string())?,
                context,
                messages,
                tasks: viewer.task_views(state.unfinished().cloned(), &waits),
                claimable: claimable.iter().map(|task| task.id).collect(),
                unblocks: unblocks.map(|task| task.id).collect(),
            })
        })
    }

    /// Marks the mail as delivered, and renders each piece from the state just before that.
    fn collect(
        &mut self,
        actor: &Actor,
        agent: &str,
        holder: Option<Holder>,
        diffs: &[(TaskId, String)],
    ) -> Result<Vec<(Option<TaskId>, String)>, TemplateError> {
        let mut state = self.state.clone();
        let mut messages = Vec::new();
        for record in self.execute(actor.clone(), Command::Collect(holder)).unwrap_or_default() {
            match &record.event {
                Event::Mail(MailEvent::Passed { task, mail: ids, .. }) => {
                    let waiting = match task {
                        Some(task) => &state.task(*task).mail[..],
                        None => state.mailbox(agent),
                    };
                    for mail in waiting.iter().filter(|mail| ids.contains(&mail.id)) {
                        messages.push((*task, self.prompts.message_for(holder, &mail.message)?));
                    }
                }
                Event::Turn(id, TurnEvent::TurnStarted { woken, .. }) => {
                    let task = state.task(*id);
                    let diff = diffs.iter().find(|(review, _)| review == id).map_or("", |(_, diff)| diff);
                    let context = self.view(|viewer| viewer.context(agent, Some(task), true));
                    let files = PromptFiles::read(&self.context(*id), &state.extras_for(task, *woken)).files;
                    let inputs = TurnInputs { context: &context, diff, woken: *woken, files: &files };
                    let prompt = self.prompts.turn(&state, task, &inputs)?;
                    self.observe(Observation::Briefed(*id, prompt.clone()));
                    messages.push((Some(*id), prompt));
                }
                _ => {}
            }
            state.apply(&record);
        }
        Ok(messages)
    }
}
