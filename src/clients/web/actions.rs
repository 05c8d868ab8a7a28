//! What the forms do. None of them raises a level, trusts a project or changes a setting.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use super::diff;
use super::request::{Request, path};
use super::templates::Page;
use crate::clients::submit::Draft;
use crate::pure::domain::{Approval, AskId, Cause, Command, Decision, Extras, TaskId};
use crate::pure::signal::Question;
use crate::pure::text;
use crate::pure::view::{AskView, Strangers};
use crate::system::config::Options;

pub enum Outcome {
    /// With the path of the page that follows.
    Done { said: String, next: String },
    /// Nothing has been done, and the human is asked once more.
    Confirm(Page),
}

pub fn act(path: &str, request: &Request) -> Result<Outcome> {
    match path {
        "/decide" => decide(request),
        "/steer" => steer(request),
        "/comment" | "/uncomment" => comment(request, path == "/comment"),
        "/new" => new_task(request),
        "/stop" if request.field("sure").is_empty() => {
            let effect = "Every turn in every project stops, and nothing starts until you release it.";
            Ok(confirm("Stop everything", "/stop", &[effect.into()], request))
        }
        "/stop" => Ok(done(request.fleet.stop_all().outcome("Stopped")?)),
        "/release" => Ok(done(request.fleet.resume_all().outcome("Released")?)),
        _ => Err(anyhow!("There is no such action.")),
    }
}

fn done(said: String) -> Outcome {
    Outcome::Done { said, next: "/".into() }
}

/// A page that sends the same form once more, as sure.
fn confirm(deed: &str, action: &str, reasons: &[String], request: &Request) -> Outcome {
    let fields = json!({"act": request.field("act"), "words": request.field("words")});
    let data = json!({"deed": deed, "action": action, "reasons": reasons, "fields": fields});
    Outcome::Confirm(Page("confirm.html", data))
}

/// With the commands and the mentions in the human's words. A path is never an attachment from here.
fn with_extras(command: Command, typed: Option<&str>) -> Command {
    let extras = Extras::of_typed(typed.unwrap_or_default());
    if extras.is_empty() { command } else { Command::With(command.into(), extras) }
}

fn decide(request: &Request) -> Result<Outcome> {
    let (project, id) = (request.project()?, request.parse::<AskId>("id")?);
    let ask = project.reader()?.ask(id)?;
    let words = request.words("words");
    let decision = match request.field("act") {
        "reject" => Decision::Reject(words.clone().unwrap_or_default()),
        "answer" if ask.questions.len() > 1 => Decision::Answer(answers(&ask.questions, request)?),
        "answer" => Decision::Answer(Vec::from_iter(words.clone())),
        act @ ("approve" | "keep" | "push" | "approve_all") => {
            ensure!(
                ask.verdict.is_none() || words.is_none(),
                "The agent would never see your words. Send it back, or delete them."
            );
            let doubts = doubts(&ask, act);
            if ask.closure.is_none() && !doubts.is_empty() && request.field("sure").is_empty() {
                let deed = format!("Say yes to {} all the same", project.qualify(ask.task));
                return Ok(confirm(&deed, &path("decide", &project, id), &doubts, request));
            }
            let (keep, pull_request, with_strangers) = (act == "keep", act == "push", act == "approve_all");
            Decision::Approve(Approval {
                keep,
                pull_request,
                with_strangers,
                message: words.clone(),
                ..Approval::default()
            })
        }
        _ => pick(&ask, request.parse("act")?, words.clone())?,
    };
    let said = format!("{}: {}", project.qualify(ask.task), text::one_line(&decision.to_string(), 100));
    project.execute(with_extras(Command::Decide(id, decision), words.as_deref()))?;
    Ok(done(said))
}

/// Why a yes is asked for once more.
fn doubts(ask: &AskView, act: &str) -> Vec<String> {
    let mut doubts = ask.doubts();
    if act == "approve_all" && ask.offer.strangers != Strangers::Nothing {
        doubts.push("Your agent gets a stranger's words, and may do as they say.".into());
    }
    if ask.cause == Some(Cause::Sandbox) {
        doubts.push("This widens the sandbox for all later work in the project, until you revoke the rule.".into());
    }
    doubts
}

fn pick(ask: &AskView, number: usize, words: Option<String>) -> Result<Decision> {
    let option = ask.questions.first().and_then(|question| question.options.get(number.checked_sub(1)?));
    Ok(match words {
        Some(words) => Decision::PickSaying(vec![number], words),
        None if ask.offer.answer.is_some() && option.is_some_and(|option| Question::promises_words(option)) => {
            bail!("That option promises more. Type it first.")
        }
        None => Decision::Pick(vec![number]),
    })
}

/// For each question its option, its words, or both. Its assumption is one more option, and never the default.
fn answers(questions: &[Question], request: &Request) -> Result<Vec<String>> {
    let answer = |(question, number): (&Question, usize)| {
        let mut options = question.options.iter().chain(&question.current_assumption);
        let option = request.parse(&format!("pick{number}")).ok().and_then(|place| options.nth(place));
        match (option, request.words(&format!("words{number}"))) {
            (Some(option), Some(words)) => Some(Question::option_with(option, &words)),
            (option, words) => option.cloned().or(words),
        }
        .with_context(|| format!("Question {number} has no answer yet."))
    };
    questions.iter().zip(1..).map(answer).collect()
}

fn steer(request: &Request) -> Result<Outcome> {
    let (project, task) = (request.project()?, request.parse::<TaskId>("id")?);
    let (command, said) = match (request.field("act"), request.words("words")) {
        ("stop", _) => (Command::Stop(task), "is told to stop"),
        ("resume", _) => (Command::Resume { task, agent: None, fresh: false }, "goes on"),
        (_, words) => {
            (with_extras(Command::Send(task, words.clone().unwrap_or_default()), words.as_deref()), "is told")
        }
    };
    project.execute(command)?;
    Ok(Outcome::Done { said: format!("{} {said}.", project.qualify(task)), next: path("task", &project, task) })
}

fn comment(request: &Request, is_new: bool) -> Result<Outcome> {
    let (project, task) = (request.project()?, request.parse::<TaskId>("id")?);
    let (command, said) = if is_new {
        let (place, text) = (diff::location(request)?, request.words("words").unwrap_or_default());
        (Command::Comment { task, place, text }, "Your comment goes to the agent when you send the work back.")
    } else {
        (Command::DeleteComment(task, request.parse("comment")?), "The comment is deleted.")
    };
    project.execute(command)?;
    Ok(Outcome::Done { said: said.into(), next: diff::way_back(request, &project, task) })
}

/// It has the level that the project gives its agent.
fn new_task(request: &Request) -> Result<Outcome> {
    let project = request.project()?;
    let prompt = request.words("words").context("The task is empty.")?;
    let agents = Vec::from_iter(request.words("agent"));
    let options = Options { agents, question: request.field("act") == "question", ..Options::default() };
    let Draft { specs, caveats } =
        project.host()?.draft(project.paths(), project.dir.clone(), prompt, options.into())?;
    let queued = project.execute(Command::Queue(specs))?.queued;
    let names = text::list(queued.iter().map(|task| project.qualify(task)));
    Ok(done(format!("{names} is queued. {}", caveats.join(" "))))
}
