//! The lines of a cache that evicts the least recently used.

use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// What is known of each line that a cache holds. Sets are made when they are first used.
pub struct Lines<T>(FxHashMap<u64, LruCache<u64, T, FxBuildHasher>>);

impl<T> Default for Lines<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

/// A line that has just been used.
pub struct Used<'a, T> {
    pub state: &'a mut T,
    /// Whether the cache did not have it.
    pub is_new: bool,
    /// The line that had to go for it.
    pub evicted: Option<(u64, T)>,
}

impl<T: Default> Lines<T> {
    /// Uses a line of a set that has room for `ways`.
    pub fn get(&mut self, set: u64, ways: u64, line: u64) -> Used<'_, T> {
        let lines = self.0.entry(set).or_insert_with(|| LruCache::unbounded_with_hasher(FxBuildHasher));
        let is_new = !lines.contains(&line);
        let is_full = |lines: &LruCache<_, _, _>| is_new && lines.len() as u64 >= ways.max(1);
        let mut evicted = None;
        while is_full(lines) {
            evicted = lines.pop_lru();
        }
        Used { state: lines.get_or_insert_mut(line, T::default), is_new, evicted }
    }

    pub fn remove(&mut self, set: u64, line: u64) {
        self.0.entry(set).and_modify(|lines| drop(lines.pop(&line)));
    }
}
