//! Spark's jars and packed Python environments on HDFS, uploaded once for each user, cluster and content.
//!
//! An entry is a folder. Its archive appears by a rename and never changes, since YARN refuses a
//! file whose time has moved. The folder's own time is that of the last use.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use fetch::cache::Cache;
use fetch::in_parallel;
use hadoop::records::{Report, State};
use hadoop::{Error, Files, Location, Status};
use sha2::{Digest, Sha256};

use super::connection::Connection;
use crate::output;
use crate::project::python::Reusable;
use crate::site::Site;

pub const SHARE_KEY: &str = "spark.ferro.yarn.shareJars";
/// A tar file can be streamed, and a node unpacks it faster than a zip.
pub const ARCHIVE: &str = "__spark_libs__.tar";
const ENVIRONMENT: &str = "__python_env__.tar.gz";
/// Marks an entry that a client-mode driver was told of. That may start an application at any time.
const CLIENT_MARK: &str = "client";
const HOUR_MS: u64 = Duration::from_hours(1).as_millis() as u64;

/// The installed Spark's jars.
pub struct Jars {
    files: Vec<(PathBuf, fs::Metadata)>,
    cache: Cache,
}

impl Jars {
    pub fn list(site: &Site) -> Result<Self> {
        let mut names: Vec<_> =
            site.spark.jars.iter().filter(|name| name.to_lowercase().ends_with(".jar")).collect();
        names.sort();
        let paths = names.into_iter().map(|name| PathBuf::from(site.spark.in_jars(name)));
        let files = paths.filter_map(|path| {
            fs::metadata(&path).ok().filter(fs::Metadata::is_file).map(|it| (path, it))
        });
        Ok(Self { files: files.collect(), cache: site.cache.clone() })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    /// Something that takes reading every jar, worked out once for as long as none of them changes.
    pub fn remember(&self, what: &str, work: impl Fn() -> io::Result<String>) -> Result<String> {
        let state = |(path, it): &(PathBuf, fs::Metadata)| {
            let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
            let numbers = [it.len(), it.ino()].into_iter().chain(times.map(i64::cast_unsigned));
            let mut state = Vec::from_iter(numbers.flat_map(u64::to_le_bytes));
            state.extend(path.as_os_str().as_encoded_bytes());
            state
        };
        let name = Cache::name(self.files.iter().map(state).chain([what.into()]));
        let label = format!("the {what} of Spark's jars");
        let entry = self.cache.get_or_build("yarn-v1", &name, &label, |folder| {
            fs::write(folder.join("answer"), work()? + "\n")
        });
        let kept = entry.and_then(|entry| fs::read_to_string(entry.path().join("answer"))).ok();
        let whole = kept.and_then(|text| text.strip_suffix('\n').map(String::from));
        whole.map_or_else(work, Ok).context("cannot read Spark's jars")
    }

    /// Streams them to a new archive.
    pub async fn upload(
        &self,
        files: &Files,
        to: &Location,
        replication: Option<u32>,
    ) -> Result<Status> {
        output::note(format_args!("uploading Spark's jars ({} MiB)", self.bytes() >> 20));
        let paths: Vec<_> = self.paths().map(Path::to_owned).collect();
        let (reader, writer) = io::pipe()?;
        let packing = std::thread::spawn(move || {
            let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 16, writer));
            archive.mode(tar::HeaderMode::Deterministic);
            archive.sparse(false);
            paths.iter().try_for_each(|path| {
                archive.append_path_with_name(path, path.file_name().unwrap_or_default())
            })?;
            archive.into_inner()?.into_inner().map(drop).map_err(io::Error::from)
        });
        let status = files.write(to, reader, 0o644, replication).await?;
        packing.join().expect("packing does not panic").context("cannot read Spark's jars")?;
        Ok(status)
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, metadata)| metadata.len()).sum()
    }

    fn digest(&self) -> Result<String> {
        let digest = |_, (path, _): &(PathBuf, _)| {
            let mut hash = Sha256::new();
            io::copy(&mut io::BufReader::with_capacity(1 << 18, File::open(path)?), &mut hash)?;
            Ok([path.file_name().unwrap_or_default().as_encoded_bytes(), &hash.finalize()].concat())
        };
        self.remember("digest", || in_parallel(&self.files, digest).map(Cache::name))
    }
}

/// What the store can hold.
#[derive(Clone, Copy)]
pub enum Shared<'a> {
    Jars(&'a Jars),
    Environment(&'a Reusable),
}

impl Shared<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Jars(_) => ARCHIVE,
            Self::Environment(_) => ENVIRONMENT,
        }
    }

    pub async fn upload(
        self,
        files: &Files,
        to: &Location,
        replication: Option<u32>,
    ) -> Result<Status> {
        match self {
            Self::Jars(jars) => jars.upload(files, to, replication).await,
            Self::Environment(archive) => {
                archive.announce();
                Ok(files.write(to, fs_err::File::open(&archive.path)?, 0o644, replication).await?)
            }
        }
    }

    fn digest(self) -> Result<String> {
        match self {
            Self::Jars(jars) => jars.digest(),
            Self::Environment(archive) => Ok(archive.digest.clone()),
        }
    }

    fn is_whole(self, copy: &Status) -> bool {
        match self {
            Self::Jars(jars) => copy.length > jars.bytes(),
            Self::Environment(archive) => copy.length == archive.bytes,
        }
    }
}

/// What a file of this name in the store is, for people.
pub fn describe(name: &str) -> &'static str {
    if name == ENVIRONMENT { "a Python environment" } else { "Spark's jars" }
}

pub struct Store<'a> {
    connection: &'a Connection,
    user: &'a str,
    /// `.ferro`, which none but the user may change.
    top: Location,
    folder: Location,
}

pub struct Entry {
    pub folder: Location,
    pub content: &'static str,
    pub bytes: u64,
    pub used_ms: u64,
    created_ms: u64,
    for_clients: bool,
}

impl<'a> Store<'a> {
    /// Clusters that share an HDFS keep apart, since pruning asks one of them what is in use.
    pub fn new(connection: &'a Connection, base: &Location, user: &'a str) -> Self {
        let top = base.join(".ferro");
        Self { connection, user, folder: top.join("jars-v1").join(&connection.cluster_name()), top }
    }

    pub fn archive(&self, shared: Shared) -> Result<Location> {
        Ok(self.folder.join(&shared.digest()?).join(shared.name()))
    }

    /// The archive, if it is there and sound. Looking counts as a use.
    pub async fn find(&self, archive: &Location, shared: Shared<'_>) -> Result<Option<Status>> {
        let files = self.files();
        let found = async {
            tokio::try_join!(self.touch(archive), files.status(&self.top), files.status(archive))
        };
        match found.await {
            Ok(((), top, status))
                if self.is_private(&top)
                    && status.owner == self.user
                    && shared.is_whole(&status) =>
            {
                Ok(Some(status))
            }
            Ok(_) | Err(Error::NotFound(_) | Error::Denied(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn holds(&self, place: &Location) -> bool {
        place.join("../..") == self.folder
    }

    pub async fn touch(&self, archive: &Location) -> hadoop::Result<()> {
        self.files().touch(&archive.join("..")).await
    }

    /// Makes the entry's folder, unless someone else could swap what is in it.
    pub async fn prepare(&self, archive: &Location) -> Result<()> {
        self.files().make_folder(&self.top, 0o700).await?;
        anyhow::ensure!(
            self.is_private(&self.files().status(&self.top).await?),
            "others may write to {}",
            self.top
        );
        Ok(self.files().make_folder(&archive.join(".."), 0o700).await?)
    }

    /// Moves a finished upload into place. Of uploads at the same moment, the first is kept.
    pub async fn adopt(&self, upload: &Status, archive: &Location) -> Result<Status> {
        let files = self.files();
        if let Err(error) = files.rename(&upload.location, archive).await {
            let earlier = files.status(archive).await.map_err(|_| error)?;
            if earlier.length == upload.length && earlier.owner == self.user {
                files.delete(&upload.location).await?;
                return Ok(earlier);
            }
            files.delete(archive).await?;
            files.rename(&upload.location, archive).await?;
        }
        Ok(files.status(archive).await?)
    }

    /// Uploads where there is no staging folder to upload to. What an interruption leaves is an entry
    /// like any other, for `prune` to remove.
    pub async fn add(
        &self,
        shared: Shared<'_>,
        archive: &Location,
        replication: Option<u32>,
    ) -> Result<Status> {
        let folder = self.folder.join(&format!("upload-{:016x}", fastrand::u64(..)));
        let upload = async {
            let own = folder.join(shared.name());
            self.prepare(&own).await?;
            let uploaded = shared.upload(self.files(), &own, replication).await?;
            self.prepare(archive).await?;
            self.adopt(&uploaded, archive).await
        };
        let status = upload.await;
        let _ = self.files().delete(&folder).await;
        status
    }

    pub async fn mark_for_clients(&self, archive: &Location) -> Result<()> {
        Ok(self.files().make_folder(&archive.join("..").join(CLIENT_MARK), 0o700).await?)
    }

    /// The least recently used first.
    pub async fn entries(&self) -> Result<Vec<Entry>> {
        let folders = match self.files().list(&self.folder).await {
            Err(Error::NotFound(_)) => Vec::new(),
            folders => folders?,
        };
        let mut entries = Vec::new();
        for folder in folders {
            let inside = self.files().list(&folder.location).await?;
            entries.push(Entry {
                content: describe(inside.first().map_or("", |it| it.location.name())),
                bytes: inside.iter().map(|it| it.length).sum(),
                used_ms: folder.modified_ms,
                created_ms: inside
                    .iter()
                    .map(|it| it.modified_ms)
                    .min()
                    .unwrap_or(folder.modified_ms),
                for_clients: inside.iter().any(|it| it.location.name() == CLIENT_MARK),
                folder: folder.location,
            });
        }
        entries.sort_by_key(|entry| entry.used_ms);
        Ok(entries)
    }

    /// Removes the entries that no application can need, but for the latest `keep_bytes` of them.
    pub async fn prune(&self, keep_bytes: u64, now_ms: u64) -> Result<Vec<Entry>> {
        use State::{Accepted, New, NewSaving, Running, Submitted};
        let (files, entries) = (self.files(), self.entries().await?);
        if entries.is_empty() {
            return Ok(entries);
        }
        let live = self
            .connection
            .manager
            .applications(&[New, NewSaving, Submitted, Accepted, Running], &[self.user.to_owned()])
            .await?;
        let (mut removed, mut bytes) = (Vec::new(), 0);
        for entry in entries.into_iter().rev() {
            bytes += entry.bytes;
            if (keep_bytes > 0 && bytes <= keep_bytes) || entry.may_be_needed(&live, now_ms) {
                continue;
            }
            // A submit that got in before the rename has moved the folder's time. One after it finds nothing.
            let aside = self.folder.join(&format!("{}-{now_ms}", entry.folder.name()));
            files.rename(&entry.folder, &aside).await?;
            if files.status(&aside).await?.modified_ms != entry.used_ms {
                files.rename(&aside, &entry.folder).await?;
                continue;
            }
            files.delete(&aside).await?;
            removed.push(entry);
        }
        Ok(removed)
    }

    fn is_private(&self, folder: &Status) -> bool {
        folder.owner == self.user && folder.mode & 0o022 == 0
    }

    fn files(&self) -> &Files {
        &self.connection.storage.files
    }
}

impl Entry {
    /// YARN does not tell which files an application uses, so this goes by when it was submitted.
    /// A day's margin covers clocks that differ.
    fn may_be_needed(&self, live: &[Report], now_ms: u64) -> bool {
        let day = 24 * HOUR_MS;
        let (submitting, last_start) = if self.for_clients {
            (day, u64::MAX)
        } else {
            (HOUR_MS, self.used_ms.max(self.created_ms) + day)
        };
        let starts = self.created_ms.saturating_sub(day)..=last_start;
        now_ms < self.used_ms + submitting
            || live.iter().any(|app| starts.contains(&(app.started_ms as u64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_stays_while_an_application_from_its_time_lives() {
        let day = 24 * HOUR_MS;
        let needed = |for_clients, started_day: u64| {
            let entry = Entry {
                folder: Location::local("/"),
                content: "",
                bytes: 0,
                created_ms: 10 * day,
                used_ms: 20 * day,
                for_clients,
            };
            entry.may_be_needed(
                &[Report { started_ms: (started_day * day) as i64, ..Report::default() }],
                99 * day,
            )
        };
        assert_eq!([5, 10, 20, 30].map(|day| needed(false, day)), [false, true, true, false]);
        assert_eq!([5, 10, 20, 30].map(|day| needed(true, day)), [false, true, true, true]);
    }
}
