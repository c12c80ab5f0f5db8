//! A real cluster for the length of a test. `lab/README.md` describes it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Running, eventually};
use crate::context::{Context, FERRO, Outcome, project, run, spark_home};

/// Cluster mode under the lab's service account, with pods that fit a small node.
pub const FLAGS: &str = "--master k8s://https://127.0.0.1:6443 --deploy-mode cluster \
    -c spark.kubernetes.authenticate.driver.serviceAccountName=spark \
    -c spark.kubernetes.driver.request.cores=10m -c spark.kubernetes.executor.request.cores=10m";

pub struct Lab {
    pub context: Context,
}

impl Lab {
    pub fn up() -> Self {
        let lab = Self { context: Context::new() };
        lab.control(&["up"]).succeeded();
        lab
    }

    /// Runs `lab/kube`, in the caller's environment since it may install programs.
    pub fn control(&self, words: &[&str]) -> Outcome {
        run(Command::new(project("lab/kube")).args(words).env("KUBE_LAB_STATE", self.path("")))
    }

    /// A path in the cluster's state. Pods see `share` at the same path.
    pub fn path(&self, name: &str) -> PathBuf {
        self.context.path("lab").join(name)
    }

    /// Loads the image `spark:VERSION`.
    pub fn image(&self, version: &str) {
        let home = spark_home(version);
        self.control(&["image", home.to_str().unwrap(), &format!("spark:{version}")]).succeeded();
    }

    /// A command line in the cluster's network, as its administrator. It may begin with variables.
    pub fn command(&self, line: &str) -> Command {
        let default = || dirs::cache_dir().unwrap().join("kube-lab").into();
        let mut command = self.context.command(project("lab/kube"));
        command.env("KUBE_LAB_TOOLS", std::env::var_os("KUBE_LAB_TOOLS").unwrap_or_else(default));
        command.env("KUBE_LAB_STATE", self.path(""));
        command.args(["exec", "env"]).args(shlex::split(line).unwrap());
        command
    }

    pub fn ferro(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(&format!("{FERRO} {line}")))
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> Outcome {
        run(&mut self.command(&format!("kubectl {line}"))).succeeded()
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        self.kubectl(&format!("apply -f {}", self.context.write("applied.yaml", yaml).display()));
    }

    /// The items of `kubectl get`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Vec<Value> {
        serde_json::from_value(self.kubectl(&format!("get {what} -o json")).json()["items"].take())
            .unwrap()
    }

    #[track_caller]
    pub fn await_count(&self, what: &str, count: usize) -> Vec<Value> {
        let look = || Some(self.get(what)).filter(|items| items.len() == count);
        eventually(&format!("{count} of {what}"), look)
    }

    /// The API server goes by a cache of the roles, which lags behind a grant.
    #[track_caller]
    pub fn await_right(&self, account: &str, action: &str) {
        let line = format!("kubectl auth can-i {action} --as system:serviceaccount:{account}");
        eventually(&line, || (run(&mut self.command(&line)).code == Some(0)).then_some(()));
    }

    #[track_caller]
    pub fn assert_no_failed_mount(&self) {
        let mut events = self.get("events -A --field-selector reason=FailedMount");
        events
            .retain(|event| event["involvedObject"]["name"].as_str().unwrap().ends_with("-driver"));
        assert!(events.is_empty(), "{events:?}");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.control(&["down"]);
    }
}
