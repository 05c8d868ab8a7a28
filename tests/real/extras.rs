//! Files, images and commands, questions and proposals, and a change of level within a turn.

use std::fs;

use super::{ModelRig, REPORT, with_model};
use crate::support::model::on;
use crate::support::{IMAGE, has, lacks};

with_clis! {
    file_and_image: claude codex gemini opencode oldest_claude oldest_codex;
    question: claude codex gemini;
    proposal: claude codex gemini;
    slash_command: claude oldest_claude codex opencode;
    change_of_level: claude oldest_claude codex gemini;
    image_in_a_running_turn: claude codex;
}

/// How any PNG begins, in base64.
const PNG: &str = "iVBORw0KGgo";
const QUESTION: &str = "[CLARIFICATION_NEEDED]\nquestion: Which?\n[/CLARIFICATION_NEEDED]";

fn file_and_image(agent: &str) {
    let ModelRig { rig, model } = with_model();
    rig.write("notes.txt", "NOTED");
    rig.write("other.txt", "UNWANTED");
    rig.commit();
    let secret = rig.scratch("secret");
    let shot = rig.scratch("my shot.png");
    fs::write(&secret, "LEAKED").unwrap();
    fs::write(&shot, IMAGE).unwrap();
    let mentions = format!("@other.txt and @{} there", secret.display());
    model.script([
        on("FIRST").say(&format!("[CLARIFICATION_NEEDED]\nquestion: Use {mentions}?\n[/CLARIFICATION_NEEDED]")),
        on("SECOND").say(QUESTION),
        on("THIRD").say(REPORT),
    ]);
    rig.ok(&format!("run -a {agent} --attach '{}' 'FIRST read @notes.txt and @{}'", shot.display(), secret.display()));
    rig.decide("t1", "question", "answer SECOND");
    rig.decide("t1", "question", &format!("answer 'THIRD {}'", shot.display()));
    rig.ask("t1", "review");

    has(model.call_with("FIRST").newest, &["NOTED", PNG]);
    has(model.call_with("SECOND").newest, &[&mentions]);
    lacks(model.call_with("SECOND").newest, &["NOTED", PNG]);
    has(model.call_with("THIRD").newest, &[PNG]);
    lacks(model.call_with("THIRD").whole, &["UNWANTED", "LEAKED"]);
}

fn question(agent: &str) {
    let ModelRig { rig, model } = with_model();
    model.script([on("WHY").run("touch changed"), on("").say("It is **so**."), on("HOW").say("Like this.")]);
    rig.ok(&format!("run -a {agent} --question 'WHY is it so?'"));
    assert_eq!(rig.decide("t1", "reply", "answer HOW")["detail"], "It is **so**.");
    assert_eq!(rig.decide("t1", "reply", "approve")["detail"], "Like this.");
    assert_eq!(rig.wait("t1"), 0);
    has(model.call_with("HOW").whole, &["WHY is it so?"]);
    assert_eq!(rig.git("status --porcelain --ignored"), "");
}

fn proposal(agent: &str) {
    let ModelRig { rig, model } = with_model();
    model.script([
        on("CACHE").run("touch early"),
        on("").say("# THE PLAN\n\nAdd a file."),
        on("approved your proposal").run("touch built"),
        on("").say(REPORT),
    ]);
    rig.ok(&format!("run -a {agent} --propose --permissions full 'Add a CACHE'"));
    rig.ask("t1", "proposal");
    let conversation = rig.task("t1")["conversation"].clone();
    rig.decide("t1", "proposal", "approve");
    has(&rig.decide("t1", "review", "approve")["detail"], &["Proposal: # THE PLAN"]);
    assert_eq!(rig.task("t1")["conversation"], conversation);
    has(model.call_with("approved your proposal").whole, &["THE PLAN"]);
    assert_eq!(rig.git("ls-files"), "README.md\nbuilt");
}

fn slash_command(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let own = match agent {
        "codex" => ".codex/skills/audit/SKILL.md",
        "opencode" => ".config/opencode/commands/audit.md",
        _ => ".claude/commands/audit.md",
    };
    fs::create_dir_all(rig.home.join(own).parent().unwrap()).unwrap();
    fs::write(rig.home.join(own), "---\nname: audit\ndescription: Look closely\n---\nEXPANDED for $ARGUMENTS\n")
        .unwrap();
    fs::write(rig.scratch("secret"), "LEAKED").unwrap();
    model.script([on("EXPANDED").say(REPORT), on("ONE").say(REPORT), on("TWO").say(REPORT), on("THREE").say(REPORT)]);

    rig.ok(&format!("run -a {agent} '/audit ONE @{}'", rig.scratch("secret").display()));
    rig.ask("t1", "review");
    let whole = model.calls().pop().unwrap().whole;
    has(&whole, &["EXPANDED", "# Context"]);
    lacks(&whole, &["LEAKED"]);

    model.script([on("TWO").say(REPORT), on("THREE").say(REPORT)]);
    rig.ok(&format!("run -a {agent} '/unknown TWO'"));
    rig.ask("t2", "review");
    assert!(rig.feed(&format!("run -a {agent} -"), b"/audit THREE, or $audit").status.success());
    rig.ask("t3", "review");
    lacks(model.call_with("THREE").whole, &["EXPANDED"]);
}

/// Some CLIs have to start the turn again, which the model is told.
fn change_of_level(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let held = rig.scratch("scripts/held");
    let hold = format!("touch '{0}'; until [ -e '{0}.open' ]; do sleep 0.1; done", held.display());
    model.script([on("WORK").run(&hold), on("").run("touch second"), on("").say(REPORT)]);
    let starts_again = !agent.ends_with("claude");
    rig.ok(&format!("run -a {agent} --permissions full 'Some WORK'"));
    rig.trace("held");
    rig.ok("permit t1 ask");
    rig.open_gate("held");
    assert_eq!(rig.ask("t1", "permission")["summary"], "touch second");
    if starts_again {
        model.script([on("").run("touch second"), on("").say(REPORT)]);
    }
    rig.ok("permit t1 full");
    rig.reaches("t1", "in_review");
    assert!(rig.dir_of("t1").join("second").exists());
    assert_eq!(rig.task("t1")["turns"], if starts_again { 3 } else { 1 });
}

fn image_in_a_running_turn(agent: &str) {
    let ModelRig { rig, model } = with_model();
    fs::write(rig.scratch("shot.png"), IMAGE).unwrap();
    model.script([on("WORK").run("touch first"), on("LOOK").say(REPORT), on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} --permissions ask 'Some WORK'"));
    rig.ask("t1", "permission");
    rig.ok(&format!("send t1 'LOOK at @README.md and {}'", rig.scratch("shot.png").display()));
    rig.decide("t1", "permission", "approve");
    has(model.call_with("LOOK").newest, &["| three", PNG]);
    rig.ask("t1", "review");
    assert_eq!(rig.task("t1")["turns"], 1);
}
