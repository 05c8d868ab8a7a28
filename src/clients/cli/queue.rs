//! `run` and `plan`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::change;
use super::print::{Printer, remark};
use crate::clients::submit::{self, Author, Draft, Submitter};
use crate::pure::domain::{Command, Mode, NewPlan, Spec};
use crate::pure::text;
use crate::pure::view::TaskView;
use crate::system::config::{self, Options, PlanFile};
use crate::system::project::{self, Project};
use crate::system::wire::{Client, Listing, Role};

pub fn run(out: &mut Printer, prompt: Option<String>, file: Option<PathBuf>, options: Options) -> Result<()> {
    let project = Project::current()?;
    let submitter = Submitter::open(&project, &project::current_dir()?)?;
    let is_piped = prompt.as_deref() == Some("-") || file.as_deref().is_some_and(is_stream);
    let (prompt, options) = match file {
        Some(file) => {
            let in_file = config::read_task(&file)?;
            (in_file.prompt, options.over(in_file.options))
        }
        None => (change::text(prompt.unwrap_or_default())?, options),
    };
    if prompt.ends_with(".md") && Path::new(&prompt).is_file() {
        remark("The prompt is only this file's name. `--file` reads a task from it.");
    }

    let author = if is_piped { Author::Unknown } else { Author::Human };
    let Draft { mut specs, caveats } = submitter.tasks(prompt, author, options)?;
    for spec in &mut specs {
        submitter.keep_attachments(spec)?;
    }

    let spec = &specs[0];
    let is_question = spec.mode == Mode::Question;
    let has_criterion = !(spec.goals.is_empty() && spec.checks.is_empty() && spec.deliverables.is_empty());
    let wants_hint =
        !is_question && spec.extras.command.is_none() && spec.issue.is_none() && std::io::stderr().is_terminal();
    let hint = if wants_hint { submit::hint(&spec.prompt, has_criterion) } else { None };

    let first = spec.clone();
    let place = &first.place;
    let mut client = Client::connect(&project, &Role::Operator)?;
    let queued = client.execute(Command::Queue(specs))?.queued;
    for id in &queued {
        if out.json { out.value(&json!({"id": id}))? } else { out.line(id)? }
    }

    let id = queued[0];
    for caveat in caveats.into_iter().chain(submitter.caveats(&first)) {
        remark(if caveat == submit::LEFT_BEHIND { caveat + " `--here` works in place." } else { caveat });
    }
    if let Some(hint) = hint {
        remark(hint);
    }

    let ids = if place.worktree { Some(vec![id]) } else { None };
    let Ok(Listing { items, notices, .. }) = client.tasks(ids) else { return Ok(()) };
    for notice in notices {
        remark(notice);
    }

    let works_here = |task: &TaskView| task.is_in_place && task.dir == place.dir && !task.state.is_finished();
    let others = items.iter().filter(|other| other.id != id && other.mode != Mode::Question);
    let sharing: Vec<_> = others.filter(|other| works_here(other)).map(|other| other.id).take(5).collect();
    if !is_question && !sharing.is_empty() {
        remark(format!(
            "Warning: {id} shares this directory with {}, so they may get in each other's way.",
            text::list(sharing)
        ));
    }
    Ok(())
}

/// Such as /dev/stdin, or a shell's `<(..)`.
fn is_stream(file: &Path) -> bool {
    !file.is_file() || file.starts_with("/dev") || file.starts_with("/proc")
}

pub fn plan(out: &mut Printer, path: &Path, variables: &[(String, String)], dry_run: bool) -> Result<()> {
    let project = Project::current()?;
    let submitter = Submitter::open(&project, &project::current_dir()?)?;
    let file = PlanFile::read(path, variables)?;
    let mut plan = submitter.plan(&file)?;
    if dry_run {
        return draw(out, &file, &plan);
    }

    for step in &mut plan.steps {
        submitter.keep_attachments(step)?;
    }
    let caveats = submitter.caveats(&plan.steps[0]);
    let ids = Client::connect(&project, &Role::Operator)?.execute(Command::QueuePlan(plan))?.queued;

    for caveat in caveats {
        remark(caveat);
    }
    if out.json {
        return out.value(&json!(ids));
    }
    for id in ids {
        out.line(id)?;
    }
    Ok(())
}

fn draw(out: &mut Printer, file: &PlanFile, plan: &NewPlan) -> Result<()> {
    let mut steps: Vec<_> = file.steps.iter().zip(&plan.steps).collect();
    let after = |step: &config::Step| step.after.iter().map(|other| file.steps[*other].id.as_str()).collect::<Vec<_>>();
    if out.json {
        let describe = |(step, spec): (&config::Step, &Spec)| {
            json!({
                "id": step.id, "stage": step.stage + 1, "agent": spec.agent, "after": after(step), "optional": step.optional, "prompt": spec.prompt,
                "permissions": spec.permissions, "deliverables": spec.deliverables, "checks": spec.checks, "reviewers": spec.reviewers, "handoff": spec.handoff,
            })
        };
        return out.value(&steps.into_iter().map(describe).collect::<Value>());
    }

    steps.sort_by_key(|(step, _)| step.stage);
    out.line(format!("{}: {}", plan.name, text::count(steps.len(), "step")))?;
    for stage in steps.chunk_by(|a, b| a.0.stage == b.0.stage) {
        for (index, (step, spec)) in stage.iter().enumerate() {
            let lead = match (index, stage.len() - index) {
                (0, 1) => format!("{:>3} ──", step.stage + 1),
                (0, _) => format!("{:>3} ┬─", step.stage + 1),
                (_, 1) => "    └─".into(),
                _ => "    ├─".into(),
            };
            let mut facts = vec![spec.agent.to_string()];
            if !step.after.is_empty() {
                facts.push(format!("after {}", after(step).join(", ")));
            }
            if step.optional {
                facts.push("optional".into());
            }
            if !spec.reviewers.is_empty() {
                facts.push(format!("reviewed by {}", text::list(&spec.reviewers)));
            }

            let facts = facts.join("; ");
            let prompt = text::one_line(&spec.prompt, 200);
            out.line(text::fit(&format!("{lead} {} ({facts}): {prompt}", step.id), out.width.unwrap_or(usize::MAX)))?;
        }
    }
    Ok(())
}
