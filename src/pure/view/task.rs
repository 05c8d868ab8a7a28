//! One task, as a row and in full.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AskView, Viewer, Waits};
use crate::pure::domain::{
    Actor, AgentName, Ask, Balance, BranchName, Comment, CommitId, Gate, Job, Mail, Message, Mode, Origin, Parking,
    Permissions, PullRequest, PullState, Spec, Step, Task, TaskId, TaskState, Usage, Usd,
};
use crate::pure::signal::Priority;
use crate::pure::text;

/// How many tasks a search gives.
const MOST_FOUND: usize = 200;
const MOST_PROMPTS: usize = 100;
const LAUNCHING: &str = "waits in its launcher's queue";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskView {
    pub id: TaskId,
    pub title: String,
    pub agent: AgentName,
    pub state: TaskState,
    pub parent: Option<TaskId>,
    /// The task whose work it builds on.
    pub base: Option<TaskId>,
    /// All that it is one of.
    pub attempts: Vec<TaskId>,
    pub depth: usize,
    pub plan: Option<PlanView>,
    pub priority: Priority,
    pub mode: Mode,
    /// Once any proposal is approved.
    pub permissions: Permissions,
    pub dir: PathBuf,
    /// Its `BGSUP_PORT`, from its first command until it ends.
    pub port: Option<u16>,
    /// The address of the issue that it resolves.
    pub issue: Option<String>,
    /// It works in `dir` as that is, or will, with no worktree of its own.
    pub is_in_place: bool,
    pub branch: Option<BranchName>,
    pub target: Option<BranchName>,
    /// The commit that has its work on the target.
    pub commit: Option<CommitId>,
    /// The target had all of its work without it.
    pub added_nothing: bool,
    /// Its work has been merged, now or before a follow-up.
    pub has_merges: bool,
    pub closes_plan: bool,
    /// Its work was last accepted for a pull request.
    pub is_for_remote: bool,
    pub pull_request: Option<PullRequest>,
    /// The last of its work went into that.
    pub ended_pushed: bool,
    pub turns: u32,
    pub usage: Usage,
    pub since: Timestamp,
    pub progress: Option<u8>,
    /// Why it is in its state, or the agent's own word on its progress.
    pub status: String,
    pub alert: Option<String>,
    /// It, or a task that it waits for, needs the human or is paused.
    pub stuck: bool,
    /// Its turn has a process, which waits for the human.
    pub is_held_up: bool,
    /// It has ended, and so has every task of its tree or plan. Only a board tells.
    pub is_history: bool,
    /// The human accepted its work, or else ended it.
    pub is_ended_by_human: bool,
    /// Those that have not been sent.
    pub comments: Vec<Comment>,
    /// Its turn has been told to stop, and has not yet.
    pub is_stopping: bool,
    pub is_rewinding: bool,
    /// What the daemon is doing for it, or is about to.
    pub job: Option<Job>,
    /// Its work is accepted, and on its way without anybody's help.
    pub is_landing: bool,
    /// Decisions and messages that have not reached the agent.
    pub undelivered: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanView {
    pub id: TaskId,
    pub name: String,
    pub step: String,
    pub ended: usize,
    pub steps: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskDetail {
    pub view: TaskView,
    pub spec: Spec,
    pub model: Option<String>,
    pub conversation: Option<String>,
    pub profile: crate::pure::domain::Agent,
    /// Its cost is what a subscription is not billed.
    pub has_list_prices: bool,
    pub remarks: Vec<String>,
    pub balances: Vec<Balance>,
    pub report: Option<crate::pure::signal::Signal>,
    pub vote: Option<String>,
    /// Its answer, or its approved proposal.
    pub conclusion: Option<String>,
    /// Open and closed, oldest first.
    pub asks: Vec<AskView>,
}

impl Viewer<'_> {
    /// The tasks that have each of the words somewhere, the newest first.
    pub fn find(&self, words: &str) -> Vec<TaskView> {
        let words = words.to_lowercase();
        let matches = |task: &Task| {
            let state = self.state.state_of(task).to_string();
            let branch = task.worktree().map(|worktree| &*worktree.branch);
            let texts = [
                Some(&*task.spec.title),
                Some(&task.spec.prompt),
                Some(&task.agent),
                Some(&state),
                branch,
                task.summary(),
            ];
            let text = texts.into_iter().flatten().collect::<Vec<_>>().join("\n").to_lowercase();
            let is_commit =
                |word: &str| word.len() >= 4 && task.merged().is_some_and(|commit| commit.starts_with(word));
            words.split_whitespace().all(|word| match word.parse::<TaskId>() {
                Ok(id) if word.starts_with('t') => id == task.id,
                _ => text.contains(word) || is_commit(word),
            })
        };
        let found = self.state.tasks().rev().filter(|task| matches(task)).take(MOST_FOUND);
        self.task_views(found, &self.waits())
    }

    pub fn earlier_prompts(&self) -> Vec<String> {
        let own =
            self.state.tasks().rev().filter(|task| task.spec.origin == Origin::Human && task.spec.issue.is_none());
        let latest: IndexSet<_> = own.take(MOST_PROMPTS).map(|task| task.spec.prompt.clone()).collect();
        latest.into_iter().rev().collect()
    }

    pub fn task_views(&self, tasks: impl Iterator<Item = impl Borrow<Task>>, waits: &Waits) -> Vec<TaskView> {
        let mut ended = HashMap::new();
        let mut view = |task: &Task| {
            let plan = if let Origin::Step { plan: id, name: step, .. } = &task.spec.origin {
                let plan = &self.state.plans[id];
                let count =
                    || plan.steps.iter().map(|step| self.state.task(*step)).filter(|step| step.has_ended()).count();
                Some(PlanView {
                    id: *id,
                    name: plan.name.clone(),
                    step: step.clone(),
                    ended: *ended.entry(*id).or_insert_with(count),
                    steps: plan.steps.len(),
                })
            } else {
                None
            };
            self.task(task, plan, waits)
        };
        tasks.map(|task| view(task.borrow())).collect()
    }

    fn task(&self, task: &Task, plan: Option<PlanView>, waits: &Waits) -> TaskView {
        let state = self.state;
        let job = state.next_job(task, self.now).filter(|job| !job.is_spare());
        let balances = if task.has_ended() { Vec::new() } else { state.balances_of(task, self.now) };
        let low = balances.into_iter().find(Balance::is_low);
        let progress = if task.has_ended() { None } else { task.progress.as_ref() };
        TaskView {
            id: task.id,
            title: task.spec.title.clone(),
            agent: task.agent.clone(),
            state: state.state_of(task),
            parent: task.spec.parent(),
            base: task.spec.base,
            attempts: task.spec.attempts.clone(),
            depth: state.ancestry(task).count() - 1,
            plan,
            priority: task.spec.priority,
            mode: task.spec.mode,
            permissions: task.spec.permissions,
            dir: task.workspace.as_ref().map_or(&task.spec.place.dir, |workspace| &workspace.dir).clone(),
            port: self.conditions.ports.get(&task.id).copied(),
            issue: task.spec.issue.as_ref().map(|issue| issue.url.clone()),
            is_in_place: !task.spec.place.worktree,
            branch: task.worktree().map(|worktree| worktree.branch.clone()),
            target: task.target().or(task.spec.place.start.as_ref().and_then(|start| start.branch.as_ref())).cloned(),
            commit: task.merged().cloned(),
            added_nothing: task.merging.added_nothing,
            has_merges: !task.merging.merges.is_empty(),
            closes_plan: task.closes_plan,
            pull_request: task.merging.pull_request.clone(),
            is_for_remote: task.merging.is_for_remote,
            ended_pushed: task.ended_pushed(),
            is_rewinding: task.checkpoints.rewind.is_some(),
            turns: task.turns,
            usage: task.usage,
            since: task.since,
            progress: progress.map(|(percent, _)| *percent),
            status: self.status(task, job),
            alert: low.map(|balance| format!("{}% used: {balance}", balance.percent())),
            stuck: waits.is_stuck(task.id),
            is_held_up: state.is_held_up(task),
            is_history: false,
            is_ended_by_human: task.ended_by == Some(Actor::Human),
            comments: if task.has_ended() { Vec::new() } else { task.review.comments.clone() },
            is_stopping: task.turn.as_ref().is_some_and(|turn| turn.halting),
            job,
            is_landing: self.is_landing(task),
            undelivered: self.undelivered(task),
        }
    }

    fn is_landing(&self, task: &Task) -> bool {
        let state = self.state;
        match state.lands_after(task) {
            Some(base) => task.asks.is_empty() && self.is_landing(base),
            None => {
                state.can_go_on_landing(task)
                    && state.next_job(state.ahead_of(task).unwrap_or(task), self.now).is_some()
            }
        }
    }

    fn undelivered(&self, task: &Task) -> usize {
        if task.has_ended() {
            return 0;
        }
        let in_flight = task.turn.iter().filter(|turn| !turn.heard).flat_map(|turn| &turn.mail);
        let is_decision = |mail: &&Mail| {
            mail.ask.is_some_and(|ask| self.state.ask(ask).reached == Some(false))
                || matches!(*mail.message, Message::Human { .. })
        };
        task.mail.iter().chain(in_flight).filter(is_decision).count()
    }

    fn status(&self, task: &Task, job: Option<Job>) -> String {
        let state = self.state;
        let others: Vec<_> = state.unmet(task).chain(state.awaited(task)).map(|other| other.id).take(6).collect();
        let passes_by_itself =
            |ask: &Ask| ask.subject.problem().is_some_and(|problem| !problem.cause.is_worth_announcing());
        match (state.state_of(task), job) {
            (TaskState::Done, _) if task.worktree().is_none() => String::new(),
            (over, _) if over.is_finished() => {
                let fate = task.workspace.as_ref().and_then(|workspace| workspace.fate());
                let mut sentences: Vec<_> = task.remarks.last().cloned().into_iter().chain(fate).collect();
                if is_unchecked_revert(task) {
                    sentences.push("No check was run on it: the project's settings have no `checks`.".into());
                }
                sentences.join(" ")
            }
            _ if let Some(ask) = self.conditions.held.get(&task.id) => {
                format!("waits for your answer to sandbox {ask}")
            }
            _ if self.conditions.launching.contains(&task.id) => format!("its check or setup {LAUNCHING}"),
            _ if task.turn.as_ref().is_some_and(|turn| turn.is_launching) => LAUNCHING.into(),
            (_, Some(Job::Rewind)) => "being rewound".into(),
            (TaskState::Running, _) if task.asks.is_empty() => {
                task.progress.as_ref().map(|(_, note)| note.clone()).unwrap_or_default()
            }
            (TaskState::Waiting, _) if state.asks_of(task).all(|ask| passes_by_itself(ask)) => {
                "the model is out of reach; it goes on by itself".into()
            }
            (TaskState::Running | TaskState::Waiting | TaskState::InReview, _) => {
                let asks = state.asks_of(task).map(|ask| format!("{} {}", ask.subject.label(), ask.id));
                format!("needs you: {}", text::list(asks))
            }
            (TaskState::Blocked, _) => format!("waits for {}", text::list(others)),
            (_, Some(job)) if job.runs_users_commands() && self.conditions.lacks_environment => {
                "waits for `bgsup` or `bgsup wait` to be run".into()
            }
            (_, Some(Job::Inspect)) => self.check_status(task),
            (_, Some(Job::Land)) => "being merged".into(),
            (_, Some(Job::Push)) => "being pushed".into(),
            (_, Some(Job::Tidy)) if matches!(task.step(), Some(Step::Landed(_))) => {
                "merged; its worktree is being removed".into()
            }
            (_, Some(Job::Prepare)) if task.worktree().is_some() => "its worktree is being prepared".into(),
            (TaskState::Delivered, None) if let Some(base) = state.lands_after(task) => match base.landing() {
                Some(_) => format!("accepted; lands after {}", base.id),
                None => format!("accepted; lands after {}, which is not accepted yet", base.id),
            },
            (TaskState::Delivered, None) if task.vote().is_none() && state.awaits_rivals(task) => {
                "waits to be compared with the other attempts".into()
            }
            (TaskState::Delivered, None) if task.landing().is_some() => match state.ahead_of(task) {
                Some(head) if head.batched().contains(&task.id) => {
                    format!("is checked and merged together with {}", head.id)
                }
                Some(head) if task.awaited_by().is_none() => format!("waits to be merged after {}", head.id),
                _ => "waits to be merged".into(),
            },
            (TaskState::Delivered, None) => task.vote().map(super::card::tally).unwrap_or_default(),
            (TaskState::Queued, None) => match state.gate(task, self.now) {
                Some(Gate::Parked(account)) => {
                    format!("{account} is {}", Parking::condition(state.parked[&account].cause))
                }
                Some(Gate::Reserve(account)) => format!("{account} is down to your reserve"),
                Some(Gate::Untested(account)) => format!("{account} is at an untested version"),
                Some(Gate::Budget(scope, _)) => format!("at the cap for {scope}"),
                None if state.allowance(task, self.now) == Some(Usd(0)) => {
                    "running turns have the rest of today's cap".into()
                }
                None if state.is_outside(task) && task.holder.is_none() => "waits to be claimed".into(),
                None => String::new(),
            },
            _ => String::new(),
        }
    }

    fn check_status(&self, task: &Task) -> String {
        let again = if task.evidence().is_some() { " again" } else { "" };
        match self.conditions.checks.of(task.id).map(|slot| (slot.number, &slot.command)) {
            Some((None, _)) => format!("waits to be checked{again}"),
            Some((_, Some(command))) => format!("being checked{again}: {}", text::one_line(command, 100)),
            Some((_, None)) | None => format!("being checked{again}"),
        }
    }

    pub fn detail(&self, task: &Task) -> TaskDetail {
        let state = self.state;
        let account = state.accounts.get(&state.account_of(&task.agent));
        let worktree_fate = task.workspace.as_ref().and_then(|workspace| workspace.fate());
        TaskDetail {
            view: self.task_views([task].into_iter(), &self.waits()).remove(0),
            spec: (*task.spec).clone(),
            model: state.model(task).map(String::from),
            conversation: task.conversation.id.clone(),
            profile: state.agent_of(task).clone(),
            has_list_prices: account.is_some_and(|account| account.is_subscription),
            remarks: task.remarks.iter().cloned().chain(worktree_fate).collect(),
            balances: state.balances_of(task, self.now),
            report: task.report().cloned(),
            vote: task.vote().map(super::card::ballots),
            conclusion: task.conclusion.as_deref().map(String::from),
            asks: task.all_asks.iter().map(|ask| self.ask(state.ask(*ask))).collect(),
        }
    }
}

/// A revert lands with no review, which is where any other task's lack of checks shows.
fn is_unchecked_revert(task: &Task) -> bool {
    let is_unchecked = task.evidence().is_some_and(|evidence| evidence.checks().next().is_none());
    task.undoes().is_some() && task.merged().is_some() && is_unchecked
}

impl TaskView {
    /// A running task of which only a recording is known.
    pub fn recorded(id: TaskId, title: String, agent: AgentName, since: Timestamp) -> TaskView {
        TaskView {
            id,
            title,
            agent,
            since,
            state: TaskState::Running,
            parent: None,
            base: None,
            attempts: Vec::new(),
            depth: 0,
            plan: None,
            priority: Priority::default(),
            mode: Mode::default(),
            permissions: Permissions::default(),
            dir: PathBuf::new(),
            port: None,
            issue: None,
            is_in_place: false,
            branch: None,
            target: None,
            commit: None,
            added_nothing: false,
            has_merges: false,
            closes_plan: false,
            pull_request: None,
            is_for_remote: false,
            ended_pushed: false,
            is_rewinding: false,
            turns: 0,
            usage: Usage::default(),
            progress: None,
            status: String::new(),
            alert: None,
            stuck: false,
            is_held_up: false,
            is_history: false,
            is_ended_by_human: false,
            comments: Vec::new(),
            is_stopping: false,
            job: None,
            is_landing: false,
            undelivered: 0,
        }
    }

    /// Its state and the reason, on one line.
    pub fn standing(&self) -> String {
        let id = self.id;
        let state = self.state.to_string().replace('_', " ");
        if self.status.is_empty() { format!("{id}: {state}") } else { format!("{id}: {state} · {}", self.status) }
    }

    /// As people should see it: a turn that waits for a permission is not getting anywhere.
    pub fn shown_state(&self) -> TaskState {
        if self.is_held_up { TaskState::Waiting } else { self.state }
    }

    /// A cap that is nearly reached binds all of an agent's tasks, but matters to those that are spending.
    pub fn pressing_alert(&self) -> Option<&String> {
        if matches!(self.state, TaskState::Running | TaskState::Queued) { self.alert.as_ref() } else { None }
    }

    /// How a finished task ended, and by whose word.
    pub fn ending(&self) -> String {
        let by = if self.is_ended_by_human { "by you" } else { "by bgsup" };
        let own = match (&self.commit, self.state) {
            (_, TaskState::Done) if self.mode == Mode::Question => "answered".into(),
            (Some(_), _) if self.added_nothing => format!("accepted {by}, with nothing to merge"),
            (Some(commit), _) => format!("merged as {} {by}", text::head(commit, 7)),
            (None, TaskState::Done) if self.branch.is_some() => format!("kept on its branch {by}"),
            (None, TaskState::Done) => format!("accepted {by}"),
            (None, TaskState::Failed) => format!("failed, ended {by}"),
            (None, state) => format!("{state} {by}"),
        };
        match &self.pull_request {
            Some(request) if self.ended_pushed => request.standing(),
            Some(request) if self.commit.is_none() => format!("{own}; earlier work: {}", request.standing()),
            _ => own,
        }
    }

    pub fn is_merged(&self) -> bool {
        self.state == TaskState::Done && self.commit.is_some() && !self.added_nothing
    }

    /// Whether its work is on its target, by a merge here or on the forge.
    pub fn has_landed(&self) -> bool {
        self.is_merged() || self.pull_request.as_ref().is_some_and(|request| request.state == PullState::Merged)
    }

    /// Whether nothing more is to come of it, on the forge either.
    pub fn is_over(&self) -> bool {
        self.state.is_finished() && self.pull_request.as_ref().is_none_or(|request| request.state != PullState::Open)
    }

    /// Empty before it has used any.
    pub fn tokens(&self) -> String {
        if self.usage.input + self.usage.output + self.usage.estimated > 0 {
            self.usage.show_tokens()
        } else {
            String::new()
        }
    }
}
