//! What Spark lays over Hadoop's site files (`SparkHadoopUtil`).

use crate::{Conf, Env, Release};

/// A key, its value and where that came from.
pub type Assignment = (String, String, &'static str);

/// What goes below `hive-site.xml`.
pub fn from_environment(env: &Env, release: &Release) -> Vec<Assignment> {
    let (Some(id), Some(secret)) = (env.get("AWS_ACCESS_KEY_ID"), env.get("AWS_SECRET_ACCESS_KEY"))
    else {
        return Vec::new();
    };
    let ids = ["fs.s3.awsAccessKeyId", "fs.s3n.awsAccessKeyId", "fs.s3a.access.key"]
        .map(|key| (key, Some(id)));
    let secrets = ["fs.s3.awsSecretAccessKey", "fs.s3n.awsSecretAccessKey", "fs.s3a.secret.key"]
        .map(|key| (key, Some(secret)));
    let others = [
        ("fs.s3a.endpoint", env.get("AWS_ENDPOINT_URL").filter(|_| !release.pins_s3_endpoint)),
        ("fs.s3a.session.token", env.get("AWS_SESSION_TOKEN")),
    ];
    let all = ids.into_iter().chain(secrets).chain(others);
    all.filter_map(|(key, value)| Some((key.into(), value?.into(), "the AWS variables"))).collect()
}

/// What goes above it. `is_set` tells whether Hadoop has a value for a key so far.
pub fn from_settings(
    conf: &Conf,
    release: &Release,
    is_set: impl Fn(&str) -> bool,
) -> Vec<Assignment> {
    let mut defaults = vec![
        ("mapreduce.fileoutputcommitter.algorithm.version", "1"),
        ("fs.s3a.downgrade.syncable.exceptions", "true"),
    ];
    let has = |key: &str| is_set(key) || conf.get(&format!("spark.hadoop.{key}")).is_some();
    if release.pins_s3_endpoint && !has("fs.s3a.endpoint") && !has("fs.s3a.endpoint.region") {
        defaults.push(("fs.s3a.endpoint", "s3.amazonaws.com"));
    }
    let mut all: Vec<_> = defaults
        .into_iter()
        .map(|(key, value)| (key.into(), value.into(), "Spark's defaults"))
        .collect();
    all.extend(
        conf.with_prefix("spark.hadoop.")
            .map(|(key, it)| (key.into(), it.value.clone(), "spark.hadoop.*")),
    );
    all.extend(
        conf.with_prefix("spark.hive.")
            .map(|(key, it)| (format!("hive.{key}"), it.value.clone(), "spark.hive.*")),
    );
    let buffer = conf.get("spark.buffer.size").unwrap_or("65536");
    all.push(("io.file.buffer.size".into(), buffer.into(), "spark.buffer.size"));
    all
}
