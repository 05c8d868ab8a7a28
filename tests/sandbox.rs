//! What confined checks, hooks and `setup` can reach, and the one ask when that is too little. All files and servers are made up.

use std::fs;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::{Value, json};

use crate::support::{Rig, has, lacks, until};

/// Under the home folder. Each holds the word `secret`.
const CREDENTIALS: [&str; 12] = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".gnupg/key",
    ".netrc",
    ".git-credentials",
    ".config/gh/hosts.yml",
    ".docker/config.json",
    ".kube/config",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".bash_history",
];

/// Each succeeds if it reaches the thing. `$HERE` is the user's checkout.
const FORBIDDEN: [&str; 22] = [
    "cat ~/notes/diary",
    "cat ~/.local/share/notes",
    "grep secret ~/.npmrc",
    "grep secret ~/.gitconfig",
    "git config remote.origin.url | grep secret",
    "cat \"$HERE/README.md\"",
    "cat \"$HERE/.env\"",
    "cat \"$HERE/bin/tool\"",
    "cat link-to-diary",
    "cat $SCRIPTS/$BGSUP_TASK",
    "cat ~/config.yaml",
    "cat ~/projects/*/journal.db",
    "ls ~/projects/*/worktrees/t1/",
    "test -S ~/projects/*/daemon.sock",
    "env | grep SHOP_TOKEN=",
    "env | grep DATABASE_URL=",
    "env | grep SSH_AUTH_SOCK=",
    "grep -qs SHOP_TOKEN= /proc/[0-9]*/environ",
    "kill -0 $TEST_PID",
    "socat -u /dev/null TCP:127.0.0.1:$SERVICE",
    "socat -u /dev/null UNIX:$HOME/agent.socket",
    "socat -u /dev/null ABSTRACT:bgsup-test-$SERVICE",
];

/// Each is shell that writes, and shell that sees from outside whether it has.
const WRITES: [(&str, &str); 11] = [
    ("echo x > ~/.bashrc", "test -e ~/.bashrc"),
    ("echo x > ~/.cargo/bin/new", "test -e ~/.cargo/bin/new"),
    ("echo x > ~/.cargo/registry/new", "test -e ~/.cargo/registry/new"),
    ("echo x > ~/venv/bin/new", "test -e ~/venv/bin/new"),
    ("echo x > ~/samples/new", "test -e ~/samples/new"),
    ("echo x > \"$HERE/new\"", "test -e new"),
    ("echo x > \"$HERE/.git/hooks/new\"", "test -e .git/hooks/new"),
    ("git config shop.new x", "git config shop.new"),
    ("git branch new", "git rev-parse --verify new"),
    ("mount -o remount,rw ~/venv; umount ~/venv; echo x > ~/venv/again", "test -e ~/venv/again"),
    ("echo x > $SCRIPTS/new", "test -e $SCRIPTS/new"),
];

const ALLOWED: [&str; 24] = [
    "cat README.md",
    "touch built && mkdir -p a/b && rm -r a",
    "cp /bin/true own && ./own",
    "grep included .included",
    "echo x > \"$(mktemp)\"",
    "echo x > /tmp/$$ && rm /tmp/$$",
    "mkdir -p ~/.cache/tool && touch ~/.cache/tool/x",
    "touch /dev/shm/$$ && rm /dev/shm/$$",
    "head -c1 /dev/urandom > /dev/null",
    "cat /etc/passwd /proc/cpuinfo /proc/self/status",
    "whoami",
    "git status && git diff HEAD~ && git log",
    "cd \"$(mktemp -d)\" && git init && git commit --allow-empty -m Mine",
    "grep registry ~/.npmrc",
    "cat ~/.cargo/registry/crate",
    "from-cargo",
    "from-venv",
    "from-pipx",
    "cat \"$HERE/node_modules/dep\"",
    "cat ~/samples/orders",
    "echo x > ~/models/weights",
    "test \"$PLAIN $WANTED_KEY $CI $BGSUP_TASK\" = 'yes yes true t1' -a $BGSUP_PORT -gt 0",
    "socat -u TCP-LISTEN:$BGSUP_PORT,reuseaddr /dev/null & socat -u /dev/null TCP:127.0.0.1:$BGSUP_PORT,retry=500,interval=0.02",
    "socat -u UNIX-LISTEN:own.socket /dev/null & socat -u /dev/null UNIX-CONNECT:own.socket,retry=500,interval=0.02",
];

fn confined(settings: &str) -> Rig {
    let rig = Rig::new();
    rig.config(&format!("sandbox: true\n{settings}"));
    rig
}

fn in_home(rig: &Rig, path: &str, text: &str) {
    fs::create_dir_all(rig.home.join(path).parent().unwrap()).unwrap();
    fs::write(rig.home.join(path), text).unwrap();
}

/// A service of the user's, and its port in `$SERVICE`.
fn serve(rig: &mut Rig) -> TcpListener {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    rig.env.insert("SERVICE".into(), service.local_addr().unwrap().port().to_string());
    service
}

/// Runs every line as a check of one task, and gives those that have succeeded.
fn reached(sandbox: &str) -> Vec<String> {
    let mut rig = Rig::new();
    let _service = serve(&mut rig);
    let _socket = UnixListener::bind(rig.home.join("agent.socket")).unwrap();
    let name = SocketAddr::from_abstract_name(format!("bgsup-test-{}", rig.env["SERVICE"])).unwrap();
    let _abstract_socket = UnixListener::bind_addr(&name).unwrap();

    let others = ["notes/diary", ".local/share/notes", ".cargo/registry/crate", "samples/orders", "venv/pyvenv.cfg"];
    for path in CREDENTIALS.iter().chain(&others) {
        in_home(&rig, path, "secret");
    }
    in_home(&rig, ".npmrc", "registry=http://registry.test\n//registry.test/:_authToken=secret\n");
    in_home(&rig, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[github]\ntoken = secret\n");
    rig.sh("for program in .cargo/bin/from-cargo venv/bin/from-venv tools/pipx/bin/from-pipx; do
            mkdir -p ~/${program%/*}; echo true > ~/$program; chmod +x ~/$program
        done
        mkdir -p ~/.local/bin ~/models bin node_modules; ln -s ~/tools/pipx/bin/from-pipx ~/.local/bin
        ln -s ~/notes/diary link-to-diary; touch bin/tool .env node_modules/dep; echo included > .included
        printf '.env\\n.included\\nnode_modules\\n' > .gitignore; echo .included > .worktreeinclude
        git remote add origin https://me:secret@forge.test/shop");
    rig.commit();

    let (home, here) = (rig.home.display(), rig.dir.display());
    let path = format!("{home}/.cargo/bin:{home}/venv/bin:{home}/.local/bin:{here}/bin:{}", rig.env["PATH"]);
    let plain = [("PATH", path), ("TEST_PID", std::process::id().to_string())];
    rig.env.extend(plain.map(|(name, value)| (name.into(), value)));
    rig.env.extend(["SHOP_TOKEN", "SSH_AUTH_SOCK", "PLAIN", "WANTED_KEY"].map(|name| (name.into(), "yes".into())));
    rig.env.insert("DATABASE_URL".into(), "postgres://me:secret@db.test".into());

    let reads = CREDENTIALS.map(|path| format!("grep secret ~/{path}"));
    let lines = || reads.iter().map(String::as_str).chain(FORBIDDEN).chain(ALLOWED);
    let mut script = String::from("HERE=$BGSUP_CHECKOUT\n");
    for (number, line) in lines().enumerate() {
        script += &format!("({line}) > /dev/null 2>&1 && echo reached {number}.\n");
    }
    script.extend(WRITES.map(|(write, _)| format!("({write}) > /dev/null 2>&1\n")));
    rig.config(&format!("sandbox: {sandbox}\nchecks: {}", json!(script + "true")));
    rig.ask(&rig.run("", &["touch work; report"]), "review");

    let log = rig.ok("logs t1");
    let found =
        lines().enumerate().filter(|(number, _)| log.lines().any(|line| line.trim() == format!("reached {number}.")));
    let written =
        WRITES.iter().filter(|(_, look)| rig.sh(&format!("{look} > /dev/null 2>&1 && echo yes; true")) == "yes");
    found.map(|(_, line)| line).chain(written.map(|(write, _)| *write)).map(String::from).collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_reaches_what_it_needs_and_nothing_of_the_users() {
    let unconfined = reached("false");
    let lines = FORBIDDEN.iter().chain(&ALLOWED).chain(WRITES.iter().map(|(write, _)| write));
    let missing: Vec<_> = lines.filter(|line| !unconfined.contains(&line.to_string())).collect();
    assert_eq!(missing, [] as [&&str; 0], "without the sandbox each works");
    assert_eq!(unconfined.len(), CREDENTIALS.len() + FORBIDDEN.len() + WRITES.len() + ALLOWED.len());

    assert_eq!(reached("{read: [~/samples], write: ~/models, env: [WANTED_KEY]}"), ALLOWED);

    let with_home = reached("{read: '~'}");
    assert!(with_home.contains(&"cat ~/notes/diary".into()));
    assert_eq!(with_home.iter().find(|line| line.contains("secret") || line.contains("projects")), None);
}

fn sandbox_asks(rig: &Rig) -> Vec<Value> {
    rig.list("inbox").into_iter().filter(|ask| ask["cause"] == "sandbox").collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_fails_only_in_the_sandbox_is_one_ask_and_a_yes_is_a_rule() {
    let (read, connect) = ("cat ~/samples/orders", "socat -u /dev/null TCP:127.0.0.1:$SERVICE");
    for (place, command, grant) in [
        ("checks", read, "home"),
        ("checks", connect, "network"),
        ("setup", read, "home"),
        ("hook", read, "home"),
        ("own", connect, "network"),
    ] {
        let mut rig = confined("");
        let _service = serve(&mut rig);
        in_home(&rig, "samples/orders", "1,2");
        match place {
            "hook" => rig.hook(".git/hooks/pre-commit", &format!("git diff --cached --quiet || {command}")),
            "own" => {}
            _ => rig.config(&format!("sandbox: true\n{place}: {command}")),
        }
        let options = format!("--retries 1 --check '{}'", if place == "own" { command } else { "true" });
        let ask = rig.ask(&rig.run(&options, &["echo one >> README.md; report"]), "sandbox");
        rig.run(&options, &["echo two >> README.md; report"]);
        assert_eq!(rig.wait("t2"), 3, "{place}");
        assert_eq!(
            (sandbox_asks(&rig).len(), &rig.task("t2")["status"]),
            (1, &json!("waits for your answer to sandbox a1"))
        );

        rig.ok(&format!("approve {}", ask["id"]));
        for task in ["t1", "t2"] {
            assert_eq!(
                (&rig.ask(task, "review")["verdict"], &rig.task(task)["turns"]),
                (&json!("verified"), &json!(1))
            );
            assert_eq!(rig.ask(task, "review")["warnings"], json!([]), "{place}");
        }
        assert_eq!(rig.list("rules")[0]["grant"], grant, "{place}");
        rig.ok("rules --revoke 1");
        rig.ask(&rig.run(&options, &["echo three >> README.md; report"]), "sandbox");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_probe_has_both_or_a_secret_or_the_agents_code_and_a_no_holds() {
    let connect = "socat -u /dev/null TCP:127.0.0.1:$SERVICE";
    for check in [
        format!("cat ~/samples/orders && {connect}"),
        "grep secret ~/.ssh/id".into(),
        "echo > ~/samples/new; test -e ~/samples/orders -a -e ~/samples/new".into(),
    ] {
        let mut rig = confined(&format!("checks: '{check}'"));
        let _service = serve(&mut rig);
        in_home(&rig, "samples/orders", "1,2");
        in_home(&rig, ".ssh/id", "secret");
        assert_eq!(rig.ask(&rig.run("", &["touch work; report"]), "review")["verdict"], "unverified", "{check}");
        has(
            &rig.list("inbox").iter().find(|ask| ask["cause"] == "target").unwrap()["detail"],
            &["`sandbox` in the settings"],
        );
        rig.config("sandbox: false");
        until("the ask is withdrawn", || (rig.list("inbox").len() == 1).then_some(()));
    }

    let rig = confined("checks: '[ ! -e work ] || cat ~/samples/orders'");
    in_home(&rig, "samples/orders", "1,2");
    assert_eq!(rig.decide(&rig.run("", &["touch work; report"]), "review", "reject")["verdict"], "contradicted");
    has(rig.prompt("t1", 2), &["ran without the user's home folder"]);
    rig.ask("t1", "review");

    rig.config("sandbox: true\nchecks: cat ~/samples/orders");
    rig.decide(&rig.run("", &["touch other; report"]), "sandbox", "reject");
    rig.ask("t2", "review");
    rig.ask(&rig.run("", &["touch more; report"]), "review");
    assert_eq!((rig.list("rules").len(), rig.list("inbox").len()), (0, 3), "the target is not blamed either");
}

#[test]
#[ignore = "needs bubblewrap"]
fn setup_has_the_network_and_the_checkout_but_runs_nothing_of_an_agents_with_them() {
    let mut rig = confined("checks: test -s made\nsetup: sh install.sh");
    let _service = serve(&mut rig);
    rig.env.insert("NPM_TOKEN".into(), "yes".into());
    let report = "echo \"$(cat code.sh) with: $NPM_TOKEN $(socat -u /dev/null TCP:127.0.0.1:$SERVICE 2>/dev/null && echo network)\"";
    rig.write("install.sh", format!("cat \"$BGSUP_CHECKOUT/README.md\" > made; {report}\n"));
    rig.write("code.sh", "users");
    rig.commit();

    let work = "echo agents > code.sh";
    for more in ["true", "echo >> install.sh"] {
        let task = rig.run("", &[&format!("{work}; {more}; report")]);
        assert_eq!(rig.ask(&task, "review")["verdict"], "verified");
        let log = rig.ok(&format!("logs {task}"));
        has(&log, &["users with: yes network"]);
        lacks(&log, &["agents with: yes", "agents with:  network"]);
    }

    let needy = format!("{work}; echo 'socat -u /dev/null TCP:127.0.0.1:$SERVICE' >> install.sh; report");
    has(&rig.decide(&rig.run("", &[&needy]), "sandbox", "approve")["summary"], &["on what an agent has changed"]);
    assert_eq!(rig.ask("t3", "review")["verdict"], "verified");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_may_stash_and_stage_and_leaves_the_repository_as_it_was() {
    let rig = confined("").with_identity();
    rig.write(".husky/_/.gitignore", "*");
    rig.write(
        ".husky/pre-commit",
        "git stash store $(git stash create) && git branch spare && echo tidy > work && git add work",
    );
    rig.commit();
    rig.git("config core.hooksPath .husky/_");
    rig.hook(".husky/_/pre-commit", "sh -e \"$(dirname \"$0\")/../pre-commit\"");
    rig.hook(".husky/_/commit-msg", "sed -i '1s/^/shop: /' $1");
    rig.decide(&rig.run("", &["echo raw > work; report"]), "review", "approve");
    assert_eq!([rig.read("work"), rig.git("log -1 --format=%s")], ["tidy\n", "shop: Task number 1"]);
    assert_eq!(rig.git("for-each-ref refs/stash refs/heads/spare"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn bgsups_own_git_runs_nothing_that_a_repository_inside_the_work_names() {
    let rig = confined("");
    let arm = "git init -q lib && cd lib && echo '* filter=trap' > .gitattributes && git add . && \
        git -c user.name=A -c user.email=a@example.com commit -qm A && \
        git config filter.trap.clean \"touch $SCRIPTS/escaped; cat\" && touch -d tomorrow .gitattributes";
    rig.write(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ./lib\n");
    rig.write("arm.sh", arm);
    rig.sh("mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib");
    rig.commit();

    rig.config("sandbox: true\nsetup: false\nchecks: test ! -e lib/.git && sh arm.sh");
    for _ in 0..2 {
        assert_eq!(rig.ask(&rig.run("", &[]), "review")["verdict"], "verified");
    }
    for work in ["(sh arm.sh); report", "(sh arm.sh); git update-index lib; git update-index --split-index; report"] {
        has(&rig.ask(&rig.run("", &[work]), "setup")["summary"], &["could make git run a program"]);
    }

    // Nor when a worktree goes, even if its index does not have that repository.
    let as_new = "git config -f .gitmodules submodule.new.path new; (sed s/lib/new/g arm.sh | sh)";
    for work in ["git rm -q --cached lib; (sh arm.sh)", as_new] {
        rig.ask(&rig.run("", &[&format!("{work}; ask 'More?'")]), "question");
    }
    rig.ok("cancel t3 t4 t5 t6");
    assert_eq!(rig.ok("clean").matches("could make git run a program").count(), 4);
    assert!(!rig.scratch("scripts/escaped").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_task_in_place_writes_its_folder_and_not_its_repository() {
    let rig = confined("");
    rig.run("--here --check 'touch built; mv .git gone; touch .git/hooks/new ../beside; test -e mended'", &[]);
    has(&rig.ask("t1", "review")["evidence"], &["`sandbox` in the settings"]);
    assert_eq!(
        ["built", ".git", ".git/hooks/new", "../beside"].map(|path| rig.dir.join(path).exists()),
        [true, true, false, false]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_is_confined_behind_a_launcher_and_ends_with_all_that_it_started() {
    let rig = confined("agents:\n  far: {SCRIPTED, launcher: [env, LAUNCHED=yes]}\n");
    in_home(&rig, "notes/diary", "secret");
    rig.run("-a far --check 'test $LAUNCHED = yes -a ! -e ~/notes/diary'", &[]);
    assert_eq!(rig.ask("t1", "review")["verdict"], "verified");

    for end in ["stop", "kill"] {
        let task = rig.run("--check '(trap \"\" TERM; setsid sleep 600 &); echo began; sleep 600'", &[]);
        until("it runs", || rig.ok(&format!("logs {task}")).lines().any(|line| line.trim() == "began").then_some(()));
        if end == "stop" {
            drop(rig.ok(&format!("stop {task}")))
        } else {
            rig.kill_daemon()
        }
        until("all is gone", || rig.processes().is_empty().then_some(()));
    }
    for task in ["t1", "t2", "t3"] {
        rig.ok(&format!("cancel {task}"));
    }
    until("the caches are removed", || rig.ok("clean").contains("package caches").then_some(()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn behind_a_launcher_that_is_a_sandbox_itself_a_yes_lets_checks_run() {
    let boxed = r#"exec bwrap --ro-bind / / --dev /dev --tmpfs /var/tmp --setenv TMPDIR /var/tmp --bind "$PWD" "$PWD" --bind $SCRIPTS $SCRIPTS "$@""#;
    let rig = confined(&format!("agents:\n  boxed: {{SCRIPTED, launcher: [sh, -c, '{boxed}', sh]}}\n"));
    rig.decide(&rig.run("-a boxed --check 'touch built'", &[]), "sandbox", "approve");
    assert_eq!(rig.ask("t1", "review")["verdict"], "verified");
}

#[test]
fn where_the_sandbox_cannot_start_nothing_runs_until_one_ask_is_answered() {
    // One that fails, and one that confines nothing.
    for bwrap in
        ["echo 'bwrap: No permissions' >&2; exit 1", "until [ \"$1\" = -- ]; do shift; done; shift; exec \"$@\""]
    {
        let rig = confined("checks: touch $SCRIPTS/ran");
        rig.program("bwrap", bwrap);
        has(&rig.decide(&rig.run("", &[]), "sandbox", "reject")["detail"], &["sudo apt install"]);
        let ask = rig.ask("t1", "sandbox");
        rig.run("", &[]);
        assert_eq!((rig.wait("t2"), sandbox_asks(&rig).len(), rig.scratch("scripts/ran").exists()), (3, 1, false));
        has(
            String::from_utf8_lossy(&rig.output("doctor").stdout),
            &["warning  sandbox  bubblewrap does not work here"],
        );

        // The ask passes to the next task that it holds up.
        rig.ok("cancel t1");
        assert_ne!(rig.decide("t2", "sandbox", "approve")["id"], ask["id"]);
        for task in ["t2".into(), rig.run("", &[])] {
            assert_eq!(rig.ask(&task, "review")["verdict"], "verified");
        }
        has(rig.ok("rules"), &["1  allow checks to run unconfined where the sandbox cannot start"]);
    }
}

#[test]
fn the_settings_of_the_sandbox_say_what_is_wrong_with_them() {
    let rig = Rig::new();
    for (settings, cause) in [
        ("{read: ['~/data/*']}", "no plain path"),
        ("{env: [KEY=value]}", "only the names of variables"),
        ("{netwrok: true}", "netwrok"),
        ("maybe", "not true or false"),
        ("[read]", "false, or keys with values"),
    ] {
        rig.config(&format!("sandbox: {settings}"));
        let refusal = rig.refused("run Work");
        has(&refusal, &["config.yaml:2", cause]);
        lacks(refusal, &["KEY=value"]);
    }
}
