//! Reads the files that the human mentioned or attached, for a prompt or for a message into a running turn.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::pure::domain::{Extras, Task};
use crate::pure::harness::{Content, Media};
use crate::pure::{limits, prompt, text};
use crate::system::workspace::TaskContext;

/// How many entries of a folder are listed.
const MOST_ENTRIES: usize = 200;

#[derive(Default)]
pub struct PromptFiles {
    /// These go into the text.
    pub files: Vec<prompt::File>,
    pub media: Vec<Media>,
    /// For the human: what did not go along whole.
    pub notices: Vec<String>,
}

impl PromptFiles {
    pub fn read<'a>(context: &TaskContext, extras: impl IntoIterator<Item = &'a Extras>) -> PromptFiles {
        let TaskContext { state, task, .. } = context;
        let is_denied = LazyCell::new(|| context.read_denials());
        let mut read = PromptFiles::default();
        let mut named = IndexMap::new();
        for Extras { mentions, attachments, .. } in extras {
            named.extend(attachments.iter().map(|copy| (copy.clone(), copy.display().to_string())));
            for mention in mentions {
                let found = resolve(task, mention);
                // Without a dot or a slash, it may well be a person or a decorator.
                if found.is_none() && mention.trim_end_matches('.').contains(['.', '/']) {
                    let mention = text::name(mention.trim_end_matches([',', '.', ';']));
                    read.notices.push(format!("@{mention} stays text: the task's directory has no such file."));
                }
                match found {
                    Some((path, name)) if is_denied(&path) => {
                        let (name, agent) = (text::name(&name), &task.agent);
                        read.notices.push(format!("{name} is not sent: your settings keep {agent} from reading it."));
                    }
                    found => named.extend(found),
                }
            }
        }

        let mut text_room = limits::PROMPT;
        let mut media_room = limits::ATTACHMENTS;
        for (path, name) in named {
            let name = text::name(&name);
            match content(&path) {
                Content::Media(media) if media.suits(state.agent_of(task)) && media.bytes() <= media_room => {
                    media_room -= media.bytes();
                    read.media.push(media);
                }
                Content::Text(whole) if text_room > 0 => {
                    let text = text::head(&whole, text_room).to_owned();
                    let is_cut = whole.len() > text_room;
                    if is_cut {
                        read.notices.push(format!("Only the start of {name} goes along: the limit is 512 KiB."));
                    }
                    text_room = text_room.saturating_sub(whole.len());
                    read.files.push(prompt::File { name, text: Some(text), is_cut });
                }
                _ => {
                    read.notices.push(format!("{} cannot be given {name}, and is only told its path.", task.agent));
                    read.files.push(prompt::File { name, text: None, is_cut: false });
                }
            }
        }
        read
    }
}

/// The path that a mention stands for, and its name from the top of the task's directory. No link leads out of that.
fn resolve(task: &Task, mention: &str) -> Option<(PathBuf, String)> {
    let top = task.workspace.as_ref().filter(|workspace| workspace.is_local())?.dir.canonicalize().ok()?;
    let in_prose = mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '\'', '"', '`']);
    let without_lines = in_prose.split(['#', ':']).next().unwrap_or_default();
    let folders = [top.join(task.spec.place.subfolder.clone().unwrap_or_default()), top.clone()];

    let spellings = [mention, in_prose, without_lines].into_iter().filter(|spelling| !spelling.is_empty());
    let mut candidates = spellings.flat_map(|spelling| folders.iter().map(move |folder| folder.join(spelling)));
    let path = candidates.find_map(|path| path.canonicalize().ok())?;
    let name = Path::new(".").join(path.strip_prefix(&top).ok()?).display().to_string();
    Some((path, name))
}

fn content(path: &Path) -> Content {
    if let Ok(entries) = fs::read_dir(path) {
        let mut names: Vec<_> =
            entries.flatten().map(|entry| text::name(&entry.file_name().to_string_lossy())).collect();
        names.sort();
        names.truncate(MOST_ENTRIES);
        return Content::Text(names.join("\n"));
    }
    let is_small_file = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= limits::ATTACHMENTS);
    if is_small_file && let Ok(bytes) = fs::read(path) {
        Content::of(&path.to_string_lossy(), &bytes)
    } else {
        Content::Other
    }
}
