//! What a CLI is told of the settings that a project has for it.

use serde_json::Value;

/// What a CLI is to do about the settings in the task's directory.
#[derive(Clone, Debug, Default)]
pub enum ProjectSettings {
    /// As it would by itself, since they run nothing that is not the user's.
    #[default]
    Plain,
    /// Read them, though it has not seen this directory before.
    Trusted,
    /// Leave them unread.
    Replaced(StandIn),
}

#[derive(Clone, Debug)]
pub struct StandIn {
    /// In the form of the CLI's own settings file.
    pub settings: Value,
    /// The project's, which the CLI then does not read either.
    pub instructions: String,
    /// The project has files of rules, which are not among the `settings`.
    pub lacks_rules: bool,
}
