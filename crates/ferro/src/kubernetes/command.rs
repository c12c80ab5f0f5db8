//! `ferro submit` and `ferro wait` as a terminal sees them.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use spark::app::{AppStatus, State};
use spark::kubernetes::{Kind, Pod};
use spark::{Conf, Problem};
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault, backoff};
use super::display::Display;
use super::sign_in::Login;
use super::submit::Submit;
use super::wait::{self, Seen};
use super::{Cancel, Event, leftovers, prepare};
use crate::cluster::{self, way_back};
use crate::signals::Signals;
use crate::submission::Submission;
use crate::{output, runtime};

pub const WAITS: &str = "spark.kubernetes.submission.waitAppCompletion";
const START_TIMEOUT: &str = "spark.ferro.startTimeout";

pub fn run(mut submission: Submission) -> Result<ExitCode> {
    let plan = prepare(&mut submission)?;
    submission.report_findings()?;
    let (job, env) = (&submission.job, &submission.site.env);
    let waits = job.conf.boolean(WAITS, true)?;
    let limit =
        job.conf.duration(START_TIMEOUT, Duration::from_secs(1))?.filter(|limit| !limit.is_zero());
    runtime::run(async {
        let client = Client::connect(Login::load(&job.conf, env)?);
        let client = output::when_slow("the kubeconfig's credentials", client).await?;
        let (watcher, mut signals) = (Watcher::new(&client, &job.conf)?, Signals::catch()?);
        let (cancel, report) = (&Cancel::new(), &|event: Event| watcher.display.show(event));
        let submit = Submit {
            client: &client,
            job,
            env,
            plan: &plan,
            waits: waits || limit.is_some(),
            cancel,
            report,
        };
        let driver = leftovers::Driver::of(&client, &plan.namespace, &plan.app_id);
        let _note = leftovers::note_uploads(&plan.uploads, job, env, Some(driver));
        let awaited =
            if plan.uploads.is_empty() { "the API server" } else { "uploads or the API server" };
        let pod = signals.cancelling(cancel, output::when_slow(awaited, submit.run())).await?;
        leftovers::forget_uploads(&plan.uploads, env);
        cluster::remember(env, &job.conf, submit.app(&pod));
        watcher.display.submitted(&plan.app_name, &pod, waits);
        if submit.waits {
            let goal = if waits { Goal::End } else { Goal::Start };
            let status = signals
                .detaching(
                    pod.submission_id(),
                    watcher.follow(&plan.app_name, pod.clone(), goal, limit),
                )
                .await?;
            if status.state.is_final() {
                cluster::conclude(&status)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Start,
    End,
}

pub struct Watcher<'a> {
    client: &'a Client,
    pub display: Display,
    interval: Duration,
}

impl<'a> Watcher<'a> {
    pub fn new(client: &'a Client, conf: &Conf) -> Result<Self> {
        let interval =
            conf.duration("spark.kubernetes.report.interval", Duration::from_millis(1))?;
        let interval =
            interval.filter(|interval| !interval.is_zero()).unwrap_or(Duration::from_secs(1));
        Ok(Self { client, display: Display::new(), interval })
    }

    /// A driver that has not started within `limit` is deleted.
    pub async fn follow(
        &self,
        name: &str,
        pod: Pod,
        goal: Goal,
        limit: Option<Duration>,
    ) -> Result<AppStatus> {
        let seen = tokio::select! {
            seen = self.reach(pod, goal, limit) => seen?,
            never = self.display.keep_alive(self.interval) => never,
        };
        let (status, pod) = match seen {
            Seen::Reached(pod) => (pod.app_status(), pod),
            Seen::Deleted(pod) => (pod.status_when_deleted(), pod),
        };
        if status.state.is_final() {
            self.display.finished(name, &pod, status.state == State::Succeeded);
        }
        Ok(status)
    }

    async fn reach(&self, pod: Pod, goal: Goal, limit: Option<Duration>) -> Result<Seen> {
        let report = &|event: Event| self.display.show(event);
        let lost = |fault| {
            self.client
                .problem("cannot follow the driver", &fault)
                .hint(way_back(pod.submission_id()))
        };
        let starting = timeout(
            limit.unwrap_or(Duration::MAX),
            wait::until_started(self.client, pod.clone(), report),
        );
        let seen = match starting.await {
            Ok(seen) => seen.map_err(lost)?,
            Err(_) => self.withdraw(&pod).await?,
        };
        match seen {
            Seen::Reached(pod) if goal == Goal::End => {
                Ok(wait::until(self.client, pod, |pod| pod.state().is_final(), report)
                    .await
                    .map_err(lost)?)
            }
            seen => Ok(seen),
        }
    }

    /// Deletes a driver that is late, unless it has started unseen. That takes the API server, so
    /// this too waits out an outage.
    async fn withdraw(&self, pod: &Pod) -> Result<Seen> {
        let mut failures = 0;
        let now = loop {
            match self.delete_if_late(pod).await {
                Ok(now) => break now,
                Err(fault) if !fault.is_outage() => bail!(
                    self.client
                        .problem("the driver is late, and cannot be deleted", &fault)
                        .hint(way_back(pod.submission_id()))
                ),
                Err(fault) if failures == 0 => self.display.show(Event::Outage(&fault)),
                Err(_) => {}
            }
            failures += 1;
            sleep(backoff(failures)).await;
        };
        match now {
            None => Ok(Seen::Deleted(pod.clone())),
            Some(now) if wait::is_past_start(&now) => Ok(Seen::Reached(now)),
            Some(now) => bail!(
                Problem::new(format!(
                    "the driver did not start within {START_TIMEOUT}, so it was deleted"
                ))
                .all_evidence(now.obstacle())
            ),
        }
    }

    /// Gives the pod as it was found.
    async fn delete_if_late(&self, pod: &Pod) -> Result<Option<Pod>, Fault> {
        let path = format!("{}/{}", Kind::Pod.path(&pod.metadata.namespace), pod.metadata.name);
        let uid = &pod.metadata.uid;
        let now = self.client.find::<Pod>(&path).await?.filter(|now| now.metadata.uid == *uid);
        if now.as_ref().is_some_and(|now| !wait::is_past_start(now)) {
            self.client.delete(&path, &json!({"preconditions": {"uid": uid}})).await?;
        }
        Ok(now)
    }
}
