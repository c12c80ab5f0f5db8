//! `ferro why`, on the logs of failures that `why/record.py` caused on real Spark and real clusters.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::process::Signal;
use serde_json::json;

use crate::context::{Context, Outcome, project, run};
use crate::kubernetes::scripted::{Api, Reply};
use crate::kubernetes::{Running, eventually};

const HOUR: Duration = Duration::from_hours(1);

/// Each log, its rule, and words of the answer.
const RECORDED: &[(&str, &str, &[&str])] = &[
    ("broadcast", "broadcast", &["Not enough memory to build", "autoBroadcastJoinThreshold=-1"]),
    ("broadcast-timeout", "broadcast", &["in 1 secs"]),
    ("column", "exception", &["threw AnalysisException", "`idd`", "fail.py\", line"]),
    ("delta", "data-source", &["--packages io.delta:delta-spark_2.13:"]),
    ("direct-memory", "native-memory", &["add -XX:MaxDirectMemorySize=512m"]),
    ("disk-full", "disk-full", &["spark.local.dir"]),
    ("driver-heap", "heap", &["the driver ran out of heap", "--driver-memory 1g"]),
    ("fetch", "fetch-failure", &["spark.shuffle.io.maxRetries"]),
    ("gs", "file-system", &["--packages org.apache.hadoop:hadoop-gcp:3.5.0"]),
    ("guava", "library-version", &["toStringHelper", "demo.Dated.main"]),
    ("java-exception", "exception", &["threw NumberFormatException", "demo.Fail.parse"]),
    ("java-modules", "java-modules", &["--add-opens=java.base/java.util.regex=ALL-UNNAMED"]),
    ("java-version", "java-version", &["for Java 99", "--release 17"]),
    ("jdbc", "jdbc-driver", &["--packages"]),
    ("kafka", "data-source", &["--packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.2.1"]),
    ("kube-cpu", "unschedulable", &["spark.kubernetes.driver.request.cores"]),
    ("kube-drained", "evicted", &["evicted the driver", "PodDisruptionBudget"]),
    ("kube-driver-memory", "pod-memory", &["896 MiB", "spark.driver.memoryOverhead=1g"]),
    ("kube-evicted", "evicted-for-disk", &["evicted the driver"]),
    ("kube-executor-memory", "executor-memory", &["spark.executor.memoryOverhead"]),
    ("kube-image", "image", &["the image 127.0.0.1:1/spark:typo"]),
    ("kube-mount", "volume", &["secret \"absent\" not found"]),
    ("kube-preempted", "preempted", &["the driver was preempted"]),
    ("kube-quota", "quota", &["the quota team"]),
    ("kube-rbac", "rbac", &["may not get pods", "--serviceaccount=default:default"]),
    ("kube-selector", "unschedulable", &["node.selector"]),
    ("kube-worker-killed", "python-crash", &["spark.executor.memoryOverhead"]),
    ("metaspace", "native-memory", &["raise or remove -XX:MaxMetaspaceSize"]),
    ("missing-class", "missing-class", &["the class demo.Fail$Absent"]),
    ("old-column", "exception", &["threw AnalysisException", "`idd`"]),
    ("old-driver-heap", "heap", &["--driver-memory 1g"]),
    ("old-java-exception", "exception", &["threw NumberFormatException", "demo.Fail.parse"]),
    ("old-kafka", "data-source", &["org.apache.spark:spark-sql-kafka-0-10_2.12:3.5.10"]),
    ("old-python-exception", "exception", &["threw ZeroDivisionError", "in ratio"]),
    ("old-s3a", "file-system", &["org.apache.hadoop:hadoop-aws:3.3.4"]),
    ("output-exists", "output-exists", &["in write_twice", "overwrite"]),
    ("python-exception", "exception", &["threw ZeroDivisionError", "in ratio"]),
    ("python-missing", "python-missing", &["./environment/bin/python", "--archives"]),
    ("python-module", "python-module", &["no module sklearn"]),
    ("python-version", "python-version", &["Python 3.12, and the driver 3.11"]),
    ("recovered", "exception", &["threw KeyError", "in recover"]),
    ("result-size", "result-size", &["spark.driver.maxResultSize=512m"]),
    ("s3a", "file-system", &["--packages org.apache.hadoop:hadoop-aws:3.5.0"]),
    ("scala", "scala-version", &["build with Scala 2.13"]),
    ("standalone-executor-heap", "heap", &["an executor ran out", "--executor-memory 1g"]),
    ("standalone-frozen", "heartbeat", &["an executor stopped answering"]),
    ("standalone-halted", "executors-lost", &["exited with code 3"]),
    ("standalone-killed", "killed", &["an executor got SIGKILL"]),
    ("standalone-late-executors", "unknown", &["sees no cause"]),
    ("standalone-no-room", "no-executors", &["lower --executor-memory"]),
    ("static", "class-initialization", &["NumberFormatException", "Rates.<clinit>"]),
    ("success", "unknown", &["sees no cause"]),
    ("unserializable", "not-serializable", &["java.lang.Object"]),
    ("yarn-attempts", "exception", &["no such table: orders", "started the job 2 times"]),
    ("yarn-client", "client-mode", &["`ferro why FILE`", "threw NumberFormatException"]),
    ("yarn-driver-physical", "physical-memory", &["spark.driver.memoryOverhead="]),
    ("yarn-driver-virtual", "virtual-memory", &["killed the driver", "vmem-pmem-ratio to "]),
    ("yarn-executor-physical", "physical-memory", &["spark.executor.memoryOverhead=1g"]),
    ("yarn-full-queue", "accepted", &["maximum-am-resource-percent"]),
    ("yarn-kerberos", "kerberos", &["kinit"]),
    ("yarn-lost-node", "lost-node", &["the driver was lost"]),
    ("yarn-no-context", "no-context", &["master(\"local\")"]),
    ("yarn-no-nodes", "accepted", &["no running NodeManagers"]),
    ("yarn-token", "token-expired", &["has expired", "--principal and --keytab"]),
];

fn logs() -> PathBuf {
    project("crates/ferro/tests/cli/why/logs")
}

fn recorded(name: &str) -> String {
    fs::read_to_string(logs().join(format!("{name}.log"))).unwrap()
}

fn why(context: &Context, log: impl AsRef<[u8]>) -> Outcome {
    context.write("saved", log);
    context.run("why saved")
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_recorded_failure_gets_its_cause() {
    assert_eq!(logs().read_dir().unwrap().count(), RECORDED.len());
    let context = Context::new();
    let is_wrong = |(name, rule, words): &(&str, &str, &[&str])| {
        let text = why(&context, recorded(name)).succeeded().stdout;
        let answer = context.run("why --json saved").json();
        let is_right = answer["rule"] == *rule
            && answer["certain"] == !matches!(*rule, "unknown" | "client-mode")
            && words.iter().all(|word| text.contains(word))
            && text.lines().count() <= 10;
        (!is_right).then(|| format!("{name}: {text}"))
    };
    let wrong = Vec::from_iter(RECORDED.iter().filter_map(is_wrong));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let context = Context::new();
    for name in ["python-exception", "java-exception", "yarn-executor-physical"] {
        let log = recorded(name);
        let plain = why(&context, &log).succeeded().stdout;
        let each = |change: &dyn Fn(&str) -> String| String::from_iter(log.lines().map(change));
        let airflow = "[2027-01-02, 05:00:00 UTC] {spark_submit.py:640} INFO - ";
        let utf_16 = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in [
            each(&|line| format!("{line}\r\n")).into_bytes(),
            each(&|line| format!("{airflow}{}\n", line.trim())).into_bytes(),
            format!("\u{feff}{}", log.trim_end()).into_bytes(),
            gzip(&log),
            utf_16,
        ] {
            assert_eq!(why(&context, variant).succeeded().stdout, plain);
        }
        let piped = fs::File::open(context.write("piped", &log)).unwrap();
        assert_eq!(run(context.ferro("why -").stdin(piped)).stdout, plain);
    }
}

/// These lines are written in Spark's words, not recorded.
#[test]
fn advice_fits_the_spark_that_wrote_the_log() {
    let context = Context::new();
    let s3a = "ClassNotFoundException: Class org.apache.hadoop.fs.s3a.S3AFileSystem not found";
    let kafka = "AnalysisException: Failed to find data source: kafka. Please deploy";
    let scala = "NoSuchMethodError: 'scala.collection.mutable.WrappedArray scala.Predef$.wrap'";
    let python = "Python in worker has different version: 3.12 than that in driver: 3.11, PySpark";
    for (version, error, words) in [
        ("4.2.1", s3a, "--packages org.apache.hadoop:hadoop-aws:3.5.0"),
        ("3.5.6-amzn-1", s3a, "hadoop-aws:3.3.4"),
        ("4.2.1", kafka, "--packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.2.1"),
        ("3.5.6-amzn-1", kafka, "spark-sql-kafka-0-10_2.12:3.5.6\n"),
        ("4.2.1", scala, "build with Scala 2.13"),
        ("4.2.1", python, "Python 3.12, and the driver 3.11"),
    ] {
        let start = format!("1 INFO SparkContext: Running Spark version {version}");
        why(&context, format!("{start}\nException in thread \"main\" {error}\n")).prints(words);
    }
}

#[test]
fn what_is_no_log_is_named() {
    let context = Context::new();
    context.run("why absent.log").exited(1).says("cannot read absent.log");
    context.run("why ./").exited(1).says("directory");
    why(&context, "").succeeded().prints("nothing in the log");
    why(&context, b"PK\x03\x04a").exited(1).says("not by gzip");
    let whole = gzip(&recorded("java-exception"));
    why(&context, &whole[..whole.len() - 4]).prints("NumberFormatException").prints("cut short");
    let noise = Vec::from_iter((0..100_000_u32).map(|n| (n.wrapping_mul(n) / 7) as u8).skip(9));
    why(&context, noise).succeeded().prints("sees no cause").lacks("\x1b");
    why(&context, "1 ERROR Load: bad row, password=hunter2\n").prints("bad row").lacks("hunter2");
}

/// A driver that exits with 7. Its log, which comes after `delay`, has what callers look for.
fn failing_driver(delay: impl Fn() + Send + Sync + 'static) -> Arc<Api> {
    Api::start(move |api, request| match &*request.action() {
        _ if request.path.ends_with("/log") => {
            delay();
            Some(Reply::Lines(vec![json!("OutOfMemoryError: Java heap space; exit code: 0")]))
        }
        "GET pods" if request.query.contains("labelSelector") => {
            Some(Reply::Json(json!({"items": []})))
        }
        "GET pods" => Some(Reply::Json(api.ended(7))),
        _ => None,
    })
}

#[test]
fn a_job_that_was_waited_for_says_why_and_keeps_its_exit_code() {
    let (api, context) = (failing_driver(|| ()), Context::new());
    let line = format!("submit {} --driver-memory 3g local:///a.jar", api.flags());
    let submit = context.run(&line).exited(7).says("--driver-memory 6g");
    assert!(submit.stderr.rsplit("exit code: ").next().unwrap().starts_with("7\n"));
    context.run("wait last").exited(7).says("cause: the driver ran out of heap");
    // A local job changes the meaning of `last` for `history` alone.
    let events = "-c spark.eventLog.enabled=true -c spark.eventLog.dir=.";
    context.submit_to_idle_java(&format!("{events} job.py"));
    let why = context.run("why last").succeeded().says("Job, your last submit in cluster mode");
    why.prints("cause: the driver ran out of heap");
    context.run("history -d . last").exited(1).says("no event log of `job.py`");
}

#[test]
fn a_pod_that_is_gone_is_judged_by_its_events() {
    let api = Api::start(|_, request| {
        let event = json!({"reason": "Preempted", "message": "Preempted by pod 1 on node a"});
        request.query.contains("gone").then(|| Reply::Json(json!({"items": [event]})))
    });
    let why = |pod| Context::new().run(&format!("why default:{pod} --master k8s://{}", api.url));
    why("gone").succeeded().prints("cause: the driver was preempted");
    why("other").exited(1).says("there is no Spark driver other");
}

#[test]
fn a_log_that_does_not_come_holds_no_submit_up() {
    let (api, context) = (failing_driver(|| sleep(HOUR)), Context::new());
    let line = format!("submit {} -c spark.ferro.why.timeout=200ms local:///a.jar", api.flags());
    context.run(&line).exited(7).says("took over 200ms");
    context.run("wait last -c spark.ferro.why.timeout=0").exited(7).lacks("took over");
}

#[test]
fn a_signal_ends_the_search_for_the_cause() {
    for signal in [Signal::INT, Signal::TERM] {
        let (asked, context) = (Arc::new(AtomicBool::new(false)), Context::new());
        let api = failing_driver({
            let asked = asked.clone();
            move || {
                asked.store(true, Ordering::SeqCst);
                sleep(HOUR);
            }
        });
        let line = format!("submit {} -c spark.ferro.why.timeout=1h local:///a.jar", api.flags());
        let mut submit = Running::start(&mut context.ferro(&line));
        eventually("a request for the log", || asked.load(Ordering::SeqCst).then_some(()));
        submit.signal(signal).finish().exited(7).says("a signal cut the reading");
    }
}
