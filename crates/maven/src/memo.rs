//! A finished resolution, kept with all that it rested on, so that the next submit need not
//! read a POM or make a request.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fetch::cache::{Cache, Entry};
use serde::{Deserialize, Serialize};

use crate::{Platform, Resolution};

const MEMOS: &str = "resolutions-v1";
const FILE: &str = "resolution.json";
/// The jars of one resolution, linked into one folder, so that one lock keeps them all.
const JAR_SETS: &str = "packages-v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    size: u64,
    modified: (i64, i64),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Memo {
    pub resolution: Resolution,
    /// It holds a range or a snapshot, so it serves only when the network fails.
    pub may_change: bool,
    /// The files looked for in local repositories.
    pub stamps: BTreeMap<PathBuf, Option<Stamp>>,
    pub jar_set: String,
    pub jar_sizes: Vec<Option<u64>>,
    /// The properties and variables that POMs asked about, and a digest of the answers.
    pub settings: BTreeSet<String>,
    pub answers: String,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self { size: found.len(), modified: (found.mtime(), found.mtime_nsec()) })
    }
}

impl Memo {
    /// The memo under `name`, if all that it rests on is as it was.
    pub fn read(cache: &Cache, name: &str, platform: &Platform) -> Option<Self> {
        let json = std::fs::read(cache.get(MEMOS, name)?.path().join(FILE)).ok()?;
        let mut memo: Self = serde_json::from_slice(&json).ok()?;
        memo.resolution.move_into(cache.get(JAR_SETS, &memo.jar_set)?);
        let holds = memo.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
            && memo.answers == answers(platform, &memo.settings)
            && memo.jar_sizes == jar_sizes(&memo.resolution);
        holds.then_some(memo)
    }

    /// Gathers the jars into their set, and replaces the memo under `name`.
    pub fn write(&mut self, cache: &Cache, name: &str, label: &str) -> io::Result<()> {
        let jars: Vec<_> = self.resolution.jars().map(Path::to_owned).collect();
        self.jar_sizes = jar_sizes(&self.resolution);
        self.jar_set = Cache::name(jars.iter().map(|jar| format!("{jar:?} {:?}", Stamp::of(jar))));
        let set = cache.get_or_build(JAR_SETS, &self.jar_set, label, |_| io::Result::Ok(()))?;
        self.resolution.move_into(set);
        // Linking outside the build also mends a set that lost a jar.
        for (jar, link) in jars.iter().zip(self.resolution.jars()) {
            if !link.exists() && std::fs::hard_link(jar, link).is_err() && !link.exists() {
                replace(link, |file| io::copy(&mut std::fs::File::open(jar)?, file).map(drop))?;
            }
        }
        let entry = cache.get_or_build(MEMOS, name, label, |_| io::Result::Ok(()))?;
        replace(&entry.path().join(FILE), |file| file.write_all(&serde_json::to_vec(self)?))
    }
}

impl Resolution {
    fn move_into(&mut self, set: Entry) {
        for jar in self.modules.iter_mut().flat_map(|module| &mut module.jars) {
            *jar = set.path().join(jar.file_name().unwrap_or_default());
        }
        self.jar_set = Some(set);
    }
}

/// Writes a file that others see whole or not at all.
fn replace(
    path: &Path,
    write: impl FnOnce(&mut std::fs::File) -> io::Result<()>,
) -> io::Result<()> {
    let readable = std::fs::Permissions::from_mode(0o644);
    let mut file =
        tempfile::Builder::new().permissions(readable).tempfile_in(path.with_file_name(""))?;
    write(file.as_file_mut())?;
    Ok(file.persist(path).map(drop)?)
}

pub(crate) fn answers(platform: &Platform, settings: &BTreeSet<String>) -> String {
    Cache::name(settings.iter().map(|name| platform.setting(name).unwrap_or("\0")))
}

fn jar_sizes(resolution: &Resolution) -> Vec<Option<u64>> {
    resolution.jars().map(|jar| Some(jar.metadata().ok()?.len())).collect()
}
