//! A cluster with Kerberos and two of each master, whose logs are aggregated in the indexed format.

use super::lab::{CLUSTER, JAVA, Lab, PYTHON};
use crate::context::{SPARK_3, SPARK_4, run};
use crate::kubernetes::Running;

const INDEXED_LOGS: [&str; 2] = [
    "yarn.log-aggregation.file-formats=IFile",
    "yarn.log-aggregation.file-controller.IFile.class=org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController",
];

#[test]
#[ignore = "starts a YARN cluster and a KDC"]
fn jobs_run_with_kerberos_and_across_a_failover() {
    Lab::up(&[&["--ha", "--kerberos"][..], &INDEXED_LOGS].concat()).go_through(&[
        wrong_credentials_are_named,
        a_silent_name_node_may_have_a_key_server,
        a_job_with_a_keytab_outlives_a_failover,
        // The first ResourceManager and the first NameNode are now the standbys.
        a_proxy_user_gets_tokens_of_their_own,
        client_mode_signs_in_with_the_ticket,
    ]);
}

fn wrong_credentials_are_named(lab: &Lab) {
    let refused = |options| {
        lab.run(&format!("submit {CLUSTER} {options} job.jar")).exited(1).lacks("uploading")
    };
    refused("--principal bob@LAB --keytab lab/alice.keytab")
        .says("cannot sign in")
        .says("kinit -kt");
    refused("--proxy-user carol").says("not allowed to impersonate carol");
    refused("-c spark.hadoop.hive.metastore.uris=thrift://127.0.0.1:1").says("needs a Hive token");
    assert_eq!(lab.count(), 0);
}

fn a_silent_name_node_may_have_a_key_server(lab: &Lab) {
    let other = "-c spark.kerberos.access.hadoopFileSystems=hdfs://127.0.0.1:1";
    let outcome = lab.run(&format!("submit {CLUSTER} {other} job.jar")).exited(1);
    outcome.says("needs Spark's own spark-submit").says("whether the job needs a key server's");
}

fn a_job_with_a_keytab_outlives_a_failover(lab: &Lab) {
    let line =
        format!("submit {CLUSTER} --principal alice@LAB --keytab lab/alice.keytab {JAVA} gate");
    let mut submit = lab.ferro(SPARK_3, &line);
    submit.arg(lab.context.path("gate")).env("KRB5CCNAME", lab.context.path("no-ticket"));
    let mut submit = Running::start(&mut submit);
    submit.shows("state: RUNNING");
    lab.await_output("logs last", "started as alice");
    lab.order("failover");
    lab.context.write("gate", "");
    submit.finish().succeeded().says("final status: SUCCEEDED");
    lab.run("logs last").succeeded().prints("sum=42");
    assert_eq!(lab.count(), 1);
}

fn a_proxy_user_gets_tokens_of_their_own(lab: &Lab) {
    let line = format!("submit {CLUSTER} --proxy-user bob --queue ops {PYTHON} 0");
    run(&mut lab.ferro(SPARK_4, &line)).succeeded().lacks("warning:");
    lab.run("logs last").succeeded().prints("sum=42 as bob");
    assert_eq!(lab.status("last")["details"]["user"], "bob");
}

fn client_mode_signs_in_with_the_ticket(lab: &Lab) {
    let python = lab.run(&format!("submit --master yarn {PYTHON} 0"));
    python.succeeded().prints("sum=42 as alice").lacks("uploading Spark's jars");
    let java = run(&mut lab.ferro(SPARK_4, &format!("submit --master yarn {JAVA} sum")));
    java.succeeded().prints("sum=42").prints("/.ferro/jars-v1/").says("uploading Spark's jars");
}
