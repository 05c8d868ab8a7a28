//! Every screen, as a snapshot and at any size.

use std::collections::HashMap;
use std::path::Path;

use ratatui::style::Color;

use super::test_tui::TestTui;
use super::worlds::{asking_to_run, day, talk, team};
use super::{browsing, everywhere, morning, reviewing};
use crate::clients::replay::Summary;
use crate::clients::tui::app::App;
use crate::clients::tui::message::{Message, ProjectId, Report};
use crate::clients::tui::replay::Replay;
use crate::clients::tui::widgets::theme;
use crate::pure::domain::sim::World;
use crate::pure::domain::{Command, Mode, TaskId};
use crate::system::config::Source;

/// Every pane, view and kind of ask.
fn screens(width: u16, height: u16) -> Vec<(&'static str, TestTui)> {
    let of = |world| TestTui::new(world).sized(width, height);
    let today =
        || TestTui::with_facts(day(), HashMap::from([(TaskId::new(1), browsing::facts())])).sized(width, height);
    let at = |label: &str| today().at(label);
    let mut stopped = today();
    stopped.world.human(Command::StopAll);
    stopped.refresh();
    let mut replay = of(World::new(|_| {}));
    let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/transcripts/claude-clarification.jsonl");
    replay.app =
        App::new(Replay::load(&log, replay.app.model.now, &mut Summary::default()).unwrap(), replay.app.model.now);
    let own = |report| Message::Project(ProjectId::default(), report);
    let untrusted = own(Report::Untrusted(Source { path: ".bgsup.yaml".into(), text: "checks: [make]".into() }));

    let mut screens = vec![("empty", of(World::new(|_| {})))];
    let asks = ["question", "blocker", "delegation", "permission", "review", "dispute", "no_report", "auth"];
    screens.extend(asks.map(|label| (label, at(label))));
    screens.extend([
        ("second question, being answered", at("question").press("2\rOnly the worst")),
        ("reason", at("review").press("nThe guide is missing")),
        ("accept anyway", at("review").press("y")),
        ("another layout", at("review").press("н")),
        ("always allow", of(asking_to_run("python -m pytest -q 2>&1 | tail -3 && node -e 1")).press("A")),
        ("morning", of(morning::fifteen())),
        ("morning, a review to read", of(morning::fifteen()).press("jjjj")),
        ("morning, marked", of(morning::fifteen()).press("V")),
        ("morning, listed", of(morning::fifteen()).press("Vy")),
        ("no checks", of(morning::unchecked()).press("C")),
        ("reply", of(talk(Mode::Question))),
        ("proposal", of(talk(Mode::Propose))),
        ("edited delegation", at("delegation").press("e")),
        ("new task", at("question").press("NFix it")),
        ("new task, from issues", at("question").press("N#\t")),
        ("tasks", at("question").press("\x1b\tG")),
        ("message", at("question").press("\x1b\tGmHello")),
        ("output", at("question").press("\x1b\t\t\t")),
        ("search", at("question").press("\x1b\t\t\t/jwt\r/")),
        ("found tasks", at("question").press("/coupons\r")),
        ("history", of(browsing::history()).press("j")),
        ("undo", of(browsing::history()).press("jjU")),
        ("commit message", of(team()).press("e")),
        ("pull_request", of(team()).at("pull_request")),
        ("projects", everywhere::three().sized(width, height).press("w")),
        ("all projects", everywhere::three().sized(width, height).press("ww").then(everywhere::lost())),
        ("cancel", at("question").press("X")),
        ("keys and status", at("question").press("?")),
        ("diff", at("review").press("d")),
        ("diff, with comments", at("review").press("dcWhy round?\r}vjcAnd the tax")),
        ("diff, second round", reviewing::second_round().sized(width, height).press("d")),
        ("papertrail", at("review").press("t")),
        ("usage", at("question").press("u")),
        ("trust", at("question").then(untrusted)),
        ("stopped and offline", stopped.then(own(Report::Offline("The daemon has gone; reconnecting".into())))),
        ("replay", replay.press("n")),
    ]);
    screens
}

#[test]
fn every_screen_looks_as_its_snapshot_does() {
    for (width, height) in [(50, 30), (80, 24), (250, 70)] {
        let show = |(name, mut tui): (&str, TestTui)| format!("# {name}\n{}\n", tui.screen());
        insta::assert_snapshot!(
            format!("{width}x{height}"),
            screens(width, height).into_iter().map(show).collect::<String>()
        );
    }
}

#[test]
fn every_screen_can_be_drawn_and_scrolled_at_any_size() {
    let widths = (0..14).chain([20, 59, 60, 61, 100]);
    let sizes = widths.flat_map(|width| [0, 1, 2, 3, 4, 5, 7, 31].map(|height| (width, height)));
    for (name, mut tui) in screens(80, 24) {
        for (width, height) in sizes.clone() {
            tui = tui.sized(width, height).press("⇟");
        }
        assert!(tui.sized(80, 24).screen().starts_with(" bgsup "), "{name}");
    }
}

#[test]
fn only_the_terminals_own_colours_are_used_and_none_with_no_color() {
    for (name, mut tui) in screens(80, 24) {
        let mut buffer = tui.draw();
        let own = [Color::Reset, Color::Cyan, Color::Green, Color::Yellow, Color::Red, Color::Magenta];
        assert!(buffer.content.iter().all(|cell| own.contains(&cell.fg) && cell.bg == Color::Reset), "{name}");
        theme::bleach(&mut buffer);
        assert!(buffer.content.iter().all(|cell| cell.fg == Color::Reset), "{name}");
    }
}
