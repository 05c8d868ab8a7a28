//! What the real CLIs print and save by themselves, replayed and held against the model server's own count.
//!
//! With `BGSUP_RECORD=DIR`, each log is also written there under its name, and the count beside it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{ModelRig, REPORT, add_settings, with_model};
use crate::support::model::{Model, Tokens, on};
use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig};

fn with_scripted_model() -> ModelRig {
    let ModelRig { rig, model } = with_model();
    model.script([
        on("FIRST").say("Looking.").run("cat README.md"),
        on("three").say("There are three lines."),
        on("SECOND").say(REPORT),
    ]);
    ModelRig { rig, model }
}

/// The one log under a folder of the home.
fn saved(rig: &Rig, folder: &str) -> PathBuf {
    let files = walkdir::WalkDir::new(rig.home.join(folder)).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let mut logs: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).collect();
    assert_eq!(logs.len(), 1, "{logs:?}");
    logs.remove(0)
}

#[track_caller]
fn check(rig: &Rig, model: &Model, name: &str, log: &Path) -> Value {
    let output = rig.output(&format!("replay --json '{}'", log.display()));
    let read: Value = serde_json::from_slice(&output.stdout).unwrap();
    let total = Tokens::total(&model.calls());
    let counted = [total.input, total.cached, total.output];
    let usage = ["input_tokens", "cached_tokens", "output_tokens"].map(|name| &read["usage"][name]);
    assert_eq!(
        json!([usage, read["usage"]["estimated"], read["outcome"], String::from_utf8_lossy(&output.stderr)]),
        json!([counted, false, "completed", ""]),
        "{name}"
    );

    if let Ok(dir) = std::env::var("BGSUP_RECORD") {
        fs::copy(log, Path::new(&dir).join(name)).unwrap();
        fs::write(Path::new(&dir).join(format!("{name}.count")), json!(counted).to_string()).unwrap();
    }
    read
}

#[track_caller]
fn check_saved(rig: &Rig, model: &Model, name: &str, folder: &str, shown: &[&str]) {
    let log = saved(rig, folder);
    assert_eq!(check(rig, model, name, &log)["signals"].as_array().unwrap().len(), 1);
    let mut player = Terminal::start(rig, BINARY, &["replay", log.to_str().unwrap()]);
    player.see("ended");
    player.press("\t\t\tz").see("» FIRST");
    for text in ["cat README.md", "There are three lines.", "» SECOND"].iter().chain(shown) {
        player.see(text);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude() {
    for (program, name) in [("claude", "claude"), ("oldest-claude", "claude-oldest")] {
        let ModelRig { rig, model } = with_scripted_model();
        rig.sh(&format!("{program} -p FIRST --allowedTools Bash --output-format json > ../out"));
        assert!(
            check(&rig, &model, &format!("{name}-json.json"), &rig.scratch("out"))["usage"]["cost_usd"].is_number()
        );
        // The oldest does not save what a compaction has used.
        let shown = if program == "claude" { &["was compacted"][..] } else { &[] };
        if program == "claude" {
            model.script([on("").say("<summary>So far.</summary>")]);
            rig.sh("claude -c -p /compact");
        }
        model.script([on("SECOND").say(REPORT)]);
        rig.sh(&format!("{program} -c -p SECOND"));
        check_saved(&rig, &model, &format!("{name}-saved.jsonl"), ".claude/projects", shown);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex() {
    for (program, name) in [("codex", "codex"), ("oldest-codex", "codex-oldest")] {
        let ModelRig { rig, model } = with_scripted_model();
        rig.sh(&format!("{program} exec -s danger-full-access --json FIRST > ../out"));
        check(&rig, &model, &format!("{name}-exec-tool.jsonl"), &rig.scratch("out"));
        rig.sh(&format!("{program} exec -c model_auto_compact_token_limit=1100 resume --last SECOND"));
        check_saved(&rig, &model, &format!("{name}-rollout.jsonl"), ".codex/sessions", &["was compacted"]);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode() {
    for (command, name) in [("opencode run", "opencode"), ("opencode-2 run --standalone", "opencode-2")] {
        let ModelRig { rig, model } = with_scripted_model();
        rig.sh(&format!("{command} --format json FIRST < /dev/null > ../out"));
        assert!(
            check(&rig, &model, &format!("{name}-run.jsonl"), &rig.scratch("out"))["usage"]["cost_usd"].is_number()
        );
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn gemini() {
    let ModelRig { rig, model } = with_scripted_model();
    add_settings(&rig, ".gemini/settings.json", json!({"model": {"name": "gemini-2.5-pro"}}));
    rig.sh("gemini --skip-trust --yolo -o json -p FIRST > ../out");
    check(&rig, &model, "gemini-json.json", &rig.scratch("out"));
    rig.sh("gemini --skip-trust -r latest -p SECOND");
    check_saved(&rig, &model, "gemini-saved.jsonl", ".gemini/tmp", &[]);

    let ModelRig { rig, model } = with_scripted_model();
    rig.sh("gemini --skip-trust --yolo -o stream-json -p FIRST > ../out");
    check(&rig, &model, "gemini-stream-tool.jsonl", &rig.scratch("out"));
}
