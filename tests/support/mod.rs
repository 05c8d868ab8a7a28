//! A scratch project with scripted agents, and the built binary to run in it.

pub mod accidents;
pub mod browser;
pub mod github;
pub mod mcp;
pub mod model;
pub mod remote;
pub mod slurm;
pub mod ssh;
pub mod terminal;
mod waiting;
pub mod web;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bgsup");
pub const IMAGE: &[u8] = include_bytes!("../../fixtures/red.png");
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// Waits for something to have happened. The deadline only turns a hang into a failure.
#[track_caller]
pub fn until<T>(what: &str, mut happened: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(value) = happened() {
            return value;
        }
        assert!(Instant::now() < deadline, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn lacks(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

pub fn kill(pid: i32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid).unwrap(), signal);
}

#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: i32,
    pub command_line: String,
}

impl Process {
    fn read(pid: i32) -> Process {
        Process { pid, command_line: proc_file(pid, "cmdline").replace('\0', " ") }
    }

    pub fn is_keeper(&self) -> bool {
        self.command_line.starts_with("bgsup keep")
    }
}

/// Empty once the process has ended.
pub fn proc_file(pid: i32, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into_owned()
}

pub struct Rig {
    /// Projects that share a home share this too.
    scratch: Arc<tempfile::TempDir>,
    /// Where commands run. Its name has a space and an accent, so every test has those.
    pub dir: PathBuf,
    pub home: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Rig {
    /// A directory that is no repository.
    pub fn bare_in(parent: &Path) -> Rig {
        let scratch = tempfile::tempdir_in(parent).unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let dir = top.join("my café");
        let home = top.join("home");
        for folder in [&dir, &home, &top.join("scripts"), &top.join("bin")] {
            fs::create_dir(folder).unwrap();
        }

        // Only these are on the path beside the system's, so that no test can find a real agent CLI by chance.
        std::os::unix::fs::symlink(BINARY, top.join("bin/bgsup")).unwrap();
        let git = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|dir| dir.join("git"))
            .find(|git| git.is_file())
            .unwrap();
        std::os::unix::fs::symlink(git, top.join("bin/git")).unwrap();

        let path = |name: &str| top.join(name).display().to_string();
        let env = [
            ("HOME", path("home")),
            ("BGSUP_HOME", path("home")),
            ("SCRIPTS", path("scripts")),
            ("GIT_CEILING_DIRECTORIES", path("")),
            ("PATH", format!("{}:/usr/bin:/bin", path("bin"))),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        let env = env.into_iter().chain(std::env::var("BGSUP_PORTABLE").ok().map(|value| ("BGSUP_PORTABLE", value)));
        let rig =
            Rig { scratch: scratch.into(), dir, home, env: env.map(|(name, value)| (name.into(), value)).collect() };
        rig.config("");
        rig
    }

    pub fn bare() -> Rig {
        Rig::bare_in(&std::env::temp_dir())
    }

    /// A repository with one commit, on a machine where git knows nobody's name.
    pub fn new() -> Rig {
        Rig::bare().with_repository()
    }

    pub fn with_repository(self) -> Rig {
        self.git("init -q -b main");
        self.write("README.md", "one\ntwo\nthree\n");
        self.commit();
        self
    }

    /// Another repository of the same user's, whose agents have scripts of their own.
    pub fn beside(&self, path: &str) -> Rig {
        let dir = self.scratch(path);
        let scripts = self.scratch(&format!("scripts of {}", path.replace('/', " ")));
        for folder in [&dir, &scripts] {
            fs::create_dir_all(folder).unwrap();
        }
        let mut env = self.env.clone();
        env.insert("SCRIPTS".into(), scripts.display().to_string());
        Rig { scratch: self.scratch.clone(), dir, home: self.home.clone(), env }.with_repository()
    }

    fn scripts(&self) -> &Path {
        Path::new(&self.env["SCRIPTS"])
    }

    /// Settings, then after a line `agents:` more agents. `bot`, `ann` and `bob` are plain text, and `acp` is not.
    pub fn config(&self, more: &str) {
        let (settings, agents) = more.split_once("agents:\n").unwrap_or((more, ""));
        let agents =
            agents.replace("SCRIPTED", &format!("harness: text, command: [sh, '{SOURCE}/tests/support/agent.sh']"));

        let mut usual = String::new();
        for name in ["bot", "ann", "bob", "acp"] {
            if !agents.contains(&format!(" {name}:")) {
                let harness = if name == "acp" { "acp" } else { "text" };
                usual += &format!(
                    "  {name}: {{harness: {harness}, command: [sh, '{SOURCE}/tests/support/agent.sh', {name}]}}\n"
                );
            }
        }

        // Most checks are steered through files outside their checkout, where they also count their runs.
        let mut quiet = String::new();
        for (key, value) in [("sandbox:", "false"), ("proof_time:", "0s")] {
            if !settings.contains(key) {
                quiet += &format!("\n{key} {value}\n");
            }
        }
        let config = format!("default_agent: bot\n{settings}\nagents:\n{usual}{agents}{quiet}");
        fs::write(self.home.join("config.yaml"), config).unwrap();
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.home.parent().unwrap().join(name)
    }

    /// An executable on the path.
    pub fn program(&self, name: &str, script: &str) {
        // Written by another process: a file that this one had open for writing could be "busy" in a thread's fork.
        let mut writer = Command::new("sh")
            .args(["-c", "cat > \"$0\" && chmod +x \"$0\""])
            .arg(self.scratch("bin").join(name))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        write!(writer.stdin.take().unwrap(), "#!/bin/sh\n{script}\n").unwrap();
        assert!(writer.wait().unwrap().success());
    }

    /// What a task's agent does in each turn. The last script serves all later turns too.
    pub fn script(&self, task: &str, turns: &[&str]) {
        for (script, turn) in turns.iter().zip(1..) {
            fs::write(self.scripts().join(format!("{task}.{turn}")), script).unwrap();
        }
        if let Some(last) = turns.last() {
            fs::write(self.scripts().join(task), last).unwrap();
        }
    }

    pub fn open_gate(&self, name: &str) {
        fs::write(self.scripts().join(format!("{name}.open")), "").unwrap();
    }

    /// A file that an agent writes among its scripts, once it has.
    #[track_caller]
    pub fn trace(&self, name: &str) -> String {
        until(name, || fs::read_to_string(self.scripts().join(name)).ok())
    }

    #[track_caller]
    pub fn prompt(&self, task: &str, turn: u32) -> String {
        until("a prompt", || Some(self.trace(&format!("{task}.{turn}.prompt"))).filter(|prompt| !prompt.is_empty()))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.dir.join(path).parent().unwrap()).unwrap();
        fs::write(self.dir.join(path), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap()
    }

    /// A command line with the rig's environment and nothing else.
    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        succeeded(line, self.command("git", line).output().unwrap())
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("-c user.name=Test -c user.email=test@example.com commit -qm Change");
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(BINARY, line).output().unwrap()
    }

    pub fn feed(&self, line: &str, input: &[u8]) -> Output {
        let mut child = self
            .command(BINARY, line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        succeeded(line, self.output(line))
    }

    /// The message of a command that must exit 1.
    #[track_caller]
    pub fn refused(&self, line: &str) -> String {
        let output = self.output(line);
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    pub fn list(&self, line: &str) -> Vec<Value> {
        self.json(line).as_array().unwrap().clone()
    }

    pub fn trail(&self, kind: &str) -> Vec<Value> {
        self.ok("trail --json")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|entry| entry["kind"] == kind)
            .collect()
    }

    /// Queues a task whose agent follows these scripts.
    #[track_caller]
    pub fn run(&self, options: &str, turns: &[&str]) -> String {
        let id = format!("t{}", self.list("ls").len() + 1);
        self.script(&id, turns);
        assert_eq!(self.ok(&format!("run {options} 'Task number {}'", &id[1..])), id);
        id
    }

    pub fn task(&self, id: &str) -> Value {
        self.json(&format!("show {id}"))
    }

    pub fn dir_of(&self, task: &str) -> PathBuf {
        self.task(task)["dir"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn reaches(&self, task: &str, state: &str) -> Value {
        self.until(&format!("{task} is {state}"), || Some(self.task(task)).filter(|task| task["state"] == state))
    }

    /// Waits for a task's first open ask, which must be of this kind or cause.
    #[track_caller]
    pub fn ask(&self, task: &str, kind: &str) -> Value {
        let ask = self
            .until(&format!("{task} raises {kind}"), || self.list("inbox").into_iter().find(|ask| ask["task"] == task));
        assert!(ask["kind"] == kind || ask["cause"] == kind, "expected {kind}: {ask:#}");
        ask
    }

    /// Waits for a task's review, and for all the runs that add to it.
    #[track_caller]
    pub fn proven(&self, task: &str) -> Value {
        self.until("its proof is done", || Some(self.ask(task, "review")).filter(|ask| ask["proof"]["done"] == true))
    }

    /// Waits for an ask, and decides it with a line such as `reject -m No`.
    #[track_caller]
    pub fn decide(&self, task: &str, kind: &str, line: &str) -> Value {
        let ask = self.ask(task, kind);
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        self.ok(&format!("{verb} {} {rest}", ask["id"]));
        ask
    }

    /// As [`Rig::decide`], for a yes after which the work does not land.
    #[track_caller]
    pub fn comes_back(&self, task: &str, kind: &str, line: &str) -> Value {
        let ask = self.ask(task, kind);
        has(self.refused(&format!("{line} {}", ask["id"])), &["has come back"]);
        ask
    }

    pub fn wait(&self, tasks: &str) -> i32 {
        self.output(&format!("wait {tasks} --timeout 90s")).status.code().unwrap()
    }

    pub fn daemon(&self) -> i32 {
        self.json("daemon status")["pid"].as_i64().unwrap() as i32
    }

    pub fn state_dir(&self) -> PathBuf {
        self.json("daemon status")["state"].as_str().unwrap().into()
    }

    pub fn kill_daemon(&self) {
        let pid = self.daemon();
        kill(pid, Signal::KILL);
        until("the daemon dies", || proc_file(pid, "cmdline").is_empty().then_some(()));
    }

    /// The living processes that this rig started.
    fn all_processes(&self) -> Vec<Process> {
        let mark = format!("={}\0", self.env["SCRIPTS"]);
        let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(|pid| proc_file(*pid, "environ").contains(&mark)).map(Process::read).collect()
    }

    /// The children of a process, theirs, and so on.
    pub fn descendants(&self, of: i32) -> Vec<Process> {
        let threads = fs::read_dir(format!("/proc/{of}/task")).into_iter().flatten().flatten();
        let children: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();

        let mut descendants = Vec::new();
        for child in children.split_whitespace() {
            let pid = child.parse().unwrap();
            descendants.push(Process::read(pid));
            descendants.extend(self.descendants(pid));
        }
        descendants
    }

    /// Those of turns and checks, keepers included.
    pub fn processes(&self) -> Vec<Process> {
        let is_of_a_task = |process: &Process| {
            let line = &process.command_line;
            let is_daemon_or_tui = line.starts_with("bgsup daemon") || line.trim_end() == BINARY;
            let is_ignored = is_daemon_or_tui || line.starts_with("git ") || line.is_empty();
            !is_ignored
        };
        self.all_processes().into_iter().filter(is_of_a_task).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !self.dir.exists() {
            fs::create_dir_all(&self.dir).unwrap();
        }

        if std::thread::panicking() {
            for line in ["ls", "inbox", "trail"] {
                let output = String::from_utf8_lossy(&self.output(line).stdout).into_owned();
                eprintln!(
                    "--- {line}\n{}",
                    output.lines().filter(|line| !line.starts_with("    ")).collect::<Vec<_>>().join("\n")
                );
            }
            eprintln!("--- log\n{}", fs::read_to_string(self.state_dir().join("daemon.log")).unwrap_or_default());
        }

        self.output("daemon stop");
        for process in self.all_processes() {
            kill(process.pid, Signal::KILL);
        }
    }
}

#[track_caller]
fn succeeded(line: &str, output: Output) -> String {
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}
