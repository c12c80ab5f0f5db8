//! What Kubernetes itself says about a driver and its executors, for `ferro why`.

use serde::Deserialize;
use serde_json::Value;
use spark::app::State;
use spark::kubernetes::names::{APP_ID_LABEL, EXECUTOR_ID_LABEL, is_object_name};
use spark::kubernetes::pod::Cause;
use spark::kubernetes::{Kind, Pod};

use super::client::Client;

/// The events that tell why a pod was ended. They outlast it by an hour.
const ENDINGS: [&str; 3] = ["Preempted", "Evicted", "TaintManagerEviction"];

/// Whatever may not be read is left out: a submitter often has rights to its own pod alone.
pub async fn of(client: &Client, namespace: &str, name: &str) -> String {
    if !is_object_name(name) {
        return String::new();
    }
    let pods = Kind::Pod.path(namespace);
    let found: Option<Value> = client.find(&format!("{pods}/{name}")).await.unwrap_or_default();
    let driver = found.as_ref().and_then(|object| Pod::deserialize(object).ok());
    let mut lines = Vec::from_iter(found.iter().flat_map(|object| trouble(object, "cluster")));

    let selector = match &driver {
        Some(pod) => format!("involvedObject.uid={}", pod.metadata.uid),
        None => format!("involvedObject.kind=Pod,involvedObject.name={name}"),
    };
    let path = format!("/api/v1/namespaces/{namespace}/events");
    let events: Vec<Cause> =
        client.list(&path, &[("fieldSelector", &selector)]).await.unwrap_or_default();
    // The pod's status has the scheduler's present objection. Its events also have past ones.
    let waits = driver.as_ref().is_some_and(|pod| pod.state() == State::Pending);
    let counts = |event: &&Cause| {
        ENDINGS.contains(&&*event.reason) || (waits && event.reason != "FailedScheduling")
    };
    let told = events.iter().filter(counts).filter_map(Cause::describe);
    lines.splice(..0, told.map(|event| format!("[cluster] {event}")));

    if let Some(id) = driver.as_ref().and_then(|pod| pod.label(APP_ID_LABEL)) {
        let executors: Vec<Value> =
            client.cached_pods(namespace, id, "executor").await.unwrap_or_default();
        for object in &executors {
            let number = object["metadata"]["labels"][EXECUTOR_ID_LABEL].as_str().unwrap_or("?");
            lines.extend(trouble(object, &format!("executor {number}")));
        }
    }
    lines.join("\n")
}

/// The memory limit, as `kubectl describe` prints it, and why the pod is waiting or has failed.
fn trouble(object: &Value, source: &str) -> Vec<String> {
    let Ok(pod) = Pod::deserialize(object) else { return Vec::new() };
    let mut containers = object["spec"]["containers"].as_array().into_iter().flatten();
    let spark = containers.find(|container| container["name"] == pod.spark_container());
    let limit = spark.and_then(|container| container["resources"]["limits"]["memory"].as_str());
    let lines = [limit.map(|limit| format!("memory:  {limit}")), pod.app_status().reason];
    lines.iter().flatten().map(|line| format!("[{source}] {line}")).collect()
}
