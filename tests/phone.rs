//! The phone's page in a real browser, and the manual's recipes for reaching it.

use std::fs;
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::Value;

use crate::real::sealed;
use crate::support::browser::Browser;
use crate::support::ssh::{Server, Sshd};
use crate::support::web::{Web, free_port, http};
use crate::support::{Rig, SOURCE, has, until};
use crate::web::path;

const HOSTILE: &str = r#"<img src="http://127.0.0.1:9/a" onerror="document.title=1"> ![b](http://127.0.0.1:9/b)"#;

fn paired(rig: &Rig) -> (Web, Browser) {
    let (web, phone) = (Web::start(rig, ""), Browser::start(rig));
    phone.open(&web.link).see("This device is paired");
    (web, phone)
}

#[test]
#[ignore = "needs Chromium"]
fn a_task_is_answered_allowed_commented_on_sent_back_and_merged_from_a_phone() {
    let rig = sealed();
    rig.config("checks: ['test -s cart.js']");
    rig.write(
        "cart.js",
        "export function total(items) {\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\n",
    );
    rig.commit();
    let web = Web::start(&rig, "");
    let phone = Browser::start(&rig);
    let address = format!("http://localhost:{}", web.port);
    phone.open(&address).see("not paired").look("unpaired");
    phone.open(&web.link).see("Nothing needs you");

    let edit = |how: &str| {
        format!("sed -i 's/return /&{how}/' cart.js; report 'issues_encountered: I could not run it in a browser.'")
    };
    let turns = [
        &format!("echo '{HOSTILE}'; ask 'Round up or to the nearest cent?'"),
        &format!("permit 'npm install decimal.js'; {}", edit("+")),
        &edit("0 "),
    ];
    rig.run("-a acp --title 'Round the total'", &turns.map(String::as_str));
    phone.see("1 needs you").see("Round up or to the nearest cent?");

    // As from a notification.
    phone.open(&(address + &path(&rig, "ask", "a1"))).see(HOSTILE).look("question");
    assert_eq!(phone.evaluate("document.images.length"), 0);
    let note = "window.reach = getComputedStyle(main).pointerEvents";
    phone.evaluate(&format!("(main => new MutationObserver(() => {note}).observe(main, {{childList: true}}))(document.querySelector('main'))"));
    phone.tap("Green").see("npm install decimal.js");
    has(rig.prompt("t1", 2), &["Answer: Green"]);
    assert_eq!(phone.evaluate("window.reach"), "none", "a page that has just appeared takes no tap");
    phone.tap("npm install").see("permission from").look("permission").tap("allow");
    has(rig.trace("t1.replies"), &["allowed"]);

    phone.tap("1 file").see("verified").look("review").tap("Read the diff").tap("return +items");
    phone.write("Your comment", "A plus rounds nothing").look("line").tap("Save").see("on line 2").look("diff");
    phone.tap("Back to the review").tap("accept and merge").see("1 comment of yours that the agent will never see");
    phone.look("confirm").tap("No, go back").tap("send back");
    has(rig.prompt("t1", 3), &["cart.js:2", "A plus rounds nothing"]);

    phone.tap("1 file").see("You sent it back").tap("accept and merge").see("merged as");
    has(rig.read("cart.js"), &["return 0 +items"]);
}

#[test]
#[ignore = "needs Chromium"]
fn what_is_typed_outlasts_a_lost_link_and_tasks_are_started_messaged_and_stopped() {
    let rig = sealed();
    let two = r"cat <<END
[CLARIFICATION_NEEDED]
questions:
  - text: Which flow?
    options: [OAuth, JWT]
  - text: How deep?
[/CLARIFICATION_NEEDED]
END";
    rig.ask(&rig.run("", &[two, "hang", "hang"]), "question");
    rig.ask(&rig.run("--check false", &["touch a; report"]), "review");
    rig.ask(&rig.run("", &["block 'The staging database is down'"]), "blocker");
    let (web, phone) = paired(&rig);
    phone.see("3 need you").look("inbox").tap("Which flow?").tap("JWT");
    phone.write("question 2", "Only the login").look("questions");

    let port = web.port;
    drop(web);
    phone.see("The link is down").tap("Send the answers").see("No answer came").look("down");
    let _web = Web::start(&rig, &format!("--port {port}"));
    phone.evaluate("location.reload()");
    until("the draft is back", || {
        (phone.evaluate("document.querySelector('[name=words2]').value") == "Only the login").then_some(())
    });
    phone.tap("Send the answers").see("2 need you");
    has(rig.prompt("t1", 2), &["Answer: JWT", "Answer: Only the login"]);

    phone.tap("Task number 1").tap("Stop it").see("paused").write("A message", "Use cookies").look("task").tap("Send");
    phone.see("is told").tap("Resume it");
    has(rig.prompt("t1", 3), &["Use cookies"]);

    rig.script("t4", &["hang"]);
    phone.tap("New task").write("What should change", "Add a logout").look("new").tap("Start it").see("t4 is queued");
    rig.trace("t4.hangs");
    phone.tap("Stop everything").see("Stop everything?").tap("Stop everything").see("Release everything");
    assert!(!rig.processes().iter().any(|process| process.command_line.contains("sleep 600")));
    rig.ok("web --revoke 1");
    phone.see("not paired");
}

/// The indented line of the manual's page that starts so.
fn recipe(start: &str) -> String {
    let page = fs::read_to_string(format!("{SOURCE}/docs/away.md")).unwrap();
    page.lines().filter_map(|line| line.strip_prefix("    ")).find(|line| line.starts_with(start)).unwrap().into()
}

#[test]
#[ignore = "needs OpenSSH"]
fn the_page_is_reached_through_the_manuals_tunnel() {
    let rig = sealed();
    rig.ask(&rig.run("", &["ask 'Which colour?'"]), "question");
    let (sshd, near) = (Sshd::start(&rig), free_port());
    let web = Web::start(&rig, &format!("--url http://localhost:{near}"));
    // Here both ends are on one machine, so their ports differ.
    let options = recipe("ssh ").replace("7717:localhost:7717", &format!("{near}:localhost:{}", web.port));
    let line = sshd.command(options.trim_start_matches("ssh").trim_end_matches("laptop"));
    let _tunnel = Server(rig.command("ssh", line.trim_start_matches("ssh")).stderr(Stdio::null()).spawn().unwrap());
    until("the tunnel listens", || TcpStream::connect(("127.0.0.1", near)).ok());
    has(http(near, "GET /", &[&web.pair()], "").body, &["Which colour?"]);
}

#[test]
#[ignore = "needs ntfy"]
fn the_manuals_notify_pushes_a_line_and_a_link_through_ntfy() {
    let rig = sealed();
    let port = free_port();
    let _ntfy = Server(
        rig.command("ntfy", &format!("serve --listen-http 127.0.0.1:{port}")).stderr(Stdio::null()).spawn().unwrap(),
    );
    until("ntfy listens", || TcpStream::connect(("127.0.0.1", port)).ok());
    let topic = format!("http://127.0.0.1:{port}/alerts");
    rig.config(&recipe("notify:").replace("https://ntfy.sh/YOUR-SECRET-TOPIC", &topic));
    let web = Web::start(&rig, "");
    rig.run("--title '@notes $(touch pwned)'", &["ask 'Which colour?'"]);

    let polled = || serde_json::from_str::<Value>(&rig.sh(&format!("curl -s '{topic}/json?poll=1'"))).ok();
    let pushed = until("it is pushed", polled);
    assert_eq!(pushed["message"], "my café: @notes $(touch pwned) · question: Which colour?");
    assert_eq!(pushed["click"], format!("http://localhost:{}{}", web.port, path(&rig, "ask", "a1")));
}
