//! Follows a pod through dropped watches, expired history and API server restarts.

use std::time::Duration;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use spark::kubernetes::{Kind, Pod};
use tokio::time::{Instant, sleep, timeout};

use super::client::{Client, Fault, backoff, with_query};
use super::{Event, Report};

/// How long one watch lasts. The pod is read after each, in case a watch goes quiet without ending.
const WATCH: Duration = Duration::from_secs(30);

/// An API server that is starting refuses valid users for a moment.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(60);

/// Where waiting stopped, with the last that was seen of the pod.
pub enum Seen {
    Reached(Pod),
    Deleted(Pod),
}

#[derive(Deserialize)]
struct Change {
    r#type: String,
    object: Value,
}

struct Follower<'a> {
    client: &'a Client,
    report: Report<'a>,
    goal: fn(&Pod) -> bool,
    pod: Pod,
    deleted: bool,
    /// The point from which the next watch resumes. When it is empty, that is the present.
    version: String,
}

/// Waits until the pod meets the goal or is gone. An outage never ends the wait, since a caller
/// that took it for a failure would run the job a second time.
pub async fn until(
    client: &Client,
    pod: Pod,
    goal: fn(&Pod) -> bool,
    report: Report<'_>,
) -> Result<Seen, Fault> {
    let version = pod.metadata.resource_version.clone();
    let mut follower = Follower { client, report, goal, pod, deleted: false, version };
    let (mut short_rounds, mut refused_since, mut outage) = (0, None, false);
    while !follower.is_done() {
        let start = Instant::now();
        let result = follower.round().await;
        let is_refused = result.as_ref().is_err_and(|fault| !fault.is_outage());
        refused_since = is_refused.then(|| refused_since.unwrap_or_else(Instant::now));
        match result {
            Ok(()) => outage = false,
            Err(fault) if refused_since.is_some_and(|since| since.elapsed() > REFUSAL_PATIENCE) => {
                return Err(fault);
            }
            Err(fault) if !std::mem::replace(&mut outage, true) => report(Event::Outage(&fault)),
            Err(_) => {}
        }
        short_rounds = if start.elapsed() < WATCH / 2 { short_rounds + 1 } else { 0 };
        if short_rounds > 0 && !follower.is_done() {
            sleep(backoff(short_rounds)).await;
        }
    }
    Ok(if follower.deleted { Seen::Deleted(follower.pod) } else { Seen::Reached(follower.pod) })
}

impl Follower<'_> {
    fn is_done(&self) -> bool {
        self.deleted || (self.goal)(&self.pod)
    }

    fn pods(&self) -> String {
        Kind::Pod.path(&self.pod.metadata.namespace)
    }

    async fn round(&mut self) -> Result<(), Fault> {
        // However the watch ends, reading the pod settles what is true now.
        match timeout(WATCH + Duration::from_secs(5), self.watch()).await {
            Ok(Err(fault)) if fault.is(StatusCode::GONE) => self.version.clear(),
            Ok(Err(Fault::Refused { retry_after: Some(pause), .. })) => {
                sleep(pause.min(WATCH)).await
            }
            _ => {}
        }
        if self.is_done() {
            return Ok(());
        }
        let path = format!("{}/{}", self.pods(), self.pod.metadata.name);
        match self.client.try_once(Method::GET, &path, &Value::Null).await {
            Ok(pod) => self.see(pod),
            Err(fault) if fault.is_missing_object() => self.deleted = true,
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    async fn watch(&mut self) -> Result<(), Fault> {
        let query = [
            ("watch", "true"),
            ("fieldSelector", &format!("metadata.name={}", self.pod.metadata.name)),
            ("resourceVersion", &self.version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &WATCH.as_secs().to_string()),
        ];
        let mut lines = self.client.lines(&with_query(&self.pods(), &query)).await?;
        while !self.is_done()
            && let Some(line) = lines.next().await?
            && let Ok(Change { r#type, object }) = serde_json::from_slice(line)
        {
            // An error, such as history that has expired, bears no version.
            let version = object["metadata"]["resourceVersion"].as_str();
            self.version = version.unwrap_or_default().to_owned();
            match r#type.as_str() {
                "ERROR" => break,
                "BOOKMARK" => continue,
                _ => serde_json::from_value(object).into_iter().for_each(|pod| self.see(pod)),
            }
            self.deleted |= r#type == "DELETED";
        }
        Ok(())
    }

    fn see(&mut self, pod: Pod) {
        if pod.metadata.uid != self.pod.metadata.uid {
            // Another pod has taken the name.
            self.deleted = true;
            return;
        }
        if pod.metadata.resource_version != self.pod.metadata.resource_version {
            self.version.clone_from(&pod.metadata.resource_version);
        }
        self.pod = pod;
        (self.report)(Event::Changed(&self.pod));
    }
}
