//! Projects on another machine, behind a real OpenSSH server.

use std::fs;

use super::sealed;
use crate::support::ssh::Sshd;
use crate::support::terminal::Terminal;
use crate::support::{BINARY, has, lacks, until};

#[test]
#[ignore = "needs OpenSSH"]
fn one_tui_clears_three_projects_through_a_cut_link_and_merges_on_the_other_machine() {
    let mut here = sealed();
    let there = sealed();
    here.env.insert("LOCAL_SECRET".into(), "stays here".into());
    let shop = here.beside("shop");
    let blog = here.beside("blog");
    let api = there.beside("api");
    let mut server = Sshd::start(&api);
    here.config(&format!("machines: {{box: '{}'}}", server.command("")));

    shop.run("--priority P0", &["ask 'Shop colour?'", "gate never"]);
    shop.ask("t1", "question");
    blog.run("", &["block 'The feed is down'", "gate never"]);
    blog.ask("t1", "blocker");
    let work = "gate work; env > $SCRIPTS/environment; echo fast > api.txt; report 'deliverables: api.txt'";
    api.run(
        "--priority P2 --check 'test -f api.txt'",
        &["ask 'Api colour?'", "ask 'Which route?'", work, "echo faster > api.txt; report"],
    );
    api.ask("t1", "question");

    let mut tui = Terminal::start(&here, BINARY, &["-g"]);
    tui.see("3 need you");
    tui.press("g").ready("from shop/t1").press("1").ready("from blog/t1").press("y");
    tui.ready("a1 · question from box:api/t1").press("2").ready("a2 · question from box:api/t1");

    server.cut(&api);
    tui.see("box is out of reach");
    tui.press("1").see("Nothing was sent");
    has(here.refused("answer box:api/t1 Blue"), &["box is out of reach"]);
    server.restore(&api);
    tui.until("that it is back", |screen| !screen.contents().contains("! box is out of reach"));
    assert_eq!(api.list("inbox").len(), 1);
    tui.ready("Which route?").press("1");
    api.prompt("t1", 3);

    // The work goes on while nobody can see it.
    server.cut(&api);
    tui.see("box is out of reach");
    tui.press("!").see("Stopped blog, shop. But box is out of reach");
    api.open_gate("work");
    api.ask("t1", "review");
    server.restore(&api);

    tui.ready("review from box:api/t1").press("d").see("fast");
    tui.press("cMake it faster\r").see("1 comment");
    tui.press("n").see("Enter send");
    tui.press("\r");
    has(api.prompt("t1", 4), &["api.txt:1", "Make it faster"]);
    tui.ready("a4 · review from box:api/t1").press("y").see("box:api: t1: Merged");
    assert_eq!(api.read("api.txt"), "faster\n");
    assert_eq!(
        api.trail("decision").iter().filter(|entry| entry["text"].as_str().unwrap().starts_with("a2")).count(),
        1
    );
    lacks(api.trace("environment"), &["LOCAL_SECRET"]);
    has(shop.prompt("t1", 2), &["Red"]);

    has(here.ok("logs box:api/t1"), &["Api colour?"]);
    assert_eq!(here.json("replay box:api/t1")["signals"].as_array().unwrap().len(), 4);
    tui.press("q");
    assert_eq!(tui.exit_code(), 0);
    until("the link closes", || server.sessions(&api).is_empty().then_some(()));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_machine_without_bgsup_says_so() {
    let here = sealed();
    let there = sealed();
    let server = Sshd::start(&there);
    here.config(&format!("machines: {{box: '{}'}}", server.command("")));
    fs::remove_file(there.scratch("bin/bgsup")).unwrap();
    has(here.refused("show box:api/t1"), &["box is out of reach: bgsup is not installed there"]);
}
