//! What happens to a project as a whole.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::BranchName;
use crate::pure::domain::task::spec::Start;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProjectEvent {
    /// New tasks get these settings, and so do `tasks` from now on.
    Configured {
        settings: Arc<Settings>,
        #[serde(default)]
        project_file: Arc<str>,
        #[serde(default)]
        tasks: Vec<TaskId>,
    },
    /// The user's own file has changed under a version of the project's that some task keeps.
    Reconfigured {
        settings: Arc<Settings>,
        project_file: Arc<str>,
    },
    Relocated {
        from: PathBuf,
        to: PathBuf,
    },
    Held,
    Released,
    Planned {
        plan: TaskId,
        name: String,
        branch: BranchName,
        start: Option<Start>,
    },
}
