//! A policy as the arguments of Linux's `bwrap`. They build a file system that has nothing else.

use std::ffi::OsString;
use std::path::Path;

use super::policy::{Access, Policy};

/// Without capabilities, root cannot undo a mount either. The keeper ends the processes, so that they get its grace.
const ALWAYS: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL --dev /dev --proc /proc";

/// The command follows them.
pub fn arguments(policy: &Policy, dir: &Path) -> Vec<OsString> {
    let mut words: Vec<_> = ALWAYS.split(' ').map(Path::new).collect();
    if !policy.has_network {
        words.push(Path::new("--unshare-net"));
    }
    for (path, access) in policy.rules() {
        let (option, source) = match access {
            Access::Hidden | Access::Scratch => ("--tmpfs", None),
            Access::Read => ("--ro-bind", Some(path)),
            Access::Write => ("--bind", Some(path)),
            Access::StandIn(other) => ("--ro-bind", Some(other.as_path())),
            Access::Link(target) => ("--symlink", Some(target.as_path())),
        };
        words.extend([Some(Path::new(option)), source, Some(path)].into_iter().flatten());
    }
    words.extend(["--remount-ro", "/", "--chdir"].map(Path::new));
    words.extend([dir, Path::new("--")]);
    words.into_iter().map(Into::into).collect()
}
