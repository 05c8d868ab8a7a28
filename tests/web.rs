//! Who gets an answer from `bgsup web`, what it does with a form, and what `notify` is told.

use std::fs;

use serde_json::{Value, json};

use crate::support::web::{Web, http};
use crate::support::{BINARY, Rig, has, lacks, until};

const QUESTION: &str = "ask 'Which colour?'";

/// The path of a page or an action about an ask or a task.
pub fn path(rig: &Rig, page: &str, id: &str) -> String {
    format!("/{page}?in={}&id={id}", rig.state_dir().file_name().unwrap().display())
}

fn asking() -> Rig {
    let rig = Rig::new();
    rig.ask(&rig.run("", &[QUESTION, "hang"]), "question");
    rig
}

#[test]
fn only_a_paired_device_at_the_pages_own_address_gets_anything() {
    let rig = asking();
    let web = Web::start(&rig, "--url https://laptop.test");
    assert!(web.link.starts_with("https://laptop.test/#pair="));
    let token = web.pair();
    let second = web.try_link(&rig.ok("web")).body;
    let revoked = format!("Authorization: Bearer {second}");
    assert_eq!(http(web.port, "GET /", &[&revoked], "").status, 200);
    rig.ok("web --revoke 2");
    has(rig.refused("web --revoke 2"), &["no device 2"]);
    assert_eq!(rig.list("web --devices").len(), 1);

    let decide = format!("POST {}", path(&rig, "decide", "a1"));
    for (headers, status) in [
        (vec![], 401),
        (vec!["Authorization: Bearer "], 401),
        (vec![&revoked], 401),
        (vec![&token, "Host: elsewhere.test"], 403),
        (vec![&token, "Host: localhost:12000"], 403),
        (vec![&token, "Origin: http://localhost:12000"], 403),
        (vec![&token, "Origin: null"], 403),
    ] {
        for line in ["GET /", &format!("GET {}", path(&rig, "ask", "a1")), &decide, "POST /stop?sure=1", "OPTIONS /"] {
            let response = http(web.port, line, &headers, "act=1");
            assert_eq!(response.status, status, "{line} with {headers:?}");
            lacks(response.head + &response.body, &["colour", "Task number", "access-control"]);
        }
    }
    assert_eq!(rig.task("t1")["state"], "waiting");

    let page = http(web.port, "GET /", &[&token, "Host: laptop.test", "Origin: https://laptop.test"], "");
    has(page.head + &page.body, &["Which colour?", "content-security-policy: default-src 'none'"]);
}

#[test]
fn a_link_works_once_and_guessing_and_large_requests_are_cut_off() {
    let rig = asking();
    let web = Web::start(&rig, "");
    let token = web.pair();
    let statuses: Vec<_> = (0..5).map(|_| web.try_link(&web.link).status).collect();
    assert_eq!((statuses, web.try_link(&rig.ok("web")).status), (vec![403; 5], 429));

    assert_eq!(http(web.port, "POST /new", &[&token], &"x".repeat((256 << 10) + 1)).status, 413);
    assert_eq!(http(web.port, "GET /", &[&token, &format!("X: {}", "x".repeat(17 << 10))], "").status, 431);
    has(rig.refused("web --port 0"), &["already served"]);
}

#[test]
fn an_agent_can_neither_serve_nor_pair_nor_find_a_way_in_among_the_files() {
    let rig = Rig::new();
    let web = Web::start(&rig, "");
    let (token, unused) = (web.pair(), rig.ok("web"));
    let tries = ["", "--port 0", "--devices", "--revoke 1"]
        .map(|options| format!("env -u BGSUP_TOKEN '{BINARY}' web {options}"));
    rig.ask(&rig.run("", &[&format!("({}) > $SCRIPTS/tried 2>&1; report", tries.join("; "))]), "review");
    assert_eq!(rig.trace("tried"), "bgsup: an agent cannot do that\n".repeat(4));

    let stored = fs::read_to_string(rig.home.join("web/access.json")).unwrap();
    lacks(&stored, &[token.rsplit(' ').next().unwrap(), unused.rsplit('=').next().unwrap()]);
    let stored: Value = serde_json::from_str(&stored).unwrap();
    let hash = |value: &Value| value.as_str().unwrap().to_owned();
    let header = format!("Authorization: Bearer {}", hash(&stored["devices"][0]["hash"]));
    assert_eq!(
        [http(web.port, "GET /", &[&header], "").status, web.try_link(&hash(&stored["links"][0][0])).status],
        [401, 403]
    );
}

#[test]
fn what_is_sent_twice_or_from_a_stale_page_happens_once_or_is_refused_with_the_reason() {
    let rig = asking();
    let web = Web::start(&rig, "");
    let token = web.pair();
    let post = |path: String, body: &str| http(web.port, &format!("POST {path}"), &[&token], body);
    assert_eq!(post(path(&rig, "decide", "a1"), "act=1&once=1").status, 200);
    has(post(path(&rig, "decide", "a1"), "act=2&once=2").body, &["a1 was already decided"]);

    let new = || post(path(&rig, "new", ""), "words=More&agent=bot&once=3&permissions=full");
    rig.script("t2", &["echo a > a.txt; report", "echo b > a.txt; report"]);
    assert_eq!((new().status, &*new().body), (200, "That was sent already."));
    assert_eq!(json!([rig.list("ls").len(), rig.task("t2")["permissions"]]), json!([2, rig.task("t1")["permissions"]]));

    let first = rig.decide("t2", "review", "reject -m Again");
    rig.ask("t2", "review");
    assert_eq!(post(path(&rig, "decide", first["id"].as_str().unwrap()), "act=approve").status, 409);
    let stale_line = format!("file=0&at=0&words=No&version={}", first["commit"].as_str().unwrap());
    has(post(path(&rig, "comment", "t2"), &stale_line).body, &["The work has changed"]);
    assert_eq!(rig.task("t2")["state"], "in_review");
}

#[test]
fn a_question_that_is_left_blank_does_not_take_the_agents_assumption() {
    let rig = Rig::new();
    let questions = "questions:\n  - {text: Which flow?, options: [OAuth, JWT]}\n  - {text: How deep?, current_assumption: All of it}";
    let script = format!("echo '[CLARIFICATION_NEEDED]\n{questions}\n[/CLARIFICATION_NEEDED]'");
    rig.ask(&rig.run("", &[&script, "hang"]), "question");
    let web = Web::start(&rig, "");
    let token = web.pair();
    let page = http(web.port, &format!("GET {}", path(&rig, "ask", "a1")), &[&token], "");
    has(page.body, &[r#"name="pick2" value="0"> Its assumption: All of it"#]);

    let post = |body: &str| http(web.port, &format!("POST {}", path(&rig, "decide", "a1")), &[&token], body);
    has(post("act=answer&pick1=1").body, &["Question 2 has no answer yet"]);
    assert_eq!(post("act=answer&pick1=1&pick2=0").status, 200);
    has(rig.prompt("t1", 2), &["Answer: JWT", "Answer: All of it"]);
}

#[test]
fn a_long_file_has_pages_of_its_own_and_a_comment_there_leads_back_to_its_line() {
    let rig = Rig::new();
    let review = rig.ask(&rig.run("", &["seq 3500 > long.txt; report"]), "review");
    let web = Web::start(&rig, "");
    let token = web.pair();
    let diff = path(&rig, "diff", "t1");
    let lines =
        |more: &str| http(web.port, &format!("GET {diff}{more}"), &[&token], "").body.matches("line added").count();
    assert_eq!([lines(""), lines("&file=0&from=0"), lines("&file=0&from=3000")], [0, 3000, 500]);

    let form = format!("file=0&from=3000&at=3100&words=Why&version={}", review["commit"].as_str().unwrap());
    let saved = http(web.port, &format!("POST {}", path(&rig, "comment", "t1")), &[&token], &form);
    has(saved.body, &[&format!("{diff}&file=0&from=3000#l0-3100")]);
    assert_eq!(rig.list("comment t1")[0]["quote"], "3101");
}

#[test]
fn notify_gets_a_line_and_a_link_and_a_burst_of_asks_as_one() {
    let rig = Rig::new();
    rig.program(
        "tell-me",
        "{ echo \"$BGSUP_TEXT\"; echo \"$BGSUP_URL\"; cat; } > $SCRIPTS/draft; gate=$SCRIPTS/go.open
        mv $SCRIPTS/draft $SCRIPTS/told.$(ls $SCRIPTS | grep -c told); until [ -e $gate ]; do sleep 0.02; done",
    );
    rig.config("notify: tell-me\nnotify_every: 1s");
    let web = Web::start(&rig, "");
    rig.run("", &[QUESTION]);
    let first = rig.trace("told.0");
    let lines: Vec<_> = first.lines().collect();
    let link = format!("http://localhost:{}{}", web.port, path(&rig, "ask", "a1"));
    assert_eq!(lines[..2], ["my café: Task number 1 · question: Which colour?", &link]);
    has(lines[2], &[r#""project":"my café""#, r#""title":"Task number 1""#]);

    // The quiet time begins when the first notification has ended.
    for _ in 0..3 {
        rig.ask(&rig.run("", &[QUESTION, "hang"]), "question");
    }
    rig.decide("t3", "question", "answer Red");
    drop(web);
    rig.open_gate("go");
    let second = until("the rest are told", || Some(rig.trace("told.1")));
    assert!(second.starts_with("my café: 2 need you: Task number 2, Task number 4\n\n"), "{second}");
}
