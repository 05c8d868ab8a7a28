//! The package caches of a project's own. Confined code never writes to the user's, whose content the user runs.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Whose caches a command fills. An agent must not be able to edit a dependency of the checks.
pub const AGENTS: &str = "agents";
pub const CHECKS: &str = "checks";

/// The variables that move a cache which holds nothing that an install needs afterwards.
const BUILD_CACHES: [&str; 8] = [
    "npm_config_cache",
    "PNPM_HOME",
    "YARN_CACHE_FOLDER",
    "BUN_INSTALL_CACHE_DIR",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "GOCACHE",
    "BUNDLE_USER_CACHE",
];

/// A cache from which a project's dependencies are used where they lie.
struct Store {
    variable: &'static str,
    /// The user's, under the home folder.
    usual: &'static str,
    /// What of it holds downloads.
    parts: &'static [&'static str],
}

const STORES: [Store; 7] = [
    Store { variable: "POETRY_CACHE_DIR", usual: ".cache/pypoetry", parts: &["virtualenvs", "artifacts"] },
    Store { variable: "GEM_HOME", usual: ".gem", parts: &[""] },
    Store { variable: "CARGO_HOME", usual: ".cargo", parts: &["registry", "git"] },
    Store { variable: "GOMODCACHE", usual: "go/pkg/mod", parts: &[""] },
    Store { variable: "COREPACK_HOME", usual: ".cache/node/corepack", parts: &[""] },
    Store { variable: "YARN_GLOBAL_FOLDER", usual: ".yarn/berry", parts: &[""] },
    Store { variable: "GRADLE_USER_HOME", usual: ".gradle", parts: &["caches", "wrapper"] },
];

/// Cargo looks for them in the folder that its variable moves.
const CARGO_SETTINGS: [&str; 4] = ["config", "config.toml", "credentials", "credentials.toml"];

#[derive(Default)]
pub struct Caches {
    /// Each folder under its variable.
    pub own: Vec<(&'static str, PathBuf)>,
    /// Those that are only to be read.
    pub users: Vec<PathBuf>,
}

/// Until something can be or has been downloaded into a store of the project's, the user's serves.
pub fn choose(
    root: &Path,
    can_download: bool,
    home: &Path,
    variable: impl Fn(&str) -> Option<PathBuf>,
) -> io::Result<Caches> {
    let folder_for = |name: &str| root.join(name.to_lowercase());
    let mut caches = Caches { own: BUILD_CACHES.map(|name| (name, folder_for(name))).into(), users: Vec::new() };
    for Store { variable: name, usual, parts } in STORES {
        let (own, users) = (folder_for(name), variable(name).unwrap_or_else(|| home.join(usual)));
        let is_filled = |part: &&str| fs::read_dir(own.join(part)).is_ok_and(|mut entries| entries.next().is_some());
        if !can_download && !parts.iter().any(is_filled) {
            caches.users.extend(parts.iter().map(|part| users.join(part)));
            continue;
        }
        if name == "CARGO_HOME" {
            link_cargos_settings(&users, &own)?;
        }
        caches.own.push((name, own));
    }
    caches.own.iter().try_for_each(|(_, folder)| fs::create_dir_all(folder))?;
    Ok(caches)
}

/// The variables that name pnpm's store, where a checkout uses pnpm. It refuses a `node_modules` from another store, so
/// whoever works in a worktree needs those that its `setup` had.
pub fn pnpm_store(root: &Path, checkout: &Path) -> Vec<(&'static str, PathBuf)> {
    let names = ["npm_config_store_dir", "pnpm_config_store_dir"].into_iter();
    names
        .filter(|_| checkout.join("pnpm-lock.yaml").exists())
        .map(|name| (name, root.join("pnpm_home/store")))
        .collect()
}

/// Anything else of these names was left by confined code, for a later command to obey.
fn link_cargos_settings(users: &Path, own: &Path) -> io::Result<()> {
    fs::create_dir_all(own)?;
    for name in CARGO_SETTINGS.into_iter().chain(["bin"]) {
        let (link, target) = (own.join(name), users.join(name));
        if fs::read_link(&link).is_ok_and(|known| known == target) {
            continue;
        }
        let _ = fs::remove_file(&link).or_else(|_| fs::remove_dir_all(&link));
        match std::os::unix::fs::symlink(&target, &link) {
            // Another command is starting too.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            linked => linked?,
        }
    }
    Ok(())
}
