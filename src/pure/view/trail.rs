//! The papertrail: the journal, told for people.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{TrailEntry, json};
use crate::pure::domain::{
    AccountEvent, Actor, AskEvent, BudgetEvent, Charge, Condition, Delivery, Event, EvidenceEvent, FindingKind, Land,
    LandingEvent, MailEvent, Message, Parking, ProjectEvent, ProofStep, Proposal, Record, Reply, Request, ReviewEvent,
    RuleEvent, State, Subject, Tally, TargetEvent, Task, TaskEvent, TaskId, TurnEvent, Usage, VoteEvent,
    WorkspaceEvent, units,
};
use crate::pure::{harness, signal, text};

/// The part of an entry that comes from its event.
struct Description {
    kind: &'static str,
    text: String,
    data: Value,
}

/// Every entry. `records` is the whole journal.
pub fn trail(records: &[Record]) -> Vec<TrailEntry> {
    entries(State::new(harness::built_in()), records, None)
}

/// The entries about one task. `records` begins with its first event.
///
/// They are played over the state of today, in which each task that they queue begins again.
pub fn trail_of(task: &Task, today: &State, records: &[Record]) -> Vec<TrailEntry> {
    let mut state = today.clone();
    state.events = task.events.start() - 1;
    state.held = false;
    entries(state, records, Some(task.id))
}

fn entries(mut state: State, records: &[Record], only: Option<TaskId>) -> Vec<TrailEntry> {
    let mut entries = Vec::<TrailEntry>::new();
    let mut seq = state.events as usize;
    let mut prompts = HashMap::new();
    // The records of one command share their time, and only after the last is it known what a task awaits.
    for command in records.chunk_by(|a, b| a.at == b.at) {
        let first = entries.len();
        for record in command {
            seq += 1;
            let task = record.event.task();
            let by_it = only.is_some_and(|only| record.actor == Actor::Agent(only));
            let is_wanted = only.is_none() || task == only || by_it;
            if is_wanted && let Some(Description { kind, text, mut data }) = describe(&state, &record.event) {
                match &record.event {
                    Event::Turn(_, TurnEvent::Prompted { prompt, .. }) => {
                        prompts.insert(task, prompt);
                    }
                    Event::Turn(_, TurnEvent::TurnEnded { .. }) => data["received"] = json!(prompts.remove(&task)),
                    _ => {}
                }
                let data = data.as_object().cloned().unwrap_or_default();
                entries.push(TrailEntry {
                    seq,
                    at: record.at,
                    actor: record.actor.to_string(),
                    kind: kind.into(),
                    task,
                    text,
                    is_bookkeeping: is_bookkeeping(&state, &record.event),
                    data,
                });
            }

            let is_of_earlier_task = task.is_some_and(|task| Some(task) < only);
            if !is_of_earlier_task {
                state.apply(record);
            }
        }

        for entry in entries[first..].iter_mut().filter(|entry| entry.kind == "turn") {
            let awaits = entry.task.map(|task| awaits(&state, task)).unwrap_or_default();
            entry.text += &format!("\nAwaits: {awaits}");
            entry.data.insert("awaits".into(), awaits.into());
        }
    }
    entries
}

/// A turn's entry has the sum of its charges.
fn is_bookkeeping(state: &State, event: &Event) -> bool {
    match event {
        Event::Budget(_, BudgetEvent::Charged { charge, usage, .. }) => {
            *charge == Charge::Turn || *usage == Usage::default()
        }
        Event::Project(ProjectEvent::Configured { .. }) => !state.has_tasks(),
        Event::Workspace(_, WorkspaceEvent::Tidied { .. }) => true,
        Event::Landing(task, LandingEvent::Accepted { .. }) => {
            state.task(*task).review.accepted.is_some() && !state.task(*task).has_ended()
        }
        _ => false,
    }
}

fn awaits(state: &State, id: TaskId) -> String {
    let task = state.task(id);
    let asks = state.asks_of(task).map(|ask| format!("{} {}", ask.subject.kind(), ask.id));
    let all: Vec<_> = asks.chain(state.awaited(task).map(|child| format!("task {}", child.id))).collect();
    if task.has_ended() {
        "nothing".into()
    } else if !all.is_empty() {
        all.join(", ")
    } else if state.is_stopped(task) {
        "being resumed".into()
    } else if task.delivery().is_some() && state.is_ready_for_judging(task) {
        "its evidence and review".into()
    } else {
        "its next turn".into()
    }
}

fn spent(usage: &Usage) -> String {
    if *usage == (Usage { millis: usage.millis, ..Usage::default() }) {
        return format!("{:.1}s", usage.millis as f64 / 1e3);
    }
    let mark = if usage.estimated > 0 { " (estimated)" } else { "" };
    let cost = usage.show_cost().unwrap_or_else(|| "cost unknown".into());
    format!(
        "{} in ({} cached), {} out{mark}, {cost}, {}",
        usage.input,
        usage.cached,
        usage.output,
        units::show_duration(usage.millis)
    )
}

/// Describes an event, given the state before it. Some have no entry.
fn describe(state: &State, event: &Event) -> Option<Description> {
    let with_data = |kind, text: String, data: Value| Description { kind, text, data };
    let plain = |kind, text: String| with_data(kind, text, Value::Null);
    Some(match event {
        Event::Project(ProjectEvent::Configured { .. }) => plain("config", "The configuration changed".into()),
        Event::Project(ProjectEvent::Relocated { to, .. }) => {
            plain("workspace", format!("The repository has moved to {}", to.display()))
        }
        Event::Project(ProjectEvent::Held) => plain("stop", "Stopped everything".into()),
        Event::Project(ProjectEvent::Released) => plain("resume", "Released the stop".into()),
        Event::Rule(RuleEvent::RuleAdded { rule }) => plain("rule", format!("Always {}", rule.effect())),
        Event::Rule(RuleEvent::RuleRevoked { rule }) => plain("rule", format!("Revoked the rule for {rule}")),
        Event::Account(AccountEvent::Parked { agent, cause, until, .. }) => {
            plain("rate_limit", format!("{agent} is {} until {until:.0}", Parking::condition(*cause)))
        }
        Event::Account(AccountEvent::Unparked { agent }) => plain("rate_limit", format!("{agent} may try again")),
        Event::Project(ProjectEvent::Planned { name, .. }) => plain("plan", format!("Queued the plan {name}")),
        Event::Task(_, TaskEvent::PlanClosing { .. }) => {
            plain("plan", "All steps have ended; the plan goes to review".into())
        }
        Event::Task(_, TaskEvent::Queued { spec, .. }) => {
            plain("task", format!("Queued for {}: {}", spec.agent, spec.title))
        }
        Event::Landing(_, LandingEvent::Batched { ahead, .. }) if ahead.is_empty() => return None,
        Event::Landing(_, LandingEvent::Batched { ahead, .. }) => {
            plain("merge", format!("Is checked together with {}", text::list(ahead)))
        }
        Event::Landing(_, LandingEvent::Split { .. }) => {
            plain("merge", "Did not go through together with others, and is tried with fewer".into())
        }
        Event::Task(_, TaskEvent::Paused { .. }) => plain("stop", "Paused".into()),
        Event::Task(_, TaskEvent::Resumed { .. }) => plain("resume", "Resumed".into()),
        Event::Task(_, TaskEvent::Assigned { agent, holder, .. }) => {
            plain("task", format!("{} {agent}", if holder.is_some() { "Claimed by" } else { "Assigned to" }))
        }
        Event::Task(_, TaskEvent::FellBack { agent, .. }) => plain("task", format!("Fell back to {agent}")),
        Event::Task(_, TaskEvent::Permitted { permissions, .. }) => {
            plain("task", format!("Its permissions are now {permissions}"))
        }
        Event::Turn(_, TurnEvent::Launching { is_waiting: true, .. }) => {
            plain("launch", "Waits for its launcher".into())
        }
        Event::Turn(_, TurnEvent::Launching { .. }) => plain("launch", "Its launcher has started it".into()),
        Event::Ask(_, AskEvent::Revised { ask, text, .. }) => {
            with_data("decision", format!("{ask} was edited\n{text}"), json!({"ask": ask}))
        }
        Event::Task(_, TaskEvent::Waived { dependency, .. }) => plain("task", format!("Goes on without {dependency}")),
        Event::Task(_, TaskEvent::Progressed { percent, note, .. }) => plain("progress", format!("{percent}% {note}")),
        Event::Task(_, TaskEvent::Remarked { remark, .. }) => plain("remark", remark.clone()),
        Event::Task(_, TaskEvent::Ended { end, reason, .. }) => {
            plain("task", format!("Ended as {end}. {}", reason.as_deref().unwrap_or_default()))
        }
        Event::Task(_, TaskEvent::Reopened { .. }) => plain("task", "Taken up again".into()),
        Event::Workspace(_, WorkspaceEvent::Prepared { workspace, .. }) => {
            plain("workspace", format!("Works in {}", workspace.dir.display()))
        }
        Event::Workspace(_, WorkspaceEvent::Tidied { .. }) => plain("workspace", "Its worktree was removed".into()),
        Event::Workspace(_, WorkspaceEvent::WorktreeChanged { condition: Condition::Ready, note: Some(why), .. }) => {
            plain("workspace", format!("Its worktree stays: {why}"))
        }
        Event::Workspace(_, WorkspaceEvent::WorktreeChanged { note: Some(saved), .. }) => {
            plain("workspace", format!("Its worktree goes; {saved}"))
        }
        Event::Workspace(task, WorkspaceEvent::CatchingUp { catch_up }) => {
            let task = state.task(*task);
            if task.checkpoints.rewind.is_some() || task.worktree()?.base == catch_up.base {
                return None;
            }
            let followed = if task.spec.base.is_some() { "what it builds on".into() } else { task.upstream_name() };
            plain("workspace", format!("Catches up with {followed} at {}", catch_up.base.short()))
        }
        Event::Landing(_, LandingEvent::Reworded { message, .. }) => {
            plain("task", format!("The commit message is: {message}"))
        }
        Event::Landing(_, LandingEvent::PullRequestChanged { pull_request, .. }) => with_data(
            "pull_request",
            pull_request.standing(),
            json!({"url": pull_request.url, "state": pull_request.state}),
        ),
        Event::Landing(_, LandingEvent::Undone { .. }) => {
            plain("task", "Its merge is undone, and it is reviewed again".into())
        }
        Event::Workspace(_, WorkspaceEvent::Rewinding { turn, .. }) => {
            plain("task", format!("To be rewound to turn {turn}"))
        }
        Event::Evidence(_, EvidenceEvent::Outdated { .. }) => {
            plain("remark", "The work changed after its inspection, and is inspected again".into())
        }
        Event::Evidence(_, EvidenceEvent::Rechecking { .. }) => plain("task", "To be checked again".into()),
        Event::Landing(_, LandingEvent::Returned { .. }) => {
            plain("task", "Not merged: it fails on its target as that is now".into())
        }
        Event::Mail(MailEvent::Mailed { to, mail }) => match &*mail.message {
            Message::Note { from, text, wake, hops } => with_data(
                "note",
                format!("From {from} to {to}: {text}"),
                json!({"from": from, "to": to.to_string(), "wake": wake, "hops": hops}),
            ),
            Message::Human { text } if mail.ask.is_none() => plain("message", text.clone()),
            Message::Comments { comments } => {
                let count = text::count(comments.len(), "comment");
                with_data(
                    "message",
                    format!("{count}\n{}", super::list_comments(comments)),
                    json!({"comments": comments.iter().map(json::comment).collect::<Vec<_>>()}),
                )
            }
            Message::Handoff { task, report, excerpts, full_bytes, .. } => {
                let bytes = report.len() + excerpts.iter().map(|excerpt| excerpt.text.len()).sum::<usize>();
                with_data(
                    "handoff",
                    format!("From {task}: {bytes} bytes of {full_bytes}"),
                    json!({"from": task, "bytes": bytes, "full_bytes": full_bytes}),
                )
            }
            _ => return None,
        },
        Event::Turn(task, TurnEvent::Prompted { prompt }) => {
            let task = state.task(*task);
            let turn = if task.turn.is_some() { task.turns } else { task.turns + 1 };
            plain("prompt", format!("Prompt of turn {turn}\n{prompt}"))
        }
        Event::Turn(task, TurnEvent::Heard {}) => {
            let turn = state.task(*task).turn.as_ref()?;
            let decided = turn.mail.iter().filter_map(|mail| mail.ask);
            let asks: BTreeSet<_> = decided.filter(|ask| state.ask(*ask).reached != Some(true)).collect();
            if asks.is_empty() {
                return None;
            }
            plain("delivery", format!("The decision on {} reached the agent", text::list(asks)))
        }
        Event::Turn(_, TurnEvent::Signalled { signal, .. }) => with_data(
            "signal",
            format!("{}: {}\n{}", signal.kind, text::one_line(signal.gist(), 200), signal.digest()),
            json!({"signal": signal.to_json()}),
        ),
        Event::Turn(_, TurnEvent::Garbled { block, .. }) => {
            plain("signal", format!("Malformed: {}\n{}", block.reason, block.raw))
        }
        Event::Turn(_, TurnEvent::Replied { reply: Reply::Allow, rule: Some(rule), .. }) => {
            plain("rule", format!("Allowed {}", text::reveal(rule)))
        }
        Event::Turn(task, TurnEvent::TurnEnded { outcome, closing, files, .. }) => {
            let task = state.task(*task);
            let usage = task.turn.as_ref().map(|turn| turn.usage).unwrap_or_default();
            let mut text = format!("Turn {} {}: {}", task.turns, outcome.name(), spent(&usage));
            if !files.is_empty() {
                text += &format!("\nFiles: {}", files.join(", "));
            }
            // Its blocks have entries of their own.
            let words = signal::prose(closing);
            if !words.is_empty() {
                text += &format!("\nClosing words: {words}");
            }
            with_data(
                "turn",
                text,
                json!({"turn": task.turns, "outcome": outcome.name(), "usage": json::usage(&usage), "files": files, "closing": closing}),
            )
        }
        Event::Ask(_, AskEvent::Asked { ask, subject, .. }) => {
            let gist = match subject {
                Subject::Problem(problem) => format!(" ({}): {}", problem.cause, problem.summary),
                Subject::Live { request: Request::Tool(tool), .. } => {
                    format!(": {}", text::reveal(&tool.to_string()))
                }
                Subject::Reply(text) | Subject::Proposal(Proposal { text, .. }) => format!("\n{text}"),
                _ => String::new(),
            };
            with_data("ask", format!("{ask} {}{gist}", subject.kind()), json!({"ask": ask}))
        }
        Event::Ask(_, AskEvent::Decided { ask, decision, .. }) => {
            with_data("decision", format!("{ask} {decision}"), json!({"ask": ask}))
        }
        Event::Ask(_, AskEvent::Withdrawn { ask, reason, .. }) => {
            with_data("ask", format!("{ask} was withdrawn: {reason}"), json!({"ask": ask}))
        }
        Event::Task(_, TaskEvent::DelegationRefused { reason, .. }) => {
            plain("decision", format!("A delegation was refused: {reason}"))
        }
        Event::Target(_, TargetEvent::TargetFailed { branch, commit, .. }) => {
            plain("target", format!("The checks fail on {branch} itself, at {}", commit.short()))
        }
        Event::Evidence(task, EvidenceEvent::Proved { step: ProofStep::Done }) => {
            let mut task = Task::clone(state.task(*task));
            Arc::make_mut(&mut task.stage.work_mut()?.evidence).proof.next = None;
            plain("proof", format!("What the tests prove\n{}", super::what_tests_prove(&task).join("\n")))
        }
        Event::Evidence(task, EvidenceEvent::Inspected { evidence, .. }) => {
            let verdict = evidence.verdict(state.task(*task).delivery().and_then(Delivery::status));
            let checks = evidence.findings.iter().filter(|finding| finding.test == FindingKind::Check).count();
            let warnings =
                evidence.warnings.iter().map(|warning| warning.text.clone()).chain(evidence.proof.warnings());
            let warnings = warnings.map(|text| format!("\nwarning: {text}"));
            let findings: String =
                evidence.findings.iter().map(|finding| format!("\n{finding}")).chain(warnings).collect();
            with_data(
                "check",
                format!("The report is {verdict} after {}{findings}", text::count(checks, "check")),
                json!({"verdict": verdict, "evidence": json::evidence(&evidence.findings)}),
            )
        }
        Event::Evidence(_, EvidenceEvent::Recalled { retry: true, .. }) => {
            plain("decision", "Sent back with the evidence".into())
        }
        Event::Landing(_, LandingEvent::Accepted { land: Land::Merge, .. }) => plain("decision", "Accepted".into()),
        Event::Landing(_, LandingEvent::Accepted { land: Land::Keep, .. }) => {
            plain("decision", "Accepted, not to be merged".into())
        }
        Event::Landing(_, LandingEvent::Accepted { land: Land::PullRequest, .. }) => {
            plain("decision", "Accepted for a pull request".into())
        }
        Event::Landing(_, LandingEvent::Landed { merge, .. }) if !merge.remark.is_empty() => {
            with_data("merge", merge.remark.clone(), json!({"commit": merge.commit}))
        }
        Event::Vote(_, VoteEvent::VoteOpened { vote, .. }) => {
            let members = text::list(vote.members.iter().map(|member| &member.agent));
            plain("vote", format!("Opened: {members}; {} of {} needed", vote.threshold, vote.total()))
        }
        Event::Vote(_, VoteEvent::Voted { reviewer, ballot, .. }) => {
            let verb = if ballot.approves { "approves" } else { "rejects" };
            plain("vote", format!("{} {verb}: {}", state.task(*reviewer).agent, ballot.reason))
        }
        Event::Vote(_, VoteEvent::VoteSettled { tally: Tally::Undecided, .. }) => {
            plain("vote", "The vote is undecided".into())
        }
        Event::Vote(_, VoteEvent::VoteSettled { tally, .. }) => plain("vote", format!("The vote {tally}")),
        Event::Vote(_, VoteEvent::Ruled { for_author, .. }) => {
            plain("vote", format!("The ruling is for {}", if *for_author { "the author" } else { "a reviewer" }))
        }
        Event::Vote(_, VoteEvent::RulingReceived { by, .. }) => {
            plain("vote", format!("The ruling was delivered to {by}"))
        }
        Event::Budget(_, BudgetEvent::Charged { day, charge, usage, .. }) => {
            let what = if *charge == Charge::Delegation { "For a delegation: " } else { "" };
            with_data(
                "charge",
                format!("{what}{}", spent(usage)),
                json!({"day": day, "for": charge, "usage": json::usage(usage)}),
            )
        }
        Event::Budget(_, BudgetEvent::Credited { day, credit, scope, amounts, .. }) => {
            let shown = text::list(amounts.iter().map(|(measure, amount)| measure.show(*amount)));
            with_data("credit", format!("{credit}: {shown} more for {scope}"), json!({"day": day, "for": credit}))
        }
        Event::Project(ProjectEvent::Reconfigured { .. })
        | Event::Workspace(_, WorkspaceEvent::PreparationNeeded { .. })
        | Event::Workspace(_, WorkspaceEvent::Building { .. })
        | Event::Workspace(_, WorkspaceEvent::WorktreeChanged { .. })
        | Event::Workspace(_, WorkspaceEvent::WorktreeReady { .. })
        | Event::Workspace(_, WorkspaceEvent::Checkpointed { .. })
        | Event::Landing(_, LandingEvent::Stepped { .. })
        | Event::Workspace(_, WorkspaceEvent::Rewound { .. })
        | Event::Mail(MailEvent::Passed { .. })
        | Event::Turn(_, TurnEvent::TurnStarted { .. })
        | Event::Turn(_, TurnEvent::Conversation { .. })
        | Event::Turn(_, TurnEvent::Replied { .. })
        | Event::Turn(_, TurnEvent::Halting { .. })
        | Event::Evidence(_, EvidenceEvent::Delivered { .. })
        | Event::Evidence(_, EvidenceEvent::Proved { .. })
        | Event::Target(_, TargetEvent::RedTargetMoved { .. } | TargetEvent::TargetCleared { .. })
        | Event::Landing(_, LandingEvent::BatchPassed { .. })
        | Event::Account(AccountEvent::AccountChanged { .. })
        | Event::Turn(_, TurnEvent::Prefaced { .. })
        | Event::Review(_, ReviewEvent::Commented { .. })
        | Event::Review(_, ReviewEvent::Uncommented { .. })
        | Event::Review(_, ReviewEvent::MarkedRead { .. })
        | Event::Evidence(_, EvidenceEvent::Recalled { .. })
        | Event::Landing(_, LandingEvent::Landed { .. }) => return None,
    })
}
