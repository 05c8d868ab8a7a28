//! What the `notify` command is told: each new ask, or a burst of them, and each finished task.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Engine, Handle};
use crate::daemon::keeper_handle::Keepers;
use crate::pure::domain::{AskEvent, AskId, Event, Subject, TaskEvent, TaskId};
use crate::pure::harness::Invocation;
use crate::pure::text;
use crate::pure::view::{AskView, json};
use crate::system::keeper::Brief;
use crate::system::os::Environment;
use crate::system::web::{self, WebState};

/// The daemon stays until it is `done`.
pub struct Notice {
    pub payload: Value,
    pub brief: Brief,
    pub environment: Arc<Environment>,
    /// For how long the asks that follow it are gathered.
    quiet: Option<Duration>,
    engine: Handle,
}

/// What there is to tell.
struct News {
    task: TaskId,
    payload: Value,
    line: String,
    /// The path of its page for a phone.
    path: String,
}

impl Notice {
    pub fn keepers(&self) -> &Keepers {
        &self.engine.keepers
    }

    pub async fn done(self) {
        self.engine.with(|engine| engine.guests -= 1).await;
        if let Some(quiet) = self.quiet {
            tokio::time::sleep(quiet).await;
            self.engine.with(Engine::end_burst).await;
        }
    }
}

impl Engine {
    /// Called when a whole command has been applied, so that what it opened and closed again is no news.
    pub(super) fn announce(&mut self, event: &Event) {
        match event {
            _ if self.state.settings.notify.is_empty() => {}
            Event::Ask(_, AskEvent::Asked { subject: Subject::Problem(problem), .. })
                if !problem.cause.is_worth_announcing() => {}
            Event::Ask(_, AskEvent::Asked { ask, .. }) => match &mut self.burst {
                Some(gathered) => gathered.push(*ask),
                None => self.tell_of_asks(&[*ask]),
            },
            Event::Task(task, TaskEvent::Ended { .. }) if self.state.task(*task).has_ended() => {
                self.tell(self.news_of_task(*task), None)
            }
            _ => {}
        }
    }

    fn end_burst(&mut self) {
        if let Some(gathered) = self.burst.take().filter(|_| !self.state.settings.notify.is_empty()) {
            self.tell_of_asks(&gathered);
        }
    }

    /// Of those that are still open.
    fn tell_of_asks(&mut self, asks: &[AskId]) {
        let open = asks.iter().map(|ask| self.state.ask(*ask)).filter(|ask| ask.closure.is_none());
        let views: Vec<_> = self.view(|viewer| open.map(|ask| viewer.ask(ask).without_output()).collect());
        let news = match &views[..] {
            [] => return,
            [only] => self.news_of_ask(only),
            [first, ..] => {
                let titles = text::a_few_of(views.iter().map(|ask| &ask.row.title));
                let asks: Value = views.iter().map(|ask| json!(json::ask(ask))).collect();
                let line = format!("{} need you: {titles}", views.len());
                News { task: first.task, payload: json!({"event": "asks", "asks": asks}), line, path: "/".into() }
            }
        };
        let quiet = u64::try_from(self.state.settings.notify_millis).ok().filter(|millis| *millis > 0);
        self.burst = quiet.map(|_| Vec::new());
        self.tell(news, quiet.map(Duration::from_millis));
    }

    fn news_of_ask(&self, ask: &AskView) -> News {
        News {
            task: ask.task,
            payload: json::joined(json!(json::ask(ask)), json!({"event": "ask"})),
            line: format!("{} · {}: {}", ask.row.title, ask.label_in_words(), ask.row.fact),
            path: web::path("ask", &self.project.key(), ask.id),
        }
    }

    fn news_of_task(&self, task: TaskId) -> News {
        let view = self.view(|viewer| viewer.detail(self.state.task(task)).view);
        News {
            task,
            payload: json::joined(json!(json::task(&view)), json!({"event": "task"})),
            line: format!("{} · {}", view.title, view.ending()),
            path: web::path("task", &self.project.key(), task),
        }
    }

    fn tell(&mut self, News { task, payload, line, path }: News, quiet: Option<Duration>) {
        let project = self.project.name();
        let mut invocation = Invocation::of(&self.state.settings.notify);
        invocation.set("BGSUP_TEXT", text::one_line(&format!("{project}: {line}"), 300));
        if let Some(address) = WebState::of(&self.project.home()).address() {
            invocation.set("BGSUP_URL", address + &path);
        }
        let payload = json::joined(payload, json!({"project": project}));
        let brief = Brief { invocation, dir: self.project.root.clone(), ..Brief::default() };
        let environment = self.environment(task).unwrap_or_else(|| Arc::new(std::env::vars_os().collect()));
        self.guests += 1;
        (self.starters.notice)(Notice { payload, brief, environment, quiet, engine: self.handle() });
    }
}
