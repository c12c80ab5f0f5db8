//! A start-up archive (AppCDS) in the cache: what identifies it, and how it is made.

use std::collections::BTreeSet;
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use fetch::cache::{Cache, Entry};
use fs_err::File;
use jvm::jar::{self, Jar};
use serde::{Deserialize, Serialize};

use super::class_path::{ClassPath, Contents, Jars, spelled_apart};
use super::training;
use crate::site::Site;
use crate::toolchain::java::Java;

const KIND: &str = "archives-v2";
const ARCHIVE: &str = "classes.jsa";
const INDEX: &str = "index.json";
const RETRY_AFTER: Duration = Duration::from_hours(24);
/// Spark's compiler for queries. The JVM archives no class of a signed jar, and nothing checks
/// these signatures: they come with the jar that they vouch for.
const SIGNED: [&str; 2] = ["janino-", "commons-compiler-"];

/// All that a builder needs. It holds nothing of the job, so no secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub cache: PathBuf,
    pub cache_limit: u64,
    pub spark_home: String,
    pub java_home: PathBuf,
    pub python: PathBuf,
    pub label: String,
    pub later_jars: Vec<String>,
    jars: Jars,
    layout: Vec<String>,
}

#[derive(Serialize, Deserialize)]
enum Index {
    Built { contents: Contents, stamps: Vec<String> },
    Failed { reason: String, at: SystemTime },
}

pub enum Lookup {
    Ready(Ready),
    /// Lately, for this reason.
    Failed(String),
    Missing,
}

pub struct Ready {
    entry: Entry,
    pub contents: Contents,
}

impl Ready {
    /// The archive's path. Nothing prunes it while the driver lives.
    pub fn keep(self) -> String {
        self.entry.keep().join(ARCHIVE).to_string_lossy().into_owned()
    }
}

impl Recipe {
    pub(super) fn new(
        site: &Site,
        java: &Java,
        class_path: &ClassPath,
        layout: Vec<String>,
        cache_limit: u64,
    ) -> Self {
        Self {
            cache: site.cache.root().to_owned(),
            cache_limit,
            spark_home: site.spark.home.clone(),
            java_home: java.home.clone(),
            // Training runs in another folder.
            python: match site.env.get("PYSPARK_PYTHON").unwrap_or("python3") {
                path if path.contains('/') => std::path::absolute(path).unwrap_or_default(),
                name => name.into(),
            },
            label: format!("Spark {} on Java {}", site.spark.version, java.version),
            later_jars: class_path.later_jars(),
            jars: class_path.jars.clone(),
            layout,
        }
    }

    /// Changes when the JDK does. Its modules file is what the JVM itself checks.
    pub(super) fn java_stamp(&self) -> String {
        stamp(self.java_home.join("lib/modules"))
    }

    fn name(&self) -> String {
        // A driver's class path names one jar twice, and an executor's does not.
        let own: BTreeSet<_> = self.jars.own.iter().map(stamp).collect();
        let place = [self.cache.to_string_lossy().into_owned(), self.java_stamp()];
        let before = self.jars.before.iter().map(stamp);
        Cache::name(place.into_iter().chain(self.layout.clone()).chain(before).chain(own))
    }

    pub(super) fn look_up(&self) -> Lookup {
        let Some(entry) = Cache::new(&self.cache).get(KIND, &self.name()) else {
            return Lookup::Missing;
        };
        let index = std::fs::read(entry.path().join(INDEX)).ok();
        match index.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            // A JVM crashes on an archive that was cut or written over.
            Some(Index::Built { contents, stamps }) if stamps == made(entry.path(), &contents) => {
                Lookup::Ready(Ready { entry, contents })
            }
            Some(Index::Failed { reason, at }) if at + RETRY_AFTER > SystemTime::now() => {
                Lookup::Failed(reason)
            }
            _ => Lookup::Missing,
        }
    }

    /// Whether an archive is likely to be used, once built. The user's own jars may be new for each
    /// run, so a class path with any must come a second time.
    pub(super) fn recurs(&self) -> std::io::Result<bool> {
        let (cache, name) = (Cache::new(&self.cache), self.name());
        if self.jars.before.is_empty() || cache.get(KIND, &name).is_some() {
            return Ok(true);
        }
        cache.get_or_build(KIND, &name, "a class path seen once", |_| Ok(())).map(|_| false)
    }

    /// Replaces whatever the entry held. A failure is recorded, so that not every job repeats it.
    pub(super) fn build(&self) -> Result<Entry> {
        let (cache, name) = (Cache::new(&self.cache), self.name());
        anyhow::ensure!(cache.remove(KIND, &name)?, "a running job holds the damaged archive");
        let mut failure = None;
        let entry = cache.get_or_build(KIND, &name, &self.label, |folder| {
            let index = self.dump(folder).unwrap_or_else(|error| {
                let _ = std::fs::remove_file(folder.join(ARCHIVE));
                let reason = format!("{:#}", failure.insert(error));
                Index::Failed { reason, at: SystemTime::now() }
            });
            fs_err::write(folder.join(INDEX), serde_json::to_vec(&index)?)
        })?;
        failure.map_or(Ok(entry), Err)
    }

    fn dump(&self, folder: &Path) -> Result<Index> {
        let classes = training::class_list(self)?;
        let copies = unsigned_copies(self.jars.own.iter().cloned(), folder)?;
        let top_names = top_names(self.jars.before.iter().chain(&self.jars.own))?;
        let contents = Contents { jars: self.jars.clone(), copies, top_names };
        let archive = folder.join(ARCHIVE);
        let java = |words: [&str; 2], class_path: Vec<String>| {
            let mut java = training::java(self, folder);
            java.arg("-Xmx1g").args(&self.layout).arg("-cp").arg(class_path.join(":"));
            java.arg(format!("-XX:SharedArchiveFile={}", archive.display())).args(words);
            training::finish(java)
        };
        let list = classes.path().join(training::LIST);
        let list = format!("-XX:SharedClassListFile={}", list.display());
        java(["-Xshare:dump", &list], spelled_apart(contents.class_path()))
            .context("the JVM could not write the archive")?;
        // A driver's JVM would go without it in silence, and without the JDK's own as well.
        java(["-Xshare:on", "-version"], contents.class_path())
            .context("the JVM refuses its own archive")?;
        File::open(archive)?.sync_all()?;
        Ok(Index::Built { stamps: made(folder, &contents), contents })
    }
}

/// A file's path, size and time, in the whole seconds that an image layer keeps.
pub(super) fn stamp(path: impl AsRef<Path>) -> String {
    let file = path.as_ref().metadata().map(|file| (file.len(), file.mtime()));
    format!("{} {:?}", path.as_ref().display(), file.ok())
}

fn made(folder: &Path, contents: &Contents) -> Vec<String> {
    contents.copies.iter().map(stamp).chain([stamp(folder.join(ARCHIVE))]).collect()
}

pub(super) fn unsigned_copies(
    jars: impl Iterator<Item = String>,
    folder: &Path,
) -> Result<Vec<String>> {
    let mut copies = Vec::new();
    for path in jars {
        let name = path.rsplit('/').next().unwrap_or_default();
        if SIGNED.iter().any(|prefix| name.starts_with(prefix)) {
            let copy = File::create(folder.join(name))?;
            Jar::open(&path)?.copy(BufWriter::new(&copy), |name| !jar::is_signature(name))?;
            copy.sync_all()?;
            copies.push(copy.path().to_string_lossy().into_owned());
        }
    }
    Ok(copies)
}

fn top_names<'a>(jars: impl Iterator<Item = &'a String>) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for path in jars {
        let mut add = |name: &str| {
            names.insert(name.split('/').next().unwrap_or(name).to_owned());
        };
        let read = Jar::open(path).and_then(|jar| jar.for_each_name(&mut add));
        read.with_context(|| format!("cannot read {path}"))?;
    }
    Ok(names)
}
