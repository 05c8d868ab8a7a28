//! Takes copies of what the human attaches, since a screenshot may be gone before its turn comes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::pure::domain::Agent;
use crate::pure::harness::Content;
use crate::pure::{limits, text};
use crate::system::project::Project;

/// How many images are looked for in a text, and how long a pasted path may be.
const MOST_PASTED: usize = 20;
const LONGEST_PATH: usize = 1024;

/// Refuses a file that this agent cannot be given.
pub fn check(path: &Path, name: &str, agent: &Agent) -> Result<()> {
    let shown = path.display();
    match Content::of("", &read(path)?) {
        Content::Text(text) if text.len() > limits::PROMPT => {
            bail!("{shown} is larger than the limit of 512 KiB for a text; name its path in the prompt instead")
        }
        Content::Text(text) if text.is_empty() => bail!("{shown} cannot be attached: it is empty"),
        Content::Media(media) if !media.suits(agent) => {
            bail!("{name} cannot take {shown}, which is {}; choose another agent", media.mime)
        }
        Content::Other => {
            bail!("{shown} cannot be attached: it is no text in UTF-8 or UTF-16, PDF, or PNG, JPEG, GIF or WebP image")
        }
        Content::Text(_) | Content::Media(_) => Ok(()),
    }
}

/// Hands each file's name and content to `keep`, which gives the path of its copy.
pub fn copy_all(paths: &[PathBuf], keep: impl Fn(&str, &[u8]) -> Result<PathBuf>) -> Result<Vec<PathBuf>> {
    let bytes: u64 = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
    ensure!(bytes <= limits::ATTACHMENTS, "the attachments are larger than the limit of 10 MB together");
    paths.iter().map(|path| keep(&path.file_name().unwrap_or_default().to_string_lossy(), &read(path)?)).collect()
}

pub fn keep(project: &Project, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    project.make_state_dir()?;
    fs::create_dir_all(project.attachments())?;
    let copy = tempfile::Builder::new().prefix("").tempdir_in(project.attachments())?.keep().join(name);
    fs::write(&copy, bytes).with_context(|| format!("cannot keep a copy of {name}"))?;
    Ok(copy)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let shown = path.display();
    let cannot = || format!("cannot attach {}", path.display());
    let found = path.metadata().with_context(cannot)?;
    ensure!(found.is_file(), "cannot attach {shown}: it is not a file");
    ensure!(found.len() <= limits::ATTACHMENTS, "cannot attach {shown}: it is larger than the limit of 10 MB");
    fs::read(path).with_context(cannot)
}

/// The images whose whole paths are in a text, as terminals paste them: bare, quoted, escaped or as a URL.
pub fn pasted_images(typed: &str) -> Vec<PathBuf> {
    static END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\.(png|jpe?g|gif|webp)\b").expect("valid"));
    static START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:^|[\s'"(]|file://)(~?/)"#).expect("valid"));

    let image_before = |end: usize| {
        let lead = text::tail(&typed[..end], LONGEST_PATH);
        let pasted = START.captures_iter(lead).filter_map(|found| Some(&lead[found.get(1)?.start()..]));
        let spellings = pasted.flat_map(|path| [path.into(), path.replace('\\', ""), path.replace("%20", " ")]);
        spellings.map(|path: String| at_home(&path)).find(|path| path.is_file())
    };
    let mut images: Vec<_> = END.find_iter(typed).take(MOST_PASTED).filter_map(|end| image_before(end.end())).collect();
    images.dedup();
    images
}

fn at_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

#[test]
fn an_image_is_found_however_its_path_was_pasted() {
    let dir = tempfile::tempdir().unwrap();
    let image = dir.path().join("Screenshot (1) at 9.41\u{202f}AM.PNG");
    fs::write(&image, "").unwrap();
    let path = image.display().to_string();
    let escaped = path.replace(' ', "\\ ").replace('(', "\\(").replace(')', "\\)");
    for pasted in [path.clone(), format!("'{path}'"), escaped, format!("file://{}", path.replace(' ', "%20"))] {
        assert_eq!(pasted_images(&format!("In /tmp, see {pasted}. Why?")), std::slice::from_ref(&image), "{pasted}");
    }
    assert!(pasted_images(&format!("https://example.com{path} and /no/such.png and @{path}")).is_empty());
}
