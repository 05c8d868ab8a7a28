//! Ordinary projects in the sandbox, with no setting: real toolchains under HOME, and registries on loopback.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::sealed;
use crate::support::{Rig, SOURCE};

/// Serves a folder, and remembers what was asked for.
struct Registry {
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    fn serve(folder: PathBuf) -> Registry {
        let registry =
            Registry { server: tiny_http::Server::http("127.0.0.1:0").unwrap().into(), requests: Arc::default() };
        let (server, requests) = (registry.server.clone(), registry.requests.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                requests.lock().unwrap().push(request.url().into());
                let path = folder.join(request.url().trim_start_matches('/'));
                let (path, kind) =
                    if path.is_dir() { (path.join("index.html"), "text/html") } else { (path, "application/json") };
                let header = tiny_http::Header::from_bytes("Content-Type", kind).unwrap();
                let _ = match std::fs::read(path) {
                    Ok(bytes) => request.respond(tiny_http::Response::from_data(bytes).with_header(header)),
                    Err(_) => request.respond(tiny_http::Response::empty(404)),
                };
            }
        });
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// Calls a function of `toolchains.sh`.
fn step(manager: &str, name: &str) -> String {
    format!(". '{SOURCE}/tests/support/toolchains.sh'; {manager}_{name}")
}

/// The user's project has the dependency `one`. An agent changes its code, and another adds the dependency `two`.
fn try_out(manager: &str, bin: &str, check: &str) {
    let mut rig: Rig = sealed();
    let registry = Registry::serve(rig.scratch("registry"));
    let variables = [
        ("REGISTRY", format!("http://{}", registry.server.server_addr())),
        ("PUBLISHED", rig.scratch("registry").display().to_string()),
        ("REAL_CARGO", env!("CARGO").into()),
    ];
    rig.env.extend(variables.map(|(name, value)| (name.into(), value)));
    rig.sh(&format!("set -e; {}", step(manager, "install")));
    let path = format!("{}/{bin}:{}:/usr/bin:/bin", rig.home.display(), rig.scratch("bin").display());
    rig.env.insert("PATH".into(), path);
    rig.sh(&format!("set -e; {}", step(manager, "start")));
    rig.commit();
    rig.config(&format!("sandbox: true\nchecks: {check}"));

    let written =
        "find ~ -newer ../mark -type f ! -path \"$HOME/projects/*\" ! -path \"$HOME/news/*\" ! -path \"$HOME/ports/*\"";
    rig.sh("touch ../mark");
    let review = rig.ask(&rig.run("", &["echo More >> README.md; report"]), "review");
    assert_eq!(review["verdict"], "verified", "{review:#}");
    assert_eq!(rig.sh(written), "", "nothing of the user's is written");

    let review = rig.ask(&rig.run("", &[&format!("({}) >&2 && report", step(manager, "add"))]), "review");
    assert_eq!(review["verdict"], "verified", "{review:#}");
    assert!(!registry.requests.lock().unwrap().contains(&"/from-a-script".into()), "an install script had the network");
}

#[test]
#[ignore = "needs rustup"]
fn cargo() {
    try_out("cargo", ".cargo/bin", "cargo test");
}

#[test]
#[ignore = "needs rustup"]
fn cargo_without_a_lock_file() {
    try_out("library", ".cargo/bin", "cargo test");
}

#[test]
#[ignore = "needs node"]
fn npm() {
    try_out("npm", ".nvm/versions/node/v1/bin", "npm test");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    try_out("pnpm", ".nvm/versions/node/v1/bin", "pnpm test");
}

#[test]
#[ignore = "needs Python"]
fn a_virtualenv() {
    try_out("venv", "envs/shop/bin", "python -c 'import cart'");
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    try_out("uv", ".local/bin", "uv run python -c 'import cart'");
}

#[test]
#[ignore = "needs go"]
fn go() {
    try_out("go", "golang/bin", "go vet ./...");
}
