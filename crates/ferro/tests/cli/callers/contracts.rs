//! What Livy, Kyuubi and sparklyr expect, as read in their sources. They are not run here.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;

use crate::context::{Context, Outcome, SPARK_3, SPARK_4, run};
use crate::kubernetes::scripted::{Api, Reply};

/// They all run the script by its resolved path, and read both streams as one.
fn script(context: &Context, line: &str) -> Command {
    context.run("shim shim").succeeded();
    let script = context.path("shim/bin/spark-submit").canonicalize().unwrap();
    let mut shell = context.command("sh");
    shell.args(["-c", "exec \"$0\" \"$@\" 2>&1"]).arg(script).args(shlex::split(line).unwrap());
    shell.env("SPARK_HOME", context.path("shim"));
    shell
}

fn submit(context: &Context, line: &str) -> Outcome {
    run(&mut script(context, line))
}

#[test]
fn the_version_is_where_each_looks_for_it() {
    for (version, scala) in [(SPARK_4, "2.13"), (SPARK_3, "2.12")] {
        let context = Context::on(version);
        let text = submit(&context, "--version").succeeded().stdout;
        // Livy's `LivySparkUtils`.
        let after = |text: &str, mark| text.split_once(mark).unwrap().1.to_owned();
        assert_eq!(after(&text, "version ").lines().next(), Some(version));
        let rest = after(&text, "Scala version ");
        let full = rest.lines().next().unwrap().rsplit_once(", Java").unwrap().0;
        assert!(full.strip_prefix(&format!("{scala}.")).unwrap().parse::<u8>().is_ok(), "{text}");
        // sparklyr's `spark_version_from_home`.
        let lines = Vec::from_iter(text.lines().filter_map(|line| line.split_once("   version ")));
        assert_eq!(lines, [("Apache Spark", version)]);
        // Kyuubi reads Scala's version from this name, and sparklyr Spark's.
        assert!(context.path(&format!("shim/jars/spark-core_{scala}-{version}.jar")).is_file());
    }
}

#[test]
fn livy_finds_a_batch_by_its_label() {
    let (context, api) = (Context::new(), Api::sound());
    let line = format!(
        "{} --name batch --conf spark.kubernetes.driver.label.spark-app-tag=livy-batch-0-x \
         --conf spark.kubernetes.submission.waitAppCompletion=false --conf spark.livy.owner=ana \
         --conf spark.jars=local:///a.jar --driver-class-path /b --proxy-user ana \
         spark-internal one",
        api.flags()
    );
    submit(&context, &line).succeeded().lacks("warning");
    let pod = api.only("Pod");
    assert_eq!(pod["metadata"]["labels"]["spark-app-tag"], "livy-batch-0-x");
    let words = pod["spec"]["containers"][0]["args"].to_string();
    assert!(words.contains(r#""--proxy-user","ana""#), "{words}");
    assert!(words.ends_with(r#""spark-internal","one"]"#), "{words}");
}

#[test]
fn kyuubi_gives_all_as_settings_and_finds_a_refusal_in_the_last_lines() {
    let context = Context::new();
    let line = |api: &Api| {
        format!(
            "--class Engine --conf spark.master=k8s://{} --conf spark.submit.deployMode=cluster \
             --conf spark.kubernetes.container.image=i --conf spark.kyuubi.engine.type=SPARK_SQL \
             --conf spark.kubernetes.driver.label.kyuubi-unique-tag=7 \
             --conf spark.kubernetes.driver.pod.name=kyuubi-7-driver \
             --conf spark.kubernetes.executor.podNamePrefix=kyuubi-7 \
             --conf spark.kubernetes.submission.waitAppCompletion=false local:///engine.jar",
            api.url
        )
    };
    let api = Api::sound();
    submit(&context, &line(&api)).succeeded().lacks("warning");
    let metadata = &api.only("Pod")["metadata"];
    assert_eq!(metadata["name"], "kyuubi-7-driver");
    assert_eq!(metadata["labels"]["kyuubi-unique-tag"], "7");

    let refusing = Api::start(|_, request| {
        (request.action() == "POST pods").then_some(Reply::Refuse(422, "Invalid", "no such pod"))
    });
    let text = submit(&context, &line(&refusing)).exited(1).stdout;
    assert!(text.lines().rev().take(10).any(|line| line.contains("no such pod")), "{text}");
}

#[test]
fn sparklyrs_backend_gets_its_port_and_its_id() {
    let context = Context::new().with_app();
    std::fs::copy(context.path("app.jar"), context.path("extension.jar")).unwrap();
    let line = "--class demo.P --jars extension.jar --conf spark.sparklyr.x=1 app.jar 8880 4711";
    submit(&context, line).succeeded().prints("8880").prints("4711").lacks("warning");
}

#[test]
fn a_launcher_that_has_gone_does_not_stop_a_submit() {
    let (context, api) = (Context::new(), Api::sound());
    let line = format!("{} {} local:///a.jar", api.flags(), crate::kubernetes::NO_WAIT);
    let mut script = script(&context, &line);
    script.env("_SPARK_LAUNCHER_PORT", "1").env("_SPARK_LAUNCHER_SECRET", "hunter2");
    run(&mut script).succeeded().prints("cannot report to the SparkLauncher").lacks("hunter2");
    api.only("Pod");
}

#[test]
fn a_launchers_stop_that_comes_in_pieces_kills_once() {
    let (context, api) = (Context::new(), Api::sound());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let launcher = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        // More than ferro takes in one read.
        stream.write_all(&[0; 3000]).unwrap();
        std::io::copy(&mut stream, &mut std::io::sink()).unwrap();
    });
    let line = format!("{} {} local:///a.jar", api.flags(), crate::kubernetes::NO_WAIT);
    let mut script = script(&context, &line);
    script.env("_SPARK_LAUNCHER_PORT", port).env("_SPARK_LAUNCHER_SECRET", "hunter2");
    run(&mut script).succeeded().lacks("SparkLauncher");
    launcher.join().unwrap();
    assert_eq!(api.actions().iter().filter(|it| *it == "DELETE pods").count(), 1);
}
