//! The journal: events in SQLite, on disk before a command is acknowledged.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, params};

use crate::domain::{Event, Record, State};

/// The version of the schema, and of every row's body.
const FORMAT: i64 = 1;

const SCHEMA: &str = "
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, actor TEXT NOT NULL,
        kind TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL
    ) STRICT;";

pub struct Journal {
    connection: Connection,
}

impl Journal {
    /// Opens or creates the journal. One that is damaged or newer is refused before anything is written to it.
    pub fn open(path: &Path) -> Result<(Journal, State)> {
        let mut state = State::default();
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
        let is_new = file
            .and_then(|file| file.metadata())
            .with_context(|| format!("cannot write the journal {}", path.display()))?
            .len()
            == 0;
        let apply = |record: Record| {
            state
                .can_apply(&record.event)
                .then(|| state.apply(&record))
                .context("an event names a task or ask that no earlier event made")
        };
        let has_schema = !is_new && read(path, false, apply)?;
        let connection = Connection::open(path)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        if !has_schema {
            connection.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
        }
        Ok((Journal { connection }, state))
    }

    /// Every record, prompts included. Safe beside a running daemon.
    pub fn records(path: &Path) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        read(path, true, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }

    /// Writes all of the records or none.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let transaction = self.connection.transaction()?;
        for Record { at, actor, event } in records {
            let mut insert = transaction
                .prepare_cached("INSERT INTO events (at, actor, kind, version, body) VALUES (?, ?, ?, ?, ?)")?;
            insert.execute(params![
                at.as_nanosecond() as i64,
                actor.to_string(),
                event.kind(),
                FORMAT,
                serde_json::to_string(event)?
            ])?;
        }
        Ok(transaction.commit()?)
    }
}

/// Says whether the database has its table yet. Prompts change no state and are most of the bytes, so a start skips them.
fn read(path: &Path, prompts: bool, mut each: impl FnMut(Record) -> Result<()>) -> Result<bool> {
    let mut newer = false;
    let mut rows = || {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        newer = format > FORMAT;
        ensure!(!newer, "its format is {format}, and this bgsup reads up to {FORMAT}");
        if format == 0 {
            let tables: i64 = connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
            ensure!(tables == 0, "it is not one of bgsup's");
            return Ok(false);
        }
        let mut select = connection.prepare(
            "SELECT seq, at, actor, version, iif(? OR kind != 'prompted', body, NULL) FROM events ORDER BY seq",
        )?;
        let (mut rows, mut expected) = (select.query([prompts])?, 1);
        while let Some(row) = rows.next()? {
            let seq: i64 = row.get(0)?;
            ensure!(seq == expected, "event {expected} is missing");
            expected += 1;
            newer = row.get::<_, i64>(3)? > FORMAT;
            ensure!(!newer, "event {seq} has a later format");
            let Some(body) = row.get_ref(4)?.as_str_or_null()? else { continue };
            let event: Event = serde_json::from_str(body).with_context(|| format!("event {seq}"))?;
            let actor = row.get_ref(2)?.as_str()?.parse().map_err(|cause| anyhow!("event {seq}: {cause}"))?;
            each(Record { at: Timestamp::from_nanosecond(row.get::<_, i64>(1)?.into())?, actor, event })?;
        }
        anyhow::Ok(true)
    };
    match rows() {
        Ok(has_schema) => Ok(has_schema),
        Err(cause) if newer => bail!(
            "the journal {} was written by a newer bgsup ({cause}); it is untouched: upgrade bgsup",
            path.display()
        ),
        Err(cause) => bail!(
            "the journal {} is corrupt ({cause:#}); it is untouched: restore it, or move it away to start afresh",
            path.display()
        ),
    }
}

#[cfg(test)]
mod tests;
