//! `hdfs:` and `viewfs:` files for the submits of any master.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use spark::{Conf, Env, Job, Resource};

use super::configuration;
use super::connection::{Storage, advise};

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
        Self { env: env.clone(), conf: job.conf.clone(), proxy_user: job.proxy_user.clone() }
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
    pub fn upload(&self, copies: &[(String, Resource)]) -> Result<()> {
        self.with(|storage| {
            let files = &storage.files;
            let copy = async |(from, to): &(String, Resource)| {
                let (file, to) = (
                    File::open(from).with_context(|| format!("cannot read {from}"))?,
                    storage.locate(to)?,
                );
                files.make_folder(&to.join(".."), 0o777 & !files.umask()).await?;
                let written = files.write(&to, file, 0o666 & !files.umask(), None).await;
                written.map(drop).with_context(|| format!("cannot upload {from}"))
            };
            copies.iter().try_for_each(|it| storage.runtime.block_on(copy(it)))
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
