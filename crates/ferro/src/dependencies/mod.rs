//! The step before every plan: `--packages` become jars, and remote files become local ones where
//! this machine needs them.

pub mod jvm_settings;
mod packages;
pub mod remote;
pub mod tree;

use fetch::cache::Entry;
use maven::Resolution;
use spark::args::Flag;
use spark::checks::Finding;
use spark::{DeployMode, Resource};

use crate::cache;
use crate::submission::Submission;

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
        cache::prune_or_warn(&site.cache, &job.conf);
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
