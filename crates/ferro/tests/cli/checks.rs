//! The checks before a submit. They go through `ferro explain`, which starts no JVM.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use fetch::{Http, Link};
use jvm::class::Body;
use jvm::jar::{self, Jar};
use serde_json::Value;

use crate::context::{Context, SPARK_3, SPARK_4, project, run};

const STANDALONE: &str = "--master spark://127.0.0.1:1";

const SOURCE: &str = "package demo;
    class Job { public static void main(String[] words) { org.apache.spark.SparkContext.getOrCreate(); } }
    class Heir extends Job {}
    class Library {}
    class Instance { public void main(String[] words) {} }
    class Thin { public static void main(String[] words) { new acme.lib.Tool(); } }
    class Old { public static void main(String[] words) { scala.Predef.wrapRefArray(words).length(); } }";

type Entries = Vec<(String, Vec<u8>)>;

/// The classes of `SOURCE`, built against Spark 3.5 and so against Scala 2.12, and `acme.lib.Tool`.
static CLASSES: LazyLock<Entries> = LazyLock::new(|| {
    let context = Context::on(SPARK_3);
    context.write("All.java", SOURCE);
    context.write("Tool.java", "package acme.lib; public class Tool {}");
    let mut javac = context.command("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "--release", "11", "-d", ".", "-cp"]);
    run(javac.arg(context.spark_home.join("jars/*")).args(["All.java", "Tool.java"])).succeeded();
    let in_demo =
        ["Job", "Heir", "Library", "Instance", "Thin", "Old"].map(|at| format!("demo.{at}"));
    let names = in_demo.iter().map(String::as_str).chain(["acme.lib.Tool"]).map(jar::class_entry);
    names.map(|name| (name.clone(), fs::read(context.path(&name)).unwrap())).collect()
});

fn classes(start: &str) -> Entries {
    CLASSES.iter().filter(|(name, _)| name.starts_with(start)).cloned().collect()
}

fn entry(name: &str, content: &str) -> (String, Vec<u8>) {
    (name.to_owned(), content.into())
}

fn write_jar(context: &Context, name: &str, entries: &[(String, Vec<u8>)]) {
    context.write(name, jar::pack(entries).unwrap());
}

/// A context with `job.py` and `app.jar`.
fn context(version: &str) -> Context {
    let context = Context::on(version);
    context.write("job.py", "");
    write_jar(&context, "app.jar", &classes("demo/"));
    context
}

/// Each finding as `error` or `warning`, its check's name, and all its text.
fn findings_of(explain: &mut Command) -> Vec<String> {
    let outcome = run(explain);
    assert!(outcome.stdout.starts_with('{'), "{explain:?}: {}", outcome.stderr);
    let describe = |at: &Value| {
        let label = if at["stops"] == true { "error" } else { "warning" };
        format!(
            "{label} {} {} {} {}",
            at["check"].as_str().unwrap(),
            at["message"],
            at["evidence"],
            at["hint"]
        )
    };
    outcome.json()["findings"].as_array().unwrap().iter().map(describe).collect()
}

fn findings(context: &Context, words: &str) -> Vec<String> {
    findings_of(&mut context.ferro(&format!("explain --json {words}")))
}

/// Asserts that one finding starts with `kind` and holds each of `texts`.
#[track_caller]
fn assert_has(found: &[String], kind: &str, texts: &[&str]) {
    let fits = |at: &String| at.starts_with(kind) && texts.iter().all(|text| at.contains(text));
    assert!(found.iter().any(fits), "no {kind} with {texts:?} in {found:#?}");
}

#[track_caller]
fn assert_finds(context: &Context, words: &str, kind: &str, texts: &[&str]) {
    assert_has(&findings(context, words), kind, texts);
}

#[track_caller]
fn assert_clean(context: &Context, words: &str) {
    assert_eq!(findings(context, words), [""; 0], "{words}");
}

#[test]
fn faults_in_a_properties_file_come_with_their_line() {
    for version in [SPARK_4, SPARK_3] {
        let context = context(version);
        let lines = [
            ("spark.default.parallelism *", "bad-value", "whole number"),
            ("spark.x.a 2g # note", "stray-text", "comment"),
            ("spark.x.b \"a b\"", "stray-text", "quotes"),
            (r"spark.x.c C:\tmp\new", "stray-text", "backslash"),
            ("spark.executor.memroy=4g", "unknown-key", "mean spark.executor.memory?"),
            ("spark.sql.adaptive.enabled yes", "bad-value", "try true"),
            ("spark.sql.ansi.enabled 1", "bad-value", "try true"),
            ("spark.network.timeout 10 minutes", "bad-value", "try 600s"),
            ("spark.driver.maxResultSize 1.5g", "bad-value", "try 1536m"),
            ("spark.executor.memoryOverhead 4", "bad-value", "4g?"),
            ("spark.dynamicAllocation.initialExecutors two", "bad-value", "whole number"),
            ("spark.kerberos.renewal.credentials x", "bad-value", "keytab, ccache"),
            ("spark.shuffle.partitions 8", "unknown-key", "spark.sql.shuffle.partitions?"),
            ("spark.executorenv.A 1", "unknown-key", "spark.executorEnv.A?"),
            ("spark.ferro.tunning off", "unknown-key", "spark.ferro.tuning?"),
            ("fs.s3a.endpoint x", "unknown-key", "spark.hadoop.fs.s3a.endpoint"),
            ("--conf spark.x.d=1", "unknown-key", "KEY VALUE"),
            ("spark.x.e\u{a0}1", "stray-text", "U+00A0"),
            (
                "spark.yarn.executor.memoryOverhead 1g",
                "retired-key",
                "spark.executor.memoryOverhead",
            ),
            ("spark.shuffle.file.buffer.kb 64", "retired-key", "use spark.shuffle.file.buffer"),
            ("spark.sql.execution.arrow.enabled true", "retired-key", "arrow.pyspark.enabled"),
            (
                "spark.sql.fromJsonForceNullableSchema false",
                "retired-key",
                "removed in Spark 3.0.0",
            ),
        ];
        context.write("p.conf", format!("\u{feff}{}", lines.map(|(line, ..)| line).join("\r\n")));
        // A line's number ends its evidence, with or without a bracket.
        let found = findings(&context, "--properties-file p.conf job.py");
        let found: Vec<_> = found.iter().map(|at| at.replace("\"]", ")")).collect();
        for (number, (_, check, text)) in (1..).zip(lines) {
            assert_has(&found, &format!("warning {check}"), &[&format!("p.conf:{number})"), text]);
        }
        assert_eq!(found.len(), lines.len(), "{found:#?}");
    }
}

#[test]
fn sound_settings_and_the_keys_of_libraries_draw_nothing() {
    for version in [SPARK_4, SPARK_3] {
        let context = context(version);
        context.write("conf/spark-defaults.conf", include_str!("checks.conf"));
        assert_clean(&context, &format!("{STANDALONE} job.py"));
    }
}

#[test]
fn the_table_of_settings_survives_a_damaged_or_unwritable_cache() {
    let context = context(SPARK_4);
    let words = "-c spark.ui.enabeld=false job.py";
    let first = findings(&context, words);
    assert_has(&first, "warning unknown-key", &["spark.ui.enabled?"]);
    let entries =
        fs::read_dir(context.path("cache/facts-v2")).unwrap().map(|at| at.unwrap().path());
    let table = entries.map(|at| at.join("table.json")).find(|at| at.exists()).unwrap();
    assert_eq!(findings(&context, words), first);
    fs::write(table, "{").unwrap();
    assert_eq!(findings(&context, words), first);
    let mut explain = context.ferro(&format!("explain --json {words}"));
    assert_eq!(findings_of(explain.env("FERRO_CACHE_DIR", "/dev/null/cache")), first);
    assert_clean(&context, &format!("-c spark.ferro.checks.skip=unknown-key {words}"));
}

#[test]
fn a_slip_in_one_of_ferros_keys_is_not_laid_at_sparks_door() {
    let found = findings(&context(SPARK_4), "-c spark.ferro.tunning=off job.py");
    assert_has(&found, "warning unknown-key", &["ferro has no setting", "spark.ferro.tuning?"]);
}

#[test]
fn settings_that_contradict_each_other_are_named() {
    let context = context(SPARK_4);
    let dynamic = "-c spark.dynamicAllocation.enabled=true -c spark.dynamicAllocation";
    let both = "-c spark.decommission.enabled=true -c spark.storage.decommission.enabled=true";
    let kubernetes = "--master k8s://http://127.0.0.1:1";
    for (words, check, text) in [
        (format!("{dynamic}.minExecutors=5 {dynamic}.maxExecutors=2"), "executor-bounds", "to 5"),
        (
            "--executor-cores 4 --total-executor-cores 2".into(),
            "executor-bounds",
            "spark.cores.max",
        ),
        (format!("{dynamic}.shuffleTracking.enabled=false"), "dynamic-allocation", "shuffle data"),
        (
            "-c spark.decommission.enabled=true".into(),
            "decommissioning",
            "add --conf spark.storage",
        ),
        (format!("{both} {kubernetes}"), "decommissioning", "terminationGracePeriodSeconds=120s"),
        ("--num-executors 3".into(), "ignored-option", "--total-executor-cores"),
        ("--master local --executor-memory 8g".into(), "ignored-option", "--driver-memory"),
    ] {
        assert_finds(
            &context,
            &format!("{STANDALONE} {words} job.py"),
            &format!("warning {check}"),
            &[text],
        );
    }
    for words in [
        format!("{dynamic}.maxExecutors=2"),
        format!("{dynamic}.shuffleTracking.enabled=false -c spark.shuffle.service.enabled=true"),
        format!("{dynamic}.shuffleTracking.enabled=false {both}"),
        format!(
            "{both} {kubernetes} -c spark.kubernetes.executor.terminationGracePeriodSeconds=5m"
        ),
    ] {
        assert_clean(&context, &format!("{STANDALONE} {words} job.py"));
    }
}

#[test]
fn slips_of_shells_and_of_copying_are_named() {
    let context = context(SPARK_4);
    for (words, check, text) in [
        ("–master yarn job.py", "warning stray-text", "type --master"),
        ("--name “My job” job.py", "warning stray-text", "curly quote"),
        ("--name --verbose job.py", "warning stray-text", "took --verbose"),
        ("-c spark.a=1 spark.b=2 job.py", "warning stray-text", "--conf of its own"),
        ("-c spark.a=1,spark.b=2 job.py", "warning stray-text", "another setting"),
        ("-c 'spark.a = 1' job.py", "warning stray-text", "spaces around"),
        ("--driver-java-options '–Xss4m' job.py", "warning stray-text", "U+2013"),
        ("--driver-class-path a.jar,b.jar job.py", "warning stray-text", "colons"),
        ("--jars lib/a.jar lib/b.jar lib/c.jar job.py", "warning split-list", "'lib/*.jar'"),
        ("--jars a.jar:b.jar job.py", "warning missing-file", "commas"),
        ("--files a,~/b job.py", "warning missing-file", "$HOME"),
        ("'$JOBS/job.py'", "error missing-file", "not filled in"),
    ] {
        assert_finds(&context, words, check, &[text]);
    }
    context.run("explain --name a ' '").exited(1).says("space after the backslash");
    context.write("conf/spark-default.conf", "");
    context.write("conf/java-opts", "-Da=1\n–Db=2");
    context.write("conf/spark-env.sh", "export QUEUE=“etl”");
    let found = findings(&context, "job.py");
    assert_has(&found, "warning misnamed-file", &["rename it to spark-defaults.conf"]);
    assert_has(&found, "warning stray-text", &["java-opts:2"]);
    assert_has(&found, "warning stray-text", &["$QUEUE in", "spark-env.sh"]);
}

#[test]
fn findings_show_no_secret() {
    let context = context(SPARK_4);
    context.write(
        "p.conf",
        "spark.x.password \"hunter1\"\nspark.x.token\u{a0}hunter2\nhunter3\nspark.x.pin 'hunter4'",
    );
    let found = findings(
        &context,
        "--properties-file p.conf -c spark.redaction.regex=pin spark.x.secret=hunter5",
    );
    assert!(found.len() >= 5, "{found:#?}");
    assert!(found.iter().all(|at| !at.contains("hunter")), "{found:#?}");
}

#[test]
fn a_secret_that_slipped_into_a_key_is_not_shown() {
    let context = context(SPARK_4);
    context.write("p.conf", "eyJhbGciOiJIUzI1NiJ9.hunter1.c2ln");
    let found = findings(
        &context,
        "--properties-file p.conf -c 'fs.s3a.secret.key hunter2==' \
         -c fs.s3a.secret.key:hunter3== -c 'spark.x.password hunter4==' job.py",
    );
    assert_has(&found, "warning stray-text", &["spark.x.password holds a space"]);
    assert_eq!(found.len(), 4, "{found:#?}");
    assert!(found.iter().all(|at| !at.contains("hunter")), "{found:#?}");
}

#[test]
fn the_python_shell_warns_once() {
    let context = context(SPARK_4);
    // As the shell starts its JVM, but with one more slip and a file that stops it in time.
    let python = context.write_script(
        "python",
        r#"#!/bin/sh
        words=$(echo "$PYSPARK_SUBMIT_ARGS" | sed s/pyspark-shell/no.py/)
        eval "$SPARK_HOME/bin/spark-submit -c spark.ui.prot=1 $words"
        "#,
    );
    let mut shell = context.ferro("pyspark -c spark.ui.enabeld=false");
    let outcome = run(shell.env("PYSPARK_DRIVER_PYTHON", python)).says("no.py does not exist");
    for key in ["spark.ui.enabeld", "spark.ui.prot"] {
        let count = outcome.stderr.matches(&format!("has no setting {key}")).count();
        assert_eq!(count, 1, "{}", outcome.stderr);
    }
}

#[test]
fn a_class_that_java_may_find_does_not_stop_the_job() {
    let context = context(SPARK_4);
    write_jar(&context, "other.jar", &classes("acme/"));
    for option in ["-javaagent:app.jar=a", "-Xbootclasspath/a:other.jar:app.jar"] {
        let words = format!("--class demo.Job --driver-java-options {option} other.jar");
        assert_clean(&context, &words);
    }
    assert_clean(&context, "--class com.sun.tools.javac.Main other.jar");
    let releases = [
        entry(jar::MANIFEST, "Multi-Release: true\n"),
        ("demo/Job.class".into(), classes("demo/Library").remove(0).1),
        ("META-INF/versions/11/demo/Job.class".into(), classes("demo/Job").remove(0).1),
    ];
    write_jar(&context, "releases.jar", &releases);
    assert_clean(&context, "--class demo.Job releases.jar");
    let whole = fs::read(context.path("app.jar")).unwrap();
    let comment = [&b"PK\x05\x06"[..], &[b'x'; 40]].concat();
    context.write("comment.jar", [&whole[..whole.len() - 2], &[44, 0], &comment].concat());
    assert_clean(&context, "--class demo.Job comment.jar");
    context.write("cut.jar", &whole[..whole.len() / 2]);
    assert_finds(&context, "--class demo.Job cut.jar", "error main-class", &["cannot read"]);
    let on_workers = format!("{STANDALONE} --deploy-mode cluster --class demo.Library app.jar");
    assert_finds(&context, &on_workers, "warning main-class", &["no main method"]);
}

#[test]
fn a_jar_that_is_replaced_in_sparks_folder_is_read_again() {
    let mut context = context(SPARK_4);
    fs::create_dir_all(context.path("spark/jars")).unwrap();
    for folder in ["", "jars"] {
        let files = fs::read_dir(context.spark_home.join(folder)).unwrap().flatten();
        for file in files.filter(|file| file.file_name() != "jars") {
            let link = context.path("spark").join(folder).join(file.file_name());
            std::os::unix::fs::symlink(file.path(), link).unwrap();
        }
    }
    context.spark_home = context.path("spark");
    write_jar(&context, "other.jar", &classes("acme/"));
    write_jar(&context, "spark/jars/ours.jar", &classes("acme/"));
    assert_finds(&context, "--class demo.Job other.jar", "error main-class", &["is not in"]);
    write_jar(&context, "spark/jars/ours.jar", &classes("demo/"));
    assert_clean(&context, "--class demo.Job other.jar");
}

#[test]
fn a_wrong_class_gets_the_jars_real_ones() {
    let context = context(SPARK_4);
    for class in ["Job", "demo.Job.class", "demo/Job", "demo.job", "Job.scala"] {
        let texts = ["its main classes: demo.", "demo.Thin", "did you mean --class demo.Job?"];
        assert_finds(&context, &format!("--class {class} app.jar"), "error main-class", &texts);
    }
    context.run("submit --class Job app.jar").exited(101);
    context.run("submit --class demo.Job nope.jar").exited(101).says("nope.jar does not exist");
    assert_finds(&context, "app.jar", "error main-class", &["demo.Job"]);
    assert_finds(&context, "--class demo.Library app.jar", "error main-class", &["no main method"]);
    assert_finds(&context, "--class demo.Instance app.jar", "error main-class", &["not static"]);
    let in_cluster = format!("{STANDALONE} --deploy-mode cluster --class Job app.jar");
    assert_finds(&context, &in_cluster, "warning main-class", &["demo.Job"]);
    assert_clean(&context, "--class demo.Heir app.jar");
    write_jar(&context, "other.jar", &classes("acme/"));
    assert_clean(&context, "--class demo.Job --jars app.jar other.jar");
    assert_clean(&context, "--class org.apache.spark.deploy.PythonRunner other.jar");
}

#[test]
fn another_scala_is_found_in_code_names_and_packages() {
    let (new, old) = (context(SPARK_4), context(SPARK_3));
    let texts = ["built for Scala 2.12", "runs on Scala 2.13"];
    assert_finds(&new, "--class demo.Old app.jar", "warning scala-version", &texts);
    assert_clean(&old, "--class demo.Old app.jar");
    write_jar(&new, "tool_2.12-1.0.jar", &classes("acme/"));
    assert_finds(&new, "--jars tool_2.12-1.0.jar job.py", "warning scala-version", &texts);
    let words = "--packages org.apache.spark:spark-avro_2.12:3.5.1 job.py";
    let right = format!("use org.apache.spark:spark-avro_2.13:{SPARK_4}");
    assert_finds(&new, words, "warning scala-version", &[&right]);
}

#[test]
fn a_class_newer_than_the_jvm_stops_only_a_driver_here() {
    let context = context(SPARK_4);
    let mut entries = classes("demo/Job");
    entries[0].1[7] = 44 + 99;
    write_jar(&context, "new.jar", &entries);
    assert_finds(
        &context,
        "--class demo.Job new.jar",
        "error java-version",
        &["Java 99, running", " from /"],
    );
    let in_cluster = format!("{STANDALONE} --deploy-mode cluster --class demo.Job new.jar");
    assert_finds(&context, &in_cluster, "warning java-version", &["Java 99"]);
    entries[0].0.insert_str(0, "META-INF/versions/99/");
    write_jar(&context, "both.jar", &[entries, classes("demo/")].concat());
    assert_clean(&context, "--class demo.Job both.jar");
}

#[test]
fn a_jar_may_be_too_thin_or_too_fat() {
    let context = context(SPARK_4);
    let texts = ["acme.lib.Tool, used by demo.Thin"];
    assert_finds(&context, "--class demo.Thin app.jar", "warning missing-dependency", &texts);
    write_jar(&context, "tool.jar", &classes("acme/"));
    assert_clean(&context, "--class demo.Thin --jars tool.jar app.jar");
    assert_clean(&context, "--class demo.Thin --driver-class-path tool.jar app.jar");
    let spark = [
        entry("org/apache/spark/SparkContext.class", ""),
        entry("spark-version-info.properties", "version=3.5.1"),
    ];
    write_jar(&context, "fat.jar", &[classes(""), spark.into()].concat());
    assert_finds(
        &context,
        "--class demo.Thin fat.jar",
        "warning bundled-spark",
        &["3.5.1", "provided"],
    );
}

#[test]
fn a_leftover_signature_stops_the_job_and_a_valid_one_does_not() {
    let context = context(SPARK_4);
    let tool = |name: &str, words: &str| {
        run(context.command(name).arg("-J-XX:TieredStopAtLevel=1").args(words.split(' ')))
            .succeeded()
    };
    tool("keytool", "-genkeypair -keystore keys -storepass secret -alias a -keyalg EC -dname CN=a");
    tool("jarsigner", "-keystore keys -storepass secret app.jar a");
    assert_clean(&context, "--class demo.Job app.jar");
    let signed = Jar::open(context.path("app.jar")).unwrap();
    let kept = ["META-INF/A.SF", "META-INF/A.EC"]
        .map(|at| (at.to_owned(), signed.read(at).unwrap().unwrap()));
    let manifest = entry(jar::MANIFEST, "Manifest-Version: 1.0\r\nMain-Class: demo.Job\r\n\r\n");
    write_jar(&context, "fat.jar", &[vec![manifest], kept.into(), classes("")].concat());
    assert_finds(
        &context,
        "fat.jar",
        "error jar-signature",
        &["fat.jar", "A.SF, META-INF/A.EC", "exclude"],
    );
    run(context.command("java").args(["-jar", "fat.jar"])).exited(1).says("SecurityException");
}

#[test]
fn pythons_that_differ_are_named_with_their_origins() {
    let context = context(SPARK_4);
    let with = |driver: &str, worker: &str| {
        let mut explain = context.ferro("explain --json job.py");
        findings_of(explain.env("PYSPARK_DRIVER_PYTHON", driver).env("PYSPARK_PYTHON", worker))
    };
    let texts = ["Python 3.11 and the workers 3.12", "$PYSPARK_DRIVER_PYTHON", "$PYSPARK_PYTHON"];
    assert_has(&with("python3.11", "python3.12"), "warning python-version", &texts);
    let python = context.write_script("venv/bin/python", "");
    context.write("venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.11.7\n");
    context.write_script("notebook", &format!("#!{}\n", python.display()));
    assert_has(&with("./notebook", "python3.12"), "warning python-version", &texts);
    assert_eq!(with("./notebook", "python3.11"), [""; 0]);
}

#[test]
fn python_archives_that_cannot_work_elsewhere_are_named() {
    let context = context(SPARK_4);
    write_jar(&context, "deps.zip", &[entry("fast/_core.cpython-312-x86_64-linux-gnu.so", "")]);
    assert_finds(
        &context,
        "--py-files deps.zip job.py",
        "warning compiled-python",
        &["fast/_core", "--archives"],
    );
    write_jar(&context, "pure.zip", &[entry("pure/so.py", "")]);
    assert_clean(&context, "--py-files pure.zip job.py");
    let pack = |target: &str| {
        let script = format!(
            "mkdir -p env/bin && ln -sf {target} env/bin/python && tar czf env.tar.gz -C env ."
        );
        run(context.command("sh").args(["-c", &script])).succeeded();
    };
    let words = format!("{STANDALONE} --archives 'env.tar.gz#environment' job.py");
    pack("/opt/python/bin/python3");
    assert_finds(&context, &words, "warning python-environment", &["bin/python -> /opt/python"]);
    pack("../lib/python3.12");
    assert_clean(&context, &words);
}

#[test]
fn sparks_python_examples_draw_nothing() {
    for version in [SPARK_4, SPARK_3] {
        let context = Context::on(version);
        let pattern = context.spark_home.join("examples/src/main/python/**/*.py");
        let scripts: Vec<_> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
        assert!(scripts.len() > 50);
        for script in scripts.iter().chain([&project("examples/pi.py")]) {
            assert_eq!(findings_of(context.ferro("explain --json").arg(script)), [""; 0]);
        }
    }
}

fn download(context: &Context, folder: &str, name: &str) -> Jar {
    let repository = crate::packages::real::default_repository(&Context::new());
    let link = Link::parse(&format!("{repository}{folder}/{name}")).unwrap();
    Jar::open(context.write(name, Http::new().read(&link, 64 << 20).unwrap())).unwrap()
}

#[test]
fn a_shaded_copy_of_scala_draws_nothing() {
    const NAME: &str = "interface-1.0.19.jar";
    for version in [SPARK_4, SPARK_3] {
        let context = context(version);
        let jar = download(&context, "io/get-coursier/interface/1.0.19", NAME);
        assert!(jar.read("coursierapi/shaded/scala/Option.class").unwrap().is_some());
        assert_clean(&context, &format!("--class demo.Job --jars {NAME} app.jar"));
        let (name, class) = classes("demo/Job").remove(0);
        context.write(&name, class);
        run(context.command("jar").args(["uf", NAME, &name])).succeeded();
        assert_clean(&context, &format!("--class demo.Job {NAME}"));
    }
}

/// Today's examples come only in Spark's tarballs, so this is an old jar of them, and some
/// findings are true: its Scala is old, and some of the libraries that it uses are not Spark's now.
#[test]
fn sparks_jvm_examples_draw_only_what_is_true() {
    const NAME: &str = "spark-examples_2.10-1.1.1.jar";
    const ABSENT: &str = "akka cern com.twitter.algebird kafka org.apache.cassandra \
        org.apache.hadoop.hbase org.apache.spark.bagel org.apache.spark.streaming.flume \
        org.apache.spark.streaming.kafka org.apache.spark.streaming.mqtt org.eclipse.paho scopt \
        org.apache.spark.streaming.twitter org.apache.spark.streaming.zeromq org.apache.flume twitter4j";
    let context = Context::new();
    let jar = download(&context, "org/apache/spark/spark-examples_2.10/1.1.1", NAME);
    let mut programs = Vec::new();
    jar.for_each_entry(|name, place| {
        let Some(class) = name.strip_suffix(".class") else { return };
        let bytes = jar.read_at(place).unwrap();
        if Body::parse(&bytes).unwrap().methods.iter().any(|at| at.is_main() && at.is_static()) {
            programs.push(class.replace('/', "."));
        }
    })
    .unwrap();
    assert!(programs.len() > 70, "{programs:?}");
    for class in programs {
        let json =
            context.run(&format!("explain --json --class {class} {NAME}")).succeeded().json();
        for finding in json["findings"].as_array().unwrap() {
            let is_absent = |line: &Value| {
                ABSENT.split(' ').chain(["and "]).any(|at| line.as_str().unwrap().starts_with(at))
            };
            let is_true = match finding["check"].as_str().unwrap() {
                "scala-version" => finding["message"].to_string().contains("for Scala 2.10"),
                "missing-dependency" => {
                    finding["evidence"].as_array().unwrap().iter().all(is_absent)
                }
                _ => false,
            };
            assert!(is_true, "{class}: {finding}");
        }
    }
}

/// Programs in Java, Scala and Kotlin, thin with their dependencies, shaded, signed and multi-release.
#[test]
fn real_jars_draw_nothing() {
    let context = Context::new();
    let repository = crate::packages::real::default_repository(&context);
    context.write("job.py", "");
    for (package, class) in [
        ("com.h2database:h2:2.2.224", "org.h2.tools.Shell"),
        ("org.postgresql:postgresql:42.7.3", "org.postgresql.util.PGJDBCMain"),
        ("org.eclipse.jdt:ecj:3.33.0", "org.eclipse.jdt.internal.compiler.batch.Main"),
        ("org.bouncycastle:bcprov-jdk18on:1.78.1", "org.bouncycastle.LICENSE"),
        ("org.benf:cfr:0.152", "org.benf.cfr.reader.Main"),
        ("org.mozilla:rhino:1.7.15", "org.mozilla.javascript.tools.shell.Main"),
        ("info.picocli:picocli:4.7.6", "picocli.AutoComplete"),
        ("junit:junit:4.13.2", "org.junit.runner.JUnitCore"),
        ("org.clojure:clojure:1.11.3", "clojure.main"),
        ("org.scalameta:munit_2.13:1.0.0", "org.junit.runner.JUnitCore"),
        ("org.scala-lang:scalap:2.13.14", "scala.tools.scalap.Main"),
        ("org.jetbrains.kotlinx:kotlinx-knit:0.5.0", "kotlinx.knit.KnitKt"),
    ] {
        let explain = |words: &str| {
            let mut explain =
                context.ferro(&format!("explain --json --packages {package} {words}"));
            explain.envs(crate::packages::real::network());
            explain.env("DEFAULT_ARTIFACT_REPOSITORY", &repository);
            explain
        };
        let json = run(&mut explain("job.py")).succeeded().json();
        let words = json["launch"]["command"].as_array().unwrap();
        let jars = words.iter().skip_while(|word| *word != "--jars").nth(1).unwrap();
        let own = jars.as_str().unwrap().split(',').next().unwrap();
        assert_eq!(
            findings_of(&mut explain(&format!("--class {class} {own}"))),
            [""; 0],
            "{package}"
        );
    }
}
