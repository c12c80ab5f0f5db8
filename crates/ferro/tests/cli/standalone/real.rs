//! Real masters and workers of both releases. A cluster takes seconds to start, so each release's
//! cases share one.

use std::collections::HashSet;

use super::lab::{Lab, driver_id, eventually, with_job};
use crate::callers;
use crate::context::{Context, SPARK_3, SPARK_4, run, spark_home};

const RESULT: &str = "RESULT 333833500";
const REST: &str = "--master @REST -c spark.master.rest.enabled=true";

#[test]
#[ignore = "starts a standalone cluster"]
fn on_spark_4() {
    let lab = Lab::up(SPARK_4, "--workers 2");
    on_any_release(&lab, SPARK_3);
    a_failed_driver_fails_the_submit(&lab);
    a_crash_loop_is_reported_and_can_be_bounded(&lab);
    a_long_log_arrives_whole(&lab);
    crate::python_projects::clusters::a_project_runs_on_standalone(&lab);
    a_client_mode_application_can_be_killed(&lab);
    callers::standalone::airflow_polls_its_drivers(&lab);
    callers::standalone::a_launcher_hears_of_each_state(&lab);
    a_driver_is_followed_to_a_new_worker(&lab);
    crate::faults::campaign(&lab.context, "standalone");
}

#[test]
#[ignore = "starts a standalone cluster"]
fn on_spark_3() {
    let lab = Lab::up(SPARK_3, "");
    on_any_release(&lab, SPARK_4);
    let outcome = lab.run(&format!("@CLUSTER {REST} @WAIT job.jar sum")).exited(1);
    let outcome = outcome.says("cause: Java keeps the package sun.nio.ch closed to the driver");
    outcome.says("IllegalAccessError").says("--add-opens=java.base/sun.nio.ch=ALL-UNNAMED");
}

#[test]
#[ignore = "starts a standalone cluster"]
fn a_local_cluster_runs_a_job() {
    let outcome =
        with_job(Context::new()).run("submit --master local-cluster[1,1,1024] job.jar sum");
    outcome.succeeded().prints(RESULT);
}

fn on_any_release(lab: &Lab, other_release: &str) {
    the_driver_gets_what_stock_gives_it(lab);
    a_job_runs_in_cluster_mode(lab);
    a_job_runs_in_client_mode(lab);
    a_killed_supervised_driver_starts_again(lab);
    status_and_kill_work_on_either_port(lab);
    a_jar_that_the_worker_cannot_see_fails_the_submit(lab);

    let mut mismatched = lab.ferro("@CLUSTER --master @RPC job.jar echo");
    let outcome = run(mismatched.env("SPARK_HOME", spark_home(other_release))).exited(1);
    outcome.says(&format!("version mismatch: the master does not run Spark {other_release}"));
    let outcome = lab.run("@CLUSTER --master @REST job.jar echo").exited(1);
    outcome.says("speaks HTTP").says("spark.master.rest.enabled=true");
}

fn the_driver_gets_what_stock_gives_it(lab: &Lab) {
    let line = r#"@CLUSTER --master @RPC --driver-class-path /a:/b --driver-library-path /c
        --driver-java-options '-Dx.a="b c" -Dx.d=\d' --executor-cores 2 --total-executor-cores 4
        -c 'spark.x=é 😀' -c spark.ferro.standalone.sendEnv=MY_API_KEY job.jar echo '' 'a b'"#;
    let variables = [("MY_PLAIN", "é"), ("MY_PASSWORD", "hunter2"), ("MY_API_KEY", "sent")];
    let mut stock = lab.context.command(lab.context.spark_home.join("bin/spark-submit"));
    stock.args(&shlex::split(&lab.fill(line)).unwrap()[1..]).envs(variables);
    let stock = lab.start("stock", stock);
    let outcome = run(lab.ferro(line).envs(variables)).succeeded();
    let own = driver_id(&outcome);
    outcome.says("not sent to the driver [withheld-variables]\n  MY_PASSWORD\n").lacks("hunter2");
    stock.finish().succeeded();

    let echo = |id: &str| {
        let log = lab.run(&format!("logs -f --master @RPC {id}")).succeeded().stdout;
        let lines =
            log.lines().filter(|line| line.starts_with("ECHO") && !line.contains("submitTime"));
        Vec::from_iter(lines.map(String::from))
    };
    let listed = lab.run("list --json --master @RPC").succeeded().json();
    let ids = listed.as_array().unwrap().iter().flat_map(|app| app["id"].as_str());
    let (ours, mut stocks) = (echo(&own), echo(ids.into_iter().find(|id| *id != own).unwrap()));
    assert!(ours.contains(&"ECHO spark.x=é 😀".to_owned()), "{ours:#?}");
    assert_eq!(stocks.extract_if(.., |line| line.contains("MY_PASSWORD")).count(), 1);
    assert_eq!(ours, stocks);
}

fn a_job_runs_in_cluster_mode(lab: &Lab) {
    lab.context.write("events/.keep", "");
    let events = "-c spark.eventLog.enabled=true -c spark.eventLog.dir=@HERE/events";
    let line = format!("@CLUSTER --master @RPC @WAIT {events} --name squares job.jar sum");
    let outcome = lab.run(&line).succeeded();
    let id = driver_id(&outcome);
    outcome.says(&format!("State of {id} is FINISHED")).says("[local-path]");
    let logs = lab.run("logs --executors squares").succeeded();
    logs.prints(&format!("[driver] {RESULT}")).prints("[executor 0] ");
    let status = lab.run("status --json -c spark.ferro.history.url=logs last").succeeded().json();
    assert_eq!([&status["id"], &status["name"], &status["state"]], [&id, "squares", "succeeded"]);
    let report = lab.run("history --json last").succeeded().json();
    let (app, details) = (report["id"].as_str().unwrap(), &status["details"]);
    assert_eq!(details["history url"], format!("http://logs/history/{app}/"));
    assert!(details["ui url"].as_str().unwrap().ends_with(&format!("/app/?appId={app}")));
    lab.run("why last").succeeded().prints("the application succeeded");
    lab.run(&format!("why --master @RPC {app}")).succeeded().prints("only the driver knows");
    lab.run("list --master @REST").succeeded().prints(&format!("{id}  squares")).prints("app-");
}

fn a_job_runs_in_client_mode(lab: &Lab) {
    lab.run("submit --master @RPC job.jar sum").succeeded().prints(RESULT);
}

fn a_killed_supervised_driver_starts_again(lab: &Lab) {
    let submit = lab.ferro(&format!("@CLUSTER {REST} @WAIT --supervise job.jar hold @HERE/twice"));
    let submit = lab.start("supervised", submit);
    let pid = rustix::process::Pid::from_raw(lab.pids("twice", 1)[0].parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    submit.until("its worker started it again");
    lab.context.write("twice", "");
    submit.finish().succeeded();
    assert_eq!(lab.pids("twice", 2).len(), 2);
}

/// Pitfall: stock's `--status` fails on the RPC port, and prints nothing on the REST port.
fn status_and_kill_work_on_either_port(lab: &Lab) {
    for master in ["@RPC", "@REST"] {
        let too_large = "--driver-cores 9 -c spark.driver.resource.gpu.amount=1 job.jar echo";
        let line =
            format!("@CLUSTER --master {master} -c spark.master.rest.enabled=true {too_large}");
        let outcome = lab.run(&line).succeeded();
        let id = driver_id(&outcome);
        outcome.says("no worker can fit the driver, which needs 9 cores, 1 gpu and 512 MiB");
        lab.run("status last").succeeded().prints("pending").prints("has 8 cores and 8192 MiB");

        let stock = |words: &str| lab.run(&format!("submit --master {master} {words}"));
        stock(&format!("--status {id}")).succeeded().says("\n  \"driverState\" : \"SUBMITTED\",\n");
        stock(&format!("--kill {id}")).succeeded().says("\"success\" : true");
        lab.run("wait last").exited(1).says("was killed");
        stock(&format!("--kill {id}")).exited(1).says("already finished");
        stock("--status driver-1-0").exited(1).says("\"submissionId\" : ").lacks("driverState");
        lab.run(&format!("wait --master {master} driver-1-0")).exited(1).says("does not know");
    }
}

/// Pitfall: the jar is not shipped.
fn a_jar_that_the_worker_cannot_see_fails_the_submit(lab: &Lab) {
    let fails = |master: &str| {
        let outcome = lab.run(&format!("@CLUSTER {master} --class A /only/here/app.jar"));
        outcome.exited(1).says("is ERROR").says("/only/here/app.jar").says("every worker must see");
    };
    // A worker's first fetch may outlast the default wait, and the master picks one at random.
    let mut warm = HashSet::new();
    eventually("each worker's turn", || {
        fails("--master @RPC -c spark.ferro.standalone.startWait=2m");
        warm.insert(lab.run("status --json last").json()["details"]["worker"].to_string());
        (warm.len() == lab.context.path("lab/work").read_dir().unwrap().count()).then_some(())
    });
    fails("--master @RPC");
    fails(REST);
}

fn a_failed_driver_fails_the_submit(lab: &Lab) {
    let outcome =
        lab.run("@CLUSTER --master @RPC @WAIT --executor-memory 9g job.jar fail").exited(1);
    let outcome = outcome.says("cause: the job threw IllegalStateException").says("| at demo.Job");
    outcome.says("IllegalStateException: told to fail").says("no worker can fit an executor");
    lab.run("why last").succeeded().prints("cause: the job threw IllegalStateException");
    lab.run("status last").succeeded().prints("ui url");
}

fn a_crash_loop_is_reported_and_can_be_bounded(lab: &Lab) {
    let bound = "--supervise -c spark.ferro.standalone.maxRestarts=1";
    let outcome = lab.run(&format!("@CLUSTER --master @RPC @WAIT {bound} job.jar fail")).exited(1);
    outcome.says("keeps crashing").says("told to fail").says("so it was stopped");
    lab.run("wait last").exited(1).says("was killed").says("keeps crashing");
}

fn a_long_log_arrives_whole(lab: &Lab) {
    lab.run(&format!("@CLUSTER {REST} job.jar noisy")).succeeded();
    let line = format!("{}\n", "测".repeat(33));
    let log = lab.run("logs -f last").succeeded().stdout;
    assert_eq!((log.matches(&line).count(), log.contains('\u{fffd}')), (50_000, false));
    let tail = lab.run("logs --tail 9000 last").succeeded().stdout;
    assert!(tail.ends_with("last\n") && tail.matches(&line).count() == 8999);
}

fn a_client_mode_application_can_be_killed(lab: &Lab) {
    let job =
        lab.start("stuck", lab.ferro("submit --master @RPC --executor-memory 9g job.jar sum"));
    // A driver that is killed sooner may hand its job to a stopped scheduler, and never end.
    job.until("Adding task set 0.0");
    let newest = &lab.run("list --json --master @RPC").succeeded().json()[0];
    assert_eq!(newest["state"], "pending");
    let id = newest["id"].as_str().unwrap();
    lab.run(&format!("kill --master @RPC {id}")).succeeded();
    lab.run(&format!("wait --master @RPC {id}")).exited(1).says("was killed");
    assert_ne!(job.finish().says(id).code, Some(0));
}

fn a_driver_is_followed_to_a_new_worker(lab: &Lab) {
    let first = lab.run("@CLUSTER --master @RPC --supervise job.jar hold @HERE/moved").succeeded();
    lab.pids("moved", 1);
    let worker = if first.stderr.contains(".11:") { "worker-1" } else { "worker-2" };
    lab.script(&format!("kill {worker}"));
    lab.pids("moved", 2);
    let status = eventually("a new id", || {
        Some(lab.run("status --json last").succeeded().json()).filter(|at| at["state"] == "running")
    });
    assert_ne!(status["id"], driver_id(&first));
    lab.run("kill last").succeeded();
    lab.run("wait last").exited(1).says("goes on as driver-").says("was killed");
}
