//! A cluster of `lab/yarn`, and a user's folder with jobs for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::context::{Context, Outcome, SPARK_3, project, run, spark_home};
use crate::kubernetes::eventually;

pub const CLUSTER: &str = "--master yarn --deploy-mode cluster";
pub const NO_WAIT: &str = "-c spark.yarn.submit.waitAppCompletion=false";
/// What makes `Job.java` and `job.py` print `sum=42`.
pub const JAVA: &str = "--archives env.tar.gz#env job.jar";
pub const PYTHON: &str = "--archives env.tar.gz#env --py-files factor.py job.py";

const DEFAULTS: &str = "spark.executor.instances 1
spark.executor.memory 512m
spark.driver.memory 512m
spark.ui.enabled false
spark.yarn.maxAppAttempts 1
spark.yarn.scheduler.heartbeat.interval-ms 200
";

pub struct Lab {
    pub context: Context,
    env: Vec<(String, String)>,
}

impl Lab {
    pub fn up(options: &[&str]) -> Self {
        let mut lab = Self { context: Context::on(SPARK_3), env: Vec::new() };
        run(lab.script().arg("up").args(options)).succeeded();
        let mut exec = lab.context.command(project("lab/yarn"));
        let env = run(exec.env("YARN_LAB_STATE", lab.context.path("lab")).args(["exec", "env"]));
        let pairs = env.stdout.lines().filter_map(|line| line.split_once('='));
        lab.env = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let python = run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
        lab.env.push(("PYSPARK_PYTHON".into(), python.stdout.trim().into()));
        lab.env.push(("SPARK_SUBMIT_OPTS".into(), "-XX:TieredStopAtLevel=1".into()));
        lab.write_jobs();
        lab
    }

    fn write_jobs(&self) {
        let context = &self.context;
        context.write("conf/spark-defaults.conf", DEFAULTS);
        context.compile("job.jar", "demo.Job", include_str!("Job.java"));
        context.write("job.py", include_str!("job.py"));
        context.write(
            "factor.py",
            "def apply(line): return int(line) * int(open('env/factor').read())",
        );
        context.write("factor", "7");
        run(context.command("tar").args(["czf", "env.tar.gz", "factor"])).succeeded();
        context.write("numbers.txt", "1\n2\n3\n");
        context.write("pod.yaml", "metadata: {labels: {from: hdfs}}\n");
        self.hdfs("-put pod.yaml numbers.txt job.jar env.tar.gz /tmp").succeeded();
    }

    /// The script runs in the caller's own environment, where Maven's settings are.
    fn script(&self) -> Command {
        let mut script = Command::new(project("lab/yarn"));
        script.env("YARN_LAB_STATE", self.context.path("lab"));
        script.env("YARN_LAB_TOOLS", Path::new(env!("CARGO_TARGET_TMPDIR")).join("yarn-lab"));
        script
    }

    pub fn order(&self, order: &str) {
        run(self.script().arg(order)).succeeded();
    }

    pub fn ferro(&self, version: &str, line: &str) -> Command {
        let mut command = self.context.ferro(line);
        command.envs(self.env.iter().cloned()).env("SPARK_HOME", spark_home(version));
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        run(&mut self.ferro(SPARK_3, line))
    }

    /// Hadoop's own client.
    pub fn hdfs(&self, line: &str) -> Outcome {
        let mut command = self.context.command(self.context.path("lab/bin/hdfs"));
        command.envs(self.env.iter().cloned()).arg("dfs").args(line.split(' '));
        let options = self.env.iter().find(|(name, _)| name == "JAVA_TOOL_OPTIONS");
        let options = options.map_or("", |(_, value)| value);
        run(command.env("JAVA_TOOL_OPTIONS", format!("{options} -XX:TieredStopAtLevel=1")))
    }

    pub fn setting(&self, key: &str) -> String {
        let xml = std::fs::read_to_string(self.context.path("lab/conf/yarn-site.xml")).unwrap();
        let rest = xml.split_once(&format!("<name>{key}</name><value>")).unwrap().1;
        rest.split('<').next().unwrap().to_owned()
    }

    pub fn status(&self, app: &str) -> Value {
        self.run(&format!("status --json {app}")).succeeded().json()
    }

    /// How many applications the cluster has had, of any user.
    pub fn count(&self) -> usize {
        self.run("list --master yarn --all --json").succeeded().json().as_array().unwrap().len()
    }

    /// Runs a command until it prints `text`.
    pub fn await_output(&self, line: &str, text: &str) -> Outcome {
        eventually(text, || Some(self.run(line)).filter(|outcome| outcome.stdout.contains(text)))
    }

    /// Goes on after a step that fails, so that one run shows every failure.
    pub fn go_through(&self, steps: &[fn(&Self)]) {
        let fails = |step: &&fn(&Self)| catch_unwind(AssertUnwindSafe(|| step(self))).is_err();
        assert_eq!(steps.iter().filter(fails).count(), 0, "steps failed");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.script().arg("down").status();
    }
}
