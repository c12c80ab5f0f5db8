//! The start-up archive and Python's bytecode: both may save time, and neither may change a job.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::context::{Context, FERRO, SPARK_3, lasting_cache, project, run};

const LOG_LOADS: &str = "--driver-java-options -Xlog:class+load:file=loads.txt";

fn archive_state(context: &Context, options: &str) -> String {
    let json = context.run(&format!("explain --json {options} app.jar")).succeeded().json();
    json["launch"]["archive"].as_str().unwrap().to_owned()
}

fn files_in_entry(context: &Context, kind: &str) -> Vec<PathBuf> {
    let children =
        |path: PathBuf| path.read_dir().into_iter().flatten().map(|at| at.unwrap().path());
    children(context.path("cache").join(kind)).flat_map(children).collect()
}

/// Starts a class of Spark's as an image's entrypoint starts an executor.
fn executor_runs_from_archive(context: &Context) -> bool {
    let class_path = format!("conf::{}/jars/*:", context.spark_home.display());
    let mut java = context.ferro("java -Xlog:class+load -Xmx512m -cp");
    java.args([&class_path, "org.apache.spark.deploy.SparkSubmit", "--version"]);
    let loads = run(&mut java).succeeded().says("version 4.2.1").stdout;
    loads.contains("org.apache.spark.deploy.SparkSubmit source: shared objects file")
}

/// Runs the probe, and tells whether Spark's classes came from an archive.
fn runs_from_archive(context: &Context) -> bool {
    let outcome = context.run(&format!("submit {LOG_LOADS} app.jar")).succeeded();
    assert!(outcome.stdout.starts_with("args=[]"), "{}", outcome.stdout);
    loaded_from_archive(context)
}

fn loaded_from_archive(context: &Context) -> bool {
    let loads = fs::read_to_string(context.path("loads.txt")).unwrap();
    loads.contains("org.apache.spark.SparkConf source: shared objects file")
}

/// The training is the slow part, so it is shared with the other checks.
fn share_training(context: &Context) {
    fs::create_dir_all(lasting_cache().join("classes-v1")).unwrap();
    fs::create_dir(context.path("cache")).unwrap();
    let classes = context.path("cache/classes-v1");
    std::os::unix::fs::symlink(lasting_cache().join("classes-v1"), classes).unwrap();
}

#[test]
fn an_archive_is_built_after_the_first_job_and_never_costs_a_later_one() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "spark.x.a 1");
    share_training(&context);

    // The caller reads three pipes to their end, so the builder may hold none of them.
    let mut first = context.command("sh");
    first.args(["-c", "exec \"$0\" submit app.jar 7>&1", FERRO]).env_remove("FERRO_TUNING");
    run(&mut first).succeeded().lacks("SharedArchiveFile").lacks("note:");
    assert_ne!(archive_state(&context, ""), "in use");
    let start = Instant::now();
    while archive_state(&context, "") != "in use" {
        assert!(start.elapsed() < Duration::from_mins(15), "{}", archive_state(&context, ""));
        assert!(!archive_state(&context, "").contains("failed"), "{}", archive_state(&context, ""));
        std::thread::sleep(Duration::from_secs(2));
    }
    assert!(runs_from_archive(&context));
    assert!(executor_runs_from_archive(&context));
    context.run("java -version").succeeded().says("Runtime Environment");
    context.run("cache warm").succeeded().lacks("building");
    context.run("cache list").succeeded().prints("archives-v2").prints("Spark 4.2.1 on Java");

    assert!(archive_state(&context, "-c spark.ferro.tuning=off").contains("tuning is off"));
    assert!(archive_state(&context, "--driver-java-options -Xshare:off").contains("-Xshare"));
    assert_ne!(archive_state(&context, "--driver-memory 40g"), "in use");
    assert_ne!(archive_state(&context, "--driver-class-path app.jar"), "in use");

    // A file in the conf folder wins over its namesake in Hadoop's jar.
    let namesake = context.write("conf/core-default.xml", "<configuration/>");
    assert!(archive_state(&context, "").contains("conf/core-default.xml must come before"));
    // So does one in the working folder, which an empty entry of the class path names.
    fs::rename(namesake, context.path("core-default.xml")).unwrap();
    assert!(!executor_runs_from_archive(&context));
    fs::remove_file(context.path("core-default.xml")).unwrap();

    // A JVM that rejects the archive must keep that off stdout.
    let mut rejecting = context.ferro("submit app.jar");
    rejecting.env("_JAVA_OPTIONS", "-Xmx40g");
    assert!(run(&mut rejecting).succeeded().stdout.starts_with("args=[]"));

    let files = files_in_entry(&context, "archives-v2");
    let archive = files.iter().find(|file| file.ends_with("classes.jsa")).unwrap();
    fs::remove_file(archive).unwrap();
    fs::write(archive, "cut off").unwrap();
    assert!(!runs_from_archive(&context));
    context.run("cache prune").succeeded();
    assert_eq!(files_in_entry(&context, "archives-v2"), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs micromamba"]
fn java_21_takes_the_archive_though_the_class_path_repeats_a_jar() {
    let (context, prefix) = (Context::new().with_app(), lasting_cache().join("openjdk-21"));
    let java_home = prefix.join("lib/jvm");
    if !java_home.exists() {
        let words = ["create", "-qy", "-c", "conda-forge", "openjdk=21", "-p"];
        run(Command::new("micromamba").args(words).arg(prefix)).succeeded();
    }
    share_training(&context);
    let ferro = |line: &str| run(context.ferro(line).env("JAVA_HOME", &java_home)).succeeded();
    ferro("cache warm").says("on Java 21");
    ferro(&format!("submit {LOG_LOADS} app.jar"));
    assert!(loaded_from_archive(&context));
}

#[test]
fn in_a_drivers_pod_the_pin_does_not_count_and_packages_are_left_to_spark() {
    let context = Context::new().with_app();
    let mut ferro =
        context.ferro("explain -c spark.kubernetes.submitInDriver=true --packages t:a:1");
    ferro.args(["-c", "spark.ferro.sparkVersion=4.2.0", "app.jar"]).env("FERRO_ENGINE", "auto");
    run(&mut ferro).succeeded().prints("only Spark can put packages before the application");
}

#[test]
fn a_cache_that_cannot_be_written_costs_no_job() {
    let context = Context::new();
    context.write("job.py", "print('done')");
    let mut ferro = context.ferro("submit job.py");
    ferro.env("FERRO_CACHE_DIR", "/dev/null/ferro").env_remove("FERRO_TUNING");
    assert_eq!(run(&mut ferro).succeeded().lacks("cache").stdout, "done\n");
}

#[test]
fn a_failed_build_is_named_and_not_repeated_by_the_next_job() {
    let context = Context::new().with_app();
    context.write("jdk/release", "JAVA_VERSION=\"17.0.1\"");
    context.write_script("jdk/bin/java", "#!/bin/sh\necho out of luck; exit 3");
    let on_it = |line| {
        run(context.ferro(line).env("JAVA_HOME", context.path("jdk")).env_remove("FERRO_TUNING"))
    };
    on_it("explain app.jar").succeeded().prints("to be built after this job");
    on_it("cache warm").exited(1).says("the training job failed").says("out of luck");
    on_it("explain app.jar").succeeded().prints("the last build failed");
}

#[test]
fn python_sees_what_it_sees_under_stock_with_whole_or_damaged_bytecode() {
    let context = Context::new();
    context.write("mine/sitecustomize.py", "MARK = 'mine'");
    let job = "import os, sys, inspect, sitecustomize, pyspark\n\
        print(sitecustomize.MARK, sys.path, os.environ['PYTHONPATH'], pyspark.__file__)\n\
        print(pyspark.SparkConf.set.__code__.co_filename, inspect.getsource(pyspark.SparkConf.set))";
    context.write("job.py", job);
    let print = |engine| {
        let mut ferro = context.ferro("submit job.py");
        run(ferro.env("PYTHONPATH", context.path("mine")).env("FERRO_ENGINE", engine))
            .succeeded()
            .stdout
    };
    let stock = print("stock");
    assert_eq!(print("native"), stock);
    let files = files_in_entry(&context, "python-v1");
    assert!(files.len() > 50, "{files:?}");
    for file in files.iter().filter(|file| file.is_file()).step_by(2) {
        let bytes = fs::read(file).unwrap();
        fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(print("native"), stock);
}

#[test]
fn a_call_site_names_a_cell_only_under_ipython_which_is_not_imported_for_it() {
    let context = Context::new();
    context.write("IPython/__init__.py", "class get_ipython: execution_count = 7");
    context.write("ipykernel/__init__.py", "");
    let job = "import sys
from pyspark.errors.utils import _capture_call_site
print(_capture_call_site(1).endswith('job.py:3'), 'IPython' in sys.modules)
import IPython
print(_capture_call_site(1))";
    context.write("job.py", job);
    assert_eq!(context.run("submit job.py").succeeded().stdout, "True False\nline 5 in cell [7]\n");
}

#[test]
fn accumulators_are_whole_across_a_restart_of_the_context() {
    let context = Context::new();
    let job = "from pyspark import SparkContext
for _ in range(2):
    sc = SparkContext()
    total = sc.accumulator(0)
    sc.range(100).foreach(total.add)
    sc.stop()
    print(total.value)";
    context.write("job.py", job);
    assert_eq!(context.run("submit job.py").succeeded().stdout, "4950\n4950\n");
}

#[test]
#[ignore = "needs micromamba"]
fn the_oldest_python_that_spark_supports_runs_a_job() {
    let context = Context::on(SPARK_3);
    let mut micromamba = std::process::Command::new("micromamba");
    micromamba.args(["create", "-qy", "-c", "conda-forge", "python=3.8", "-p"]);
    run(micromamba.arg(context.path("python"))).succeeded();
    let mut ferro = context.ferro("submit");
    ferro.arg(project("examples/pi.py")).env("PYSPARK_PYTHON", context.path("python/bin/python"));
    run(&mut ferro).succeeded().prints("Pi is roughly 3.14159").lacks("sitecustomize");
    assert!(files_in_entry(&context, "python-v1").len() > 50);
}
