//! Finds what the user has in a checkout that a move would overwrite or delete.
//!
//! Git's own rehearsal passes over ignored files, skip-worktree files and all that is inside a submodule.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lock::LockedCheckout;
use super::write::{AT_ONCE, is_file};
use crate::pure::domain::Move;
use crate::pure::text;
use crate::system::git::{self, Checkout, Difference, Git};
use crate::system::workspace::side_by_side;

impl LockedCheckout {
    /// The user's changes that the move would touch, if there are any.
    pub(super) fn files_in_the_way(&self, step: &Move) -> Result<Option<String>> {
        let git = self.on_index_copy()?;
        if self.seemingly_in_the_way(&git, &self.checkout.dir, step)?.is_none() {
            return Ok(None);
        }
        // A file that was only touched seems changed until the index has looked at it again.
        git.query(["update-index", "-q", "--unmerged", "--refresh"])?;
        self.seemingly_in_the_way(&git, &self.checkout.dir, step)
    }

    fn seemingly_in_the_way(&self, git: &Git, dir: &Path, step: &Move) -> Result<Option<String>> {
        let (in_the_way, rehearsal) = side_by_side(
            || self.users_paths(git, dir, step),
            || git.output(["read-tree", "--dry-run", "-m", "-u", &step.from, &step.to], b""),
        );
        let in_the_way = in_the_way?;
        let rehearsal = rehearsal?;
        if !in_the_way.is_empty() {
            return Ok(Some(text::some_of(in_the_way)));
        }
        if rehearsal.status.success() {
            return Ok(None);
        }
        let refusal = git.refusal(&rehearsal);
        if refusal.is::<git::DiskFull>() { Err(refusal) } else { Ok(Some(refusal.to_string())) }
    }

    fn users_paths(&self, git: &Git, dir: &Path, Move { from, to }: &Move) -> Result<BTreeSet<String>> {
        let changes = git.differences(from, to)?;
        let changed: HashSet<_> = changes.iter().map(|change| change.path.as_path()).collect();
        let folders: HashSet<_> = changed.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        // With none named, git looks at all.
        let named = if changes.len() <= AT_ONCE { &changes[..] } else { &[] };
        let list = |args: &[&str]| {
            let args = ["--literal-pathspecs"].iter().chain(args).chain(&["--"]).map(Path::new);
            git.bytes(args.chain(named.iter().map(|change| change.path.as_path())), b"")
        };

        let edited = list(&["diff-index", "--name-only", "-z", "--ignore-submodules=all", from])?;
        let mut paths: Vec<_> = git::entries(&edited).map(git::path).filter(|path| changed.contains(&**path)).collect();

        // A file that is only in the index may be where the move puts a folder, or the other way round.
        let staged = git.paths(["diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", from])?;
        let clashes = |path: &PathBuf| folders.contains(&**path) || path.ancestors().any(|at| changed.contains(at));
        paths.extend(staged.into_iter().filter(clashes));

        // Folded, since on a Mac a file that is renamed to another case is in its own way.
        let fold = |path: &Path| path.as_os_str().to_ascii_lowercase();
        let removed: HashSet<_> =
            changes.iter().filter(|change| change.new.is_none()).map(|change| fold(&change.path)).collect();
        for change in &changes {
            let occupants = self.occupants(dir, change)?.into_iter();
            paths.extend(occupants.filter(|occupant| !removed.contains(&fold(occupant))));
        }

        let mut names: BTreeSet<_> = paths.iter().map(|path| path.display().to_string()).collect();
        // Those that a sparse checkout leaves out are marked so too, and are not there.
        let flagged = list(&["ls-files", "-z", "-t"])?;
        let skipped = git::entries(&flagged).filter_map(|entry| entry.strip_prefix(b"S ")).map(git::path);
        let skipped = skipped.filter(|path| changed.contains(&**path) && is_file(dir, path));
        names.extend(skipped.map(|path| format!("{} (skip-worktree)", path.display())));
        Ok(names)
    }

    /// What git does not track, and would have to go for this change.
    fn occupants(&self, dir: &Path, change: &Difference) -> Result<Vec<PathBuf>> {
        let Difference { path, old, new, is_submodule, old_mode, new_mode } = change;
        let becomes_a_file = *is_submodule && old_mode != new_mode && old.is_some() && new.is_some();
        // A submodule that goes leaves its folder, and one that comes takes over the folder that is there.
        if old.is_some() && !becomes_a_file {
            return Ok(Vec::new());
        }
        if let Some(file) = path.ancestors().find(|place| is_file(dir, place)) {
            return Ok(if old.is_none() { vec![file.into()] } else { Vec::new() });
        }
        if *is_submodule && old.is_none() {
            return Ok(Vec::new());
        }
        if becomes_a_file && self.is_spare_clone(&dir.join(path), old.as_deref())? {
            return Ok(Vec::new());
        }
        let is_beyond_link = path.ancestors().any(|place| place != Path::new("") && dir.join(place).is_symlink());
        Ok(if is_beyond_link { Vec::new() } else { contents(dir, path) })
    }

    /// Whether a submodule's folder has nothing but this commit's files, with its history kept elsewhere.
    fn is_spare_clone(&self, folder: &Path, commit: Option<&str>) -> Result<bool> {
        if Checkout::link(folder).is_none() {
            return Ok(false);
        }
        let inner = self.git.in_dir(folder);
        let status = ["status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(inner.resolve("HEAD")?.as_deref() == commit && inner.run(status)?.is_empty())
    }
}

/// The files in a folder. A repository counts as one, by its `.git`.
fn contents(dir: &Path, folder: &Path) -> Vec<PathBuf> {
    if dir.join(folder).join(".git").exists() {
        return vec![folder.join(".git")];
    }
    let entries = std::fs::read_dir(dir.join(folder)).into_iter().flatten().flatten();
    let paths = entries.map(|entry| folder.join(entry.file_name()));
    paths.flat_map(|path| if is_file(dir, &path) { vec![path] } else { contents(dir, &path) }).collect()
}
