//! Several projects in one TUI, which all have a `t1` and an `a1`.

use super::test_tui::TestTui;
use crate::clients::tui::message::{Change, Effect, Message, ProjectId, Query, Report};
use crate::pure::domain::sim::{World, spec};
use crate::pure::domain::{AskId, Command, Spec};
use crate::pure::signal::Priority;
use crate::system::wire::{Cursor, Update};

const BLOG: ProjectId = ProjectId(1);
const API: ProjectId = ProjectId(2);

fn blocked(details: &str, priority: Priority) -> World {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { priority, ..spec("claude", &format!("Mend it: {details}")) });
    world.turn(task, &format!("[STOP_WORK]\ndetails: {details}\n[/STOP_WORK]"));
    world
}

fn with(tui: TestTui, id: ProjectId, label: &str, world: World) -> TestTui {
    let machine = label.split_once(':').map(|(machine, _)| machine.into());
    let board = Some(TestTui::new(world).view(|viewer| viewer.board()));
    let update = Update { cursor: Cursor::default(), board, activities: [].into() };
    tui.then(Message::Project(id, Report::Listed { label: label.into(), machine, is_gone: false }))
        .then(Message::Project(id, Report::Update(update.into())))
}

pub fn three() -> TestTui {
    let tui = TestTui::new(blocked("Redis is down", Priority::P1));
    let tui = tui
        .then(Message::Project(ProjectId(0), Report::Listed { label: "shop".into(), machine: None, is_gone: false }));
    let tui = with(tui, BLOG, "blog", blocked("The feed is empty", Priority::P2));
    with(tui, API, "box:api", blocked("No disk is left", Priority::P0))
}

pub fn lost() -> Message {
    Message::Machine("box".into(), Some("box is out of reach: the link has dropped".into()))
}

/// The other projects that such an effect was meant for.
fn asked(tui: &TestTui, wanted: fn(&Effect) -> bool) -> Vec<ProjectId> {
    tui.elsewhere.iter().filter(|(_, effect)| wanted(effect)).map(|(project, _)| *project).collect()
}

fn decided_elsewhere(tui: &TestTui) -> Vec<ProjectId> {
    asked(
        tui,
        |effect| matches!(effect, Effect::Call(call) if matches!(call.change, Change::Command(Command::Decide(..)))),
    )
}

#[test]
fn each_decision_goes_to_the_project_on_the_card_in_the_one_order() {
    let tui = three().shows(&["1 needs you · 2 elsewhere"]).lacks(&["No disk"]).press("ww");
    let tui = tui.shows(&["3 need you", "from shop/t1"]).press("y");
    assert_eq!((tui.decided(), decided_elsewhere(&tui)), (vec![AskId::new(1)], vec![]));

    let tui = tui.shows(&["from box:api/t1", "Blocker"]).press("y");
    assert_eq!(decided_elsewhere(&tui), [], "the next ask has only just come up");
    let tui = tui.wait(300).press("y").shows(&["from blog/t1"]).wait(300).press("y");
    assert_eq!((tui.decided().len(), decided_elsewhere(&tui)), (1, vec![API, BLOG]));
}

#[test]
fn nothing_is_decided_for_a_machine_that_is_out_of_reach_or_sent_when_it_is_back() {
    let tui = three().press("wwk").shows(&["from box:api/t1"]).then(lost()).press("y");
    let tui = tui.shows(&["Nothing was sent", "from box:api/t1"]).then(Message::Machine("box".into(), None));
    assert_eq!(decided_elsewhere(&tui), []);
    assert_eq!(decided_elsewhere(&tui.press("y")), [API]);
}

#[test]
fn a_new_task_a_search_and_a_stop_reach_the_projects_that_they_are_meant_for() {
    let tui = three().press("wwN1Write a post").shows(&["New task in blog"]).press("\r");
    assert_eq!(
        asked(&tui, |effect| matches!(effect, Effect::Call(call) if matches!(call.change, Change::Queue { .. }))),
        [BLOG]
    );

    let tui = three().press("ww/redis\r").shows(&["1 with `redis`"]);
    assert_eq!(asked(&tui, |effect| matches!(effect, Effect::Query(Query::Find(_)))), [BLOG, API]);

    let stops = |tui: TestTui| asked(&tui, |effect| matches!(effect, Effect::StopEverywhere)).len();
    assert_eq!([stops(three().press("!")), stops(three().press("ww!"))], [0, 1]);
}

#[test]
fn an_empty_inbox_says_what_waits_elsewhere() {
    let tui = with(TestTui::new(World::new(|_| {})), BLOG, "blog", blocked("The feed is empty", Priority::P1));
    tui.shows(&["Nothing here; 1 elsewhere"]).lacks(&["Nothing needs you"]).press("w2").shows(&["The feed is empty"]);
}

#[test]
fn the_view_of_all_opens_on_the_most_urgent_ask_whichever_project_answers_first() {
    let mut tui = TestTui::new(World::new(|_| {}));
    tui.app.model.shows_all = true;
    let tui = with(tui, BLOG, "blog", blocked("The feed is empty", Priority::P2)).shows(&["from blog/t1"]);
    with(tui, API, "api", blocked("No disk is left", Priority::P0)).shows(&["from api/t1"]);
}
