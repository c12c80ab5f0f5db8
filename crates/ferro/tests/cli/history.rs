//! `ferro history` on logs that real Spark wrote, beside Spark's own History Server.

use std::fs;
use std::path::PathBuf;

use fetch::store::{Access, Stores};
use fetch::{Http, Link};
use serde_json::Value;

use crate::context::{Context, SPARK_3, project, run, spark_home};
use crate::kubernetes::{Running, eventually};
use crate::packages::stores::servers::{PASSWORD, Server, USER};

const ON_SPARK_4: &str = "plain-troubled lz4 lzf snappy zstd-rolled plain-rolled zstd-unfinished";
const ON_SPARK_3: &str = "zstd-troubled lz4-rolled-unfinished";

#[test]
fn real_logs() {
    let context = Context::new();
    context.compile("logs.jar", "demo.Logs", include_str!("history/Logs.java"));
    let folder = context.path("event logs");
    fs::create_dir(&folder).unwrap();
    let defaults = format!(
        "spark.eventLog.enabled true\nspark.eventLog.dir {}\n\
         spark.history.fs.cleaner.enabled true\nspark.history.fs.cleaner.maxNum 1\n",
        folder.display()
    );
    context.write("conf/spark-defaults.conf", defaults);
    let submit = |names: &str| context.ferro(&format!("submit logs.jar {names}"));
    run(&mut submit(ON_SPARK_4)).succeeded();
    run(submit(ON_SPARK_3).env("SPARK_HOME", spark_home(SPARK_3))).succeeded();

    let listed = context.run("history --json").succeeded().json();
    let listed = listed.as_array().unwrap();
    let names = Vec::from_iter(listed.iter().rev().map(|app| app["name"].as_str().unwrap()));
    assert_eq!(names.join(" "), format!("{ON_SPARK_4} {ON_SPARK_3}"));
    let log = |name| {
        let app = listed.iter().find(|app| app["name"] == name).unwrap();
        PathBuf::from(app["log"].as_str().unwrap())
    };
    assert!(
        fs::read_dir(log("plain-rolled"))
            .unwrap()
            .flatten()
            .any(|it| { it.file_name().to_string_lossy().starts_with("events_2_") })
    );

    the_figures_are_the_history_servers(&context, listed);
    the_report_tells_what_went_wrong(&context);
    for name in ["plain-troubled", "lz4", "lzf", "snappy", "zstd-troubled"] {
        let bytes = fs::read(log(name)).unwrap();
        let lost = if name.ends_with("troubled") { bytes.len() / 10 } else { 30 };
        // A log that stops between two lines, or two frames of zstd, is whole as far as it goes.
        let is_between = |at: &usize| {
            bytes[at - 1..=*at].contains(&b'\n') || bytes[*at..].starts_with(b"\x28\xb5\x2f\xfd")
        };
        let end = (1..=bytes.len() - lost).rfind(|at| !is_between(at)).unwrap();
        a_cut_off_log_gives_what_is_there(&context, &bytes[..end]);
    }
    let mut damaged = fs::read(log("lz4")).unwrap();
    damaged[1000] ^= 1;
    context.write("damaged", damaged);
    context.run("history damaged").exited(1).says("damaged: a block of lz4 data is damaged");
    a_submit_leads_to_its_own_log(&context);
}

fn the_figures_are_the_history_servers(context: &Context, listed: &[Value]) {
    let port = run(context.command(project("lab/ports")).arg("1")).succeeded().stdout;
    let port = port.trim();
    let mut serve = context.ferro(&format!("history --serve --port {port}"));
    let mut server = Running::start(serve.env("SPARK_HISTORY_OPTS", "-XX:TieredStopAtLevel=1"));
    server.shows(&format!("at http://127.0.0.1:{port}/")).shows("Bound HistoryServer to 127.0.0.1");
    let ask = |path: &str| -> Value {
        let link = Link::parse(&format!("http://127.0.0.1:{port}/api/v1/applications{path}"));
        serde_json::from_slice(&Http::new().read(&link.unwrap(), 64 << 20).unwrap()).unwrap()
    };
    let has_all = || (ask("").as_array()?.len() == listed.len()).then_some(());
    eventually("the server to list every log", has_all);

    for app in listed {
        let id = app["id"].as_str().unwrap();
        let ours = context.run(&format!("history --json {id}")).succeeded().json();
        let attempt = &ask(&format!("/{id}"))["attempts"][0];
        let keys = [
            "sparkUser",
            "appSparkVersion",
            "completed",
            "startTimeEpoch",
            "endTimeEpoch",
            "duration",
        ];
        for key in &keys[..if app["completed"] == true { 6 } else { 4 }] {
            assert_eq!((&app[key], &ours[key]), (&attempt[key], &attempt[key]), "{key} of {app}");
        }
        for (list, path, keys) in [
            ("jobs", "jobs", &["jobId"][..]),
            ("stages", "stages", &["stageId", "attemptId"]),
            ("executors", "allexecutors", &["id"]),
        ] {
            let theirs = ask(&format!("/{id}/{path}"));
            let (ours, theirs) = (ours[list].as_array().unwrap(), theirs.as_array().unwrap());
            assert_eq!(ours.len(), theirs.len(), "{list} of {app}");
            for our in ours {
                let is_same = |their: &&Value| keys.iter().all(|key| our[key] == their[key]);
                let mut their = theirs.iter().find(is_same).unwrap().clone();
                // The server takes an unfinished driver to be running still.
                if our["id"] == "driver" && app["completed"] == false {
                    their["totalDuration"] = our["totalDuration"].clone();
                }
                assert_agrees(our, &their);
            }
        }
        let stages = ours["stages"].as_array().unwrap();
        // The server ranks the durations of failed tasks too.
        let is_clean = |at: &&Value| at["status"] == "COMPLETE" && at["numFailedTasks"] == 0;
        for stage in stages.iter().filter(is_clean) {
            let path = format!("/{id}/stages/{}/{}", stage["stageId"], stage["attemptId"]);
            let theirs = &ask(&format!("{path}/taskSummary?quantiles=0.5,1.0"))["duration"];
            let ours = [&stage["taskDuration"]["median"], &stage["taskDuration"]["max"]];
            assert_eq!(
                ours.map(Value::as_f64),
                [theirs[0].as_f64(), theirs[1].as_f64()],
                "{stage}"
            );
        }
    }
}

/// Every field of ours but the few that the server lacks.
#[track_caller]
fn assert_agrees(ours: &Value, theirs: &Value) {
    for (key, our) in ours.as_object().unwrap() {
        let mut their = theirs[key].clone();
        match key.as_str() {
            "taskDuration" | "taskReadBytes" | "taskTime" | "host" => continue,
            "failureReason" if ours["jobId"].is_number() => continue,
            "failureReason" if their.is_string() => {
                their = spark::Redactor::urls(their.as_str().unwrap()).into();
            }
            "stageIds" => their
                .as_array_mut()
                .unwrap()
                .sort_by_key(|id| our.as_array().unwrap().iter().position(|it| it == id)),
            "peakMemoryMetrics" if their.is_null() => {
                assert!(our.as_object().unwrap().values().all(|peak| peak == 0), "{ours}");
                continue;
            }
            "peakMemoryMetrics" => {
                assert_agrees(our, &their);
                continue;
            }
            _ => {}
        }
        if let Some(date) = key.strip_suffix("Epoch").and_then(|key| theirs[key].as_str()) {
            let date: jiff::Timestamp = date.replace("GMT", "Z").parse().unwrap();
            their = date.as_millisecond().into();
        }
        assert_eq!(*our, their, "{key}\nours: {ours}\ntheirs: {theirs}");
    }
}

fn the_report_tells_what_went_wrong(context: &Context) {
    context
        .run("history plain-troubled")
        .succeeded()
        .prints("5 jobs (1 failed)")
        .prints("job 4 failed: Job aborted")
        .prints("× java.lang.IllegalStateException, first in stage 7: no row at jdbc://***@db")
        .prints("× FetchFailed")
        .prints("\n6.1 ")
        .prints("PEAK HEAP")
        .lacks("hunter2")
        .lacks("\x1b");
    let troubled = context.run("history --json plain-troubled").lacks("hunter2").json();
    assert!(troubled["totals"]["diskBytesSpilled"].as_u64().unwrap() > 0);
    assert!(troubled["memory"][0]["peakHeap"].as_u64().unwrap() > 0);
    assert_eq!(context.run("history --json lz4").json()["advice"], serde_json::json!([]));
    context.run("history last").succeeded().prints("lz4-rolled-unfinished").lacks("warning");
    context.run("history").succeeded().prints("  unfinished\n").prints("  ended\n");
}

/// Only the record of the submits now says where the logs are.
fn a_submit_leads_to_its_own_log(context: &Context) {
    context.write("conf/spark-defaults.conf", "spark.history.fs.logDirectory file:/nowhere");
    let others = bare_log("local-9", 1, 0).replace(":1000,", &format!(":{},", i64::MAX));
    context.write("event logs/local-9", others);
    for (word, folder) in [("last", "/".into()), ("logs.jar", context.path(""))] {
        let mut history = context.ferro(&format!("history {word}"));
        run(history.current_dir(folder)).succeeded().prints("lz4-rolled-unfinished");
    }
    // This job never starts Spark, so the earlier logs are not its own.
    let events = "-c spark.eventLog.enabled=true -c 'spark.eventLog.dir=event logs'";
    context.write("idle.py", "");
    context.run(&format!("submit {events} idle.py")).succeeded();
    context.run("history last").exited(1).says("event logs holds no log of it");
}

fn a_cut_off_log_gives_what_is_there(context: &Context, log: &[u8]) {
    context.write("cut", log);
    let report = context.run("history --json cut").succeeded().says("is cut off").json();
    assert_eq!(report["completed"], false);
    let job = &report["jobs"][0];
    assert_eq!(job["status"], "SUCCEEDED", "{job}");
}

/// The two ends of a log, with `padding` bytes between them.
fn bare_log(id: &str, attempt: u32, padding: usize) -> String {
    let padding = "x".repeat(padding);
    format!(
        r#"{{"Event":"SparkListenerApplicationStart","App Name":"etl","App ID":"{id}","App Attempt ID":"{attempt}","Timestamp":{attempt}000,"User":"ann"}}
{{"Event":"org.example.Custom","padding":"{padding}"}}
{{"Event":"SparkListenerApplicationEnd","Timestamp":9000,"ExitCode":{}}}
"#,
        2 - attempt
    )
}

#[test]
fn a_word_finds_its_log() {
    let context = Context::new();
    context.write("logs/application_1_0007_1", bare_log("application_1_0007", 1, 0));
    context.write("logs/application_1_0007_2", bare_log("application_1_0007", 2, 3 << 20));
    context.write("logs/notes.txt", "these are our logs\n");
    context.write("etl/main.py", "");
    let attempt = |word| {
        context.run(&format!("history --json -d logs {word}")).succeeded().json()["attemptId"]
            .take()
    };
    for word in ["application_1_0007", "etl", "last", "' etl '"] {
        assert_eq!(attempt(word), "2", "{word}");
    }
    assert_eq!(attempt("application_1_0007_1"), "1");
    context.run("history -d logs other").exited(1).says("no event log of `other`");

    let options =
        format!("-Xss1m -Dspark.history.fs.logDirectory={}", context.path("logs").display());
    run(context.ferro("history").env("SPARK_HISTORY_OPTS", options))
        .succeeded()
        .prints("application_1_0007_2  etl   ann   1970-01-01T00:00:02Z  7.0 s  ended")
        .prints("failed (1)")
        .says("notes.txt: it is not a Spark event log");
}

/// A job's code often gives its application another name than the submit's.
#[test]
fn submits_from_one_folder_at_once_find_their_own_logs() {
    let context = Context::new();
    let jobs = [("first.py", "local-1"), ("second.py", "local-2")];
    let tags = jobs.map(|(job, _)| {
        context.write("conf/spark-env.sh", "SPARK_PRINT_LAUNCH_COMMAND=1");
        let events = "-c spark.eventLog.enabled=true -c spark.eventLog.dir=logs";
        let said = context.submit_to_idle_java(&format!("{events} {job}")).stderr;
        said.split_once("-Dferro.submit=").unwrap().1.split(' ').next().unwrap().to_owned()
    });
    context.write("logs/local-0", bare_log("local-0", 1, 0).replace("etl", "first.py"));
    context.run("history -d logs first.py").exited(1).says("no event log of `first.py`");
    // The first job starts Spark last.
    for ((_, id), tag) in jobs.into_iter().zip(tags).rev() {
        let environment = format!(
            r#"{{"Event":"SparkListenerEnvironmentUpdate","Spark Properties":{{}},"System Properties":{{"ferro.submit":"{tag}"}}}}"#
        );
        context.write(&format!("logs/{id}"), format!("{environment}\n{}", bare_log(id, 1, 0)));
    }
    for (word, id) in jobs.into_iter().chain([("last", "local-2")]) {
        assert_eq!(context.run(&format!("history --json {word}")).succeeded().json()["id"], id);
    }
}

#[test]
fn what_is_no_log_is_refused_with_its_cause() {
    let context = Context::new();
    let refuses = |line: &str, text: &str| drop(context.run(line).exited(1).says(text));
    refuses("history -c spark.eventLog.dir=nowhere", "spark.eventLog.dir = nowhere");
    refuses("history ./missing", "missing: No such file");
    refuses("history wasbs://a/b", "cannot read event logs from `wasbs:`");
    context.write("logs.zip", b"PK\x03\x04rest");
    refuses("history logs.zip", "unzip it first");
    context.write("app.inprogress", "");
    refuses("history app.inprogress", "has not flushed");
    context.write("eventlog_v2_a/events_2_a", "");
    refuses("history eventlog_v2_a", "its part 1 is missing");
}

#[test]
#[ignore = "installs an S3 server"]
fn logs_in_an_object_store() {
    let context = Context::new();
    let server = Server::start("s3", &context.path(""));
    let settings = [
        ("fs.s3a.endpoint", format!("http://{}", server.address)),
        ("fs.s3a.access.key", USER.to_owned()),
        ("fs.s3a.secret.key", PASSWORD.to_owned()),
    ];
    let defaults = settings.iter().map(|(key, value)| format!("spark.hadoop.{key} {value}\n"));
    let defaults = String::from_iter(defaults) + "spark.eventLog.dir s3a://jobs/logs/\n";
    context.write("conf/spark-defaults.conf", defaults);
    let settings = settings.map(|(key, value)| (key.to_owned(), value)).into();
    let stores = Stores::new(Access { settings, ..Access::default() }).unwrap();
    let rolled = bare_log("b", 2, 0);
    let (first, second) = rolled.split_once('\n').unwrap();
    for (name, text) in [
        ("a_1", &*bare_log("a", 1, 3 << 20)),
        ("eventlog_v2_b_2/events_1_b_2", first),
        ("eventlog_v2_b_2/events_2_b_2", second),
    ] {
        let uri = format!("s3a://jobs/logs/{name}");
        stores.upload(&context.write("upload", text), &uri, |_, _| ()).unwrap();
    }
    context.run("history").succeeded().prints("8.0 s  failed (1)").prints("7.0 s  ended");
    for subject in ["b", "s3a://jobs/logs/eventlog_v2_b_2/"] {
        context.run(&format!("history {subject}")).succeeded().prints("ended after 7.0 s");
    }
    context.run("history s3a://jobs/logs/a_1").succeeded().prints("failed (1) after 8.0 s");
    context.run("history s3a://jobs/none").exited(1).says("404").lacks(PASSWORD);
}
