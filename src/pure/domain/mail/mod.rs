//! What an agent can be told. Each kind has its template in `prompts/messages`.

pub mod event;
pub mod extras;
mod fold;
mod notes;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ask::Proposal;
use super::id::{AskId, MailId, TaskId};
use super::name::{AgentName, BranchName};
use super::permission::Permissions;
use super::review::Comment;
use super::task::stage::End;
use crate::pure::signal::Independence;
use extras::Extras;

/// A message on its way to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub id: MailId,
    /// The ask whose decision it carries.
    pub ask: Option<AskId>,
    pub message: Arc<Message>,
    #[serde(default)]
    pub extras: Extras,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    Task(TaskId),
    Agent(AgentName),
}

#[derive(Clone, Debug, PartialEq, Serialize, strum::IntoStaticStr, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Message {
    /// Each question with its answer.
    Answers {
        answers: Vec<(String, String)>,
        comment: Option<String>,
    },
    Unanswered {
        questions: Vec<String>,
        reason: String,
    },
    Blocker {
        blocker: String,
        resolved: bool,
        text: Option<String>,
        checkpoint: String,
    },
    Permission {
        request: String,
        denial: Option<String>,
    },
    DelegationStarted {
        child: TaskId,
        title: String,
        independence: Independence,
        comment: Option<String>,
    },
    DelegationDeclined {
        title: String,
        reason: String,
    },
    ChildEnded {
        child: TaskId,
        title: String,
        end: End,
        report: String,
    },
    Handoff {
        task: TaskId,
        title: String,
        end: End,
        report: String,
        excerpts: Vec<Excerpt>,
        full_bytes: usize,
        /// The branch that has its work, if the directory of the task that is told does not.
        unmerged: Option<BranchName>,
    },
    /// They come just before a `SentBack`.
    Comments {
        comments: Vec<Comment>,
    },
    SentBack {
        reason: Option<String>,
        findings: Vec<String>,
    },
    /// Each rejecting reviewer with its reason.
    Outvoted {
        reasons: Vec<(String, String)>,
    },
    Ruling {
        author: TaskId,
        winner: AgentName,
        position: String,
        to_author: bool,
    },
    Conflict {
        files: Vec<String>,
        with: String,
    },
    /// Its worktree was deleted, and has been brought back.
    Restored {},
    /// The subjects of the repository's last commits, as a pattern for its own.
    RecentCommits {
        subjects: Vec<String>,
    },
    /// What the forge says is wrong with its pull request.
    PullRequest {
        text: String,
    },
    Rewound {
        turn: u32,
    },
    Permitted {
        permissions: Permissions,
    },
    /// Its proposal is approved.
    Build {
        proposal: Proposal,
        comment: Option<String>,
    },
    ProposeAgain {
        proposal: Proposal,
        reason: String,
    },
    Human {
        text: String,
    },
    Note {
        from: String,
        text: String,
        wake: bool,
        hops: u32,
    },
    Continue {
        reason: String,
    },
    /// The agent's own earlier block, answer or proposal. It stands only in a history.
    Checkpoint {
        fields: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    pub text: String,
}

impl Message {
    /// Whether the agent has to act on it, so that it is worth a turn.
    pub fn resumes(&self) -> bool {
        let only_informs = matches!(
            self,
            Message::Note { .. }
                | Message::Handoff { .. }
                | Message::Restored {}
                | Message::RecentCommits { .. }
                | Message::Rewound { .. }
                | Message::Permitted { .. }
                | Message::Permission { denial: None, .. }
        );
        !only_informs && !self.wakes()
    }

    /// Whether it is worth a turn that may end silently.
    pub fn wakes(&self) -> bool {
        matches!(self, Message::Note { wake: true, .. } | Message::Ruling { to_author: false, .. })
    }

    /// Whether a turn that a note started is told it.
    pub fn is_for_woken_turn(&self) -> bool {
        self.is_note() || self.wakes()
    }

    /// Whether it can wait until all of the task's children have ended.
    pub fn is_about_children(&self) -> bool {
        matches!(self, Message::DelegationStarted { .. } | Message::ChildEnded { .. } | Message::Conflict { .. })
    }

    pub fn is_note(&self) -> bool {
        matches!(self, Message::Note { .. })
    }
}

impl From<&str> for Recipient {
    fn from(name: &str) -> Recipient {
        match name.parse() {
            Ok(task) => Recipient::Task(task),
            Err(_) => Recipient::Agent(name.into()),
        }
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Recipient::Task(task) => task.fmt(f),
            Recipient::Agent(name) => name.fmt(f),
        }
    }
}
