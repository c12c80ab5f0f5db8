//! What a cluster-mode submit asks of YARN, as plain values. This mirrors `yarn.Client`.

mod command;
mod environment;
pub mod hadoop_conf;
pub mod handover;
mod options;
pub mod queues;
mod shipments;
mod sizes;
pub mod waiting;

use std::collections::BTreeMap;

pub use options::{Options, read_as_spark};
pub use shipments::{Shipment, Source, Staged, cache_properties};
pub use sizes::{Container, Limits, Sizes};

use crate::checks::Finding;
use crate::{Application, Conf, Env, Job, Redactor, Resource, Result};

/// The names under which a container sees the conf archive and Spark's jars.
pub const CONF_LINK: &str = "__spark_conf__";
const JARS_LINK: &str = "__spark_libs__";

/// The entries of the conf archive.
pub const PROPERTIES_FILE: &str = "__spark_conf__.properties";
pub const CACHE_FILE: &str = "__spark_dist_cache__.properties";
pub const HADOOP_CONF_FILE: &str = "__spark_hadoop_conf__.xml";
pub const HADOOP_CONF_FOLDER: &str = "__hadoop_conf__";

pub const ARCHIVE_KEY: &str = "spark.yarn.archive";
pub const JARS_KEY: &str = "spark.yarn.jars";
pub const KEYTAB_KEY: &str = "spark.kerberos.keytab";
pub const PRINCIPAL_KEY: &str = "spark.kerberos.principal";

/// What a plan needs from this machine.
pub struct Facts<'a> {
    pub env: &'a Env,
    pub module_options: &'a [String],
    /// `spark.yarn.archive`, or the files that `spark.yarn.jars` names, with its patterns expanded.
    pub spark_jars: SparkJars,
    /// PySpark's and Py4J's zips.
    pub python_archives: Vec<Resource>,
    /// Empty unless the containers need the nodes' own Hadoop.
    pub hadoop_class_path: Vec<String>,
    pub keytab: Option<Resource>,
    pub ivy_settings: Option<Resource>,
    /// Random text, which keeps the links to those two apart from the user's files.
    pub unique: String,
}

pub enum SparkJars {
    Installed,
    Archive(Resource),
    Listed(Vec<Resource>),
}

pub struct Plan {
    /// What the application master reads.
    pub conf: Conf,
    pub options: Options,
    pub sizes: Sizes,
    pub shipments: Vec<Shipment>,
    pub findings: Vec<Finding>,
    environment: BTreeMap<String, String>,
    command: command::Command,
}

impl Plan {
    /// `conf` is the job's `driver_conf`.
    pub fn new(job: &Job, mut conf: Conf, facts: &Facts) -> Result<Self> {
        let read = read_as_spark(&conf, facts.env);
        // YARN hands these out. Left in, the driver would serve them a second time.
        for key in ["spark.jars", "spark.files", "spark.archives"] {
            conf.remove(key);
        }
        let sizes = Sizes::new(&read, job.release)?;
        let application: &Application = &job.application;
        let (shipments, findings) = shipments::list(application, &read, facts, &mut conf)?;
        Ok(Self {
            options: Options::new(&read)?,
            environment: environment::build(application, &read, facts, &mut conf)?,
            command: command::Command::new(job, &read, facts, &sizes.driver)?,
            conf,
            sizes,
            shipments,
            findings,
        })
    }

    pub fn command(&self, app_id: &str) -> Vec<String> {
        self.command.words(app_id)
    }

    pub fn redacted_command(&self, app_id: &str, redactor: &Redactor) -> Vec<String> {
        self.command.redacted(redactor).words(app_id)
    }

    pub fn environment(&self, staging: &str, user: &str) -> BTreeMap<String, String> {
        let mut variables = self.environment.clone();
        variables.insert("SPARK_YARN_STAGING_DIR".into(), staging.into());
        variables.entry("SPARK_USER".into()).or_insert_with(|| user.into());
        variables
    }
}

/// A path on the submitting machine as the nodes spell it (`spark.yarn.config.gatewayPath`).
fn on_cluster(conf: &Conf, path: &str) -> String {
    match (conf.get("spark.yarn.config.gatewayPath"), conf.get("spark.yarn.config.replacementPath"))
    {
        (Some(here), Some(there)) => path.replace(here, there),
        _ => path.to_owned(),
    }
}

fn resources<'a>(conf: &'a Conf, key: &str) -> impl Iterator<Item = Resource> + 'a {
    conf.setting(key).into_iter().flat_map(crate::Setting::list).map(Resource::from_uri)
}

/// Whether the file is on every node already.
fn is_on_nodes(resource: &Resource) -> bool {
    resource.scheme() == "local"
}

fn prefers_ipv6(env: &Env) -> bool {
    let options =
        ["JAVA_TOOL_OPTIONS", "SPARK_SUBMIT_OPTS"].into_iter().flat_map(|name| env.get(name));
    options
        .flat_map(str::split_whitespace)
        .any(|option| option == "-Djava.net.preferIPv6Addresses=true")
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::resource::tests::EmptyDisk;

    pub(crate) fn plan(line: &str) -> Result<Plan> {
        let line = format!("--master yarn --deploy-mode cluster --class A {line}");
        let job = crate::job::tests::job(&line, "", &[("HADOOP_CONF_DIR", "/etc")])?;
        let facts = Facts {
            env: &Env::default(),
            module_options: &[],
            spark_jars: SparkJars::Installed,
            python_archives: Vec::new(),
            hadoop_class_path: Vec::new(),
            keytab: None,
            ivy_settings: None,
            unique: String::new(),
        };
        Plan::new(&job, job.driver_conf(&EmptyDisk), &facts)
    }
}
