//! Waits for a driver to start or to end, and shows what holds it up.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use spark::app::{AppStatus, START_TIMEOUT_KEY, State};
use spark::kubernetes::pod::Cause;
use spark::kubernetes::{Kind, Pod};
use spark::{Conf, Problem};
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault, backoff};
use super::display::Display;
use super::watch::{self, Seen};
use super::{Event, Report};
use crate::cluster::{Goal, way_back};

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
            until_started(self.client, pod.clone(), report),
        );
        let seen = match starting.await {
            Ok(seen) => seen.map_err(lost)?,
            Err(_) => self.withdraw(&pod).await?,
        };
        match seen {
            Seen::Reached(pod) if goal == Goal::End => {
                Ok(watch::until(self.client, pod, |pod| pod.state().is_final(), report)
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
            Some(now) if is_past_start(&now) => Ok(Seen::Reached(now)),
            Some(now) => bail!(
                Problem::new(format!(
                    "the driver did not start within {START_TIMEOUT_KEY}, so it was deleted"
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
        if now.as_ref().is_some_and(|now| !is_past_start(now)) {
            self.client.delete(&path, &json!({"preconditions": {"uid": uid}})).await?;
        }
        Ok(now)
    }
}

/// Waits until Spark's container has started, or never will, and reports what holds it up.
pub async fn until_started(client: &Client, pod: Pod, report: Report<'_>) -> Result<Seen, Fault> {
    let metadata = pod.metadata.clone();
    tokio::select! {
        seen = watch::until(client, pod, is_past_start, report) => seen,
        never = report_warnings(client, &metadata.namespace, &metadata.uid, report) => never,
    }
}

pub fn is_past_start(pod: &Pod) -> bool {
    pod.has_started() || pod.state().is_final()
}

/// A volume that will not mount, or a sandbox that will not start, shows only in events.
async fn report_warnings<T>(client: &Client, namespace: &str, uid: &str, report: Report<'_>) -> T {
    let mut pause = Duration::from_secs(1);
    loop {
        sleep(pause).await;
        pause = (pause + Duration::from_secs(1)).min(Duration::from_secs(15));
        for warning in warnings(client, namespace, uid).await {
            report(Event::Obstacle(&warning));
        }
    }
}

/// A pod's warning events, but for those that its status repeats. None, if they may not be read.
pub async fn warnings(client: &Client, namespace: &str, uid: &str) -> Vec<String> {
    let selector = format!("involvedObject.uid={uid},type=Warning");
    let path = format!("/api/v1/namespaces/{namespace}/events");
    let events: Vec<Cause> =
        client.list(&path, &[("fieldSelector", &selector)]).await.unwrap_or_default();
    let new =
        events.iter().filter(|event| !["FailedScheduling", "Failed"].contains(&&*event.reason));
    new.filter_map(Cause::describe).collect()
}
