//! Reads what people write: configuration, task files and plans. Whatever is wrong is told by file, line and cause.

mod checks;
mod options;
mod plan;
mod settings;
mod source;
mod task_file;
mod values;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
pub use checks::{keep_checks, test_commands};
pub use options::Options;
pub use plan::{PlanFile, Step};
use sha2::{Digest, Sha256};
pub use source::Source;
pub use task_file::read as read_task;
pub use values::name;

use crate::pure::domain::{Configuration, Settings, Showing};
use crate::pure::prompt::{EMBEDDED, Prompts};
use crate::system::git::Checkout;
use crate::system::project::{Home, Project};

/// The commented file that `init` writes.
pub const EXAMPLE: &str = include_str!("example.yaml");

/// The user's settings, overridden by the project's if those are trusted.
pub fn load(project: &Project) -> Result<Settings> {
    trusted(project, project_file(project)?)
}

/// The project's settings file. One that is not there is empty.
pub fn project_file(project: &Project) -> Result<Source> {
    let path = project.config_file();
    Ok(Source::optional(&path)?.unwrap_or(Source { path, text: String::new() }))
}

/// The settings as the files have them now, and under each version of the project's file that tasks go by.
pub fn configuration(project: &Project, versions: impl IntoIterator<Item = Arc<str>>) -> Result<Configuration> {
    let branch = project.main_branch();
    let local = project_file(project)?;
    let project_file: Arc<str> = local.text.as_str().into();
    let others: Vec<_> = versions.into_iter().filter(|text| *text != project_file).collect();

    // A switch writes the files before it moves HEAD. It matters only if some task goes by another version.
    let is_switching =
        || Checkout::at(&project.root).is_some_and(|main| main.index_lock().exists() || main.has_writer());
    let is_unknown = others.is_empty() || is_switching() || project.main_branch() != branch;
    let showing = match branch {
        _ if is_unknown => Showing::Unknown,
        Some(branch) => Showing::Branch(branch),
        None => Showing::NoBranch,
    };

    let other_versions = others.into_iter().filter_map(|text| reread(project, text)).collect();
    Ok(Configuration { settings: trusted(project, local)?.into(), project_file, showing, other_versions })
}

/// For when the project's file cannot be used: the user's own file as it is now, under the versions that were good.
pub fn last_good(
    project: &Project,
    last: Arc<str>,
    versions: impl IntoIterator<Item = Arc<str>>,
) -> Option<Configuration> {
    let others = versions.into_iter().filter(|text| *text != last);
    let other_versions = others.filter_map(|text| reread(project, text)).collect();
    let (project_file, settings) = reread(project, last)?;
    Some(Configuration { settings, project_file, showing: Showing::Unknown, other_versions })
}

/// A version that names a file of another branch cannot be read from here, and stays as it was last read.
fn reread(project: &Project, text: Arc<str>) -> Option<(Arc<str>, Arc<Settings>)> {
    let source = Source { path: project.config_file(), text: text.to_string() };
    Some((text, merged_with(project, Some(source)).ok()?.into()))
}

fn trusted(project: &Project, local: Source) -> Result<Settings> {
    let settings = merged_with(project, Some(local.clone()))?;
    let path = local.path.display();
    if is_trusted(project, &local) {
        Ok(settings)
    } else if local.says_nothing() {
        bail!("{path} is gone or empty, and its checks with it: bring it back, or run `bgsup trust` to go on without")
    } else {
        bail!("{path} is not trusted in its present form, and it can name commands: read it, then run `bgsup trust`")
    }
}

/// The user's settings alone.
pub fn load_own(project: &Project) -> Result<Settings> {
    merged_with(project, None)
}

fn merged_with(project: &Project, local: Option<Source>) -> Result<Settings> {
    if let Some(local) = &local
        && !settings::machines(local)?.is_empty()
    {
        let cause = format!("`machines` belongs in your own file, {}", user_file(&project.config_dir).display());
        return Err(local.error_at("machines", cause));
    }
    let user = Source::optional(&user_file(&project.config_dir))?;
    settings::merge(&user.into_iter().chain(local).collect::<Vec<_>>())
}

fn user_file(config_dir: &Path) -> PathBuf {
    config_dir.join("config.yaml")
}

/// The user's other machines, each with the command that reaches it.
pub fn machines(home: &Home) -> Result<Vec<(String, Vec<String>)>> {
    match Source::optional(&user_file(&home.config_dir))? {
        Some(user) => settings::machines(&user),
        None => Ok(Vec::new()),
    }
}

/// The project's file, if it is waiting to be trusted.
pub fn untrusted(project: &Project) -> Option<Source> {
    project_file(project).ok().filter(|source| !is_trusted(project, source))
}

/// Trusts this content of the project's file, if it is valid.
pub fn trust(project: &Project, source: Source) -> Result<()> {
    let digest = if source.says_nothing() { Vec::new() } else { digest(&source) };
    merged_with(project, Some(source))?;
    project.make_state_dir()?;
    fs::write(trust_file(project), digest).context("cannot record the trust")
}

/// A file that says nothing needs trust only in the place of one that said something.
fn is_trusted(project: &Project, source: &Source) -> bool {
    let trusted = fs::read(trust_file(project)).unwrap_or_default();
    trusted == digest(source) || (trusted.is_empty() && source.says_nothing())
}

fn trust_file(project: &Project) -> PathBuf {
    project.state.join("trusted")
}

fn digest(source: &Source) -> Vec<u8> {
    Sha256::digest(&source.text).to_vec()
}

/// The texts that replace embedded prompts, by name, from `prompts/` beside the user's config.
pub fn prompt_overrides(project: &Project) -> Result<Vec<(String, String)>> {
    let dir = project.config_dir.join("prompts");
    let files = ["", "messages"].into_iter().filter_map(|folder| fs::read_dir(dir.join(folder)).ok()).flatten();
    let paths = files.flatten().map(|entry| entry.path());

    let mut overrides = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let name = path.strip_prefix(&dir)?.to_string_lossy().into_owned();
        if !EMBEDDED.iter().any(|(known, _)| *known == name) {
            let near = crate::pure::text::nearest(&name, EMBEDDED.map(|(known, _)| known)).unwrap_or_default();
            bail!("{}: there is no prompt of this name; did you mean `{near}`?", path.display());
        }
        overrides.push((name, Source::read(&path)?.text));
    }
    overrides.sort();
    Ok(overrides)
}

pub fn prompts(project: &Project, overrides: Vec<(String, String)>) -> Result<Prompts> {
    Prompts::checked(overrides).map_err(|flaw| anyhow!("{}/{flaw}", project.config_dir.display()))
}
