//! Hadoop's configuration as stock's JVM would see it.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jvm::jar::Jar;
use spark::yarn::hadoop_conf::{self, Assignment};
use spark::{Conf, Env, Installation, Release};

use crate::{cache, toolchain};

/// The folders that held a submit's site files, kept so that later commands find its cluster.
pub const FOLDERS_KEY: &str = "spark.ferro.yarn.confPath";

/// Each file overrides those before it.
const FILES: [&str; 9] = [
    "core-default.xml",
    "core-site.xml",
    "hdfs-rbf-site.xml",
    "hdfs-site.xml",
    "mapred-default.xml",
    "mapred-site.xml",
    "yarn-default.xml",
    "yarn-site.xml",
    "resource-types.xml",
];

/// Only the containers need Hadoop's defaults, which come from the jars of `spark`.
pub fn load(env: &Env, conf: &Conf, spark: Option<&Installation>) -> Result<hadoop::Site> {
    let mut site = hadoop::Site::new(folders(env, conf), variables(env));
    let defaults = spark.map(|spark| defaults(spark, env)).transpose()?.unwrap_or_default();
    for name in FILES {
        match defaults.get(name) {
            Some(layer) => site.load_layer(name, layer),
            None => site.load(name)?,
        }
    }
    let release = spark.map_or(Release::DEFAULT, |spark| spark.release);
    assign(&mut site, hadoop_conf::from_environment(env, release));
    for (key, value) in side_file(&site, "hive-site.xml")?.entries() {
        site.set(key, value, "hive-site.xml");
    }
    let settings = hadoop_conf::from_settings(conf, release, |key| site.get(key).is_some());
    assign(&mut site, settings);
    Ok(site)
}

/// Hadoop's `*-default.xml`, by name. To parse them takes longer than all else in a small submit.
fn defaults(spark: &Installation, env: &Env) -> Result<HashMap<String, hadoop::Layer>> {
    let Some(path) = hadoop_jar(spark) else { return Ok(HashMap::new()) };
    let read = || {
        let jar = Jar::open(&path).with_context(|| format!("cannot read {path}"))?;
        let layer = |name: &str| {
            let (mut site, xml) = (hadoop::Site::default(), jar.read(name)?);
            site.load_text(name, &String::from_utf8_lossy(xml.as_deref().unwrap_or(b"<a/>")))?;
            Ok((name.to_owned(), site.into_layer()))
        };
        FILES.into_iter().filter(|name| name.ends_with("-default.xml")).map(layer).collect()
    };
    toolchain::cached(&cache::open(env), spark, "Hadoop defaults", [path.clone()], read)
}

/// A file that lies beside the site files but is no part of them.
pub fn side_file(site: &hadoop::Site, name: &str) -> Result<hadoop::Site> {
    let mut other = site.sibling();
    other.load(name)?;
    Ok(other)
}

/// A "Hadoop free" build of Spark has none.
pub fn hadoop_jar(spark: &Installation) -> Option<String> {
    spark.jar("hadoop-client-api-")
}

/// What the nodes' own Hadoop adds to a container's class path.
pub fn node_class_path(site: &hadoop::Site) -> Vec<String> {
    const YARN: &str = "$HADOOP_CONF_DIR,$HADOOP_COMMON_HOME/share/hadoop/common/*,\
        $HADOOP_COMMON_HOME/share/hadoop/common/lib/*,$HADOOP_HDFS_HOME/share/hadoop/hdfs/*,\
        $HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*,$HADOOP_YARN_HOME/share/hadoop/yarn/*,\
        $HADOOP_YARN_HOME/share/hadoop/yarn/lib/*";
    const MAPREDUCE: &str = "$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/*,$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/lib/*";
    let entries = |(key, default): (&str, &str)| match site.list(key) {
        none if none.is_empty() => default.split(',').map(String::from).collect(),
        entries => entries,
    };
    [("yarn.application.classpath", YARN), ("mapreduce.application.classpath", MAPREDUCE)]
        .into_iter()
        .flat_map(entries)
        .collect()
}

/// The name that Java knows as `user.name`.
pub fn system_user(env: &Env) -> String {
    uzers::get_current_username()
        .and_then(|name| name.into_string().ok())
        .or_else(|| env.get("USER").map(String::from))
        .unwrap_or_else(|| "?".into())
}

fn assign(site: &mut hadoop::Site, assignments: Vec<Assignment>) {
    assignments.iter().for_each(|(key, value, source)| site.set(key, value, source));
}

fn folders(env: &Env, conf: &Conf) -> Vec<PathBuf> {
    let from_env = ["SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH"]
        .map(|name| env.get(name));
    let paths = conf
        .get(FOLDERS_KEY)
        .map_or_else(|| from_env.into_iter().flatten().collect(), |path| vec![path]);
    let entries = paths
        .into_iter()
        .flat_map(|path| path.split(':'))
        .filter(|entry| !entry.ends_with('*') && !entry.ends_with(".jar"));
    entries.flat_map(std::path::absolute).collect()
}

fn variables(env: &Env) -> HashMap<String, String> {
    let mut all: HashMap<_, _> =
        env.iter().map(|(name, value)| (format!("env.{name}"), value.to_owned())).collect();
    all.insert("user.name".into(), system_user(env));
    all.extend(env.get("HOME").map(|home| ("user.home".into(), home.into())));
    let options =
        ["JAVA_TOOL_OPTIONS", "SPARK_SUBMIT_OPTS"].into_iter().flat_map(|name| env.get(name));
    let properties = options
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_prefix("-D")?.split_once('='));
    all.extend(properties.map(|(key, value)| (key.into(), value.into())));
    all
}
