//! Several projects and machines, from a shell and from one TUI.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{BINARY, IMAGE, Rig, has, kill, lacks, until};

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn stderr_of(rig: &Rig, line: &str) -> String {
    String::from_utf8(rig.output(line).stderr).unwrap()
}

fn raise_question(rig: &Rig, options: &str) {
    let task = rig.run(options, &["ask 'Colour?'", "report"]);
    rig.ask(&task, "question");
}

/// A command that reaches the other rig's home, with nothing of the caller's environment.
fn way_to(machine: &Rig) -> String {
    let variables = machine.env.iter().map(|(name, value)| format!("{name}={value}"));
    json!(["env", "-i"].map(String::from).into_iter().chain(variables).collect::<Vec<_>>()).to_string()
}

#[test]
fn the_shell_lists_and_decides_across_projects_by_names_that_tell_them_apart() {
    let parent = Rig::bare();
    let [work, play, blog] = ["work/shop", "play/shop", "blog"].map(|path| parent.beside(path));
    raise_question(&work, "");
    raise_question(&play, "--priority P2");
    raise_question(&blog, "--priority P0");

    assert_eq!(column(&parent.list("inbox -g"), "ref"), json!(["blog/a1", "work/shop/a1", "play/shop/a1"]));
    has(stderr_of(&parent, "inbox"), &["1 in blog, 1 in play/shop, 1 in work/shop"]);
    has(parent.refused("show shop/a1"), &["could be any of play/shop, work/shop"]);
    has(parent.refused("show blgo/a1"), &["no project `blgo`", "blog"]);
    has(parent.ok("show blog/a1"), &["bgsup answer blog/a1"]);
    has(parent.refused("show blog/a9"), &["`bgsup inbox -g`"]);
    has(stderr_of(&parent, "stop --all"), &["work in blog, play/shop, work/shop", "`bgsup stop --all -g`"]);
    assert_eq!(parent.wait("-g"), 3);
    assert_eq!(parent.output("-g cancel t1").status.code(), Some(2));

    parent.ok("answer work/shop/a1 Blue");
    parent.ok("-C ../blog answer t1 Green");
    has(work.prompt("t1", 2), &["Blue"]);
    has(blog.prompt("t1", 2), &["Green"]);
    assert_eq!(play.task("t1")["turns"], 1);
    for rig in [&work, &blog] {
        rig.ask("t1", "review");
    }
    parent.ok("approve blog/t1");
    parent.ok("approve work/shop/t1");
    assert_eq!(parent.wait("blog/t1 work/shop/t1"), 0);
    has(parent.refused("approve blog/t1"), &["blog/t1 has no open ask"]);

    let tasks = parent.list("ls -g");
    assert_eq!(column(&tasks, "state"), json!(["done", "waiting", "done"]));
    assert_eq!((&tasks[0]["project"], &tasks[0]["machine"]), (&json!("blog"), &Value::Null));
    let spent = |rig: &Rig, line| rig.json(line)["total"]["output_tokens"].as_i64().unwrap();
    assert_eq!(spent(&parent, "usage -g"), [&work, &play, &blog].map(|rig| spent(rig, "usage")).iter().sum::<i64>());
}

#[test]
fn listing_starts_no_daemon_of_a_finished_project_and_gives_none_an_environment() {
    let parent = Rig::bare();
    let done = parent.beside("done");
    let cut = parent.beside("cut");
    done.run("--auto-accept", &[]);
    assert_eq!(done.wait("t1"), 0);
    done.ok("daemon stop");
    cut.config("max_running: 1");
    cut.run("", &["hang"]);
    cut.run("", &[]);
    cut.trace("t1.hangs");
    cut.kill_daemon();

    for line in ["ls -g", "inbox -g", "usage -g", "projects", "inbox"] {
        parent.ok(line);
    }
    assert_eq!(column(&parent.list("ls -g"), "state"), json!(["waiting", "queued", "done"]));
    has(stderr_of(&parent, "ls -g"), &["cut: The daemon restarted and has no environment"]);
    assert_eq!(done.json("daemon status")["running"], false);
    cut.ok("daemon stop");
}

#[test]
fn a_broken_project_hides_no_other_and_one_that_is_gone_is_stopped_and_forgotten() {
    let parent = Rig::bare();
    let [fine, broken, gone] = ["fine", "broken", "gone"].map(|path| parent.beside(path));
    raise_question(&fine, "");
    raise_question(&broken, "");
    let journal = broken.state_dir().join("journal.db");
    broken.ok("daemon stop");
    fs::write(journal, "This is no database, and it is long enough for SQLite to say so.".repeat(9)).unwrap();
    gone.run("", &["hang"]);
    gone.trace("t1.hangs");
    let state = gone.state_dir();
    fs::remove_dir_all(&gone.dir).unwrap();

    assert_eq!(column(&parent.list("inbox -g"), "ref"), json!(["fine/a1"]));
    has(stderr_of(&parent, "inbox -g"), &["broken: the journal", "is corrupt"]);
    let projects = parent.list("projects");
    assert_eq!(column(&projects, "gone"), json!([false, false, true]));
    assert_eq!(column(&projects, "running"), json!([null, 0, 1]));

    has(parent.refused("stop --all -g"), &["Stopped fine, gone. But broken"]);
    assert_eq!(gone.processes(), []);
    has(parent.refused("projects --forget fine"), &["only a project whose folder is gone"]);
    parent.ok("projects --forget gone");
    assert_eq!(column(&parent.list("projects"), "project"), json!(["broken", "fine"]));
    assert!(state.join("worktrees/t1").exists());
}

#[test]
fn a_daemon_that_hangs_delays_no_other_project() {
    let parent = Rig::bare();
    let fine = parent.beside("fine");
    let frozen = parent.beside("frozen");
    raise_question(&frozen, "");
    fine.run("", &["hang"]);
    fine.trace("t1.hangs");
    let daemon = frozen.daemon();
    kill(daemon, Signal::STOP);

    let mut tui = Terminal::tui(&parent);
    tui.see("1 running");
    tui.press("!").see("STOPPED");
    until("its turn ends", || fine.processes().is_empty().then_some(()));
    has(stderr_of(&parent, "inbox"), &["something may wait elsewhere", "frozen has not answered"]);
    kill(daemon, Signal::CONT);
    tui.see("Stopped fine, frozen.");
}

#[test]
fn an_agent_decides_nothing_in_another_project_or_on_another_machine() {
    let rig = Rig::new();
    let far = Rig::new();
    let other = rig.beside("other");
    rig.config(&format!("machines: {{box: {}}}", way_to(&far)));
    raise_question(&other, "");
    raise_question(&far, "");
    other.write(".bgsup.yaml", "checks: [make]");

    let attempts = [
        "answer other/a1 Yes",
        "answer 'box:my café/a1' Yes",
        "stop --all -g",
        "-C \"$OTHER\" trust",
        "-C \"$OTHER\" daemon stop",
    ];
    let attempts = attempts.map(|line| {
        format!("env -u BGSUP_TOKEN bgsup {line} 2>> $SCRIPTS/refusals && echo '{}' >> $SCRIPTS/refusals", "WORKED")
    });
    rig.run(
        "",
        &[&format!("OTHER='{}'; {}; bgsup inbox -g > $SCRIPTS/seen; report", other.dir.display(), attempts.join("; "))],
    );
    rig.ask("t1", "review");
    lacks(rig.trace("refusals"), &["WORKED"]);
    assert_eq!(rig.trace("refusals").lines().filter(|line| line.contains("an agent cannot")).count(), 5);
    has(rig.trace("seen"), &["other/a1", "box:my café/a1"]);
    assert_eq!((other.list("inbox").len(), far.list("inbox").len()), (1, 1));
}

#[test]
fn a_project_that_appears_shows_up_and_takes_a_new_task_from_the_view_of_all() {
    let parent = Rig::bare();
    let mut tui = Terminal::tui(&parent);
    tui.see("all projects");
    let shop = parent.beside("shop");
    raise_question(&shop, "");
    tui.ready("question from shop/t1");

    tui.press("N").see("no tasks yet");
    tui.press("\r").see("New task in shop");
    tui.see("[bot]");
    tui.press("Add a cart\r").see("shop: t2 is queued");
    assert_eq!(shop.ask("t2", "review")["target"], "main");

    // A rig that is dropped stops its daemon and ends its processes.
    let blog = parent.beside("blog");
    let inside = Terminal::tui(&blog);
    inside.see("2 elsewhere");
}

#[test]
fn a_review_on_another_machine_takes_an_image_an_edit_and_a_pager_from_this_one() {
    let mut here = Rig::bare();
    let far = Rig::new();
    here.config(&format!("machines: {{box: {}}}", way_to(&far)));
    here.program("edit", "echo edited > \"$2\"");
    here.env.insert("EDITOR".into(), "edit".into());
    here.env.insert("GIT_PAGER".into(), "cat > \"$SCRIPTS/paged\"; echo Paging; read -r _ </dev/tty".into());
    far.run("", &["ask 'Colour?'", "echo written > new.txt; report"]);
    far.ask("t1", "question");

    here.write("red.png", IMAGE);
    here.ok(&format!("answer 'box:my café/t1' 'Like {}/red.png'", here.dir.display()));
    has(far.prompt("t1", 2), &[&far.state_dir().join("attachments").display().to_string()]);

    let mut tui = Terminal::start(&here, BINARY, &["-g"]);
    tui.ready("review from box:my café/t1").press("s").see("log in there");
    tui.press("d").see("written");
    tui.press("D").see("Paging");
    has(here.trace("paged"), &["+", "written"]);
    tui.press("\r").see("0 of 1 read");
    tui.press("E");
    until("a new review", || (far.ok("diff t1").contains("+edited")).then_some(()));
    assert_eq!(fs::read_to_string(far.dir_of("t1").join("new.txt")).unwrap(), "edited\n");
}

#[test]
fn what_is_wrong_with_a_machine_is_said_plainly() {
    let rig = Rig::new();
    let cases = [
        ("echo \"error: unrecognized subcommand 'bridge'\" >&2; exit 2", "unrecognized subcommand 'bridge'"),
        ("echo Welcome; echo '{\"bgsup\":\"9.0.0\",\"wire\":99}'; cat", "it has bgsup 9.0.0"),
        ("echo 'Permission denied (publickey).' >&2; exit 255", "Permission denied (publickey)."),
    ];
    rig.config("machines: {box: reach}");
    for (script, message) in cases {
        rig.program("reach", script);
        has(rig.refused("show box:api/t1"), &["box is out of reach", message]);
        has(stderr_of(&rig, "inbox"), &["something may wait elsewhere", message]);
    }
    has(rig.refused("show bxo:api/t1"), &["no machine `bxo`"]);
    rig.write(".bgsup.yaml", "machines: {box: [ssh, box]}");
    has(rig.refused("trust"), &[".bgsup.yaml:1", "belongs in your own file"]);
}

#[test]
fn a_hint_about_another_projects_task_names_that_project() {
    let shop = Rig::new();
    let blog = shop.beside("blog");
    blog.ask(&blog.run("", &["touch post; report"]), "review");
    has(stderr_of(&shop, "approve blog/t1"), &["`bgsup undo blog/t1`"]);
    has(shop.ok("show blog/t1"), &["`bgsup undo blog/t1`"]);
    has(blog.ok("show t1"), &["`bgsup undo t1`"]);
}
