//! The record of the user's own submits, which gives meaning to a name or `last`.
//!
//! One JSON line for each. Appends are atomic, so submits at the same moment need no lock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{iter, mem};

use memchr::memmem::Finder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// At this size the file becomes the older of two. That keeps some 10,000 to 20,000 submits.
const SIZE_LIMIT: u64 = 4 << 20;
/// How much is read at a time, from the end backwards.
const BLOCK: u64 = 64 << 10;

pub struct Submits {
    recent: PathBuf,
    older: PathBuf,
}

impl Submits {
    /// The `AppRef`s of those in cluster mode. They stand apart, so that no number of local jobs
    /// pushes out one that is still running.
    pub fn to_clusters(cache: &Path) -> Self {
        Self::new(cache, "")
    }

    /// What `history::submit` keeps, of submits in any mode.
    pub fn for_history(cache: &Path) -> Self {
        Self::new(cache, "history-")
    }

    fn new(cache: &Path, prefix: &str) -> Self {
        let path = |age| cache.join(format!("submits-v1/{prefix}{age}.jsonl"));
        Self { recent: path("recent"), older: path("older") }
    }

    pub fn add(&self, submit: &impl Serialize) -> io::Result<()> {
        let path = &self.recent;
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
        // The line break comes first, so that a line cut off by a full disk spoils no other.
        file.write_all(format!("\n{}", serde_json::to_string(submit)?).as_bytes())?;
        // Under the lock, the path tells whether another submit has just moved the file.
        if file.metadata()?.len() > SIZE_LIMIT
            && file.try_lock().is_ok()
            && fs::metadata(path)?.len() > SIZE_LIMIT
        {
            fs::rename(path, &self.older)?;
        }
        Ok(())
    }

    /// The latest submit that fits, of those that hold `text` somewhere: searching is far quicker
    /// than parsing. Lines that do not read as a `T` are passed over.
    pub fn latest<T: DeserializeOwned>(
        &self,
        text: &str,
        mut fits: impl FnMut(&T) -> bool,
    ) -> Option<T> {
        let quoted = serde_json::to_string(text).ok()?;
        let finder = Finder::new(&quoted[1..quoted.len() - 1]);
        let files = [&self.recent, &self.older].into_iter().flat_map(File::open);
        files.flat_map(backwards).find_map(|block| {
            finder.find(&block)?;
            (block.rsplit(|byte| *byte == b'\n').filter(|line| finder.find(line).is_some()))
                .filter_map(|line| serde_json::from_slice(line).ok())
                .find(&mut fits)
        })
    }
}

/// A file as blocks of whole lines, the last block first.
fn backwards(file: File) -> impl Iterator<Item = Vec<u8>> {
    let (mut end, mut cut) = (file.metadata().map_or(0, |it| it.len()), Vec::new());
    iter::from_fn(move || {
        let start = (end > 0).then(|| end.saturating_sub(BLOCK))?;
        let mut block = vec![0; (mem::replace(&mut end, start) - start) as usize];
        file.read_exact_at(&mut block, start).ok()?;
        block.append(&mut cut);
        if start > 0 {
            cut.extend(block.drain(..memchr::memchr(b'\n', &block).unwrap_or(block.len())));
        }
        Some(block)
    })
}

#[cfg(test)]
mod tests {
    use spark::app::{AppRef, Manager};

    use super::*;

    #[test]
    fn the_record_stays_small_and_outlives_damage() {
        let cache = tempfile::tempdir().unwrap();
        let submits = Submits::to_clusters(cache.path());
        let add = |id: &str| {
            submits
                .add(&AppRef { name: "x".repeat(400_000), ..AppRef::new(Manager::Yarn, id) })
                .unwrap()
        };
        (0..30).for_each(|number| add(&number.to_string()));
        File::options()
            .append(true)
            .open(&submits.recent)
            .unwrap()
            .write_all(b"\n{\"id\xff")
            .unwrap();
        add("newest");
        let local = "x".repeat(400_000);
        (0..30).for_each(|_| Submits::for_history(cache.path()).add(&local).unwrap());
        assert_eq!(submits.latest::<AppRef>("", |_| true).unwrap().id, "newest");
        assert!(submits.latest("", |app: &AppRef| app.id == "20").is_some());
        assert!(submits.latest("", |app: &AppRef| app.id == "0").is_none());
    }

    #[test]
    fn each_of_many_submits_is_found_by_its_name() {
        let cache = tempfile::tempdir().unwrap();
        let submits = Submits::to_clusters(cache.path());
        let name = |number| format!("\"é\\\n{number}");
        for number in 0..300 {
            let id = "x".repeat(7 * number);
            submits.add(&AppRef { name: name(number), ..AppRef::new(Manager::Yarn, &id) }).unwrap();
        }
        assert!(submits.recent.metadata().unwrap().len() > 4 * BLOCK);
        for number in 0..300 {
            let found = submits.latest(&name(number), |app: &AppRef| app.name == name(number));
            assert_eq!(found.unwrap().id.len(), 7 * number);
        }
    }
}
