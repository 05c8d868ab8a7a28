//! `run --adopt` on conversations that the real CLIs have saved.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::{ModelRig, REPORT, with_model};
use crate::support::model::on;
use crate::support::{Rig, has, lacks};

/// The human talks to the CLI in their own checkout, and leaves changes there.
fn begin(cli: &str) -> ModelRig {
    let ModelRig { rig, model } = with_model();
    model.script([on("ROUND").say("I would use BANKERS rounding.")]);
    rig.sh(&match cli {
        "gemini" => "GEMINI_CLI_TRUST_WORKSPACE=true gemini -m gemini-2.5-pro -p 'ROUND the total' < /dev/null".into(),
        codex if codex.ends_with("codex") => format!("{} exec 'ROUND the total' < /dev/null", codex.replace('_', "-")),
        claude => format!("{} -p 'ROUND the total' < /dev/null", claude.replace('_', "-")),
    });
    rig.sh("echo edited >> README.md; echo staged > staged.txt; git add staged.txt; echo new > new.txt");
    ModelRig { rig, model }
}

fn saved_files(rig: &Rig) -> BTreeMap<PathBuf, Vec<u8>> {
    let walks = [".claude/projects", ".codex/sessions", ".gemini/tmp"]
        .map(|folder| walkdir::WalkDir::new(rig.home.join(folder)));
    let logs =
        walks.into_iter().flatten().flatten().filter(|file| file.path().extension().is_some_and(|end| end == "jsonl"));
    logs.map(|file| (file.path().into(), fs::read(file.path()).unwrap())).collect()
}

/// Gives the newest part of the first prompt.
fn goes_on(ModelRig { rig, model }: &ModelRig, options: &str) -> String {
    let (status, saved) = (rig.git("status --porcelain"), saved_files(rig));
    model.script([
        on("FINISH").run("cat new.txt > done.txt"),
        on("").say(REPORT),
        on("AGAIN").run("touch again.txt"),
        on("").say(REPORT),
    ]);
    rig.ok(&format!("run --permissions full {options} --adopt 'FINISH it'"));
    rig.decide("t1", "review", "reject -m AGAIN");
    rig.ask("t1", "review");

    assert_eq!(rig.task("t1")["title"], "ROUND the total");
    let changed = rig.json("diff t1 --stat");
    let paths: Vec<_> = changed["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["README.md", "again.txt", "done.txt", "new.txt", "staged.txt"]);
    has(model.call_with("AGAIN").whole, &["ROUND the total", "BANKERS", "change nothing there", "[STOP_WORK]"]);
    assert_eq!(rig.git("status --porcelain"), status);
    let now = saved_files(rig);
    assert!(!saved.is_empty() && saved.iter().all(|(path, content)| now.get(path) == Some(content)));
    model.call_with("FINISH").newest
}

fn in_the_same_cli(cli: &str) {
    let options = if cli.starts_with("oldest") { format!("-a {cli}") } else { String::new() };
    let model_rig = begin(cli);
    let prompt = goes_on(&model_rig, &options);
    assert_eq!(model_rig.rig.task("t1")["agent"], cli);
    assert_eq!(prompt.contains("» ROUND the total"), !cli.ends_with("claude"), "only claude forks: {prompt}");
}

fn in_another(cli: &str) {
    let prompt = goes_on(&begin(cli), if cli == "codex" { "-a claude" } else { "-a codex" });
    has(prompt, &["» ROUND the total", "I would use BANKERS rounding."]);
}

fn by_its_id_and_never_bgsups_own(cli: &str) {
    let ModelRig { rig, model } = begin(cli);
    model.script([on("WHY").say("Because.")]);
    rig.ok(&format!("run -a {cli} --question WHY"));
    rig.ask("t1", "reply");

    let listed = rig.refused("run --adopt nothing");
    has(&listed, &["no conversation `nothing`", "ago: ROUND the total"]);
    lacks(&listed, &["WHY", "Context"]);
    let id = listed.lines().nth(1).unwrap().split_whitespace().next().unwrap();
    rig.ok("stop --all");
    rig.ok(&format!("run --adopt {}", &id[..8]));
    assert_eq!(rig.task("t2")["title"], "ROUND the total");
}

with_clis! {
    in_the_same_cli: claude codex gemini oldest_claude oldest_codex;
    in_another: claude codex gemini;
    by_its_id_and_never_bgsups_own: claude codex gemini;
}
