//! `@file`, attachments and pasted images: only from the human, and only from inside the task's directory.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{BINARY, IMAGE, Rig, has, lacks};

fn rig() -> Rig {
    let rig = Rig::new();
    rig.write("docs/my notes.md", "NOTED");
    rig.write("src/cart.rs", "CARTED");
    fs::write(rig.scratch("secret"), "LEAKED").unwrap();
    symlink(rig.scratch("secret"), rig.dir.join("link")).unwrap();
    rig.commit();
    rig
}

#[test]
fn a_mention_is_read_only_from_inside_the_tasks_directory() {
    let rig = rig();
    let secret = rig.scratch("secret");
    let up = "../".repeat(20);
    let outside = format!("@link @{0} @{up}{0} @nobody", secret.display());
    rig.script("t1", &["ask Which", "report"]);
    rig.ok(&format!("run 'Compare @\"docs/my notes.md\" to @src, not to {outside}'"));
    has(rig.prompt("t1", 1), &["| NOTED", "| cart.rs"]);
    lacks(rig.prompt("t1", 1), &["LEAKED", "CARTED"]);
    rig.decide("t1", "question", "answer 'See @src/cart.rs:1.'");
    has(rig.prompt("t1", 2), &["| CARTED"]);

    let mut in_subfolder = rig.command(BINARY, "run 'Read @cart.rs'");
    assert!(in_subfolder.current_dir(rig.dir.join("src")).output().unwrap().status.success());
    has(rig.prompt("t2", 1), &["CARTED"]);
}

#[test]
fn nothing_expands_from_standard_input_or_from_an_agent() {
    let rig = rig();
    let question = "printf '[CLARIFICATION_NEEDED]\\nquestion: See @src/cart.rs\\noptions: Use @src/cart.rs | No\\n[/CLARIFICATION_NEEDED]\\n'";
    rig.script("t1", &[question, "ask Which", "delegate 'Read @src/cart.rs' blocks_current_work", "report"]);
    assert!(rig.feed("run -", b"Read @src/cart.rs").status.success());
    rig.decide("t1", "question", "answer --pick 1 -m Sure");
    assert!(rig.feed(&format!("answer {} -", rig.ask("t1", "question")["id"]), b"@src/cart.rs").status.success());
    rig.decide("t1", "delegation", "approve");
    rig.ask("t1", "review");
    assert!(rig.feed("run --file /dev/stdin", b"Read @src/cart.rs").status.success());
    for (task, turn) in [("t1", 1), ("t1", 2), ("t1", 3), ("t1", 4), ("t2", 1), ("t3", 1)] {
        has(rig.prompt(task, turn), &["@src/cart.rs"]);
        lacks(rig.prompt(task, turn), &["CARTED"]);
    }
}

#[test]
fn an_attachment_is_copied_at_once_or_refused_at_once() {
    let rig = rig();
    rig.write("shot.png", IMAGE);
    rig.write("blob.bin", [0, 159, 146, 150, 0, 0, 1]);
    rig.write("huge.png", [IMAGE, &vec![0; 10_000_000]].concat());
    rig.write("log.txt", "LOGGED");
    for (option, cause) in [
        ("--attach shot.png", "bot cannot take shot.png"),
        ("--attach blob.bin", "no text in UTF-8 or UTF-16, PDF"),
        ("--attach missing.png", "cannot attach missing.png"),
        ("--attach src", "not a file"),
        ("-a acp --attach huge.png", "limit of 10 MB"),
    ] {
        has(rig.refused(&format!("run {option} Look")), &[cause]);
    }

    rig.ok("stop --all");
    rig.run("-a acp --attach log.txt --attach shot.png", &["ask Which", "report"]);
    fs::remove_file(rig.dir.join("log.txt")).unwrap();
    rig.ok("resume --all");
    // This agent's handshake promises no images.
    has(rig.prompt("t1", 1), &["| LOGGED", "points you to the file", "shot.png"]);
    rig.decide("t1", "question", &format!("answer 'Like {}'", rig.dir.join("shot.png").display()));
    has(rig.prompt("t1", 2), &["/attachments/"]);
    lacks(rig.prompt("t1", 2), &["LOGGED"]);
}

#[test]
fn the_output_names_each_file_that_did_not_go_along_whole() {
    let rig = Rig::new();
    rig.write("big.txt", "line\n".repeat(120_000));
    rig.write("red.png", IMAGE);
    rig.commit();
    rig.ok("run 'Ask @ann about @README.md, @typo.txt, @red.png and @big.txt'");
    rig.ask("t1", "review");
    let output = rig.ok("logs t1");
    has(&output, &["@typo.txt stays text", "Only the start of ./big.txt", "bot cannot be given ./red.png"]);
    lacks(&output, &["@ann stays", "README.md stays"]);
}
