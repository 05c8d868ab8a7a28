//! A list that only grows, and whose finished entries can leave memory for an archive.
//!
//! An entry has the same value wherever it is, so nothing but the list's owner needs to know of the archive.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, Vector};
use serde::{Deserialize, Serialize};

/// What is put there never changes, so an old copy of a table still finds its own entries.
pub trait Archive<T>: Send + Sync {
    /// Gives its place, or `None` if there is no room.
    fn put(&self, entry: &T) -> Option<Range<u64>>;
    fn get(&self, place: Range<u64>) -> T;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table<T> {
    held: OrdMap<usize, Arc<T>>,
    /// One for each entry. That of a held one means nothing.
    places: Vector<Range<u64>>,
    #[serde(skip, default = "Option::default")]
    archive: Option<Arc<Reader<T>>>,
}

struct Reader<T> {
    archive: Arc<dyn Archive<T>>,
    /// The entries that have been borrowed since the table was last archived.
    borrowed: Box<[OnceLock<Arc<T>>]>,
}

impl<T: Clone> Table<T> {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn get(&self, index: usize) -> Option<&Arc<T>> {
        if let Some(held) = self.held.get(&index) {
            return Some(held);
        }
        let reader = self.archive.as_ref()?;
        Some(reader.borrowed.get(index)?.get_or_init(|| reader.archive.get(self.places[index].clone()).into()))
    }

    /// As [`Table::get`], but an entry from the archive does not stay in memory.
    pub fn copy(&self, index: usize) -> Arc<T> {
        if let Some(held) = self.held.get(&index) {
            return held.clone();
        }
        let reader = self.archive.as_ref().expect("an entry that is not held is on the archive");
        match reader.borrowed[index].get() {
            Some(borrowed) => borrowed.clone(),
            None => reader.archive.get(self.places[index].clone()).into(),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Arc<T>> {
        (0..self.len()).map(|index| self.copy(index))
    }

    /// The same entries in at most so many stretches, which can be read side by side.
    pub fn stretches(&self, count: usize) -> impl Iterator<Item = impl Iterator<Item = Arc<T>>> {
        let length = self.len() / count + 1;
        let stretch = move |start| (start..self.len()).take(length).map(|index| self.copy(index));
        (0..self.len()).step_by(length).map(stretch)
    }

    pub fn get_mut(&mut self, index: usize) -> &mut T {
        if !self.held.contains_key(&index) {
            self.held.insert(index, self.copy(index));
        }
        Arc::make_mut(&mut self.held[&index])
    }

    /// Adds the next entry, or replaces an earlier one.
    pub fn set(&mut self, index: usize, entry: T) {
        if index == self.len() {
            self.places.push_back(0..0);
        }
        self.held.insert(index, entry.into());
    }

    /// Moves the finished entries to the archive, which must be the one that has those that went before.
    pub fn archive(&mut self, archive: Arc<dyn Archive<T>>, is_finished: impl Fn(&T) -> bool) {
        for (index, entry) in self.held.clone() {
            if is_finished(&entry)
                && let Some(place) = archive.put(&entry)
            {
                self.places.set(index, place);
                self.held.remove(&index);
            }
        }
        let borrowed = (0..self.len()).map(|_| OnceLock::new()).collect();
        self.archive = Some(Arc::new(Reader { archive, borrowed }));
    }
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { held: OrdMap::new(), places: Vector::new(), archive: None }
    }
}

impl<T: Clone + PartialEq> PartialEq for Table<T> {
    fn eq(&self, other: &Table<T>) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Clone + fmt::Debug> fmt::Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[test]
fn the_stretches_of_a_table_have_each_entry_once_and_in_order() {
    let mut table = Table::default();
    for length in 0..12 {
        for count in 1..5 {
            assert!(table.stretches(count).flatten().eq(table.iter()), "{length} in {count}");
            assert!(table.stretches(count).count() <= count);
        }
        table.set(length, length);
    }
}
