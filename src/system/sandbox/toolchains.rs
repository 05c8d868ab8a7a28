//! Finds the compilers and interpreters that are installed outside the system's folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::system::os;

/// Where version managers and installers keep programs, under the home folder.
const USUAL: &str = "
    .rustup .nvm .fnm .volta .bun/bin .deno/bin .pyenv .rbenv .rvm .gem .asdf .sdkman .ghcup .opam .dotnet sdk
    .local/lib .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/fnm
    .local/share/mise .local/state/mise/trusted-configs .local/share/pnpm Library/pnpm .local/share/pypoetry
    .local/share/virtualenvs .virtualenvs .local/share/gem
    .tool-versions .python-version .config/mise/config.toml .config/git/ignore .config/husky
    .cache/pre-commit .cache/prek .cache/ms-playwright Library/Caches/ms-playwright .cache/puppeteer .cache/Cypress
";
const VARIABLES: &str = "
    RUSTUP_HOME GOROOT JAVA_HOME ANDROID_HOME PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR
    GEM_HOME VIRTUAL_ENV CONDA_PREFIX UV_PYTHON_INSTALL_DIR PRE_COMMIT_HOME PLAYWRIGHT_BROWSERS_PATH
";
/// A folder that has one of these beside its `bin` is all one toolchain.
const MARKS: [&str; 8] = [
    "pyvenv.cfg",
    "conda-meta",
    "pkg/tool",
    "lib/rustlib",
    "lib/node_modules",
    "lib/modules",
    "lib/ruby",
    "lib/pkgconfig",
];

/// Of the `private` folders, only installed dependencies are among them. Nothing that lies in `checkout` is followed,
/// since confined code writes there.
pub fn find(home: &Path, private: &[PathBuf], checkout: &Path) -> BTreeSet<PathBuf> {
    let usual = USUAL.split_whitespace().map(|folder| home.join(folder));
    let named = VARIABLES.split_whitespace().filter_map(env::var_os).map(PathBuf::from);
    let is_in_checkout = |path: &Path| path.ancestors().any(|step| os::resolve(step).starts_with(checkout));
    let is_candidate = |path: &PathBuf| path.is_absolute() && path.exists() && !is_in_checkout(path);
    let mut found: BTreeSet<_> = usual.chain(named).filter(is_candidate).collect();

    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(is_candidate).collect::<Vec<_>>();
    for folder in on_path.iter().filter(|folder| !os::resolve(folder).starts_with("/usr") && *folder != "/bin") {
        let is_private = private.iter().any(|private| os::resolve(folder).starts_with(private));
        let Some(own) = installation_of(folder, home).or_else(|| (!is_private).then(|| folder.clone())) else {
            continue;
        };
        found.insert(own);

        let links = fs::read_dir(folder).into_iter().flatten().flatten();
        for link in links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            // Its own target, and the last one's, which differ where it leads through a link such as `current`.
            let targets = [fs::read_link(link.path()).map(|target| folder.join(target)), link.path().canonicalize()];
            for program in targets.into_iter().flatten().filter(|program| program.is_file()) {
                found.insert(program.parent().and_then(|folder| installation_of(folder, home)).unwrap_or(program));
            }
        }
    }

    let is_too_wide =
        |path: &Path| private.iter().map(PathBuf::as_path).chain([home]).any(|inner| inner.starts_with(path));
    found.retain(|path| !is_too_wide(&os::resolve(path)));
    found
}

/// All that the programs in a folder need, if they are part of something larger.
fn installation_of(folder: &Path, home: &Path) -> Option<PathBuf> {
    if let Some(modules) = folder.ancestors().filter(|step| step.ends_with("node_modules")).last() {
        return Some(modules.into());
    }
    let prefix = folder.parent().filter(|prefix| *prefix != home && *prefix != home.join(".local"))?;
    MARKS.iter().any(|mark| prefix.join(mark).exists()).then(|| prefix.into())
}
