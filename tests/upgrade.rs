//! What a release left on disk opens whole, and can be finished.

use std::fs;

use serde_json::json;

use crate::support::web::{Web, http};
use crate::support::{Rig, SOURCE, has, lacks};

/// Unpacks a state that `fixtures/states/freeze.sh` made, and changes the paths in it to the rig's.
fn thaw(release: &str) -> Rig {
    let mut rig = Rig::bare().without_gh();
    let top = rig.scratch("").components().as_path().display().to_string();
    rig.sh(&format!("tar -xzf '{SOURCE}/fixtures/states/{release}.tar.gz' --no-same-owner -C '{top}'"));
    rig.dir = rig.scratch("shop");
    let frozen = fs::read_dir(rig.home.join("projects")).unwrap().next().unwrap().unwrap().file_name();
    let state = rig.state_dir();
    fs::rename(rig.home.join("projects").join(&frozen), &state).unwrap();

    let moves = [
        (format!("/tmp/frozen/home/projects/{}", frozen.display()), state.display().to_string()),
        ("/tmp/frozen".into(), top),
    ];
    let journal = rusqlite::Connection::open(state.join("journal.db")).unwrap();
    for (from, to) in moves {
        journal.execute("UPDATE events SET body = replace(body, ?, ?)", [&from, &to]).unwrap();
        rig.sh(&format!(
            "sed -i 's|{from}|{to}|' .git/config .git/worktrees/*/gitdir '{}'/worktrees/*/.git",
            state.display()
        ));
    }
    rig.config("setup: echo installed > setup.log\ndelegation: {auto_approve: true}");
    fs::write(rig.scratch("scripts/checked"), "").unwrap();
    rig.script("all", &["echo $BGSUP_TASK >> $BGSUP_TASK.txt; report"]);
    rig
}

/// The file that each of these tasks adds, each after a line break.
fn files_of(tasks: &[u32]) -> String {
    tasks.iter().map(|number| format!("\nt{number}.txt")).collect()
}

fn states(rig: &Rig) -> String {
    rig.list("ls").iter().map(|task| task["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// Reads the first fifteen tasks, which every frozen state has, and then takes all tasks to their end.
fn read_and_finish(rig: &Rig) {
    assert_eq!(rig.task("t1")["merged"], rig.git("log --format=%H t1.txt"));
    for task in ["t1", "t2", "t4", "t5", "t7", "t15"] {
        has(rig.ok(&format!("diff {task}")), &[&format!("+{task}")]);
        has(rig.ok(&format!("logs {task}")), &["turn 1"]);
    }

    rig.script("t9", &["echo both > README.md; report"]);
    rig.ok("resume t8");
    rig.ok("merge t2");
    while rig.wait("") == 3 {
        for ask in rig.list("inbox") {
            assert!(ask["verdict"] != "contradicted" && ask["cause"] != "setup", "{ask:#}");
            let line = if ask["kind"] == "question" {
                format!("answer {} Red", ask["id"])
            } else {
                format!("approve {}", ask["id"])
            };
            rig.ok(&line);
        }
    }
}

fn assert_clean_keeps_cancelled_work(rig: &Rig) {
    rig.ok("clean");
    let saved = rig.git("for-each-ref --format=%(refname) refs/bgsup/saved/t4-*");
    assert_eq!(rig.git(&format!("show {saved}:t4.txt")), "t4");
}

#[test]
fn the_state_of_930445c_opens_with_a_task_in_each_state_and_all_can_be_finished() {
    let rig = thaw("930445c");
    assert_eq!(
        states(&rig),
        "done done failed cancelled waiting blocked in_review paused waiting blocked waiting done skipped waiting \
         in_review delivered waiting queued"
    );
    read_and_finish(&rig);

    let on_main = files_of(&[1, 10, 11, 12, 14, 16, 17, 18, 2, 5, 6, 7, 8, 9]);
    assert_eq!(rig.git("ls-tree --name-only main"), format!("README.md{on_main}"));
    assert_eq!(["t5.txt", "t17.txt", "README.md"].map(|file| rig.read(file)), ["t5\nt5\n", "t17\nt17\n", "both\n"]);
    assert_eq!(json!([rig.landed("main").len(), rig.git("status --porcelain")]), json!([12, "?? t15.txt"]));
    assert_clean_keeps_cancelled_work(&rig);
    rig.assert_no_debris();
}

/// From t16 on: checked again, checked for its landing, next to land, pushing, landed, moving, inspected, running, queued.
#[test]
fn the_state_of_5c3aea0_opens_with_a_task_in_each_stage_and_each_lands_once() {
    let rig = thaw("5c3aea0");
    // The others go on at once.
    let at_rest = "done done failed cancelled waiting blocked in_review paused waiting blocked waiting done skipped \
                   waiting in_review ";
    assert!(states(&rig).starts_with(at_rest), "{}", states(&rig));
    read_and_finish(&rig);

    let on_main = files_of(&[1, 10, 11, 12, 14, 16, 2, 20, 21, 22, 23, 24, 5, 6, 7, 8, 9]);
    assert_eq!(rig.git("ls-tree --name-only main"), format!("README.md{on_main}"));
    assert_eq!(rig.git("ls-tree --name-only release"), format!("NEWS\nREADME.md{}", files_of(&[1, 17, 18])));
    assert_eq!(rig.origin("diff --name-only main bgsup/t19-pushing"), "t19.txt");
    assert_eq!(["t21.txt", "t23.txt", "README.md"].map(|file| rig.read(file)), ["t21\n", "t23\nt23\n", "both\n"]);
    assert_eq!(json!([rig.landed("main").len(), rig.git("status --porcelain")]), json!([15, "?? t15.txt"]));
    assert_clean_keeps_cancelled_work(&rig);
    rig.git("branch -qD bgsup/t19-pushing");
    rig.assert_no_debris();
}

/// From t16 on: a stack, two attempts, an adopted task and one from an issue, and then the stages of 5c3aea0's state.
#[test]
fn the_state_of_0_3_0_opens_with_its_relations_its_rules_and_its_paired_phone() {
    let rig = thaw("0.3.0");
    let relations = json!([rig.task("t17")["base"], rig.task("t18")["attempts"], rig.task("t21")["issue"]]);
    assert_eq!(relations, json!(["t16", ["t18", "t19"], "https://github.com/acme/shop/issues/61"]));
    has(rig.ok("comment t16") + &rig.ok("rules"), &["An unsent comment", "A standing correction"]);
    has(rig.ask("t18", "review"), &["t19✓"]);

    let token = format!("Authorization: Bearer {}", fs::read_to_string(rig.home.join("phones-token")).unwrap());
    assert_eq!(http(Web::start(&rig, "").port, "GET /", &[&token], "").status, 200);

    rig.ok("comment t16 --delete c1");
    rig.ok("approve t18 --no-wait");
    read_and_finish(&rig);
    let on_main = files_of(&[1, 10, 11, 12, 14, 16, 17, 18, 2, 20, 21, 22, 26, 27, 28, 29, 30, 5, 6, 7, 8, 9]);
    assert_eq!(rig.git("ls-tree --name-only main"), format!("README.md\nadopted.txt{on_main}\ntests"));
    assert_eq!(rig.git("ls-tree --name-only release^{tree} t23.txt t24.txt"), "t23.txt\nt24.txt");
    assert_eq!(rig.origin("diff --name-only main bgsup/t25-pushing"), "t25.txt");
    assert_eq!(json!([rig.landed("main").len(), rig.git("status --porcelain")]), json!([20, "?? t15.txt"]));
    assert_clean_keeps_cancelled_work(&rig);
    rig.git("branch -qD bgsup/t25-pushing");
    rig.assert_no_debris();
}

#[test]
fn a_project_of_930445c_is_listed_from_elsewhere() {
    let rig = thaw("930445c");
    let projects = rig.list("-C .. projects");
    assert_eq!((projects.len(), &projects[0]["root"], &projects[0]["gone"]), (1, &json!(rig.dir), &json!(false)));
    assert_eq!(rig.list("-C .. inbox -g").len(), rig.list("inbox").len());
    assert_eq!(rig.json("-C .. show shop/t1")["state"], "done");
}

#[test]
fn the_first_releases_folder_on_macos_moves_once_nothing_in_it_is_unfinished() {
    let mut rig = Rig::new();
    let old = rig.home.join("Library/Application Support/bgsup");
    rig.env.insert("BGSUP_HOME".into(), old.display().to_string());
    fs::create_dir_all(&old).unwrap();
    fs::rename(rig.home.join("config.yaml"), old.join("config.yaml")).unwrap();
    rig.run("", &["echo one > work; report", "echo two >> work; report"]);
    rig.ask("t1", "review");
    rig.ok("daemon stop");
    rig.env.remove("BGSUP_HOME");
    rig.ok("ls");
    assert!(rig.state_dir().starts_with(&old));

    rig.decide("t1", "review", "approve --no-merge");
    rig.ok("daemon stop");
    has(rig.ok("ls"), &["t1"]);
    assert!(!old.exists() && rig.home.join(".config/bgsup/config.yaml").exists());
    assert!(rig.dir_of("t1").starts_with(rig.home.join(".local/state/bgsup")));
    lacks(rig.git("worktree list"), &["prunable"]);
    rig.ok("send t1 More");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.read("work"), "one\ntwo\n");
}
