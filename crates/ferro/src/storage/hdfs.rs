//! `hdfs:` and `viewfs:` files for the submits of any master.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hadoop::{Files, Location};
use spark::{Conf, Env, Job, Resource, Upload};

use super::{Storage, advise, configuration};
use crate::project::python::Reusable;

/// Each call blocks, and signs in anew.
pub struct Hdfs {
    env: Env,
    conf: Conf,
    proxy_user: Option<String>,
}

impl Hdfs {
    pub fn handles(scheme: &str) -> bool {
        matches!(scheme, "hdfs" | "viewfs")
    }

    pub fn new(job: &Job, env: &Env) -> Self {
        Self::of(&job.conf, job.proxy_user.as_deref(), env)
    }

    pub fn of(conf: &Conf, proxy_user: Option<&str>, env: &Env) -> Self {
        Self { env: env.clone(), conf: conf.clone(), proxy_user: proxy_user.map(String::from) }
    }

    pub fn matching(&self, pattern: &Resource) -> Result<Vec<Resource>> {
        self.with(|storage| storage.matching(pattern))
    }

    pub fn download(&self, file: &Resource, to: &Path) -> Result<u64> {
        self.with(|storage| {
            Ok(storage.files.download(&storage.runtime, &storage.locate(file)?, to)?)
        })
    }

    /// Copies each file to a new one, with the folders above it, under the site's umask.
    pub fn upload(&self, copies: &[Upload]) -> Result<()> {
        self.with(|storage| {
            let files = &storage.files;
            copies.iter().try_for_each(|Upload { source, target, is_reused }| {
                let (from, to) = (source.path(), storage.locate(target)?);
                match is_reused {
                    true => storage.runtime.block_on(copy_once(files, &from, &to)),
                    false => storage.runtime.block_on(copy(files, &from, &to)).map(drop),
                }
            })
        })
    }

    /// Deletes the folder that holds each file.
    pub fn delete_folders(&self, files: &[Resource]) -> Result<()> {
        self.with(|storage| {
            files.iter().try_for_each(|file| {
                let folder = storage.locate(file)?.join("..");
                Ok(storage.runtime.block_on(storage.files.delete(&folder)).map(drop)?)
            })
        })
    }

    /// On a thread of its own, since the caller's may be driving another runtime.
    fn with<T: Send>(&self, work: impl FnOnce(&Storage) -> Result<T> + Send) -> Result<T> {
        let Self { env, conf, proxy_user } = self;
        let open = || {
            Storage::new(configuration::load(env, conf, None)?, env, conf, proxy_user.as_deref())
        };
        let result = std::thread::scope(|scope| scope.spawn(|| work(&open()?)).join());
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(advise)
    }
}

async fn copy(files: &Files, from: &str, to: &Location) -> Result<hadoop::Status> {
    let file = File::open(from).with_context(|| format!("cannot read {from}"))?;
    files.make_folder(&to.join(".."), 0o777 & !files.umask()).await?;
    let written = files.write(to, file, 0o666 & !files.umask(), None).await;
    written.with_context(|| format!("cannot upload {from}"))
}

/// Another submit may be reading the copy, or making it too, so it appears by a rename.
async fn copy_once(files: &Files, from: &str, to: &Location) -> Result<()> {
    let (length, folder) = (fs::metadata(from)?.len(), to.join(".."));
    // The name can be foreseen, and whoever owns the file or its folder can replace it.
    let owns_folder =
        async |owner: &str| files.status(&folder).await.is_ok_and(|it| it.owner == owner);
    let is_there = async |owner: &str| {
        files.status(to).await.is_ok_and(|it| it.length == length && it.owner == owner)
    };
    if is_there(&files.login().user).await && owns_folder(&files.login().user).await {
        return Ok(());
    }
    let own = folder.join(&format!("upload-{:016x}", fastrand::u64(..)));
    let placing = async {
        let owner = copy(files, from, &own).await?.owner;
        ensure!(owns_folder(&owner).await, "cannot upload to {to}: {}", Reusable::FOREIGN_FOLDER);
        match files.rename(&own, to).await {
            Err(error) if !is_there(&owner).await => Err(error.into()),
            _ => Ok(()),
        }
    };
    let placed = placing.await;
    let _ = files.delete(&own).await;
    placed
}
