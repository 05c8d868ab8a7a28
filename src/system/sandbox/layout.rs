//! Lays out the files that a confined command sees on this machine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::{caches, toolchains};
use crate::pure::sandbox::{Access, Confinement, Policy, secrets};
use crate::system::os;

const SYSTEM: &str = "
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /gnu /snap /home/linuxbrew /run/current-system
    /var/cache/fontconfig /System/Library /System/Volumes/Preboot /System/Cryptexes /Library /Applications
    /var/db/dyld /var/db/timezone /var/db/xcode_select_link /var/select
";
/// Root could read these.
const SYSTEMS_SECRETS: &str =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /Library/Keychains";
const GIT_SETTINGS: [&str; 2] = [".gitconfig", ".config/git/config"];
/// The variables that name the certificates of a company's registry.
const CERTIFICATES: [&str; 6] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO"];

#[derive(Default)]
pub struct Layout {
    pub policy: Policy,
    /// Those that tell programs where things are in it.
    pub variables: Vec<(OsString, OsString)>,
    home: PathBuf,
    /// For the stand-ins.
    files: PathBuf,
}

impl Layout {
    pub fn of_system() -> Layout {
        let mut layout = Layout::default();
        for folder in SYSTEM.split_whitespace() {
            layout.set(folder, Access::Read);
        }
        layout
    }

    /// Each step overrides those before it.
    pub fn new(confinement: &Confinement, dir: &Path, files: &Path) -> io::Result<Layout> {
        let home = os::resolve(&env::home_dir().unwrap_or_else(|| "/nonexistent".into()));
        let mut layout = Layout { home, files: files.into(), ..Layout::of_system() };
        layout.policy.has_network = confinement.has_network;
        layout.add_scratch_space();

        let is_private = |(_, access): &&(PathBuf, Access)| *access == Access::Hidden;
        let private: Vec<_> = confinement.paths.iter().filter(is_private).map(|(path, _)| os::resolve(path)).collect();
        for path in toolchains::find(&layout.home, &private, &os::resolve(dir)) {
            layout.set(path, Access::Read);
        }
        layout.add_caches(confinement, dir)?;
        layout.add_users_settings(confinement)?;

        for (path, access) in &confinement.paths {
            layout.set(path, access.clone());
        }
        for file in &confinement.censored {
            layout.censor(file)?;
        }
        layout.add_checkout(dir);
        layout.cover_hidden_files()?;
        Ok(layout)
    }

    /// A path that is not there is left out. The links on its way are kept.
    pub fn set(&mut self, path: impl AsRef<Path>, access: Access) {
        let path = self.expand(path.as_ref());
        let Ok(real) = path.canonicalize() else { return };
        if real != path {
            for link in path.ancestors().filter(|step| step.is_symlink()) {
                let (Some(folder), Some(name)) = (link.parent(), link.file_name()) else { continue };
                self.policy.paths.insert(os::resolve(folder).join(name), Access::Link(os::resolve(link)));
            }
        }
        self.policy.paths.insert(real, access);
    }

    fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }

    fn add_scratch_space(&mut self) {
        if let Some(home) = env::home_dir().filter(|home| home.parent().is_some()) {
            self.set(home, Access::Scratch);
        }
        if cfg!(target_os = "macos") {
            // Its own tools find the user's temporary folder without asking TMPDIR.
            self.set(env::temp_dir(), Access::Write);
        } else {
            self.set("/tmp", Access::Scratch);
            self.set("/var/tmp", Access::Scratch);
            self.variables.push(("TMPDIR".into(), "/tmp".into()));
        }
    }

    fn add_caches(&mut self, confinement: &Confinement, dir: &Path) -> io::Result<()> {
        let own = self.expand(&confinement.caches);
        self.variables
            .extend(caches::pnpm_store(&own, dir).into_iter().map(|(name, store)| (name.into(), store.into())));
        let users = |name: &str| env::var_os(name).map(PathBuf::from);
        let caches = caches::choose(&own, confinement.has_network, &self.home, users)?;
        for folder in caches.users {
            self.set(folder, Access::Read);
        }
        for (variable, folder) in caches.own {
            self.set(&folder, Access::Write);
            self.variables.push((variable.into(), folder.into()));
        }
        Ok(())
    }

    fn add_users_settings(&mut self, confinement: &Confinement) -> io::Result<()> {
        // A file's path may begin elsewhere, as that of cargo's can.
        let cargo = env::var_os("CARGO_HOME").map_or_else(|| self.home.join(".cargo"), PathBuf::from);
        let home = self.home.clone();
        let place = |file: &str| file.strip_prefix(".cargo/").map_or_else(|| home.join(file), |name| cargo.join(name));

        for file in secrets::credential_files().chain(SYSTEMS_SECRETS.split(' ')) {
            let is_needed = confinement.installs && secrets::MANAGERS_LOGINS.contains(&file);
            self.set(place(file), if is_needed { Access::Read } else { Access::Hidden });
        }
        for file in secrets::managers_settings() {
            if confinement.installs { self.set(place(file), Access::Read) } else { self.censor(&place(file))? }
        }
        for file in GIT_SETTINGS {
            if let Some(copy) = self.censored_copy(&place(file))?.filter(|_| cfg!(target_os = "macos")) {
                // Seatbelt puts no file in another's place, and git gives up on one that it is denied.
                self.variables.push(("GIT_CONFIG_GLOBAL".into(), copy.into()));
            }
            self.censor(&place(file))?;
        }
        if confinement.has_network {
            for path in CERTIFICATES.into_iter().filter_map(env::var_os).chain(["/etc/resolv.conf".into()]) {
                self.set(path, Access::Read);
            }
        }
        Ok(())
    }

    fn censor(&mut self, file: &Path) -> io::Result<()> {
        let access = self.censored_copy(file)?.map_or(Access::Read, Access::StandIn);
        self.set(file, access);
        Ok(())
    }

    /// `None` if the file has no secret.
    fn censored_copy(&self, file: &Path) -> io::Result<Option<PathBuf>> {
        let bytes = fs::read(file).unwrap_or_default();
        let settings = String::from_utf8_lossy(&bytes);
        let censored = secrets::censor(&settings);
        if censored == settings {
            return Ok(None);
        }
        let copy = tempfile::NamedTempFile::new_in(&self.files)?.keep()?.1;
        fs::write(&copy, censored)?;
        Ok(Some(copy))
    }

    /// Git runs what a repository's own files say, so those of the checkout and of its submodules stay as they are.
    fn add_checkout(&mut self, dir: &Path) {
        self.set(dir, Access::Write);
        let top = os::resolve(dir);
        let modules = fs::read_to_string(top.join(".gitmodules")).unwrap_or_default();
        let settings = modules.lines().filter_map(|line| line.split_once('='));
        let submodules = settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| top.join(path.trim()));

        for repository in submodules.chain([top.clone()]) {
            // The work may have made any of these a link to somewhere else.
            let Some(git) = repository.join(".git").canonicalize().ok().filter(|git| git.starts_with(&top)) else {
                continue;
            };
            for folder in git.ancestors().skip(1).take_while(|folder| *folder != top) {
                self.policy.paths.entry(folder.into()).or_insert(Access::Write);
            }
            self.policy.paths.insert(git, Access::Read);
        }
    }

    /// Only a folder can be covered with an empty folder.
    fn cover_hidden_files(&mut self) -> io::Result<()> {
        let empty = self.files.join("empty");
        fs::write(&empty, "")?;
        let is_exposed_file = |path: &Path| self.policy.exposes(path) && !path.is_dir();
        let hidden =
            self.policy.paths.iter().filter(|(path, access)| **access == Access::Hidden && is_exposed_file(path));
        let covers: Vec<_> = hidden.map(|(path, _)| (path.clone(), Access::StandIn(empty.clone()))).collect();
        self.policy.paths.extend(covers);
        Ok(())
    }
}
