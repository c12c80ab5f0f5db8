//! A real cluster from `lab/standalone`, and a job to run on it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::context::{Context, Outcome, SPARK_3, project, run};

/// Writes `job.jar`. `Job.java` has its arguments.
pub fn with_job(context: Context) -> Context {
    static JAR: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let context = Context::on(SPARK_3);
        fs::read(context.compile("job.jar", "demo.Job", include_str!("Job.java"))).unwrap()
    });
    context.write("job.jar", &*JAR);
    context.write("conf/spark-defaults.conf", "spark.ui.enabled false\nspark.cores.max 1");
    context
}

pub struct Lab {
    pub context: Context,
    variables: HashMap<String, String>,
}

impl Lab {
    pub fn up(version: &str, options: &str) -> Self {
        let mut lab = Self { context: with_job(Context::on(version)), variables: HashMap::new() };
        lab.script(&format!("up {options}"));
        let pair = |line: &str| line.split_once('=').map(|(a, b)| (a.to_owned(), b.to_owned()));
        lab.variables = lab.script("exec env").lines().flat_map(pair).collect();
        lab
    }

    pub fn script(&self, line: &str) -> String {
        run(&mut self.script_command(line)).succeeded().stdout.trim().to_owned()
    }

    fn script_command(&self, line: &str) -> Command {
        let mut script = self.context.command(project("lab/standalone"));
        script.env("STANDALONE_LAB_STATE", self.context.path("lab")).args(line.split_whitespace());
        script
    }

    /// Fills in `@RPC` and `@REST`, the masters; `@HERE`, the folder; and `@CLUSTER` and `@WAIT`.
    pub fn fill(&self, line: &str) -> String {
        line.replace("@RPC", &self.variables["STANDALONE_LAB_MASTER"])
            .replace("@REST", &self.variables["STANDALONE_LAB_REST"])
            .replace("@HERE/", self.context.path("").to_str().unwrap())
            .replace("@CLUSTER", "submit --deploy-mode cluster --driver-memory 512m")
            .replace("@WAIT", "-c spark.standalone.submit.waitAppCompletion=true")
    }

    pub fn ferro(&self, line: &str) -> Command {
        let mut ferro = self.context.ferro(&self.fill(line));
        ferro.env("SPARK_MASTER_WEBUI_PORT", &self.variables["SPARK_MASTER_WEBUI_PORT"]);
        ferro
    }

    pub fn run(&self, line: &str) -> Outcome {
        run(&mut self.ferro(line))
    }

    pub fn start(&self, name: &str, mut command: Command) -> Running<'_> {
        let file = |end| File::create(self.context.path(&format!("{name}.{end}"))).unwrap();
        let child = command.stdout(file("out")).stderr(file("err")).spawn().unwrap();
        Running { lab: self, name: name.to_owned(), child }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.context.path(name)).unwrap_or_default()
    }

    /// The process ids of the job that holds for `name`, once there are `count`.
    pub fn pids(&self, name: &str, count: usize) -> Vec<String> {
        eventually(name, || {
            let pids = Vec::from_iter(self.read(&format!("{name}.pids")).lines().map(String::from));
            (pids.len() >= count).then_some(pids)
        })
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.script_command("down").status();
    }
}

pub struct Running<'a> {
    lab: &'a Lab,
    name: String,
    child: Child,
}

impl Running<'_> {
    /// Waits for the text on stderr.
    pub fn until(&self, text: &str) {
        eventually(text, || self.stream("err").contains(text).then_some(()));
    }

    pub fn finish(mut self) -> Outcome {
        let code = eventually(&self.name, || self.child.try_wait().unwrap()).code();
        Outcome { code, stdout: self.stream("out"), stderr: self.stream("err") }
    }

    fn stream(&self, end: &str) -> String {
        self.lab.read(&format!("{}.{end}", self.name))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{} said:\n{}", self.name, self.stream("err"));
        }
        let _ = (self.child.kill(), self.child.wait());
    }
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_mins(4), "still waiting for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// The driver's id, found as Airflow finds it.
pub fn driver_id(outcome: &Outcome) -> String {
    let is_part = |c: char| c.is_ascii_digit() || c == '-';
    let mut numbers =
        outcome.stderr.split("driver-").skip(1).flat_map(|rest| rest.split(|c| !is_part(c)).next());
    format!("driver-{}", numbers.find(|number| !number.is_empty()).unwrap())
}
