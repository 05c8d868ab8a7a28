//! Every project on every machine. Each keeps its own daemon and journal, and a client merges what they say.
//!
//! A [`Machine`] has a `Host`, which does what needs that machine's disk: this process, or a `bridge` behind ssh. A
//! [`ProjectHandle`] reaches one project on one machine.

mod bridge;
mod host;
mod link;
mod local;
mod machine;
mod names;
mod project_handle;
mod registry;

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
pub use bridge::serve as bridge;
pub use link::detach;
pub use machine::Machine;
pub use names::Qualified;
pub use project_handle::{Found, ProjectHandle};
pub use registry::Standing;

use crate::pure::domain::Command;
use crate::pure::text;
use crate::system::config;
use crate::system::project::{self, Project};

/// How long a machine or a project has to answer.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Fleet {
    /// The project that the command was started in.
    pub own: ProjectHandle,
    /// This one first.
    pub machines: Vec<Arc<Machine>>,
    /// Why the other machines are not known, if they are not.
    pub config_fault: Option<String>,
}

/// What all projects said to one question.
pub struct Gathered<T> {
    /// By machine, and then by name.
    pub answers: Vec<(ProjectHandle, T)>,
    /// A line for each machine or project that gave none.
    pub troubles: Vec<String>,
}

/// These hide their types, so that the threads and the channel are compiled once.
type Question = Arc<dyn Fn(&ProjectHandle) -> Result<Answer> + Send + Sync>;
type Answer = Box<dyn Any + Send>;

enum Progress {
    Listed(Arc<Machine>, Result<Vec<String>>),
    Answered(Box<ProjectHandle>, Result<Answer>),
}

impl Fleet {
    pub fn current() -> Result<Fleet> {
        Fleet::around(Project::current()?)
    }

    /// Reaches no other machine yet.
    pub fn around(project: Project) -> Result<Fleet> {
        let home = project.home();
        let dir = project::current_dir()?;
        let (others, config_fault) = match config::machines(&home) {
            Ok(others) => (others, None),
            Err(error) => (Vec::new(), Some(format!("Other machines are left out: {error:#}"))),
        };
        let here = Arc::new(Machine::here(home));
        let others = others.into_iter().map(|(name, command)| Arc::new(Machine::behind(name, command)));
        let machines = [here.clone()].into_iter().chain(others).collect();
        Ok(Fleet { own: ProjectHandle::own(here, project, dir), machines, config_fault })
    }

    /// The machine's projects that have had a task.
    pub fn projects_on(&self, machine: &Arc<Machine>) -> Result<Vec<ProjectHandle>> {
        let entries = machine.reach()?.projects()?;
        Ok(entries.into_iter().map(|entry| self.own.beside(machine.clone(), entry)).collect())
    }

    /// The project that `shop` or `box:shop` names, or with `None` the own one.
    pub fn project(&self, name: Option<&str>) -> Result<ProjectHandle> {
        let Some(typed) = name else { return Ok(self.own.clone()) };
        let mut on_others =
            self.machines[1..].iter().filter_map(|machine| Some((machine, typed.strip_prefix(&machine.prefix())?)));
        let (machine, name) = on_others.next().unwrap_or((&self.machines[0], typed));
        let projects = self.projects_on(machine)?;
        let (matching, others): (Vec<_>, Vec<_>) =
            projects.into_iter().partition(|project| project.entry.answers_to(name));
        let labels = |projects: &[ProjectHandle]| text::list(projects.iter().map(ProjectHandle::label));

        match (&matching[..], typed.split_once(':')) {
            ([only], _) => Ok(only.clone()),
            ([], Some((unknown, _))) if machine.name.is_none() => match &self.config_fault {
                Some(fault) => Err(anyhow!(fault.clone())),
                None => Err(anyhow!("there is no machine `{unknown}` under `machines` in your config")),
            },
            ([], _) if others.is_empty() => Err(anyhow!("there is no project `{typed}`")),
            ([], _) => Err(anyhow!("there is no project `{typed}`; there are {}", labels(&others))),
            _ => {
                let exact = matching.iter().find(|project| project.entry.name == name).cloned();
                exact.with_context(|| format!("`{typed}` could be any of {}", labels(&matching)))
            }
        }
    }

    /// Asks all projects at once, so that a slow one delays no other's answer.
    pub fn gather<T: Send + 'static>(
        &self,
        patience: Duration,
        ask: impl Fn(&ProjectHandle) -> Result<T> + Send + Sync + 'static,
    ) -> Gathered<T> {
        let answer = move |project: &ProjectHandle| Ok(Box::new(ask(project)?) as Answer);
        let Gathered { answers, troubles } = self.gather_any(patience, Arc::new(answer));
        let typed = |(project, answer): (_, Answer)| (project, *answer.downcast().expect("it is what `ask` gave"));
        Gathered { answers: answers.into_iter().map(typed).collect(), troubles }
    }

    fn gather_any(&self, patience: Duration, ask: Question) -> Gathered<Answer> {
        let (sender, progress) = mpsc::channel();
        for machine in self.machines.clone() {
            let fleet = self.clone();
            let ask = ask.clone();
            let sender = sender.clone();
            thread::spawn(move || fleet.ask_machine(machine, &ask, &sender));
        }
        drop(sender);

        let mut gathered = Gathered { answers: Vec::new(), troubles: self.config_fault.iter().cloned().collect() };
        let mut awaited: BTreeSet<_> = self.machines.iter().map(|machine| machine.label().to_owned()).collect();
        let start = Instant::now();
        while let Ok(step) = progress.recv_timeout(patience.saturating_sub(start.elapsed())) {
            match step {
                Progress::Listed(machine, labels) => {
                    awaited.remove(machine.label());
                    match labels {
                        Ok(labels) => awaited.extend(labels.into_iter().map(|label| label + "/")),
                        Err(error) => gathered.troubles.push(format!("{error:#}")),
                    }
                }
                Progress::Answered(project, answer) => {
                    awaited.remove(&(project.label() + "/"));
                    match answer {
                        Ok(answer) => gathered.answers.push((*project, answer)),
                        Err(error) => gathered.troubles.push(format!("{}: {error:#}", project.label())),
                    }
                }
            }
        }

        let silent = awaited.iter().map(|name| format!("{} has not answered", name.trim_end_matches('/')));
        gathered.troubles.extend(silent);
        gathered.answers.sort_by_key(|(project, _)| (project.machine.name.clone(), project.entry.name.clone()));
        gathered
    }

    /// A send fails only when the asker has lost patience.
    fn ask_machine(&self, machine: Arc<Machine>, ask: &Question, progress: &mpsc::Sender<Progress>) {
        let projects = match self.projects_on(&machine) {
            Ok(projects) => projects,
            Err(error) => {
                let _ = progress.send(Progress::Listed(machine, Err(error)));
                return;
            }
        };
        let _ = progress.send(Progress::Listed(machine, Ok(projects.iter().map(ProjectHandle::label).collect())));
        for project in projects {
            let ask = ask.clone();
            let progress = progress.clone();
            thread::spawn(move || {
                let answer = ask(&project);
                let _ = progress.send(Progress::Answered(project.into(), answer));
            });
        }
    }

    /// Says of each project whether it had anything to stop.
    pub fn stop_all(&self) -> Gathered<bool> {
        self.gather(PATIENCE, |project| {
            let is_awake = matches!(project.entry.standing, Standing::Awake | Standing::Broken(_));
            if is_awake {
                let mut client = project.client_for(&Command::StopAll)?;
                client.execute(Command::StopAll)?;
                client.until(None, |tasks| tasks.is_frozen || !tasks.items.iter().any(|task| task.is_stopping))?;
            }
            Ok(is_awake)
        })
    }

    /// Says of each project whether it had been stopped.
    pub fn resume_all(&self) -> Gathered<bool> {
        self.gather(PATIENCE, |project| {
            let is_held = match project.entry.standing {
                Standing::Resting { is_held } => is_held && !project.entry.is_gone,
                _ => project.board()?.held && !project.entry.is_gone,
            };
            if is_held {
                project.execute(Command::ResumeAll)?;
            }
            Ok(is_held)
        })
    }
}

impl Gathered<bool> {
    /// Such as "Stopped shop and blog." An error names what could not be reached too.
    pub fn outcome(&self, verb: &str) -> Result<String> {
        let done: Vec<_> = self.answers.iter().filter(|(_, did)| *did).map(|(project, _)| project.label()).collect();
        let said = if done.is_empty() { format!("{verb} nothing.") } else { format!("{verb} {}.", text::list(done)) };
        if self.troubles.is_empty() { Ok(said) } else { Err(anyhow!("{said} But {}", self.troubles.join("; "))) }
    }
}
