//! `ferro java`: in an image's entrypoint, it gives an executor the driver's tuned start.

use std::process::ExitCode;

use anyhow::{Context, Result};
use spark::Conf;
use spark::launch::Jvm;

use crate::site::{self, Site};
use crate::toolchain::{self, java};
use crate::{cache, process, tuning};

/// Becomes the JVM. Stock's executors read no `spark-env.sh`, and nothing is installed or built.
pub fn run(words: &[String]) -> Result<ExitCode> {
    let (mut words, mut env) = (words.to_vec(), site::environment());
    let java = java::of_stock(&env)?.context("no Java was found: set JAVA_HOME")?;
    let cache = cache::open(&env);
    if let Some(mut jvm) = Jvm::parse(&words, &env)
        && let Some(spark) = toolchain::find_spark(&env, &cache, None)?
    {
        let conf = Conf::default();
        tuning::python::apply(&conf, &cache, &mut jvm.env)?;
        tuning::apply(&mut jvm, &Site { spark, env, cache }, &java, &conf)?;
        (words, env) = (jvm.to_words(), jvm.env);
    }
    Err(process::exec(process::command(java.program(), &env).args(words)).into())
}
