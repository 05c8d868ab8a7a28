//! Turns what the human typed into a task or a plan, refusing at once what could only fail later.

mod adoption;
pub mod attach;
mod attempts;
mod choices;
mod issues;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use choices::{Choices, Remembered, Vocabulary};
use serde::{Deserialize, Serialize};

use crate::pure::domain::{
    ANY_AGENT, Agent, AgentName, BranchName, Extras, Mode, NewPlan, Origin, Permissions, Place, Settings, Spec, TaskId,
};
use crate::pure::harness::{KNOWN, install_hint};
use crate::pure::text;
use crate::system::config::{self, Options, PlanFile};
use crate::system::git::{Git, Refusal};
use crate::system::project::{self, Project};
use crate::system::workspace;

pub const LEFT_BEHIND: &str = "Your uncommitted changes are left behind: the task starts from the last commit.";

/// The settings and the place that new tasks start from.
pub struct Submitter {
    pub settings: Settings,
    dir: PathBuf,
    /// The top of the checkout that `dir` is in, if that has a commit.
    checkout: Option<PathBuf>,
    /// Why no worktree can be made from here, although this is a repository.
    refusal: Option<String>,
    settings_branch: Option<BranchName>,
    project: Project,
}

/// Tasks that are ready to be queued.
#[derive(Default, Serialize, Deserialize)]
pub struct Draft {
    pub specs: Vec<Spec>,
    /// What to say about them.
    pub caveats: Vec<String>,
}

/// Only the human's own words can call for a command or a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Human,
    /// It was piped in.
    Unknown,
}

impl Spec {
    fn by(mut self, author: Author) -> Spec {
        if author == Author::Unknown {
            self.extras = Extras { attachments: self.extras.attachments, ..Extras::default() };
        }
        self
    }
}

impl Submitter {
    pub fn open(project: &Project, dir: &Path) -> Result<Submitter> {
        Ok(Submitter::with(project, dir.into(), config::load(project)?))
    }

    pub fn with(project: &Project, dir: PathBuf, settings: Settings) -> Submitter {
        let (checkout, refusal) = match checkout_around(&dir, project) {
            Ok(checkout) => (checkout, None),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let settings_branch = project.main_branch();
        Submitter { settings, dir, checkout, refusal, settings_branch, project: project.clone() }
    }

    pub fn default_agent(&self) -> Option<String> {
        let mut built_in =
            KNOWN.iter().map(|cli| cli.name).filter(|name| self.is_installed(&self.settings.agents[*name]));
        self.settings.default_agent.as_deref().or_else(|| built_in.next()).map(String::from)
    }

    /// Whether the agent's command, or its launcher, can be found from here.
    pub fn is_installed(&self, agent: &Agent) -> bool {
        agent.is_outside() || agent.local_command().first().is_some_and(|program| self.find(program).is_some())
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        let runs = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        let places: Vec<PathBuf> = if program.contains('/') {
            self.checkout.iter().chain([&self.dir]).cloned().collect()
        } else {
            std::env::split_paths(&std::env::var_os("PATH")?).collect()
        };
        places.iter().map(|place| place.join(program)).find(runs)
    }

    /// An agent that can be started, by its proper name.
    pub fn agent(&self, name: &str) -> Result<(AgentName, Agent)> {
        if name.eq_ignore_ascii_case(ANY_AGENT) {
            return Ok((ANY_AGENT.into(), Agent::default()));
        }
        let (name, agent) = self.settings.agent(name).map_err(|cause| anyhow!(cause))?;
        ensure!(self.is_installed(agent), install_hint(agent.local_command()));
        Ok((name.clone(), agent.clone()))
    }

    pub fn tasks(&self, prompt: String, author: Author, mut options: Options) -> Result<Draft> {
        let issues = std::mem::take(&mut options.issues);
        options.here |= options.mode().map_err(|cause| anyhow!(cause))? == Mode::Question;
        let base = options.base.as_ref().and_then(|name| self.task_named(name));
        ensure!(base.is_none() || !options.here, "a task that builds on another needs a worktree, and so no `here`");
        if base.is_some() {
            options.base = None;
        }
        let place = self.place(&options)?;
        ensure!(base.is_none() || place.worktree, "a task that builds on another needs a git repository");
        if let Some(wanted) = options.adopt.take() {
            let has_other_start = base.is_some() || options.base.is_some() || !issues.is_empty();
            ensure!(!has_other_start, "--adopt goes on from your checkout as it is, so it takes no --base or --issue");
            return self.adopt(&wanted, prompt, author, options, place);
        }

        let attempts = self.attempts(&options, |options| {
            Ok(Spec { base, ..self.spec(prompt.clone(), options, place.clone())?.by(author) })
        })?;
        if !issues.is_empty() {
            return self.for_issues(&attempts, &issues);
        }
        Ok(Draft { specs: attempts::in_one_list(vec![attempts]), ..Draft::default() })
    }

    /// A branch or a tag of the same name goes first.
    fn task_named(&self, name: &str) -> Option<TaskId> {
        let id = name.parse().ok().filter(|_| name.starts_with('t'))?;
        Git::at(&self.dir).commit(name).ok().flatten().is_none().then_some(id)
    }

    /// Replaces the paths of its attachments with those of copies.
    pub fn keep_attachments(&self, spec: &mut Spec) -> Result<()> {
        let keep = |name: &str, bytes: &[u8]| attach::keep(&self.project, name, bytes);
        spec.extras.attachments = attach::copy_all(&spec.extras.attachments, keep)?;
        Ok(())
    }

    fn place(&self, options: &Options) -> Result<Place> {
        if !options.here
            && let Some(refusal) = &self.refusal
        {
            bail!("{refusal}");
        }

        let in_place =
            Place { dir: self.dir.clone(), settings_branch: self.settings_branch.clone(), ..Place::default() };
        let checkout = if options.here { None } else { self.checkout.as_ref() };
        let Some(top) = checkout else {
            ensure!(
                options.base.is_none(),
                "`base` needs a worktree, and so a git repository with a commit and no `here`"
            );
            return Ok(in_place);
        };

        let subfolder = self.dir.strip_prefix(top).ok().filter(|rest| *rest != Path::new("")).map(PathBuf::from);
        let place = Place { dir: top.clone(), worktree: true, base: options.base.clone(), subfolder, ..in_place };
        Ok(Place { start: Some(workspace::start(&Git::at(top), &place)?), ..place })
    }

    fn spec(&self, prompt: String, options: Options, place: Place) -> Result<Spec> {
        let mode = options.mode().map_err(|cause| anyhow!(cause))?;
        let caps = options.caps();
        // Each is named, so that a new one cannot be forgotten. The unused are in the mode, the caps or the place.
        let Options {
            mut agents,
            model,
            permissions,
            attachments,
            title,
            priority,
            after,
            goals,
            deliverables,
            checks,
            retries,
            reviewers,
            threshold,
            auto_accept,
            playbook,
            handoff,
            issues: _,
            attempts: _,
            adopt: _,
            question: _,
            propose: _,
            here: _,
            base: _,
            max_tokens: _,
            max_usd: _,
            max_time: _,
        } = options;

        let no_agent = || {
            if self.settings.agents.len() > KNOWN.len() {
                "name an agent, or set `default_agent`: no built-in one is installed".into()
            } else {
                format!("no agent is installed: run `npm install -g {}`, or try `bgsup demo`", KNOWN[0].package)
            }
        };
        let leaves = |path: &&String| path.starts_with(['/', '~']) || path.starts_with("../");
        if place.worktree
            && let Some(path) = deliverables.iter().find(leaves)
        {
            bail!(
                "the deliverable {path} is outside the task's worktree: give its path from the top of the repository"
            );
        }

        let (agent, profile) = self.agent(&agents.pop().or_else(|| self.default_agent()).with_context(no_agent)?)?;
        let reviewers =
            if reviewers.is_empty() && mode != Mode::Question { &self.settings.reviewers } else { &reviewers };
        let reviewers = reviewers.iter().map(|name| Ok(self.agent(name)?.0)).collect::<Result<_>>()?;
        for path in &attachments {
            attach::check(path, &agent, &profile)?;
        }

        let usual_level = if mode == Mode::Question { Permissions::ReadOnly } else { profile.permissions };
        Ok(Spec {
            caps,
            extras: Extras { attachments, ..Extras::of_typed(&prompt) },
            mode,
            title: title.map(|title| text::one_line(&title, 80)).unwrap_or_default(),
            prompt,
            agent,
            model,
            permissions: permissions.unwrap_or(usual_level),
            place,
            origin: Origin::Human,
            priority: priority.unwrap_or_default(),
            after,
            goals,
            deliverables,
            checks,
            retries: retries.unwrap_or(0),
            reviewers,
            threshold,
            auto_accept,
            inherited_owns: Vec::new(),
            playbook,
            handoff,
            issue: None,
            base: None,
            attempts: Vec::new(),
            adopted: None,
        })
    }

    pub fn plan(&self, file: &PlanFile) -> Result<NewPlan> {
        // A plan has one branch, so what any step says of where to start holds for all.
        let base = file.steps.iter().find_map(|step| step.options.base.clone());
        let whole = Options { here: file.steps.iter().any(|step| step.options.here), base, ..Options::default() };
        let place = self.place(&whole)?;

        let mut steps = Vec::new();
        for step in &file.steps {
            if step.options.base.as_ref().is_some_and(|base| Some(base) != whole.base.as_ref()) {
                bail!(file.error(step, "base", "a plan has one branch, so its steps cannot have different bases"));
            }
            for name in step.options.agents.iter().chain(&step.options.reviewers) {
                self.agent(name).map_err(|cause| file.error(step, name, cause))?;
            }
            let spec = self
                .spec(step.prompt.clone(), step.options.clone(), place.clone())
                .map_err(|cause| file.error(step, "", cause))?;
            let spec = self.settings.vet(spec).map_err(|cause| file.error(step, "", cause))?;
            let after = step.after.iter().map(|index| TaskId::new(*index as u32)).collect();
            steps.push(Spec {
                after,
                origin: Origin::Step { plan: TaskId::new(0), name: step.id.clone(), optional: step.optional },
                ..spec
            });
        }

        let branch_prefix =
            if place.worktree { workspace::branch_prefix(&Git::at(&place.dir).branches()?) } else { "" }.into();
        Ok(NewPlan { name: file.name.clone(), start: place.start, branch_prefix, steps })
    }

    /// What to say about where a task will run. It reads the whole checkout, which the task need not wait for.
    pub fn caveats(&self, spec: &Spec) -> Vec<String> {
        let mut caveats = Vec::new();
        if spec.starts_from_head() && Git::at(&spec.place.dir).is_dirty().unwrap_or(false) {
            caveats.push(LEFT_BEHIND.into());
        }

        let Some(top) = &self.checkout else { return caveats };
        let own = top.join(".bgsup.yaml");
        let in_force = self.project.config_file();
        let differs = fs::read(&own).is_ok_and(|text| fs::read(&in_force).ok() != Some(text));
        if differs {
            caveats.push(format!(
                "Warning: {} is not used. The project's settings are in {}.",
                own.display(),
                in_force.display()
            ));
        }
        caveats
    }
}

/// The top of the checkout. `None` outside a repository, and before its first commit.
fn checkout_around(dir: &Path, project: &Project) -> Result<Option<PathBuf>> {
    let git = Git::at(dir);
    let error = match git.run(["rev-parse", "--show-toplevel"]) {
        Ok(top) => return Ok(git.head()?.map(|_| top.into())),
        Err(error) => error,
    };

    let is_plain_folder = project.git_dir.is_none() && !dir.ancestors().any(|folder| folder.join(".git").is_file());
    if git.run(["rev-parse", "--is-inside-work-tree"]).is_ok() {
        bail!(
            "{} is a repository without a checkout: start the task in one of its worktrees (`git worktree add` makes one), or work in this very folder with `bgsup run --here`",
            dir.display()
        );
    }
    let is_no_repository = project::is_outside_checkout(&error) || (is_plain_folder && !error.is::<Refusal>());
    if project.git_dir.is_none() && is_no_repository {
        return Ok(None);
    }
    Err(error.context("git refuses this repository, so the task can have no worktree"))
}

/// What a task lacks that would make it go better. Only ever a hint.
pub fn hint(prompt: &str, has_criterion: bool) -> Option<String> {
    let words: Vec<_> = prompt.split_whitespace().map(str::to_lowercase).collect();
    let names_something = words.iter().any(|word| word.trim_end_matches('.').contains(['/', '.', '`', '_', '#']));
    let says_when = words
        .iter()
        .any(|word| ["until", "when", "should", "must", "pass", "so"].contains(&word.trim_end_matches("es")));

    let mut lacks = Vec::new();
    if words.len() < 4 {
        lacks.push("what should change");
    }
    if !names_something && words.len() < 25 {
        lacks.push("which files or errors it is about");
    }
    if !has_criterion && !says_when {
        lacks.push("how to tell that it is done");
    }

    if words.is_empty() || lacks.is_empty() {
        return None;
    }
    Some(format!("Hint: it may go better if you say {}.", lacks.join(", and ")))
}
