//! Steps on a standalone cluster.

use serde_json::json;

use super::{assert_passed, launch, like, schedule};
use crate::standalone::lab::Lab;

pub fn airflow_polls_its_drivers(lab: &Lab) {
    let (one, rest) = (lab.fill("@RPC"), lab.fill("@REST"));
    // Airflow asks a single master itself, and several through `--status` and `--kill`.
    let several = format!("{one},127.0.0.1:1");
    let task = |master: &str, action: &str, kill: bool| {
        let extra = json!({"deploy-mode": "cluster", "rest-port": rest.rsplit(':').next()});
        let words = [action, &lab.fill("@HERE/never")];
        let hook = json!({"driver_memory": "512m", "application_args": words});
        let connection = json!({"host": master, "extra": extra});
        json!({"connection": connection, "hook": hook, "app": "job.jar", "poll": true, "kill": kill})
    };
    let tasks = [
        task(&one, "echo", false),
        task(&several, "echo", false),
        task(&several, "fail", false),
        task(&several, "hold", true),
    ];
    let results = schedule(like(&lab.ferro("")), tasks);
    results.iter().for_each(assert_passed);
    let states = results.map(|mut result| result["status"].take());
    assert_eq!(states, ["FINISHED", "FINISHED", "FAILED", "KILLED"]);
}

pub fn a_launcher_hears_of_each_state(lab: &Lab) {
    let start = |stop_at, line: &str| {
        let line = lab.fill(&format!("--master @RPC --deploy-mode cluster {line}"));
        launch(like(&lab.ferro("")), stop_at, &line).lacks("_SPARK_LAUNCHER")
    };
    start("RUNNING", "@WAIT job.jar hold @HERE/never")
        .prints("states=[CONNECTED, SUBMITTED, RUNNING, KILLED] id=driver-");
    start("", "@WAIT job.jar echo").prints("FINISHED] id=driver-");
    start("", "--driver-cores 9 job.jar echo").prints("SUBMITTED, LOST] id=driver-");
    lab.run("kill last").succeeded();
}
