//! Reviewing a change: comments, later rounds, and the parts of a diff, by keys and from a shell.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks};

/// A repository with thirty small source files, `src/f01.rs` and so on.
fn thirty_files() -> Rig {
    let rig = Rig::new();
    for number in 1..=30 {
        rig.write(&format!("src/f{number:02}.rs"), format!("fn f{number}() {{\n    old();\n    rest();\n}}\n"));
    }
    rig.commit();
    rig
}

fn changed_paths(rig: &Rig, options: &str) -> Vec<Value> {
    let stat = rig.json(&format!("diff t1 --stat {options}"));
    stat["files"].as_array().unwrap().iter().map(|file| file["path"].clone()).collect()
}

#[test]
fn thirty_files_are_read_commented_on_and_accepted_in_the_second_round_within_sixty_keys() {
    let rig = thirty_files();
    rig.run("", &["sed -i s/old/new/ src/*.rs; report", "sed -i s/new/better/ src/f03.rs src/f17.rs; report"]);
    let mut tui = Terminal::tui(&rig);
    let mut keys = 0;
    let mut press = |tui: &mut Terminal, pressed: &str| {
        keys += pressed.len();
        tui.press(pressed);
    };

    press(tui.ready("30 files"), "d");
    for number in 1..=30 {
        tui.see(&format!("fn f{number}() {{"));
        let comment = match number {
            3 => Some(("jc", "Name it better")),
            17 => Some(("jvjc", "These two as well")),
            25 => Some(("f", "Is this file needed?")),
            _ => None,
        };
        if let Some((to_open, words)) = comment {
            press(&mut tui, to_open);
            press(tui.press(words), "\r");
            tui.see(&format!(": {words}"));
        }
        press(&mut tui, " ");
    }
    tui.see("30 of 30 read");
    press(&mut tui, "n");
    press(tui.ready("with 3 comments"), "\r");
    has(
        rig.prompt("t1", 2),
        &[
            "src/f03.rs:2\n|     new();\nComment: Name it better",
            "src/f17.rs:2-3\n|     new();\n|     rest();\nComment: These two as well",
            "src/f25.rs\nComment: Is this file needed?",
        ],
    );

    press(tui.ready("a2 · review"), "d");
    tui.see("since your last review · 2 files, +2 -2");
    has(tui.text(), &["✓ src/f03.rs:2", "✓ src/f17.rs:2-3", "! src/f25.rs", "1 of 3 read"]);
    press(&mut tui, "  ");
    press(tui.ready("3 of 3 read"), "y");
    tui.see("Merged into main");
    has(rig.read("src/f17.rs"), &["better"]);
    assert!(keys <= 60, "{keys} keys");
}

#[test]
fn comments_are_edited_deleted_kept_over_a_restart_and_sent_once() {
    let rig = thirty_files();
    rig.run("-a acp", &["sed -i s/old/new/ src/f01.rs; report"]);
    let review = rig.ask("t1", "review");
    assert_eq!(rig.output(&format!("reject {}", review["id"])).status.code(), Some(2), "there is no reason yet");
    rig.ok("comment t1 src/f01.rs:2-3 First");
    rig.ok("comment t1 ./src/f02.rs 'This {{ file }} too'");
    rig.ok("comment t1 src/f01.rs:1 Dropped");
    rig.ok("comment t1 --edit c1 '- Reworded'");
    rig.ok("comment t1 --delete c3");
    rig.kill_daemon();
    assert_eq!(
        rig.json("comment t1"),
        json!([
            {"id": "c1", "path": "src/f01.rs", "line": 2, "end_line": 3, "quote": "    new();\n    rest();", "text": "- Reworded"},
            {"id": "c2", "path": "src/f02.rs", "line": null, "end_line": null, "quote": "", "text": "This {{ file }} too"},
        ])
    );

    rig.decide("t1", "review", "reject");
    has(rig.prompt("t1", 2), &["src/f01.rs:2-3", "- Reworded", "This {{ file }} too"]);
    lacks(rig.prompt("t1", 2), &["Dropped", "First"]);
    assert_eq!(rig.json("comment t1"), json!([]));
    rig.decide("t1", "review", "reject -m Again");
    lacks(rig.prompt("t1", 3), &["Reworded"]);
}

#[test]
fn a_comment_on_a_place_that_is_not_there_is_refused_with_the_cause() {
    let rig = thirty_files();
    rig.run("", &["sed -i s/old/new/ src/f01.rs; rm src/f02.rs; printf '\\0\\1' > logo.png; report"]);
    rig.ask("t1", "review");
    for (rest, cause) in [
        ("src/f1.rs:2 Why", "src/f01.rs is the nearest"),
        ("src/f01.rs:5 Why", "has 4 lines"),
        ("src/f01.rs:3-2 Why", "not a line or a range"),
        ("src/f01.rs:0 Why", "not a line or a range"),
        ("src/f02.rs:1 Why", "only the whole file"),
        ("logo.png:1 Why", "only the whole file"),
        ("../outside Why", "from the top of the checkout"),
        ("/etc/hostname:1 Why", "from the top of the checkout"),
        ("src Why", "has no file"),
        ("src/f01.rs ' '", "empty"),
        ("--delete c9", "no unsent comment c9"),
    ] {
        has(rig.refused(&format!("comment t1 {rest}")), &[cause]);
    }
    assert_eq!(rig.json("comment t1"), json!([]));
}

#[test]
fn failed_evidence_is_a_reason_by_itself() {
    let rig = Rig::new();
    rig.run("--check 'echo Three tests broke; false'", &["touch work; report"]);
    rig.decide("t1", "review", "reject");
    has(rig.prompt("t1", 2), &["Three tests broke"]);
}

#[test]
fn what_is_new_since_a_review_or_in_a_turn_leaves_out_what_came_from_the_target() {
    let rig = Rig::new();
    rig.write("long.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
    rig.commit();
    rig.run("", &["echo 1 > first; sed -i s/a/A/ long.txt; report", "echo 2 > second; sed -i s/e/E/ long.txt; report"]);
    rig.ask("t1", "review");
    assert_eq!(changed_paths(&rig, "--since-review"), ["first", "long.txt"]);
    rig.write("theirs", "");
    rig.write("long.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nJ\n");
    rig.commit();
    rig.decide("t1", "review", "reject -m More");
    has(&rig.ask("t1", "review")["detail"], &["sent it back", "More"]);

    assert_eq!(changed_paths(&rig, ""), ["first", "long.txt", "second"]);
    assert_eq!(changed_paths(&rig, "--turn 1"), ["first", "long.txt"]);
    for options in ["--since-review", "--turn 2"] {
        assert_eq!(changed_paths(&rig, options), ["long.txt", "second"], "{options}");
        let patch = rig.ok(&format!("diff t1 {options}"));
        has(&patch, &["-e\n+E"]);
        lacks(&patch, &["+A", "+J"]);
    }
    has(rig.refused("diff t1 --turn 3"), &["2 turns"]);
}

#[test]
fn the_summary_names_renames_binaries_modes_and_generated_files() {
    let rig = thirty_files();
    let work = "mv src/f01.rs src/moved.rs; chmod +x src/f02.rs; printf '\\0\\1' > logo.png; echo 1 > Cargo.lock";
    rig.run("", &[&format!("{work}; report")]);
    rig.ask("t1", "review");
    has(rig.ok("diff t1 --stat"), &["Cargo.lock (new file)", "binary", "executable", "src/f01.rs", "4 files, +1 -0"]);
    has(rig.ok("show a1"), &["4 files, +1 -0", "src/f01.rs  moved to src/moved.rs"]);
    let files = &rig.json("diff t1 --stat")["files"];
    assert_eq!(
        json!([files[0]["generated"], files[1]["binary"], files[1]["bytes"], files[3]["renamed_from"]]),
        json!([true, true, 2, "src/f01.rs"])
    );
}

#[test]
fn the_editor_and_gits_pager_are_handed_the_place_and_the_change() {
    let mut rig = thirty_files();
    rig.program("editor", "echo \"$@\" > $SCRIPTS/part; mv $SCRIPTS/part $SCRIPTS/edited");
    rig.program("pager", "cat > $SCRIPTS/part; mv $SCRIPTS/part $SCRIPTS/paged; echo Paging; read -r _ < /dev/tty");
    rig.env.insert("EDITOR".into(), "editor".into());
    rig.git("config core.pager pager");
    rig.run("", &["sed -i s/rest/others/ src/f07.rs; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("1 file").press("d").see("others();");
    tui.press("D").see("Paging");
    has(rig.trace("paged"), &["src/f07.rs", "others();"]);
    tui.press("\r").see("0 of 1 read");
    tui.press("E");
    assert_eq!(rig.trace("edited"), format!("+3 {}/src/f07.rs\n", rig.dir_of("t1").display()));
}

#[test]
fn a_comment_stays_listed_until_its_lines_change_and_a_round_without_changes_says_so() {
    let rig = Rig::new();
    let turns = ["seq 9 > list; report", "sed -i -e '2a new' -e 's/7/seven/' list; report", "report"];
    rig.run("", &turns);
    rig.ask("t1", "review");
    for place in ["2 Beside", "4 Ignored", "7 Heeded"] {
        rig.ok(&format!("comment t1 list:{place}"));
    }
    let earlier = || String::from_utf8(rig.output("comment t1").stderr).unwrap();
    rig.decide("t1", "review", "reject");
    lacks(&rig.ask("t1", "review")["detail"], &["No file has changed"]);
    has(earlier(), &["added beside it: list:2  Beside", "did not change: list:5  Ignored", "changed: list:8  Heeded"]);

    rig.decide("t1", "review", "reject -m Again");
    has(&rig.ask("t1", "review")["detail"], &["No file has changed"]);
    has(earlier(), &["did not change: list:5  Ignored"]);
    lacks(earlier(), &["Heeded"]);
}
