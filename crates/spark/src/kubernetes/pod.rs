//! A pod as the API server reports it, and what that says about the application.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::names::{APP_ID_LABEL, APP_NAME_LABEL, BIND_ADDRESS_VARIABLE};
use crate::app::{AppStatus, State};

/// The kubelet's reason, with a made-up exit code, for a container whose end it did not see.
const NEVER_SEEN: &str = "ContainerStatusUnknown";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub service_account_name: String,
    pub node_name: String,
    pub active_deadline_seconds: Option<i64>,
    pub volumes: Vec<Named>,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub env: Vec<Named>,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub container_port: u16,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    pub start_time: Option<Timestamp>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
    #[serde(flatten)]
    pub cause: Cause,
}

/// The pair in which Kubernetes explains a state, a condition or an event.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub last_transition_time: Option<Timestamp>,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerStatus {
    pub name: String,
    pub image: String,
    pub state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Cause>,
    pub running: Option<Run>,
    pub terminated: Option<Run>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub exit_code: i32,
    pub reason: String,
}

impl Cause {
    pub fn describe(&self) -> Option<String> {
        match (self.reason.as_str(), self.message.trim()) {
            ("", "") => None,
            ("", text) | (text, "") => Some(text.to_owned()),
            (reason, message) => Some(format!("{reason}: {message}")),
        }
    }
}

impl Pod {
    /// Stock's "submission ID".
    pub fn submission_id(&self) -> String {
        format!("{}:{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    /// The name of the container that runs Spark. A template may call it anything and a webhook
    /// may put sidecars on either side, but only Spark's gets these variables.
    pub fn spark_container(&self) -> &str {
        let marks = [BIND_ADDRESS_VARIABLE, "SPARK_EXECUTOR_ID"];
        let containers = &self.spec.containers;
        let marked = containers
            .iter()
            .find(|it| it.env.iter().any(|variable| marks.contains(&&*variable.name)));
        marked.or(containers.first()).map_or("", |container| &container.name)
    }

    fn spark_state(&self) -> Option<&ContainerState> {
        let name = self.spark_container();
        self.status
            .container_statuses
            .iter()
            .find(|status| status.name == name)
            .map(|status| &status.state)
    }

    fn exit(&self) -> Option<&Run> {
        self.spark_state()?.terminated.as_ref()
    }

    /// Whether Spark's container has run, and so has a log.
    pub fn has_started(&self) -> bool {
        self.spark_state()
            .is_some_and(|state| state.running.is_some() || state.terminated.is_some())
    }

    /// Goes by Spark's container: a sidecar can keep the pod running, or fail it, afterwards.
    pub fn state(&self) -> State {
        let ended = match (self.exit(), self.status.phase.as_str()) {
            (Some(exit), _) if exit.exit_code == 0 && self.awaits_verdict() => {
                return State::Running;
            }
            (Some(exit), _) if exit.exit_code == 0 && !self.was_stopped_by_node() => {
                State::Succeeded
            }
            (Some(_), _) | (None, "Failed") => State::Failed,
            (None, "Succeeded") => State::Succeeded,
            (None, "Unknown") => return State::Unknown,
            (None, _) if self.has_started() => return State::Running,
            (None, _) => return State::Pending,
        };
        if self.was_cut_short() { State::Killed } else { ended }
    }

    /// A driver that is told to stop may well exit with 0, without having done its work.
    fn was_cut_short(&self) -> bool {
        let Some(deadline) = self.metadata.deletion_timestamp else { return false };
        let grace =
            SignedDuration::from_secs(self.metadata.deletion_grace_period_seconds.unwrap_or(0));
        let finished = self.exit().and_then(|exit| exit.finished_at);
        finished.is_none_or(|finished| deadline.duration_since(finished) <= grace)
    }

    /// The kubelet may report the last container's exit a moment before it says why the pod ended.
    fn awaits_verdict(&self) -> bool {
        self.status.phase == "Running"
            && self.metadata.deletion_timestamp.is_none()
            && self.status.container_statuses.iter().all(|it| it.state.terminated.is_some())
    }

    /// An eviction, a node's shutdown or a deadline stops the driver without deleting its pod.
    fn was_stopped_by_node(&self) -> bool {
        let Status { phase, cause, conditions, start_time, .. } = &self.status;
        let stopped = if cause.reason == "DeadlineExceeded" {
            let limit = self.spec.active_deadline_seconds.map(SignedDuration::from_secs);
            start_time.zip(limit).and_then(|(start, limit)| start.checked_add(limit).ok())
        } else {
            let disruption = conditions.iter().find(|it| it.r#type == "DisruptionTarget");
            disruption.and_then(|it| it.last_transition_time)
        };
        let finished = self.exit().and_then(|exit| exit.finished_at);
        phase == "Failed"
            && !cause.reason.is_empty()
            && stopped.zip(finished).is_none_or(|(stopped, finished)| finished >= stopped)
    }

    /// Why the pod is not starting, as far as its own status tells.
    pub fn obstacle(&self) -> Option<String> {
        let unscheduled = self.condition("PodScheduled", "False");
        let statuses =
            self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        let mut stuck = statuses
            .filter_map(|status| status.state.waiting.as_ref())
            .filter(|cause| !["ContainerCreating", "PodInitializing"].contains(&&*cause.reason));
        unscheduled.or_else(|| stuck.next())?.describe()
    }

    /// Whether it still runs, as far as anyone knows, well after the deadline of its deletion.
    pub fn outstays_deletion(&self, now: Timestamp) -> bool {
        let is_long_past = |deadline| now.duration_since(deadline) > SignedDuration::from_secs(30);
        self.metadata.deletion_timestamp.is_some_and(is_long_past) && !self.state().is_final()
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&Cause> {
        let found =
            self.status.conditions.iter().find(|it| it.r#type == kind && it.status == status);
        found.map(|condition| &condition.cause)
    }

    fn failure(&self) -> Option<String> {
        let failed_init = || {
            self.status.init_container_statuses.iter().find_map(|status| {
                let code = status.state.terminated.as_ref()?.exit_code;
                (code != 0 && !self.has_started())
                    .then(|| format!("the init container {} ended with status {code}", status.name))
            })
        };
        // "Error" and "Completed" only repeat the exit code.
        let telling = |reason: &String| !["", "Error", "Completed"].contains(&reason.as_str());
        (self.status.cause.describe())
            .or_else(|| self.condition("DisruptionTarget", "True")?.describe())
            .or_else(failed_init)
            .or_else(|| self.exit().map(|exit| exit.reason.clone()).filter(telling))
    }

    pub fn app_status(&self) -> AppStatus {
        let state = self.state();
        let details = [
            ("application id", self.label(APP_ID_LABEL).unwrap_or_default()),
            ("node", &self.spec.node_name),
            ("service account", &self.spec.service_account_name),
            ("ui url", &self.ui_url().filter(|_| state == State::Running).unwrap_or_default()),
        ];
        AppStatus {
            id: self.submission_id(),
            name: self.label(APP_NAME_LABEL).unwrap_or_default().to_owned(),
            state,
            exit_code: self
                .exit()
                .filter(|exit| exit.reason != NEVER_SEEN)
                .map(|exit| exit.exit_code),
            reason: match state {
                State::Pending => self.obstacle(),
                State::Failed => self.failure(),
                State::Killed => Some(self.deletion()),
                _ => None,
            },
            submitted: self.metadata.creation_timestamp,
            finished: self.exit().and_then(|exit| exit.finished_at),
            details: (details.into_iter().filter(|(_, value)| !value.is_empty()))
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
        }
    }

    /// The status once the pod is gone, if this was the last that was seen of it.
    pub fn status_when_deleted(&self) -> AppStatus {
        let status = self.app_status();
        if status.state.is_final() {
            return status;
        }
        AppStatus { state: State::Killed, reason: Some(self.deletion()), ..status }
    }

    /// Where the driver's UI is, for those who can reach the cluster's network.
    fn ui_url(&self) -> Option<String> {
        let mut ports = self.spec.containers.iter().flat_map(|container| &container.ports);
        let port = ports.find(|port| port.name == "spark-ui")?.container_port;
        let address = std::net::SocketAddr::new(self.status.pod_ip.parse().ok()?, port);
        Some(format!("http://{address}"))
    }

    fn deletion(&self) -> String {
        let cause = self.condition("DisruptionTarget", "True").and_then(Cause::describe);
        cause.unwrap_or_else(|| "its pod was deleted".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(metadata: Value, status: Value) -> Pod {
        let containers =
            json!([{"name": "proxy"}, {"name": "main", "env": [{"name": BIND_ADDRESS_VARIABLE}]}]);
        serde_json::from_value(
            json!({"metadata": metadata, "spec": {"containers": containers}, "status": status}),
        )
        .unwrap()
    }

    fn ended(phase: &str, main: i32, proxy: Value) -> Value {
        let exit = json!({"exitCode": main, "finishedAt": "2026-01-01T00:00:10Z"});
        let statuses = json!([{"name": "main", "state": {"terminated": exit}}, {"name": "proxy", "state": proxy}]);
        json!({"phase": phase, "containerStatuses": statuses})
    }

    #[test]
    fn only_a_running_driver_has_a_ui() {
        let url = |phase: &str| {
            let ports = json!([{"name": "spark-ui", "containerPort": 4040}]);
            let spec = json!({"containers": [{"name": "main", "ports": ports}]});
            let statuses = json!([{"name": "main", "state": {"running": {}}}]);
            let status = json!({"phase": phase, "podIP": "fd00::7", "containerStatuses": statuses});
            let pod = json!({"spec": spec, "status": status});
            serde_json::from_value::<Pod>(pod).unwrap().app_status().details.remove("ui url")
        };
        assert_eq!(url("Running").as_deref(), Some("http://[fd00::7]:4040"));
        assert_eq!(url("Succeeded"), None);
    }

    #[test]
    fn sidecars_do_not_decide() {
        assert_eq!(
            pod(json!({}), ended("Running", 3, json!({"running": {}}))).state(),
            State::Failed
        );
        let crashed = json!({"terminated": {"exitCode": 1}});
        assert_eq!(pod(json!({}), ended("Failed", 0, crashed)).state(), State::Succeeded);
    }

    #[test]
    fn a_clean_exit_counts_only_before_the_deletion() {
        let deleted = |deadline: &str| {
            let metadata = json!({"deletionTimestamp": deadline, "deletionGracePeriodSeconds": 30});
            pod(metadata, ended("Succeeded", 0, json!({}))).state()
        };
        assert_eq!(deleted("2026-01-01T00:00:38Z"), State::Killed);
        assert_eq!(deleted("2026-01-01T00:00:45Z"), State::Succeeded);
    }

    #[test]
    fn a_clean_exit_counts_only_before_the_node_stops_the_pod() {
        let gone = || json!({"terminated": {"exitCode": 143}});
        assert_eq!(pod(json!({}), ended("Running", 0, gone())).state(), State::Running);
        let lingering = ended("Running", 0, json!({"running": {}}));
        assert_eq!(pod(json!({}), lingering).state(), State::Succeeded);
        for (second, state) in [(8, State::Failed), (20, State::Succeeded)] {
            let mut status = ended("Failed", 0, gone());
            status["reason"] = json!("DeadlineExceeded");
            status["startTime"] = json!("2026-01-01T00:00:00Z");
            let mut late = pod(json!({}), status.clone());
            late.spec.active_deadline_seconds = Some(second);
            assert_eq!(late.state(), state);

            let time = format!("2026-01-01T00:00:{second:02}Z");
            status["reason"] = json!("Evicted");
            status["conditions"] =
                json!([{"type": "DisruptionTarget", "lastTransitionTime": time}]);
            assert_eq!(pod(json!({}), status).state(), state);
        }
    }

    #[test]
    fn a_pod_that_fails_before_the_driver_runs_says_why() {
        let evicted = pod(
            json!({}),
            json!({"phase": "Failed", "reason": "Evicted", "message": "low on disk"}),
        );
        assert_eq!(evicted.app_status().reason.unwrap(), "Evicted: low on disk");
        let init = json!([{"name": "fetch", "state": {"terminated": {"exitCode": 2}}}]);
        let status =
            pod(json!({}), json!({"phase": "Failed", "initContainerStatuses": init})).app_status();
        assert_eq!((status.state, status.exit_code), (State::Failed, None));
        assert_eq!(status.reason.unwrap(), "the init container fetch ended with status 2");
    }
}
