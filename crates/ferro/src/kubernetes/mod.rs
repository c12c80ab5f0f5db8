//! Talks to the Kubernetes API server. `spark::kubernetes` decides what to send.
//!
//! `prepare` and `Submit` are the submit itself, fit for a server to call. `command`, `manage` and
//! `display` are what a terminal adds: printing, signals and exit codes.

mod account;
mod checks;
mod client;
mod command;
mod create;
mod display;
mod explain;
pub mod inputs;
pub mod leftovers;
mod logs;
mod manage;
mod oidc;
mod plugin;
mod recent;
mod sign_in;
mod submit;
pub mod upload;
mod wait;

use anyhow::Result;
use spark::Resource;
use spark::checks::Finding;
use spark::kubernetes::uploads::UPLOAD_PATH;
use spark::kubernetes::{Plan, Pod};
use tokio_util::sync::CancellationToken as Cancel;

pub use self::client::{Client, Fault};
pub use self::command::run;
pub use self::create::{Cause, complete, is_over_quota};
pub use self::explain::explain;
pub use self::manage::Kubernetes;
pub use self::sign_in::Login;
pub use self::submit::{Stop, Submit};
use crate::globs;
use crate::site::LocalDisk;
use crate::submission::Submission;

/// What happens on the way, for the caller to show or to drop.
pub enum Event<'a> {
    Finding(&'a Finding),
    Changed(&'a Pod),
    /// Why the driver is not starting.
    Obstacle(&'a str),
    Outage(&'a client::Fault),
}

pub type Report<'a> = &'a (dyn Fn(Event) + Sync);

/// Plans the submit, and adds the plan's findings to the submission's. It does not touch the cluster.
pub fn prepare(submission: &mut Submission) -> Result<Plan> {
    globs::expand(&mut submission.job)?;
    let inputs = inputs::read(&submission.job, &submission.site)?;
    let mut plan = spark::kubernetes::plan(&submission.job, &inputs)?;
    submission.add_findings(std::mem::take(&mut plan.findings));
    Ok(plan)
}

/// Why stock must take this submit, as far as that depends on what ferro can read and write.
pub fn needs_stock(Submission { job, site, .. }: &Submission) -> Option<String> {
    let scheme = |place: &str| Resource::resolve(place.trim(), &LocalDisk).scheme().to_owned();
    let mut files =
        job.lists().into_iter().flat_map(|(_, list)| list).chain(job.application.file());
    let target =
        job.conf.get(UPLOAD_PATH).filter(|_| files.any(|file| file.scheme() == "file")).map(scheme);
    if let Some(scheme) = target.filter(|scheme| !upload::supports(scheme)) {
        return Some(format!("ferro cannot upload to {scheme}:"));
    }
    let mut named =
        spark::kubernetes::inputs::named_files(&job.conf).map(|(key, place)| (key, scheme(place)));
    if let Some((key, scheme)) = named.find(|(_, scheme)| !inputs::supports(scheme)) {
        return Some(format!("ferro cannot read {key} from {scheme}:"));
    }
    inputs::wants_tokens(job, &site.env)
        .then(|| "the job needs Hadoop delegation tokens".to_owned())
}
