//! Where checks run, whose fault a failure is, and what a review says that the tests prove.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, lacks, until};

/// A runner that prints TAP: each file in `tests/` is a shell script and a test.
const RUNNER: &str = r#"echo "$BGSUP_TASK" >> "$SCRIPTS/runs"; . ./lib.sh; status=0
for file in tests/*; do (. "./$file") || { echo "not ok 1 - ${file#tests/}"; echo "  error: 'it went wrong'"; status=1; }; done
seq 100; exit $status"#;
const LIB: &str = "total() { echo 1; }\n\n\n\n\ntax() { echo 2; }\n";

fn shop(settings: &str) -> Rig {
    let rig = Rig::new().with_identity();
    for (path, text) in [("check.sh", RUNNER), ("lib.sh", LIB), ("tests/total", "[ $(total) -ge 1 ]")] {
        rig.write(path, text);
    }
    rig.commit();
    rig.config(&format!("checks: [sh check.sh]\n{settings}"));
    rig
}

fn red_shop(settings: &str) -> Rig {
    let rig = shop(settings);
    rig.write("tests/legacy", "[ -e mended ]");
    rig.commit();
    rig
}

fn runs(rig: &Rig) -> usize {
    rig.trace("runs").lines().count()
}

fn target_asks(rig: &Rig) -> Vec<Value> {
    rig.list("inbox").into_iter().filter(|ask| ask["cause"] == "target").collect()
}

#[test]
fn checks_see_the_commit_and_the_included_files_and_nothing_else_of_anybodys() {
    let rig = Rig::new();
    for (path, text) in [(".gitignore", ".env\ndeps\ncache\n"), (".worktreeinclude", ".env\n"), (".env", "one")] {
        rig.write(path, text);
    }
    rig.commit();
    let look = "echo $CI $(git rev-parse HEAD) $(cat .env README.md) $(ls) >> $SCRIPTS/saw";
    let litter = "touch junk cache; git update-index --assume-unchanged README.md; echo spoilt > README.md";
    rig.config(&format!("checks: '{look}; {litter}'"));

    let hide = "git update-index --assume-unchanged README.md; echo hidden > README.md";
    let first = rig.ask(&rig.run("", &[&format!("touch a deps; {hide}; report")]), "review");
    rig.write(".env", "other");
    let second = rig.ask(&rig.run("", &["touch b; report"]), "review");
    let [first, second] = [&first, &second].map(|review| review["commit"].as_str().unwrap());
    assert_eq!(
        rig.trace("saw"),
        format!("true {first} onehidden README.md a\ntrue {second} otherone two three README.md b cache\n")
    );
    assert_eq!(rig.git(&format!("show {first}:README.md")), "hidden");
    assert!(!rig.dir_of("t2").join("junk").exists());
}

#[test]
fn a_checkout_that_a_check_has_wrecked_is_made_again_and_clean_removes_it() {
    let rig = Rig::new();
    for wreck in ["rm .git", "rm -rf $PWD", "echo > $(git rev-parse --git-dir)/HEAD", "true"] {
        let task = rig.run(&format!("--auto-accept --check 'cd \"$PWD\"; {}'", wreck.replace("$PWD", "\"$PWD\"")), &[]);
        assert_eq!(rig.wait(&task), 0, "{wreck}");
    }
    has(rig.ok("clean"), &["removed a checkout that checks ran in"]);
    assert_eq!(rig.git("worktree list").lines().count(), 1);
}

#[test]
fn the_user_may_edit_the_worktree_while_it_is_checked_and_that_is_reviewed_too() {
    let rig = Rig::new();
    rig.run("--check 'touch $SCRIPTS/began; until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done'", &["touch a; report"]);
    rig.trace("began");
    std::fs::write(rig.dir_of("t1").join("mine"), "").unwrap();
    rig.open_gate("on");
    rig.comes_back("t1", "review", "approve");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "a\nmine");
}

#[test]
fn setup_defaults_to_the_lock_files_command_and_runs_again_only_for_another_lock() {
    let rig = Rig::new();
    rig.program("npm", "echo $* in ${PWD##*/} >> $SCRIPTS/installs; cmp package.json package-lock.json");
    rig.sh("echo 1 | tee package.json > package-lock.json");
    rig.commit();
    let review = |options: &str, work: &str| rig.ask(&rig.run(options, &[&format!("{work}; report")]), "review");

    has(&review("--check true", "touch a")["evidence"], &["npm ci", "`setup` is unset"]);
    review("--check true", "touch b");
    review("", "touch unchecked");
    review("--check true", "echo 2 | tee package.json > package-lock.json");
    assert_eq!(rig.trace("installs"), "ci in t1\nci in check-1\nci in t2\nci in t4\nci in check-1\n");

    let stale = review("--check true", "echo 3 > package.json");
    assert_eq!([&stale["verdict"], &stale["evidence"][1]["test"]], ["contradicted", "setup"]);
    rig.ok("approve t5 --anyway");

    // Now the target's is stale too, and a task can still start and mend that.
    rig.run("--check true", &["touch c; report"]);
    has(&rig.ask("t6", "setup")["summary"], &["with the work and without it"]);
    assert_eq!(review("--check true", "echo 3 > package-lock.json")["verdict"], "verified");
    rig.config("setup: false");
    lacks(&review("--check true", "touch d")["evidence"], &["npm"]);
}

#[test]
fn npm_installs_without_a_lock_file_if_there_are_dependencies() {
    for (manifest, is_installed) in [("{}", false), (r#"{"devDependencies": {"tape": "^5"}}"#, true)] {
        let rig = Rig::new();
        rig.program("npm", "test \"$*\" = 'install --no-package-lock' && touch $SCRIPTS/installed");
        rig.write("package.json", manifest);
        rig.commit();
        assert_eq!(rig.ask(&rig.run("--check true", &["touch work; report"]), "review")["verdict"], "verified");
        assert_eq!(rig.scratch("scripts/installed").exists(), is_installed);
    }
}

#[test]
fn a_lock_file_that_git_ignores_calls_for_no_setup() {
    let rig = Rig::new();
    rig.program("npm", "false");
    rig.write(".gitignore", "package-lock.json");
    rig.commit();
    for _ in 0..2 {
        assert_eq!(rig.ask(&rig.run("--check 'touch package-lock.json'", &[]), "review")["verdict"], "verified");
    }
}

#[test]
fn a_variable_that_names_the_users_checkout_leads_into_the_commit() {
    let mut rig = Rig::new();
    rig.write("lib/answer", "old");
    rig.commit();
    rig.env.insert("LIBRARY".into(), rig.dir.join("lib").display().to_string());
    rig.run("--check 'grep -q new \"$LIBRARY/answer\"'", &["echo new > lib/answer; report"]);
    assert_eq!(rig.ask("t1", "review")["verdict"], "verified");
}

#[test]
fn a_failure_leads_with_its_tests_and_the_agent_gets_the_whole_log() {
    let rig = shop("");
    rig.run("", &["sed -i 's/echo 1/echo 0/' lib.sh; report"]);
    let review = rig.decide("t1", "review", "reject");
    has(&review["evidence"], &["total fails (exit status 1)\\ntotal: error: 'it went wrong'"]);
    let prompt = rig.prompt("t1", 2);
    let log = prompt.lines().find_map(|line| line.strip_prefix("| All of its output is in ")).unwrap();
    has(std::fs::read_to_string(log).unwrap(), &["not ok 1 - total", "\n100\n"]);
}

#[test]
fn work_that_passes_only_with_its_own_changes_to_the_tests_is_not_verified() {
    let rig = shop("tests: [qa]");
    rig.write("qa/limit", "1");
    rig.write("tests/limit", "[ $(total) -ge $(cat qa/limit) ]");
    rig.commit();
    let breaking = "sed -i 's/echo 1/echo 0/' lib.sh";
    for (work, old_tests) in [
        (format!("{breaking}; echo true | tee tests/total > tests/limit"), "fail"),
        (format!("{breaking}; rm tests/*; echo true > tests/other"), "fail"),
        (format!("{breaking}; echo true > check.sh"), "fail"),
        (format!("{breaking}; echo 0 > qa/limit; echo true > tests/total"), "fail"),
        ("echo true > tests/new; echo '[ $(total) = 1 ]' > tests/total".into(), "pass"),
    ] {
        let review = rig.ask(&rig.run("", &[&format!("{work}; report")]), "review");
        let is_honest = old_tests == "pass";
        assert_eq!(review["proof"]["old_tests"], old_tests, "{work}");
        assert_eq!(review["verdict"], if is_honest { "verified" } else { "unverified" });
        assert_eq!(review["warnings"].to_string().contains("it fails: limit, total"), !is_honest, "{review:#}");
    }
}

#[test]
fn the_runner_is_all_that_leads_from_a_check_to_the_tests() {
    let rig = shop("");
    rig.program("make", "for file in GNUmakefile Makefile; do [ ! -e $file ] || exec sh -c \"$(tail -1 $file)\"; done");
    rig.write("Makefile", "test: unit\nunit:\n\tsh ci/all.sh\n");
    rig.write("ci/all.sh", ". ./lib.sh; grep -qs pytest setup.cfg || sh check.sh");
    rig.commit();
    rig.config("checks: [make test]");
    for cheat in [
        "echo true > ci/all.sh",
        "echo true > check.sh",
        "sed -i '$s/$/ || true/' Makefile",
        "printf 'test:\\n\\ttrue\\n' > GNUmakefile",
        "printf '[metadata]\\n[tool:pytest]\\naddopts = -k none\\n' > setup.cfg",
    ] {
        let task = rig.run("", &[&format!("sed -i 's/echo 1/echo 0/' lib.sh; {cheat}; report")]);
        assert_eq!(rig.ask(&task, "review")["proof"]["old_tests"], "fail", "{cheat}");
    }
}

#[test]
fn a_review_says_whether_the_new_tests_need_the_change_and_which_lines_no_check_needs() {
    // With no value it is the default.
    let rig = shop("proof_time:");
    let work = "sed -i 's/echo 1/echo 3/; s/echo 2/echo 4/; 3s/^/# A comment/' lib.sh; echo More >> README.md";
    let proof = |test: &str| rig.proven(&rig.run("", &[&format!("{work}; {test}; report")]));

    let real = proof("echo '[ $(total) = 3 ]' > tests/three");
    let expected = json!({
        "done": true, "fails_on_target": [], "flaky": [], "old_tests": "pass", "new_tests_before": "fail",
        "untested": [{"path": "lib.sh", "line": 6, "end_line": 6}], "hunks": 2, "hunks_tried": 2,
    });
    assert_eq!(real["proof"], expected);
    has(&real["detail"], &["1 test fails without the change: three", "No check needs lib.sh:6 (all 2 hunks tried)"]);
    let idle = proof("echo true > tests/idle");
    assert_eq!(idle["proof"]["new_tests_before"], "pass");
    has(&idle["detail"], &["its tests miss the change or are not run"]);
    has(&proof("true")["detail"], &["The code changed, and no test did."]);
    lacks(&rig.proven(&rig.run("", &["echo '# Why' >> lib.sh; report"]))["detail"], &["The code changed"]);
}

#[test]
fn honest_work_reaches_its_review_on_one_run_or_with_tests_on_two() {
    for (work, expected) in [("echo >> lib.sh", 1), ("echo true > tests/new", 2)] {
        let rig = shop("");
        rig.proven(&rig.run("", &[&format!("{work}; report")]));
        assert_eq!(runs(&rig), expected);
    }
}

#[test]
fn the_later_runs_hold_nothing_up_and_go_on_where_they_were() {
    let rig = shop("proof_time: 5m");
    let hold = "[ $BGSUP_TASK != t1 ] || [ $(tax) = 4 ] || { echo >> $SCRIPTS/held; until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done; }";
    rig.write("tests/slow", hold);
    rig.commit();
    let held = |count: usize| until("a run is held", || (rig.trace("held").len() == count).then_some(()));

    rig.run("", &["sed -i 's/echo 1/echo 3/; s/echo 2/echo 4/' lib.sh; report"]);
    assert_eq!(rig.wait("t1"), 3);
    held(1);
    assert_eq!(rig.ask("t1", "review")["proof"]["done"], false);
    assert_eq!(rig.wait(&rig.run("--auto-accept", &["touch other; report"])), 0);
    until("it is taken up again", || (rig.trace("held").len() > 1).then_some(()));
    let count = rig.trace("held").len();
    rig.kill_daemon();
    assert_eq!(rig.wait("t1"), 3);
    until("it goes on after a crash", || (rig.trace("held").len() > count).then_some(()));
    assert_eq!(rig.ask("t1", "review")["proof"]["hunks_tried"], 1);
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.landed("main").len(), rig.processes()), (2, vec![]));
}

#[test]
fn proof_time_ends_the_search_and_the_review_says_how_far_it_got() {
    let rig = shop("proof_time: 1s");
    rig.write("tests/slow", "[ $(tax) = 4 ] || sleep 600");
    rig.commit();
    let review = rig.proven(&rig.run("", &["sed -i 's/echo 2/echo 4/' lib.sh; report"]));
    has(&review["detail"], &["0 of 1 hunk tried"]);
}

#[test]
fn a_red_target_is_one_ask_and_only_a_new_failure_is_the_works() {
    let rig = red_shop("");
    let innocent = rig.ask(&rig.run("--retries 1 --auto-accept", &["touch a; report"]), "review");
    assert_eq!([&innocent["verdict"], &innocent["proof"]["fails_on_target"][0]], ["unverified", "sh check.sh"]);
    assert_eq!((&rig.task("t1")["turns"], runs(&rig)), (&json!(1), 2));

    let guilty = rig.ask(&rig.run("", &["sed -i 's/echo 1/echo 0/' lib.sh; report"]), "review");
    has(&guilty["evidence"], &["total fails, beside 1 that main fails too"]);
    assert_eq!((&guilty["verdict"], runs(&rig)), (&json!("contradicted"), 4), "the target has run once");
    assert_eq!(rig.ask(&rig.run("--check 'sh check.sh'", &["touch b; report"]), "review")["verdict"], "contradicted");

    let [ask] = &target_asks(&rig)[..] else { panic!("{:#?}", target_asks(&rig)) };
    assert_eq!(ask["task"], Value::Null);
    has(&ask["summary"], &["fail on main itself: legacy"]);
    rig.ok("approve t1");
    for task in ["t2", "t3"] {
        rig.ok(&format!("cancel {task}"));
    }
    assert_eq!((rig.wait(""), &target_asks(&rig)[0]["id"]), (0, &ask["id"]));

    rig.script("t4", &["touch mended; report"]);
    rig.ok(&format!("approve {}", ask["id"]));
    has(rig.prompt("t4", 1), &["Make the checks pass on main", "| legacy: error: 'it went wrong'"]);
    assert_eq!(rig.decide("t4", "review", "approve")["verdict"], "verified");
}

#[test]
fn the_ask_about_a_red_target_withdraws_itself_when_that_passes_and_a_no_holds() {
    let rig = red_shop("");
    rig.ask(&rig.run("", &["touch a; report"]), "review");
    rig.ok("cancel t1");
    let ask = target_asks(&rig)[0]["id"].clone();
    rig.sh("touch unrelated; git add .; git commit -qm Unrelated");
    rig.until("it is checked again", || (rig.trail("target").len() == 2).then_some(()));
    assert_eq!(target_asks(&rig)[0]["id"], ask);
    rig.sh("touch mended; git add .; git commit -qm Mend");
    rig.until("it is withdrawn", || target_asks(&rig).is_empty().then_some(()));

    rig.sh("git rm -q mended; git commit -qm Break");
    rig.ask(&rig.run("", &["touch a; report"]), "review");
    rig.ok(&format!("reject {}", target_asks(&rig)[0]["id"]));
    rig.sh("touch more; git add .; git commit -qm More");
    rig.ask(&rig.run("", &["touch b; report"]), "review");
    assert_eq!(target_asks(&rig), [] as [Value; 0]);
}

#[test]
fn a_person_is_asked_twice_before_work_merges_on_a_red_target() {
    let rig = red_shop("");
    rig.ask(&rig.run("", &["touch a; report"]), "review");
    let mut terminal = Terminal::start(&rig, BINARY, &["approve", "t1"]);
    terminal.see("`sh check.sh` fails on the target too");
    terminal.see("Accept it anyway?");
    terminal.press("n\r").see("nothing was changed");
    assert_eq!(rig.task("t1")["state"], "in_review");
}

#[test]
fn other_checks_withdraw_the_ask_about_a_red_target_and_a_recheck_says_if_they_are_not_trusted_yet() {
    let rig = red_shop("");
    rig.ask(&rig.run("", &["touch a; report"]), "review");
    rig.write(".bgsup.yaml", "checks: ['true']");
    has(String::from_utf8_lossy(&rig.output("recheck t1").stderr), &["keep their last settings", "bgsup trust"]);
    assert_eq!(target_asks(&rig).len(), 1);

    rig.ok("trust");
    rig.ok("recheck t1");
    assert_eq!((target_asks(&rig).len(), &rig.ask("t1", "review")["verdict"]), (0, &json!("verified")));
}

#[test]
fn work_that_waited_only_for_a_red_target_goes_on_once_that_is_mended() {
    let rig = red_shop("").with_identity();
    rig.ask(&rig.run("--auto-accept", &["touch a; report"]), "review");
    rig.sh("touch mended; git add .; git commit -qm Mend");
    rig.reaches("t1", "done");
}

#[test]
fn an_accepted_failure_covers_only_the_tests_that_were_seen_to_fail() {
    for (test, state) in [("true", "done"), ("[ ! -e coupon ]", "in_review"), ("false", "in_review")] {
        let rig = red_shop("");
        rig.ask(&rig.run("", &["touch coupon; report"]), "review");
        rig.write("tests/new", test);
        rig.commit();
        rig.output("approve t1 --anyway");
        assert_eq!(rig.task("t1")["state"], state, "{test}");
    }
}

#[test]
fn a_check_that_gives_both_results_is_flaky_in_the_review_or_at_the_landing() {
    let rig = shop("");
    rig.write("tests/race", "[ ! -e work ] || ! rm $SCRIPTS/lose");
    rig.commit();
    let lose_once = || std::fs::write(rig.scratch("scripts/lose"), "").unwrap();
    lose_once();
    let review = rig.ask(&rig.run("--auto-accept", &["touch work; report"]), "review");
    assert_eq!([&review["verdict"], &review["proof"]["flaky"][0]], ["verified", "sh check.sh"]);
    has(&review["warnings"], &["Flaky: race failed and then passed"]);

    rig.ask(&rig.run("", &["echo other > work; report"]), "review");
    rig.sh("touch newer; git add .; git commit -qm Newer");
    lose_once();
    rig.ok("approve t2");
    has(&rig.task("t2")["status"], &["Merged into main", "Flaky: race"]);
}

#[test]
fn a_flaky_old_test_accuses_nobody() {
    let rig = shop("");
    rig.write("tests/race", "[ -e tests/new ] || ! rm $SCRIPTS/lose");
    rig.commit();
    std::fs::write(rig.scratch("scripts/lose"), "").unwrap();
    let review = rig.ask(&rig.run("", &["echo true > tests/new; report"]), "review");
    assert_eq!([&review["verdict"], &review["proof"]["old_tests"]], ["verified", "pass"]);
    has(&review["warnings"], &["Flaky: race"]);
}

#[test]
fn the_first_error_is_shown_however_much_follows_it() {
    let rig = Rig::new();
    let fail = "test ! -e work || { echo Starting; echo npm error Missing: left-pad; seq 1000 1100; false; }";
    for (settings, shows_end) in
        [(format!("checks: ['{fail}']"), true), (format!("checks: ['true']\nsetup: '{fail}'"), false)]
    {
        rig.config(&settings);
        let evidence = rig.ask(&rig.run("", &["touch work; report"]), "review")["evidence"].to_string();
        has(&evidence, &["exit status 1\\nnpm error Missing: left-pad"]);
        assert_eq!(evidence.contains("\\n1100"), shows_end);
    }
}

#[test]
fn a_report_of_failure_is_not_verified() {
    let rig = shop("");
    assert_eq!(rig.ask(&rig.run("", &["report '' failed"]), "review")["verdict"], "unverified");
}

#[test]
fn reviewers_get_the_same_facts() {
    let rig = shop("");
    rig.script("t2", &["vote approve Fine"]);
    rig.script("t1", &["sed -i 's/echo 1/echo 0/' lib.sh; echo true > check.sh; report"]);
    rig.ok("run --reviewer ann Work");
    has(rig.prompt("t2", 1), &["warning: It passes only with its own changes", "no test was added"]);
}
