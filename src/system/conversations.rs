//! Finds and reads the conversations that the agents' CLIs have saved. Nothing here writes.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::pure::harness::{Format, Session};
use crate::pure::text;
use crate::pure::view::{Entry, Lines};

/// How much of a file is searched for its folder and its id.
const HEAD: u64 = 256 << 10;
const LARGEST: u64 = 256 << 20;

/// Where a CLI keeps its conversations.
struct Store {
    cli: &'static str,
    /// It names a folder in place of `home`.
    variable: &'static str,
    home: &'static str,
    folder: &'static str,
    /// A subagent's lie deeper.
    depth: usize,
    format: Format,
}

static STORES: [Store; 3] = [
    Store {
        cli: "claude",
        variable: "CLAUDE_CONFIG_DIR",
        home: ".claude",
        folder: "projects",
        depth: 2,
        format: Format::ClaudeSaved,
    },
    Store {
        cli: "codex",
        variable: "CODEX_HOME",
        home: ".codex",
        folder: "sessions",
        depth: 4,
        format: Format::CodexRollout,
    },
    Store {
        cli: "gemini",
        variable: "GEMINI_CLI_HOME",
        home: "",
        folder: ".gemini/tmp",
        depth: 3,
        format: Format::GeminiSaved,
    },
];

pub struct Conversation {
    pub cli: &'static str,
    pub id: String,
    pub changed: Timestamp,
    path: PathBuf,
    format: Format,
}

/// Those that the human began in this folder, the latest first. Each file is opened only when it is reached.
pub fn begun_in(dir: &Path) -> impl Iterator<Item = Conversation> {
    let mut files: Vec<_> = STORES.iter().flat_map(|store| store.files().map(move |file| (store, file))).collect();
    files.sort_by_key(|(_, (_, changed))| Reverse(*changed));
    let dir = dir.to_string_lossy().into_owned();
    // Claude and codex name the folder, and gemini its hash.
    let hash = text::hex(&Sha256::digest(&dir));
    let marks = [format!("\"cwd\":{}", serde_json::json!(dir)), format!("\"{hash}\"")];

    files.into_iter().filter_map(move |(store, (path, changed))| {
        let mut head = Vec::new();
        File::open(&path).ok()?.take(HEAD).read_to_end(&mut head).ok()?;
        let head = String::from_utf8_lossy(&head);
        let id = marks.iter().any(|mark| head.contains(mark)).then(|| id_of_humans(&head))??;
        Some(Conversation { cli: store.cli, id, changed, path, format: store.format })
    })
}

/// `None` for a subagent's, and for that of a task in place, whose prompt has bgsup's header.
fn id_of_humans(head: &str) -> Option<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:sessionId|id)": ?"(\w[\w-]*)""#).expect("valid"));
    static OTHERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"# Context\\nAgent: |"source":\{"subagent"|"kind": ?"subagent""#).expect("valid")
    });
    Some(ID.captures(head).filter(|_| !OTHERS.is_match(head))?[1].into())
}

impl Store {
    fn files(&self) -> impl Iterator<Item = (PathBuf, Timestamp)> {
        let usual = || Some(directories::BaseDirs::new()?.home_dir().join(self.home));
        let root = std::env::var_os(self.variable).map(PathBuf::from).or_else(usual);
        let walks = root.map(|root| walkdir::WalkDir::new(root.join(self.folder)).max_depth(self.depth));
        let is_log = |file: &walkdir::DirEntry| {
            let name = file.file_name().to_string_lossy();
            name.ends_with(".jsonl") || (name.starts_with("session-") && name.ends_with(".json"))
        };
        let dated = |file: walkdir::DirEntry| {
            let changed = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
            Some((file.into_path(), changed))
        };
        walks.into_iter().flatten().flatten().filter(is_log).filter_map(dated)
    }
}

impl Conversation {
    pub fn read(&self) -> Result<Vec<Entry>> {
        let unreadable = || format!("{} cannot be read", self.path.display());
        let size = fs::metadata(&self.path).with_context(unreadable)?.len();
        ensure!(size <= LARGEST, "{} is larger than the limit of 256 MiB", self.path.display());
        let mut session = Session::of_log(self.format);
        session.push(&fs::read(&self.path).with_context(unreadable)?);
        session.finish();

        let mut lines = Lines::default();
        session.facts().iter().for_each(|fact| lines.fact(fact));
        lines.flush();
        Ok(lines.entries)
    }
}
