//! The cache: folders that are built once under a lock, and are whole or absent.
//!
//! An entry is `ROOT/KIND/NAME/`. It counts only once it holds the marker file, which is written
//! last. Its builder holds `NAME.lock` alone, and its users share it, so pruning passes them by.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use sha2::{Digest, Sha256};

/// Its time is that of the entry's last use, and its text is a label for people.
const MARKER: &str = ".ready";
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

/// An entry in use. Nothing removes it while this value lives.
#[derive(Debug)]
pub struct Entry {
    path: PathBuf,
    lock: File,
}

/// An entry as it lies on the disk.
#[derive(Debug)]
pub struct Listed {
    pub kind: String,
    pub name: String,
    /// `None` while it is being built, or if that was cut off.
    pub label: Option<String>,
    pub used: SystemTime,
    pub bytes: u64,
}

impl Cache {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An entry's name for whatever identifies its content.
    pub fn name(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
        let add = |hash: Sha256, part: &[u8]| {
            hash.chain_update(part.len().to_le_bytes()).chain_update(part)
        };
        let hash = parts.into_iter().fold(Sha256::new(), |hash, part| add(hash, part.as_ref()));
        format!("{:.32x}", hash.finalize())
    }

    /// `kind` ends in the version of its format, such as `archives-v2`. Never waits or builds.
    pub fn get(&self, kind: &str, name: &str) -> Option<Entry> {
        let path = self.root.join(kind).join(name);
        let marker = path.join(MARKER);
        let lock = File::open(lock_path(&path)).ok().filter(|_| marker.exists())?;
        lock.try_lock_shared().ok()?;
        let marker = File::open(marker).ok().filter(|_| is_current(&lock, &path))?;
        // A read-only cache still serves.
        let _ = marker.set_modified(SystemTime::now());
        Some(Entry { path, lock })
    }

    /// The entry, built now if need be, or by whoever is building it already. `build` fills an
    /// empty folder at its final path. `label` is what `ferro cache list` shows: no secrets.
    pub fn get_or_build<E: From<io::Error>>(
        &self,
        kind: &str,
        name: &str,
        label: &str,
        build: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Entry, E> {
        let path = self.root.join(kind).join(name);
        // Waiting on the lock itself would also wait for everyone who uses the finished entry.
        let lock = loop {
            if let Some(entry) = self.get(kind, name) {
                return Ok(entry);
            }
            match self.lock_alone(&path)? {
                Some(lock) => break lock,
                None => thread::sleep(POLL),
            }
        };
        if !path.join(MARKER).exists() {
            remove_folder(&path)?;
            fs::create_dir(&path).map_err(|error| at(&path, error))?;
            let mark =
                || fs::write(path.join(MARKER), label).map_err(|error| at(&path, error).into());
            build(&path).and_then(|()| mark()).inspect_err(|_| {
                let _ = (remove_folder(&path), fs::remove_file(lock_path(&path)));
            })?;
        }
        lock.lock_shared()?;
        Ok(Entry { path, lock })
    }

    /// Removes an entry, unless it is in use or being built.
    pub fn remove(&self, kind: &str, name: &str) -> io::Result<bool> {
        let path = self.root.join(kind).join(name);
        let Some(_lock) = self.lock_alone(&path)? else { return Ok(false) };
        // The marker goes first, so that a removal that is cut off leaves no entry.
        let _ = fs::remove_file(path.join(MARKER));
        remove_folder(&path)?;
        fs::remove_file(lock_path(&path))?;
        Ok(true)
    }

    /// The names of the entries of one kind, whole or not.
    pub fn names(&self, kind: &str) -> Vec<String> {
        let folder = self.root.join(kind);
        // The root may be a folder that the user keeps other things in, and pruning goes by this.
        let is_kind = kind.rsplit_once("-v").is_some_and(|(_, at)| at.parse::<u8>().is_ok());
        let lock = |name: &String| fs::metadata(lock_path(&folder.join(name)));
        let is_entry = |name: &String| is_kind && lock(name).is_ok_and(|lock| lock.len() == 0);
        folders(&folder).filter(is_entry).collect()
    }

    /// The entries of the kinds that `wanted` accepts, the least recently used first.
    pub fn list(&self, wanted: impl Fn(&str) -> bool) -> Vec<Listed> {
        let kinds = folders(&self.root).filter(|kind| wanted(kind));
        let entries =
            kinds.flat_map(|kind| self.names(&kind).into_iter().map(move |at| (kind.clone(), at)));
        let mut listed: Vec<_> = entries.map(|(kind, name)| self.describe(kind, name)).collect();
        listed.sort_by_key(|entry| entry.used);
        listed
    }

    /// Removes the leftovers of cut-off builds, then the least recently used entries until the
    /// rest fit in `limit` bytes. Returns what was removed.
    pub fn prune(&self, limit: u64, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<Listed>> {
        let entries = self.list(wanted);
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        let mut removed = Vec::new();
        for entry in entries {
            if (total > limit || entry.label.is_none()) && self.remove(&entry.kind, &entry.name)? {
                total -= entry.bytes;
                removed.push(entry);
            }
        }
        Ok(removed)
    }

    /// A file to lock, for work that only one user of this cache is to do at a time.
    pub fn lock_file(&self, name: &str) -> io::Result<File> {
        create_lock(&self.root.join(name))
    }

    fn describe(&self, kind: String, name: String) -> Listed {
        let path = self.root.join(&kind).join(&name);
        let marker = path.join(MARKER);
        let used = fs::metadata(&marker).and_then(|marker| marker.modified());
        let files = walkdir::WalkDir::new(&path).into_iter().flatten().flat_map(|at| at.metadata());
        Listed {
            kind,
            name,
            label: fs::read_to_string(marker).ok(),
            used: used.unwrap_or(SystemTime::UNIX_EPOCH),
            bytes: files.filter(fs::Metadata::is_file).map(|file| file.len()).sum(),
        }
    }

    fn lock_alone(&self, path: &Path) -> io::Result<Option<File>> {
        let lock = create_lock(path)?;
        match lock.try_lock() {
            Ok(()) => Ok(is_current(&lock, path).then_some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(at(path, error)),
        }
    }
}

impl Entry {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps the entry in use for the life of this process, and of the program that it execs.
    pub fn keep(self) -> PathBuf {
        // Without the lock the entry still serves, and may only be pruned sooner.
        let _ = rustix::io::fcntl_setfd(&self.lock, rustix::io::FdFlags::empty());
        std::mem::forget(self.lock);
        self.path
    }
}

fn lock_path(entry: &Path) -> PathBuf {
    entry.with_added_extension("lock")
}

fn create_lock(entry: &Path) -> io::Result<File> {
    let folder = entry.parent().unwrap_or(entry);
    // Others may read, as in an image built by root; none may plant what ferro will run.
    let made = fs::DirBuilder::new().recursive(true).mode(0o755).create(folder);
    made.and_then(|()| File::create(lock_path(entry))).map_err(|error| at(folder, error))
}

/// A lock file that was removed while we were opening it guards nothing.
fn is_current(lock: &File, entry: &Path) -> bool {
    let inode = |file: io::Result<fs::Metadata>| file.ok().map(|file| file.ino());
    inode(lock.metadata()) == inode(fs::metadata(lock_path(entry)))
}

fn folders(parent: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.flat_map(|folder| folder.file_name().into_string())
}

fn remove_folder(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(at(path, error)),
        _ => Ok(()),
    }
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the cache at {}: {error}", path.display()))
}
