//! The form of `config.yaml` and `.bgsup.yaml`, and how one overrides another key by key.

use anyhow::{Result, anyhow};
use serde::Deserialize;
use strum::VariantNames;

use super::options;
use super::source::{Source, expand_home};
use super::values::{BranchTemplate, Items, Keyed, Millis, Pairs, Percent, Scalar, Switchable, Tokens, Typed};
use crate::pure::domain::{
    ANY_AGENT, Agent, AgentName, Caps, Harness, Land, Measure, Permissions, Price, Sandbox, Settings, TaskId, Usage,
    Usd,
};
use crate::pure::harness::{self, KnownCli};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "settings, as keys with values")]
struct File {
    default_agent: Option<String>,
    max_running: Option<Scalar<u32>>,
    max_checks: Option<Scalar<u32>>,
    land: Option<Scalar<Land>>,
    /// It is only refused, with a better message than an unknown key gets.
    merge: Option<serde::de::IgnoredAny>,
    branch: Option<Scalar<BranchTemplate>>,
    commit: Option<Commit>,
    mouse: Option<Scalar<bool>>,
    reserve: Option<Scalar<Percent>>,
    stall_after: Option<Scalar<Millis>>,
    check_timeout: Option<Scalar<Millis>>,
    setup: Option<Items>,
    checks: Option<Items>,
    tests: Option<Items>,
    proof_time: Option<Scalar<Millis>>,
    protect: Option<Items>,
    reviewers: Option<Items>,
    sandbox: Option<Switchable<SandboxKeys>>,
    notify: Option<Items>,
    notify_every: Option<Scalar<Millis>>,
    daily: Option<Daily>,
    delegation: Option<Delegation>,
    rewards: Option<Rewards>,
    agents: Option<Pairs<Option<Profile>>>,
    machines: Option<Pairs<CommandLine>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "settings, such as {hooks: true, sign: true}")]
struct Commit {
    hooks: Option<Scalar<bool>>,
    sign: Option<Scalar<bool>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SandboxKeys {
    read: Option<Items>,
    write: Option<Items>,
    env: Option<Items>,
    network: Option<Scalar<bool>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "caps, such as {usd: 20}")]
struct Daily {
    input_tokens: Option<Scalar<Tokens>>,
    output_tokens: Option<Scalar<Tokens>>,
    usd: Option<Scalar<Usd>>,
    time: Option<Scalar<Millis>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "limits, such as {max_depth: 2}")]
struct Delegation {
    max_depth: Option<Scalar<u32>>,
    max_per_root: Option<Scalar<u32>>,
    auto_approve: Option<Scalar<bool>>,
    cost: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "rewards, such as {vote: {input_tokens: 1k}}")]
struct Rewards {
    completion: Option<Amount>,
    bug_found: Option<Amount>,
    vote: Option<Amount>,
    supervision: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "tokens, such as {input_tokens: 1k}")]
struct Amount {
    input_tokens: Option<Scalar<Tokens>>,
    output_tokens: Option<Scalar<Tokens>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an agent's settings, such as {harness: claude}")]
struct Profile {
    harness: Option<Scalar<Harness>>,
    command: Option<Items>,
    model: Option<String>,
    role: Option<String>,
    instructions: Option<String>,
    permissions: Option<Scalar<Permissions>>,
    owns: Option<Items>,
    max_children: Option<Scalar<u32>>,
    vote_weight: Option<Scalar<u32>>,
    daily: Option<Daily>,
    price: Option<Prices>,
    launcher: Option<Items>,
    dir: Option<String>,
    fallback: Option<String>,
    auth_method: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "prices, such as {input: 1.25, output: 10}")]
struct Prices {
    input: Scalar<Usd>,
    cached: Option<Scalar<Usd>>,
    output: Scalar<Usd>,
}

/// What is wrong with an agent's settings.
struct ProfileError {
    /// The key to point at. With an empty one, that is the agent's name.
    key: &'static str,
    cause: String,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct CommandLine(Items);

impl Keyed for CommandLine {}
impl Keyed for Option<Profile> {}

/// The defaults, overridden by each file in turn.
pub fn merge(sources: &[Source]) -> Result<Settings> {
    let mut settings = harness::built_in();
    for source in sources {
        source.yaml::<File>()?.apply(&mut settings, source)?;
    }

    if let Some(name) = settings.default_agent.clone()
        && let Some(source) = sources.iter().rfind(|source| source.text.contains("default_agent"))
    {
        let name = settings.agent(&name).map_err(|cause| source.error_at("default_agent", cause))?.0;
        settings.default_agent = Some(name.clone());
    }

    if let Some(source) = sources.iter().rfind(|source| source.text.contains("reviewers")) {
        for name in &settings.reviewers {
            settings.agent(name).map_err(|cause| source.error_at("reviewers", cause))?;
        }
    }
    for (name, agent) in settings.agents.clone() {
        let Some(fallback) = &agent.fallback else { continue };
        let names_it = |source: &&Source| source.text.contains("fallback") && source.text.contains(&**fallback);
        let proper_name = check_fallback(&settings, &agent, fallback).map_err(|cause| {
            let cause = format!("agent `{name}`: {cause}");
            match sources.iter().rfind(names_it) {
                Some(source) => source.error(source.line_of(source.line_of(1, &format!("{name}:")), "fallback"), cause),
                None => anyhow!(cause),
            }
        })?;
        settings.agents[&name].fallback = Some(proper_name);
    }
    Ok(settings)
}

/// The other machines that a file names, each with the command that reaches it.
pub fn machines(source: &Source) -> Result<Vec<(String, Vec<String>)>> {
    let check = |(name, CommandLine(words)): (String, _)| {
        let line = source.line_of(source.line_of(1, "machines"), &format!("{name}:"));
        let words = command(words, Some(source));
        if !is_plain_name(&name) {
            return Err(source.error(line, format!("machine `{name}`: a name has letters, digits, `-`, `_` and `.`")));
        }
        if words.is_empty() {
            return Err(source.error(line, format!("machine `{name}` needs a command, such as [ssh, {name}]")));
        }
        Ok((name, words))
    };
    source.yaml::<File>()?.machines.unwrap_or_default().0.into_iter().map(check).collect()
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// The proper name of a fallback that could take an agent's work over.
fn check_fallback(settings: &Settings, agent: &Agent, fallback: &str) -> Result<AgentName, String> {
    let (name, other) = settings.agent(fallback)?;
    let flaw = if other.is_outside() {
        "is an outside agent, which bgsup cannot start"
    } else if other.shares_login_with(agent) {
        "has the same login, so its usage window is shut at the same time"
    } else if !other.works_beside(agent) {
        "cannot see its work: they need the same `launcher` and `dir`"
    } else {
        return Ok(name.clone());
    };
    Err(format!("its fallback {name} {flaw}"))
}

fn check_patterns(patterns: &[String]) -> Result<(), String> {
    for pattern in patterns {
        let pattern = pattern.strip_prefix('!').unwrap_or(pattern);
        if pattern.is_empty() {
            return Err("a pattern is empty; put one that begins with `!` in quotes, or YAML drops it".into());
        }
        globset::Glob::new(pattern).map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Empty for `false`, however that is spelt.
fn setup_command(items: Items) -> String {
    let command = items.into_vec().join(" && ");
    if bool::read(&command) == Ok(false) { String::new() } else { command }
}

fn set<T>(place: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *place = value;
    }
}

impl File {
    fn apply(self, settings: &mut Settings, source: &Source) -> Result<()> {
        set(&mut settings.default_agent, self.default_agent.map(|name| Some(name.into())));
        set(&mut settings.max_running, self.max_running.map(|count| count.0 as usize));
        set(&mut settings.max_checks, self.max_checks.map(|count| count.0 as usize));
        if self.merge.is_some() {
            let cause = "`merge` is no longer a setting: write `land: keep` or `land: merge`";
            return Err(source.error_at("merge:", cause));
        }
        set(&mut settings.land, self.land.map(|land| land.0));
        set(&mut settings.branch, self.branch.map(|template| Some(template.0.0)));
        if let Some(commit) = self.commit {
            set(&mut settings.commit.hooks, commit.hooks.map(|hooks| Some(hooks.0)));
            set(&mut settings.commit.sign, commit.sign.map(|sign| Some(sign.0)));
        }
        set(&mut settings.mouse, self.mouse.map(|mouse| mouse.0));
        set(&mut settings.reserve, self.reserve.map(|percent| percent.0.0));
        set(&mut settings.stall_after_millis, self.stall_after.map(|time| time.0.0));
        set(&mut settings.check_timeout_millis, self.check_timeout.map(|time| time.0.0));
        set(&mut settings.setup, self.setup.map(|setup| Some(setup_command(setup))));
        set(&mut settings.checks, self.checks.map(Items::into_vec));
        set(&mut settings.tests, self.tests.map(Items::into_vec));
        check_patterns(&settings.tests).map_err(|cause| source.error_at("tests", cause))?;
        set(&mut settings.notify_millis, self.notify_every.map(|time| time.0.0));
        set(&mut settings.proof_millis, self.proof_time.map(|time| time.0.0));
        set(&mut settings.protect, self.protect.map(Items::into_vec));
        check_patterns(&settings.protect).map_err(|cause| source.error_at("protect", cause))?;
        set(&mut settings.reviewers, self.reviewers.map(options::names));
        if let Some(Switchable(keys)) = self.sandbox {
            settings.sandbox =
                keys.map(|keys| keys.apply(settings.sandbox.take().unwrap_or_default(), source)).transpose()?;
        }
        set(&mut settings.notify, self.notify.map(|notify| command(notify, Some(source))));
        if let Some(daily) = self.daily {
            settings.daily.extend(daily.caps());
        }
        if let Some(delegation) = self.delegation {
            let limits = &mut settings.delegation;
            set(&mut limits.max_depth, delegation.max_depth.map(|depth| depth.0));
            set(&mut limits.max_per_root, delegation.max_per_root.map(|count| count.0 as usize));
            set(&mut limits.auto_approve, delegation.auto_approve.map(|approve| approve.0));
            set(&mut limits.cost, delegation.cost.map(Amount::usage));
        }
        if let Some(rewards) = self.rewards {
            set(&mut settings.rewards.completion, rewards.completion.map(Amount::caps));
            set(&mut settings.rewards.bug_found, rewards.bug_found.map(Amount::caps));
            set(&mut settings.rewards.vote, rewards.vote.map(Amount::caps));
            set(&mut settings.rewards.supervision, rewards.supervision.map(Amount::caps));
        }

        let positive = [
            ("max_running", settings.max_running as i64),
            ("max_checks", settings.max_checks as i64),
            ("stall_after", settings.stall_after_millis),
            ("check_timeout", settings.check_timeout_millis),
        ];
        if let Some((key, _)) = positive.iter().find(|(_, value)| *value == 0) {
            return Err(source.error_at(key, format!("`{key}` must be more than 0")));
        }

        for (name, profile) in self.agents.unwrap_or_default().0 {
            let line = source.line_of(source.line_of(1, "agents"), &format!("{name}:"));
            let (name, base) = match settings.agent(&name) {
                Ok((proper_name, agent)) => (proper_name.to_owned(), Some(agent.clone())),
                Err(_) => (name.into(), None),
            };
            let agent =
                profile.unwrap_or_default().apply(&name, base, source).map_err(|ProfileError { key, cause }| {
                    source.error(source.line_of(line, key), format!("agent `{name}`: {cause}"))
                })?;
            settings.agents.insert(name, agent);
        }
        Ok(())
    }
}

impl SandboxKeys {
    fn apply(self, mut sandbox: Sandbox, source: &Source) -> Result<Sandbox> {
        for (key, items, paths) in [("read", self.read, &mut sandbox.read), ("write", self.write, &mut sandbox.write)] {
            let Some(items) = items.map(Items::into_vec) else { continue };
            if let Some(item) = items.iter().find(|item| item.trim().is_empty() || item.contains(['*', '$'])) {
                let cause = format!("`{item}` is no plain path: name a file or a folder, such as ~/samples");
                return Err(source.error(source.line_of(source.line_of(1, "sandbox"), key), cause));
            }
            *paths = items.iter().map(|item| source.resolve(item)).collect();
        }
        set(&mut sandbox.env, self.env.map(Items::into_vec));
        if let Some(name) = sandbox.env.iter().find(|name| name.contains(['=', ' ', '$', '*', ','])) {
            let name = name.split('=').next().unwrap_or_default();
            return Err(source.error_at("env", format!("`env` takes only the names of variables, unlike its `{name}`")));
        }
        set(&mut sandbox.network, self.network.map(|network| network.0));
        Ok(sandbox)
    }
}

impl Profile {
    fn apply(self, name: &str, base: Option<Agent>, source: &Source) -> Result<Agent, ProfileError> {
        let is_reserved = name.eq_ignore_ascii_case(ANY_AGENT) || name.parse::<TaskId>().is_ok();
        if !is_plain_name(name) || is_reserved {
            let cause = "a name has letters, digits, `-`, `_` and `.`, and is not `any` or a task id".into();
            return Err(ProfileError { key: "", cause });
        }

        let mut agent = match (base, self.harness.map(|harness| harness.0)) {
            (Some(base), None) => base,
            (Some(base), Some(protocol)) if protocol == base.harness => base,
            (_, Some(protocol)) => protocol.agent(),
            (None, None) => {
                let cause = format!("it needs a `harness`: one of {}", Harness::VARIANTS.join(", "));
                return Err(ProfileError { key: "", cause });
            }
        };
        set(&mut agent.launcher, self.launcher.map(|launcher| command(launcher, Some(source))));
        set(&mut agent.dir, self.dir.map(|dir| Some(dir.into())));
        let here = if agent.is_remote() { None } else { Some(source) };
        set(&mut agent.command, self.command.map(|words| command(words, here)));
        agent.tells_cost = KnownCli::of(&agent.command).is_some_and(KnownCli::is_opencode);
        set(&mut agent.model, self.model.map(Some));
        set(&mut agent.fallback, self.fallback.map(|name| Some(name.into())));
        set(&mut agent.auth_method, self.auth_method.map(Some));
        set(&mut agent.role, self.role.map(Some));
        set(&mut agent.permissions, self.permissions.map(|level| level.0));
        set(&mut agent.owns, self.owns.map(Items::into_vec));
        set(&mut agent.max_children, self.max_children.map(|count| Some(count.0 as usize)));
        set(&mut agent.vote_weight, self.vote_weight.map(|weight| weight.0));
        if let Some(Prices { input, cached, output }) = self.price {
            let cached = cached.map_or(input.0, |cached| cached.0);
            agent.price = Some(Price { input: input.0, cached, output: output.0 });
        }
        if let Some(daily) = self.daily {
            agent.daily.extend(daily.caps());
        }
        if let Some(path) = self.instructions {
            let file = Source::read(&source.resolve(&path))
                .map_err(|error| ProfileError { key: "instructions", cause: format!("{error:#}") })?;
            agent.instructions = Some(file.text);
        }

        check_patterns(&agent.owns).map_err(|cause| ProfileError { key: "owns", cause })?;
        if agent.command.is_empty() && !agent.is_outside() {
            let cause = format!("the {} harness needs a `command`", agent.harness);
            return Err(ProfileError { key: "", cause });
        }
        if agent.is_remote() && !agent.has_launcher() {
            return Err(ProfileError { key: "", cause: "`dir` needs a `launcher` that reaches it".into() });
        }
        Ok(agent)
    }
}

/// The words of a command. One text is split as a shell would, unless it names a file. For a command on this
/// machine, `~` is expanded, and a relative program that lies beside the config file means that one.
fn command(items: Items, here: Option<&Source>) -> Vec<String> {
    let mut words = match items {
        Items::One(line) if here.is_none_or(|source| !source.resolve(&line).is_file()) => {
            shlex::split(&line).unwrap_or(vec![line])
        }
        items => items.into_vec(),
    };
    if let Some(source) = here {
        for word in &mut words {
            *word = expand_home(word);
        }
        if let Some(program) = words.first_mut()
            && program.contains('/')
            && source.resolve(program).is_file()
        {
            *program = source.resolve(program).to_string_lossy().into();
        }
    }
    words
}

impl Daily {
    fn caps(self) -> Caps {
        let tokens = Amount { input_tokens: self.input_tokens, output_tokens: self.output_tokens }.caps();
        let others = [self.usd.map(|usd| (Measure::Usd, usd.0.0)), self.time.map(|time| (Measure::Time, time.0.0))];
        tokens.into_iter().chain(others.into_iter().flatten()).collect()
    }
}

impl Amount {
    fn caps(self) -> Caps {
        let amounts = [(Measure::InputTokens, self.input_tokens), (Measure::OutputTokens, self.output_tokens)];
        amounts.into_iter().filter_map(|(measure, tokens)| Some((measure, tokens?.0.0))).collect()
    }

    fn usage(self) -> Usage {
        let [input, output] =
            [self.input_tokens, self.output_tokens].map(|tokens| tokens.map_or(0, |tokens| tokens.0.0));
        Usage::tokens(input, 0, output)
    }
}
