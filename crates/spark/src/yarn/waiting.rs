//! What YARN's diagnostics say: why an application is still ACCEPTED, or how it ended.

use std::time::Duration;

use crate::Problem;

const MORE_MASTERS: &str = "wait for a job to end, use another --queue, or raise";

/// The scheduler's words, what they mean, and what to try.
const CAUSES: [(&str, &str, &[&str]); 6] = [
    (
        "cluster resource is empty",
        "the cluster has no running NodeManagers",
        &["start a NodeManager"],
    ),
    (
        "Queue's AM resource limit exceeded",
        "the queue's share for drivers is used up",
        &[MORE_MASTERS, "the queue's maximum-am-resource-percent"],
    ),
    (
        "User's AM resource limit exceeded",
        "your share of the queue for drivers is used up",
        &[MORE_MASTERS, "the queue's user-limit-factor"],
    ),
    (
        "exceeds maximum AM resource allowed",
        "the queue's share for drivers is used up",
        &[MORE_MASTERS, "the queue's maxAMShare"],
    ),
    (
        "maximum runnable applications",
        "the limit of running jobs is reached",
        &[MORE_MASTERS, "that limit"],
    ),
    (
        "waiting for resources to be assigned for AM",
        "no node has room for the driver within the queue's capacity",
        &["wait for a job to end, lower --driver-memory, or use another --queue"],
    ),
];

/// `None` if nothing holds the application back, as while its driver starts.
pub fn explain(diagnostics: &str) -> Option<Problem> {
    let (_, cause, hint) = CAUSES.iter().find(|(words, ..)| diagnostics.contains(words))?;
    let details = diagnostics.split_once("Details : ").map_or("", |(_, details)| details);
    let details = details.split(';').map(str::trim).filter(|detail| !detail.is_empty());
    Some(Problem::new(*cause).all_evidence(details).hint(hint.join(" ")))
}

/// How long a wait is not worth a warning. Every application waits for a node's next heartbeat,
/// and in a queue that nobody uses, a slow ResourceManager reads the same as a full cluster.
pub fn usual_wait(diagnostics: &str) -> Duration {
    let is_unused = diagnostics.contains("Queue's Absolute used capacity = 0.0 %");
    Duration::from_secs(if is_unused { 30 } else { 3 })
}

/// The driver's own exit code, which Spark reports for Python and R.
pub fn exit_code(diagnostics: &str) -> Option<i32> {
    let rest = diagnostics.split_once("User application exited with ")?.1;
    rest.trim_start_matches("status ").split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The first line, which names the cause. A stack trace or a container's output follows it.
pub fn summary(diagnostics: &str) -> Option<String> {
    let line = diagnostics.lines().map(str::trim).find(|line| !line.is_empty())?;
    Some(line.chars().take(500).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unused_queue_is_given_longer() {
        let at = |used| usual_wait(&format!("; Queue's Absolute used capacity = {used} % ; "));
        assert_eq!(["0.0", "50.0", "100.0"].map(|used| at(used).as_secs()), [30, 3, 3]);
    }

    #[test]
    fn the_drivers_exit_code_is_read_in_each_releases_words_but_not_the_containers() {
        assert_eq!(exit_code("User application exited with status 42"), Some(42));
        assert_eq!(exit_code("User application exited with 7\nTraceback"), Some(7));
        assert_eq!(exit_code("AM Container for appattempt_1_1 exited with  exitCode: 13"), None);
    }
}
