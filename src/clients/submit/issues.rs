//! Tasks from a forge's issues. Their text is quoted in the prompt, and is never read for commands or files.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::{Draft, Submitter, attempts};
use crate::pure::domain::{Issue, Spec};
use crate::pure::prompt::IssueText;
use crate::pure::text;
use crate::system::config;
use crate::system::forge::{Gh, IssueHeading, Repository};
use crate::system::git::Git;

impl Submitter {
    pub fn open_issues(&self) -> Result<Vec<IssueHeading>> {
        self.gh().open_issues(&self.repository(None)?).context("the open issues cannot be listed")
    }

    /// These attempts, which are mostly one, for each issue.
    pub(super) fn for_issues(&self, attempts: &[Spec], typed: &[String]) -> Result<Draft> {
        let pattern = &attempts[0];
        let prompts = config::prompts(&self.project, config::prompt_overrides(&self.project)?)?;
        let (mut groups, mut said) = (Vec::new(), Vec::new());
        for (repository, number) in self.find_issues(pattern, typed)? {
            let name = format!("{}#{number}", repository.path());
            let issue = self.gh().issue(&repository, number).with_context(|| format!("{name} cannot be read"))?;
            said.extend(caveats(&name, &issue));
            let title = if pattern.title.is_empty() { &issue.title } else { &pattern.title };
            let (title, prompt) = (text::one_line(title, 80), prompts.issue(&issue, &pattern.prompt)?);
            let issue = Some(Issue { url: issue.url, name });
            let about_it = |spec: &Spec| Spec {
                title: title.clone(),
                prompt: prompt.clone(),
                issue: issue.clone(),
                ..spec.clone()
            };
            groups.push(attempts.iter().map(about_it).collect());
        }
        Ok(Draft { specs: attempts::in_one_list(groups), caveats: said })
    }

    /// Each once.
    fn find_issues(&self, pattern: &Spec, typed: &[String]) -> Result<Vec<(Repository, u64)>> {
        let words = typed.iter().flat_map(|words| words.split([',', ' ', '\n'])).filter(|word| !word.is_empty());
        let mut own = None;
        let mut found = Vec::new();
        for word in words.collect::<IndexSet<_>>() {
            let issue = match word.trim_start_matches('#').parse() {
                Ok(number) if let Some(own) = own.clone() => (own, number),
                Ok(number) => (own.insert(self.repository(Some(pattern))?).clone(), number),
                Err(_) => Repository::of_page(word, "issues")
                    .or_else(|| Repository::of_issue_name(word))
                    .with_context(|| format!("`{}` is neither an issue's number nor its URL", text::name(word)))?,
            };
            if !found.contains(&issue) {
                found.push(issue);
            }
        }
        ensure!(!found.is_empty(), "name an issue by its number or its URL");
        Ok(found)
    }

    /// The one that a task's pull request would be opened in.
    fn repository(&self, task: Option<&Spec>) -> Result<Repository> {
        let gh = self.gh();
        let target = task.and_then(|task| task.place.start.as_ref()?.branch.clone());
        let tracking = gh.0.tracking(&target.or(gh.0.head_branch()?).unwrap_or_default())?;
        let into = gh.destination(&tracking, std::env::var("GH_REPO").ok().as_deref())?.into;
        into.repository.with_context(|| format!("the remote {} is on no GitHub that gh is logged in to", into.label))
    }

    fn gh(&self) -> Gh {
        Gh(Git::at(&self.project.root))
    }
}

fn caveats(name: &str, issue: &IssueText) -> Vec<String> {
    let strangers: IndexSet<_> = issue.posts.iter().filter(|post| post.is_strangers).map(|post| &post.author).collect();
    let mut caveats = Vec::new();
    if !issue.is_open {
        caveats.push(format!("{name} is closed."));
    }
    if !strangers.is_empty() {
        let names = text::a_few_of(strangers);
        caveats.push(format!("{name} has words of strangers to the project ({names}), marked so for the agent."));
    }
    caveats
}
