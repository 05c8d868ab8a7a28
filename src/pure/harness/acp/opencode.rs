//! Holds OpenCode to a level without lifting any rule of the user's.
//!
//! Of its rules the last that fits decides, and ours come last. So it is asked for the user's, and ours say those
//! again, each as strict as the level wants at least.

use indexmap::IndexMap;
use regex::Regex;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::pure::domain::Permissions;
use crate::pure::harness::json::{list_of, merge, str_of};
use crate::pure::harness::{Invocation, ProjectSettings};

/// They change nothing, and reach nothing outside. `execute` only calls other tools, each under its own rules.
const READERS: [&str; 10] =
    ["read", "glob", "grep", "list", "lsp", "skill", "todoread", "todowrite", "question", "execute"];
/// For when the user's rules are not known, and so those for the readers cannot be said again.
const WRITERS: [&str; 6] = ["edit", "bash", "shell", "webfetch", "websearch", "*_*"];
const OUTSIDE: &str = "external_directory";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug)]
struct Rule {
    tool: String,
    resource: String,
    effect: Effect,
}

/// What the user has told OpenCode.
#[derive(Clone, Debug, Default)]
pub struct OpenCodeSetup {
    /// The settings in their `OPENCODE_CONFIG_CONTENT`.
    inline: Value,
    /// The rules of each agent that can lead a session. Empty if they could not be learnt.
    agents: IndexMap<String, Vec<Rule>>,
}

/// What the user's rules say of a request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    Allowed,
    /// The whole tool is to be asked about, or the rules are not known.
    Asked,
    /// This very command or file is.
    AskedByName,
}

impl OpenCodeSetup {
    pub fn new(inline: Value) -> OpenCodeSetup {
        OpenCodeSetup { inline, agents: IndexMap::new() }
    }

    /// The command that lists its agents with their rules.
    pub fn query(&self, program: &str, version: Option<&Version>, project: &ProjectSettings) -> Invocation {
        let mut line = match version {
            Some(Version { major: 1, .. }) => Invocation::of([program, "agent", "list"]),
            // Any other way starts a service that stays.
            _ => Invocation::of([program, "api", "--standalone", "GET", "/api/agent"]),
        };
        self.configure(&mut line, project, json!({}));
        line
    }

    /// Takes the output of [`OpenCodeSetup::query`], and says whether it had any rules.
    pub fn learn(&mut self, output: &str) -> bool {
        let first_value = |text: &str| serde_json::Deserializer::from_str(text).into_iter::<Value>().next()?.ok();
        let rules = |list: &Value, [tool, resource, effect]: [&str; 3]| {
            let rule = |rule: &Value| Rule {
                tool: str_of(&rule[tool]).into(),
                resource: str_of(&rule[resource]).into(),
                effect: Effect::deserialize(&rule[effect]).unwrap_or(Effect::Deny),
            };
            list_of(list).iter().map(rule).collect()
        };

        let second = output.lines().find_map(|line| first_value(line).filter(|reply| reply["data"].is_array()));
        for agent in list_of(&second.unwrap_or_default()["data"]).iter().filter(|agent| agent["mode"] != "subagent") {
            self.agents
                .insert(str_of(&agent["id"]).into(), rules(&agent["permissions"], ["action", "resource", "effect"]));
        }
        for heading in Regex::new(r"(?m)^(\S.*) \((?:primary|all)\)$").expect("valid").captures_iter(output) {
            if let Some(list) = first_value(&output[heading.get_match().end()..]) {
                self.agents.insert(heading[1].into(), rules(&list, ["permission", "pattern", "action"]));
            }
        }
        !self.agents.is_empty()
    }

    pub(super) fn complete(&self, line: &mut Invocation, level: Permissions, project: &ProjectSettings) {
        let mut agents = Map::new();
        for (name, rules) in &self.agents {
            agents.insert(name.clone(), json!({"permission": permission(restated(rules, level))}));
        }
        if agents.is_empty() {
            let tools =
                WRITERS.map(|tool| (tool.into(), Resources::from([("*".into(), floor(level).max(Effect::Ask))])));
            agents.insert("build".into(), json!({"permission": permission(tools.into())}));
        }
        self.configure(line, project, json!({"agent": agents}));
        // Version 2 would take up settings that the agent writes during the turn.
        line.set("OPENCODE_DISABLE_FILEWATCHER", true);
    }

    fn configure(&self, line: &mut Invocation, project: &ProjectSettings, ours: Value) {
        let mut content = json!({});
        if let ProjectSettings::Replaced(stand_in) = project {
            line.set("OPENCODE_DISABLE_PROJECT_CONFIG", true);
            content = stand_in.settings.clone();
        }
        merge(&mut content, self.inline.clone());
        merge(&mut content, ours);
        line.set("OPENCODE_CONFIG_CONTENT", content);
    }

    /// `tools` are the names that the two versions have for one tool.
    pub(super) fn stance(&self, tools: &[&str], resources: &[String]) -> Stance {
        let of_one = |rules: &[Rule], tool: &str, resource: &str| match rules
            .iter()
            .rfind(|rule| fits(&rule.tool, tool) && fits(&rule.resource, resource))
        {
            Some(rule) if rule.effect == Effect::Ask && rule.resource != "*" => Stance::AskedByName,
            Some(rule) if rule.effect == Effect::Ask => Stance::Asked,
            _ => Stance::Allowed,
        };
        let mut stance = if self.agents.is_empty() { Stance::Asked } else { Stance::Allowed };
        for rules in self.agents.values() {
            for (tool, resource) in tools.iter().flat_map(|tool| resources.iter().map(move |resource| (tool, resource)))
            {
                stance = stance.max(of_one(rules, tool, resource));
            }
        }
        stance
    }
}

/// The effect for each pattern of commands or files, in the order in which they apply.
type Resources = IndexMap<String, Effect>;

fn floor(level: Permissions) -> Effect {
    match level {
        Permissions::ReadOnly => Effect::Deny,
        Permissions::Ask | Permissions::Edits => Effect::Ask,
        Permissions::Full => Effect::Allow,
    }
}

/// The user's rules for each tool, with none below the level.
fn restated(rules: &[Rule], level: Permissions) -> IndexMap<String, Resources> {
    let mut rules = rules.to_vec();
    if level == Permissions::Full {
        // The first such rule is OpenCode's own default.
        let default = rules.iter_mut().find(|rule| rule.tool == OUTSIDE && rule.resource == "*");
        if let Some(default) = default.filter(|default| default.effect == Effect::Ask) {
            default.effect = Effect::Allow;
        }
    }

    // A tool's own name has to come after any pattern that fits it.
    let named = rules.iter().map(|rule| rule.tool.as_str());
    let (patterns, names): (Vec<_>, Vec<_>) = named.partition(|tool| tool.contains(['*', '?']));
    let mut tools = IndexMap::new();
    for tool in ["*"].into_iter().chain(patterns.into_iter().filter(|tool| *tool != "*")).chain(names).chain(READERS) {
        let least = if READERS.contains(&tool) { Effect::Allow } else { floor(level) };
        let mut resources = Resources::from([("*".into(), floor(level).max(Effect::Ask))]);
        for rule in rules.iter().filter(|rule| fits(&rule.tool, tool) && least != Effect::Deny) {
            if rule.resource == "*" {
                resources.clear();
            }
            resources.shift_remove(&rule.resource);
            resources.insert(rule.resource.clone(), rule.effect.max(least));
        }
        tools.shift_remove(tool);
        tools.insert(tool.into(), resources);
    }
    tools
}

/// The setting for these rules, with bgsup's own tools allowed and OpenCode's subagents off.
fn permission(mut tools: IndexMap<String, Resources>) -> Value {
    for (tool, effect) in [("bgsup_*", Effect::Allow), ("task", Effect::Deny), ("subagent", Effect::Deny)] {
        tools.shift_remove(tool);
        tools.insert(tool.into(), Resources::from([("*".into(), effect)]));
    }
    // A key that the user's settings have too would keep its place among theirs, and not come last.
    let respelt = |tool: &str| match tool.split_once('*') {
        Some((start, end)) => format!("{start}***{end}"),
        None => format!("{}?", &tool[..tool.floor_char_boundary(tool.len().saturating_sub(1))]),
    };
    tools.iter().map(|(tool, resources)| (respelt(tool), json!(resources))).collect()
}

/// As OpenCode matches: `git *` fits `git` too.
fn fits(pattern: &str, text: &str) -> bool {
    let (stem, tail) = pattern.strip_suffix(" *").map_or((pattern, ""), |stem| (stem, "( .*)?"));
    if !stem.contains(['*', '?']) {
        return text
            .strip_prefix(stem)
            .is_some_and(|rest| rest.is_empty() || (!tail.is_empty() && rest.starts_with(' ')));
    }
    let stem = regex::escape(stem).replace(r"\*", ".*").replace(r"\?", ".");
    pattern == "*" || Regex::new(&format!("(?s)^{stem}{tail}$")).is_ok_and(|pattern| pattern.is_match(text))
}
