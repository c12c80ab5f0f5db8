//! One submit, with everything that it reads from this machine read once.

use anyhow::Result;
use fetch::cache::Cache;
use spark::args::{Arguments, Flag, Lead};
use spark::checks::{self, Finding};
use spark::handover::{self, Engine};
use spark::kubernetes::is_driver_pod;
use spark::sources::Sources;
use spark::{DeployMode, Job, Master, Problem};

use crate::site::{LocalDisk, Site, files};
use crate::{application, dependencies, kubernetes, output, standalone, toolchain, yarn};

/// Digests of the warnings that a shell was started with. Its JVM starts through another ferro.
const WARNED: &str = "_FERRO_WARNED";

#[derive(Clone)]
pub struct Submission {
    pub site: Site,
    /// What a driver JVM on this machine is given.
    pub arguments: Arguments,
    pub sources: Sources,
    pub job: Job,
    pub findings: Vec<Finding>,
}

impl Submission {
    pub fn read(site: Site, mut arguments: Arguments) -> Result<Self> {
        let release = site.spark.release;
        arguments.check_release(release)?;
        if arguments.lead == Some(Lead::Example) {
            application::add_example_jars(&mut arguments, &site.spark)?;
        }
        let sources = files::sources(&arguments, Some(&site.conf_dir()))?;
        let layered = sources.layer(&arguments);
        // In a driver's pod the image has chosen the release, and the pin was the submitter's.
        let pin = layered.setting(toolchain::PIN_KEY).filter(|_| !is_driver_pod(&layered));
        toolchain::check_pin(&site.spark, pin)?;
        let mut job = Job::new(&arguments, &layered, &site.env, release, &LocalDisk)
            .map_err(|problem| checks::stray_word(&arguments, &LocalDisk).unwrap_or(problem))?;
        // In client mode the driver's own JVM has them.
        if job.deploy_mode == DeployMode::Cluster {
            job.inherit(dependencies::jvm_settings::system_properties(&site, &job)?, &LocalDisk);
        }
        let findings = crate::checks::given(&site, &job, &arguments, &sources, &layered);
        let mut submission = Self { site, arguments, sources, job, findings: Vec::new() };
        submission.add_findings(findings);
        let findings = application::inspect(&mut submission.job);
        submission.add_findings(findings);
        Ok(submission)
    }

    /// Native or stock. The arms add the reasons that depend on what ferro can read and write.
    pub fn engine(&self) -> Result<Engine> {
        let Self { site, job, .. } = self;
        let engine = handover::decide(&site.env, &site.spark, Some(job))?;
        if engine != Engine::Native {
            return Ok(engine);
        }
        let of_cluster = |submission: &Self| match job.master {
            _ if job.deploy_mode == DeployMode::Client => Ok(None),
            Master::Kubernetes(_) => Ok(kubernetes::needs_stock(submission)),
            Master::Yarn => yarn::needs_stock(submission),
            Master::Standalone(_) | Master::Mesos(_) => Ok(standalone::needs_stock(submission)),
            _ => Ok(None),
        };
        Ok(handover::choose(&site.env, dependencies::needs_stock(self, of_cluster)?)?)
    }

    /// Adds those that the user has not silenced.
    pub fn add_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let conf = &self.job.conf;
        self.findings.extend(findings.into_iter().filter(|finding| !finding.is_skipped(conf)));
    }

    /// Prints the warnings so far, and fails with the first finding that stops the submit.
    pub fn report_findings(&mut self) -> Result<(), Problem> {
        let (stops, warnings): (Vec<_>, Vec<_>) = self.findings.drain(..).partition(|at| at.stops);
        let digest = |at: &Finding| Cache::name([at.check, &at.problem.message]);
        let warned = self.site.env.get(WARNED).unwrap_or_default().to_owned();
        let fresh = warnings.iter().filter(|at| !warned.contains(&digest(at)));
        fresh.clone().map(output::describe).for_each(output::warning);
        let is_shell = matches!(self.arguments.lead, Some(Lead::PythonShell | Lead::RShell));
        if is_shell && !warnings.is_empty() {
            let added: String = fresh.map(|at| digest(at) + ",").collect();
            self.site.env.set(WARNED, format!("{warned}{added}"));
        }
        stops.into_iter().next().map_or(Ok(()), |finding| Err(finding.problem))
    }

    pub fn is_verbose(&self) -> bool {
        self.arguments.has(Flag::Verbose)
    }
}
