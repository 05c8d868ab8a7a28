//! The form of the journal's rows: an event's kind, and its fields with the task that it is about, as in
//! `{"paused":{"task":"t7"}}`.
//!
//! The core's own types are what is stored, and the frozen journals in `fixtures/` fail a change that would misread a
//! row. A new field needs a default. Any other change needs a new format, with the old shape and its upgrade in a file
//! such as `v1`.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use strum::VariantNames;

use super::v1::{self, Body};
use crate::pure::domain::{
    AccountEvent, AskEvent, BudgetEvent, Event, EvidenceEvent, LandingEvent, MailEvent, ProjectEvent, ReviewEvent,
    RuleEvent, TargetEvent, TaskEvent, TaskId, TurnEvent, VoteEvent, WorkspaceEvent,
};

/// The version of the schema, and of each new row's body.
pub const FORMAT: i64 = 3;

/// The one kind, with its fields.
type Shape<'a> = IndexMap<&'a str, IndexMap<&'a str, &'a RawValue>>;

pub struct Encoded {
    pub kind: String,
    pub body: String,
}

pub fn encode(event: &Event) -> Result<Encoded> {
    let own = match event {
        Event::Project(event) => serde_json::to_string(event),
        Event::Account(event) => serde_json::to_string(event),
        Event::Rule(event) => serde_json::to_string(event),
        Event::Mail(event) => serde_json::to_string(event),
        Event::Task(_, event) => serde_json::to_string(event),
        Event::Workspace(_, event) => serde_json::to_string(event),
        Event::Turn(_, event) => serde_json::to_string(event),
        Event::Ask(_, event) => serde_json::to_string(event),
        Event::Evidence(_, event) => serde_json::to_string(event),
        Event::Review(_, event) => serde_json::to_string(event),
        Event::Vote(_, event) => serde_json::to_string(event),
        Event::Landing(_, event) => serde_json::to_string(event),
        Event::Target(_, event) => serde_json::to_string(event),
        Event::Budget(_, event) => serde_json::to_string(event),
    }?;
    let kind = own.split('"').nth(1).context("an event has a kind")?.to_owned();
    // Mail says by itself whom it is for.
    let Some(task) = event.task().filter(|_| !matches!(event, Event::Mail(_))) else {
        return Ok(Encoded { kind, body: own });
    };
    let task = to_raw_value(&task)?;
    let mut shape: Shape = serde_json::from_str(&own)?;
    shape[0].shift_insert(0, "task", &task);
    Ok(Encoded { kind, body: serde_json::to_string(&shape)? })
}

pub fn decode(version: i64, kind: &str, body: &str) -> Result<Body> {
    if version == 1 && v1::CHANGED_KINDS.contains(&kind) {
        return Ok(Body::Old(serde_json::from_str(body)?));
    }
    let row = Row { kind, body };
    Ok(Body::Current(match kind {
        _ if row.is::<ProjectEvent>() => Event::Project(row.event()?),
        _ if row.is::<AccountEvent>() => Event::Account(row.event()?),
        _ if row.is::<RuleEvent>() => Event::Rule(row.event()?),
        _ if row.is::<MailEvent>() => Event::Mail(row.event()?),
        _ if row.is::<TaskEvent>() => Event::Task(row.task()?, row.event()?),
        _ if row.is::<WorkspaceEvent>() => Event::Workspace(row.task()?, row.event()?),
        _ if row.is::<TurnEvent>() => Event::Turn(row.task()?, row.event()?),
        _ if row.is::<AskEvent>() => Event::Ask(row.task()?, row.event()?),
        _ if row.is::<EvidenceEvent>() => Event::Evidence(row.task()?, row.event()?),
        _ if row.is::<ReviewEvent>() => Event::Review(row.task()?, row.event()?),
        _ if row.is::<VoteEvent>() => Event::Vote(row.task()?, row.event()?),
        _ if row.is::<LandingEvent>() => Event::Landing(row.task()?, row.event()?),
        _ if row.is::<TargetEvent>() => Event::Target(row.task()?, row.event()?),
        _ if row.is::<BudgetEvent>() => Event::Budget(row.task()?, row.event()?),
        _ => bail!("there is no event of the kind `{kind}`"),
    }))
}

struct Row<'a> {
    kind: &'a str,
    body: &'a str,
}

impl Row<'_> {
    fn is<T: VariantNames>(&self) -> bool {
        T::VARIANTS.contains(&self.kind)
    }

    fn event<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.body)?)
    }

    fn task(&self) -> Result<TaskId> {
        let shape: Shape = serde_json::from_str(self.body)?;
        let task = shape.get(self.kind).and_then(|fields| fields.get("task")).context("it names no task")?;
        Ok(serde_json::from_str(task.get())?)
    }
}
