//! Workers fetch a job's files themselves, so those of this machine go to a place that they can read.

use anyhow::{Result, bail};
use futures_util::FutureExt;
use spark::{Job, Primary, Problem, Resource, Upload};

use crate::signals::Signals;
use crate::storage::{notes, upload};
use crate::submission::Submission;
use crate::{output, runtime};

pub const PATH_KEY: &str = "spark.ferro.standalone.uploadPath";

/// Renames the job's local files to where they will be. A path that does not exist here is taken
/// to be the workers'.
pub fn plan(job: &mut Job) -> Result<Vec<Upload>> {
    let Some(setting) = job.conf.setting(PATH_KEY) else { return Ok(Vec::new()) };
    let root = match setting.value.trim().trim_end_matches('/') {
        path if path.starts_with('/') => Resource::from_path(path),
        uri => Resource::from_uri(uri),
    };
    if !upload::supports(root.scheme()) {
        bail!(setting.must_be("an absolute path, or a URI on HDFS or an object store"));
    }
    if setting.value.contains(',') {
        bail!(setting.must_be("a path without a comma, at which Spark would split it"));
    }
    let (id, mut uploads) = (fastrand::u64(..), Vec::new());
    let primary = match &mut job.application.primary {
        Primary::File(file) => Some(file),
        _ => None,
    };
    let lists = [&mut job.jars, &mut job.files, &mut job.archives, &mut job.py_files];
    for file in primary.into_iter().chain(lists.into_iter().flatten()) {
        if file.local_path().is_some_and(|path| path.is_file()) {
            let name = file.uri.rsplit('/').next().unwrap_or_default();
            let uri = format!("{}/spark-upload-{id:016x}{:04x}/{name}", root.uri, uploads.len());
            let target = Resource::from_uri(&uri);
            uploads.push(Upload { source: file.clone(), target, is_reused: false });
            file.uri = uri;
        }
    }
    Ok(uploads)
}

/// Sends all of the files or leaves none. Once the master may have heard of them, nothing can tell
/// that they are unused, so `ferro cache prune` knows of them only until then.
pub fn send(uploads: &[Upload], Submission { job, site, .. }: &Submission) -> Result<()> {
    let (env, _note) = (&site.env, notes::note_uploads(uploads, job, &site.env, None));
    with_any(uploads, async {
        let sending = output::when_slow("the uploads", upload::upload(uploads, job, env));
        let stopped =
            |code| Problem::new("the submit was interrupted and withdrawn").exit_code(code);
        let outcome =
            Signals::catch()?.race(sending).await.unwrap_or_else(|code| bail!(stopped(code)));
        match outcome {
            Ok(()) => notes::forget_uploads(uploads, env),
            Err(_) => upload::discard(uploads, job, env).await,
        }
        outcome
    })
}

/// For a submit that certainly left no driver.
pub fn discard(uploads: &[Upload], Submission { job, site, .. }: &Submission) {
    let _ = with_any(uploads, upload::discard(uploads, job, &site.env).map(Ok));
}

/// For an error after which a driver may have the uploads, so that they stay.
pub fn name_in(problem: Problem, uploads: &[Upload]) -> Problem {
    let line = |target| format!("may be left, to delete once no driver needs it: {target}");
    problem.all_evidence(upload::own_targets(uploads).map(line))
}

fn with_any(uploads: &[Upload], work: impl Future<Output = Result<()>>) -> Result<()> {
    if uploads.is_empty() { Ok(()) } else { runtime::run(work) }
}
