//! Notices a changed, added, removed or renamed file without reading any.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fetch::cache::Cache;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

/// A stamp for each file, by its path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub(super) BTreeMap<String, u64>);

impl Fingerprint {
    /// Adds a file, or the files in and below a folder, following links. What is missing adds
    /// nothing. `skip` is asked about everything below `path`, and prunes a folder whole.
    pub fn add(&mut self, path: &Path, mut skip: impl FnMut(&DirEntry) -> bool) {
        let walk = WalkDir::new(path).follow_links(true).into_iter();
        let entries = walk.filter_entry(|entry| entry.depth() == 0 || !skip(entry)).flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let stamp = entry.metadata().map_or(0, |file| stamp(&file));
            self.0.insert(entry.path().to_string_lossy().into_owned(), stamp);
        }
    }

    /// Adds where a link leads, and not what is there.
    pub fn add_link(&mut self, link: &Path) {
        let mut hasher = DefaultHasher::new();
        link.canonicalize().ok().hash(&mut hasher);
        self.0.insert(link.to_string_lossy().into_owned(), hasher.finish());
    }

    /// A name for a cache entry.
    pub fn digest(&self) -> String {
        Cache::name(self.0.iter().map(|(path, stamp)| format!("{stamp:x}{path}")))
    }

    /// A path that differs from `old`, and what happened to it, such as "was added".
    pub fn change_since<'a>(&'a self, old: &'a Self) -> Option<(&'a Path, &'static str)> {
        if self == old {
            return None;
        }
        let present = self.0.iter().find_map(|(path, stamp)| match old.0.get(path) {
            Some(old) => (old != stamp).then_some((path, "has changed")),
            None => Some((path, "was added")),
        });
        let removed = || Some((old.0.keys().find(|at| !self.0.contains_key(*at))?, "was removed"));
        present.or_else(removed).map(|(path, what)| (Path::new(path), what))
    }
}

/// The time of the inode's change catches an edit that keeps the size and puts the old time back,
/// as `cp -p`, rsync and tar do.
fn stamp(file: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec(), file.ino())
        .hash(&mut hasher);
    hasher.finish()
}
