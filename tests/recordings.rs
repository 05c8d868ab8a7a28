//! `parse`, `replay` and `logs`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, SOURCE, has, lacks};

const BLOCK: &str = "[STOP_WORK]\ndetails: Café 東京\n[/STOP_WORK]\n";

/// Any file that is put in the folder gets a line here.
#[test]
fn every_recording_replays_as_its_snapshot_says() {
    let rig = Rig::bare();
    let mut files: Vec<_> = fs::read_dir(Path::new(SOURCE).join("fixtures/transcripts"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    let describe = |file: &std::path::PathBuf| {
        let read = rig.json(&format!("replay '{}'", file.display()));
        let list = |name: &str, each: fn(&Value) -> String| {
            read[name].as_array().unwrap().iter().map(|item| format!("\n    {}", each(item))).collect::<String>()
        };
        let signal = |signal: &Value| {
            let fields: Vec<_> = signal["fields"].as_object().unwrap().keys().map(String::as_str).collect();
            format!("{} {}", signal["kind"], fields.join(" "))
        };
        let usage = &read["usage"];
        let name = file.file_name().unwrap().display();
        let head = format!(
            "{name}: {} {} {} {}/{}/{} {}",
            read["format"],
            read["outcome"],
            read["cause"],
            usage["input_tokens"],
            usage["cached_tokens"],
            usage["output_tokens"],
            usage["cost_usd"]
        );
        let signals = list("signals", signal);
        let malformed = list("malformed", |block| format!("malformed: {}", block["reason"]));
        let requests = list("requests", Value::to_string);
        format!("{head}{signals}{malformed}{requests}\n").replace('"', "")
    };
    insta::assert_snapshot!("recordings", files.iter().map(describe).collect::<String>());
    assert_eq!(rig.json("daemon status")["running"], false, "a replay spawns nothing");
}

#[test]
fn stray_lines_and_a_cut_off_end_do_not_stop_a_replay() {
    let rig = Rig::bare();
    for name in [
        "claude-clarification",
        "codex-app-clarification",
        "codex-exec-clarification",
        "gemini-acp-clarification",
        "gemini-stream-clarification",
    ] {
        let log = fs::read_to_string(format!("{SOURCE}/fixtures/transcripts/{name}.jsonl")).unwrap();
        rig.write("log", format!("npm warn something\n{}", log[..log.len() - 20].replace('\n', "\r\n[not json\n")));
        let read = rig.json("replay log");
        assert_eq!(
            json!([read["signals"][0]["kind"], read["signals"][1], read["outcome"]]),
            json!(["clarification_needed", null, "interrupted"]),
            "{name}"
        );
    }
}

#[test]
fn claudes_json_output_replays_like_its_stream() {
    let rig = Rig::bare();
    let path = format!("{SOURCE}/fixtures/transcripts/claude-clarification.jsonl");
    let log = fs::read_to_string(&path).unwrap();
    let expected = rig.json(&format!("replay '{path}'"));
    let events: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    for saved in [format!("{:#}", json!(events)), events.last().unwrap().to_string()] {
        rig.write("saved", saved);
        let read = rig.json("replay saved");
        assert_eq!([&read["signals"], &read["usage"]], [&expected["signals"], &expected["usage"]]);
    }
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let rig = Rig::bare();
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in [
        format!("\u{feff}{}", BLOCK.replace('\n', "\r\n")).into_bytes(),
        utf16(&format!("\u{feff}{BLOCK}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{BLOCK}"), u16::to_be_bytes),
        utf16(BLOCK, u16::to_le_bytes),
        BLOCK.replace('\n', "\x1b[0m\n\x1b[1;31m").into_bytes(),
        format!("Well.\n{BLOCK}Bye.").replace('\n', "\r").into_bytes(),
        [b"bad \xff\xfe\xc3\n", BLOCK.as_bytes()].concat(),
    ] {
        rig.write("saved", &bytes);
        for read in [
            rig.json("parse saved"),
            rig.json("replay saved"),
            serde_json::from_slice(&rig.feed("parse --json", &bytes).stdout).unwrap(),
        ] {
            assert_eq!(
                json!([read["signals"][0]["fields"], read["malformed"]]),
                json!([{"details": "Café 東京"}, []]),
                "{bytes:?}"
            );
        }
    }
    has(rig.refused("parse absent"), &["cannot read absent"]);
}

/// At these sizes anything worse than linear would not finish. The benchmark has the times.
#[test]
fn input_past_the_limits_gets_a_clear_result_in_bounded_memory() {
    let rig = Rig::bare();
    let bomb: String =
        (1..30).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(9))).collect();
    let stop = |body: &str| format!("[STOP_WORK]\n{body}\n[/STOP_WORK]\n");
    for (text, signals, reason) in [
        (stop(&format!("details: {}", "[".repeat(60_000))), 2, None),
        (stop(&format!("{{\"details\": {}", "[".repeat(60_000))), 1, Some("missing")),
        (stop(&format!("details: x\n{bomb}")), 2, None),
        ("x".repeat(40 << 20) + "\n", 1, None),
        (stop(&format!("details: {}", "x".repeat(40 << 20))), 1, Some("256 KiB")),
        (format!("[STOP_WORK]\n{}", "details: on and on\n".repeat(200_000)), 1, Some("256 KiB")),
        ("[STOP_WORK]\n".repeat(20_000), 1, Some("limit of 100")),
    ] {
        rig.write("big", text + BLOCK);
        let output = rig.command("sh", "-c 'ulimit -d 524288 && exec bgsup parse --json big'").output().unwrap();
        let read: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (read["signals"].as_array().unwrap().len(), read["malformed"] == json!([])),
            (signals, reason.is_none())
        );
        has(&read["malformed"], reason.as_slice());
    }
    rig.write(
        "big",
        format!("{{\"type\":\"turn.started\"}}\n{}\n{{\"type\":\"turn.completed\"}}\n", "x".repeat(17 << 20)),
    );
    has(rig.json("replay big"), &["16 MiB", "\"outcome\":\"completed\""]);
}

#[test]
fn logs_are_clean_or_exact_and_a_saved_transcript_replays_like_the_task() {
    let rig = Rig::bare();
    rig.run("", &["printf 'a\\033]0;title\\007b\\377\\n'; echo warning >&2; ask 'Colour?'", "gate on; report"]);
    rig.decide("t1", "question", "answer Green");
    let follower = rig.command(BINARY, "logs t1 -f").stdout(std::process::Stdio::piped()).spawn().unwrap();
    rig.open_gate("on");
    let followed = String::from_utf8(follower.wait_with_output().unwrap().stdout).unwrap();
    has(&followed, &["── turn 1 · bot\n", "ab\u{fffd}\n", "! warning", "» a1 answered: Green", "[/COMPLETION_REPORT]"]);
    lacks(followed, &["\x1b"]);
    let raw = rig.output("logs t1 --raw").stdout;
    assert!(raw.starts_with(b"a\x1b]0;title\x07b\xff\n[CLAR") && raw.ends_with(b"[/COMPLETION_REPORT]\n"));
    rig.write("saved", rig.output("logs t1 --transcript").stdout);
    let read = rig.json("replay saved");
    assert_eq!(read, rig.json("replay t1"));
    assert_eq!(
        json!([read["turns"], read["outcome"], read["usage"]["output_tokens"]]),
        json!([2, "completed", rig.task("t1")["usage"]["output_tokens"]])
    );

    let before = rig.ok("trail");
    let mut player = Terminal::start(&rig, BINARY, &["replay", "saved"]);
    player.see("replay");
    player.press("y!nnn").see("a2 · review");
    player.see("» a1 answered: Green");
    player.press("++ ").see("4× · 100%");
    assert_eq!((player.press("q").exit_code(), rig.ok("trail")), (0, before));
}
