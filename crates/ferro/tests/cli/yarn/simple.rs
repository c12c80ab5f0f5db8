//! A cluster without Kerberos, whose logs are aggregated as TFiles.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::Signal;

use super::lab::{CLUSTER, JAVA, Lab, NO_WAIT, PYTHON};
use crate::callers;
use crate::context::{SPARK_3, SPARK_4, run};
use crate::kubernetes::scripted::Api;
use crate::kubernetes::{self, Running};

const EVENTS: &str = "hdfs:///user/alice";

#[test]
#[ignore = "starts a YARN cluster"]
fn jobs_run_on_a_real_cluster() {
    Lab::up(&[]).go_through(&[
        certain_failures_stop_before_any_upload,
        kubernetes_reads_from_hdfs_and_uploads_to_it,
        java_gets_its_arguments_as_typed_and_scales,
        history_reads_that_jobs_log_on_hdfs,
        python_ends_with_its_own_exit_code,
        client_mode_uses_the_shared_jars,
        crate::python_projects::clusters::numpy_runs_on_yarn,
        a_failing_job_exits_after_its_attempts,
        a_full_queue_is_explained,
        callers::yarn::airflow_and_luigi_follow_their_jobs,
        callers::yarn::a_launcher_hears_of_each_state,
        // From here on nothing starts, which is quicker.
        |lab| lab.order("stop-node"),
        a_cluster_with_no_nodes_is_explained,
        callers::yarn::servers_find_their_jobs_by_tag_and_type,
        a_lost_reply_makes_one_application,
        a_signal_withdraws_a_submit_but_only_ends_a_wait,
        pruning_spares_the_jars_of_a_live_application,
        every_ending_has_cleaned_up,
        |lab| crate::faults::campaign(&lab.context, "yarn"),
    ]);
}

fn every_ending_has_cleaned_up(lab: &Lab) {
    lab.hdfs("-ls /user/alice/.sparkStaging").succeeded().lacks("application_");
}

fn kubernetes_reads_from_hdfs_and_uploads_to_it(lab: &Lab) {
    let api = Api::sound();
    let flags = api.flags().replace("--class Job", kubernetes::NO_WAIT);
    let places = "-c spark.kubernetes.file.upload.path=hdfs:///tmp/up -c spark.kubernetes.driver.podTemplateFile=hdfs:///tmp/pod.yaml";
    lab.run(&format!("submit {flags} {places} --files numbers.txt hdfs:///tmp/job.jar"))
        .succeeded();
    let pod = api.only("Pod");
    assert_eq!(pod["metadata"]["labels"]["from"], "hdfs");
    assert!(pod["spec"]["containers"][0]["args"].to_string().contains("demo.Job"));
    lab.hdfs("-cat /tmp/up/*/numbers.txt").succeeded().prints("1\n2\n3\n");
}

fn certain_failures_stop_before_any_upload(lab: &Lab) {
    let refused = |options| {
        lab.run(&format!("submit {CLUSTER} {options} job.jar")).exited(1).lacks("uploading")
    };
    refused("--executor-memory 4g")
        .says("needs 4505 MiB")
        .says("allows 4096 MiB")
        .says("--executor-memory 3712m");
    refused("--queue etl").says("no queue `etl`").says("one of: root.default");
    refused("--queue ops").says("alice may not submit to queue `ops`");
    refused("--files hdfs:///tmp/none").says("/tmp/none does not exist");
    refused("--proxy-user carol").says("cannot make a staging folder").says("/user/carol");
    let explained = lab.run(&format!("explain --json {CLUSTER} --executor-memory 1200m job.jar"));
    let containers = &explained.succeeded().json()["containers"];
    assert_eq!(containers["executor"]["granted_mib"], 2048);
    assert_eq!(containers["executors_that_fit"], 3);
    assert_eq!(lab.count(), 0);
}

fn java_gets_its_arguments_as_typed_and_scales(lab: &Lab) {
    let arguments = ["", "a  b", r#"it's "$HOME" `id` \n\"#, "{{PWD}} <LOG_DIR> ${x}; *", "测试"];
    let scaling = [
        "enabled=true",
        "minExecutors=1",
        "maxExecutors=2",
        "executorIdleTimeout=1s",
        "shuffleTracking.enabled=true",
    ];
    let scaling = scaling.map(|it| format!("-c spark.dynamicAllocation.{it}")).join(" ");
    let files = "--archives 'hdfs:///tmp/env.*.gz#env' hdfs:///tmp/job.jar";
    let events = format!("-c spark.eventLog.enabled=true -c spark.eventLog.dir={EVENTS}");
    let line = format!("submit {CLUSTER} --name scaling {scaling} {events} {files} scale");
    let mut submit = Running::start(lab.ferro(SPARK_4, &line).args(arguments));
    submit.shows("state: RUNNING");
    let followed = Running::start(&mut lab.ferro(SPARK_4, "logs -f scaling")).finish().succeeded();
    let submit = submit.finish().succeeded().lacks("warning:").says("uploading Spark's jars");
    submit
        .says("Submitted application application_")
        .says("(state: FINISHED)")
        .says("final status: SUCCEEDED");
    let kept = lab.run("logs last").succeeded().prints("executors=2\nexecutors=1\nsum=42");
    let kept = arguments.iter().fold(kept, |kept, it| kept.prints(&format!("arg [{it}]\n")));
    let sorted = |text: &str| {
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        lines.sort();
        lines
    };
    assert_eq!(sorted(&followed.stdout), sorted(&kept.stdout));
    lab.run("logs last --executors").prints("[driver] sum=42").prints("_000002] ");
    assert_eq!(lab.run("logs last --file stdout --tail 1").stdout, "sum=42\n");
    assert_eq!(lab.status("last")["state"], "succeeded");
    lab.run("why last").succeeded().prints("the application succeeded");
}

fn history_reads_that_jobs_log_on_hdfs(lab: &Lab) {
    lab.run(&format!("history --dir {EVENTS}")).succeeded().prints("scaling").prints("ended");
    let report = lab.run("history --json scaling").succeeded().json();
    assert_eq!(report["jobs"][1]["numCompletedTasks"], 2);
    // Under this name it is read through WebHDFS, with a warning if that fails.
    let growing = format!("{EVENTS}/growing.inprogress");
    lab.hdfs(&format!("-mv {} {growing}", report["log"].as_str().unwrap())).succeeded();
    let again = lab.run(&format!("history --json {growing}")).succeeded().lacks("warning:").json();
    assert_eq!(again["stages"], report["stages"]);
}

fn python_ends_with_its_own_exit_code(lab: &Lab) {
    lab.run(&format!("submit {CLUSTER} {PYTHON} 42")).exited(42).says("final status: FAILED");
    lab.run("logs job.py").succeeded().prints("sum=42 as alice");
    lab.run("wait last").exited(42);
}

fn client_mode_uses_the_shared_jars(lab: &Lab) {
    let java = lab.run("submit --master yarn --archives env.tar.gz#env hdfs:///tmp/job.jar sum");
    java.succeeded().prints("sum=42").prints("/.ferro/jars-v1/").lacks("uploading Spark's jars");
    let python = run(&mut lab.ferro(SPARK_4, &format!("submit --master yarn {PYTHON} 3")));
    python.exited(3).prints("sum=42").lacks("uploading Spark's jars");
    let listed = lab.run("list --master yarn --json").succeeded().json();
    let id = listed[0]["id"].as_str().unwrap();
    lab.await_output(&format!("status {id}"), "not told with what result");
    lab.run(&format!("why {id}")).succeeded().prints("only the driver knows").lacks("succeeded");
}

fn a_failing_job_exits_after_its_attempts(lab: &Lab) {
    let failed = lab.run(&format!("submit {CLUSTER} -c spark.yarn.maxAppAttempts=2 job.jar fail"));
    let failed = failed.says("cause: the job threw IllegalStateException").says("job 2 times");
    failed.exited(1).lacks("uploading").says("failed on purpose").says("ferro logs application_");
    assert_eq!(lab.status("last")["details"]["attempt"], "2");
    lab.run("logs last --attempt 1").succeeded().prints("_000001").prints("failed on purpose");
    lab.run("logs last --attempt 3").exited(1).says("attempt 2 ran in container_");
}

fn a_full_queue_is_explained(lab: &Lab) {
    let on_nodes = format!("-c spark.yarn.jars=local:{}/jars/*", lab.context.spark_home.display());
    let line = format!("submit {CLUSTER} {on_nodes} --proxy-user bob --queue ops");
    lab.run(&format!("{line} {NO_WAIT} --name first job.jar sleep")).succeeded();
    let mut held = Running::start(&mut lab.ferro(SPARK_3, &format!("{line} job.jar sleep")));
    held.shows("not starting: the queue's share for drivers is used up");
    lab.run("kill last").succeeded();
    held.finish().exited(1).says("was killed");
    let late = lab.run(&format!("{line} -c spark.ferro.startTimeout=1s job.jar sleep"));
    late.exited(1).says("so the job was killed");
    lab.await_output("logs first", "arg [sleep]");
    lab.run("kill first").succeeded();
    lab.run("wait first").exited(1).says("was killed");
}

fn a_cluster_with_no_nodes_is_explained(lab: &Lab) {
    lab.run(&format!("submit {CLUSTER} {NO_WAIT} job.jar"))
        .succeeded()
        .says("no running NodeManagers");
    assert_eq!(lab.status("last")["state"], "pending");
    lab.run("logs last").exited(1).says("has not started");
    lab.run("kill last").succeeded();
    lab.run("status application_1_0001").exited(1).says("does not know application_1_0001");
}

fn a_lost_reply_makes_one_application(lab: &Lab) {
    let (before, (address, was_cut)) =
        (lab.count(), lose_first_reply(lab.setting("yarn.resourcemanager.address")));
    let options = format!(
        "-c spark.hadoop.yarn.resourcemanager.address={address} -c spark.yarn.jars=local:/a"
    );
    lab.run(&format!("submit {CLUSTER} {NO_WAIT} {options} job.jar")).succeeded();
    assert!(was_cut.load(Ordering::SeqCst));
    assert_eq!(lab.count(), before + 1);
    lab.run("kill last").succeeded();
}

/// A relay that hangs up in place of the answer to the first `submitApplication`.
fn lose_first_reply(server: String) -> (String, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, was_cut) =
        (listener.local_addr().unwrap().to_string(), Arc::new(AtomicBool::new(false)));
    let relay = |mut from: TcpStream, mut to: TcpStream, passes: &dyn Fn(&[u8]) -> bool| {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..count])
            && to.write_all(&buffer[..count]).is_ok()
        {}
        let _ = to.shutdown(Shutdown::Both);
    };
    let cut = was_cut.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, is_sent) = (TcpStream::connect(&server).unwrap(), AtomicBool::new(false));
            let copies = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let notice = |bytes: &[u8]| {
                is_sent.fetch_or(
                    String::from_utf8_lossy(bytes).contains("submitApplication"),
                    Ordering::SeqCst,
                );
                true
            };
            thread::scope(|scope| {
                scope.spawn(|| relay(copies.0, copies.1, &notice));
                relay(server, client, &|_| {
                    !is_sent.load(Ordering::SeqCst) || cut.swap(true, Ordering::SeqCst)
                });
            });
        }
    });
    (address, was_cut)
}

fn a_signal_withdraws_a_submit_but_only_ends_a_wait(lab: &Lab) {
    let before = lab.count();
    File::create(lab.context.path("large")).unwrap().set_len(8 << 30).unwrap();
    let line =
        format!("submit {CLUSTER} -c spark.ferro.yarn.shareJars=false --files large job.jar");
    let mut uploading = Running::start(&mut lab.ferro(SPARK_3, &line));
    uploading.shows("uploading").signal(Signal::INT).finish().exited(130).says("withdrawn");
    assert_eq!(lab.count(), before);

    let mut waiting = Running::start(&mut lab.ferro(SPARK_3, &format!("submit {CLUSTER} {JAVA}")));
    waiting
        .shows("state: ACCEPTED")
        .signal(Signal::INT)
        .finish()
        .exited(130)
        .says("ferro wait application_");
    assert_eq!(lab.status("last")["state"], "pending");
}

fn pruning_spares_the_jars_of_a_live_application(lab: &Lab) {
    let entries = || lab.run("cache list").succeeded().stdout.matches("/.ferro/jars-v1/").count();
    lab.run("cache prune").succeeded();
    assert_eq!(entries(), 3, "each was used a moment ago");
    lab.hdfs("-touch -m -t 20200101:000000 /user/alice/.ferro/jars-v1/*/*").succeeded();
    lab.run("cache prune").succeeded();
    assert_eq!(entries(), 3, "an application is waiting");
    lab.run("kill last").succeeded();
    lab.run("cache prune").succeeded();
    assert_eq!(entries(), 0);
}
