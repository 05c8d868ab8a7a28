//! The journal: events in SQLite, on disk before a command is acknowledged.

use std::fs::OpenOptions;
use std::ops::RangeInclusive;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OpenFlags, params};

use super::cache::{Cache, Loaded};
use super::record::{self, Encoded, FORMAT};
use super::v1::{Body, Upgrade};
use crate::pure::domain::{Actor, Record, State};
use crate::system::os;

/// How many events a thread decodes at a time.
const BATCH: usize = 128;
/// How many events may pass before finished tasks leave memory, and a start has to read no more than these.
const UNCACHED: u64 = 1000;

const SCHEMA: &str = "
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, actor TEXT NOT NULL,
        kind TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL
    ) STRICT;";

pub struct Journal {
    connection: Connection,
    path: PathBuf,
    cache: Option<Arc<Cache>>,
    /// The last event that the cache was brought up to.
    cached: u64,
}

/// Any record outlasts a killed daemon.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// It outlasts a loss of power too, and so do all before it.
    Synced,
    Unsynced,
}

impl Journal {
    /// Opens or creates the journal. One that is damaged or newer is refused before anything is written to it.
    pub fn open(path: &Path) -> Result<(Journal, State)> {
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
        let metadata = file.and_then(|file| file.metadata());
        let is_new = metadata.with_context(|| format!("cannot write the journal {}", path.display()))?.len() == 0;
        // It stays open until the writer is, or else SQLite would index its log anew for each connection in between.
        let first_reader = reader(path).map_err(|cause| explain(path, cause))?;
        let last = if is_new { None } else { length(&first_reader).map_err(|cause| explain(path, cause))? };

        let StartingPoint { mut cache, mut state } = starting_point(path);
        let cached = state.events;
        fold(path, &mut state, last.unwrap_or(0), |state| {
            if state.events.is_multiple_of(UNCACHED) {
                // Without an archive, the tasks only stay in memory.
                let _ = archive(&mut cache, path, state);
            }
        })?;

        let connection = writer(path, last.is_some()).map_err(|cause| explain(path, cause))?;
        Ok((Journal { connection, path: path.into(), cache, cached }, state))
    }

    /// Only reads, and is safe beside a running daemon.
    pub fn state(path: &Path) -> Result<State> {
        let mut state = starting_point(path).state;
        fold(path, &mut state, Journal::length(path)?, |_| {})?;
        Ok(state)
    }

    /// Brings the cache up to this journal's state, if that is due.
    pub fn update_cache(&mut self, state: &mut State) -> Result<()> {
        if state.events < self.cached + UNCACHED {
            return Ok(());
        }
        self.cached = state.events;
        let cache = archive(&mut self.cache, &self.path, state)?;
        cache.save(state, time_of(&self.connection, state.events)?)
    }

    /// How many events it has.
    pub fn length(path: &Path) -> Result<u64> {
        let last = reader(path).and_then(|connection| length(&connection));
        Ok(last.map_err(|cause| explain(path, cause))?.unwrap_or(0))
    }

    /// The records with these numbers, which count from 1. Safe beside a running daemon.
    pub fn records(path: &Path, numbers: RangeInclusive<u64>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let keep = |record| {
            records.push(record);
            Ok(())
        };
        replay(path, numbers, keep).map_err(|cause| explain(path, cause))?;
        Ok(records)
    }

    /// Writes all of the records or none.
    pub fn append(&mut self, records: &[Record], durability: Durability) -> Result<()> {
        let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
        self.connection.pragma_update(None, "synchronous", level)?;
        let transaction = self.connection.transaction()?;
        for Record { at, actor, event } in records {
            let mut insert = transaction
                .prepare_cached("INSERT INTO events (at, actor, kind, version, body) VALUES (?, ?, ?, ?, ?)")?;
            let Encoded { kind, body } = record::encode(event)?;
            insert.execute(params![at.as_nanosecond() as i64, actor.to_string(), kind, FORMAT, body])?;
        }
        Ok(transaction.commit()?)
    }
}

struct StartingPoint {
    cache: Option<Arc<Cache>>,
    state: State,
}

/// The cached state, or else that of a project in which nothing has happened.
fn starting_point(path: &Path) -> StartingPoint {
    match Cache::load(path, |event| time_of(&reader(path)?, event)) {
        Ok(Loaded { cache, state }) => StartingPoint { cache: Some(cache), state },
        Err(_) => StartingPoint { cache: None, state: State::new(crate::pure::harness::built_in()) },
    }
}

fn archive<'a>(cache: &'a mut Option<Arc<Cache>>, path: &Path, state: &mut State) -> Result<&'a Cache> {
    let cache = match cache {
        Some(cache) => cache,
        None => cache.insert(Cache::create(path)?),
    };
    state.archive(cache);
    Ok(cache)
}

/// Applies the events that the state lacks.
fn fold(path: &Path, state: &mut State, last: u64, mut after_each: impl FnMut(&mut State)) -> Result<()> {
    let lacking = state.events + 1..=last;
    let apply = |record: Record| {
        ensure!(state.can_apply(&record.event), "an event names a task or ask that no earlier event made");
        state.apply(&record);
        after_each(state);
        Ok(())
    };
    replay(path, lacking, apply).map_err(|cause| explain(path, cause))
}

/// A format that only a later bgsup knows.
#[derive(Debug, thiserror::Error)]
#[error("its format is {0}, and this bgsup reads up to {FORMAT}")]
struct Newer(i64);

/// Only a journal that could be read, and made no sense, is called corrupt.
fn explain(path: &Path, cause: anyhow::Error) -> anyhow::Error {
    use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, OutOfMemory, PermissionDenied, ReadOnly, SystemIoFailure};
    let (fault, remedy) = match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        _ if cause.is::<Newer>() => ("was written by a newer bgsup", "upgrade bgsup"),
        Some(CannotOpen | DiskFull | SystemIoFailure) if os::is_disk_full(path) => {
            ("cannot be opened, since its disk is full", "free some space, then try again")
        }
        Some(CannotOpen | DatabaseBusy | DiskFull | OutOfMemory | PermissionDenied | ReadOnly | SystemIoFailure) => {
            ("cannot be opened", "look at its disk and its permissions, then try again")
        }
        _ => ("is corrupt", "restore it, or move it away to start afresh"),
    };
    anyhow!("the journal {} {fault} ({cause:#}); it is untouched: {remedy}", path.display())
}

fn writer(path: &Path, has_schema: bool) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // In pages. It only appends, and so reads none but the last again.
    connection.pragma_update(None, "cache_size", 16)?;
    // On macOS a plain sync leaves the data in the disk's own cache.
    connection.pragma_update(None, "fullfsync", true)?;
    if !has_schema {
        connection.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
    } else if format(&connection)? != FORMAT {
        connection.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(connection)
}

fn reader(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}

fn format(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn time_of(connection: &Connection, event: u64) -> Result<i64> {
    Ok(connection.query_row("SELECT at FROM events WHERE seq = ?", [event as i64], |row| row.get(0))?)
}

/// The number of the last event, if the database has its table.
fn length(connection: &Connection) -> Result<Option<u64>> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i64>(0));
    match format(connection)? {
        0 if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(None),
        1..=FORMAT => Ok(Some(number("SELECT ifnull(max(seq), 0) FROM events")?.try_into()?)),
        format if format > FORMAT => Err(Newer(format).into()),
        _ => bail!("it is not one of bgsup's"),
    }
}

/// Decoding is most of the work, so threads take the batches in turn.
fn replay(path: &Path, numbers: RangeInclusive<u64>, mut each: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let first = *numbers.start() as i64;
    let last = *numbers.end() as i64;
    let batches = (first..=last).step_by(BATCH).map(move |first| first..=last.min(first + BATCH as i64 - 1));
    let count = batches.clone().take(thread::available_parallelism().map_or(1, usize::from).min(4)).count();
    thread::scope(|scope| {
        let lane = |lane| {
            let (sender, decoded) = mpsc::sync_channel(2);
            let batches = batches.clone().skip(lane).step_by(count);
            let connection = reader(path)?;
            scope.spawn(move || {
                for batch in batches {
                    if sender.send(decode(&connection, batch)).is_err() {
                        break;
                    }
                }
            });
            Ok(decoded)
        };
        let lanes: Vec<_> = (0..count).map(lane).collect::<Result<_>>()?;

        let in_order = lanes.iter().cycle().map_while(|lane| lane.recv().ok());
        let mut upgrade = Upgrade::default();
        for rows in in_order {
            for Row { at, actor, body } in rows? {
                each(Record { at, actor, event: upgrade.event(body) })?;
            }
        }
        Ok(())
    })
}

struct Row {
    at: Timestamp,
    actor: Actor,
    body: Body,
}

fn decode(connection: &Connection, batch: RangeInclusive<i64>) -> Result<Vec<Row>> {
    let mut select = connection
        .prepare_cached("SELECT seq, at, actor, version, body, kind FROM events WHERE seq >= ? ORDER BY seq")?;
    let mut rows = select.query([batch.start()])?;
    let mut records = Vec::with_capacity(BATCH);
    for seq in batch {
        let row =
            rows.next()?.filter(|row| row.get(0) == Ok(seq)).with_context(|| format!("event {seq} is missing"))?;
        let version = row.get(3)?;
        ensure!(version <= FORMAT, Newer(version));
        let body = row.get_ref(4)?.as_str()?;
        let body = record::decode(version, row.get_ref(5)?.as_str()?, body).with_context(|| format!("event {seq}"))?;
        let actor = row.get_ref(2)?.as_str()?.parse().map_err(|cause| anyhow!("event {seq}: {cause}"))?;
        records.push(Row { at: Timestamp::from_nanosecond(row.get::<_, i64>(1)?.into())?, actor, body });
    }
    Ok(records)
}

#[cfg(test)]
mod tests;
