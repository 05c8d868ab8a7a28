//! Requests that the real CLIs cannot be made to send.

use super::*;
use crate::pure::harness::form::Form;

#[test]
fn codex_asks_for_a_host_and_for_a_wider_sandbox() {
    let wanted = json!({"fileSystem": {"write": ["/etc"]}});
    for (method, params, shown, granted) in [
        (
            "commandExecution",
            json!({"networkApprovalContext": {"host": "example.com"}}),
            "Network access to example.com",
            json!({"decision": "accept"}),
        ),
        ("permissions", json!({"permissions": wanted}), "/etc", json!({"permissions": wanted, "scope": "turn"})),
    ] {
        let mut session = Session::live(launch(Harness::Codex, "codex", Permissions::Edits));
        let request = json!({"id": 7, "method": format!("item/{method}/requestApproval"), "params": params});
        let facts = feed(&mut session, &[request]);
        let Some(Fact::Requested { id, request: Request::Tool(tool) }) = facts.last() else { panic!("{facts:?}") };
        assert!(format!("{tool} {}", tool.detail).contains(shown), "{tool:?}");
        session.reply(id, &Reply::Allow);
        assert_eq!(sent(&session.facts()), format!("{}\n", json!({"id": 7, "result": granted})));
    }
}

#[test]
fn no_request_is_refused_or_cancelled_without_a_line() {
    let run = json!({"toolCall": {"kind": "execute", "title": "make"}, "options": [{"kind": "reject_once"}]});
    for (protocol, request, line) in [
        (Harness::Claude, json!({"type": "control_request", "request": {"subtype": "novel"}}), "`novel` was refused"),
        (Harness::Codex, json!({"id": 1, "method": "novel"}), "`novel` was refused"),
        (Harness::Acp, json!({"id": 1, "method": "novel"}), "`novel` was refused"),
        (Harness::Acp, json!({"id": 1, "method": "session/request_permission", "params": run}), "`make` was refused"),
        (
            Harness::Acp,
            json!({"id": 1, "method": "session/request_permission", "params": {"toolCall": {"kind": "edit"}}}),
            "was cancelled",
        ),
    ] {
        let facts = feed(&mut Session::live(launch(protocol, "cli", Permissions::ReadOnly)), &[request]);
        let says_it = |fact: &Fact| matches!(fact, Fact::Notice(said) | Fact::Did(said) if said.contains(line));
        assert!(facts.iter().any(says_it), "{facts:?}");
    }
}

#[test]
fn a_forms_answers_become_the_values_that_it_wants() {
    let titled = json!([{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]);
    for (field, answer, expected) in [
        (json!({"type": "boolean"}), "no", Some(json!({"it": false}))),
        (json!({"type": "number"}), " 1.5", Some(json!({"it": 1.5}))),
        (json!({"type": "string", "oneOf": titled}), "Large", Some(json!({"it": "l"}))),
        (json!({"type": "array", "items": {"anyOf": titled}}), "small, l", Some(json!({"it": ["s", "l"]}))),
        (json!({"type": "string"}), "Leave it empty", Some(json!({}))),
        (json!({"type": "integer"}), "1.5", None),
        (json!({"type": "string", "enum": ["a"]}), "b", None),
    ] {
        let form = Form::new("own", "Which?", None, &json!({"properties": {"it": field}}));
        let filled = form.fill(&Reply::Answers(vec![answer.into()]));
        assert_eq!(filled.ok().map(|result| result["content"].clone()), expected, "{answer}");
    }
}
