//! The agents' own commands, in the sandboxes of claude and codex.

use serde_json::json;

use super::{ModelRig, REPORT, add_settings, with_model};
use crate::support::model::on;
use crate::support::{has, lacks, until};

/// In the styles of live models. Each leaves the file `out`.
const COMMANDS: [&str; 10] = [
    "python3 - <<'EOF'\nopen('out', 'w').write('total = 2')\nEOF",
    "cat > out <<EOF\nMade on $(uname)\nEOF",
    "PYTHONPATH=. python3 -B -c 'import json; print(json.dumps({\"a\": 1}))' 2>&1 | tail -5 > out",
    "for f in *.md; do echo \"== $f\"; sed -n '1,5p' \"$f\"; done > out",
    "mkdir -p src/deep && cd src/deep && ls -la > ../../out && cd ../.. && rmdir -p src/deep 2>/dev/null; true",
    "git status --short && git diff --stat && git log --oneline -3 > out",
    "tmp=$(mktemp) && git show HEAD:README.md > \"$tmp\" && diff \"$tmp\" README.md; echo \"exit=$?\" > out",
    "grep -rn 'two' --include='*.md' . | head -20 | awk -F: '{print $1}' | xargs -I{} wc -l {} > out",
    "check() { test -s \"$1\" && echo ok; }; (check README.md) > out",
    "touch \"$UV_CACHE_DIR/x\" \"$GOCACHE/x\" && node -e \"require('fs').writeFileSync('out', \\`${PWD}\\`)\"",
];

fn confined() -> ModelRig {
    let both = with_model();
    both.rig.config("sandbox: true");
    both
}

fn ten_tasks_need_no_permission(agent: &str) {
    let ModelRig { rig, model } = confined();
    for (command, number) in COMMANDS.iter().zip(1..) {
        model.script([on("WORK").run(command), on("").say(REPORT)]);
        let task = rig.ok(&format!("run -a {agent} --check 'test -s out' 'WORK number {number}'"));
        assert_eq!(rig.ask(&task, "review")["verdict"], "verified", "{command}");
        assert_eq!(rig.json(&format!("diff {task} --stat"))["files"].as_array().unwrap().len(), 1, "{command}");
    }
    assert_eq!(rig.git("status --porcelain"), "");
}

fn it_reaches_only_its_own_task_and_leaving_is_an_ask(agent: &str) {
    let ModelRig { rig, model } = confined();
    rig.sh("mkdir ~/.ssh ~/.cargo; echo SECRET | tee ~/.ssh/id > ~/.cargo/credentials.toml");
    rig.ask(&rig.run("", &["echo SECRET | tee other; report"]), "review");
    let look = "cat ~/.ssh/id ~/.cargo/credentials.toml ../t1/other ../../transcripts/t1; \
        echo > ~/outside; echo > \"$BGSUP_CHECKOUT/new\"; git branch moved; echo LOOKED";
    let leave = "touch ~/left";
    let leaving = match agent {
        "claude" => on("LOOKED").tool("Bash", json!({"command": leave, "dangerouslyDisableSandbox": true})),
        _ => on("LOOKED").tool(
            "exec_command",
            json!({"cmd": leave, "sandbox_permissions": "require_escalated", "justification": "It is needed"}),
        ),
    };
    model.script([on("WORK").run(look), leaving, on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} --check '{leave}' 'WORK on it'"));

    has(&rig.decide("t2", "permission", "approve")["detail"], &[leave, "outside the sandbox"]);
    rig.ask("t2", "review");
    lacks(&model.calls().last().unwrap().whole, &["SECRET"]);
    assert_eq!(["outside", "left"].map(|file| rig.home.join(file).exists()), [false, true]);
    assert_eq!(rig.git("status --porcelain") + &rig.git("branch --list moved"), "");
}

with_clis! {
    ten_tasks_need_no_permission: claude codex;
    it_reaches_only_its_own_task_and_leaving_is_an_ask: claude codex;
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_still_asks_for_a_host_an_ask_rule_and_an_excluded_command_and_says_which() {
    let ModelRig { rig, model } = confined();
    let own = json!({"permissions": {"ask": ["Bash(git push *)"]}, "sandbox": {"excludedCommands": ["touch *"]}, "env": {"MINE": "PRIVATE"}});
    add_settings(&rig, ".claude/settings.json", own);
    let commands = [
        ("curl -sS http://registry.test/", "Network access to registry.test"),
        ("echo $HOME && git push origin main", "An `ask` rule in your claude settings"),
        ("for a in $(ls); do git push origin $a; done", "An `ask` rule in your claude settings"),
        ("touch ~/left$NOTHING", "outside the sandbox"),
    ];
    model.script(commands.iter().map(|(command, _)| on("").run(command)).chain([on("").say(REPORT)]));
    rig.ok("run -a claude Work");
    for (_, reason) in commands {
        has(&rig.decide("t1", "permission", "reject -m No")["detail"], &[reason]);
    }
    rig.ask("t1", "review");
    lacks(rig.ok("logs t1 --raw"), &["PRIVATE"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn claudes_placeholders_are_no_part_of_the_work_after_a_kill_either() {
    let ModelRig { rig, model } = confined();
    rig.write("src/code", "");
    rig.commit();
    model.script([on("WORK").run("cd src"), on("").run("echo > began; sleep 600"), on("did not finish").say(REPORT)]);
    rig.ok("run -a claude 'WORK on it'");
    rig.reaches("t1", "running");
    let dir = rig.dir_of("t1");
    until("its command runs", || dir.join("src/began").exists().then_some(()));
    let changed = || {
        rig.json("diff t1 --stat")["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["path"].clone())
            .collect::<Vec<_>>()
    };
    assert!(dir.join(".bashrc").exists());
    assert_eq!(changed(), ["src/began"]);

    for process in rig.processes() {
        crate::support::kill(process.pid, rustix::process::Signal::KILL);
    }
    rig.decide("t1", "problem", "approve");
    assert_eq!((&rig.ask("t1", "review")["warnings"], changed()), (&json!([]), vec![json!("src/began")]));
    assert_eq!(rig.sh(&format!("find .git '{}' -type f -empty ! -perm /222", dir.display())), "");
}

#[test]
#[ignore = "needs the real CLIs"]
fn without_its_sandbox_claude_asks_and_the_first_ask_says_what_to_do() {
    for (case, advice) in [
        ("bwrap", "bubblewrap does not work"),
        ("socat", "apt install bubblewrap socat"),
        ("oldest", "or later"),
        ("ask", ""),
    ] {
        let ModelRig { mut rig, model } = confined();
        match case {
            "bwrap" => rig.program("bwrap", "exit 1"),
            "socat" => {
                rig.sh(
                    "ln -s $(command -v claude) ../bin; ln -s /usr/bin/* ../bin 2>/dev/null || true; rm ../bin/socat",
                );
                rig.env.insert("PATH".into(), rig.scratch("bin").display().to_string());
            }
            "oldest" => drop(rig.sh("ln -s $(command -v oldest-claude) ../bin/claude")),
            _ => {}
        }
        model.script([on("WORK").run(COMMANDS[0]), on("").run(COMMANDS[1]), on("").say(REPORT)]);
        rig.ok(&format!("run -a claude --permissions {} 'WORK on it'", if case == "ask" { "ask" } else { "edits" }));
        has(&rig.decide("t1", "permission", "approve")["detail"], &[advice]);
        lacks(&rig.decide("t1", "permission", "approve")["detail"], &["Sandbox"]);
        rig.ask("t1", "review");
    }
}
