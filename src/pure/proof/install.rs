//! How a project's dependencies are installed, and which files decide what that installs.

use std::sync::LazyLock;

use regex::Regex;

struct Manager {
    /// The file that calls for it: its lock file, or else a manifest.
    mark: &'static str,
    program: &'static str,
    command: &'static str,
    /// It fills the cache for `command`, and runs no code of the project's or of a dependency's.
    download: Option<&'static str>,
}

/// Poetry would otherwise install into the user's own virtualenv, and point that at our checkout.
const POETRY: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true \
                      POETRY_VIRTUALENVS_IN_PROJECT=true poetry install";
/// Into a virtualenv of its own, since uv would run the interpreter that the checks have left in `.venv`.
const UV_DOWNLOAD: &str = "UV_PROJECT_ENVIRONMENT=\"$(mktemp -d)\" uv sync --frozen --no-build --no-install-workspace";
const NPM_DOWNLOAD: &str = "npm ci --ignore-scripts";
const BUN_DOWNLOAD: &str = "bun install --frozen-lockfile --ignore-scripts";

/// By language. Of one language, the first whose mark is there counts.
const MANAGERS: [&[Manager]; 5] = [
    &[
        Manager {
            mark: "pnpm-lock.yaml",
            program: "pnpm",
            command: "pnpm install --frozen-lockfile",
            download: Some("pnpm install --frozen-lockfile --ignore-scripts && rm -rf node_modules"),
        },
        Manager { mark: "yarn.lock", program: "yarn", command: "yarn install --frozen-lockfile", download: None },
        Manager {
            mark: "bun.lock",
            program: "bun",
            command: "bun install --frozen-lockfile",
            download: Some(BUN_DOWNLOAD),
        },
        Manager {
            mark: "bun.lockb",
            program: "bun",
            command: "bun install --frozen-lockfile",
            download: Some(BUN_DOWNLOAD),
        },
        Manager { mark: "package-lock.json", program: "npm", command: "npm ci", download: Some(NPM_DOWNLOAD) },
        Manager { mark: "npm-shrinkwrap.json", program: "npm", command: "npm ci", download: Some(NPM_DOWNLOAD) },
        // A library often commits no lock file.
        Manager {
            mark: "package.json",
            program: "npm",
            command: "npm install --no-package-lock",
            download: Some("npm install --no-package-lock --ignore-scripts"),
        },
    ],
    &[
        Manager {
            mark: "uv.lock",
            program: "uv",
            command: "env -u UV_PROJECT_ENVIRONMENT uv sync --locked",
            download: Some(UV_DOWNLOAD),
        },
        Manager { mark: "poetry.lock", program: "poetry", command: POETRY, download: None },
    ],
    &[
        Manager {
            mark: "Cargo.lock",
            program: "cargo",
            command: "cargo fetch --locked",
            download: Some("cargo fetch --locked"),
        },
        // A library often commits no lock file, and its confined checks cannot download.
        Manager { mark: "Cargo.toml", program: "cargo", command: "cargo fetch", download: Some("cargo fetch") },
    ],
    &[Manager { mark: "go.sum", program: "go", command: "go mod download", download: Some("go mod download") }],
    &[Manager {
        mark: "Gemfile.lock",
        program: "bundle",
        command: "BUNDLE_FROZEN=true bundle install",
        download: None,
    }],
];

/// The files through which a checkout can have a package manager run a program, or send its token elsewhere.
pub const MANAGERS_SETTINGS: &str = ".npmrc .pnpmfile.cjs .pnpmfile.mjs pnpm-workspace.yaml bunfig.toml uv.toml \
    .python-version .cargo/config .cargo/config.toml rust-toolchain rust-toolchain.toml .tool-versions mise.toml .mise.toml";

pub fn marks() -> impl Iterator<Item = &'static str> {
    MANAGERS.iter().copied().flatten().map(|manager| manager.mark)
}

/// The usual command for the marks at the top of a checkout, as far as their programs are installed.
pub fn usual_command(has_file: impl Fn(&str) -> bool, is_installed: impl Fn(&str) -> bool) -> Option<String> {
    joined(has_file, is_installed, |manager| Some(manager.command))
}

/// Likewise, the part of it that needs the network.
pub fn download_command(has_file: impl Fn(&str) -> bool, is_installed: impl Fn(&str) -> bool) -> Option<String> {
    joined(has_file, is_installed, |manager| manager.download)
}

fn joined(
    has_file: impl Fn(&str) -> bool,
    is_installed: impl Fn(&str) -> bool,
    command: fn(&Manager) -> Option<&'static str>,
) -> Option<String> {
    let managers = MANAGERS.iter().filter_map(|language| language.iter().find(|manager| has_file(manager.mark)));
    let commands: Vec<_> = managers.filter(|manager| is_installed(manager.program)).filter_map(command).collect();
    (!commands.is_empty()).then(|| commands.join(" && "))
}

/// Whether it is a lock file, or says what is to be installed.
pub fn is_manifest(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let names = concat!(
            r"package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc.*|pyproject\.toml|setup\.(py|cfg)|Pipfile",
            r"|(requirements|constraints).*\.(txt|in)|environment\.ya?ml|Cargo\.toml|go\.(mod|work)|Gemfile|.*\.gemspec",
            r"|composer\.json|mix\.exs|.*\.lock|\.gitmodules"
        );
        Regex::new(&format!("^({names})$")).expect("valid")
    });
    let name = path.rsplit('/').next().unwrap_or_default();
    NAME.is_match(name) || marks().any(|file| file == name)
}

/// Whether a change to this file calls for `setup` again. A change to what git ignores may have removed what it made.
pub fn is_input(path: &str, setup: &str) -> bool {
    decides_install(path, setup) || path.ends_with(".gitignore")
}

pub fn decides_install(path: &str, setup: &str) -> bool {
    let names = |wanted: &str| {
        setup.split([' ', ';', '<', '"', '\'', '\n']).any(|word| word.trim_start_matches("./") == wanted)
    };
    is_manifest(path) || names(path) || (path == "Makefile" && names("make"))
}

#[test]
fn each_language_gets_the_command_of_its_lock_file() {
    let command =
        |files: &str, programs: &str| usual_command(|file| files.contains(file), |name| programs.contains(name));
    assert_eq!(command("package-lock.json Cargo.lock", "npm cargo").unwrap(), "npm ci && cargo fetch --locked");
    assert_eq!(command("package-lock.json yarn.lock", "npm yarn").unwrap(), "yarn install --frozen-lockfile");
    assert_eq!(command("package.json", "npm").unwrap(), "npm install --no-package-lock");
    assert_eq!(command("package.json yarn.lock package-lock.json", "npm"), None);
}
