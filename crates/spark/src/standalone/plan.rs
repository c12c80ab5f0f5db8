//! The driver that a master is asked for, in the terms of either protocol.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::environment::{self, Variables};
use super::{ASK_TIMEOUT_KEY, Protocol};
use crate::args::Flag;
use crate::checks::Finding;
use crate::units::{self, Unit};
use crate::{Conf, Disk, Env, Job, Language, Origin, Problem, Release, Result, Setting, launch};

const SUBMIT_TIME_KEY: &str = "spark.app.submitTime";

#[derive(Clone, Debug)]
pub struct Plan {
    pub file: String,
    /// Empty for a script, which only Mesos takes.
    pub main_class: String,
    pub arguments: Vec<String>,
    pub conf: Conf,
    pub demand: Demand,
    pub supervise: bool,
    pub rest_variables: Variables,
    pub withheld: Vec<String>,
    /// The rest is filled in only if RPC may be used.
    pub rpc_variables: Variables,
    pub module_options: Vec<String>,
    pub driver_options: Vec<String>,
    release: &'static Release,
}

/// What one process needs of a worker.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub cores: i32,
    pub mib: i32,
    /// Such as GPUs.
    pub resources: Vec<(String, i32)>,
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} core{}", self.cores, if self.cores == 1 { "" } else { "s" })?;
        self.resources.iter().try_for_each(|(name, amount)| write!(f, ", {amount} {name}"))?;
        write!(f, " and {} MiB", self.mib)
    }
}

impl Plan {
    /// `now` is in milliseconds since 1970.
    pub fn new(job: &Job, env: &Env, disk: &dyn Disk, now: i64) -> Result<Self> {
        let main_class = match (job.application.language, &job.application.main_class) {
            (Language::Jvm, Some(class)) => class.clone(),
            (Language::Jvm, None) => {
                return Err(Problem::new("no main class is set").hint("name one with --class"));
            }
            _ => String::new(),
        };
        let heap = launch::heap_bytes(job, &Env::default())?;
        let mut conf = job.driver_conf(disk);
        conf.set_if_missing(SUBMIT_TIME_KEY, now.to_string(), Origin::Default);
        respell_amounts(&mut conf, heap)?;
        let demand = Demand {
            cores: conf.number(Flag::DriverCores.key())?.unwrap_or(1),
            mib: i32::try_from(heap >> 20).unwrap_or(i32::MAX),
            resources: resources(&conf, "spark.driver.resource.")?,
        };
        let (rest_variables, withheld) = environment::for_rest(env, &conf, job.release);
        Ok(Self {
            file: job.application.primary.to_string(),
            main_class,
            arguments: job.application.arguments.clone(),
            demand,
            supervise: conf.boolean(Flag::Supervise.key(), false)?,
            conf,
            rest_variables,
            release: job.release,
            withheld,
            rpc_variables: Vec::new(),
            module_options: Vec::new(),
            driver_options: Vec::new(),
        })
    }

    /// Adds what the master works out itself for a REST request.
    pub fn complete_for_rpc(&mut self, env: &Env, module_options: Vec<String>) -> Result<()> {
        if !self.file.contains(':')
            || !crate::Resource::from_uri(&self.file).path().ends_with(".jar")
        {
            return Err(Problem::new(format!("{} is not a jar", self.file))
                .hint("in standalone cluster mode, the job's file must end in .jar"));
        }
        (self.rpc_variables, self.withheld) = environment::for_rpc(env, &self.conf, self.release)?;
        self.module_options = module_options;
        let options = self.conf.get(Flag::DriverJavaOptions.key()).unwrap_or_default();
        self.driver_options = crate::option_string::split_command(options);
        self.conf.set_if_missing(ASK_TIMEOUT_KEY, "10s", Origin::Default);
        Ok(())
    }

    pub fn variables(&self, protocol: Protocol) -> &Variables {
        if protocol == Protocol::Rpc { &self.rpc_variables } else { &self.rest_variables }
    }

    /// The driver's JVM options over RPC. The settings travel among them.
    pub fn java_options(&self) -> Vec<String> {
        let settings = self.conf.iter().map(|at| format!("-D{}={}", at.key, at.value));
        let own = self.driver_options.iter().cloned();
        self.module_options.iter().cloned().chain(settings).chain(own).collect()
    }

    /// The entries of a setting that is spelled like `PATH`.
    pub(super) fn path_entries(&self, flag: Flag) -> Vec<&str> {
        let path = self.conf.get(flag.key()).map(|path| path.trim_end_matches(':'));
        path.into_iter().flat_map(|path| path.split(':')).collect()
    }

    /// The time that tells this submit from others of the same job, unless the user fixed it.
    pub fn submit_time(&self) -> Option<&str> {
        let own = self.conf.setting(SUBMIT_TIME_KEY).filter(|at| at.origin == Origin::Default);
        own.map(|setting| setting.value.as_str())
    }

    pub fn withheld_finding(&self) -> Option<Finding> {
        let problem =
            Problem::new("variables that look like credentials are not sent to the driver")
                .evidence(self.withheld.join(", "))
                .hint(format!("list those that it needs in {}", environment::SEND_KEY));
        (!self.withheld.is_empty()).then(|| Finding::warning("withheld-variables", problem))
    }

    pub fn executor_demand(&self) -> Result<Demand> {
        let mib = self.conf.mib(Flag::ExecutorMemory.key())?.unwrap_or(1024);
        Ok(Demand {
            cores: self.conf.number(Flag::ExecutorCores.key())?.unwrap_or(1),
            mib: i32::try_from(mib).unwrap_or(i32::MAX),
            resources: resources(&self.conf, "spark.executor.resource.")?,
        })
    }

    pub fn rest_body(&self, spark_version: &str) -> Value {
        let variables: BTreeMap<_, _> = self.rest_variables.iter().cloned().collect();
        let mut body = json!({
            "action": "CreateSubmissionRequest",
            "clientSparkVersion": spark_version,
            "appResource": self.file,
            "mainClass": self.main_class,
            "appArgs": self.arguments,
            "environmentVariables": variables,
        });
        // The macro would copy them once more.
        body["sparkProperties"] = self.conf.iter().map(|at| (&*at.key, &*at.value)).collect();
        body
    }
}

/// The master reads a bare size as bytes, and a count with a space in it not at all.
fn respell_amounts(conf: &mut Conf, heap: u64) -> Result<()> {
    let mut respelled = Vec::new();
    if let Some(memory) = conf.setting(Flag::DriverMemory.key())
        && memory.bytes(Unit::BYTE)? != heap
    {
        respelled.push(Setting { value: units::spell(heap), ..memory.clone() });
    }
    for flag in [Flag::DriverCores, Flag::ExecutorCores, Flag::TotalExecutorCores] {
        let trimmed = |at: &Setting| Setting { value: at.value.trim().to_owned(), ..at.clone() };
        respelled.extend(conf.setting(flag.key()).map(trimmed));
    }
    respelled.into_iter().for_each(|setting| conf.insert(setting));
    Ok(())
}

fn resources(conf: &Conf, prefix: &str) -> Result<Vec<(String, i32)>> {
    let mut amounts = Vec::new();
    for (rest, setting) in conf.with_prefix(prefix) {
        if let Some(name) = rest.strip_suffix(".amount") {
            amounts.push((name.to_owned(), setting.number()?));
        }
    }
    amounts.retain(|(_, amount)| *amount > 0);
    Ok(amounts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::tests::job;
    use crate::resource::tests::EmptyDisk;

    fn plan(line: &str, defaults: &str) -> Result<Plan> {
        let line = format!("--master spark://a:1 --deploy-mode cluster --class A {line}");
        let mut plan = Plan::new(&job(&line, defaults, &[])?, &Env::default(), &EmptyDisk, 7)?;
        plan.complete_for_rpc(&Env::default(), vec!["--add-opens=x".to_owned()])?;
        Ok(plan)
    }

    #[test]
    fn a_bare_driver_memory_counts_in_mib_on_both_protocols() {
        let plan = plan("--driver-memory 2048 a.jar", "").unwrap();
        assert_eq!((plan.demand.mib, plan.conf.get("spark.driver.memory")), (2048, Some("2g")));
    }

    #[test]
    fn the_users_options_come_last_and_so_win() {
        let options = plan("--driver-java-options -Da=1 a.jar", "").unwrap().java_options();
        assert_eq!([&options[0], options.last().unwrap()], ["--add-opens=x", "-Da=1"]);
    }

    #[test]
    fn what_rpc_cannot_carry_is_refused() {
        assert!(plan("spark-internal", "").unwrap_err().message.contains("not a jar"));
        let problem = plan("a.jar", "spark.driver.resource.gpu.amount 0.5").unwrap_err();
        assert!(problem.to_string().contains("defaults.conf:1"));
    }
}
