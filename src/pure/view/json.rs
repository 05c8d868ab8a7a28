//! The published JSON shapes. Fields may be added; none may be renamed or removed.

use serde_json::{Value, json};

use super::{AskView, FileChange, Ledger, Part, TaskDetail, TaskView, WindowView};
use crate::pure::domain::{Balance, Comment, Finding, Measure, Usage, Usd};
use crate::pure::signal::Signal;

pub fn usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "cached_tokens": usage.cached,
        "output_tokens": usage.output,
        "cost_usd": usage.known_cost().map(Usd::dollars),
        "unpriced_tokens": usage.unpriced,
        "estimated": usage.estimated > 0,
        "seconds": usage.millis as f64 / 1e3,
    })
}

pub fn task(task: &TaskView) -> Value {
    let is_finished = task.state.is_finished();
    let ended_by = if task.is_ended_by_human { "human" } else { "bgsup" };
    json!({
        "id": task.id, "title": task.title, "agent": task.agent, "state": task.state, "parent": task.parent,
        "dir": task.dir, "turns": task.turns, "usage": usage(&task.usage), "branch": task.branch, "priority": task.priority,
        "plan": task.plan.as_ref().map(|plan| &plan.name), "step": task.plan.as_ref().map(|plan| &plan.step),
        "progress": task.progress, "status": task.status, "alert": task.alert, "undelivered": task.undelivered, "since": task.since,
        "mode": task.mode, "target": task.target, "commit": task.commit, "ended_at": is_finished.then_some(task.since),
        "pull_request": task.pull_request.as_ref().map(|request| json!({"url": request.url, "state": request.state, "branch": request.branch, "ci": request.ci})),
        "ended_by": is_finished.then_some(ended_by),
    })
}

pub fn detail(detail: &TaskDetail) -> Value {
    let more = json!({
        "prompt": detail.spec.prompt, "model": detail.model, "permissions": detail.spec.permissions, "goals": detail.spec.goals,
        "after": detail.spec.after, "conversation": detail.conversation, "remarks": detail.remarks, "merged": detail.view.commit,
        "report": detail.report.as_ref().map(Signal::to_json), "vote": detail.vote, "caps": balances(&detail.balances),
        "conclusion": detail.conclusion, "asks": detail.asks.iter().map(ask).collect::<Value>(),
    });
    joined(task(&detail.view), more)
}

pub fn ask(ask: &AskView) -> Value {
    // A card's first line is its verdict, which here has a field of its own. So the warnings lead.
    let (verdict, others): (Vec<_>, Vec<_>) = ask.parts().partition(|part| matches!(part, Part::Verdict(_)));
    let text = others.into_iter().chain(verdict).filter_map(|part| match part {
        Part::Field { label, text }
        | Part::Prose { label, text }
        | Part::Verbatim { label, text }
        | Part::Log { label, text } => Some(format!("{label}: {text}")),
        Part::Diff(text) | Part::Document(text) | Part::Verdict(text) | Part::Warning(text) => Some(text.clone()),
        Part::Evidence => None,
    });
    let prospects = ask.prospects.clone().unwrap_or_default();
    json!({
        "id": ask.id, "task": ask.task, "kind": ask.kind, "cause": ask.cause, "summary": ask.summary,
        "signal": ask.signal.as_ref().map(Signal::to_json), "verdict": ask.verdict, "evidence": evidence(&ask.findings),
        "agent": ask.agent, "raised": ask.raised, "retry_at": ask.retry_at, "questions": ask.questions, "commit": ask.commit,
        "detail": text.collect::<Vec<_>>().join("\n"), "closed": ask.closure, "delivered": ask.reached,
        "target": prospects.target, "behind": prospects.behind, "conflicts": prospects.conflicts,
        "overlaps": prospects.overlaps, "warnings": prospects.warnings, "commit_message": prospects.commit_message,
        "allows": {"approve": ask.offer.approve, "answer": ask.offer.answer, "reject": ask.offer.reject},
    })
}

pub fn comment(Comment { id, place, text }: &Comment) -> Value {
    json!({
        "id": id, "path": place.path, "line": place.lines.map(|lines| lines.first),
        "end_line": place.lines.map(|lines| lines.last), "quote": place.quote, "text": text,
    })
}

pub fn file_change(file: &FileChange) -> Value {
    json!({
        "path": file.path, "renamed_from": file.renamed_from, "added": file.added, "removed": file.removed,
        "binary": file.is_binary, "generated": file.is_generated, "bytes": file.new.as_ref().map(|side| side.bytes),
    })
}

/// A finding that is only shown contradicts nothing, so it is `ok`.
pub fn evidence(findings: &[Finding]) -> Value {
    let entry = |finding: &Finding| json!({"claim": finding.claim, "ok": finding.ok != Some(false), "detail": finding.detail, "test": finding.test, "judged": finding.ok.is_some()});
    findings.iter().map(entry).collect()
}

pub fn balances(balances: &[Balance]) -> Value {
    let entry = |balance: &Balance| {
        let amount = |amount: i64| match balance.measure {
            Measure::Usd => json!(Usd(amount).dollars()),
            Measure::Time => json!(amount as f64 / 1e3),
            _ => json!(amount),
        };
        json!({"for": balance.scope.to_string(), "measure": balance.measure, "cap": amount(balance.cap), "spent": amount(balance.spent), "percent": balance.percent()})
    };
    balances.iter().map(entry).collect()
}

pub fn ledger(ledger: &Ledger) -> Value {
    json!({
        "total": usage(&ledger.total),
        "agents": ledger.agents.iter().map(|(agent, used)| json!({"agent": agent, "usage": usage(used)})).collect::<Value>(),
        "tasks": ledger.tasks.iter().map(|(id, title, used)| json!({"task": id, "title": title, "usage": usage(used)})).collect::<Value>(),
        "days": ledger.days.iter().map(|(day, used)| json!({"day": day, "usage": usage(used)})).collect::<Value>(),
        "caps": balances(&ledger.balances), "windows": ledger.windows.iter().map(window).collect::<Value>(),
        "list_prices": ledger.subscriptions,
    })
}

fn window(WindowView { account, window, .. }: &WindowView) -> Value {
    json!({"account": account, "name": window.name, "used_percent": window.used_percent, "resets_at": window.resets_at})
}

/// The fields of two objects in one.
pub fn joined(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
