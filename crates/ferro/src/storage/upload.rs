//! Copies the submitter's files to where a driver pod or a standalone worker can fetch them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fetch::Progress;
use fetch::store::{self, Object, Stores};
use spark::{Conf, Env, Job, Problem, Resource, Upload};
use tokio::task::spawn_blocking;

use super::{Hdfs, notes, stores};
use crate::output;
use crate::project::python::Reusable;

/// How long a store gets to remove what a failed submit sent.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(5);

/// Whether `upload` can write to this kind of file system. Stock takes the others.
pub fn supports(scheme: &str) -> bool {
    scheme == "file" || store::handles(scheme) || Hdfs::handles(scheme)
}

/// All uploads of a submit go to one file system. If one fails, the caller calls `discard`.
pub async fn upload(uploads: &[Upload], job: &Job, env: &Env) -> Result<()> {
    if go_to_store(uploads) {
        return upload_to_store(uploads.to_vec(), Stores::new(stores::access(job, env)?)?).await;
    }
    if go_to_hdfs(uploads) {
        let (hdfs, copies) = (Hdfs::new(job, env), uploads.to_vec());
        return spawn_blocking(move || hdfs.upload(&copies)).await?;
    }
    for Upload { source, target, is_reused } in uploads {
        ensure!(target.scheme() == "file", "ferro cannot upload to {}:", target.scheme());
        let (from, to) = (source.path(), target.path());
        let copy = if *is_reused { copy_once } else { copy };
        let copying = spawn_blocking(move || {
            copy(Path::new(&from), Path::new(&to))
                .with_context(|| format!("cannot upload {from} to {to}"))
        });
        copying.await??;
    }
    Ok(())
}

/// Removes what a failed submit uploaded, or names it.
pub async fn discard(uploads: &[Upload], job: &Job, env: &Env) {
    let targets = own_targets(uploads).cloned().collect();
    match remove(targets, &job.conf, job.proxy_user.as_deref(), env).await {
        Ok(()) => notes::forget_uploads(uploads, env),
        Err(error) => output::warning(
            Problem::new(format!("uploads may be left: {error:#}"))
                .all_evidence(own_targets(uploads))
                .hint("no job uses them, so delete each with its folder"),
        ),
    }
}

/// Those that no other submit shares.
pub fn own_targets(uploads: &[Upload]) -> impl Iterator<Item = &Resource> {
    uploads.iter().filter(|upload| !upload.is_reused).map(|upload| &upload.target)
}

/// Removes uploads to one file system, each with its folder.
pub async fn remove(
    targets: Vec<Resource>,
    conf: &Conf,
    proxy_user: Option<&str>,
    env: &Env,
) -> Result<()> {
    let Some(first) = targets.first() else { return Ok(()) };
    let deleting = if store::handles(first.scheme()) {
        let stores = Stores::new(stores::access_of(conf, env)?)?;
        let delete = move |_, target: &Resource| match stores.delete(&target.uri) {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        };
        spawn_blocking(move || Ok(fetch::in_parallel(&targets, delete).map(drop)?))
    } else if Hdfs::handles(first.scheme()) {
        let hdfs = Hdfs::of(conf, proxy_user, env);
        spawn_blocking(move || hdfs.delete_folders(&targets))
    } else {
        spawn_blocking(move || {
            for path in targets.iter().filter_map(Resource::local_path) {
                let removed = fs::remove_file(&path);
                let _ = path.parent().map(fs::remove_dir);
                if path.exists() {
                    removed.with_context(|| format!("cannot remove {}", path.display()))?;
                }
            }
            Ok(())
        })
    };
    let deleted = tokio::time::timeout(CLEAN_UP_PATIENCE, deleting).await;
    deleted.ok().context("their file system does not answer")??
}

fn go_to_hdfs(uploads: &[Upload]) -> bool {
    uploads.first().is_some_and(|upload| Hdfs::handles(upload.target.scheme()))
}

fn go_to_store(uploads: &[Upload]) -> bool {
    uploads.first().is_some_and(|upload| store::handles(upload.target.scheme()))
}

async fn upload_to_store(uploads: Vec<Upload>, stores: Stores) -> Result<()> {
    let (stores, (running, ended)) = (Arc::new(stores), mpsc::channel());
    let _withdrawal = Withdrawal { stores: stores.clone(), ended };
    let sending = spawn_blocking(move || {
        let (_running, progress) = (running, Progress::new("Uploading the job's files"));
        fetch::in_parallel(&uploads, |_, Upload { source, target, is_reused }| {
            // An object appears whole. A role that may only write cannot look, and uploads again.
            let is_whole =
                |copy: &Object| fs::metadata(source.path()).is_ok_and(|it| it.len() == copy.size);
            if *is_reused && stores.list(&target.uri).is_ok_and(|found| found.iter().any(is_whole))
            {
                return Ok(());
            }
            let sent = stores.upload(source.path().as_ref(), &target.uri, progress.transfer());
            sent.with_context(|| format!("cannot upload {}", source.path()))
        })
    });
    sending.await?.map(drop)
}

/// When a signal drops the upload, its threads must abort their parts before `discard` runs.
struct Withdrawal {
    stores: Arc<Stores>,
    ended: mpsc::Receiver<()>,
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        self.stores.cancel_uploads();
        let _ = self.ended.recv_timeout(CLEAN_UP_PATIENCE);
    }
}

/// Another submit may be reading the copy, or making it too, so it appears by a rename.
fn copy_once(from: &Path, to: &Path) -> std::io::Result<()> {
    let (length, user) = (from.metadata()?.len(), rustix::process::geteuid().as_raw());
    // The name can be foreseen, and whoever owns the file or its folder can replace it.
    let owns_folder =
        |user| to.parent().is_some_and(|it| it.symlink_metadata().is_ok_and(|it| it.uid() == user));
    if to.symlink_metadata().is_ok_and(|there| (there.len(), there.uid()) == (length, user))
        && owns_folder(user)
    {
        return Ok(());
    }
    let own = to.with_file_name(format!("upload-{:016x}", fastrand::u64(..)));
    let place = || {
        copy(from, &own)?;
        // A network file system may know this user by another number.
        match owns_folder(own.metadata()?.uid()) {
            true => fs::rename(&own, to),
            false => Err(std::io::Error::other(Reusable::FOREIGN_FOLDER)),
        }
    };
    place().inspect_err(|_| drop(fs::remove_file(&own)))
}

/// The pods run as another user, so the copy's mode follows the umask and not the original.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut source = fs::File::open(from)?;
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    std::io::copy(&mut source, &mut fs::File::create_new(to)?).map(drop)
}
