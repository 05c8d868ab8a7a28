//! Tests that frozen and simulated journals read back whole, with and without their cache.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use strum::VariantNames;

use super::*;
use crate::pure::domain::sim::Chaos;
use crate::pure::domain::*;

fn frozen() -> Vec<PathBuf> {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journals")).unwrap();
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "db").collect()
}

fn kind(record: &Record) -> String {
    record::encode(&record.event).unwrap().kind
}

fn all_kinds() -> BTreeSet<String> {
    let subjects = [
        ProjectEvent::VARIANTS,
        AccountEvent::VARIANTS,
        RuleEvent::VARIANTS,
        MailEvent::VARIANTS,
        TaskEvent::VARIANTS,
        WorkspaceEvent::VARIANTS,
        TurnEvent::VARIANTS,
        AskEvent::VARIANTS,
        EvidenceEvent::VARIANTS,
        ReviewEvent::VARIANTS,
        VoteEvent::VARIANTS,
        LandingEvent::VARIANTS,
        TargetEvent::VARIANTS,
        BudgetEvent::VARIANTS,
    ];
    let kinds: BTreeSet<_> = subjects.concat().into_iter().map(String::from).collect();
    assert_eq!(kinds.len(), subjects.concat().len(), "two subjects have a kind of the same name");
    kinds
}

fn all_records(path: &Path) -> Vec<Record> {
    Journal::records(path, 1..=Journal::length(path).unwrap()).unwrap()
}

/// A simulation that has run for this many events.
fn simulated(seed: u64, events: u64) -> Chaos {
    let mut chaos = Chaos::new(seed);
    while chaos.world.state.events < events {
        chaos.step();
    }
    chaos
}

/// Writes a new journal, with the cache that a daemon would leave.
fn write_cached(path: &Path, records: &[Record]) {
    let (mut journal, mut state) = Journal::open(path).unwrap();
    for command in records.chunk_by(|one, next| one.at == next.at) {
        journal.append(command, Durability::Unsynced).unwrap();
        for record in command {
            state.apply(record);
        }
        journal.update_cache(&mut state).unwrap();
    }
}

/// Whether everything that was stored is still there when the event is written again.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, value)| new.get(name).is_some_and(|new| keeps(new, value)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

/// The texts and numbers in an event, for one whose shape has changed.
fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::String(_) | Value::Number(_) => vec![value],
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

#[test]
fn every_frozen_journal_opens_whole_and_together_they_hold_every_kind() {
    let mut kinds = BTreeSet::new();
    for fixture in frozen() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal.db");
        std::fs::write(&path, std::fs::read(&fixture).unwrap()).unwrap();
        let (journal, state) = Journal::open(&path).unwrap();
        let records = all_records(&path);
        let mut select = journal.connection.prepare("SELECT body FROM events ORDER BY seq").unwrap();
        let bodies: Vec<String> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(records.len(), bodies.len());
        for (record, body) in records.iter().zip(bodies) {
            let [new, old] =
                [&record::encode(&record.event).unwrap().body, &body].map(|text| text.parse::<Value>().unwrap());
            let is_reshaped =
                fixture.ends_with("v1.db") && ["prepared", "inspected", "landed"].contains(&&*kind(record));
            if is_reshaped {
                assert!(leaves(&old).iter().all(|leaf| leaves(&new).contains(leaf)), "{body}");
            } else {
                assert!(keeps(&new, &old), "{body}");
            }
            kinds.insert(kind(record));
        }
        let tasks = state.tasks().map(|task| {
            format!(
                "{} {} {} turns {} tokens {:?}\n",
                task.id,
                state.state_of(&task),
                task.turns,
                task.usage.input,
                task.asks
            )
        });
        insta::assert_snapshot!(fixture.file_stem().unwrap().to_str(), tasks.collect::<String>());
        assert!(!crate::pure::view::trail(&records).is_empty());
    }
    assert_eq!(kinds, all_kinds(), "a new kind of event needs a new frozen journal: see `freeze`");
}

/// `BGSUP_FREEZE=fixtures/journals/NAME.db cargo test --lib freeze -- --ignored` adds one. Never replace one.
/// `BGSUP_FREEZE_WITH` has any words, such as a new field with its value, that its rows must hold.
#[test]
#[ignore = "writes a fixture"]
fn freeze() {
    let records = frozen().into_iter().flat_map(|fixture| {
        let copy = tempfile::NamedTempFile::new().unwrap();
        std::fs::copy(fixture, &copy).unwrap();
        all_records(copy.path())
    });
    let known: BTreeSet<_> = records.map(|record| kind(&record)).collect();
    // It ends with the last kind of event that no frozen journal has yet.
    let complete = |seed| {
        let mut chaos = Chaos::new(seed);
        let mut kinds = known.clone();
        let wanted = std::env::var("BGSUP_FREEZE_WITH").unwrap_or_default();
        let mut lacking: Vec<_> = wanted.split_whitespace().collect();
        for _ in 0..4000 {
            let before = chaos.world.records.len();
            chaos.step();
            kinds.extend(chaos.world.records[before..].iter().map(kind));
            for record in &chaos.world.records[before..] {
                lacking.retain(|word| !record::encode(&record.event).unwrap().body.contains(word));
            }
            if kinds.len() == all_kinds().len() && lacking.is_empty() {
                return Some(chaos.world.records);
            }
        }
        None
    };
    let records = (0..40).filter_map(complete).min_by_key(Vec::len).unwrap();
    let path = PathBuf::from(std::env::var("BGSUP_FREEZE").unwrap());
    assert!(!path.exists());
    Journal::open(&path).unwrap().0.append(&records, Durability::Synced).unwrap();
}

#[test]
fn a_journal_of_many_batches_reads_back_as_it_was_written() {
    for seed in 0..8 {
        let dir = tempfile::tempdir().unwrap();
        let mut chaos = Chaos::new(seed);
        while chaos.world.records.len() < 20 * BATCH + 1 {
            chaos.step();
        }
        let path = dir.path().join("journal.db");
        Journal::open(&path).unwrap().0.append(&chaos.world.records, Durability::Synced).unwrap();
        assert!(Journal::open(&path).unwrap().1 == chaos.world.state);
        assert!(all_records(&path) == chaos.world.records);
    }
}

#[test]
fn a_cached_state_is_the_folded_one_and_is_made_without_the_events_before_it() {
    for seed in 0..6 {
        let dir = tempfile::tempdir().unwrap();
        let chaos = simulated(seed, 3 * UNCACHED + 500);
        let path = dir.path().join("journal.db");
        write_cached(&path, &chaos.world.records);
        Connection::open(&path).unwrap().execute("UPDATE events SET body = '' WHERE seq = 5", []).unwrap();
        assert!(Journal::open(&path).unwrap().1 == chaos.world.state);
        assert!(Journal::state(&path).unwrap() == chaos.world.state);
    }
}

#[test]
fn a_cache_that_is_damaged_or_of_another_journal_is_not_used() {
    let ours = simulated(1, UNCACHED + 500);
    let other = simulated(2, UNCACHED + 500);
    let cut = |cache: &Path, prefix: &str| {
        let mut files = std::fs::read_dir(cache).unwrap().map(Result::unwrap);
        let file = files.find(|file| file.file_name().to_str().unwrap().starts_with(prefix)).unwrap();
        OpenOptions::new().write(true).open(file.path()).unwrap().set_len(200).unwrap();
    };
    for damage in ["state", "archive", "replaced"] {
        let dir = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal.db");
        let cache = dir.path().join("cache");
        write_cached(&path, &ours.world.records);
        if damage == "replaced" {
            write_cached(&elsewhere.path().join("journal.db"), &other.world.records);
            std::fs::remove_dir_all(&cache).unwrap();
            std::fs::rename(elsewhere.path().join("cache"), &cache).unwrap();
        } else {
            cut(&cache, damage);
        }
        assert!(Journal::open(&path).unwrap().1 == ours.world.state, "{damage}");
    }
}

#[test]
fn a_tasks_trail_from_its_own_span_of_events_is_its_part_of_the_whole() {
    for seed in 0..6 {
        let world = simulated(seed, 2000).world;
        let whole = crate::pure::view::trail(&world.records);
        for task in world.state.tasks() {
            let span = &world.records[*task.events.start() as usize - 1..];
            let mut own = crate::pure::view::trail_of(&task, &world.state, span);
            own.retain(|entry| entry.task == Some(task.id));
            let expected: Vec<_> = whole.iter().filter(|entry| entry.task == Some(task.id)).cloned().collect();
            assert_eq!(own, expected);
        }
    }
}
