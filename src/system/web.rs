//! What `bgsup web` keeps on disk: the paired devices, the open pairing links, and where the page is served.
//!
//! Agents can read the user's files, so only hashes are kept of what lets somebody in.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::project::{Home, Project};

pub const LINK_LIFE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone)]
pub struct WebState(PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct Access {
    devices: Vec<Device>,
    /// Each link's hash, and when it expires.
    links: Vec<(String, Timestamp)>,
    /// So that a revoked device's number is never another's.
    last_number: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub number: u32,
    pub name: String,
    pub paired: Timestamp,
    hash: String,
}

/// For as long as this is held, the page counts as served.
pub struct Serving {
    _lock: File,
}

impl WebState {
    pub fn of(home: &Home) -> WebState {
        WebState(home.state_dir.join("web"))
    }

    /// A secret that pairs one device, for a short time.
    pub fn new_link(&self, now: Timestamp) -> Result<String> {
        let code = secret()?;
        self.edit(|access| {
            access.links.retain(|(_, expires)| *expires > now);
            access.links.push((hash(&code), now + LINK_LIFE));
            Ok(())
        })?;
        Ok(code)
    }

    /// Uses the link up, and gives the device's token. `None` if there is no such link.
    pub fn pair(&self, code: &str, name: &str, now: Timestamp) -> Result<Option<String>> {
        self.edit(|access| {
            let found = access.links.iter().position(|(known, expires)| *known == hash(code) && *expires > now);
            let Some(place) = found else { return Ok(None) };
            access.links.remove(place);
            let token = secret()?;
            access.last_number += 1;
            access.devices.push(Device {
                number: access.last_number,
                name: name.into(),
                paired: now,
                hash: hash(&token),
            });
            Ok(Some(token))
        })
    }

    /// The file is read each time, so a revoked token fails at once.
    pub fn knows(&self, token: &str) -> Result<bool> {
        Ok(self.devices()?.iter().any(|device| device.hash == hash(token)))
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        Ok(self.read()?.devices)
    }

    pub fn revoke(&self, number: u32) -> Result<()> {
        self.edit(|access| {
            let is_known = access.devices.iter().any(|device| device.number == number);
            ensure!(is_known, "there is no device {number}; `bgsup web --devices` lists them");
            access.devices.retain(|device| device.number != number);
            Ok(())
        })
    }

    /// Only for a server that has its port, and has found no other.
    pub fn begin_serving(&self, address: &str) -> Result<Serving> {
        let lock = self.open("address.lock")?;
        fs::write(self.0.join("address"), address)?;
        lock.lock()?;
        Ok(Serving { _lock: lock })
    }

    /// Where the page is served now, if it is.
    pub fn address(&self) -> Option<String> {
        let is_free = File::open(self.0.join("address.lock")).ok()?.try_lock_shared().is_ok();
        if is_free { None } else { fs::read_to_string(self.0.join("address")).ok() }
    }

    fn read(&self) -> Result<Access> {
        let path = self.0.join("access.json");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Access::default()),
            bytes => serde_json::from_slice(&bytes?)
                .with_context(|| format!("{} is damaged; delete it, and pair again", path.display())),
        }
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Access) -> Result<T>) -> Result<T> {
        let lock = self.open("access.lock")?;
        lock.lock()?;
        let mut access = self.read()?;
        let result = change(&mut access)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(&serde_json::to_vec(&access)?)?;
        draft.as_file().sync_all()?;
        draft.persist(self.0.join("access.json"))?;
        Ok(result)
    }

    fn open(&self, name: &str) -> Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        // The state folder may lie inside a repository, whose status should stay clean.
        fs::write(self.0.join(".gitignore"), "*\n")?;
        Ok(File::create(self.0.join(name))?)
    }
}

impl Project {
    /// What a link names it by. Unlike its name, that is its own and never changes.
    pub fn key(&self) -> String {
        self.state.file_name().unwrap_or_default().to_string_lossy().into()
    }
}

/// The path of a page about an ask or a task.
pub fn path(page: &str, project: &str, id: impl ToString) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("in", project), ("id", &id.to_string())])
        .finish();
    format!("/{page}?{query}")
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn hash(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

#[test]
fn a_link_pairs_once_and_only_in_its_time() {
    let folder = tempfile::tempdir().unwrap();
    let (state, now) = (WebState(folder.path().join("web")), Timestamp::now());
    let code = state.new_link(now).unwrap();
    assert_eq!(state.pair(&code, "late", now + LINK_LIFE).unwrap(), None);
    let token = state.pair(&code, "phone", now).unwrap().unwrap();
    assert_eq!(state.pair(&code, "second", now).unwrap(), None);
    assert!(state.knows(&token).unwrap() && !state.knows(&hash(&token)).unwrap());
}
