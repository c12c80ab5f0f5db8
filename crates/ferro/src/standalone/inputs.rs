//! Reads what the plan needs from this machine.

use anyhow::Result;
use spark::Upload;
use spark::standalone::{self, Plan, Protocol};

use super::{Standalone, local_paths, upload};
use crate::site::LocalDisk;
use crate::submission::Submission;
use crate::{globs, local};

/// Plans the submit for the protocol that is tried first. It does not touch the cluster.
pub fn prepare(submission: &mut Submission) -> Result<(Plan, Standalone, Vec<Upload>)> {
    globs::expand(&mut submission.job)?;
    let uploads = upload::plan(&mut submission.job)?;
    submission.add_findings(local_paths::check(&submission.job));
    let Submission { site, job, .. } = &*submission;
    let protocols = standalone::protocols(job)?;
    let cluster = Standalone::new(&job.master, protocols, &job.conf, &site.env, Some(&site.spark))?;
    let mut plan = Plan::new(job, &site.env, &LocalDisk, jiff::Timestamp::now().as_millisecond())?;
    if protocols[0] == Protocol::Rpc {
        complete_for_rpc(&mut plan, submission)?;
    }
    Ok((plan, cluster, uploads))
}

pub fn complete_for_rpc(plan: &mut Plan, Submission { site, .. }: &Submission) -> Result<()> {
    Ok(plan.complete_for_rpc(&site.env, local::module_options(&site.spark)?)?)
}
