//! Remembers what a CLI said of its version, since some take seconds to say it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use semver::Version;

use crate::system::os::{self, Environment};
use crate::system::project::Project;

pub struct VersionNote {
    pub program: PathBuf,
    file: PathBuf,
    /// It has the program's file and the day, since a version manager's shim stays the same through an upgrade.
    key: String,
}

impl VersionNote {
    /// `None` if the program cannot be found from `dir`.
    pub fn of(project: &Project, environment: &Environment, program: &str, dir: &Path) -> Option<VersionNote> {
        let path = which::which_in(program, os::variable(environment, "PATH"), dir).ok()?;
        let found = path.metadata().ok()?;
        let key = format!("{} {}.{} {} ", found.ino(), found.ctime(), found.ctime_nsec(), ZonedDateTime::now().date());
        let file = project.state.join("versions").join(path.file_name()?);
        Some(VersionNote { program: path, file, key })
    }

    pub fn read(&self) -> Option<Version> {
        fs::read_to_string(&self.file).ok()?.strip_prefix(&self.key)?.parse().ok()
    }

    pub fn write(&self, version: &Version) -> std::io::Result<()> {
        fs::create_dir_all(self.file.parent().unwrap_or(&self.file))?;
        fs::write(&self.file, format!("{}{version}", self.key))
    }
}
