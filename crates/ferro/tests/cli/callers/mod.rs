//! The programs that run `spark-submit`, run through `ferro shim`. Their steps on a cluster are part
//! of that cluster's own test.

pub mod kubernetes;
pub mod standalone;
pub mod yarn;

mod contracts;
mod local;
mod shim;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::context::{Context, FERRO, Outcome, SPARK_3, project, run};
use crate::python_projects::UV_RELEASE;

const SCHEDULERS: [&str; 5] = [
    "apache-airflow==3.4.1",
    "apache-airflow-providers-apache-spark==6.3.4",
    "apache-airflow-providers-cncf-kubernetes==11.1.0",
    // From 37 on it rejects the arguments with which the hook deletes a pod.
    "kubernetes==36.0.3",
    "luigi==3.8.1",
];

/// `env`, in the folder and the environment of another command.
fn like(other: &Command) -> Command {
    let mut env = Command::new("env");
    env.env_clear().envs(other.get_envs().filter_map(|(name, value)| Some((name, value?))));
    env.current_dir(other.get_current_dir().unwrap()).stdin(std::process::Stdio::null());
    env
}

/// Makes `env` switch to a shim as the guide says, and then run the words that are added.
fn shimmed(mut env: Command) -> Command {
    env.args([
        "bash",
        "-ec",
        r#"set=$("$0" shim shim 2>/dev/null); eval "$set"; exec "$@""#,
        FERRO,
    ]);
    env
}

/// A Python with Airflow and Luigi, installed on first use.
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("schedulers");
    let program = |name: &str| Command::new(folder.join("bin").join(name));
    if !folder.join("bin/uv").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder)).succeeded();
        run(program("pip").args(["install", UV_RELEASE])).succeeded();
    }
    // pip would take a minute over their 160 packages.
    let mut uv = program("uv");
    uv.args(["pip", "install", "-c"]).arg(project("crates/ferro/tests/cli/callers/pins.txt"));
    run(uv.args(SCHEDULERS).env("VIRTUAL_ENV", &folder)).succeeded();
    folder.join("bin/python")
});

/// The result of each task, as `schedulers.py` describes them.
#[track_caller]
fn schedule<const N: usize>(env: Command, tasks: [Value; N]) -> [Value; N] {
    let mut python = shimmed(env);
    python.arg(&*PYTHON).arg(project("crates/ferro/tests/cli/callers/schedulers.py"));
    let outcome = run(python.args(tasks.map(|task| task.to_string()))).succeeded();
    let results = outcome.stdout.lines().filter_map(|line| line.strip_prefix("TASK "));
    Vec::from_iter(results.map(|json| serde_json::from_str(json).unwrap())).try_into().unwrap()
}

#[track_caller]
fn assert_passed(result: &Value) {
    assert!(result["error"].is_null(), "{}", result["error"].as_str().unwrap());
}

#[track_caller]
fn assert_failed(result: &Value, text: &str) {
    assert!(result["error"].as_str().is_some_and(|error| error.contains(text)), "{result:#}");
}

/// Submits `line` with `SparkLauncher.startApplication`, and stops it in the state `stop_at`.
/// Prints `states=[…] id=…`.
#[track_caller]
fn launch(env: Command, stop_at: &str, line: &str) -> Outcome {
    static JAR: LazyLock<PathBuf> = LazyLock::new(|| {
        let jar = Path::new(env!("CARGO_TARGET_TMPDIR")).join("launch.jar");
        let context = Context::on(SPARK_3);
        fs::copy(context.compile("a.jar", "Launch", include_str!("Launch.java")), &jar).unwrap();
        jar
    });
    // The launcher of the Spark in use, as an application would have it.
    let java = r#"exec java -XX:TieredStopAtLevel=1 -cp "$0:$(echo shim/jars/spark-launcher_*)" Launch "$@""#;
    let mut command = shimmed(env);
    command.args(["bash", "-c", java]).arg(&*JAR).arg(stop_at).args(shlex::split(line).unwrap());
    run(&mut command).succeeded().lacks("SparkLauncher:").lacks("WARNING: Backend")
}
