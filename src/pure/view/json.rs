//! The published JSON shapes. Fields may be added; none may be renamed or removed.
//!
//! Pass each through `json!`, so that it is compiled for one serialiser only.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{AskView, Attention, ModelRecord, Part, ProofView, TaskDetail, TaskView, TrailEntry, WindowView};
use crate::pure::domain::{
    self, AgentName, AskId, AskKind, Balance, Cause, Ci, CommentId, FindingKind, Measure, Mode, Permissions, PullState,
    TaskId, TaskState, Trial, Untested, Usd, Verdict,
};
use crate::pure::signal::{Priority, Question, Signal};

#[derive(Serialize)]
pub struct Usage {
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    pub cost_usd: Option<f64>,
    pub unpriced_tokens: i64,
    pub estimated: bool,
    pub seconds: f64,
}

pub fn usage(usage: &domain::Usage) -> Usage {
    Usage {
        input_tokens: usage.input,
        cached_tokens: usage.cached,
        output_tokens: usage.output,
        cost_usd: usage.known_cost().map(Usd::dollars),
        unpriced_tokens: usage.unpriced,
        estimated: usage.estimated > 0,
        seconds: usage.millis as f64 / 1e3,
    }
}

#[derive(Serialize)]
pub struct Task<'a> {
    pub id: TaskId,
    pub title: &'a str,
    pub agent: &'a str,
    pub state: TaskState,
    pub parent: Option<TaskId>,
    pub dir: &'a Path,
    pub turns: u32,
    pub usage: Usage,
    pub branch: Option<&'a str>,
    pub priority: Priority,
    pub plan: Option<&'a str>,
    pub step: Option<&'a str>,
    pub progress: Option<u8>,
    pub status: &'a str,
    pub alert: Option<&'a str>,
    pub undelivered: usize,
    pub since: Timestamp,
    pub mode: Mode,
    pub target: Option<&'a str>,
    pub commit: Option<&'a str>,
    pub ended_at: Option<Timestamp>,
    pub pull_request: Option<PullRequest<'a>>,
    pub ended_by: Option<&'a str>,
    pub port: Option<u16>,
    pub issue: Option<&'a str>,
    pub base: Option<TaskId>,
    pub attempts: &'a [TaskId],
}

#[derive(Serialize)]
pub struct PullRequest<'a> {
    pub url: Option<&'a str>,
    pub state: PullState,
    pub branch: &'a str,
    pub ci: Option<Ci>,
}

pub fn task(task: &TaskView) -> Task<'_> {
    let is_finished = task.state.is_finished();
    Task {
        id: task.id,
        title: &task.title,
        agent: &task.agent,
        state: task.state,
        parent: task.parent,
        dir: &task.dir,
        turns: task.turns,
        usage: usage(&task.usage),
        branch: task.branch.as_deref(),
        priority: task.priority,
        plan: task.plan.as_ref().map(|plan| plan.name.as_str()),
        step: task.plan.as_ref().map(|plan| plan.step.as_str()),
        progress: task.progress,
        status: &task.status,
        alert: task.alert.as_deref(),
        undelivered: task.undelivered,
        since: task.since,
        mode: task.mode,
        target: task.target.as_deref(),
        commit: task.commit.as_deref(),
        ended_at: is_finished.then_some(task.since),
        pull_request: task.pull_request.as_ref().map(pull_request),
        ended_by: is_finished.then_some(if task.is_ended_by_human { "human" } else { "bgsup" }),
        port: task.port,
        issue: task.issue.as_deref(),
        base: task.base,
        attempts: &task.attempts,
    }
}

fn pull_request(request: &domain::PullRequest) -> PullRequest<'_> {
    PullRequest { url: request.url.as_deref(), state: request.state, branch: &request.branch, ci: request.ci }
}

#[derive(Serialize)]
pub struct Detail<'a> {
    #[serde(flatten)]
    pub task: Task<'a>,
    pub prompt: &'a str,
    pub model: Option<&'a str>,
    pub permissions: Permissions,
    pub goals: &'a [String],
    pub after: &'a [TaskId],
    pub conversation: Option<&'a str>,
    pub remarks: &'a [String],
    pub merged: Option<&'a str>,
    pub report: Option<Value>,
    pub vote: Option<&'a str>,
    pub caps: Vec<Cap>,
    pub conclusion: Option<&'a str>,
    pub asks: Vec<Ask<'a>>,
}

pub fn detail(detail: &TaskDetail) -> Detail<'_> {
    Detail {
        task: task(&detail.view),
        prompt: &detail.spec.prompt,
        model: detail.model.as_deref(),
        permissions: detail.spec.permissions,
        goals: &detail.spec.goals,
        after: &detail.spec.after,
        conversation: detail.conversation.as_deref(),
        remarks: &detail.remarks,
        merged: detail.view.commit.as_deref(),
        report: detail.report.as_ref().map(Signal::to_json),
        vote: detail.vote.as_deref(),
        caps: detail.balances.iter().map(cap).collect(),
        conclusion: detail.conclusion.as_deref(),
        asks: detail.asks.iter().map(ask).collect(),
    }
}

#[derive(Serialize)]
pub struct Ask<'a> {
    pub id: AskId,
    pub task: Option<TaskId>,
    pub kind: AskKind,
    pub cause: Option<Cause>,
    pub summary: &'a str,
    pub signal: Option<Value>,
    pub verdict: Option<Verdict>,
    pub evidence: Vec<Finding<'a>>,
    pub agent: &'a str,
    pub raised: Timestamp,
    pub retry_at: Option<Timestamp>,
    pub questions: &'a [Question],
    pub commit: Option<&'a str>,
    pub detail: String,
    pub closed: Option<&'a str>,
    pub delivered: Option<bool>,
    pub target: Option<domain::BranchName>,
    pub behind: usize,
    pub conflicts: Vec<String>,
    pub overlaps: Vec<TaskId>,
    pub warnings: Vec<String>,
    pub commit_message: Option<String>,
    pub allows: Allows<'a>,
    pub proof: Option<Proof<'a>>,
    pub title: &'a str,
    pub fact: &'a str,
    pub attention: Attention,
    pub dependencies: Vec<Dependency<'a>>,
    pub rank: Option<usize>,
}

#[derive(Serialize)]
pub struct Dependency<'a> {
    pub manifest: &'a str,
    pub name: &'a str,
    pub from: Option<&'a str>,
    pub to: &'a str,
}

fn dependency(domain::Dependency { manifest, name, from, to }: &domain::Dependency) -> Dependency<'_> {
    Dependency { manifest, name, from: from.as_deref(), to }
}

#[derive(Serialize)]
pub struct Proof<'a> {
    pub done: bool,
    pub fails_on_target: Vec<&'a str>,
    pub flaky: Vec<&'a str>,
    pub old_tests: Option<&'static str>,
    pub new_tests_before: Option<&'static str>,
    pub untested: &'a [Untested],
    pub hunks: usize,
    pub hunks_tried: usize,
}

fn proof(ask: &AskView) -> Option<Proof<'_>> {
    let ProofView { proof, is_done, .. } = ask.proof.as_ref()?;
    let result = |trial: &Trial| if *trial == Trial::Pass { "pass" } else { "fail" };
    let mut flaky: Vec<_> = proof.flaky.iter().map(|flake| flake.command.as_str()).collect();
    flaky.dedup();
    Some(Proof {
        done: *is_done,
        fails_on_target: ask
            .findings
            .iter()
            .filter(|found| found.fails_on_target())
            .map(|found| &*found.claim)
            .collect(),
        flaky,
        old_tests: proof.old_tests.as_ref().map(result),
        new_tests_before: proof.new_tests.as_ref().map(result),
        untested: &proof.hunks.untested,
        hunks: proof.hunks.total,
        hunks_tried: proof.hunks.tried,
    })
}

#[derive(Serialize)]
pub struct Allows<'a> {
    pub approve: Option<&'a str>,
    pub answer: Option<&'a str>,
    pub reject: Option<&'a str>,
}

pub fn ask(ask: &AskView) -> Ask<'_> {
    // A card's first line is its verdict, which here has a field of its own. So the warnings lead.
    let (verdict, others): (Vec<_>, Vec<_>) = ask.parts().partition(|part| matches!(part, Part::Verdict(_)));
    let text = others.into_iter().chain(verdict).filter_map(|part| match part {
        Part::Field { label, text }
        | Part::Prose { label, text }
        | Part::Verbatim { label, text }
        | Part::Log { label, text } => Some(format!("{label}: {text}")),
        Part::Diff(text) | Part::Document(text) | Part::Verdict(text) | Part::Warning(text) => Some(text.clone()),
        Part::Table { label, lines } => Some(format!("{label}:\n{}", lines.join("\n"))),
        Part::Evidence => None,
    });
    let (prospects, offer) = (ask.prospects.clone().unwrap_or_default(), &ask.offer);
    Ask {
        id: ask.id,
        task: ask.own_task(),
        kind: ask.kind,
        cause: ask.cause,
        summary: &ask.summary,
        signal: ask.signal.as_ref().map(Signal::to_json),
        verdict: ask.verdict,
        evidence: evidence(&ask.findings),
        agent: &ask.agent,
        raised: ask.raised,
        retry_at: ask.retry_at,
        questions: &ask.questions,
        commit: ask.commit.as_deref(),
        detail: text.collect::<Vec<_>>().join("\n"),
        closed: ask.closure.as_deref(),
        delivered: ask.reached,
        target: prospects.target,
        behind: prospects.behind,
        conflicts: prospects.conflicts,
        overlaps: prospects.overlaps,
        warnings: prospects.warnings,
        commit_message: prospects.commit_message,
        allows: Allows {
            approve: offer.approve.as_deref(),
            answer: offer.answer.as_deref(),
            reject: offer.reject.as_deref(),
        },
        proof: proof(ask),
        rank: prospects.contest.map(|contest| contest.rank),
        title: &ask.row.title,
        fact: &ask.row.fact,
        attention: ask.urgency.attention,
        dependencies: ask.prospects.iter().flat_map(|prospects| &prospects.dependencies).map(dependency).collect(),
    }
}

#[derive(Serialize)]
pub struct Comment<'a> {
    pub id: CommentId,
    pub path: &'a str,
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub quote: &'a str,
    pub text: &'a str,
}

pub fn comment(domain::Comment { id, place, text }: &domain::Comment) -> Comment<'_> {
    let (line, end_line) = place.lines.map(|lines| (lines.first, lines.last)).unzip();
    Comment { id: *id, path: &place.path, line, end_line, quote: &place.quote, text }
}

#[derive(Serialize)]
pub struct FileChange<'a> {
    pub path: &'a str,
    pub renamed_from: Option<&'a str>,
    pub added: u32,
    pub removed: u32,
    pub binary: bool,
    pub generated: bool,
    pub bytes: Option<u64>,
}

pub fn file_change(file: &super::FileChange) -> FileChange<'_> {
    FileChange {
        path: &file.path,
        renamed_from: file.renamed_from.as_deref(),
        added: file.added,
        removed: file.removed,
        binary: file.is_binary,
        generated: file.is_generated,
        bytes: file.new.as_ref().map(|side| side.bytes),
    }
}

#[derive(Serialize)]
pub struct Finding<'a> {
    pub claim: &'a str,
    /// A finding that is only shown contradicts nothing, so it is `ok`.
    pub ok: bool,
    pub detail: &'a str,
    pub test: FindingKind,
    pub judged: bool,
}

pub fn evidence(findings: &[domain::Finding]) -> Vec<Finding<'_>> {
    let entries = findings.iter().map(|finding @ domain::Finding { test, claim, ok, detail, .. }| Finding {
        claim,
        ok: !finding.is_red(),
        detail,
        test: *test,
        judged: ok.is_some(),
    });
    entries.collect()
}

#[derive(Serialize)]
pub struct Cap {
    pub r#for: String,
    pub measure: Measure,
    /// Whole tokens, or dollars or seconds with a fraction. So is `spent`.
    pub cap: Value,
    pub spent: Value,
    pub percent: i64,
}

pub fn cap(balance: &Balance) -> Cap {
    let Balance { ref scope, measure, cap, spent, .. } = *balance;
    let amount = |amount: i64| match measure {
        Measure::Usd => Usd(amount).dollars().into(),
        Measure::Time => (amount as f64 / 1e3).into(),
        _ => amount.into(),
    };
    Cap { r#for: scope.to_string(), measure, cap: amount(cap), spent: amount(spent), percent: balance.percent() }
}

#[derive(Serialize)]
pub struct Ledger<'a> {
    pub total: Usage,
    pub agents: Vec<AgentUsage<'a>>,
    pub tasks: Vec<TaskUsage<'a>>,
    pub days: Vec<DayUsage>,
    pub caps: Vec<Cap>,
    pub windows: Vec<Window<'a>>,
    pub list_prices: &'a [AgentName],
    pub models: Vec<Model<'a>>,
}

#[derive(Serialize)]
pub struct Model<'a> {
    pub agent: &'a str,
    pub model: Option<&'a str>,
    pub tasks: usize,
    pub landed: usize,
    pub first_time: usize,
    pub undone: usize,
    /// For each change that landed.
    pub cost_usd: Option<f64>,
}

fn model(record: &ModelRecord) -> Model<'_> {
    let ModelRecord { tasks, landed, first_time, undone, .. } = *record;
    let cost_usd = record.cost_of_each().map(Usd::dollars);
    Model { agent: &record.agent, model: record.model.as_deref(), tasks, landed, first_time, undone, cost_usd }
}

#[derive(Serialize)]
pub struct AgentUsage<'a> {
    pub agent: &'a str,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct TaskUsage<'a> {
    pub task: TaskId,
    pub title: &'a str,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct DayUsage {
    pub day: Date,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct Window<'a> {
    pub account: &'a str,
    pub name: &'a str,
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}

pub fn ledger(ledger: &super::Ledger) -> Ledger<'_> {
    let super::Ledger { total, agents, tasks, days, balances, windows, subscriptions, .. } = ledger;
    Ledger {
        total: usage(total),
        agents: agents.iter().map(|(agent, used)| AgentUsage { agent, usage: usage(used) }).collect(),
        tasks: tasks.iter().map(|(id, title, used)| TaskUsage { task: *id, title, usage: usage(used) }).collect(),
        days: days.iter().map(|(day, used)| DayUsage { day: *day, usage: usage(used) }).collect(),
        caps: balances.iter().map(cap).collect(),
        windows: windows.iter().map(window).collect(),
        list_prices: subscriptions,
        models: ledger.models.iter().map(model).collect(),
    }
}

fn window(WindowView { account, window, .. }: &WindowView) -> Window<'_> {
    Window { account, name: &window.name, used_percent: window.used_percent, resets_at: window.resets_at }
}

/// A line of the papertrail.
#[derive(Serialize)]
pub struct TrailLine<'a> {
    pub seq: usize,
    pub at: Timestamp,
    pub actor: &'a str,
    pub kind: &'a str,
    pub task: Option<TaskId>,
    pub text: &'a str,
    /// The fields of its kind.
    #[serde(flatten)]
    pub data: &'a Map<String, Value>,
}

pub fn trail_line(TrailEntry { seq, at, actor, kind, task, text, data, .. }: &TrailEntry) -> TrailLine<'_> {
    TrailLine { seq: *seq, at: *at, actor, kind, task: *task, text, data }
}

/// The fields of two objects in one.
pub fn joined(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
