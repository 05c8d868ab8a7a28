//! The commit that work lands as: its message and its signature.

use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks};

const PROPOSAL: &str = r"report 'commit_message: |\n  feat(cart): round the total\n\n  Cents got lost.\n\n  Refs: #12'";

fn message(rig: &Rig) -> String {
    rig.git("log -1 --format=%B main")
}

#[test]
fn the_agent_is_shown_the_style_and_its_message_is_reviewed_and_lands_with_all_trailers() {
    let rig = Rig::new().with_identity();
    rig.sh("git commit -q --allow-empty -m 'fix(tax): use the new rate'");
    rig.run("", &[&format!("touch work; {PROPOSAL}")]);
    has(rig.prompt("t1", 1), &["| fix(tax): use the new rate", "commit_message"]);
    let review = rig.decide("t1", "review", "approve");
    assert_eq!(review["commit_message"], "feat(cart): round the total\n\nCents got lost.\n\nRefs: #12");
    has(&review["detail"], &["feat(cart): round the total"]);
    assert!(message(&rig).starts_with("feat(cart): round the total\n\nCents got lost.\n\nRefs: #12\n"));
    assert_eq!(rig.git("log -1 --format=%(trailers:keyonly)"), "Refs\nBgsup-Task\nBgsup-Reviewed");
}

#[test]
fn without_a_proposal_the_subject_is_whole_words_and_the_body_is_wrapped() {
    let rig = Rig::new();
    let summary = format!("{}end. Changes are uncommitted.", "Many words ".repeat(20));
    rig.script(
        "t1",
        &[&format!(
            "touch work; printf '[COMPLETION_REPORT]\\nstatus: success\\nsummary: {summary}\\n[/COMPLETION_REPORT]'"
        )],
    );
    rig.ok("run 'Add a method peek to LRUCache in src/cachetools that returns a value without marking it as used'");
    rig.decide("t1", "review", "approve");
    let message = message(&rig);
    assert!(
        message.starts_with("Add a method peek to LRUCache in src/cachetools that returns a value\n\nMany"),
        "{message}"
    );
    assert!(message.lines().all(|line| line.len() <= 72), "{message}");
    has(&message, &["end.\n\nBgsup-Task: t1"]);
}

#[test]
fn a_turn_that_only_resolves_a_conflict_keeps_the_message_and_any_other_replaces_it() {
    let rig = Rig::new();
    let turns = [
        "echo a > README.md; report 'commit_message: First'",
        "echo b > README.md; report 'commit_message: Second'",
        "echo both > README.md; report 'commit_message: Resolve the conflict'",
    ];
    rig.run("", &turns);
    rig.decide("t1", "review", "reject -m Again");
    rig.ask("t1", "review");
    rig.write("README.md", "theirs\n");
    rig.commit();
    rig.comes_back("t1", "review", "approve");
    rig.decide("t1", "conflict", "approve");
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.landed("main"), rig.read("README.md")), (vec!["Second".into()], "both\n".into()));
}

#[test]
fn the_humans_message_stays_text_and_outlasts_later_proposals() {
    let rig = Rig::new();
    rig.run("", &[&format!("echo $BGSUP_TURN > work; {PROPOSAL}")]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("feat(cart): round the total").press("e").see("The commit message of t1");
    tui.press(", #13\r").see("is saved");
    rig.decide("t1", "review", "reject -m Again");
    has(&rig.ask("t1", "review")["commit_message"], &["Refs: #12, #13"]);

    has(rig.refused("approve a2 --commit-message ' '"), &["empty"]);
    rig.ok("approve a2 --commit-message '--amend $(touch pwned)\n\n# kept\nBgsup-Task: t9 (forged)'");
    assert!(message(&rig).starts_with("--amend $(touch pwned)\n\n# kept\n\nBgsup-Task: t1 (bot)\n"));
    lacks(rig.git("status --porcelain"), &["pwned"]);

    rig.run("--here", &["report"]);
    assert!(rig.ask("t2", "review")["commit_message"].is_null());
    has(rig.refused("approve a3 --commit-message Mine"), &["in place"]);
}

fn with_ssh_key(rig: Rig) -> Rig {
    rig.sh(
        "ssh-keygen -q -t ed25519 -N '' -f $HOME/key; echo \"test@example.com $(cat $HOME/key.pub)\" > $HOME/signers
        git config --global gpg.format ssh; git config --global user.signingKey $HOME/key
        git config --global gpg.ssh.allowedSignersFile $HOME/signers; git config --global commit.gpgSign true",
    );
    rig
}

#[test]
fn a_merge_is_signed_as_git_is_set_up_and_a_failure_to_sign_is_an_ask() {
    let rig = with_ssh_key(Rig::new().with_identity());
    rig.config("commit: {sign: false}");
    rig.decide(&rig.run("", &["touch one; report"]), "review", "approve");
    assert_eq!(rig.git("log -1 --format=%G?"), "N");

    rig.config("");
    rig.sh("mv $HOME/key $HOME/away");
    rig.comes_back(&rig.run("", &["touch two; report"]), "review", "approve");
    has(rig.ask("t2", "setup"), &["could not be signed", "key"]);
    assert_eq!(rig.landed("main").len(), 1);
    rig.sh("mv $HOME/away $HOME/key");
    rig.decide("t2", "setup", "approve");
    assert_eq!(rig.git("log -1 --format=%G?%s"), "GTask number 2");
}

#[test]
fn a_pull_request_is_signed_as_git_is_set_up_unless_that_is_turned_off() {
    let rig = with_ssh_key(Rig::new().with_remote());
    for (config, signature) in [("", "G"), ("commit: {sign: false}", "N")] {
        rig.config(config);
        let task = rig.run("", &["touch work; report"]);
        rig.decide(&task, "review", "approve --pr");
        assert_eq!(
            rig.origin(&format!("log -1 --format=%G? {}", rig.task(&task)["pull_request"]["branch"])),
            signature
        );
    }
}

#[test]
fn an_agents_message_closes_only_an_issue_that_the_human_has_named() {
    let rig = Rig::new();
    rig.script("t1", &["touch a; report 'commit_message: Fixes #12, closes acme/shop#120 and resolves: GH-7'"]);
    rig.ok("run 'See to #12'");
    let message = &rig.ask("t1", "review")["commit_message"];
    assert_eq!(message, "Fixes #12, closes issue acme/shop#120 and resolves: issue GH-7");
    rig.ok("approve t1 --commit-message 'Fixes #7'");
    assert_eq!(rig.git("log -1 --format=%s"), "Fixes #7");
}
