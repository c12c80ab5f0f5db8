//! One submit: check, upload, create, and follow if asked to.

use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::join;
use spark::app::{AppRef, Manager, start_timeout};
use spark::checks::Finding;
use spark::kubernetes::{Kind, NAMESPACE, Plan, Pod};
use spark::{Env, Job, Problem, Redactor};

use super::checks::Checks;
use super::client::{Client, Fault, retrying};
use super::create::{self, Cause, Failure, Left};
use super::sign_in::Login;
use super::wait::Watcher;
use super::{Cancel, Event, Report, inputs, leftovers};
use crate::cluster::{self, Goal};
use crate::signals::Signals;
use crate::storage::{notes, upload};
use crate::submission::Submission;
use crate::{output, runtime};

pub const WAITS: &str = "spark.kubernetes.submission.waitAppCompletion";

pub fn run(mut submission: Submission) -> Result<ExitCode> {
    let plan = inputs::prepare(&mut submission)?;
    submission.report_findings()?;
    runtime::run(submit(&submission, &plan)).map(|()| ExitCode::SUCCESS)
}

async fn submit(Submission { job, site, .. }: &Submission, plan: &Plan) -> Result<()> {
    let (env, limit) = (&site.env, start_timeout(&job.conf)?);
    let goal = Goal::of_submit(job.conf.boolean(WAITS, true)?, limit);
    let client = Client::connect(Login::load(&job.conf, env)?);
    let client = &output::when_slow("the kubeconfig's credentials", client).await?;
    let (watcher, mut signals) = (Watcher::new(client, &job.conf)?, Signals::catch()?);
    let (cancel, report) = (&Cancel::new(), &|event: Event| watcher.display.show(event));
    let submit = Submit { client, job, env, plan, waits: goal != Goal::Accepted, cancel, report };
    let driver = leftovers::driver_of(client, &plan.namespace, &plan.app_id);
    let _note = notes::note_uploads(&plan.uploads, job, env, Some(driver));
    let awaited =
        if plan.uploads.is_empty() { "the API server" } else { "uploads or the API server" };
    let pod = signals.cancelling(cancel, output::when_slow(awaited, submit.run())).await?;
    notes::forget_uploads(&plan.uploads, env);
    cluster::remember(env, &job.conf, submit.app(&pod));
    watcher.display.submitted(&plan.app_name, &pod, goal == Goal::End);
    if submit.waits {
        let following = watcher.follow(&plan.app_name, pod.clone(), goal, limit);
        let status = signals.detaching(pod.submission_id(), following).await?;
        if status.state.is_final() {
            cluster::conclude(&status)?;
        }
    }
    Ok(())
}

/// It prints nothing and handles no signal, so `ferro serve` uses it too.
pub struct Submit<'a> {
    pub client: &'a Client,
    pub job: &'a Job,
    pub env: &'a Env,
    pub plan: &'a Plan,
    /// Whether the caller will follow the pod, which takes more permissions.
    pub waits: bool,
    pub cancel: &'a Cancel,
    pub report: Report<'a>,
}

/// Why a submit failed: in words, and for a caller that sorts failures.
pub struct Stop {
    pub error: anyhow::Error,
    pub fault: Option<Fault>,
    /// Of the object that the fault is about.
    pub kind: Option<Kind>,
}

impl Stop {
    pub fn at(problem: Problem, fault: Fault, kind: Option<Kind>) -> Box<Self> {
        Box::new(Self { error: problem.into(), fault: Some(fault), kind })
    }
}

impl From<anyhow::Error> for Box<Stop> {
    fn from(error: anyhow::Error) -> Self {
        Box::new(Stop { error, fault: None, kind: None })
    }
}

impl Submit<'_> {
    /// After an error nothing is left, or the error says what is.
    pub async fn run(&self) -> Result<Pod> {
        self.attempt().await.map_err(|stop| stop.error)
    }

    /// For a repeatable plan, gives whichever pod has the name.
    pub async fn attempt(&self) -> Result<Pod, Box<Stop>> {
        let (earlier, checks) =
            join(self.unless_cancelled(self.earlier()), self.unless_cancelled(self.check())).await;
        if let Some(pod) = earlier? {
            return Ok(pod);
        }
        let checks = checks?;
        let uploads = &self.plan.uploads;
        if let Err(error) = self.unless_cancelled(upload::upload(uploads, self.job, self.env)).await
        {
            upload::discard(uploads, self.job, self.env).await;
            return Err(error.into());
        }
        let mut quota = None;
        let before_pod = async { quota = checks.quota_advice().await };
        let creation = create::create(self.client, self.plan, self.cancel, before_pod);
        let (driver, created) = join(checks.driver_advice(), creation).await;
        let pod = match created {
            Ok(pod) => pod,
            Err(failure) => return Err(self.give_up(&checks, *failure).await),
        };
        for finding in driver.iter().chain(&quota).filter(|finding| self.counts(finding)) {
            (self.report)(Event::Finding(finding));
        }
        Ok(pod)
    }

    pub fn app(&self, pod: &Pod) -> AppRef {
        let namespace = (NAMESPACE.to_owned(), self.plan.namespace.clone());
        AppRef {
            spark_id: Some(self.plan.app_id.clone()),
            name: self.plan.app_name.clone(),
            settings: self
                .client
                .login()
                .settings(&self.job.conf)
                .into_iter()
                .chain([namespace])
                .collect(),
            ..AppRef::new(Manager::Kubernetes, &pod.submission_id())
        }
    }

    /// Spares a repeat from creating anything. `check` explains a refusal.
    async fn earlier(&self) -> Result<Option<Pod>, Box<Stop>> {
        if !self.plan.is_repeatable {
            return Ok(None);
        }
        match self.client.find(&self.plan.pod.path(&self.plan.namespace)).await {
            Err(fault) if !fault.is_verdict() => Err(self.cannot_submit(fault)),
            found => Ok(found.unwrap_or_default()),
        }
    }

    fn cannot_submit(&self, fault: Fault) -> Box<Stop> {
        Stop::at(self.client.problem("cannot submit", &fault), fault, None)
    }

    async fn check(&self) -> Result<Checks<'_>, Box<Stop>> {
        let checks = retrying(|| Checks::start(self.client, self.job, self.plan)).await;
        let checks = checks.map_err(|fault| self.cannot_submit(fault))?;
        match checks.submitter(self.waits).await.filter(|finding| self.counts(finding)) {
            Some(finding) => Err(anyhow::Error::from(finding.problem).into()),
            None => Ok(checks),
        }
    }

    fn counts(&self, finding: &Finding) -> bool {
        !finding.is_skipped(&self.job.conf)
    }

    async fn unless_cancelled<T, E: From<anyhow::Error>>(
        &self,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let outcome = self.cancel.run_until_cancelled(step).await;
        outcome.unwrap_or_else(|| Err(anyhow::Error::from(interrupted()).into()))
    }

    async fn give_up(&self, checks: &Checks<'_>, Failure { cause, left }: Failure) -> Box<Stop> {
        // A driver that could not be removed still needs its files.
        if !left.has_driver {
            upload::discard(&self.plan.uploads, self.job, self.env).await;
        }
        let left = self.describe(&left);
        match cause {
            Cause::Cancelled => anyhow::Error::from(interrupted().all_evidence(left)).into(),
            Cause::Refused { object, fault } => {
                let revoked = checks.revoked(&fault, self.waits).await.filter(|it| self.counts(it));
                let problem =
                    revoked.map_or_else(|| checks.explain(&object, &fault), |it| it.problem);
                Stop::at(problem.all_evidence(left), fault, Some(object.kind))
            }
        }
    }

    /// What is left, and how to remove it.
    fn describe(&self, Left { objects, has_driver }: &Left) -> Vec<String> {
        let Plan { namespace, pod, uploads, .. } = self.plan;
        let server = Redactor::urls(&self.client.login().server);
        let place = format!("--master k8s://{server} -n {namespace}");
        let name = |what| format!("may be left in the namespace {namespace}: {what}");
        let mut lines = Vec::from_iter(objects.iter().map(name));
        if *has_driver {
            lines.extend(upload::own_targets(uploads).map(|it| format!("may be left: {it}")));
            lines.push(format!("the job may run: `ferro kill {place} {}` stops it", pod.name));
        }
        if !lines.is_empty() {
            lines.push(format!(
                "after an hour, `ferro cache prune {place}` removes what no job uses"
            ));
        }
        lines
    }
}

fn interrupted() -> Problem {
    Problem::new("the submit was interrupted and withdrawn")
}
