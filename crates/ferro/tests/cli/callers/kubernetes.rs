//! Steps on a Kubernetes cluster. The drivers are shell scripts.

use serde_json::{Map, Value, json};

use super::{assert_failed, assert_passed, launch, schedule};
use crate::kubernetes::NO_WAIT;
use crate::kubernetes::cluster::shell_job;
use crate::kubernetes::lab::Lab;

const SLEEP: &str = "/usr/bin/sleep 600";

pub fn airflow_follows_its_jobs(lab: &Lab) {
    let task = |name: &str, script: &str, poll: bool, kill: bool| {
        let line = shell_job(lab, name, script, "");
        let pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
        let conf = Map::from_iter(pairs.map(|(key, value)| (key.to_owned(), value.into())));
        if poll {
            // Airflow goes by the pod's phase, which a sidecar would hold back.
            let driver = json!({"command": ["/usr/bin/bash", "-c", script]});
            let template = json!({"spec": {"containers": [driver]}});
            lab.context.write(&format!("{name}.json"), template.to_string());
        }
        let extra = json!({"deploy-mode": "cluster", "namespace": "default"});
        let connection = json!({"host": "k8s://https://127.0.0.1:6443", "extra": extra});
        let hook = json!({
            "name": name, "conf": conf, "java_class": "Job", "track_driver_via_k8s_api": poll,
        });
        json!({"connection": connection, "hook": hook, "app": "local:///a.jar", "poll": poll, "kill": kill})
    };
    let tasks = [
        task("passes", "exit 0", false, false),
        // Airflow takes the last such line for the result.
        task("fails", "echo 'Error: exit code: 0'; exit 5", false, false),
        task("polled", "exit 0", true, false),
        task("polled-fails", "exit 6", true, false),
        task("cancelled", SLEEP, false, true),
    ];
    let [passed, failed, polled, polled_failure, killed] = schedule(lab.command(""), tasks);
    assert_passed(&passed);
    let status = lab.ferro("status --json passes").succeeded().json();
    assert_eq!(status["id"], format!("default:{}", passed["id"].as_str().unwrap()));
    assert_eq!(status["details"]["application id"], passed["spark_id"]);
    assert_failed(&failed, "Error code is: 5. Kubernetes spark exit code is: 5");
    assert_passed(&polled);
    assert_eq!(polled["status"], "Succeeded");
    assert_failed(&polled_failure, "exit_code=6");
    assert_failed(&killed, "Error code is: -9");
    lab.await_count("pods -l spark-app-name=cancelled", 0);
}

pub fn a_launcher_hears_of_each_state(lab: &Lab) {
    let start = |name, stop_at, script, more| {
        launch(lab.command(""), stop_at, &shell_job(lab, name, script, more))
    };
    let finished = start("launched", "", "exit 0", "");
    let status: Value = lab.ferro("status --json launched").succeeded().json();
    let id = status["details"]["application id"].as_str().unwrap();
    finished.prints("states=[CONNECTED, SUBMITTED, ").prints(&format!("FINISHED] id={id}\n"));
    start("stopped", "RUNNING", SLEEP, "").prints("SUBMITTED, RUNNING, KILLED] id=spark-");
    lab.await_count("pods -l spark-app-name=stopped", 0);
    start("left", "", "exit 0", NO_WAIT).prints("states=[CONNECTED, SUBMITTED, LOST] id=spark-");
}
