//! Log folders, and the logs in them.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::io::Read;

use anyhow::{Context, Result};
use events::{Application, Outline, Replay, layout};
use spark::{Conf, Env};

use super::file_system::{self, Entry, FileSystem, Found};

/// As far from the end as the History Server looks for an application's end.
const TAIL: u64 = 1 << 20;

/// A folder of logs, or one log that was named by its place.
pub struct Source {
    files: Box<dyn FileSystem>,
    pub place: String,
    /// The newest first.
    entries: Vec<Entry>,
    pub is_one_log: bool,
}

#[derive(Clone, Copy)]
pub struct Log<'a> {
    files: &'a dyn FileSystem,
    pub entry: &'a Entry,
}

/// A log's files, in order.
pub struct Parts<'a> {
    files: &'a dyn FileSystem,
    entries: Vec<Entry>,
    pub is_in_progress: bool,
}

impl Source {
    pub fn open(text: &str, conf: &Conf, env: &Env) -> Result<Self> {
        let (files, place) = file_system::connect(text, conf, env)?;
        let is_part = |entry: &Entry| layout::part_number(entry.name()).is_some();
        let (mut entries, is_one_log) = match files.look(&place)? {
            Found::File(entry) => (vec![entry], true),
            Found::Folder(entries) if entries.iter().any(is_part) => (
                vec![Entry { place: place.clone(), size: 0, modified_ms: 0, is_folder: true }],
                true,
            ),
            Found::Folder(mut entries) => {
                entries.retain(|entry| layout::may_be_log(entry.name(), entry.is_folder));
                (entries, false)
            }
        };
        entries.sort_by(|a, b| (b.modified_ms, &b.place).cmp(&(a.modified_ms, &a.place)));
        Ok(Self { files, place, entries, is_one_log })
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The folder that holds its logs.
    pub fn folder(&self) -> &str {
        match self.place.rsplit_once('/').filter(|_| self.is_one_log) {
            Some(("", _)) => "/",
            Some((parent, _)) => parent,
            None => &self.place,
        }
    }

    /// The outlines of the `limit` logs that changed last.
    pub fn outlines(&self, limit: usize) -> Vec<(&Entry, Result<Option<Outline>>)> {
        let entries = &self.entries[..limit.min(self.entries.len())];
        let files = &*self.files;
        let read = |_, entry: &Entry| Ok::<_, Infallible>(Log { files, entry }.outline());
        let Ok(outlines) = fetch::in_parallel(entries, read);
        entries.iter().zip(outlines).collect()
    }
}

/// The logs of all sources, the newest first.
pub fn newest_first(sources: &[Source]) -> Vec<Log<'_>> {
    let mut logs = Vec::new();
    for source in sources {
        logs.extend(source.entries.iter().map(|entry| Log { files: &*source.files, entry }));
    }
    logs.sort_by_key(|log| Reverse(log.entry.modified_ms));
    logs
}

/// The first log whose start fits. Several are read at a time, since a store answers slowly.
pub fn first<'a>(logs: &[Log<'a>], fits: impl Fn(Outline) -> bool + Sync) -> Option<Log<'a>> {
    // An error is what stops the rest, and the earliest is returned.
    let look = |_, log: &Log<'a>| if log.start().is_some_and(&fits) { Err(*log) } else { Ok(()) };
    fetch::in_parallel(logs, look).err()
}

impl<'a> Log<'a> {
    pub fn parts(self) -> Result<Parts<'a>> {
        let Self { files, entry } = self;
        let found = if entry.is_folder { Some(files.look(&entry.place)?) } else { None };
        let Some(Found::Folder(entries)) = found else {
            let is_in_progress = layout::is_in_progress(entry.name());
            return Ok(Parts { files, entries: vec![entry.clone()], is_in_progress });
        };
        let is_in_progress = entries.iter().any(|entry| layout::is_in_progress(entry.name()));
        let entries = layout::parts(entries, Entry::name).with_context(|| unreadable(entry))?;
        Ok(Parts { files, entries, is_in_progress })
    }

    /// For a search, which passes over what it cannot read.
    pub fn start(self) -> Option<Outline> {
        self.parts().and_then(|parts| parts.start()).ok()?
    }

    /// `None` while the log does not hold the application's start.
    fn outline(self) -> Result<Option<Outline>> {
        let parts = self.parts()?;
        let (Some(mut outline), Some(last)) = (parts.start()?, parts.entries.last()) else {
            return Ok(None);
        };
        if !parts.is_in_progress {
            match last.size.checked_sub(TAIL).filter(|_| !outline.is_compressed) {
                Some(offset) => parts.read(last, offset, |tail| outline.find_end_in_tail(tail))?,
                None => parts.read(last, 0, |whole| outline.find_end(whole))?,
            }
        }
        Ok(Some(outline))
    }
}

impl Parts<'_> {
    /// The outline, without the application's end.
    pub fn start(&self) -> Result<Option<Outline>> {
        let Some(first) = self.entries.first() else { return Ok(None) };
        self.read(first, 0, |raw| Outline::of_start(raw))
    }

    pub fn replay(&self) -> Result<Option<Application>> {
        let mut replay = Replay::default();
        self.entries.iter().try_for_each(|part| self.read(part, 0, |raw| replay.read(raw)))?;
        Ok(replay.finish())
    }

    pub fn is_compacted(&self) -> bool {
        self.entries.first().is_some_and(|first| layout::is_compacted(first.name()))
    }

    fn read<T>(
        &self,
        part: &Entry,
        offset: u64,
        read: impl FnOnce(&mut dyn Read) -> events::Result<T>,
    ) -> Result<T> {
        let is_last = self.entries.last().is_some_and(|last| last.place == part.place);
        let raw = match self.is_in_progress && is_last {
            true => self.files.open_growing(part),
            false => self.files.open(part, offset),
        };
        raw.and_then(|mut raw| Ok(read(&mut *raw)?)).with_context(|| unreadable(part))
    }
}

fn unreadable(entry: &Entry) -> String {
    format!("cannot read {}", entry.place)
}
