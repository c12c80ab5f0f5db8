//! The Python and R shells. They start their own interpreter, which starts the JVM later with the
//! arguments that it finds in a variable.

use super::{api_mode_is_connect, forwarded, with_libraries};
use crate::args::{Arguments, Flag};
use crate::{Env, Installation, Job, Origin, Problem, Result, option_string};

#[derive(Clone, Debug)]
pub struct Interpreter {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: Env,
}

pub fn python(job: &Job, arguments: &Arguments, env: &Env) -> Result<Interpreter> {
    if let Some(first) = arguments.application_arguments.first() {
        return Err(takes_no_file("PySpark", first));
    }
    let mut arguments = forwarded(job, arguments);
    let mut env = with_libraries(job, env);
    let remote =
        arguments.get(Flag::Remote).or(from_conf_flag(job, "spark.remote")).map(String::from);
    if job.release.launches_connect {
        let connect = api_mode_is_connect(job, &env);
        env.set("SPARK_API_MODE", if connect { "connect" } else { "classic" });
        if connect && remote.is_none() {
            let master = arguments.get(Flag::Master).or(from_conf_flag(job, "spark.master"));
            env.set("MASTER", master.unwrap_or("local"));
            env.set("SPARK_CONNECT_MODE_ENABLED", "1");
        }
        // Python starts the server itself, and that JVM must be a classic one.
        arguments.options.retain(|(flag, value)| {
            let key = value.split_once('=').filter(|_| *flag == Flag::Conf).map(|(key, _)| key);
            !matches!(key.unwrap_or(flag.key()), "spark.remote" | "spark.api.mode")
        });
    }
    if let Some(remote) = remote {
        env.set("SPARK_REMOTE", remote);
        env.set("SPARK_CONNECT_MODE_ENABLED", "1");
    }
    env.set("PYSPARK_SUBMIT_ARGS", option_string::join(&arguments.to_words()));
    let worker = from_conf_flag(job, "spark.pyspark.python");
    let program = from_conf_flag(job, "spark.pyspark.driver.python").or(worker);
    let program = program.or(env.get("PYSPARK_DRIVER_PYTHON")).or(env.get("PYSPARK_PYTHON"));
    let program = program.unwrap_or("python3").to_owned();
    worker.into_iter().for_each(|worker| env.set("PYSPARK_PYTHON", worker));
    let options = env.setting("PYSPARK_DRIVER_PYTHON_OPTS", "Python's options");
    let arguments = options.as_ref().map_or(Ok(Vec::new()), option_string::split)?;
    Ok(Interpreter { program, arguments, env })
}

pub fn r(job: &Job, arguments: &Arguments, env: &Env, spark: &Installation) -> Result<Interpreter> {
    let first = arguments.application_arguments.first();
    if let Some(script) = first.filter(|word| word.to_lowercase().ends_with(".r")) {
        return Err(takes_no_file("SparkR", script));
    }
    let mut env = with_libraries(job, env);
    env.set("SPARKR_SUBMIT_ARGS", option_string::join(&forwarded(job, arguments).to_words()));
    env.set("R_PROFILE_USER", format!("{}/R/lib/SparkR/profile/shell.R", spark.home));
    let program = from_conf_flag(job, "spark.r.shell.command").or(env.get("SPARKR_DRIVER_R"));
    Ok(Interpreter { program: program.unwrap_or("R").to_owned(), arguments: Vec::new(), env })
}

/// Stock's launcher looks at `--conf` alone for these, not at the properties files.
fn from_conf_flag<'a>(job: &'a Job, key: &str) -> Option<&'a str> {
    let setting = job.conf.setting(key).filter(|at| matches!(at.origin, Origin::Flag(_)))?;
    Some(setting.value.as_str()).filter(|value| !value.is_empty())
}

fn takes_no_file(shell: &str, word: &str) -> Problem {
    let word = word.split('=').next().unwrap_or(word);
    Problem::new(format!("the {shell} shell takes only Spark's options, not {word}"))
        .hint("run a file with `ferro submit FILE`")
}
