//! Nothing is lost: not the files that git ignores in a worktree, and not the user's own work when a task lands.

use std::fs;

use crate::support::{Rig, has, lacks, until};

fn ignoring(patterns: &str) -> Rig {
    let rig = Rig::new().with_identity();
    rig.write(".gitignore", patterns.replace(' ', "\n"));
    rig.commit();
    rig
}

/// Each kept file of a task, with its content.
fn kept(rig: &Rig, task: &str) -> String {
    rig.sh(&format!("cd '{}/kept/{task}'; grep -r . | sort", rig.state_dir().display()))
}

#[test]
fn ignored_files_that_somebody_wrote_outlive_the_worktree_and_those_that_can_be_made_again_do_not() {
    let rig = ignoring("*.csv *.log .env* node_modules logs .notes");
    rig.sh("echo '.env*' > .worktreeinclude; echo A=1 > .env; echo B=1 > .env.same");
    rig.config("setup: echo setup > setup.log\nchecks: [echo check > check.log]");
    rig.run("", &["mkdir logs node_modules .notes; for file in a.csv logs/run node_modules/lib .notes/plan; do echo agent > $file; done; touch work; report"]);
    rig.ask("t1", "review");
    fs::write(rig.dir_of("t1").join(".env"), "A=2\n").unwrap();
    rig.ok("approve t1");
    assert_eq!(kept(&rig, "t1"), ".env:A=2\n.notes/plan:agent\na.csv:agent\nlogs/run:agent");
    has(rig.ok("show t1"), &["kept/t1"]);

    rig.script("t1", &["", "echo again > a.csv; touch more; report"]);
    rig.ok("send t1 More");
    rig.decide("t1", "review", "approve");
    has(kept(&rig, "t1"), &["a.csv:agent", "a.csv.2:again"]);
}

#[test]
fn a_worktree_with_over_100_mb_of_ignored_files_stays() {
    let rig = ignoring("*.bin");
    rig.decide(&rig.run("", &["truncate -s 101M weights.bin; touch work; report"]), "review", "approve");
    has(rig.ok("clean"), &["left", "weights.bin"]);
    fs::remove_file(rig.dir_of("t1").join("weights.bin")).unwrap();
    has(rig.ok("clean"), &["removed"]);
}

#[test]
fn a_rewind_keeps_an_ignored_file_that_it_overwrites() {
    let rig = Rig::new();
    rig.run("", &["echo example > local; report", "git rm -q --cached local; echo local > .gitignore; report"]);
    rig.decide("t1", "review", "reject -m Untrack");
    rig.ask("t1", "review");
    fs::write(rig.dir_of("t1").join("local"), "mine\n").unwrap();
    rig.ok("rewind t1 --turn 1");
    assert_eq!(kept(&rig, "t1"), "local:mine");
    has(rig.ok("show t1"), &["copied to", "kept/t1: local"]);
}

#[test]
fn a_task_in_place_stores_no_large_untracked_file_and_still_sees_a_change_to_one() {
    let rig = Rig::new();
    rig.sh("mkdir sub; truncate -s 6M untouched.bin sub/touched.bin");
    rig.ask(&rig.run("--here", &["echo more >> sub/touched.bin; report"]), "review");
    let stat = rig.ok("diff t1 --stat");
    has(&stat, &["touched.bin", "1 file"]);
    let sizes = rig.git("cat-file --batch-all-objects --batch-check=%(objectsize)");
    assert!(sizes.lines().all(|size| size.len() < 5), "{sizes}");
}

#[test]
fn landing_leaves_alone_what_git_itself_would_overwrite() {
    let submodule = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m Lib
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Lib";
    for (before, work, users_deed, proof) in [
        (submodule, "git rm -qf lib; ln -s elsewhere lib", "echo mine > lib/draft", "cat lib/draft"),
        (":", "touch lib", "git init -q lib; git -C lib commit -q --allow-empty -m mine", "git -C lib log"),
        (":", "mkdir new; touch new/a", "echo mine > new; git add new; rm new", "git show :new"),
        (":", "touch new", "mkdir new; echo mine > new/a; git add new; rm -r new", "git show :new/a"),
        (
            ":",
            "echo new > README.md",
            "git update-index --skip-worktree README.md; echo mine > README.md",
            "cat README.md",
        ),
    ] {
        let rig = Rig::new().with_identity();
        rig.sh(before);
        rig.ask(&rig.run("", &[&format!("{work}; report")]), "review");
        rig.sh(users_deed);
        rig.refused("approve t1");
        rig.ask("t1", "conflict");
        has(rig.sh(proof), &["mine"]);
    }
}

#[test]
fn landing_moves_a_checkout_that_is_on_an_alias_of_the_target() {
    let rig = Rig::new();
    rig.sh("git symbolic-ref refs/heads/master refs/heads/main; git switch -q master");
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve");
    assert_eq!((rig.git("status --porcelain"), rig.read("work")), (String::new(), String::new()));
}

#[test]
fn landing_waits_until_it_knows_the_checkout_of_a_separate_git_directory() {
    let rig = Rig::new();
    rig.sh("git init -q --separate-git-dir ../store; git worktree add -q -b side ../side");
    rig.script("t1", &["touch work; report"]);
    rig.ok("-C ../side run --base main Work");
    rig.output("-C ../side wait");
    has(rig.refused("-C ../side approve t1"), &["come back"]);
    has(rig.ok("-C ../side show a2"), &["git does not record where"]);

    rig.ok("ls");
    rig.ok("-C ../side approve t1");
    assert_eq!((rig.git("status --porcelain"), rig.read("work")), (String::new(), String::new()));
}

#[test]
fn a_lock_that_an_agents_killed_git_leaves_blocks_nothing() {
    let rig = Rig::new();
    let locks = "touch \"$(git rev-parse --git-path $(git symbolic-ref HEAD).lock)\" \"$(git rev-parse --git-dir)/ORIG_HEAD.lock\"";
    rig.decide(&rig.run("", &[&format!("{locks} work; report")]), "review", "approve");
    rig.assert_no_debris();
}

#[test]
fn undo_takes_back_each_merge_that_the_target_still_has_and_no_other() {
    let rig = Rig::new().with_identity();
    rig.decide(&rig.run("", &["touch one; report", "touch two; report", "ask Why"]), "review", "approve");
    rig.ok("send t1 More");
    rig.decide("t1", "review", "approve");
    rig.ok("send t1 Explain");
    rig.ask("t1", "question");
    rig.ok("cancel t1");
    for left in ["README.md\none", "README.md"] {
        rig.ok("undo t1");
        assert_eq!(rig.git("ls-files"), left);
    }
    has(rig.refused("undo t1"), &["no longer on main"]);

    for deed in ["git reset -q --hard HEAD^", "git revert --no-edit HEAD; echo mine >> README.md; git commit -qam Mine"]
    {
        let task = rig.run("", &["echo work >> README.md; report"]);
        rig.decide(&task, "review", "approve");
        rig.sh(deed);
        has(rig.refused(&format!("undo {task}")), &["no longer on main"]);
    }
}

#[test]
fn an_agent_that_looks_at_another_project_starts_no_daemon_there() {
    let rig = Rig::new();
    let blog = rig.beside("blog");
    blog.ask(&blog.run("", &["ask Theme"]), "question");
    blog.ok("daemon stop");
    let look = format!("bgsup inbox -g > $SCRIPTS/seen; bgsup -C '{}' show t1 2>> $SCRIPTS/seen", blog.dir.display());
    rig.ask(&rig.run("", &[&format!("{look}; report")]), "review");
    has(rig.trace("seen"), &["Theme", "an agent cannot start one"]);
    assert_eq!(blog.json("daemon status")["running"], false);
}

#[test]
fn a_follow_up_keeps_the_environment_of_the_shell_that_started_it() {
    let mut rig = Rig::new();
    rig.decide(&rig.run("", &["report", "ask Which", "echo $STAGE > $SCRIPTS/stage; report"]), "review", "approve");
    rig.env.insert("STAGE".into(), "test".into());
    rig.ok("send t1 More");
    rig.env.insert("STAGE".into(), "production".into());
    rig.decide("t1", "question", "answer Red");
    let stage = until("the third turn", || Some(rig.trace("stage")).filter(|stage| !stage.is_empty()));
    has(&stage, &["test"]);
    lacks(stage, &["production"]);
}

#[test]
fn a_task_file_may_repeat_only_a_key_that_takes_a_list() {
    let rig = Rig::new();
    for key in ["Permissions: full", "Retries: 1", "Max tokens: 1k"] {
        rig.write("task.md", format!("{key}\n{key}\n\nWork"));
        has(rig.refused("run --file task.md"), &["task.md:2", "given twice"]);
    }
    rig.write("task.md", "Attach: README.md\nAttach: task.md\n\nWork");
    rig.ok("run --file task.md");
    has(rig.ok("show t1"), &["README.md", "task.md"]);
}
