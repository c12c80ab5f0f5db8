//! The driver's class path, in stock's order (`AbstractCommandBuilder.buildClassPath`).

use std::collections::HashSet;

use crate::args::Flag;
use crate::{Env, Installation, Job};

/// What the Spark Connect client replaces with classes of its own.
const SERVER_JARS: [&str; 4] =
    ["spark-sql_", "spark-connect_", "spark-sql-api_", "spark-connect-common_"];

pub(super) fn build(job: &Job, spark: &Installation, env: &Env, connect: bool) -> Vec<String> {
    let extra = job.conf.get(Flag::DriverClassPath.key());
    let default = job.release.default_class_path;
    let default = default.map(|at| job.conf.get(Flag::DriverDefaultClassPath.key()).unwrap_or(at));
    let conf_dir = super::conf_dir(spark, env);
    let after = ["HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH"].map(|at| env.get(at));
    let own = spark_jars(spark, connect);
    let paths = [extra, default, Some(&conf_dir)].into_iter().flatten();
    let paths = paths.chain(own.iter().map(String::as_str)).chain(after.into_iter().flatten());
    let mut seen = HashSet::new();
    let entries = paths.flat_map(|path| path.split(':'));
    entries
        .filter(|entry| !entry.trim().is_empty() && seen.insert(*entry))
        .map(Into::into)
        .collect()
}

fn spark_jars(spark: &Installation, connect: bool) -> Vec<String> {
    let mut jars = Vec::from_iter(spark.jar("slf4j-api-").filter(|_| spark.release.slf4j_first));
    if !connect {
        jars.push(spark.in_jars("*"));
        return jars;
    }
    for name in &spark.jars {
        if name == "connect-repl" {
            jars.push(spark.in_jars("connect-repl/*"));
        } else if !SERVER_JARS.iter().any(|prefix| name.starts_with(prefix)) {
            jars.push(spark.in_jars(name));
        }
    }
    jars
}
