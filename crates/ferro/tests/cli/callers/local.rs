//! Spark's own scripts, PySpark, SparkLauncher and Airflow, with the driver on this machine.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use super::{assert_failed, assert_passed, launch, schedule, shimmed};
use crate::context::{Context, SPARK_3, SPARK_4, run};
use crate::kubernetes::eventually;
use crate::standalone::lab::with_job;

/// Stock loses the key after a byte-order mark, so its value shows that ferro started the JVM.
fn marked(version: &str) -> Context {
    let context = Context::on(version);
    let settings = "\u{feff}spark.x.by ferro\nspark.master local[1]\nspark.ui.enabled false";
    context.write("conf/spark-defaults.conf", settings);
    context
}

fn caller(context: &Context, line: &str) -> Command {
    let mut command = shimmed(context.command("env"));
    command.args(shlex::split(line).unwrap());
    command
}

/// The `PYTHONPATH` that stands for `pip install pyspark`.
fn as_after_pip(context: &Context) -> String {
    let home = &context.spark_home;
    let zips = home.join("python/lib").read_dir().unwrap().flatten().map(|zip| zip.path());
    let path = std::iter::once(home.parent().unwrap().to_owned()).chain(zips);
    std::env::join_paths(path).unwrap().into_string().unwrap()
}

fn has_ended(pid: &str) -> Option<()> {
    let state = run(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    (state.is_empty() || state.starts_with('Z')).then_some(())
}

#[test]
fn a_plain_python_program_gets_the_tuned_start_and_leaves_no_jvm() {
    let context = marked(SPARK_4);
    let program = "from pyspark.sql import SparkSession
sc = SparkSession.builder.config('spark.x.own', 'a b').getOrCreate().sparkContext
print(sc.getConf().get('spark.x.by'), sc.getConf().get('spark.x.own'), sc.range(10).sum())
print(sc._jvm.System.getenv('a.dotted-name'))
print(open(f'/proc/{sc._gateway.proc.pid}/cmdline').read())
open('pid', 'w').write(str(sc._gateway.proc.pid))";
    context.write("plain.py", program);
    let mut python = caller(&context, "python3 -B plain.py");
    python.env("PYTHONPATH", as_after_pip(&context)).env("a.dotted-name", "kept");
    run(&mut python).succeeded().prints("ferro a b 45\nkept\n").prints("-XX:Tier4");
    let pid = fs::read_to_string(context.path("pid")).unwrap();
    eventually("the gateway to end", || has_ended(&pid));
}

#[test]
fn sparks_own_shells_start_through_ferro() {
    let typed = |context: &Context, line: &str, input: &str| {
        let input = File::open(context.write("input", input)).unwrap();
        run(caller(context, line).env("PYSPARK_DRIVER_PYTHON_OPTS", "-i").stdin(input)).succeeded()
    };
    let (old, new) = (marked(SPARK_3), marked(SPARK_4));
    typed(&new, "env 'PYSPARK_DRIVER_PYTHON_OPTS=-c \"import pyspark.core\"' pyspark", "");
    let (path, home) = (as_after_pip(&new), new.spark_home.display());
    let pips = format!("env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH={path} {home}/bin/pyspark");
    typed(&new, &pips, "print('by', sc.getConf().get('spark.x.by'))\n").prints("by ferro");
    typed(&old, "spark-shell", "\"by \" + sc.getConf.get(\"spark.x.by\")\n").prints("by ferro");
    // On PATH alone, the script finds its home by its own place.
    typed(&old, "env -u SPARK_HOME spark-sql -e 'set spark.x.by'", "").prints("spark.x.by\tferro");
}

#[test]
fn a_daemon_starts_shows_and_stops() {
    let context = with_job(Context::new());
    let daemon = |words: &str| {
        let mut daemon = caller(&context, &format!("shim/sbin/spark-daemon.sh {words}"));
        run(daemon.env("SPARK_PID_DIR", context.path("pids")).env("SPARK_IDENT_STRING", "a"))
    };
    // The script gives Java five seconds to appear, so the tables of the checks are made first.
    context.run("explain --class demo.Job job.jar").succeeded();
    daemon("submit demo.Job 1 job.jar hold never").succeeded().lacks("failed to launch");
    let written = || fs::read_to_string(context.path("never.pids")).ok();
    let pid = eventually("the daemon", || written().filter(|pid| pid.ends_with('\n')));
    let (status, stop) = (daemon("status demo.Job 1"), daemon("stop demo.Job 1"));
    status.succeeded().prints("demo.Job is running");
    stop.succeeded().prints("stopping demo.Job");
    eventually("the daemon to end", || has_ended(&pid));
    let log = context.path("shim/logs").read_dir().unwrap().flatten().next().unwrap();
    assert!(fs::read_to_string(log.path()).unwrap().contains("-XX:Tier4"));
    assert!(!context.spark_home.join("logs").exists());
}

#[test]
fn a_local_driver_reports_to_a_launcher_itself() {
    let context = with_job(Context::on(SPARK_3));
    launch(context.command("env"), "", "--master local[1] job.jar sum")
        .prints("states=[CONNECTED, RUNNING, FINISHED] id=local-");
}

#[test]
#[ignore = "installs Airflow"]
fn airflow_runs_fails_and_kills_a_local_job() {
    let context = with_job(Context::on(SPARK_3));
    let task = |action: &str, kill: Option<&str>| {
        let hook = json!({"application_args": [action, "never"], "env_vars": {"MY_A": "b"}});
        json!({"connection": {"host": "local[1]"}, "hook": hook, "app": "job.jar", "kill": kill})
    };
    let tasks = [task("sum", None), task("fail", None), task("hold", Some("never.pids"))];
    let [passed, failed, killed] = schedule(context.command("env"), tasks);
    assert_passed(&passed);
    assert_failed(&failed, "IllegalStateException: told to fail");
    // The hook returns only when no process holds its pipe, so the driver is gone.
    assert_failed(&killed, "Error code is: -9");
}
