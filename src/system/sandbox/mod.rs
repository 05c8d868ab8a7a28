//! Confines a command on this machine: with bubblewrap on Linux, and with Seatbelt on macOS.

pub mod caches;
mod layout;
mod toolchains;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::Result;
use layout::Layout;

use crate::pure::sandbox::{Access, Confinement, Policy, bubblewrap, seatbelt, secrets};
use crate::pure::text;

/// Without these a package manager would wait for a registry that it cannot reach.
const OFFLINE: [(&str, &str); 4] =
    [("CARGO_NET_OFFLINE", "true"), ("npm_config_offline", "true"), ("UV_OFFLINE", "1"), ("PIP_RETRIES", "0")];

/// Why the sandbox cannot start, and what to do about that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// The same command in the sandbox. `files` is an empty folder that lasts as long as the command.
pub fn confine(command: Command, confinement: &Confinement, files: &Path) -> Result<Command> {
    let dir = command.get_current_dir().unwrap_or(Path::new("."));
    let unwritable = |error| Unavailable(format!("the folders that it needs cannot be made: {error}"));
    // The proof is a process of its own, and takes as long as all the rest.
    let (proof, layout, mut variables) = thread::scope(|scope| {
        let proving = scope.spawn(prove);
        let layout = Layout::new(confinement, dir, files).map_err(unwritable);
        let variables = kept_variables(&command, confinement);
        (proving.join().expect("it does not panic"), layout, variables)
    });
    let mut layout = match proof.and(layout) {
        Err(_) if confinement.is_optional => return Ok(command),
        layout => layout?,
    };

    variables.append(&mut layout.variables);
    if !confinement.has_network {
        variables.extend(OFFLINE.map(|(name, value)| (name.into(), value.into())));
    }

    let mut confined = wrapper(&layout.policy, dir);
    confined.arg(command.get_program()).args(command.get_args()).env_clear().envs(variables);
    Ok(confined)
}

/// Runs one command in the sandbox, to see that a write which is allowed works, and that one which is not fails.
pub fn prove() -> Result<(), Unavailable> {
    let attempt = || {
        let scratch = tempfile::tempdir()?;
        let [allowed, forbidden] = ["allowed", "forbidden"].map(|name| scratch.path().join(name));
        fs::create_dir(&allowed).and_then(|()| fs::create_dir(&forbidden))?;
        let mut layout = Layout::of_system();
        layout.set(&allowed, Access::Write);
        layout.set(&forbidden, Access::Read);

        let mut probe = wrapper(&layout.policy, &allowed);
        let output =
            probe.args(["/bin/sh", "-c", "echo > mark; echo > ../forbidden/mark"]).stdin(Stdio::null()).output()?;
        anyhow::ensure!(!forbidden.join("mark").exists(), "it let a forbidden write pass");
        anyhow::ensure!(allowed.join("mark").exists(), text::last_lines(&String::from_utf8_lossy(&output.stderr), 3));
        Ok(())
    };
    attempt().map_err(|error| Unavailable(explain(&error)))
}

fn explain(error: &anyhow::Error) -> String {
    if cfg!(target_os = "macos") {
        format!(
            "Seatbelt does not work here: {error}. It cannot be used inside another sandbox, so start bgsup outside."
        )
    } else if which::which("bwrap").is_err() {
        "bubblewrap is not installed. Install it with `sudo apt install bubblewrap socat`, or your system's like."
            .into()
    } else {
        format!(
            "bubblewrap does not work here: {error}. It needs user namespaces. A container has to allow them, and on \
             Ubuntu this does: `sudo apt install apparmor-profiles && sudo apparmor_parser -r \
             /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`."
        )
    }
}

fn wrapper(policy: &Policy, dir: &Path) -> Command {
    let (program, arguments) = if cfg!(target_os = "macos") {
        ("/usr/bin/sandbox-exec", seatbelt::arguments(policy))
    } else {
        ("bwrap", bubblewrap::arguments(policy, dir))
    };
    // By our own PATH, since the command's may lead into the work.
    let mut command = Command::new(which::which(program).unwrap_or(program.into()));
    command.args(arguments).current_dir(dir);
    command
}

fn kept_variables(command: &Command, confinement: &Confinement) -> Vec<(OsString, OsString)> {
    let mut variables: Vec<_> = env::vars_os().collect();
    for (name, value) in command.get_envs() {
        variables.retain(|(known, _)| known != name);
        variables.extend(value.map(|value| (name.into(), value.into())));
    }
    variables.retain(|(name, value)| {
        let name = name.to_string_lossy();
        let is_granted = confinement.variables.iter().any(|granted| *granted == name);
        let is_needed = confinement.installs && secrets::is_managers_variable(&name);
        is_granted || is_needed || !secrets::is_secret_variable(&name, &value.to_string_lossy())
    });
    variables
}

#[test]
#[cfg_attr(not(target_os = "macos"), ignore = "needs Seatbelt")]
fn seatbelt_takes_the_profile_and_holds_a_command_to_it() {
    prove().unwrap();
    let [dir, files, caches, private] = [(); 4].map(|()| tempfile::tempdir().unwrap());
    fs::write(private.path().join("diary"), "").unwrap();
    let paths = vec![(private.path().into(), Access::Hidden)];
    for has_network in [false, true] {
        let confinement =
            Confinement { paths: paths.clone(), caches: caches.path().into(), has_network, ..Confinement::default() };
        for (script, works) in [("touch own \"$(mktemp)\"", true), ("cat \"$0/diary\"", false), ("ls ~", false)] {
            let mut command = Command::new("sh");
            command.args(["-c", script]).arg(private.path()).current_dir(&dir);
            assert_eq!(
                confine(command, &confinement, files.path()).unwrap().status().unwrap().success(),
                works,
                "{script}"
            );
        }
    }
}
