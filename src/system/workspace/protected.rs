//! Warns of a change to a file that decides what runs, or what is checked, or that the user protects.

use anyhow::Result;

use super::TaskContext;
use super::deliverable::matching;
use crate::pure::domain::{Concern, Span, Warning};
use crate::pure::text;
use crate::system::cli_settings::is_agent_file;

const HOOKS: &str = "the git hooks";

/// Files and folders at any depth, in lower case, by what they are part of.
const ALWAYS: [(&str, &str); 3] = [
    (
        "CI",
        ".github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .circleci .buildkite .ci jenkinsfile .travis.yml \
         azure-pipelines.yml bitbucket-pipelines.yml .drone.yml .woodpecker* .forgejo/workflows .gitea/workflows",
    ),
    (HOOKS, ".husky .githooks .pre-commit-config.yaml lefthook*.yml .lefthook*"),
    ("bgsup's settings", ".bgsup.yaml .worktreeinclude"),
];

impl TaskContext {
    pub(super) fn protected_warnings(&self, span: &Span) -> Result<Vec<Warning>> {
        let top = self.top()?;
        let changes = self.git_for_trees(&top)?.differences(span.base(), span.work())?;
        let mut paths: Vec<String> = changes.iter().map(|change| change.path.to_string_lossy().into()).collect();

        let mut warnings = Vec::new();
        let mut warn = |what: &str, is_part: &dyn Fn(&str) -> bool| {
            let files: Vec<_> = paths.extract_if(.., |path| is_part(path)).collect();
            if !files.is_empty() {
                let text = format!("The work changes {what}: {}", text::some_of(&files));
                warnings.push(Warning { about: Concern::Files(files), text });
            }
        };
        for (what, names) in ALWAYS {
            let patterns: Vec<_> = names.split_whitespace().map(|name| format!("**/{name}")).collect();
            let is_part = matching(&patterns);
            // On a Mac, `.Claude` is the same folder.
            warn(what, &|path| is_part(&path.to_lowercase()));
        }
        warn("agents' settings", &|path| is_agent_file(path.as_ref()));
        if self.is_measured_in_repository()? {
            let folder = self.git_in(&top).hooks_folder()?;
            let top = top.canonicalize()?;
            warn(HOOKS, &|path| top.join(path).parent() == Some(&folder) && folder != top);
        }
        warn("what you protect", &matching(&self.settings().protect));
        Ok(warnings)
    }
}
