//! Renders the templates in `prompts/`, which are embedded and which a user may override. Pure.
//!
//! Agents' text is only ever a template's data, and goes through the `quote` filter.

use std::collections::BTreeSet;
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;
use serde_json::json;

use crate::pure::domain::{Adopted, Holder, Location, Message, Mode, Origin, Permissions, State, Task};
use crate::pure::text;
use crate::pure::view::{self, Context};

macro_rules! embedded {
    ($($name:literal)*) => {
        [$((concat!($name, ".md"), include_str!(concat!("../../../prompts/", $name, ".md")))),*]
    };
}

/// Each template's path under `prompts/`, and its text.
pub const EMBEDDED: [(&str, &str); 35] = embedded! {
    "header" "protocol" "task" "review" "turn" "folder" "file" "corrections" "issue" "adopted" "stacked"
    "messages/answers" "messages/unanswered" "messages/blocker" "messages/permission" "messages/delegation_started"
    "messages/delegation_declined" "messages/child_ended" "messages/handoff" "messages/sent_back" "messages/outvoted"
    "messages/ruling" "messages/conflict" "messages/restored" "messages/human" "messages/note" "messages/continue"
    "messages/checkpoint" "messages/comments" "messages/recent_commits" "messages/pull_request" "messages/rewound"
    "messages/permitted" "messages/build" "messages/propose_again"
};

#[derive(Clone)]
pub struct Prompts {
    templates: Arc<Environment<'static>>,
}

impl Default for Prompts {
    fn default() -> Prompts {
        Prompts::with(Vec::new()).expect("the embedded templates are valid")
    }
}

/// What is wrong with a template, which can only be an override.
#[derive(Debug, thiserror::Error)]
#[error("prompts/{name}:{line}: {cause}")]
pub struct TemplateError {
    name: String,
    line: usize,
    cause: String,
}

impl From<minijinja::Error> for TemplateError {
    fn from(error: minijinja::Error) -> TemplateError {
        let cause = match error.detail() {
            Some(detail) => format!("{}: {detail}", error.kind()),
            None => error.kind().to_string(),
        };
        TemplateError { name: error.name().unwrap_or_default().into(), line: error.line().unwrap_or(1), cause }
    }
}

/// What a turn's prompt needs that the state does not have.
pub struct TurnInputs<'a> {
    pub context: &'a Context,
    /// For a reviewer: the diff under review.
    pub diff: &'a str,
    pub woken: bool,
    pub files: &'a [File],
}

/// A file that the human mentioned or attached, and that is not sent as an image or a document.
#[derive(Debug, Serialize)]
pub struct File {
    pub name: String,
    /// `None` if it is no text.
    pub text: Option<String>,
    pub is_cut: bool,
}

/// An issue on a forge.
pub struct IssueText {
    pub url: String,
    pub title: String,
    pub is_open: bool,
    /// Its own text, and then its comments.
    pub posts: Vec<Post>,
}

#[derive(Serialize)]
pub struct Post {
    pub author: String,
    /// The author is neither the user nor one of the project's people.
    pub is_strangers: bool,
    pub text: String,
}

impl Prompts {
    /// The embedded templates, with some replaced by name.
    pub fn with(overrides: Vec<(String, String)>) -> Result<Prompts, TemplateError> {
        let mut templates = Environment::new();
        templates.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build()?);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_filter("quote", text::quote);
        templates.add_filter("location", |Serde(place): Serde<Location>| text::name(&place.to_string()));

        for (name, source) in EMBEDDED {
            templates.add_template(name, source)?;
        }
        for (name, source) in overrides {
            templates.add_template_owned(name, source)?;
        }
        Ok(Prompts { templates: templates.into() })
    }

    /// As [`Prompts::with`], and an override may use only the variables that the embedded template does.
    pub fn checked(overrides: Vec<(String, String)>) -> Result<Prompts, TemplateError> {
        let embedded = Prompts::default();
        let prompts = Prompts::with(overrides.clone())?;
        for (name, source) in overrides {
            let variables = |prompts: &Prompts| {
                prompts.templates.get_template(&name).map(|template| template.undeclared_variables(false))
            };
            let known = variables(&embedded)?;
            let used = variables(&prompts)?;
            let is_global = |variable: &str| prompts.templates.globals().any(|(global, _)| global == variable);
            if let Some(unknown) = used.difference(&known).filter(|variable| !is_global(variable)).min() {
                let line =
                    1 + source.lines().position(|line| line.contains(unknown) && line.contains('{')).unwrap_or(0);
                let known: BTreeSet<_> = known.iter().collect();
                let cause = format!("there is no variable `{unknown}`; this prompt has: {}", text::list(known));
                return Err(TemplateError { name, line, cause });
            }
        }
        Ok(prompts)
    }

    fn render(&self, name: &str, data: impl Serialize) -> Result<String, TemplateError> {
        Ok(self.templates.get_template(name)?.render(Serde(data))?.trim().into())
    }

    pub fn header(&self, context: &Context) -> Result<String, TemplateError> {
        self.render("header.md", context)
    }

    pub fn protocol(&self) -> Result<String, TemplateError> {
        self.render("protocol.md", json!({}))
    }

    pub fn folder(&self, project: &str) -> Result<String, TemplateError> {
        self.render("folder.md", json!({"project": project, "protocol": self.protocol()?}))
    }

    pub fn message(&self, message: &Message) -> Result<String, TemplateError> {
        let kind: &str = message.into();
        self.render(&format!("messages/{kind}.md"), &json!(message)[kind])
    }

    /// Whoever shares a folder can read an agent's mail there, so it has a check's result and never its output.
    pub fn message_for(&self, holder: Option<Holder>, message: &Message) -> Result<String, TemplateError> {
        match message {
            Message::SentBack { reason, findings } if holder == Some(Holder::Folder) => {
                let results = findings.iter().filter_map(|finding| finding.lines().next()).map(String::from);
                self.message(&Message::SentBack { reason: reason.clone(), findings: results.collect() })
            }
            _ => self.message(message),
        }
    }

    pub fn file(&self, file: &File) -> Result<String, TemplateError> {
        self.render("file.md", file)
    }

    /// What a task from an issue is given to do. `prompt` is the human's own, and may be empty.
    pub fn issue(
        &self,
        IssueText { url, title, posts, .. }: &IssueText,
        prompt: &str,
    ) -> Result<String, TemplateError> {
        self.render("issue.md", json!({"url": url, "title": title, "posts": posts, "prompt": prompt}))
    }

    /// The whole prompt of a task's next turn.
    pub fn turn(&self, state: &State, task: &Task, inputs: &TurnInputs) -> Result<String, TemplateError> {
        let agent = state.agent_of(task);
        let remembers = task.remembers(agent);
        let mut header = self.header(inputs.context)?;
        let corrections: Vec<_> = state.remembered().collect();
        if !corrections.is_empty() {
            header = format!("{header}\n\n{}", self.render("corrections.md", json!({"corrections": corrections}))?);
        }
        // A fork keeps the standing instructions of the conversation that it copies.
        let takes_instructions = agent.harness.takes_instructions() && state.conversation_to_fork(task).is_none();
        let needs_protocol = !remembers && !takes_instructions;
        let protocol = if needs_protocol { Some(self.protocol()?) } else { None };
        let assignment = if remembers { None } else { Some(self.task(state, task, inputs.diff)?) };

        let forgotten = if remembers { &[] } else { &task.conversation.history[..] };
        let history = forgotten.iter().map(|message| self.message_for(task.holder, message));
        let mail = state.mail_for(task, inputs.woken);
        let messages = mail.iter().map(|mail| self.message_for(task.holder, &mail.message));
        let messages = messages.chain(inputs.files.iter().map(|file| self.file(file)));
        self.render(
            "turn.md",
            json!({
                "header": header,
                "protocol": protocol,
                "task": assignment,
                "history": history.collect::<Result<Vec<_>, _>>()?,
                "messages": messages.collect::<Result<Vec<_>, _>>()?,
                "mode": task.mode(),
                "woken": inputs.woken,
                "outside": agent.is_outside(),
            }),
        )
    }

    fn adopted(&self, state: &State, task: &Task) -> Result<Option<String>, TemplateError> {
        let Some(Adopted { cli, text, changes, .. }) = &task.spec.adopted else { return Ok(None) };
        let text = state.conversation_to_fork(task).is_none().then_some(text);
        let checkout = task.spec.place.dir.to_string_lossy();
        let facts = json!({"cli": cli, "text": text, "checkout": checkout, "has_changes": changes.is_some()});
        self.render("adopted.md", facts).map(Some)
    }

    fn stacked(&self, state: &State, task: &Task) -> Result<Option<String>, TemplateError> {
        let Some(base) = state.stacked_on(task) else { return Ok(None) };
        let report = base.delivery().map(|delivery| delivery.digest());
        self.render("stacked.md", json!({"task": base.id, "title": base.spec.title, "report": report})).map(Some)
    }

    fn task(&self, state: &State, task: &Task, diff: &str) -> Result<String, TemplateError> {
        let dir = task.workspace.as_ref().map(|workspace| workspace.dir.to_string_lossy());
        let Origin::Reviewer { author } = task.spec.origin else {
            let spec = &task.spec;
            let assignment = self.render("task.md", json!({
                "id": task.id, "dir": dir, "prompt": spec.prompt, "goals": spec.goals, "deliverables": spec.deliverables,
                "instructions": state.agent_of(task).instructions,
                "playbook": spec.playbook.as_ref().map(|playbook| &playbook.text),
                "checks": state.checks(task), "owns": state.owns(task), "parent": task.awaited_by(),
                "subfolder": spec.place.subfolder.as_ref().map(|path| path.to_string_lossy()),
                "worktree": task.worktree().is_some(),
                "read_only": spec.permissions == Permissions::ReadOnly && task.mode() == Mode::Work,
            }))?;
            let parts = [self.adopted(state, task)?, Some(assignment), self.stacked(state, task)?];
            return Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"));
        };

        let author = state.task(author);
        let playbook = author.spec.playbook.as_ref();
        let findings = author
            .evidence()
            .iter()
            .flat_map(|evidence| &evidence.findings)
            .map(|finding| if task.holder == Some(Holder::Folder) { finding.without_output() } else { finding.clone() })
            .map(|finding| finding.to_string())
            .chain(author.warnings().into_iter().map(|warning| format!("warning: {}", warning.text)))
            .chain(view::what_tests_prove(author))
            .collect::<Vec<_>>();
        let review = self.render("review.md", json!({
            "id": task.id, "dir": dir, "author": author.id, "agent": author.agent, "prompt": author.spec.prompt,
            "goals": author.spec.goals, "diff": diff, "evidence": findings.join("\n"),
            "report": author.delivery().map(|delivery| delivery.digest()).unwrap_or_default(),
            "sections": playbook.map(|playbook| &playbook.sections), "playbook": playbook.map(|playbook| &playbook.text),
        }))?;
        Ok(state.agent_of(task).instructions.iter().cloned().chain([review]).collect::<Vec<_>>().join("\n\n"))
    }
}

#[cfg(test)]
mod tests;
