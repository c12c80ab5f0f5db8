//! The command that starts a driver on this machine (`SparkSubmitCommandBuilder`).

mod class_path;
mod command;
pub mod shell;
pub mod tuning;

use crate::args::{
    Arguments, CONNECT_SERVER_CLASS, CONNECT_SHELL_CLASS, Flag, THRIFT_SERVER_CLASS,
};
use crate::units::{self, Unit};
use crate::{Env, Installation, Job, Master, Resource, Result, Setting, option_string};

pub use command::Jvm;

pub const MAIN_CLASS: &str = "org.apache.spark.deploy.SparkSubmit";
const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

/// What the launcher reads from the installation.
pub struct Launcher<'a> {
    pub spark: &'a Installation,
    /// The constants of `JavaModuleOptions`.
    pub module_options: Vec<String>,
    /// The lines of `java-opts` in the conf folder.
    pub java_opts: Vec<Setting>,
}

impl Launcher<'_> {
    pub fn driver(&self, job: &Job, arguments: &Arguments, env: &Env) -> Result<Jvm> {
        let heap_bytes = heap_bytes(job, env)?;
        let from_variable = |name| env.setting(name, name);
        let daemon_options = from_variable("SPARK_DAEMON_JAVA_OPTS").filter(|_| is_daemon(job));
        let variables = daemon_options.into_iter().chain(from_variable("SPARK_SUBMIT_OPTS"));
        let mut options = Vec::new();
        for setting in self.java_opts.iter().cloned().chain(variables) {
            options.extend(option_string::split(&setting)?);
        }
        options.push(format!("-Xmx{}", units::spell(heap_bytes)));
        options.extend(job.driver_java_options()?);
        options.extend(self.module_options.iter().cloned());
        options.extend(job.release.last_jvm_options.iter().map(|option| option.to_string()));

        let connect = uses_connect(job, env);
        let mut arguments = forwarded(job, arguments);
        if connect && env.get("SPARK_SCALA_SHELL") == Some("1") {
            arguments.set(Flag::Class, CONNECT_SHELL_CLASS);
            arguments.resource = Some("connect-shell".to_owned());
        }
        let class_path = class_path::build(job, self.spark, env, connect);
        let main = [MAIN_CLASS.to_owned()].into_iter().chain(arguments.to_words()).collect();
        Ok(Jvm { class_path, options, heap_bytes, main, env: with_libraries(job, env) })
    }
}

/// The folder of `spark-defaults.conf`.
pub fn conf_dir(spark: &Installation, env: &Env) -> String {
    env.get("SPARK_CONF_DIR").map_or_else(|| format!("{}/conf", spark.home), String::from)
}

/// The arguments, with the flags that ferro reads more kindly than stock in their clean form.
fn forwarded(job: &Job, arguments: &Arguments) -> Arguments {
    let mut arguments = arguments.clone();
    for (flag, resources) in job.lists() {
        if arguments.has(flag) {
            arguments.set(flag, Resource::join(resources));
        }
    }
    for (flag, value) in &mut arguments.options {
        if matches!(flag.spec().value, Some("N" | "URL" | "MODE")) {
            *value = value.trim().to_owned();
        }
    }
    arguments
}

pub(crate) fn heap_bytes(job: &Job, env: &Env) -> Result<u64> {
    let key = Flag::DriverMemory.key();
    let daemon = env.setting("SPARK_DAEMON_MEMORY", key).filter(|_| is_daemon(job));
    let setting = daemon.or(job.conf.setting(key).cloned()).or(env.setting("SPARK_MEM", key));
    let Some(setting) = setting else { return Ok(1 << 30) };
    // The JVM reads a bare number as bytes, and Spark as MiB. Only one can be meant.
    let as_bytes = setting.bytes(Unit::BYTE)?;
    let bytes = if as_bytes >= 1 << 24 { as_bytes } else { setting.bytes(Unit::MIB)? };
    if bytes < 1 << 24 {
        return Err(setting.must_be("enough for a JVM").hint("Spark needs 450m or more; try 1g"));
    }
    Ok(bytes)
}

fn is_daemon(job: &Job) -> bool {
    job.application.has_class(THRIFT_SERVER_CLASS)
        || (job.release.launches_connect && job.application.has_class(CONNECT_SERVER_CLASS))
}

fn api_mode_is_connect(job: &Job, env: &Env) -> bool {
    let by_default = env.get("SPARK_CONNECT_MODE") == Some("1");
    job.conf.get("spark.api.mode").map_or(by_default, |mode| mode.eq_ignore_ascii_case("connect"))
}

fn uses_connect(job: &Job, env: &Env) -> bool {
    job.release.launches_connect && (job.master == Master::Connect || api_mode_is_connect(job, env))
}

fn with_libraries(job: &Job, env: &Env) -> Env {
    let mut env = env.clone();
    if let Some(extra) = job.conf.get(Flag::DriverLibraryPath.key()).filter(|at| !at.is_empty()) {
        let path: Vec<_> = env.get(LIBRARY_PATH).into_iter().chain([extra]).collect();
        env.set(LIBRARY_PATH, path.join(":"));
    }
    env
}
