//! The record of the user's own submits, which gives meaning to a name or `last`.
//!
//! One JSON line for each. A submit to a cluster reads as an `AppRef`, and any submit as what
//! `history::submit` keeps. Appends are atomic, so submits at the same moment need no lock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// At this size the file becomes the older of two. That keeps some 3,000 to 6,000 submits.
const SIZE_LIMIT: u64 = 1 << 20;

pub struct Submits {
    folder: PathBuf,
}

impl Submits {
    pub fn new(cache: &Path) -> Self {
        Self { folder: cache.join("submits-v1") }
    }

    pub fn add(&self, submit: &impl Serialize) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let path = self.folder.join("recent.jsonl");
        let mut file = File::options().append(true).create(true).mode(0o600).open(&path)?;
        // The line break comes first, so that a line cut off by a full disk spoils no other.
        file.write_all(format!("\n{}", serde_json::to_string(submit)?).as_bytes())?;
        // Under the lock, the path tells whether another submit has just moved the file.
        if file.metadata()?.len() > SIZE_LIMIT
            && file.try_lock().is_ok()
            && fs::metadata(&path)?.len() > SIZE_LIMIT
        {
            fs::rename(path, self.folder.join("older.jsonl"))?;
        }
        Ok(())
    }

    /// The latest submit that fits. Lines that do not read as a `T` are passed over.
    pub fn latest<T: DeserializeOwned>(&self, fits: impl Fn(&T) -> bool) -> Option<T> {
        ["recent.jsonl", "older.jsonl"].iter().find_map(|name| {
            let bytes = fs::read(self.folder.join(name)).ok()?;
            bytes
                .rsplit(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok())
                .find(&fits)
        })
    }
}

#[cfg(test)]
mod tests {
    use spark::app::{AppRef, Manager};

    use super::*;

    #[test]
    fn the_record_stays_small_and_outlives_damage() {
        let cache = tempfile::tempdir().unwrap();
        let submits = Submits::new(cache.path());
        let add = |id: &str| {
            submits
                .add(&AppRef { name: "x".repeat(100_000), ..AppRef::new(Manager::Yarn, id) })
                .unwrap()
        };
        (0..30).for_each(|number| add(&number.to_string()));
        File::options()
            .append(true)
            .open(submits.folder.join("recent.jsonl"))
            .unwrap()
            .write_all(b"\n{\"id\xff")
            .unwrap();
        add("newest");
        assert_eq!(submits.latest::<AppRef>(|_| true).unwrap().id, "newest");
        assert!(submits.latest(|app: &AppRef| app.id == "20").is_some());
        assert!(submits.latest(|app: &AppRef| app.id == "0").is_none());
    }
}
