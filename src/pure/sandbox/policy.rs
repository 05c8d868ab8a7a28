//! What a confined command can reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    /// Hidden too. Where the system can, an empty folder takes its place, which is gone when the command ends.
    Scratch,
    Read,
    Write,
    /// Hidden too. Where the system can, this other file takes its place.
    StandIn(PathBuf),
    /// A symbolic link on the way to something that can be reached.
    Link(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// With all links followed. The nearest entry above a file decides, and without one it is hidden.
    pub paths: BTreeMap<PathBuf, Access>,
    /// Without it there is only loopback.
    pub has_network: bool,
}

impl Policy {
    /// Whether a folder above the path shows it.
    pub fn exposes(&self, path: &Path) -> bool {
        matches!(self.above(path), Some(Access::Read | Access::Write))
    }

    fn above(&self, path: &Path) -> Option<&Access> {
        path.ancestors().skip(1).find_map(|folder| self.paths.get(folder))
    }

    /// The entries that change something, each after those of the folders above it.
    pub(super) fn rules(&self) -> impl Iterator<Item = (&Path, &Access)> {
        let changes_something = |(path, access): &(&Path, &Access)| match access {
            Access::Hidden => self.exposes(path),
            Access::Link(_) => !self.exposes(path),
            Access::Read => self.above(path) != Some(&Access::Read),
            // Even inside another, a writable folder is thereby kept from being renamed.
            Access::Write | Access::Scratch | Access::StandIn(_) => true,
        };
        self.paths.iter().map(|(path, access)| (path.as_path(), access)).filter(changes_something)
    }
}
