//! Nothing is published unseen: secrets, the user's ignored files, changes to what runs, and the checks' output.

use serde_json::{Value, json};

use crate::support::{Rig, github, has, lacks, until};

/// Made here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("{}p_{}", "gh", "Q7r2M9t4b".repeat(4))
}

fn warnings(rig: &Rig, options: &str, script: &str) -> Value {
    rig.ask(&rig.run(options, &[script]), "review")["warnings"].clone()
}

#[test]
fn a_secret_in_an_added_line_is_a_warning_that_does_not_repeat_it() {
    let mut rig = Rig::new();
    rig.env.extend([("SHOP_KEY".into(), "made-up-41".into()), ("SHAPED".into(), token())]);
    rig.write("fixture", "key = made-up-in-the-repository\n");
    rig.write(".gitattributes", "hidden -diff\n");
    rig.commit();
    rig.env.insert("OLD_TOKEN".into(), "made-up-in-the-repository".into());
    for (script, expected) in [
        ("echo \"key = $SHOP_KEY\" >> README.md", json!(["README.md:4 holds the value of SHOP_KEY"])),
        ("echo $SHAPED > hidden", json!(["hidden:1 holds a GitHub token"])),
        ("echo $SHAPED | iconv -t UTF-16LE > wide", json!(["wide:1 holds a GitHub token"])),
        ("echo $OLD_TOKEN > again; git mv fixture moved", json!([])),
    ] {
        assert_eq!(warnings(&rig, "", &format!("{script}; report")), expected, "{script}");
    }
}

#[test]
fn a_secret_in_the_words_is_a_warning_and_is_masked_on_the_forge() {
    let rig = Rig::new().with_remote();
    github::disguise_origin(&rig);
    rig.program(
        "gh",
        "[ \"$2\" = create ] && { echo \"$@\" | cat - /dev/fd/3 > $SCRIPTS/sent; echo https://x.test/pull/7; } 3<&0",
    );
    rig.config("land: pull_request");
    rig.script("t1", &[&format!("touch work; report 'commit_message: Use {}'", token())]);
    rig.ok(&format!("run --auto-accept --check 'true {0}' '{0} is the key'", token()));
    let review = rig.decide("t1", "review", "approve --anyway");
    assert_eq!(review["warnings"], json!(["The commit message holds a GitHub token, which will be masked"]));

    let published = rig.trace("sent") + &rig.origin("log --all --decorate");
    has(&published, &["--title", "Use [secret]", "true [secret]", "t1-secret-is-the-key"]);
    lacks(published.to_lowercase(), &["q7r2m9t4b"]);
}

#[test]
fn a_secret_is_masked_even_if_the_shell_that_accepts_the_work_lacks_it() {
    let mut rig = Rig::new();
    rig.env.insert("SHOP_KEY".into(), "made-up-41".into());
    rig.ask(&rig.run("", &["touch work; report \"commit_message: Use $SHOP_KEY\""]), "review");
    rig.ok("daemon stop");
    rig.env.remove("SHOP_KEY");
    rig.ok("approve t1 --anyway");
    assert_eq!(rig.landed("main"), ["Use [secret]"]);
}

#[test]
fn only_the_users_own_deliverable_excuses_a_file_that_is_named_like_a_secret() {
    let rig = Rig::new();
    let script = "mkdir app; echo A=1 > app/.env; report 'deliverables: app/.env'";
    for (options, is_warned) in [("", true), ("--deliverable app", true), ("--deliverable app/.env", false)] {
        let expected = if is_warned { json!(["app/.env is named like a secret"]) } else { json!([]) };
        assert_eq!(warnings(&rig, options, script), expected, "{options}");
    }
}

#[test]
fn a_copy_of_an_ignored_file_stays_out_of_the_work_whatever_the_agent_does() {
    let rig = Rig::new().with_identity();
    rig.sh("printf 'local.*\\nnode_modules\\n' > .gitignore; echo local.a > .worktreeinclude; git add .; git commit -qm Ignore");
    rig.sh("echo made-up-a > local.a; echo made-up-b > local.b; mkdir node_modules; touch node_modules/lib");
    rig.config("setup: 'cp \"$BGSUP_CHECKOUT/local.b\" local.renamed; cp -r \"$BGSUP_CHECKOUT/node_modules\" .'");
    for (deed, withheld) in [
        ("git add -f local.a local.renamed; git commit -qm Mine", "local.a, local.renamed"),
        ("mv local.a moved; echo more >> moved", "moved"),
        ("mv local.a edited; sed -i s/made/new/ edited", "edited"),
        ("cp local.renamed README.md", "README.md"),
        ("echo dist > .gitignore", "local.a, local.renamed, node_modules/lib"),
    ] {
        let task = rig.run("", &[&format!("{deed}; echo $BGSUP_TASK > work; report 'deliverables: work'")]);
        let review = rig.decide(&task, "review", "approve --anyway");
        has(&review["warnings"], &[&format!("left out of it: {withheld}\"")]);
        assert_eq!(rig.read("work").trim(), task);
    }
    lacks(rig.git("log -p main"), &["made-up", "node_modules/lib"]);
    has(rig.sh(&format!("cat '{}'/kept/t2/moved", rig.state_dir().display())), &["more"]);
}

#[test]
fn a_value_from_a_copied_file_is_a_secret_too() {
    let rig = Rig::new();
    rig.sh("echo .env > .gitignore; cp .gitignore .worktreeinclude; echo PAY_SECRET=made-up-41 > .env");
    rig.commit();
    let found = warnings(&rig, "", ". ./.env; echo \"secret = $PAY_SECRET\" > pay.py; report");
    assert_eq!(found, json!(["pay.py:1 holds the value of PAY_SECRET"]));
}

#[test]
fn a_change_to_what_runs_or_is_protected_is_a_warning() {
    let rig = Rig::new();
    rig.config("protect: [db/**, '!db/notes.md']");
    rig.git("config core.hooksPath tools/git");
    for (path, what) in [
        (".github/workflows/ci.yml", Some("CI")),
        ("tools/git/post-merge", Some("the git hooks")),
        ("web/.Claude/settings.json", Some("agents' settings")),
        (".bgsup.yaml", Some("bgsup's settings")),
        ("db/001.sql", Some("what you protect")),
        ("db/notes.md", None),
        (".github/README.md", None),
    ] {
        let expected: Vec<_> = what.iter().map(|what| format!("The work changes {what}: {path}")).collect();
        assert_eq!(warnings(&rig, "", &format!("mkdir -p $(dirname {path}); touch {path}; report")), json!(expected));
    }
}

#[test]
fn owns_has_exceptions_and_one_that_yaml_would_drop_is_refused() {
    let rig = Rig::new();
    for owns in ["['**', '!tests/**']", "'!tests'"] {
        rig.config(&format!("agents:\n  bot: {{SCRIPTED, owns: {owns}}}"));
        for (path, verdict) in [("src/a", "unverified"), ("tests/a", "contradicted")] {
            let task = rig.run("", &[&format!("mkdir src tests; touch {path}; report")]);
            assert_eq!(rig.ask(&task, "review")["verdict"], verdict, "{owns} {path}");
            has(rig.prompt(&task, 1), &["must leave alone"]);
        }
    }
    rig.config("protect:\n  - src/**\n  - !src/docs/**");
    has(rig.refused("run Work"), &["in quotes"]);
}

#[test]
fn trusted_settings_that_have_gone_or_been_emptied_need_trust_again() {
    let rig = Rig::new();
    for deed in ["rm .bgsup.yaml", "echo '# nothing' > .bgsup.yaml"] {
        rig.write(".bgsup.yaml", "checks: ['false']");
        rig.ok("trust");
        rig.sh(deed);
        has(rig.refused("run Work"), &["gone or empty", "bgsup trust"]);
        rig.ok("trust");
        assert_eq!(rig.ask(&rig.run("", &[]), "review")["verdict"], "unverified");
    }
}

#[test]
fn notify_and_a_shared_folder_get_a_checks_result_and_not_its_output() {
    let rig = Rig::new();
    rig.program("tell-me", "cat >> \"$SCRIPTS/told\"");
    rig.program("leak", "echo printed-$((40 + 2)); exit 1");
    rig.config("notify: tell-me\nagents:\n  guest: {harness: outside}");
    rig.run("-a guest --check leak", &[]);
    let folder = rig.scratch("shared");
    let sync = |file: &str, text: &str| {
        std::fs::create_dir_all(folder.join("outbox/guest")).unwrap();
        std::fs::write(folder.join("outbox/guest").join(file), text).unwrap();
        rig.ok("sync ../shared");
    };
    sync("t1-done.md", "[COMPLETION_REPORT]\nstatus: success\n[/COMPLETION_REPORT]");
    has(rig.decide("t1", "review", "reject"), &["printed-42"]);
    sync("t1-claim.md", "claim");
    for place in ["inbox", "papertrail"] {
        has(rig.sh(&format!("grep -r leak ../shared/{place}")), &["check leak: exit status 1"]);
    }
    assert_eq!(rig.sh("grep -r printed-42 ../shared || true"), "");

    rig.config("notify: tell-me\nsetup: leak");
    has(rig.ask(&rig.run("", &[]), "setup"), &["printed-42"]);
    let told = until("both are told", || Some(rig.trace("told")).filter(|told| told.lines().count() == 2));
    has(&told, &["exit status 1"]);
    lacks(told, &["printed-42"]);
}
