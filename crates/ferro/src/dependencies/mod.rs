//! The step before every plan: `--packages` become jars, and remote files become local ones where
//! this machine needs them.

pub mod jvm_settings;
mod packages;
pub mod remote;
pub mod tree;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use fetch::cache::{Cache, Entry};
use maven::Resolution;
use spark::args::Flag;
use spark::checks::Finding;
use spark::{DeployMode, Resource};

use crate::submission::Submission;
use crate::{cache, output};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Submit,
    /// Nothing outside ferro's cache is written.
    Explain,
}

/// The job's files stay in the cache while this lives.
#[derive(Default)]
pub struct Prepared {
    pub packages: Option<Resolution>,
    downloads: Option<Entry>,
}

impl Prepared {
    /// Holds the files for the life of this process, and of the driver that it may become.
    pub fn keep(self) {
        let jars = self.packages.and_then(|packages| packages.jar_set);
        jars.into_iter().chain(self.downloads).for_each(|entry| drop(entry.keep()));
    }
}

/// Why stock must take this submit. `of_cluster` is not asked about files that this step downloads.
pub fn needs_stock(
    submission: &Submission,
    of_cluster: impl Fn(&Submission) -> anyhow::Result<Option<String>>,
) -> anyhow::Result<Option<String>> {
    match packages::needs_stock(submission).or_else(|| remote::needs_stock(submission)) {
        None => of_cluster(remote::without_downloads(submission).as_ref().unwrap_or(submission)),
        own => Ok(own),
    }
}

/// Makes the job's lists final. A failure is a finding that stops the submit and cannot be skipped.
pub fn prepare(submission: &mut Submission, purpose: Purpose) -> Prepared {
    let before = submission.job.lists().map(|(_, list)| list.to_vec());
    let mut prepared = Prepared::default();
    match packages::resolve(submission, purpose) {
        Ok(packages) => prepared.packages = packages,
        Err(problem) => {
            submission.findings.push(Finding::error(packages::CHECK, problem));
            return prepared;
        }
    }
    match remote::download(submission) {
        Ok(downloads) => prepared.downloads = downloads,
        Err(problem) => submission.findings.push(Finding::error("remote-file", problem)),
    }
    let Submission { job, arguments, site, .. } = submission;
    if job.deploy_mode == DeployMode::Client {
        for ((flag, list), before) in job.lists().into_iter().zip(before) {
            if list != before {
                arguments.set(flag, Resource::join(list));
            }
        }
    }
    if prepared.packages.as_ref().is_some_and(|packages| packages.is_new) {
        let limit = cache::limit(&job.conf).map_err(anyhow::Error::from);
        if let Err(error) = limit.and_then(|limit| cache::prune(&site.cache, limit)) {
            output::warning(format_args!("the cache was not pruned: {error:#}"));
        }
    }
    prepared
}

/// Takes the flag from a driver on this machine. An empty flag hides the setting behind it from
/// `SparkSubmit`, yet leaves it for the application to see.
fn withhold(Submission { job, arguments, .. }: &mut Submission, flag: Flag) {
    match job.conf.get(flag.key()) {
        Some(_) => arguments.set(flag, ""),
        None => arguments.remove(flag),
    }
}

/// Spark takes these for a list or a pattern, even in an encoded URI.
pub const MISREAD: [char; 5] = [',', '*', '?', '[', '{'];

pub fn is_misread(path: &Path) -> bool {
    path.to_string_lossy().contains(MISREAD)
}

/// A private cache in the temporary folder, if a job cannot run from the usual one: Spark would
/// misread its path, or the user may not write it. Containers often run as a user with no home.
pub fn spare_cache(usual: &Cache) -> Option<Cache> {
    let root = usual.root();
    let nearest = root.ancestors().find(|folder| folder.exists())?;
    let is_writable = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok();
    if nearest.is_dir() && is_writable && !is_misread(root) {
        return None;
    }
    let user = rustix::process::geteuid().as_raw();
    let spare = std::env::temp_dir().join(format!("ferro-{user}"));
    // Whoever made the folder, it counts only if it is ours alone.
    let _ = DirBuilder::new().mode(0o700).create(&spare);
    let found = fs::symlink_metadata(&spare).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then(|| Cache::new(spare))
}
