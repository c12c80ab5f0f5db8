//! An upload cannot bear a label, so a note in the cache names it while its submit runs.
//! `ferro cache prune` removes the uploads of the notes that killed submits left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use fetch::cache::Cache;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spark::{Env, Job, Origin, Redactor, Resource, Upload};

use super::upload::{self, own_targets};
use crate::cluster::Context;
use crate::{cache, output};

/// Words in the `spark.hadoop.` keys that say where a file system is.
const LEADING: [&str; 4] = ["endpoint", "path.style", "fs.default", "dfs."];

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub server: String,
    pub namespace: String,
    pub app_id: String,
}

#[derive(Serialize, Deserialize)]
struct Note {
    /// The pod that may have the uploads. A standalone submit has none.
    driver: Option<Driver>,
    targets: Vec<String>,
    settings: BTreeMap<String, String>,
    proxy_user: Option<String>,
}

/// The note is locked, and so left alone, while the file is open. A submit goes on without one.
pub fn note_uploads(
    uploads: &[Upload],
    job: &Job,
    env: &Env,
    driver: Option<Driver>,
) -> Option<File> {
    let (path, redactor) = (note_path(uploads, env)?, Redactor::new(&job.conf));
    let leading = job.conf.with_prefix("spark.hadoop.").filter(|(key, setting)| {
        LEADING.iter().any(|word| key.contains(word))
            && redactor.value(key, &setting.value) == setting.value
    });
    let note = Note {
        driver,
        targets: own_targets(uploads).map(|it| Redactor::urls(&it.uri).into()).collect(),
        settings: leading.map(|(_, it)| (it.key.clone(), it.value.clone())).collect(),
        proxy_user: job.proxy_user.clone(),
    };
    fs::create_dir_all(path.parent()?).ok()?;
    let mut file = File::create_new(path).ok()?;
    file.lock().ok()?;
    file.write_all(&serde_json::to_vec(&note).ok()?).ok().map(|()| file)
}

/// For uploads that are gone, or that a driver has.
pub fn forget_uploads(uploads: &[Upload], env: &Env) {
    let _ = note_path(uploads, env).map(fs::remove_file);
}

fn notes(env: &Env) -> PathBuf {
    cache::open(env).root().join("submits-v1/uploads")
}

fn note_path(uploads: &[Upload], env: &Env) -> Option<PathBuf> {
    own_targets(uploads).next().map(|first| notes(env).join(Cache::name([&first.uri])))
}

/// A note whose submit has ended, locked against another pruning.
pub struct Abandoned {
    path: PathBuf,
    note: Note,
    _lock: File,
}

impl Abandoned {
    pub fn all(env: &Env, age: Duration) -> impl Iterator<Item = Self> {
        notes(env).read_dir().into_iter().flatten().flatten().filter_map(move |entry| {
            let path = entry.path();
            let file = File::open(&path).ok().filter(|file| file.try_lock().is_ok())?;
            let written = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
            let note = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            is_older(written, age).then_some(Self { path, note, _lock: file })
        })
    }

    pub fn driver(&self) -> Option<&Driver> {
        self.note.driver.as_ref()
    }

    /// For uploads that a driver has.
    pub fn forget(self) -> std::io::Result<()> {
        fs::remove_file(self.path)
    }

    pub async fn remove(self, Context { conf, env, .. }: &Context) {
        let (Note { targets, settings, proxy_user, .. }, mut conf) = (self.note, conf.clone());
        for (key, value) in settings {
            conf.set(key, value, Origin::Derived("an earlier submit"));
        }
        let what = format!("the uploads of a killed submit ({})", targets.join(", "));
        let targets = targets.iter().map(|uri| Resource::from_uri(uri)).collect();
        match upload::remove(targets, &conf, proxy_user.as_deref(), env).await {
            Ok(()) => {
                output::note(format_args!("removed {what}"));
                let _ = fs::remove_file(self.path);
            }
            Err(error) => output::warning(format_args!("cannot remove {what}: {error:#}")),
        }
    }
}

pub fn is_older(time: Timestamp, age: Duration) -> bool {
    Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default() >= age
}
