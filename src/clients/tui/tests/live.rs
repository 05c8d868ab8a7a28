//! The cards of replies that a live model wrote.

use std::collections::HashMap;
use std::path::Path;

use super::test_tui::TestTui;
use crate::pure::domain::sim::{World, spec};
use crate::pure::domain::{Finding, FindingKind, TaskState};
use crate::pure::harness::Fact;

/// Each reply as the selected one of three asks.
fn tuis(width: u16, height: u16) -> Vec<(String, TestTui)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/live");
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    assert_eq!(files.len(), 10);
    let tui = |file: &Path| {
        let reply = std::fs::read_to_string(file).unwrap();
        let mut world = World::new(|_| {});
        let task = world.queue(spec("claude", "Work on the cache library"));
        world.turn(task, &reply);
        if world.state_of(task) == TaskState::Delivered {
            world.inspect(
                task,
                vec![Finding::new(FindingKind::Check, "python -m unittest", Some(true), "exit status 0")],
            );
        }
        for title in ["Another task", "A third task"] {
            let other = world.queue(spec("codex", title));
            world.turn(other, super::worlds::BLOCKER);
        }
        let tui = TestTui::with_facts(world, HashMap::from([(task, vec![Fact::Text(reply)])])).sized(width, height);
        let place = tui.app.model.project.inbox().position(|ask| ask.task == task).unwrap();
        tui.press(&" ".repeat(place))
    };
    files.iter().map(|file| (file.file_stem().unwrap().display().to_string(), tui(file))).collect()
}

/// Only the letters and digits, since a screen breaks lines and draws borders between them.
fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

#[test]
fn live_replies_look_as_their_snapshots_do() {
    for (width, height) in [(50, 30), (80, 24), (160, 45)] {
        let show = |(name, mut tui): (String, TestTui)| format!("# {name}\n{}\n", tui.screen());
        insta::assert_snapshot!(
            format!("{width}x{height}"),
            tuis(width, height).into_iter().map(show).collect::<String>()
        );
    }
}

#[test]
fn at_80x24_the_first_screen_has_what_the_decision_needs_and_no_raw_block() {
    for (name, mut tui) in tuis(80, 24) {
        let screen = tui.screen();
        let ask = tui.app.model.shown_ask().unwrap();
        let field = |name| ask.signal.as_ref().and_then(|signal| signal.field(name)).unwrap();
        let needed: Vec<&str> = match ask.kind.to_string().as_str() {
            "question" => {
                [&ask.questions[0].text].into_iter().chain(&ask.questions[0].options).map(|text| &**text).collect()
            }
            "blocker" => vec![field("resume_requirements")],
            "delegation" => vec![
                crate::pure::text::head(field("new_task_description"), 300),
                field("independence"),
                "Agent claude",
                "Cap none",
            ],
            "review" => vec!["verified", "1 file, +12 -3"],
            _ => vec!["The turn ended without a report"],
        };
        for words in needed {
            assert!(letters(&screen).contains(&letters(words)), "{name} lacks `{words}`:\n{screen}");
        }
        assert!(!screen.contains("[/") && !screen.contains("_state:"), "{name}:\n{screen}");
    }
}

#[test]
fn all_of_every_block_can_be_read_by_zooming() {
    for (name, tui) in tuis(80, 400) {
        let mut tui = tui.press("z");
        let screen = letters(&tui.screen());
        let ask = tui.app.model.shown_ask().unwrap();
        let fields = ask.signal.iter().flat_map(|signal| signal.fields.values());
        for text in fields.filter(|text| text.len() > 40) {
            assert_eq!(screen.matches(&letters(text)).count(), 1, "{name}: {text}");
        }
    }
}
