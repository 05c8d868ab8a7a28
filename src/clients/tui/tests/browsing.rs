//! The output and the task list.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::test_tui::TestTui;
use super::worlds::{day, replied, reviews};
use crate::pure::domain::sim::{World, spec};
use crate::pure::domain::{Command, Finished, Merge, TaskId};
use crate::pure::harness::{Fact, ToolResult};

/// Two tool calls, of which one fails, and a reply with a table and a fence.
pub fn facts() -> Vec<Fact> {
    let call = |id: &str, line: &str, exit_status: i64, output: &str| {
        let result = ToolResult {
            id: id.into(),
            has_failed: Some(exit_status != 0),
            exit_status: Some(exit_status),
            output: output.into(),
        };
        [Fact::Tool { id: id.into(), line: line.into() }, Fact::ToolResult(result)]
    };
    let reply = "There are **two** strategies in `src/auth`:\n\n| Name | Users |\n|---|---|\n| OAuth2 | 12 |\n| JWT | 3 |\n\n\
                 ```rust\nlet **token** = 1;\n```\n";
    let calls = [
        call("1", "Read src/auth/jwt.rs", 0, "fn verify() {}"),
        call("2", "Run cargo test", 101, "the token has expired"),
    ];
    calls.into_iter().flatten().chain([Fact::Text(reply.into())]).collect()
}

/// A merged task, a cancelled one, and one that is running.
pub fn history() -> World {
    let mut world = reviews(&[true]);
    let merged = TaskId::new(1);
    world.approve(merged);
    let merge = Merge { commit: Some("abcdef0123".into()), conflicted: Vec::new(), remark: "Merged.".into() };
    world.finish(merged, Finished::Landed(merge));
    world.finish(merged, Finished::Tidied);
    world.pass(SignedDuration::from_hours(2));
    let cancelled = world.queue(spec("codex", "Rewrite it all"));
    world.human(Command::Cancel(cancelled));
    let running = world.queue(spec("claude", "Fix the search"));
    world.start(running);
    world
}

fn working() -> TestTui {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Audit the login\nand leave the rest alone"));
    world.start(task);
    TestTui::with_facts(world, HashMap::from([(task, facts())])).sized(80, 40)
}

#[test]
fn the_output_has_the_whole_prompt_and_draws_tables_and_fences() {
    working().shows(&["» and leave the rest alone", "OAuth2 │ 12", "│ let **token** = 1;"]).lacks(&["```", "|---"]);
}

#[test]
fn a_tool_call_shows_how_it_ended_and_enter_or_a_search_opens_its_result() {
    let tui = working().shows(&["Read src/auth/jwt.rs ✓", "Run cargo test ✗ exit status 101"]).lacks(&["has expired"]);
    let tui = tui.press("\t\t\r").shows(&["│ the token has expired"]).press("\r").lacks(&["has expired"]);
    tui.press("/VERIFY\r").shows(&["│ fn verify() {}"]);
}

#[test]
fn what_the_card_shows_is_not_in_the_output_until_that_has_the_focus() {
    let reply = "My plan:\n1. Paint it\n\n[CLARIFICATION_NEEDED]\nquestion: Do you approve the plan above?\n[/CLARIFICATION_NEEDED]";
    let facts = HashMap::from([(TaskId::new(1), vec![Fact::Text(reply.into())])]);
    let mut tui = TestTui::with_facts(replied(&[reply]), facts).sized(120, 30);
    assert_eq!(tui.screen().matches("1. Paint it").count(), 1);
    let tui = tui.lacks(&["Question: Do you"]).press("\t\t\t").shows(&["▸ Question: Do you"]).lacks(&["question: Do"]);
    tui.press("\r").shows(&["│ question: Do you"]);
}

#[test]
fn a_new_search_replaces_the_last_and_an_empty_one_repeats_it() {
    working().press("\t\t/first\r/second\r/\r").shows(&["Nothing matches `second`"]);
}

#[test]
fn live_work_comes_first_and_finished_tasks_say_how_they_ended_and_fold_away() {
    let mut tui = TestTui::new(history()).shows(&["merged as abcdef0 by you", "cancelled by you", "2h"]);
    let screen = tui.screen();
    assert!(
        screen.find("t3 Fix") < screen.find("t2 Rewrite") && screen.find("t2 Rewrite") < screen.find("t1 Work"),
        "{screen}"
    );
    let tui = tui.press("h").shows(&["2 finished"]).lacks(&["Rewrite"]);
    tui.press("/abcdef\r")
        .shows(&["1 with `abcdef`", "Output · t1"])
        .lacks(&["Fix the search"])
        .press("\x1b")
        .shows(&["Fix the search"]);
}

#[test]
fn on_opening_one_line_says_what_has_happened_since_the_last_look() {
    let mut tui = TestTui::new(history());
    tui.app.model.tell_of_absence(tui.app.model.now - SignedDuration::from_hours(1));
    tui = tui.lacks(&["Since you last looked"]);
    tui.app.model.tell_of_absence(tui.app.model.now - SignedDuration::from_hours(3));
    tui.shows(&["Since you last looked, 3h ago: t1 merged."]);
}

#[test]
fn a_task_that_waits_on_a_permission_does_not_look_or_count_as_running() {
    TestTui::new(day()).sized(160, 45).shows(&["◆ t6 Upgrade", " 1 running"]);
}
