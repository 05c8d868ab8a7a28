//! A repository's checkouts, and what the user is doing in them. Only files and processes are read, so nothing hangs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use rustix::process::Pid;

use super::{Git, OWN_MARK};
use crate::pure::domain::{BranchName, CommitId};
use crate::system::os;

/// The commands that move a checkout's HEAD or write its index.
const CHECKOUT_WRITERS: [&str; 17] = [
    "add",
    "am",
    "apply",
    "bisect",
    "checkout",
    "cherry-pick",
    "commit",
    "merge",
    "mv",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "rm",
    "stash",
    "switch",
];

/// The others that lock refs.
const REF_WRITERS: [&str; 11] = [
    "branch",
    "fetch",
    "gc",
    "pack-refs",
    "push",
    "receive-pack",
    "reflog",
    "symbolic-ref",
    "tag",
    "update-ref",
    "worktree",
];

#[derive(Clone, Debug)]
pub struct Repository {
    /// The main checkout, or in a bare repository `git_dir`.
    pub root: PathBuf,
    /// The part that all worktrees share.
    pub git_dir: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    pub dir: PathBuf,
    /// Its own part of the repository, with its HEAD and its index.
    pub git_dir: PathBuf,
}

/// What the file of HEAD or of a branch says.
pub(super) enum LooseRef {
    Commit(CommitId),
    Branch(BranchName),
}

/// A linked worktree as its repository lists it.
pub struct Registration {
    /// Its part of the repository.
    pub git_dir: PathBuf,
    /// The folder that it names, if it names one.
    pub dir: Option<PathBuf>,
}

impl Repository {
    /// The main checkout and every linked one whose folder is there.
    pub fn checkouts(&self) -> Vec<Checkout> {
        let linked = self.registrations().filter_map(|Registration { git_dir, dir }| {
            Checkout::at(&dir?.canonicalize().ok()?).filter(|checkout| checkout.git_dir == git_dir)
        });
        self.main_checkout().into_iter().chain(linked).collect()
    }

    fn main_checkout(&self) -> Option<Checkout> {
        Checkout::at(&self.root).filter(|main| main.git_dir == self.git_dir && !self.is_bare())
    }

    /// Whether it has a main checkout, and `root` is not that. Git does not record where the checkout of a separate
    /// git directory is, so from a linked worktree it cannot be found.
    pub fn lacks_main_checkout(&self) -> bool {
        !self.is_bare() && self.main_checkout().is_none()
    }

    pub fn registrations(&self) -> impl Iterator<Item = Registration> {
        fs::read_dir(self.git_dir.join("worktrees")).into_iter().flatten().flatten().map(|entry| {
            let link = read_path(&entry.path().join("gitdir"), "").map(|link| entry.path().join(link));
            Registration { git_dir: entry.path(), dir: link.and_then(|link| Some(link.parent()?.into())) }
        })
    }

    fn is_bare(&self) -> bool {
        let says_so = |config: String| config.lines().any(|line| line.split_whitespace().eq(["bare", "=", "true"]));
        fs::read_to_string(self.git_dir.join("config")).is_ok_and(says_so)
    }

    /// Whether a command of the user's may hold a ref's lock.
    pub fn has_ref_writer(&self) -> bool {
        let checkouts = self.checkouts();
        let is_here = |dir: &Path| dir.starts_with(&self.git_dir) || checkouts.iter().any(|found| found.dir == dir);
        let writes = |name: &str| CHECKOUT_WRITERS.contains(&name) || REF_WRITERS.contains(&name);
        user_commands(writes).iter().any(|process| is_here(&process.dir))
    }

    /// The process of a `git gc` that is under way.
    pub fn running_gc(&self) -> Option<Pid> {
        let pid = fs::read_to_string(self.git_dir.join("gc.pid")).ok()?.split(' ').next()?.parse().ok()?;
        os::pid(pid).filter(|pid| os::is_running(*pid))
    }
}

impl Checkout {
    /// The checkout whose top is `dir`, if its part of the repository is there too.
    pub fn at(dir: &Path) -> Option<Checkout> {
        let git_dir = Checkout::link(dir).unwrap_or_else(|| dir.join(".git")).canonicalize().ok()?;
        git_dir.is_dir().then_some(Checkout { dir: dir.canonicalize().ok()?, git_dir })
    }

    /// Where the `.git` file in `dir` points.
    pub fn link(dir: &Path) -> Option<PathBuf> {
        read_path(&dir.join(".git"), "gitdir: ").map(|link| dir.join(link))
    }

    pub fn index(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    pub fn index_lock(&self) -> PathBuf {
        self.git_dir.join("index.lock")
    }

    /// The branch that it is on. `git` is asked only where refs are kept in a table, or that branch is symbolic.
    pub fn branch(&self, git: &Git) -> Result<Option<BranchName>> {
        match self.loose_ref("HEAD") {
            Some(LooseRef::Commit(_)) => Ok(None),
            Some(LooseRef::Branch(branch)) => self.real_branch(git, &branch).map(Some),
            None => git.head_branch(),
        }
    }

    /// The branch itself, or the one that it is a symbolic ref to. Such a ref is never packed.
    pub(super) fn real_branch(&self, git: &Git, branch: &BranchName) -> Result<BranchName> {
        let file = self.file_of_ref(&branch.reference());
        let may_be_symbolic = self.has_table() || file.is_symlink() || read_path(&file, "ref: ").is_some();
        if may_be_symbolic { git.follow_symbolic(branch) } else { Ok(branch.clone()) }
    }

    /// `None` for one that is packed, in a table, or not there.
    pub(super) fn loose_ref(&self, name: &str) -> Option<LooseRef> {
        let file = Some(self.file_of_ref(name)).filter(|file| !self.has_table() && !file.is_symlink())?;
        let text = fs::read_to_string(file).ok()?;
        let text = text.trim_end();
        if let Some(branch) = text.strip_prefix("ref: refs/heads/") {
            return Some(LooseRef::Branch(branch.into()));
        }
        let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| LooseRef::Commit(text.into()))
    }

    /// Whether it is certain that there is no such ref. Git packs a ref before it deletes its file, so the file is
    /// looked for first.
    pub(super) fn lacks_ref(&self, name: &str) -> bool {
        let is_missing = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        let is_unpacked = || match fs::read(self.file_of_ref("packed-refs")) {
            Ok(packed) => memchr::memmem::find(&packed, name.as_bytes()).is_none(),
            Err(error) => is_missing(error),
        };
        let keeps_refs_in_files = self.file_of_ref("refs/heads").is_dir();
        keeps_refs_in_files && self.file_of_ref(name).symlink_metadata().is_err_and(is_missing) && is_unpacked()
    }

    fn file_of_ref(&self, name: &str) -> PathBuf {
        let to_shared = if name == "HEAD" { None } else { read_path(&self.git_dir.join("commondir"), "") };
        self.git_dir.join(to_shared.unwrap_or_default()).join(name)
    }

    /// It spares a repository without remotes a process.
    pub(super) fn may_have_remote(&self) -> bool {
        fs::read_to_string(self.file_of_ref("config")).map_or(true, |settings| settings.contains("[remote"))
    }

    fn has_table(&self) -> bool {
        self.git_dir.join("reftable").is_dir()
    }

    /// Whether a rebase here, running or paused, will set this branch when it ends.
    pub fn is_rebasing(&self, branch: &BranchName) -> bool {
        ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"].iter().any(|file| {
            fs::read_to_string(self.git_dir.join(file))
                .is_ok_and(|names| names.lines().any(|name| name == branch.reference()))
        })
    }

    /// Whether a merge or the like has stopped part way.
    pub fn has_unfinished_command(&self, git: &Git) -> Result<bool> {
        const REFS: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];
        if REFS.iter().chain(&["MERGE_HEAD", "rebase-apply"]).any(|file| self.git_dir.join(file).exists()) {
            return Ok(true);
        }
        Ok(self.has_table() && (git.resolve(REFS[0])?.is_some() || git.resolve(REFS[1])?.is_some()))
    }

    /// The user's commands that may be changing it now.
    pub fn writers(&self) -> Vec<Pid> {
        let all = user_commands(|name| CHECKOUT_WRITERS.contains(&name));
        all.into_iter().filter(|process| process.dir == self.dir).map(|process| process.pid).collect()
    }

    pub fn has_writer(&self) -> bool {
        !self.writers().is_empty()
    }
}

/// Git moves to the top of its checkout before it reads anything, so a process's directory says where it works.
fn user_commands(wanted: impl Fn(&str) -> bool) -> Vec<os::Process> {
    let mut processes = os::processes("git");
    processes.retain(|process| {
        !process.args.iter().any(|arg| arg == OWN_MARK) && subcommand(&process.args).is_some_and(&wanted)
    });
    processes
}

fn subcommand(args: &[String]) -> Option<&str> {
    let mut words = args.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-c" | "-C" | "--git-dir" | "--work-tree" => {
                words.next();
            }
            _ if word.starts_with('-') => {}
            _ => return Some(word),
        }
    }
    None
}

fn read_path(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = fs::read(file).ok()?;
    let path = bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    (!path.is_empty()).then(|| std::ffi::OsStr::from_bytes(path).into())
}

#[test]
fn a_subcommand_is_found_behind_gits_own_options() {
    for (line, expected) in [
        ("git switch main", Some("switch")),
        ("git -C commit -c a=b --no-pager log --grep commit", Some("log")),
        ("git --version", None),
    ] {
        let args: Vec<_> = line.split(' ').map(String::from).collect();
        assert_eq!(subcommand(&args), expected);
    }
}
