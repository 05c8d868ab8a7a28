//! Sessions on recorded and damaged output, and what each permission level allows.

mod accounts;
mod requests;

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::pure::domain::Permissions;
use crate::pure::domain::{Allowed, Harness, Reply, Request};
use crate::pure::signal::Reading;

const REPORT: &str = "[COMPLETION_REPORT]\nstatus: success\nsummary: Done\n[/COMPLETION_REPORT]";

/// The CLIs' bare logs, by name.
fn captures() -> Vec<(String, Vec<u8>)> {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/transcripts")).unwrap();
    let logs = files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "jsonl");
    let mut logs: Vec<_> = logs.map(|path| (path.display().to_string(), std::fs::read(path).unwrap())).collect();
    logs.sort();
    logs
}

fn launch(protocol: Harness, program: &str, permissions: Permissions) -> Launch {
    Launch {
        sandbox: Default::default(),
        protocol,
        command: vec![program.into()],
        model: None,
        permissions,
        dir: "/shop".into(),
        conversation: None,
        forks: false,
        prompt: "Work".into(),
        notices: Vec::new(),
        slash_command: None,
        known_commands: Vec::new(),
        instructions: "Protocol".into(),
        mcp: None,
        max_cost: None,
        auth_method: None,
        variables: Vec::new(),
        project_settings: ProjectSettings::Plain,
        opencode: OpenCodeSetup::default(),
    }
}

fn decode(format: Format, bytes: &[u8], piece: usize) -> Vec<Fact> {
    let mut session = Session::listening(format);
    for piece in bytes.chunks(piece) {
        session.push(piece);
    }
    session.close(Some(0), "");
    session.facts()
}

fn feed(session: &mut Session, lines: &[Value]) -> Vec<Fact> {
    for line in lines {
        session.push(format!("{line}\n").as_bytes());
    }
    session.facts()
}

fn readings(facts: &[Fact]) -> Vec<&Reading> {
    facts.iter().filter_map(|fact| if let Fact::Read(reading) = fact { Some(reading) } else { None }).collect()
}

fn sent(facts: &[Fact]) -> String {
    facts.iter().filter_map(|fact| if let Fact::Send(text) = fact { Some(text.as_str()) } else { None }).collect()
}

#[test]
fn any_chunking_decodes_the_same() {
    let text = ("text".into(), [b"\x1b[1mCaf\xc3\xa9 \xe6\x9d\xb1\xff\xe6\x9d\n", REPORT.as_bytes()].concat());
    for (name, bytes) in captures().into_iter().chain([text]) {
        let format = Format::detect(&bytes).unwrap_or(Format::Text);
        for piece in [1, 7, 1000] {
            assert_eq!(decode(format, &bytes, piece), decode(format, &bytes, usize::MAX), "{name} by {piece}");
        }
    }
}

/// Replaces something inside the value, at any depth.
fn damage(value: &mut Value, rng: &mut Rng) {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(inner) = rng.choice(inner)
        && rng.u8(..8) > 0
    {
        return damage(inner, rng);
    }
    let others =
        [json!(null), json!(-1), json!(i64::MAX), json!(1e308), json!("é"), json!(REPORT), json!([1]), json!({})];
    *value = rng.choice(others).unwrap();
}

#[test]
fn a_damaged_stream_never_panics_and_its_turn_always_ends() {
    let mut rng = Rng::with_seed(3);
    for (name, bytes) in captures().iter().cycle().take(2000) {
        let mut lines: Vec<Value> =
            serde_json::Deserializer::from_slice(bytes).into_iter().map_while(Result::ok).collect();
        for _ in 0..rng.usize(1..30) {
            damage(rng.choice(&mut lines).unwrap(), &mut rng);
        }
        let mut session =
            Session::new(Format::detect(bytes).unwrap(), Some(launch(Harness::Acp, "cli", Permissions::Edits)));
        let mut facts = Vec::new();
        for line in lines {
            for fact in feed(&mut session, &[line]) {
                if let Fact::Requested { id, .. } = &fact {
                    let replies = [Reply::Allow, Reply::Deny("No".into()), Reply::Answers(vec!["So".into()])];
                    session.reply(id, &rng.choice(replies).unwrap());
                }
                facts.push(fact);
            }
        }
        let outcome = session.close(Some(1), "");
        facts.extend(session.facts());
        assert!(facts.contains(&Fact::Ended(outcome)), "{name}");
    }
}

#[test]
fn claudes_block_may_span_the_output_limit_and_a_subagents_does_not_count() {
    let said = |text: &str, parent: Option<&str>| json!({"type": "assistant", "parent_tool_use_id": parent, "message": {"content": [{"type": "text", "text": text}]}});
    let (start, end) = REPORT.split_at(30);
    let facts = feed(
        &mut Session::listening(Format::Claude),
        &[
            said("[STOP_WORK]\ndetails: A subagent's\n[/STOP_WORK]\n", Some("toolu_1")),
            said(start, None),
            json!({"type": "stream_event", "event": {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}}),
            json!({"type": "user", "isSynthetic": true}),
            said(end, None),
            json!({"type": "result", "is_error": false}),
        ],
    );
    assert_eq!(readings(&facts), [&crate::pure::signal::scan(REPORT)[0]]);
}

#[test]
fn only_full_permissions_bypass_anything() {
    for (permissions, claude, gemini, codex) in [
        (Permissions::ReadOnly, "dontAsk --tools Read,Grep,Glob", "default", ["", "never"]),
        (Permissions::Ask, "default", "default", ["workspace-write", "untrusted"]),
        (Permissions::Edits, "acceptEdits", "auto_edit", ["workspace-write", "on-request"]),
        (Permissions::Full, "acceptEdits", "yolo", ["danger-full-access", "on-request"]),
    ] {
        let line = |harness, program| {
            let args = launch(harness, program, permissions).invocation().args.into_iter();
            args.filter_map(|arg| if let Arg::Word(word) = arg { Some(word + " ") } else { None }).collect::<String>()
        };
        assert!(line(Harness::Claude, "claude").contains(&format!("--permission-mode {claude} ")));
        assert!(line(Harness::Acp, "gemini").contains(&format!("--approval-mode {gemini} ")));
        let mut session = Session::live(launch(Harness::Codex, "codex", permissions));
        let sent = sent(&feed(
            &mut session,
            &[json!({"id": 1, "result": {"userAgent": "codex/1"}}), json!({"id": "config", "result": {}})],
        ));
        let thread: Value = sent.lines().last().unwrap().parse().unwrap();
        assert_eq!(["sandbox", "approvalPolicy"].map(|key| json::str_of(&thread["params"][key])), codex);
        let profile = &thread["params"]["config"]["permissions.bgsup"]["extends"];
        assert_eq!(profile == ":read-only", permissions == Permissions::ReadOnly);
    }
}

#[test]
fn any_acp_agent_is_held_to_its_permission_level() {
    for (permissions, kind, allowed) in [
        (Permissions::ReadOnly, "execute", None),
        (Permissions::ReadOnly, "edit", None),
        (Permissions::Edits, "edit", Some(Allowed::AtEdits)),
        (Permissions::Edits, "execute", Some(Allowed::AtFull)),
    ] {
        let options = json!([{"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}]);
        let call = json!({"kind": kind, "content": [{"type": "diff", "path": "/shop/a.rs"}]});
        let request =
            json!({"id": 9, "method": "session/request_permission", "params": {"toolCall": call, "options": options}});
        let facts = feed(&mut Session::live(launch(Harness::Acp, "other", permissions)), &[request]);
        let asked = facts.iter().find_map(|fact| match fact {
            Fact::Requested { request: Request::Tool(tool), .. } => Some(tool.allowed),
            _ => None,
        });
        assert_eq!(asked, allowed, "{permissions} {kind}");
        assert_eq!(sent(&facts).contains(r#""optionId":"no""#), allowed.is_none());
    }
}
