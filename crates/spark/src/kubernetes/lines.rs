//! Stock's log lines, word for word: Airflow and others parse them (`LoggingPodStatusWatcher`,
//! `KubernetesUtils`).

use jiff::Timestamp;

use super::names::{APP_ID_LABEL, APP_NAME_LABEL};
use super::pod::{ContainerStatus, Pod};

pub fn state_changed(pod: &Pod) -> String {
    format!("State changed, new state: {}", state(pod))
}

pub fn status(pod: &Pod) -> String {
    format!("Application status (driver): {}", state(pod))
}

pub fn phase(pod: &Pod) -> String {
    format!("Application status for {} (phase: {})", app_id(pod), pod.status.phase)
}

pub fn final_statuses(pod: &Pod) -> String {
    format!("Container final statuses:\n\n{}", containers(pod, "\t"))
}

pub fn deployed(name: &str, pod: &Pod) -> String {
    format!("Deployed Spark application {} into Kubernetes", identity(name, pod))
}

pub fn waiting(name: &str, pod: &Pod) -> String {
    format!("Waiting for application {} to finish...", identity(name, pod))
}

pub fn finished(name: &str, pod: &Pod) -> String {
    format!("Application {} finished", identity(name, pod))
}

/// What stands in for the application's name when only its pod is known.
pub fn name_of(pod: &Pod) -> &str {
    pod.label(APP_NAME_LABEL).unwrap_or(&pod.metadata.name)
}

fn app_id(pod: &Pod) -> &str {
    pod.label(APP_ID_LABEL).unwrap_or("unknown")
}

fn identity(name: &str, pod: &Pod) -> String {
    format!("{name} with application ID {} and submission ID {}", app_id(pod), pod.submission_id())
}

fn state(pod: &Pod) -> String {
    let Pod { metadata, spec, status } = pod;
    let labels: Vec<_> =
        metadata.labels.iter().map(|(key, value)| format!("{key} -> {value}")).collect();
    let volumes: Vec<_> = spec.volumes.iter().map(|volume| volume.name.as_str()).collect();
    let facts = [
        ("pod name", metadata.name.clone()),
        ("namespace", metadata.namespace.clone()),
        ("labels", labels.join(", ")),
        ("pod uid", metadata.uid.clone()),
        ("creation time", time(metadata.creation_timestamp)),
        ("service account name", spec.service_account_name.clone()),
        ("volumes", volumes.join(", ")),
        ("node name", spec.node_name.clone()),
        ("start time", time(status.start_time)),
        ("phase", status.phase.clone()),
        ("container status", containers(pod, "\t\t")),
    ];
    bundle(&facts, "\t")
}

/// The driver comes last, because Airflow takes the last exit code that it reads.
fn containers(pod: &Pod, indent: &str) -> String {
    let mut statuses: Vec<_> = pod.status.container_statuses.iter().collect();
    statuses.sort_by_key(|status| status.name == pod.spark_container());
    let bundles: Vec<_> =
        statuses.into_iter().map(|status| bundle(&container(status), indent)).collect();
    bundles.join("\n\n")
}

fn container(
    ContainerStatus { name, image, state }: &ContainerStatus,
) -> Vec<(&'static str, String)> {
    let mut facts = vec![("container name", name.clone()), ("container image", image.clone())];
    facts.extend(match (&state.running, &state.terminated, &state.waiting) {
        (Some(run), ..) => vec![
            ("container state", "running".into()),
            ("container started at", time(run.started_at)),
        ],
        (_, Some(run), _) => vec![
            ("container state", "terminated".into()),
            ("container started at", time(run.started_at)),
            ("container finished at", time(run.finished_at)),
            ("exit code", run.exit_code.to_string()),
            ("termination reason", run.reason.clone()),
        ],
        (.., Some(cause)) => {
            vec![("container state", "waiting".into()), ("pending reason", cause.reason.clone())]
        }
        _ => vec![("container state", String::new())],
    });
    facts
}

fn time(time: Option<Timestamp>) -> String {
    time.map(|time| time.to_string()).unwrap_or_default()
}

fn bundle(facts: &[(&str, String)], indent: &str) -> String {
    let line = |(key, value): &(&str, String)| {
        format!("\n{indent} {key}: {}", if value.is_empty() { "N/A" } else { value })
    };
    facts.iter().map(line).collect()
}
