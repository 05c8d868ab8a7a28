//! What each MCP tool takes. A field's comment is its description in the tool's schema.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::pure::domain::TaskId;

pub fn read<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| error.to_string())
}

pub fn schema<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::default().with_transform(RecursiveTransform(simplify));
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let part = |name: &str, empty: Value| (name.to_owned(), schema.get(name).cloned().unwrap_or(empty));
    Map::from_iter([
        ("type".to_owned(), "object".into()),
        part("properties", Map::new().into()),
        part("required", Value::Array(Vec::new())),
    ])
}

/// Each CLI passes the schema on to its own model's API, so it keeps to what all of them take.
fn simplify(schema: &mut Schema) {
    schema.remove("default");
    schema.remove("format");
    // An optional argument is `[its type, "null"]`.
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
}

/// An extra of the wrong type does not cost the call.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(extra: D) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(extra)?).unwrap_or_default())
}

#[derive(JsonSchema)]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
pub struct Claim {
    /// The task's id, such as t7
    #[schemars(with = "String")]
    pub task: TaskId,
}

#[derive(Deserialize, JsonSchema)]
pub struct Progress {
    /// The task's id, such as t7; by default your current task
    #[schemars(with = "Option<String>")]
    pub task: Option<TaskId>,
    /// From 0 to 100
    #[schemars(extend("type" = "integer"))]
    pub percent: f64,
    /// What you are doing now
    #[serde(default, deserialize_with = "or_default")]
    pub note: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Note {
    /// A task's id or an agent's name
    pub to: String,
    /// Your observation
    pub text: String,
    /// Give a waiting task a turn to act on it
    #[serde(default, deserialize_with = "or_default")]
    pub wake: bool,
}

/// The arguments of a tool that stands for a block. They are read by a block's rules, into a `Signal`.
#[derive(Deserialize)]
pub struct Block {
    pub task: Option<TaskId>,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// The fields of each block that its tool offers.
#[expect(dead_code, reason = "they give the schema, and `signal` reads the values")]
pub mod offered {
    use schemars::JsonSchema;

    #[derive(JsonSchema)]
    struct OwnTask {
        /// The task's id, such as t7; by default your current task
        task: Option<String>,
    }

    #[derive(JsonSchema)]
    pub struct Report {
        #[serde(flatten)]
        task: OwnTask,
        /// success, partial_success or failed
        status: String,
        /// What you did
        summary: String,
        /// The paths that you created or changed
        deliverables: Option<Vec<String>>,
        /// For the whole change: a subject, a blank line and a body
        commit_message: Option<String>,
        /// How each goal was met
        metrics_achieved: Option<String>,
        /// For a review task: approve or reject
        vote: Option<String>,
        /// For a review task: why
        reason: Option<String>,
    }

    #[derive(JsonSchema)]
    pub struct Question {
        #[serde(flatten)]
        task: OwnTask,
        /// The question, able to stand alone
        question: String,
        /// What you found, and what depends on the answer
        context: Option<String>,
        /// Answers that the human can pick with one key
        options: Option<Vec<String>>,
        /// What you would do if simply told yes
        current_assumption: Option<String>,
    }

    #[derive(JsonSchema)]
    pub struct Blocker {
        #[serde(flatten)]
        task: OwnTask,
        /// What happened
        details: String,
        /// What the human should do
        resume_requirements: Option<String>,
        /// What is done
        completed_work: Option<String>,
        /// What you would need to know to go on
        state_snapshot: Option<String>,
    }

    #[derive(JsonSchema)]
    pub struct Delegation {
        #[serde(flatten)]
        task: OwnTask,
        /// The whole task
        new_task_description: String,
        /// Why not you
        delegation_reason: Option<String>,
        /// can_proceed_parallel, blocks_current_work or optional
        independence: Option<String>,
        /// P0, P1 or P2
        priority: Option<String>,
        /// What the other agent needs to know
        context_required: Option<String>,
    }
}
