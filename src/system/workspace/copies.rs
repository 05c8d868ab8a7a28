//! Keeps the user's own files, which bgsup or `setup` has copied into a worktree, out of its work.
//!
//! An ignore rule cannot do that, since the agent may change the rule, force the file in, or move it. So the copies
//! are listed by path, and a hard link to each, beside the worktree, tells them under any other name: by their inode,
//! by their content, or for one that has left its place by most of its words.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ignored::Ignored;
use super::lists::List;
use super::snapshot::Snapshot;
use super::{TaskContext, deliverable, worktree};
use crate::pure::domain::{Concern, Warning};
use crate::pure::text;
use crate::system::cli_settings::is_agent_file;
use crate::system::git::{self, Git};

/// The list of the copies, in which a folder of dependencies is one entry, and the folder of their links.
const COPIES: &str = "copies";
const LINKS: &str = "links";
/// The list of those that the agent's last turn would have brought into the work.
const WITHHELD: &str = "withheld";

/// A larger file is no list of variables.
const LARGEST_SETTINGS: u64 = 64 << 10;

/// Files that are not empty, by their size, so that few have to be read to find a file's twin.
struct BySize(HashMap<u64, Vec<PathBuf>>);

impl BySize {
    fn of(files: impl Iterator<Item = PathBuf>) -> BySize {
        let mut sizes = HashMap::<_, Vec<_>>::new();
        for file in files {
            if let Some(size @ 1..) = size_of_file(&file) {
                sizes.entry(size).or_default().push(file);
            }
        }
        BySize(sizes)
    }

    fn has_twin(&self, file: &Path) -> bool {
        let Some(others) = size_of_file(file).and_then(|size| self.0.get(&size)) else { return false };
        let Ok(content) = fs::read(file) else { return false };
        others.iter().any(|other| fs::read(other).is_ok_and(|other| other == content))
    }
}

impl TaskContext {
    pub(super) fn note_copies(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let mut copies = self.read_list(COPIES)?.unwrap_or_default();
        for path in paths {
            let file = self.dir()?.join(&path);
            let link = self.beside(LINKS).join(&path);
            if size_of_file(&file).is_some() && !link.exists() {
                fs::create_dir_all(link.parent().unwrap_or(&link))?;
                // A disk without hard links still tells a copy by its content.
                fs::hard_link(&file, &link).or_else(|_| worktree::copy(&file, &link))?;
            }
            copies.insert(path);
        }
        self.write_list(COPIES, &copies)
    }

    /// Takes for a copy whatever has the path or the content of a file that git ignores in the user's checkout.
    pub(super) fn note_copies_by_setup(&self) -> Result<()> {
        let dir = self.dir()?;
        let checkout = self.source_checkout();
        if git::Checkout::at(checkout).is_none() {
            return Ok(());
        }
        let users = Ignored::of(&self.git_in(checkout), checkout)?;
        let own = Ignored::of(&self.git_in(dir), dir)?;
        let untracked = self.git_in(dir).paths(["ls-files", "-z", "--others", "--exclude-standard"])?;

        let originals = BySize::of(users.files.iter().map(|path| checkout.join(path)));
        let is_copy = |path: &PathBuf| {
            users.files.contains(path) || users.generated.contains(path) || originals.has_twin(&dir.join(path))
        };
        self.note_copies(own.files.into_iter().chain(own.generated).chain(untracked).filter(is_copy))
    }

    /// Takes the copies out of the index that `git` works on, and gives their paths there.
    pub(super) fn withhold_copies(&self, git: &Git) -> Result<Vec<PathBuf>> {
        let copies = self.read_list(COPIES)?.unwrap_or_default();
        if copies.is_empty() {
            return Ok(Vec::new());
        }
        let dir = self.dir()?;
        let base = &self.worktree()?.base;
        let links: Vec<_> = deliverable::walk(&self.beside(LINKS)).collect();
        let inodes: Vec<_> = links.iter().filter_map(|link| inode(link)).collect();
        let has_left =
            |link: &&PathBuf| link.strip_prefix(self.beside(LINKS)).is_ok_and(|path| !dir.join(path).exists());
        let gone: Vec<_> = links.iter().filter(has_left).filter_map(|link| words_of(link)).collect();
        let is_edited_from_one = |file: &Path| {
            let words = if gone.is_empty() { None } else { words_of(file) };
            words.is_some_and(|words| gone.iter().any(|old| 2 * old.intersection(&words).count() > old.len()))
        };
        let contents = BySize::of(links.into_iter());
        let wanted: Vec<_> =
            self.users_deliverables().map(|wanted| Path::new(wanted.trim_start_matches("./"))).collect();

        let mut withheld = Vec::new();
        for change in git.differences(base, &git.run(["write-tree"])?)? {
            let Some(blob) = &change.new else { continue };
            let file = dir.join(&change.path);
            let has_the_path = change.old.is_none() && change.path.ancestors().any(|place| copies.contains(place));
            let is_moved = inode(&file).is_some_and(|own| inodes.contains(&own))
                || contents.has_twin(&file)
                || (change.old.is_none() && is_edited_from_one(&file));
            // A copy may be no more than the repository's own example.
            let is_copy = has_the_path || (is_moved && !git.run(["ls-tree", "-r", base])?.contains(blob));
            // The user has to have named the copy itself, and not some folder around it.
            let is_wanted = |place: &Path| wanted.contains(&place) && (place == change.path || copies.contains(place));
            if is_copy && !change.path.ancestors().any(is_wanted) {
                withheld.push(change.path);
            }
        }
        git.on_paths(["reset", "--quiet", base], &withheld)?;
        Ok(withheld)
    }

    pub(super) fn has_copies(&self) -> Result<bool> {
        Ok(self.read_list(COPIES)?.is_some_and(|copies| !copies.is_empty()))
    }

    pub(super) fn withheld(&self) -> Result<List> {
        Ok(self.read_list(WITHHELD)?.unwrap_or_default())
    }

    /// Those that git would have taken through the agent's doing, and not because the target does not ignore them.
    pub(super) fn withheld_from_agent(&self, snapshot: &Snapshot) -> Result<List> {
        if snapshot.withheld.is_empty() {
            return Ok(List::new());
        }
        let git = self.git_in_workspace()?;
        let changed = git.changed_paths(&self.worktree()?.base, &snapshot.tree)?;
        let has_new_rules = changed.iter().any(|path| path.ends_with(".gitignore"));
        let added = List::from_iter(git.paths(["ls-files", "-z"])?);
        let copies = self.read_list(COPIES)?.unwrap_or_default();
        let is_moved = |path: &Path| !path.ancestors().any(|place| copies.contains(place));
        let edited = self.without_own(snapshot.withheld.iter().filter(|path| is_agent_file(path)).cloned())?;
        let is_agents_doing = |path: &&PathBuf| {
            let is_exposed = has_new_rules && !is_agent_file(path);
            is_exposed || added.contains(*path) || edited.contains(*path) || is_moved(path)
        };
        Ok(snapshot.withheld.iter().filter(is_agents_doing).cloned().collect())
    }

    /// For the review. Once the work is committed, nothing else shows that the agent had forced a copy in.
    pub(super) fn note_withheld(&self, paths: List) -> Result<()> {
        if paths == self.withheld()? { Ok(()) } else { self.write_list(WITHHELD, &paths) }
    }

    pub(super) fn withheld_warning(&self) -> Result<Option<Warning>> {
        let files = text::some_of(self.withheld()?.iter().map(|path| path.display()));
        let text =
            format!("The work would have held your ignored or untracked files, which are left out of it: {files}");
        Ok((!files.is_empty()).then_some(Warning { about: Concern::Files(Vec::new()), text }))
    }

    /// Those that may be lists of variables.
    pub(super) fn texts_of_copies(&self) -> impl Iterator<Item = String> {
        let links = deliverable::walk(&self.host().beside(LINKS));
        links.filter_map(|link| small_text(&link))
    }
}

fn small_text(file: &Path) -> Option<String> {
    size_of_file(file).filter(|size| *size <= LARGEST_SETTINGS)?;
    text::decode(&fs::read(file).ok()?).ok()
}

fn words_of(file: &Path) -> Option<HashSet<String>> {
    Some(
        small_text(file)?
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect(),
    )
}

/// `None` for anything but a regular file.
fn size_of_file(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len())
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|found| found.ino())
}
