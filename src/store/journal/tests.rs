use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use strum::VariantNames;

use super::*;
use crate::domain::Event;
use crate::domain::sim::Chaos;

fn frozen() -> Vec<PathBuf> {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journals")).unwrap();
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "db").collect()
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
        let records = Journal::records(&path).unwrap();
        let mut select = journal.connection.prepare("SELECT body FROM events ORDER BY seq").unwrap();
        let bodies: Vec<String> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(records.len(), bodies.len());
        for (record, body) in records.iter().zip(bodies) {
            let [new, old] =
                [&record::encode(&record.event).unwrap(), &body].map(|text| text.parse::<Value>().unwrap());
            let is_reshaped =
                fixture.ends_with("v1.db") && ["prepared", "inspected", "landed"].contains(&record.event.kind());
            if is_reshaped {
                assert!(leaves(&old).iter().all(|leaf| leaves(&new).contains(leaf)), "{body}");
            } else {
                assert!(keeps(&new, &old), "{body}");
            }
            kinds.insert(record.event.kind());
        }
        let tasks = state.tasks().map(|task| {
            format!(
                "{} {} {} turns {} tokens {:?}\n",
                task.id,
                state.state_of(task),
                task.turns,
                task.usage.input,
                task.asks
            )
        });
        insta::assert_snapshot!(fixture.file_stem().unwrap().to_str(), tasks.collect::<String>());
        assert!(!crate::view::trail(&records, None).is_empty());
    }
    assert_eq!(
        kinds,
        Event::VARIANTS.iter().copied().collect(),
        "a new kind of event needs a new frozen journal: see `freeze`"
    );
}

/// `BGSUP_FREEZE=fixtures/journals/NAME.db cargo test --lib freeze -- --ignored` adds one. Never replace one.
#[test]
#[ignore = "writes a fixture"]
fn freeze() {
    let records = frozen().into_iter().flat_map(|fixture| {
        let copy = tempfile::NamedTempFile::new().unwrap();
        std::fs::copy(fixture, &copy).unwrap();
        Journal::records(copy.path()).unwrap()
    });
    let known: BTreeSet<_> = records.map(|record| record.event.kind()).collect();
    // It ends with the last kind of event that no frozen journal has yet.
    let complete = |seed| {
        let (mut chaos, mut kinds) = (Chaos::new(seed), known.clone());
        for _ in 0..4000 {
            let before = chaos.world.records.len();
            chaos.step();
            kinds.extend(chaos.world.records[before..].iter().map(|record| record.event.kind()));
            if kinds.len() == Event::VARIANTS.len() {
                return Some(chaos.world.records);
            }
        }
        None
    };
    let (records, path) = (
        (0..200).filter_map(complete).min_by_key(Vec::len).unwrap(),
        PathBuf::from(std::env::var("BGSUP_FREEZE").unwrap()),
    );
    assert!(!path.exists());
    Journal::open(&path).unwrap().0.append(&records).unwrap();
}

#[test]
fn a_journal_of_many_batches_reads_back_as_it_was_written() {
    for seed in 0..8 {
        let (dir, mut chaos) = (tempfile::tempdir().unwrap(), Chaos::new(seed));
        while chaos.world.records.len() < 5 * BATCH + 1 {
            chaos.step();
        }
        let path = dir.path().join("journal.db");
        Journal::open(&path).unwrap().0.append(&chaos.world.records).unwrap();
        assert!(Journal::open(&path).unwrap().1 == chaos.world.state);
        assert!(Journal::records(&path).unwrap() == chaos.world.records);
    }
}
