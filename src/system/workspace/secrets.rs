//! Warns of secrets in what a task would publish: its added lines, its files' names, and its words.

use std::fs;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use super::{TaskContext, deliverable};
use crate::pure::domain::{Concern, Evidence, Span, Warning};
use crate::pure::text;
use crate::pure::text::secrets::{Hit, Secrets};
use crate::pure::view::{FileChange, Sign};
use crate::system::git::Git;

const SECRET_NAMES: &str = ".env .envrc .netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dev.vars id_rsa \
    id_dsa id_ecdsa id_ed25519 credentials credentials.json credentials.yaml credentials.yml secrets.json secrets.yaml \
    secrets.yml secrets.toml service-account.json serviceaccount.json kubeconfig";
const SECRET_EXTENSIONS: &str = "env pem key p8 p12 pfx jks keystore ppk kdbx tfstate";
/// In a name such as `.env.example`.
const HARMLESS_ENDINGS: &str = "example sample template dist defaults";

/// How many secrets are looked for in the target, which may have had them all along. Any more are taken for new.
const MOST_LOOKUPS: usize = 20;

impl TaskContext {
    /// Those of the task's environment, and of the files that were copied from the user's checkout.
    pub(super) fn secrets(&self) -> Secrets {
        let noted = fs::read(self.project.masks(self.task.id)).unwrap_or_default();
        let mut secrets: Secrets = serde_json::from_slice(&noted).unwrap_or_default();
        for (name, value) in self.environment.iter() {
            secrets.consider(&name.to_string_lossy(), &value.to_string_lossy());
        }
        for text in self.texts_of_copies() {
            secrets.consider_file(&text);
        }
        secrets
    }

    /// For the name of a branch, which may be pushed.
    pub(super) fn public_title(&self) -> String {
        self.secrets().mask(&self.task.spec.title)
    }

    pub(super) fn secret_warnings(&self, evidence: &Evidence) -> Result<Vec<Warning>> {
        let secrets = self.secrets();
        let mut warnings = self.named_like_secrets(evidence)?;
        if let Some(span) = &evidence.span {
            warnings.extend(self.secrets_in_lines(&secrets, span)?);
        }
        if self.task.makes_a_commit() {
            let message = self.state.commit_message(&self.task);
            let summary = self.state.summary_of_change(&self.task);
            self.note_masks(&[&message, &summary, &self.task.spec.title, &text::list(&evidence.findings)])?;
            let mut told = IndexSet::new();
            for (place, words) in [("The commit message", message), ("The report's summary", summary)] {
                for Hit { what, .. } in secrets.find(&words).into_iter().filter(|hit| told.insert(hit.what.clone())) {
                    let text = format!("{place} holds {what}, which will be masked");
                    warnings.push(Warning { about: Concern::Files(Vec::new()), text });
                }
            }
        }
        Ok(warnings)
    }

    /// The work may be accepted from another shell, whose environment lacks the secrets that have to be masked.
    fn note_masks(&self, words: &[&str]) -> Result<()> {
        let checks = self.state.checks(&self.task);
        let Some(found) = self.secrets().within(&[words, &checks].concat().join("\n")) else { return Ok(()) };
        let file = self.project.masks(self.task.id);
        fs::create_dir_all(file.parent().unwrap_or(&self.project.state))?;
        let draft = tempfile::NamedTempFile::new_in(self.project.scratch())?;
        fs::write(&draft, serde_json::to_vec(&found)?)?;
        Ok(draft.persist(file).map(drop)?)
    }

    /// Agents are told to list every file that they make, so a report excuses none.
    fn named_like_secrets(&self, evidence: &Evidence) -> Result<Vec<Warning>> {
        let dir = self.dir()?;
        let is_asked_for = |path: &str| {
            self.users_deliverables().any(|wanted| has_secret_name(wanted) && deliverable::covering(wanted)(path))
        };
        let paths = evidence.changes.iter().map(|change| &change.path);
        let suspects = paths.filter(|path| has_secret_name(path) && dir.join(path).is_file() && !is_asked_for(path));
        let warn = |path: &String| Warning {
            about: Concern::Files(vec![path.clone()]),
            text: format!("{path} is named like a secret"),
        };
        Ok(suspects.map(warn).collect())
    }

    fn secrets_in_lines(&self, secrets: &Secrets, span: &Span) -> Result<Vec<Warning>> {
        let git = self.git_for_trees(&self.top()?)?;
        let mut lookups = 0;
        let mut warnings = Vec::new();
        for file in git.changed_lines(span.base(), span.work())? {
            let AddedLines { text, numbers } = AddedLines::of(&file);
            for Hit { range, what } in secrets.find(&text) {
                lookups += 1;
                if lookups <= MOST_LOOKUPS && has_text(&git, span.base(), &text[range.clone()])? {
                    continue;
                }
                let line = numbers[text[..range.start].matches('\n').count()];
                let text = format!("{}:{line} holds {what}", secrets.mask(&text::name(&file.path)));
                warnings.push(Warning { about: Concern::Files(vec![file.path.clone()]), text });
                break;
            }
        }
        Ok(warnings)
    }
}

struct AddedLines {
    text: String,
    /// Of each line of the text, in the file.
    numbers: Vec<u32>,
}

impl AddedLines {
    /// Without NULs, so that a token in a UTF-16 file reads as one.
    fn of(file: &FileChange) -> AddedLines {
        let mut added = AddedLines { text: String::new(), numbers: Vec::new() };
        for line in file.hunks().iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == Sign::Added) {
            added.text.extend(line.text.split('\0').chain(["\n"]));
            added.numbers.push(line.new);
        }
        added
    }
}

/// Of a private key, its longest line is looked for.
fn has_text(git: &Git, tree: &str, secret: &str) -> Result<bool> {
    let line = secret.lines().max_by_key(|line| line.len()).unwrap_or(secret);
    Ok(git.output(["grep", "--quiet", "--fixed-strings", "-f", "-", tree, "--"], line.as_bytes())?.status.success())
}

fn has_secret_name(path: &str) -> bool {
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|entry| entry == word);
    let is_usual = is_among(SECRET_NAMES, &name) || is_among(SECRET_EXTENSIONS, ending) || name.starts_with(".env.");
    is_usual && !is_among(HARMLESS_ENDINGS, ending)
}

#[test]
fn secrets_are_told_from_their_examples_by_name() {
    for name in [".env", "app/.env.production", "prod.env", "tls/server.KEY", "id_ed25519", "infra/terraform.tfstate"] {
        assert!(has_secret_name(name), "{name}");
    }
    for name in [".env.example", "src/env.rs", "src/key.rs", "id_ed25519.pub", "docs/secrets.md", "env", "key"] {
        assert!(!has_secret_name(name), "{name}");
    }
}
