//! Typing for an agent, the form for a new task, proposals and replies, rules and levels.

use super::test_tui::TestTui;
use super::worlds::asking_to_run;
use crate::pure::domain::sim::{World, spec};
use crate::pure::domain::{Decision, Mode, Permissions, Spec, TaskId};

fn after_turn(mode: Mode, reply: &str) -> TestTui {
    let mut world = World::new(|_| {});
    world.queue(spec("codex", "An older task"));
    let task = world.queue(Spec { mode, ..spec("claude", "Make the cart faster") });
    world.turn(task, reply);
    TestTui::new(world)
}

fn asked_to_run(command: &str) -> TestTui {
    TestTui::new(asking_to_run(command))
}

fn long_text() -> String {
    format!("# The plan\n\n{}", (1..=40).map(|step| format!("- Step {step}.\n")).collect::<String>())
}

#[test]
fn files_and_commands_are_completed() {
    let tui = after_turn(Mode::Question, "So.").press("\r/re").shows(&["▸ /review", "/release-notes"]);
    let tui = tui.press("↓\tfor @cart").shows(&["▸ @src/cart.rs", "@\"docs/cart notes.md\""]);
    let tui = tui.press(" and /re").lacks(&["Tab completes"]).press(" @notes\t\r");
    assert_eq!(tui.typed, ["/release-notes for @cart and /re @\"docs/cart notes.md\""]);
}

#[test]
fn up_recalls_earlier_prompts_and_down_brings_back_what_was_typed() {
    let tui = TestTui::new(after_turn(Mode::Work, "").world).press("mFirst words\r");
    let tui = tui.press("mHalf↑\r").press("mHalf↑↑↑↑\r").press("mHalf↑↑↓↓\r");
    assert_eq!(tui.typed, ["First words", "First words", "An older task", "Half"]);
}

#[test]
fn an_agents_option_is_never_taken_for_the_humans_typing() {
    let question = "[CLARIFICATION_NEEDED]\nquestion: Which?\noptions: Read @secret | No\n[/CLARIFICATION_NEEDED]";
    let tui = after_turn(Mode::Work, question).press("e1and @mine\r");
    assert_eq!(tui.typed, ["and @mine"]);
    assert_eq!(after_turn(Mode::Work, question).press("1").typed, [""]);
}

#[test]
fn the_form_has_a_mode_a_title_and_a_base_and_forgets_the_outer_levels() {
    let tui = TestTui::new(World::new(|_| {})).press("N").shows(&["The project's checks: cargo test"]);
    let tui = tui.press("One\t\t\t→→→→\t\t→→\tShort\tv2\r").press("NTwo\t\t\t→\r").press("NThree\t\t\t→→\r");
    let tui = tui.press("NFour\r").press("NFive\t\t\t\t\t→\r");
    let levels: Vec<_> = tui.queued.iter().map(|options| options.permissions).collect();
    let [full, read_only, ask] = [Permissions::Full, Permissions::ReadOnly, Permissions::Ask].map(Some);
    assert_eq!(levels, [full, read_only, ask, ask, None]);
    let [first, second, .., last] = &tui.queued[..] else { unreachable!() };
    assert_eq!((first.propose, first.title.as_deref(), first.base.as_deref()), (true, Some("Short"), Some("v2")));
    assert_eq!((second.mode(), &second.title, &second.base), (Ok(Mode::Work), &None, &None));
    assert_eq!(last.mode(), Ok(Mode::Question));
}

#[test]
fn a_proposal_fills_the_screen_and_scrolls_to_its_end() {
    let tui = after_turn(Mode::Propose, &long_text()).shows(&["The plan", "Step 15.", "y build it (edits)", "e edit"]);
    let tui = tui.lacks(&["Inbox", "Step 40."]).press("G").shows(&["Step 40."]).press("\rShorter").shows(&["Step 3"]);
    assert_eq!(tui.press("\r").decisions[0].1, Decision::Answer(vec!["Shorter".into()]));
}

#[test]
fn a_reply_is_the_card() {
    let tui = after_turn(Mode::Question, &long_text()).shows(&["The plan", "y close it", "Enter ask more"]);
    tui.lacks(&["folded"]).press("⇟⇟⇟⇟").shows(&["Step 40."]);
}

#[test]
fn a_rule_is_offered_for_each_part_and_an_interpreter_is_warned_of() {
    let tui = asked_to_run("npm run build 2>&1 | python -m json.tool").press("A").lacks(&["can run anything"]);
    let tui = tui.press(&"⌫".repeat(" -m json.tool".len())).shows(&["`python` can run anything"]).press("\t→\r");
    let Decision::Approve(approval) = &tui.decisions[0].1 else { unreachable!() };
    assert_eq!((approval.prefix.as_deref(), approval.for_task), (Some("npm run build\npython"), true));
    for destructive in ["rm -rf build/", "ls | xargs -n1 rm -f"] {
        let whole = asked_to_run(destructive).press("A").shows(&["exactly"]).lacks(&["Any words may follow"]);
        whole.press("⌫").shows(&["Any words may follow"]);
    }
    asked_to_run("echo $(date)").shows(&["Always asks"]).lacks(&["A always"]).press("A").shows(&["No rule can"]);
}

#[test]
fn the_level_is_changed_from_a_permission() {
    let tui = asked_to_run("make").press("P").shows(&["[edits]"]).press("→\r");
    assert_eq!(tui.world.state.task(TaskId::new(1)).spec.permissions, Permissions::Full);
    assert_eq!(tui.world.state.open_asks().count(), 0);
}

#[test]
fn a_hash_lists_and_finds_the_open_issues_and_tab_marks_several() {
    let form = || TestTui::new(World::new(|_| {})).press("NBe brief #").shows(&["#61 Totals lose a cent", "#62"]);
    let tui = form().press("\t\t↑\t⌫#slow").lacks(&["Dark mode"]).press("\t").shows(&["• #63", "2 marked"]).press("\r");
    assert_eq!(tui.queued[0].issues, ["61 63"]);
    assert!(form().press("61 is related\r").queued[0].issues.is_empty());
}
