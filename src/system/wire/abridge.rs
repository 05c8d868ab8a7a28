//! Sends a watcher only the tasks that have changed. With a hundred agents, most of a board is as it was.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Update;
use crate::pure::domain::TaskId;
use crate::pure::view::TaskView;

/// The tasks of the last board on one connection. Each end keeps its own.
#[derive(Default)]
pub struct KnownTasks(HashMap<TaskId, TaskView>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Abridged {
    /// Its board lacks the tasks that the watcher knows.
    update: Update,
    /// All of the board's tasks.
    order: Vec<TaskId>,
}

impl KnownTasks {
    pub fn abridge(&mut self, mut update: Update) -> Abridged {
        let mut order = Vec::new();
        if let Some(board) = &mut update.board {
            order = board.tasks.iter().map(|task| task.id).collect();
            let changed = board.tasks.iter().filter(|task| self.0.get(&task.id) != Some(task)).cloned().collect();
            self.0 = std::mem::replace(&mut board.tasks, changed).into_iter().map(|task| (task.id, task)).collect();
        }
        Abridged { update, order }
    }

    pub fn complete(&mut self, Abridged { mut update, order }: Abridged) -> Result<Update> {
        if let Some(board) = &mut update.board {
            let mut known = std::mem::take(&mut self.0);
            known.extend(board.tasks.drain(..).map(|task| (task.id, task)));
            for id in order {
                let task = known.remove(&id).context("the daemon has left out a task that it never sent")?;
                board.tasks.push(task.clone());
                self.0.insert(id, task);
            }
        }
        Ok(update)
    }
}

#[test]
fn a_watcher_gets_each_board_whole_and_is_sent_no_task_twice() {
    use crate::pure::view::{Conditions, Viewer};

    let mut chaos = crate::pure::domain::sim::Chaos::new(1);
    let (mut daemon, mut watcher) = (KnownTasks::default(), KnownTasks::default());
    let mut most = 0;
    for _ in 0..300 {
        chaos.step();
        let board =
            Viewer { state: &chaos.world.state, conditions: &Conditions::default(), now: &chaos.world.now }.board();
        most = most.max(board.tasks.len());
        for (board, is_repeat) in [(Some(board.clone()), false), (None, true), (Some(board), true)] {
            let update = Update { cursor: Default::default(), board: board.clone(), activities: Default::default() };
            let sent = daemon.abridge(update);
            assert!(!is_repeat || sent.update.board.iter().all(|board| board.tasks.is_empty()));
            assert_eq!(watcher.complete(sent).unwrap().board, board);
        }
    }
    assert!(most > 5);
}
