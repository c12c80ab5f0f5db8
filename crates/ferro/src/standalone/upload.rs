//! Workers fetch a job's files themselves, so those of this machine go to a place that they can read.

use anyhow::{Result, bail};
use spark::kubernetes::uploads::Upload;
use spark::{Job, Primary, Resource};

use crate::kubernetes::upload;
use crate::submission::Submission;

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

/// Sends all of the files or leaves none.
pub fn send(uploads: &[Upload], Submission { job, site, .. }: &Submission) -> Result<()> {
    if uploads.is_empty() {
        return Ok(());
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let outcome = upload::upload(uploads, job, &site.env).await;
        if outcome.is_err() {
            upload::discard(uploads, job, &site.env).await;
        }
        outcome
    })
}
