//! A project gets its own test command as its check, and nothing runs unasked.

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, lacks};

/// Its tests note each run, and fail on work that adds `bad`.
fn project() -> Rig {
    let rig = Rig::new();
    rig.write("package.json", r#"{"scripts": {"test": "tape"}}"#);
    rig.commit();
    rig.program("npm", "echo \"$*\" >> \"$SCRIPTS/runs\"; test ! -e bad");
    rig
}

fn has_run(rig: &Rig) -> bool {
    rig.scratch("scripts/runs").exists()
}

#[test]
fn init_writes_the_test_command_and_tries_it_only_with_a_yes() {
    let rig = project();
    has(rig.ok("doctor"), &["warning  checks", "`bgsup init` adds `npm test`"]);
    has(rig.ok("init"), &["checked with `npm test`", "Nothing was run"]);
    assert!(!has_run(&rig));
    has(rig.ok("doctor"), &["ok       checks   `npm test`"]);
    rig.run("", &["touch bad; report"]);
    assert_eq!(rig.ask("t1", "review")["verdict"], "contradicted");

    let rig = project();
    rig.write("bad", "");
    has(rig.ok("init --yes"), &["`npm test` fails here"]);
    assert_eq!(rig.trace("runs"), "test\n");

    for (answer, is_agreed) in [("y\r", true), ("\r", false)] {
        let rig = project();
        let mut terminal = Terminal::start(&rig, BINARY, &["init"]);
        terminal.see("try that now?");
        assert_eq!(terminal.press(answer).exit_code(), 0);
        assert_eq!([has_run(&rig), rig.read(".bgsup.yaml").contains("\nchecks:")], [is_agreed; 2]);
    }
}

#[test]
fn c_on_a_review_with_no_checks_keeps_the_test_command_beside_the_other_settings() {
    let rig = project();
    rig.write(".bgsup.yaml", "# Mine\nmax_running: 3");
    rig.ok("trust");
    rig.run("", &["touch bad; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("C add a check").press("C").ready("`npm test`");
    assert!(!has_run(&rig));
    tui.press("y").see("contradicted");
    assert_eq!(rig.read(".bgsup.yaml"), "# Mine\nmax_running: 3\n\nchecks: [\"npm test\"]\n");
}

#[test]
fn c_trusts_no_edit_of_the_settings_along_with_the_check() {
    let rig = project();
    rig.run("", &["touch work; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("C add a check").press("C").ready("`npm test`");
    rig.write(".bgsup.yaml", "setup: touch planted");
    tui.press("y").see("is not trusted");
    lacks(rig.read(".bgsup.yaml"), &["checks"]);
    has(rig.refused("run Work"), &["is not trusted"]);
}
