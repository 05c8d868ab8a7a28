//! A bare repository as the project's remote, a teammate who pushes to it, and hooks.

use std::fs;

use super::Rig;

impl Rig {
    /// `origin` has `main`, and no gh is on the path.
    pub fn with_remote(self) -> Rig {
        self.without_gh().with_origin()
    }

    /// A real one may run only under `.ci/sealed`.
    pub fn without_gh(mut self) -> Rig {
        let system = self.scratch("system");
        fs::create_dir(&system).unwrap();
        for program in fs::read_dir("/usr/bin").unwrap().flatten().filter(|program| program.file_name() != "gh") {
            std::os::unix::fs::symlink(program.path(), system.join(program.file_name())).unwrap();
        }
        self.env.insert("PATH".into(), format!("{}:{}", self.scratch("bin").display(), system.display()));
        self
    }

    pub fn with_origin(self) -> Rig {
        let rig = self.with_identity();
        rig.sh("git init -q --bare -b main ../origin.git; git remote add origin $HOME/../origin.git");
        rig.sh("git push -qu origin main; git clone -q ../origin.git ../teammate");
        rig
    }

    /// Git in the remote.
    #[track_caller]
    pub fn origin(&self, line: &str) -> String {
        self.git(&format!("-C ../origin.git {line}"))
    }

    /// Commits what a script does to a branch of the remote.
    #[track_caller]
    pub fn teammate(&self, branch: &str, script: &str) {
        self.sh(&format!(
            "cd ../teammate; git fetch -q; git checkout -q --detach origin/{branch}; {script}
             git add -A; git commit -q --allow-empty -m Theirs; git push -q origin HEAD:refs/heads/{branch}"
        ));
    }

    /// An executable at a path from the checkout, such as `.git/hooks/pre-commit`.
    pub fn hook(&self, path: &str, script: &str) {
        self.program("hook", script);
        fs::create_dir_all(self.dir.join(path).parent().unwrap()).unwrap();
        fs::rename(self.scratch("bin/hook"), self.dir.join(path)).unwrap();
    }
}
