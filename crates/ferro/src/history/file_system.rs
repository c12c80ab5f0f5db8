//! This machine's files, HDFS and object stores, as far as reading logs needs them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use fetch::store::{self, Object, Stores};
use hadoop::Location;
use spark::{Conf, Env, Problem};

use super::web_hdfs;
use crate::output;
use crate::storage::{Storage, configuration, stores};

#[derive(Clone)]
pub struct Entry {
    /// A path on this machine, or a URI.
    pub place: String,
    pub size: u64,
    pub modified_ms: i64,
    pub is_folder: bool,
}

pub enum Found {
    File(Entry),
    Folder(Vec<Entry>),
}

pub trait FileSystem: Sync {
    fn look(&self, place: &str) -> Result<Found>;
    fn open(&self, file: &Entry, offset: u64) -> Result<Box<dyn Read + '_>>;

    /// Opens a file that its writer has not closed.
    fn open_growing(&self, file: &Entry) -> Result<Box<dyn Read + '_>> {
        self.open(file, 0)
    }
}

impl Entry {
    pub fn name(&self) -> &str {
        self.place.rsplit('/').next().unwrap_or_default()
    }
}

/// The file system of a path or URI, and the place in the form that it takes.
pub fn connect(text: &str, conf: &Conf, env: &Env) -> Result<(Box<dyn FileSystem>, String)> {
    let scheme = text.split_once(":/").map(|(scheme, _)| scheme.to_ascii_lowercase());
    Ok(match scheme.as_deref().filter(|scheme| !scheme.contains('/')) {
        None => {
            let path = std::path::absolute(text)?;
            (Box::new(Local), path.components().as_path().to_string_lossy().into_owned())
        }
        Some("file") => (Box::new(Local), Location::from_uri(text, &Location::local("/"))?.path),
        Some("hdfs" | "viewfs") => {
            let storage = Storage::new(configuration::load(env, conf, None)?, env, conf, None)?;
            let place = Location::from_uri(text, &storage.root)?.to_uri();
            (Box::new(storage), place)
        }
        Some(scheme) if store::handles(scheme) => {
            let place = format!("{scheme}{}", text[scheme.len()..].trim_end_matches('/'));
            (Box::new(Stores::new(stores::access_of(conf, env)?)?), place)
        }
        Some(scheme) => bail!(
            Problem::new(format!("ferro cannot read event logs from `{scheme}:`"))
                .hint("copy the log to this machine, or use hdfs:, s3a:, gs: or abfss:")
        ),
    })
}

struct Local;

impl Local {
    fn entry(path: &Path) -> io::Result<Entry> {
        let found = fs::metadata(path)?;
        Ok(Entry {
            place: path.to_string_lossy().into_owned(),
            size: found.len(),
            modified_ms: found.mtime().saturating_mul(1000) + found.mtime_nsec() / 1_000_000,
            is_folder: found.is_dir(),
        })
    }
}

impl FileSystem for Local {
    fn look(&self, place: &str) -> Result<Found> {
        let look = || -> io::Result<Found> {
            let entry = Self::entry(Path::new(place))?;
            if !entry.is_folder {
                return Ok(Found::File(entry));
            }
            // An application that ends renames its log, so an entry may be gone already.
            let entries = fs::read_dir(place)?.flatten().flat_map(|it| Self::entry(&it.path()));
            Ok(Found::Folder(entries.collect()))
        };
        look().with_context(|| place.to_owned())
    }

    fn open(&self, file: &Entry, offset: u64) -> Result<Box<dyn Read + '_>> {
        let mut file = File::open(&file.place)?;
        // A pipe cannot seek.
        if offset > 0 {
            file.seek(io::SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }
}

impl FileSystem for Storage {
    fn look(&self, place: &str) -> Result<Found> {
        let entry = |status: hadoop::Status| Entry {
            place: status.location.to_uri(),
            size: status.length,
            modified_ms: status.modified_ms.cast_signed(),
            is_folder: status.is_folder,
        };
        let location = Location::from_uri(place, &self.root)?;
        let status = self.runtime.block_on(self.files.status(&location))?;
        if !status.is_folder {
            return Ok(Found::File(entry(status)));
        }
        let entries = self.runtime.block_on(self.files.list(&location))?;
        Ok(Found::Folder(entries.into_iter().map(entry).collect()))
    }

    fn open(&self, file: &Entry, offset: u64) -> Result<Box<dyn Read + '_>> {
        let location = Location::from_uri(&file.place, &self.root)?;
        Ok(self.files.reader(&self.runtime, &location, offset, file.size - offset)?)
    }

    fn open_growing(&self, file: &Entry) -> Result<Box<dyn Read + '_>> {
        match web_hdfs::open(self, &Location::from_uri(&file.place, &self.root)?) {
            Ok(whole) => Ok(Box::new(whole)),
            Err(error) => {
                let name = file.name();
                output::warning(format_args!("the open block of {name} is left out: {error:#}"));
                self.open(file, 0)
            }
        }
    }
}

impl FileSystem for Stores {
    /// A store has no folders, so one is as new as the newest object in it.
    fn look(&self, place: &str) -> Result<Found> {
        let mut entries = BTreeMap::<String, Entry>::new();
        for Object { path, size, modified_ms } in self.list(place)? {
            let name = path.split('/').next().unwrap_or_default();
            let place = format!("{place}/{name}").trim_end_matches('/').to_owned();
            let first = Entry { place, size, modified_ms, is_folder: false };
            let entry = entries.entry(name.to_owned()).or_insert(first);
            entry.modified_ms = entry.modified_ms.max(modified_ms);
            entry.is_folder |= name != path;
        }
        // An empty object of the folder's own name marks it.
        Ok(match entries.remove("").filter(|own| own.size > 0) {
            Some(file) => Found::File(file),
            None => Found::Folder(entries.into_values().collect()),
        })
    }

    fn open(&self, file: &Entry, offset: u64) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.reader(&file.place, offset)?))
    }
}
