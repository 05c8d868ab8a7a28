//! Makes things go wrong at a chosen git command of the daemon's, and looks for what that has left.

use std::fs;
use std::path::PathBuf;

use super::{Rig, SOURCE, until};

/// Shell that kills the daemon alone, the git command alone, or the daemon with all of that command's processes.
pub const KILL_DAEMON: &str = "kill -KILL $PPID; exit 1";
pub const KILL_GIT: &str = "kill -KILL $$";
pub const KILL_ALL: &str = "kill -KILL $PPID 0";

impl Rig {
    /// A repository whose `git` can be trapped.
    pub fn with_traps() -> Rig {
        let mut rig = Rig::new();
        let link = rig.scratch("bin/git");
        rig.env.insert("REAL_GIT".into(), fs::read_link(&link).unwrap().display().to_string());
        fs::remove_file(&link).unwrap();
        std::os::unix::fs::symlink(format!("{SOURCE}/tests/support/git.sh"), link).unwrap();
        rig
    }

    /// With the git that the path has as `newest-git`.
    pub fn with_newest_git(self) -> Rig {
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
        let git = folders.iter().find_map(|folder| folder.join("newest-git").canonicalize().ok()).unwrap();
        fs::remove_file(self.scratch("bin/git")).unwrap();
        std::os::unix::fs::symlink(git, self.scratch("bin/git")).unwrap();
        self
    }

    /// A repository that keeps its refs in a table, as those of git 3.0 do.
    pub fn with_reftable() -> Rig {
        let mut rig = Rig::bare().with_newest_git();
        rig.env.insert("GIT_DEFAULT_REF_FORMAT".into(), "reftable".into());
        rig.with_repository()
    }

    /// Plays `accident` at the `count`th command whose directory and words match the shell pattern.
    pub fn trap(&self, count: usize, pattern: &str, accident: &str) {
        let file = |name: &str| self.scratch("scripts").join(name);
        for name in ["trap", "trap.count", "trap.sprung"] {
            // These exist only after an earlier trap.
            let _ = fs::remove_file(file(name));
        }
        fs::write(file("accident"), accident).unwrap();
        fs::write(file("trap.new"), format!("{count} {pattern}\n")).unwrap();
        fs::rename(file("trap.new"), file("trap")).unwrap();
    }

    pub fn has_sprung(&self) -> bool {
        self.scratch("scripts/trap.sprung").exists()
    }

    /// Shell as the user, in the checkout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        super::succeeded(script, self.command("sh", "-ec").arg(script).output().unwrap())
    }

    pub fn with_identity(self) -> Rig {
        fs::write(self.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        self
    }

    /// The subjects of the commits that tasks have made on a branch, oldest first.
    pub fn landed(&self, branch: &str) -> Vec<String> {
        self.git(&format!("log --reverse --format=%s --grep ^Bgsup-Reviewed {branch} --"))
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Once every task has ended and been cleaned up, nothing of ours may be left.
    #[track_caller]
    pub fn assert_no_debris(&self) {
        let files = walkdir::WalkDir::new(self.dir.join(".git")).into_iter().flatten().map(|file| file.into_path());
        let is_debris = |file: &PathBuf| {
            let name = file.file_name().unwrap().to_string_lossy();
            let is_gits = name.ends_with(".lock") || name == "packed-refs.new";
            let is_ours = name.starts_with("bgsup-t") && name.contains('.');
            is_gits || is_ours
        };
        assert_eq!(files.filter(is_debris).collect::<Vec<_>>(), [] as [PathBuf; 0]);
        assert_eq!(self.git("for-each-ref --format=%(refname) refs/heads/bgsup"), "");

        let state = self.state_dir();
        for folder in
            [self.dir.join(".git/worktrees"), state.join("worktrees"), state.join("aside"), state.join("scratch")]
        {
            // A check slot's checkout is meant to stay.
            let is_empty = || match fs::read_dir(&folder) {
                Ok(entries) => entries.flatten().all(|entry| entry.file_name() == "check-1"),
                Err(_) => true,
            };
            until(&format!("{} is empty", folder.display()), || is_empty().then_some(()));
        }
    }
}
