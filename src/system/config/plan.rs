//! A plan file: variables, and a graph of steps that is checked whole before anything is queued.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Error, Result, bail};
use serde::Deserialize;

use super::options::{self, Key, Options, canonical};
use super::source::Source;
use super::values::{Items, Pairs, Typed};
use super::variables::Variables;
use crate::pure::{limits, text};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a plan, with `vars` and `steps`")]
struct File {
    vars: Option<Pairs<String>>,
    steps: Option<Vec<Pairs<Items>>>,
}

pub struct PlanFile {
    source: Source,
    pub name: String,
    pub steps: Vec<Step>,
}

#[derive(Default)]
pub struct Step {
    pub id: String,
    pub prompt: String,
    pub optional: bool,
    /// The places of its predecessors in the file.
    pub after: Vec<usize>,
    /// How many steps must run one after another before it.
    pub stage: usize,
    pub options: Options,
    /// Its predecessors as the file names them.
    after_names: Vec<String>,
    line: usize,
}

impl PlanFile {
    pub fn read(path: &Path, overrides: &[(String, String)]) -> Result<PlanFile> {
        let source = Source::read(path)?;
        let file: File = source.yaml()?;
        let entries = file.steps.unwrap_or_default();
        if entries.is_empty() || entries.len() > limits::STEPS {
            return Err(source
                .error_at("steps", format!("a plan needs `steps`: at least one, and the limit is {}", limits::STEPS)));
        }

        let mut variables = Variables::default();
        for (name, value) in file.vars.unwrap_or_default().0 {
            variables.set(&name, value);
        }
        let undeclared: Vec<_> = overrides.iter().filter(|(name, _)| !variables.has(name)).collect();
        for (name, value) in overrides {
            variables.set(name, value.clone());
        }

        let name = path.file_stem().unwrap_or_default().to_string_lossy().trim_end_matches(".plan").into();
        let lines = step_lines(&source);
        let mut plan = PlanFile { source, name, steps: Vec::new() };
        for (index, entry) in entries.into_iter().enumerate() {
            let line = lines.get(index).copied().unwrap_or_else(|| plan.source.line_of(1, "steps"));
            plan.steps.push(plan.step(entry, line, &variables)?);
        }
        if let Some((name, _)) = undeclared.iter().find(|(name, _)| !variables.was_used(name)) {
            bail!("{}: the plan has no variable `{name}` to set", path.display());
        }

        plan.link()?;
        plan.stage()?;
        Ok(plan)
    }

    /// An error in a step, at the line that holds `needle`.
    pub fn error(&self, step: &Step, needle: &str, cause: impl std::fmt::Display) -> Error {
        let next = self.steps.iter().map(|other| other.line).find(|line| *line > step.line).unwrap_or(usize::MAX);
        let found = self.source.line_of(step.line, needle);
        let line = if found < next { found } else { step.line };
        let cause = if step.id.is_empty() { cause.to_string() } else { format!("step `{}`: {cause}", step.id) };
        self.source.error(line, cause)
    }

    fn step(&self, entry: Pairs<Items>, line: usize, variables: &Variables) -> Result<Step> {
        let mut step = Step { line, ..Step::default() };
        for (key, value) in entry.0 {
            for text in value.clone().into_vec() {
                self.source.check_whole(&text)?;
            }
            let value =
                variables.fill_items(value).map_err(|name| self.error(&step, &name, variables.unknown(&name)))?;
            let text = || value.clone().into_vec().concat();
            match canonical(&key).as_str() {
                "id" => step.id = text(),
                "prompt" => step.prompt = text(),
                "after" => step.after_names = options::names(value),
                "optional" => step.optional = bool::read(&text()).map_err(|cause| self.error(&step, &key, cause))?,
                "question" => {
                    let cause = "a step cannot be a question; make it `permissions: read-only`";
                    return Err(self.error(&step, &key, cause));
                }
                name if let Ok(option) = name.parse::<Key>() => step
                    .options
                    .set(option, value, &self.source, variables)
                    .map_err(|cause| self.error(&step, &key, cause))?,
                _ => {
                    let keys = Key::distinct_names().chain(["id", "prompt", "optional", "propose", "attach"]);
                    let near = text::nearest(&key, keys).unwrap_or_default();
                    return Err(self.error(&step, &key, format!("unknown key `{key}`; did you mean `{near}`?")));
                }
            }
        }

        if step.id.is_empty() || step.prompt.trim().is_empty() {
            return Err(self.error(&step, "", "a step needs an `id` and a `prompt`"));
        }
        if step.prompt.len() > limits::PROMPT {
            return Err(self.error(&step, "prompt", "the prompt is larger than the limit of 512 KiB"));
        }
        Ok(step)
    }

    fn link(&mut self) -> Result<()> {
        let mut places = HashMap::new();
        for (index, step) in self.steps.iter().enumerate() {
            if places.insert(step.id.to_lowercase(), index).is_some() {
                return Err(self.error(step, "id", "an earlier step has the same id"));
            }
        }

        for index in 0..self.steps.len() {
            let step = &self.steps[index];
            let mut after = Vec::new();
            for name in &step.after_names {
                let Some(place) = places.get(&name.to_lowercase()) else {
                    let near = text::nearest(name, self.steps.iter().map(|step| step.id.as_str())).unwrap_or_default();
                    return Err(self.error(
                        step,
                        "after",
                        format!("there is no step `{name}`; did you mean `{near}`?"),
                    ));
                };
                after.push(*place);
            }
            after.sort_unstable();
            after.dedup();
            self.steps[index].after = after;
        }
        Ok(())
    }

    /// Gives each step its stage. Steps that never get one lie on or behind a cycle.
    fn stage(&mut self) -> Result<()> {
        let mut stages: Vec<Option<usize>> = vec![None; self.steps.len()];
        let ready = |stages: &[Option<usize>]| {
            let stage =
                |step: &Step| step.after.iter().try_fold(0, |stage, other| Some(stage.max(stages[*other]? + 1)));
            self.steps
                .iter()
                .enumerate()
                .filter(|(index, _)| stages[*index].is_none())
                .find_map(|(index, step)| Some((index, stage(step)?)))
        };
        while let Some((index, stage)) = ready(&stages) {
            stages[index] = Some(stage);
        }

        let mut path: Vec<usize> = stages.iter().position(Option::is_none).into_iter().collect();
        while let Some(next) =
            path.last().and_then(|last| self.steps[*last].after.iter().copied().find(|other| stages[*other].is_none()))
        {
            if let Some(start) = path.iter().position(|index| *index == next) {
                let cycle: Vec<_> =
                    path[start..].iter().chain([&next]).map(|index| self.steps[*index].id.as_str()).collect();
                return Err(self.error(
                    &self.steps[next],
                    "after",
                    format!("a cycle: {}", text::fit(&cycle.join(" waits for "), 300)),
                ));
            }
            path.push(next);
        }

        for (step, stage) in self.steps.iter_mut().zip(stages) {
            step.stage = stage.unwrap_or_default();
        }
        Ok(())
    }
}

/// The line on which each item of `steps` starts.
fn step_lines(source: &Source) -> Vec<usize> {
    let lines = source.text.lines().zip(1..).skip_while(|(line, _)| !line.trim_start().starts_with("steps"));
    let mut items = lines
        .filter_map(|(line, number)| Some((line.find('-').filter(|at| line[..*at].trim().is_empty())?, number)))
        .peekable();
    let margin = items.peek().map(|(indent, _)| *indent);
    items.filter(|(indent, _)| Some(*indent) == margin).map(|(_, number)| number).collect()
}
