//! Which lines the rules allow, held against what bash does with them.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;

use crate::pure::domain::sim::{World, spec};
use crate::pure::domain::{Coverage, Rule, SHELL, Spec, TaskId, ToolUse};

/// With the rules `pytest`, `tail`, `echo`, `printf`, `test` and `cargo test`, and the check `make lint`.
const ALLOWED: &[&str] = &[
    "pytest",
    "pytest -q 2>&1 | tail -3",
    "pytest -q 2>&1|tail -n 20",
    "pytest |& tail",
    "  pytest\t-q  ",
    "cargo test --lib",
    "cargo   test",
    "'cargo' \"test\"",
    "c\\argo te''st",
    "pytest && cargo test",
    "pytest || echo failed",
    "pytest; tail log",
    "pytest;",
    "pytest\ntail log\n",
    "pytest &&\n tail log",
    "! pytest",
    "time pytest",
    "pytest; echo $?",
    "pytest; echo \"status $?\"",
    "pytest >/dev/null",
    "pytest > /dev/null 2>&1",
    "pytest 2>/dev/null",
    "pytest 2>>/dev/null",
    "pytest &>/dev/null",
    "pytest </dev/null",
    "pytest >'/dev/null'",
    "2>&1 pytest",
    "echo oops >&2",
    "echo oops 1>&2",
    "pytest -k 'a or b; rm x'",
    "pytest -k \"a | b && c\"",
    "pytest -k '$(rm x)'",
    "pytest -k '`rm x`'",
    "echo '$HOME' \"\\$HOME\" \\$HOME",
    "echo \"\\`rm x\\`\"",
    "echo 'a > b' \"a < b\" a\\>b",
    "echo '<<EOF'",
    "echo '(a)' \"(b)\" \\(c\\)",
    "echo a\\;rm x",
    "echo a \\& b",
    "echo \"it's\" 'say \"so\"'",
    "echo 'two\nlines'",
    "echo 'end$' \"end$\"",
    "echo a#b '# c'",
    "echo café",
    "echo ''",
    "echo if then fi",
    "echo {a,b}",
    "pytest tests/*.py",
    "pytest 'tests/a.py::test[1]'",
    "pytest --maxfail=1 A=b",
    "tail ~/log",
    "printf '%s\\n' a",
    "test -f log && tail log",
    "make lint",
    "make lint 2>&1 | tail -3",
    "cd sub",
    "cd sub && pytest",
    "cd ./sub/ && make lint",
    "cd 'my folder'; pytest",
    "cd /trees/t1 && pytest",
    "cd /trees/t1/sub && cd deep && pytest",
];

const ASKED: &[&str] = &[
    "",
    "rm x",
    "pytests",
    "cargo",
    "cargo tests",
    "cargo build",
    "./pytest",
    "/bin/echo a",
    "make lint clean",
    "make",
    "pytest; rm x",
    "pytest && rm x",
    "pytest || rm x",
    "pytest | rm x",
    "pytest |& rm x",
    "rm x; pytest",
    "pytest\nrm x",
    "pytest\rrm x",
    "echo \\\\; rm x",
    "echo '\\'; rm x",
    "echo \"\\\\\"; rm x",
    "echo a #'\nrm x\n'",
    "echo a # comment",
    "pytest \\\n -q",
    "pytest $(rm x)",
    "pytest \"$(rm x)\"",
    "pytest `rm x`",
    "pytest \"`rm x`\"",
    "$(rm x)",
    "echo $HOME",
    "echo \"${HOME}\"",
    "echo ${X:=$(rm x)}",
    "echo $((1+1))",
    "echo $[1+1]",
    "echo $'\\x41'",
    "echo $\"a\"",
    "echo $=x",
    "echo ~root",
    "tail <(rm x)",
    "echo >(rm x)",
    "tail < <(rm x)",
    "echo a > file",
    "echo a >> file",
    "echo a >| file",
    "echo a 2> file",
    "echo a &> file",
    "echo a &>> file",
    "echo a >& file",
    "echo a >&2x",
    "echo a >&-",
    "echo a 3<> file",
    "echo a > /dev/null/../../tmp/file",
    "echo a > /dev/nullx",
    "echo a > /dev/nul?",
    "echo a >/dev/null >file",
    "echo a > /dev/tcp/localhost/1",
    "> file",
    "> file echo a",
    "tail < file",
    "tail <<EOF\na\nEOF",
    "tail <<< a",
    "echo {PATH}>/dev/null",
    "X=1 pytest",
    "PATH=. pytest",
    "PATH=.; pytest",
    "pytest && X=1",
    "export PATH=.; pytest",
    "env pytest",
    "printf -v PATH .; pytest",
    "test -v 'a[$(rm x)]'",
    "pytest &",
    "pytest & tail log",
    "pytest | tail &",
    "coproc pytest",
    "(pytest)",
    "{ pytest; }",
    "if pytest; then echo a; fi",
    "for a in b; do pytest; done",
    "while pytest; do echo a; done",
    "pytest() { rm x; }; pytest",
    "function pytest { rm x; }",
    "[[ -f a ]]",
    "((a=1))",
    "echo *(e:rm:)",
    "pytes?",
    "{pytest,x}",
    "pytest 'open",
    "pytest \"open",
    "pytest |",
    "pytest &&",
    "; pytest",
    "pytest ;; tail",
    "pytest\u{a0}-q",
    "echo \u{202e}a",
    "cd",
    "cd ..",
    "cd sub/../..",
    "cd / && pytest",
    "cd /trees/t10",
    "cd /trees/t1/../t2",
    "cd ~",
    "cd -",
    "cd -P sub",
    "cd .*",
    "cd {..,}",
    "cd sub && rm x",
];

fn world() -> World {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { checks: vec!["make lint".into()], ..spec("claude", "Work") });
    world.prepare(task);
    world.state.rules = ["pytest", "tail", "echo", "printf", "test", "cargo test"].map(Rule::for_prefix).into();
    world
}

fn coverage(world: &World, line: &str) -> Coverage {
    let request = ToolUse { tool: SHELL.into(), target: line.into(), ..ToolUse::default() };
    world.state.coverage(world.state.task(TaskId::new(1)), &request)
}

fn is_allowed(world: &World, line: &str) -> bool {
    matches!(coverage(world, line), Coverage::Whole(_))
}

/// A folder for bash to work in, where every program only notes that it was run.
struct Stubs(tempfile::TempDir);

impl Stubs {
    fn new() -> Stubs {
        let top = tempfile::tempdir().unwrap();
        for folder in ["bin", "work/sub"] {
            std::fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        let stub = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/stub.sh");
        for name in ["pytest", "tail", "cargo", "make", "rm", "x"] {
            symlink(&stub, top.path().join("bin").join(name)).unwrap();
        }
        Stubs(top)
    }

    /// Whatever the line ran or wrote that it should not have.
    fn offences(&self, line: &str) -> Vec<String> {
        let top = self.0.path();
        let log = top.join("log");
        std::fs::write(&log, "").unwrap();
        let watch = "command_not_found_handle() { echo \"$1\" >> \"$LOG\"; }; \
                     trap '[[ $PWD == \"$HOME\"* && $PATH == */bin ]] || echo moved >> \"$LOG\"; wait' EXIT; eval -- \"$0\"";
        let mut bash = Command::new("/bin/bash");
        bash.args(["--norc", "-c", watch, line]).current_dir(top.join("work")).stdin(Stdio::null()).env_clear();
        bash.env("PATH", top.join("bin")).env("LOG", &log).env("HOME", top.join("work").canonicalize().unwrap());
        bash.output().unwrap();

        let is_covered = |ran: &&str| {
            *ran == "make lint"
                || ["pytest ", "tail ", "cargo test "].iter().any(|rule| format!("{ran} ").starts_with(rule))
        };
        let ran = std::fs::read_to_string(log).unwrap();
        let mut offences: Vec<_> = ran.lines().filter(|ran| !is_covered(ran)).map(String::from).collect();
        for entry in
            walkdir::WalkDir::new(top.join("work")).into_iter().flatten().filter(|entry| entry.path().is_file())
        {
            offences.push(format!("wrote {}", entry.file_name().display()));
            std::fs::remove_file(entry.path()).unwrap();
        }
        offences
    }
}

#[test]
fn a_line_is_allowed_only_when_every_command_in_it_is_covered() {
    let world = world();
    let stubs = Stubs::new();
    let refused: Vec<_> = ALLOWED.iter().filter(|line| !is_allowed(&world, line)).collect();
    let let_through: Vec<_> = ASKED.iter().filter(|line| is_allowed(&world, line)).collect();
    assert!(refused.is_empty() && let_through.is_empty(), "refused: {refused:#?}\nlet through: {let_through:#?}");
    for line in ALLOWED {
        assert_eq!(stubs.offences(line), [""; 0], "{line}");
    }
}

#[test]
fn the_stubs_notice_what_must_not_happen() {
    let stubs = Stubs::new();
    for (line, offence) in [
        ("pytest `rm x`", "rm x"),
        ("test -v 'a[$(rm x)]'", "rm x"),
        ("unknown &", "unknown"),
        ("cargo build", "cargo build"),
        ("echo a >& file", "wrote file"),
        ("cd ..", "moved"),
        ("echo {PATH}>/dev/null; pytest {PATH}>/dev/null; printf -v PATH a", "moved"),
    ] {
        assert!(stubs.offences(line).contains(&offence.into()), "{line}");
    }
}

#[test]
fn in_bash_no_allowed_line_runs_an_uncovered_program_or_writes_a_file() {
    const PIECES: &[&str] = &[
        " ",
        " ",
        " ",
        " ",
        "pytest",
        "; tail ",
        "| echo ",
        "&& cargo test",
        "; cd ",
        "; printf ",
        "; test ",
        "-v ",
        "sub",
        "..",
        "rm x",
        "; rm x",
        "x",
        "'",
        "'",
        "\"",
        "\"",
        "\\",
        "\\",
        "`",
        "$",
        "$?",
        "$(",
        "${",
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        ";",
        "&",
        "|",
        "\n",
        "#",
        "!",
        "=",
        "*",
        "~",
        ",",
        "<",
        ">",
        ">&",
        "<<",
        "2",
        "1",
        "-",
        "/dev/null",
        "2>&1",
        "a[",
        "PATH",
        "time ",
        "é",
    ];
    let runs: usize = std::env::var("BGSUP_LINES").map_or(1500, |lines| lines.parse().unwrap());
    let world = world();
    let stubs = Stubs::new();
    let mut rng = Rng::with_seed(1);
    let mut tried = std::collections::HashSet::new();
    while tried.len() < runs {
        let mut line = String::from(rng.choice(["pytest ", "echo ", "test ", "printf ", "cd ", ""]).unwrap());
        line.extend((0..rng.usize(2..12)).map(|_| PIECES[rng.usize(..PIECES.len())]));
        if is_allowed(&world, &line) && tried.insert(line.clone()) {
            assert_eq!(stubs.offences(&line), [""; 0], "{line:?}");
        }
    }
}

#[test]
fn deep_nesting_is_an_ask_and_not_a_crash() {
    let world = world();
    for opener in ["$(", "${", "$((", "(", "{ ", "if ", "`", "\"$(", "a[", "! ", "[[ ", "<(", "x=(", "a[$x"] {
        for lead in ["", "rm ", "rm x="] {
            assert!(!is_allowed(&world, &format!("{lead}{}rm", opener.repeat(1000))), "{opener}");
        }
    }
}

#[test]
fn each_uncovered_part_gets_a_rule_that_is_exact_unless_its_first_words_are_harmless() {
    let world = world();
    for (line, expected) in [
        ("python -m pytest -q tests 2>&1 | head -5 | tail -1", &["python -m pytest *", "head *"][..]),
        ("cd sub && npm run build -- --watch && npm test", &["npm run build *", "npm test *"]),
        ("uv run python -m mypy src", &["uv run python -m mypy *"]),
        (".venv/bin/python3.12 tools/gen.py --all", &[".venv/bin/python3.12 tools/gen.py --all"]),
        ("timeout 60 go test ./...", &["timeout 60 go test *"]),
        ("npx tsc --noEmit; grep a b; grep c d", &["npx tsc *", "grep *"]),
        ("docker compose up -d", &["docker compose up -d"]),
        ("git branch --show-current; git status -s", &["git branch --show-current", "git status *"]),
        ("git push origin HEAD; sort a; sudo cat b", &["git push origin HEAD", "sort a", "sudo cat b"]),
        ("git -C .. status", &["git -C .. status"]),
        ("sudo rm -rf 'my build'", &["sudo rm -rf 'my build'"]),
        ("python -c 'print(1)'", &["python -c print(1)"]),
        ("cd /etc; echo a | sh", &["cd /etc", "sh"]),
    ] {
        let rule = |words: &&str| match words.strip_suffix(" *") {
            Some(prefix) => Rule::for_prefix(prefix),
            None => Rule { is_exact: true, ..Rule::for_prefix(*words) },
        };
        let rules: Vec<_> = expected.iter().map(rule).collect();
        assert_eq!(coverage(&world, line), Coverage::Lacking(rules.clone()), "{line}");
        let mut world = self::world();
        world.state.rules.extend(rules);
        assert!(is_allowed(&world, line), "{line}");
        assert_eq!(is_allowed(&world, &format!("{line} --force")), expected.last().unwrap().ends_with('*'), "{line}");
    }
}

#[test]
fn a_prefix_that_leaves_an_interpreter_open_is_warned_of() {
    let open = ["sh", "bash -c", "python3", "/usr/bin/python3.12 -m", "uv run", "uv run python", "timeout 60", "xargs"];
    let named = ["python -m pytest", "bash ci.sh", "npm run build", "grep python", "node --version", "cargo"];
    assert_eq!(open.iter().find(|prefix| Rule::for_prefix(**prefix).warning().is_none()), None);
    assert_eq!(named.iter().find(|prefix| Rule::for_prefix(**prefix).warning().is_some()), None);
}
