//! Real Spark jobs, with executor pods.

use std::fs;

use super::lab::{FLAGS, Lab};
use crate::context::{FERRO, SPARK_3, SPARK_4, project, run, spark_home};

const RESULT: &str = "RESULT 333833500";
/// Short jobs on few cores.
const DEFAULTS: &str = "spark.driver.defaultJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
    spark.executor.defaultJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
    spark.driver.memory 512m
    spark.executor.memory 512m
    spark.executor.instances 1
    spark.kubernetes.authenticate.submission.oauthTokenFile token
    spark.ui.enabled false";

#[test]
#[ignore = "needs root, to start a Kubernetes cluster"]
fn real_jobs_run_on_executor_pods() {
    let lab = Lab::up();
    lab.context.write("conf/spark-defaults.conf", DEFAULTS);
    grant_the_guides_roles(&lab);
    lab.image(SPARK_4);
    java_scales_decommissions_and_exits_42(&lab);
    client_mode(&lab);
    crate::python_projects::clusters::numpy_runs_on_kubernetes(&lab);
    crate::serve::cluster::a_served_job_runs(&lab);
    lab.image(SPARK_3);
    python_is_uploaded(&lab);
    lab.assert_no_failed_mount();
}

/// Drivers and submits get no other permission.
fn grant_the_guides_roles(lab: &Lab) {
    let guide = fs::read_to_string(project("docs/kubernetes.md")).unwrap();
    lab.apply(guide.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap());
    lab.kubectl("delete rolebinding spark");
    lab.kubectl("create serviceaccount ci");
    lab.kubectl("create rolebinding driver --role spark-driver --serviceaccount default:spark");
    lab.kubectl("create rolebinding ci --role spark-submitter --serviceaccount default:ci");
    lab.context.write("token", lab.kubectl("create token ci").stdout);
}

fn java_scales_decommissions_and_exits_42(lab: &Lab) {
    let flag = |name: &str| lab.path("share").join(name).display().to_string();
    let mut submit = lab.start(&format!(
        "submit {FLAGS} -c spark.kubernetes.container.image=spark:{SPARK_4} -c spark.a.password=hunter2 \
         -c spark.executorEnv.DB_PASSWORD=hunter2 -c spark.decommission.enabled=true \
         -c spark.storage.decommission.enabled=true -c spark.dynamicAllocation.enabled=true \
         -c spark.kubernetes.executor.terminationGracePeriodSeconds=100s \
         -c spark.dynamicAllocation.shuffleTracking.enabled=true \
         -c spark.dynamicAllocation.minExecutors=1 -c spark.dynamicAllocation.maxExecutors=2 \
         -c spark.dynamicAllocation.executorIdleTimeout=2s --class Job local:///opt/jobs/job.jar \
         print=spark.a.password hold={} await={} sum exit=42",
        flag("shrink"),
        flag("finish"),
    ));
    submit.shows("phase: Running");
    let mut logs = lab.start("logs -f --executors last");
    logs.shows("[driver] SETTING hunter2");

    // Four tasks are waiting, and the upper bound is two.
    let executors = "pods -l spark-role=executor";
    logs.shows("[executor 1] ").shows("[executor 2] ").shows("Starting task 1.0 in stage 0.0");
    let grown = lab.get(executors);
    assert_eq!(grown.len(), 2);
    assert!(
        grown[0].to_string().contains("DB_PASSWORD") && !grown[0].to_string().contains("hunter2")
    );
    fs::write(flag("shrink"), "").unwrap();
    let last = lab.await_count(executors, 1).remove(0);

    // An executor that outlasts its grace period is killed, and never logs this.
    let number = last["metadata"]["labels"]["spark-exec-id"].as_str().unwrap();
    lab.kubectl(&format!("delete pod {}", last["metadata"]["name"]));
    fs::write(flag("finish"), "").unwrap();

    submit.finish().exited(42).says("exit code: 42").lacks("warning").lacks("hunter2");
    let logs = logs.finish().succeeded().prints(&format!("[driver] {RESULT}"));
    let own = format!("[executor {number}] ");
    let mut lines = logs.stdout.lines().filter(|line| line.starts_with(&own));
    assert!(lines.any(|line| line.contains("Finished decommissioning")), "{}", logs.stdout);
}

fn client_mode(lab: &Lab) {
    lab.context.compile(
        "job.jar",
        "Job",
        &fs::read_to_string(project("lab/image/Job.java")).unwrap(),
    );
    let line = format!(
        "SPARK_LOCAL_IP=10.244.0.1 {FERRO} submit {FLAGS} --deploy-mode client \
         -c spark.kubernetes.container.image=spark:{SPARK_4} job.jar"
    );
    run(&mut lab.command(&line)).succeeded().prints(RESULT).says("Registered executor");
}

fn python_is_uploaded(lab: &Lab) {
    let line = format!(
        "SPARK_HOME={} {FERRO} submit {FLAGS} -c spark.kubernetes.container.image=spark:{SPARK_3} \
         -c spark.kubernetes.file.upload.path=file://{} {}",
        spark_home(SPARK_3).display(),
        lab.path("share").display(),
        project("lab/image/job.py").display(),
    );
    run(&mut lab.command(&line)).succeeded().says("exit code: 0");
    let logs = lab.ferro("logs job.py").succeeded().prints(RESULT);
    assert!(logs.stdout.lines().any(|line| line.starts_with("HOSTS") && line.ends_with("-exec-1")));
}
