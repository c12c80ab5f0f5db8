//! Steps on a YARN cluster.

use std::process::Command;

use serde_json::{Value, json};

use super::{assert_failed, assert_passed, launch, like, schedule, shimmed};
use crate::context::{SPARK_3, SPARK_4, run};
use crate::yarn::lab::{CLUSTER, JAVA, Lab, NO_WAIT};

fn env(lab: &Lab, version: &str) -> Command {
    like(&lab.ferro(version, ""))
}

pub fn airflow_and_luigi_follow_their_jobs(lab: &Lab) {
    let web = lab.setting("yarn.resourcemanager.webapp.address");
    let task = |action: &str, poll: bool, kill: bool| {
        let extra = json!({"deploy-mode": "cluster", "yarn_resourcemanager_webapp_address": web});
        let hook = json!({
            "archives": "env.tar.gz#env", "application_args": [action], "yarn_track_via_rm_api": poll,
        });
        let connection = json!({"host": "yarn", "extra": extra});
        json!({"connection": connection, "hook": hook, "app": "job.jar", "poll": poll, "kill": kill})
    };
    let luigi = json!({
        "master": "yarn", "deploy_mode": "cluster", "app": "job.jar", "app_options": ["fail"],
    });
    let tasks = [
        task("sum", false, false),
        task("fail", false, false),
        task("fail", true, false),
        task("sleep", false, true),
        json!({"luigi": luigi}),
    ];
    let [passed, failed, polled, killed, luigi] = schedule(env(lab, SPARK_3), tasks);
    let state = |result: &Value| lab.status(result["id"].as_str().unwrap())["state"].take();
    assert_passed(&passed);
    assert_failed(&failed, "failed on purpose");
    assert_failed(&polled, "final status: FAILED");
    assert_failed(&killed, "Error code is: -9");
    let states = [&passed, &failed, &polled, &killed].map(state);
    assert_eq!(states, ["succeeded", "failed", "failed", "killed"]);
    // As under stock, these may have left their staging folders. Waiting deletes them.
    for result in [&polled, &killed] {
        lab.run(&format!("wait {}", result["id"].as_str().unwrap())).exited(1);
    }

    assert_failed(&luigi, "return code=1");
    let (url, last) = (luigi["url"].as_str().unwrap(), lab.status("last"));
    assert!(url.starts_with("http://") && url.contains(last["id"].as_str().unwrap()), "{url}");
}

pub fn a_launcher_hears_of_each_state(lab: &Lab) {
    let hears = |version, stop_at, job: &str, states: &str| {
        let outcome = launch(env(lab, version), stop_at, &format!("{CLUSTER} {job}"));
        let mut last = lab.status("last");
        let id = last["id"].as_str().unwrap();
        outcome.prints(&format!("states=[CONNECTED, SUBMITTED, {states}] id={id}\n"));
        last["state"].take()
    };
    hears(SPARK_3, "", &format!("{NO_WAIT} {JAVA} sum"), "RUNNING, FINISHED");
    hears(SPARK_4, "", "job.jar fail", "FAILED");
    assert_eq!(hears(SPARK_4, "SUBMITTED", "job.jar sleep", "KILLED"), "killed");
    assert_eq!(hears(SPARK_3, "CONNECTED", "job.jar sleep", "KILLED"), "killed");
    launch(env(lab, SPARK_3), "", &format!("{CLUSTER} --queue etl job.jar"))
        .prints("no queue `etl`")
        .prints("states=[CONNECTED, FAILED] id=null");
}

/// Livy and Kyuubi ask the ResourceManager for a tag, and sparklyr for a type and a user. Here too
/// a cluster without Kerberos needs no library for it.
pub fn servers_find_their_jobs_by_tag_and_type(lab: &Lab) {
    let library = crate::installing::broken_kerberos(&lab.context);
    let line = "spark-submit --class demo.Job --conf spark.master=yarn \
        --conf spark.submit.deployMode=cluster --conf spark.yarn.tags=KYUUBI,livy-batch-0-AbC \
        --conf spark.yarn.submit.waitAppCompletion=false job.jar";
    let mut submit = shimmed(env(lab, SPARK_3));
    run(submit.args(line.split_whitespace()).env("LD_LIBRARY_PATH", library)).succeeded();
    let web = lab.setting("yarn.resourcemanager.webapp.address");
    let query = "applicationTags=livy-batch-0-abc&applicationTypes=SPARK&user=alice";
    let mut curl = lab.context.command("curl");
    let found = run(curl.arg(format!("http://{web}/ws/v1/cluster/apps?{query}"))).json();
    assert_eq!(found["apps"]["app"][0]["id"], lab.status("last")["id"]);
    lab.run("kill last").succeeded();
}
