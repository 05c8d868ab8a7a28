//! Repositories as people have them, and what people do to them while tasks are under way.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use crate::support::{Rig, has, lacks, until};

fn rename(rig: &mut Rig, name: &str) {
    let new = rig.scratch(name);
    fs::rename(&rig.dir, &new).unwrap();
    rig.dir = new;
}

#[test]
fn tasks_follow_a_renamed_folder_whether_or_not_the_daemon_runs() {
    for stops in [false, true] {
        let mut rig = Rig::new();
        rig.ask(&rig.run("--check 'git status'", &["touch one; report"]), "review");
        rig.ask(&rig.run("--here", &["ask Colour?", "touch here; report"]), "question");
        rig.ask(&rig.run("", &["ask Colour?", "git status && echo $BGSUP_CHECKOUT > three; report"]), "question");
        if stops {
            rig.ok("daemon stop");
        }
        rename(&mut rig, "store");
        for task in ["t2", "t3"] {
            rig.decide(task, "question", "answer Red");
        }
        for task in ["t3", "t1", "t2"] {
            rig.decide(task, "review", "approve");
        }
        assert_eq!((rig.wait(""), rig.read("three").trim()), (0, rig.dir.to_str().unwrap()));
        assert_eq!((rig.landed("main").len(), rig.git("status --porcelain").as_str()), (2, "?? here"));
        rig.assert_no_debris();
    }
}

#[test]
fn a_rename_in_the_middle_of_a_turn_or_a_landing_needs_no_command() {
    for moment in ["*/t1 *add --all*", "*read-tree -m*", "*update-ref*refs/heads/main*", "*refs/bgsup/merged*"] {
        let mut rig = Rig::with_traps();
        rig.run("--auto-accept --check true", &["gate on; touch work; report"]);
        rig.prompt("t1", 1);
        rig.trap(1, moment, "mv \"$SCRIPTS/../my café\" $SCRIPTS/../store");
        rig.open_gate("on");
        rig.dir = rig.scratch("store");
        until("it lands", || rig.dir.join(".git/refs/bgsup/merged/t1").exists().then_some(()));
        assert_eq!((rig.wait("t1"), rig.landed("main").len(), rig.git("status --porcelain").as_str()), (0, 1, ""));
        rig.assert_no_debris();
    }
}

#[test]
fn a_copy_is_a_new_project_and_so_is_a_new_repository_at_the_old_path() {
    let mut rig = Rig::new();
    let first = rig.dir.clone();
    rig.ask(&rig.run("", &["touch work; report"]), "review");
    rig.sh("cp -a . ../copy");
    rig.dir = rig.scratch("copy");
    assert_eq!(rig.json("ls"), json!([]));

    rig.dir = first.clone();
    rename(&mut rig, "store");
    rig.ask("t1", "review");
    rig.sh("git clone -q . '../my café'");
    rig.dir = first;
    assert_eq!(rig.json("ls"), json!([]));
    rig.dir = rig.scratch("store");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.read("work"), "");
}

#[test]
fn git_gc_takes_nothing_that_a_task_needs() {
    for place in ["", "--here"] {
        let rig = Rig::new();
        let gc = || rig.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        rig.config("setup: echo generated > lock.json");
        rig.write("unsaved", "mine");
        rig.run(
            &format!("{place} --check 'test -n \"{place}\" || echo log > junk'"),
            &["echo 1 > one; ask Colour?", "echo 2 > two; report"],
        );
        rig.ask("t1", "question");
        gc();
        rig.decide("t1", "question", "answer Red");
        rig.ask("t1", "review");
        gc();
        rig.decide("t1", "review", "reject -m Again");
        rig.decide("t1", "review", "approve");
        gc();
        assert_eq!(rig.sh("bgsup diff t1 | git apply --numstat"), "1\t0\tone\n1\t0\ttwo");
    }
}

#[test]
fn a_gc_that_prunes_a_commit_before_it_is_held_costs_only_another_try() {
    for moment in ["*update-ref*/turn-1*", "*update-ref*/work*", "*update-ref*/landing*"] {
        let rig = Rig::with_traps();
        rig.trap(1, moment, "env -u GIT_INDEX_FILE $REAL_GIT gc -q --prune=now");
        assert_eq!(rig.wait(&rig.run("--auto-accept --check true", &["echo new > work; report"])), 0);
        assert!(rig.has_sprung() && rig.read("work") == "new\n");
        rig.git("fsck --connectivity-only");
    }
}

#[test]
fn a_deleted_worktree_comes_back_with_the_last_turns_work_however_that_ended() {
    for ending in ["ask Colour?", "hang"] {
        let rig = Rig::new();
        rig.config("setup: echo installed > setup.log");
        rig.run("", &[&format!("echo hours > work; rm README.md; {ending}"), "test -e setup.log && report"]);
        if ending == "hang" {
            rig.trace("t1.hangs");
            rig.kill_daemon();
            rig.ask("t1", "interrupted");
            until("the checkpoint", || rig.dir.join(".git/refs/bgsup/tasks/t1/turn-1").exists().then_some(()));
            rig.ok("daemon stop");
        }
        rig.reaches("t1", "waiting");
        let ask = rig.ask("t1", if ending == "hang" { "interrupted" } else { "question" });
        fs::remove_dir_all(rig.dir_of("t1")).unwrap();
        rig.sh("git worktree prune; git gc -q --prune=now");
        rig.ok(&format!("answer {} Go", ask["id"]));
        rig.decide("t1", "review", "approve");
        assert_eq!(rig.git("ls-tree --name-only main"), "work");
    }
}

#[test]
fn a_parents_deleted_worktree_comes_back_for_its_children() {
    for independence in ["blocking", "parallel"] {
        let rig = Rig::new();
        rig.script("t2", &["test -e parent && ask Colour?", "touch child; report"]);
        rig.run("", &[&format!("touch parent; delegate Part {independence}"), "report"]);
        rig.reaches("t1", "waiting");
        fs::remove_dir_all(rig.dir_of("t1")).unwrap();
        rig.decide("t1", "delegation", "approve");
        rig.ask("t2", "question");
        until("both rest", || rig.list("ls").iter().all(|task| task["state"] != "running").then_some(()));
        until("the parent is told", || (independence == "blocking" || rig.task("t1")["turns"] == 2).then_some(()));
        rig.reaches("t1", "blocked");
        rig.reaches("t2", "waiting");
        fs::remove_dir_all(rig.dir_of("t1")).unwrap();
        rig.decide("t2", "question", "answer Red");
        rig.decide("t1", "review", "approve");
        assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nchild\nparent");
    }
}

#[test]
fn a_task_is_running_until_its_checkpoint_is_written() {
    let rig = Rig::with_traps();
    rig.trap(1, "*update-ref*/turn-1*", "until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done");
    rig.run("", &["touch work; ask Colour?"]);
    until("the checkpoint is due", || rig.has_sprung().then_some(()));
    assert_eq!(rig.task("t1")["state"], "running");
    rig.open_gate("on");
    rig.reaches("t1", "waiting");
    assert_eq!(rig.git("ls-tree --name-only refs/bgsup/tasks/t1/turn-1"), "README.md\nwork");
}

#[test]
fn where_git_refuses_or_has_no_checkout_the_task_is_refused_with_the_way_round() {
    let mut owned = Rig::new();
    owned.ask(&owned.run("", &["ask Colour?"]), "question");
    owned.env.insert("GIT_TEST_ASSUME_DIFFERENT_OWNER".into(), "1".into());
    has(owned.refused("run Work"), &["git refuses", "safe.directory"]);
    owned.ok("cancel t1");

    for (damage, words) in [
        ("echo nonsense >> .git/config; echo '[' >> .git/config", "bad config"),
        ("echo nonsense > .git/HEAD", "git refuses"),
        ("rm -r .git; echo 'gitdir: /nowhere' > .git", "/nowhere"),
        ("git clone -q --bare . .bare; rm -r .git README.md; echo 'gitdir: ./.bare' > .git", "git worktree add"),
        ("git config core.bare true", "--here"),
    ] {
        let mut rig = Rig::new();
        rig.sh(&format!("{damage}; mkdir folder"));
        rig.dir.push("folder");
        has(rig.refused("run Work"), &[words]);
        assert_eq!(rig.json("ls"), json!([]));
        has(&rig.ask(&rig.run("--here", &["touch work; report"]), "review")["detail"], &["work  +0"]);
    }
}

#[test]
fn a_filter_that_cannot_work_in_a_second_checkout_is_an_ask_that_names_here() {
    let rig = Rig::new();
    rig.sh("touch .git/key; echo 'README.md filter=vault' > .gitattributes; git config filter.vault.required true
        for way in smudge clean; do git config filter.vault.$way 'test -e \"$(git rev-parse --git-dir)/key\" && cat'; done");
    rig.commit();
    has(&rig.decide(&rig.run("", &["report"]), "setup", "reject -m No")["detail"], &["--here", "vault"]);
    rig.ok("clean");
    rig.assert_no_debris();
}

#[test]
fn git_runs_with_the_environment_of_the_shell_that_queued_the_task() {
    let mut rig = Rig::new();
    rig.env.insert("TMPDIR".into(), rig.scratch("gone").display().to_string());
    rig.ask(&rig.run("--here", &["ask Colour?"]), "question");
    rig.env.remove("TMPDIR");
    rig.env.insert("STORE".into(), "cat".into());
    rig.sh("echo '* filter=big' > .gitattributes; git config filter.big.required true
        for way in smudge clean; do git config filter.big.$way '${STORE:?}'; done");
    rig.commit();
    assert_eq!(rig.wait(&rig.run("--auto-accept --check true", &["echo art > logo; report"])), 0);
}

#[test]
fn worktrees_have_the_checkouts_submodules_and_keep_up_with_them() {
    let mut rig = Rig::new().with_identity();
    let library = Rig::new();
    let inner = Rig::new();
    let add = |rig: &Rig, other: &Rig, path: &str| {
        rig.git(&format!("-c protocol.file.allow=always submodule add -q '{}' {path}", other.dir.display()));
        rig.commit();
    };
    add(&library, &inner, "inner");
    add(&rig, &library, "lib");
    rig.git("-c protocol.file.allow=always submodule update -q --init --recursive");
    drop(library);
    drop(inner);
    rig.ask(&rig.run("--check 'ls lib/inner/README.md; ls lib > $SCRIPTS/saw'", &["touch work; report"]), "review");
    rig.sh("cd lib; touch unpushed; git add .; git commit -qm Unpushed; cd ..; git commit -qam Bump");
    rename(&mut rig, "store");
    rig.decide("t1", "review", "approve");
    assert_eq!(
        [rig.trace("saw"), rig.git("show --name-only --format= main")],
        ["README.md\ninner\nunpushed\n", "work"]
    );
    rig.assert_no_debris();
}

#[test]
fn a_branch_gets_another_name_only_where_the_usual_one_clashes() {
    for (users, expected) in [
        ("bgsup", "bgsup-t1-task-number-1"),
        ("bgsup/t1-task-number-1", "bgsup/t1-task-number-1-2"),
        ("bgsup/t1-task-number-1/mine", "bgsup/t1-task-number-1-2"),
        ("bgsup/other", "bgsup/t1-task-number-1"),
    ] {
        let rig = Rig::new();
        rig.git(&format!("branch {users}"));
        rig.decide(&rig.run("", &["touch work; report"]), "review", "approve");
        assert_eq!(rig.task("t1")["branch"], expected);
        fs::write(rig.scratch("plan.yaml"), "steps: [{id: a, prompt: Work}]").unwrap();
        rig.ok(&format!("plan '{}'", rig.scratch("plan.yaml").display()));
        rig.decide("t2", "review", "approve");
        assert_eq!(rig.git("branch --format=%(refname:short)"), format!("{users}\nmain"));
    }
}

#[test]
fn names_and_contents_that_are_not_text_are_merged_undone_and_shown_byte_for_byte() {
    let rig = Rig::new();
    rig.write("menu", b"caf\xe9\r\n");
    rig.commit();
    rig.config("setup: touch \"$(printf 'setup\\351')\"");
    let script = r#"echo tea >> menu; printf '\0\1' > "$(printf 'new\351\nline')"; report"#;
    rig.run(r#"--check 'touch "$(printf "check\351")"'"#, &[script, "report"]);
    rig.decide("t1", "review", "reject -m Again");
    rig.ask("t1", "review");
    let applied = rig.sh("bgsup diff t1 | git apply --cached; git write-tree; git reset -q");
    rig.decide("t1", "review", "approve");
    assert_eq!(
        [rig.git("rev-parse main^{tree}"), rig.git("ls-files")],
        [&applied, "README.md\nmenu\n\"new\\351\\nline\""]
    );
}

#[test]
fn the_daemon_raises_its_limit_on_open_files() {
    let rig = Rig::new();
    rig.sh("ulimit -Sn 64; bgsup run Work");
    let lowered = Rlimit { current: Some(256), maximum: Some(256) };
    assert!(prlimit(Pid::from_raw(rig.daemon()), Resource::Nofile, lowered).unwrap().current > Some(1000));
}

/// A file system of 16 MB, mounted for as long as this lives.
struct SmallDisk(tempfile::TempDir);

impl SmallDisk {
    fn new() -> SmallDisk {
        let dir = tempfile::tempdir().unwrap();
        let mut mount = std::process::Command::new("mount");
        assert!(mount.args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(dir.path()).status().unwrap().success());
        SmallDisk(dir)
    }

    fn fill_up_to(&self, left: u64) {
        let disk = rustix::fs::statvfs(self.0.path()).unwrap();
        fs::write(self.0.path().join("filler"), vec![1; (disk.f_bavail * disk.f_frsize - left) as usize]).unwrap();
    }

    fn free(&self) {
        fs::remove_file(self.0.path().join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        std::process::Command::new("umount").arg("--lazy").arg(self.0.path()).status().unwrap();
    }
}

#[test]
#[ignore = "mounts a small disk, so it needs .ci/sealed"]
fn a_disk_that_fills_during_a_landing_is_called_full_and_the_checkout_is_whole_meanwhile() {
    for left in [0, 20_000, 300_000, 1_500_000] {
        let disk = SmallDisk::new();
        let mut rig = Rig::new();
        rig.sh(&format!("for n in $(seq 20); do echo $n > $n; done; cp -a . '{}/shop'", disk.0.path().display()));
        rig.dir = disk.0.path().join("shop");
        rig.commit();
        rig.ask(&rig.run("", &["for n in $(seq 30); do yes $n | head -c 100000 > $n; done; report"]), "review");
        disk.fill_up_to(left);
        rig.refused("approve a1");
        has(&rig.ask("t1", "setup")["summary"], &["the disk is full"]);
        assert_eq!(
            (rig.git("--no-optional-locks status --porcelain").as_str(), rig.landed("main").len()),
            ("", 0),
            "{left}"
        );
        disk.free();
        rig.decide("t1", "setup", "approve");
        assert_eq!((rig.git("status --porcelain").as_str(), rig.landed("main").len()), ("", 1));
        rig.assert_no_debris();
    }
}

#[test]
#[ignore = "mounts a small disk, so it needs .ci/sealed"]
fn a_full_state_disk_is_called_full_and_all_goes_on_when_there_is_room() {
    let disk = SmallDisk::new();
    let mut rig = Rig::new();
    rig.write("big", vec![b'x'; 3_000_000]);
    rig.commit();
    fs::copy(rig.home.join("config.yaml"), disk.0.path().join("config.yaml")).unwrap();
    rig.env.insert("BGSUP_HOME".into(), disk.0.path().display().to_string());
    rig.ok("stop --all");
    rig.run("", &["test $(wc -c < big) = 3000000 && touch work; report"]);
    disk.fill_up_to(1_000_000);
    rig.ok("resume --all");
    has(&rig.ask("t1", "setup")["summary"], &["the disk is full"]);
    rig.ok("daemon stop");
    disk.free();
    disk.fill_up_to(0);
    let said = rig.refused("inbox");
    has(&said, &["disk is full"]);
    lacks(&said, &["corrupt"]);

    disk.free();
    for kind in ["setup", "review"] {
        rig.decide("t1", kind, "approve");
    }
    assert_eq!(rig.read("work"), "");
    rig.assert_no_debris();
}
