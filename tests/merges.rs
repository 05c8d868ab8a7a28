//! Merges and clean-ups in awkward repositories, where work could be lost or the wrong thing merged.

use crate::support::{Rig, has, lacks, until};

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.com commit -qm Inner";

#[test]
fn work_in_a_submodule_or_a_nested_repository_contradicts_and_is_never_removed() {
    let rig = Rig::new();
    let library = Rig::new();
    let local = "-c protocol.file.allow=always submodule";
    rig.git(&format!("{local} add -q '{}' lib", library.dir.display()));
    rig.commit();
    let update = format!("git {local} update -q --init");
    for (script, file) in [
        (format!("{update}; echo fix > lib/README.md"), "lib/README.md"),
        ("echo fix > lib/new.c".into(), "lib/new.c"),
        (format!("git init -q app; (cd app; echo fix > main.c; git add .; {COMMIT})"), "app/main.c"),
    ] {
        let task = rig.run("--auto-accept --check true", &[&format!("{script}; report 'deliverables: {file}'")]);
        let review = rig.decide(&task, "review", "approve --anyway");
        assert_eq!(review["verdict"], "contradicted", "{file}");
        has(rig.ok("clean"), &[&format!("{task}: its worktree was left")]);
        assert_eq!(std::fs::read_to_string(rig.dir_of(&task).join(file)).unwrap(), "fix\n");
    }
    let task = rig.run("--auto-accept --check true", &[&format!("{update}; touch plain; report")]);
    assert_eq!((rig.wait(&task), rig.read("plain").as_str(), rig.dir_of(&task).exists()), (0, "", false));
}

#[test]
fn a_child_merges_into_its_parents_work_even_if_the_parent_switched_branch() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}\nsetup: echo installed > setup.log");
    rig.script("t2", &["echo child > child.txt; report"]);
    rig.run("", &["git switch -qc feature; delegate Part parallel", "report"]);
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nchild.txt");
}

#[test]
fn commits_added_to_a_kept_branch_are_reviewed_and_not_dropped() {
    let rig = Rig::new();
    rig.run("", &["touch theirs; report"]);
    rig.decide("t1", "review", "approve --no-merge");
    rig.ok("clean");
    rig.git("switch -q bgsup/t1-task-number-1");
    rig.write("mine", "");
    rig.commit();
    rig.git("switch -q main");
    has(rig.refused("merge t1"), &["nothing was merged"]);
    has(&rig.decide("t1", "review", "approve")["detail"], &["mine", "theirs"]);
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nmine\ntheirs");
}

#[test]
fn with_its_own_branch_gone_work_is_merged_only_when_asked_and_into_the_current_one() {
    let rig = Rig::new();
    rig.git("switch -qc feature");
    rig.ask(&rig.run("", &["touch work; report"]), "review");
    rig.git("switch -q --detach");
    rig.git("branch -D feature");
    rig.decide("t1", "review", "approve");
    has(rig.refused("merge t1"), &["no branch to go back to"]);
    rig.git("switch -q main");
    rig.git("config branch.main.mergeOptions --squash");
    rig.ok("merge t1");
    assert_eq!([rig.git("ls-tree --name-only main"), rig.git("status --porcelain")], ["README.md\nwork", ""]);
}

#[test]
fn every_ignored_deliverable_is_kept_however_many_files_there_are() {
    let rig = Rig::new();
    rig.write(".gitignore", "*.pdf\n");
    rig.commit();
    rig.run(
        "",
        &["mkdir docs; cd docs; touch $(seq -f a%g.md 210) $(seq -f z%g.pdf 300); report 'deliverables: docs'"],
    );
    rig.decide("t1", "review", "approve");
    assert!(rig.dir_of("t1").exists());
    let saved = rig.ok("clean");
    assert_eq!(rig.git(&format!("ls-tree {}:docs", saved.rsplit(' ').next().unwrap())).lines().count(), 510);
}

#[test]
fn what_setup_the_checks_and_included_files_add_is_not_the_agents_work() {
    let rig = Rig::new();
    for (path, text) in [(".gitignore", ".env\n"), (".worktreeinclude", ".env\n"), (".env", "KEY")] {
        rig.write(path, text);
    }
    rig.config("setup: echo setup >> README.md");
    let options = "--auto-accept --retries 1 --check 'echo log | tee test.log > generated; test -e mended'";
    rig.run(
        options,
        &["test -e .env && report", "test ! -e test.log && touch mended && echo log > generated && report"],
    );
    assert_eq!((rig.wait("t1"), rig.git("show --name-only --format= main").as_str()), (0, "generated\nmended"));
    has(&rig.task("t1")["status"], &["The worktree stays", "not merged: README.md."]);
    rig.run("--permissions read-only --check 'touch made-by-check'", &["report"]);
    rig.decide("t2", "review", "reject -m Again");
    assert_eq!(rig.ask("t2", "review")["verdict"], "verified");
}

#[test]
fn what_an_interrupted_check_left_is_neither_checked_again_nor_merged() {
    for kills in [false, true] {
        let rig = Rig::new();
        let spoil = "echo MUTANT | tee junk > README.md; touch $SCRIPTS/checking; sleep 600";
        let check = format!("test -e $SCRIPTS/checking || {{ {spoil}; }}; ! grep -r MUTANT .");
        rig.run(&format!("--auto-accept --check '{check}'"), &["touch work; report"]);
        rig.trace("checking");
        if kills {
            rig.kill_daemon();
        } else {
            rig.ok("stop t1");
            rig.ok("resume t1");
        }
        assert_eq!((rig.wait("t1"), rig.git("show --name-only --format= main").as_str()), (0, "work"));
    }
}

#[test]
fn children_leave_their_deliverables_and_not_their_checks_and_setup_stays_in_force() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}\nsetup: echo local | tee lock >> README.md\nchecks: grep local README.md > $BGSUP_TASK.log");
    rig.script("t2", &["touch blocking; report"]);
    rig.script("t3", &["touch parallel; report 'deliverables: lock'"]);
    rig.run("--auto-accept", &["delegate First blocking", "delegate Second parallel", "report"]);
    assert_eq!((rig.wait("t1"), rig.git("show --name-only --format= main").as_str()), (0, "blocking\nlock\nparallel"));
}

#[test]
fn resolving_a_conflict_keeps_a_committed_file_that_setup_also_makes() {
    let rig = Rig::new();
    rig.config("setup: echo v1 > deps.lock");
    rig.ask(&rig.run("", &["echo theirs > README.md; report"]), "review");
    for (path, text) in [("README.md", "mine\n"), ("deps.lock", "v1\n")] {
        rig.write(path, text);
    }
    rig.commit();
    rig.comes_back("t1", "review", "approve");
    for kind in ["conflict", "review"] {
        rig.decide("t1", kind, "approve");
    }
    assert_eq!([rig.read("README.md"), rig.read("deps.lock")], ["theirs\n", "v1\n"]);
}

#[test]
fn in_place_changes_are_seen_above_a_subfolder_and_in_an_ignored_one() {
    let mut rig = Rig::new();
    rig.write(".gitignore", "scratch\n");
    let top = rig.dir.clone();
    for (folder, file) in [("pkg", "../README.md"), ("scratch", "notes")] {
        rig.dir = top.join(folder);
        rig.write("before", "");
        let task = rig.run("--here --permissions read-only", &[&format!("echo changed | tee own > {file}; report")]);
        let review = rig.ask(&task, "review");
        assert_eq!(review["evidence"][0]["detail"], format!("changed {file}, own"));
    }
}

#[test]
fn a_follow_up_in_place_is_measured_from_its_own_start() {
    let rig = Rig::new();
    rig.run("--here", &["touch first; report", "touch second; report"]);
    rig.decide("t1", "review", "approve");
    rig.write("mine", "");
    rig.ok("send t1 More");
    let detail = &rig.ask("t1", "review")["detail"];
    has(detail, &["second"]);
    lacks(detail, &["first", "mine"]);
}

#[test]
fn a_woken_turn_that_changes_the_work_withdraws_its_review() {
    for place in ["", "--here"] {
        let rig = Rig::new();
        rig.run(&format!("{place} --check 'grep good work'"), &["echo good > work; report", "echo bad > work"]);
        assert_eq!(rig.ask("t1", "review")["verdict"], "verified");
        rig.ok("note t1 Look --wake");
        until("it is withdrawn", || rig.task("a1")["closed"].as_str().map(drop));
        assert_eq!(rig.ask("t1", "review")["verdict"], "contradicted");
    }
}

#[test]
fn a_sparse_checkout_takes_files_outside_its_cone() {
    let rig = Rig::new();
    rig.write("kept/file", "");
    rig.write("hidden/file", "");
    rig.commit();
    rig.git("sparse-checkout set kept");
    rig.decide(&rig.run("", &["mkdir new; touch new/file; report"]), "review", "approve");
    assert_eq!(rig.git("ls-tree -r --name-only main"), "README.md\nhidden/file\nkept/file\nnew/file");
}

#[test]
fn settings_in_a_linked_worktree_are_never_dropped_silently() {
    let mut rig = Rig::new();
    let bare = rig.scratch("bare.git");
    let linked = rig.scratch("linked");
    rig.git(&format!("clone -q --bare . '{}'", bare.display()));
    rig.git(&format!("-C '{}' worktree add -q '{}' main", bare.display(), linked.display()));
    rig.dir = linked;
    rig.write(".bgsup.yaml", "checks: ['false']");
    rig.script("t1", &["touch work; report"]);
    has(
        String::from_utf8_lossy(&rig.output("run Work").stderr),
        &["linked/.bgsup.yaml is not used", "bare.git/.bgsup.yaml"],
    );
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.read("work"), "");
}
