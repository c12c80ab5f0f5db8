//! The checks that read files: Spark's own jars, the job's jars, and Python's archives.
//! A file that cannot be read draws no finding here; the step that needs it reports that.

mod class_path;
mod installed;
mod jars;
mod main_class;
mod python;
mod survey;

use spark::args::Arguments;
use spark::checks::{self, Finding, Subject};
use spark::launch::Jvm;
use spark::sources::Sources;
use spark::{Conf, DeployMode, Job};

use crate::local;
use crate::site::{LocalDisk, Site};
use crate::submission::Submission;
use crate::toolchain::java::Java;
use class_path::ClassPath;

pub use installed::settings as known_settings;
pub use main_class::main_classes;

/// Checks the command line and the settings.
pub fn given(
    site: &Site,
    job: &Job,
    arguments: &Arguments,
    sources: &Sources,
    layered: &Conf,
) -> Vec<Finding> {
    // What the flags alone set has been checked as the job was read.
    let known = layered.iter().next().map(|_| installed::settings(site)).unwrap_or_default();
    checks::run(&Subject {
        job,
        arguments,
        sources,
        layered,
        java_opts: &local::java_opts(site).unwrap_or_default(),
        spark: &site.spark,
        env: &site.env,
        known: &known,
        disk: &LocalDisk,
    })
}

/// Checks the job's files, once its lists are final. In client mode, `driver` checks the jars.
pub fn shipped(submission: &mut Submission) {
    let mut findings = python::check(submission);
    if submission.job.deploy_mode == DeployMode::Cluster {
        findings.extend(jars::check(submission, &ClassPath::in_cluster(submission), None));
    }
    submission.add_findings(findings);
}

/// Checks the jars of a driver that is about to start on this machine.
pub fn driver(submission: &Submission, driver: &Jvm, java: &Java) -> Vec<Finding> {
    jars::check(submission, &ClassPath::here(submission, driver), Some(java))
}
