//! Remembers git's latest answers about objects. An id stands for its content, so none of them can go out of date.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Git;

/// How many answers are kept, and how large one may be.
const MOST: usize = 64;
const LARGEST: usize = 256 << 10;

struct Answer {
    question: String,
    output: Arc<[u8]>,
}

static ANSWERS: Mutex<VecDeque<Answer>> = Mutex::new(VecDeque::new());

impl Git {
    /// As [`Git::bytes`], for a command that names objects only by their ids, and prints what those alone decide.
    pub(super) fn remembered(&self, args: &[&str]) -> Result<Arc<[u8]>> {
        let question = args.join(" ");
        if let Some(known) = answers().iter().find(|answer| answer.question == question) {
            return Ok(known.output.clone());
        }

        let output: Arc<[u8]> = self.bytes(args, b"")?.into();
        remember(args, output.clone());
        Ok(output)
    }
}

/// Notes what git would print for these arguments.
pub(super) fn remember(args: &[&str], output: Arc<[u8]>) {
    if output.len() <= LARGEST {
        let mut answers = answers();
        answers.push_front(Answer { question: args.join(" "), output });
        answers.truncate(MOST);
    }
}

fn answers() -> MutexGuard<'static, VecDeque<Answer>> {
    ANSWERS.lock().unwrap_or_else(PoisonError::into_inner)
}
