//! What a plan needs from outside the job: files, variables and random ids.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::names::{Ids, Seed};
use crate::{Conf, Disk, Env, Job, Origin, Problem, Result};

pub const DRIVER_TEMPLATE: &str = "spark.kubernetes.driver.podTemplateFile";
pub const EXECUTOR_TEMPLATE: &str = "spark.kubernetes.executor.podTemplateFile";
pub(super) const KEYTAB: &str = "spark.kerberos.keytab";
pub(super) const KRB5_FILE: &str = "spark.kubernetes.kerberos.krb5.path";
/// The most that a ConfigMap or a Secret holds, and so the most that is read of any file.
pub const SIZE_LIMIT: u64 = 1 << 20;

pub struct Inputs {
    /// What `conf` gives.
    pub conf: Conf,
    pub env: Env,
    pub ids: Ids,
    /// The submitter's name to Hadoop.
    pub user: String,
    pub spark_version: String,
    /// The files that `named_files` lists, by their setting.
    pub files: BTreeMap<&'static str, File>,
    /// Those in Spark's conf folder that `travels` accepts.
    pub conf_files: Vec<File>,
    /// Those in `HADOOP_CONF_DIR`, if that is set.
    pub hadoop_files: Option<Vec<File>>,
    pub delegation_tokens: Option<Vec<u8>>,
    /// For each archive that is uploaded only once, by its URI: a name that its content decides.
    pub reusable: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct File {
    pub name: String,
    /// Cut off just past `SIZE_LIMIT`.
    pub bytes: Vec<u8>,
}

impl Inputs {
    pub(super) fn file(&self, key: &str) -> Option<&File> {
        self.files.get(key)
    }
}

impl File {
    pub(super) fn text(&self) -> Result<&str> {
        str::from_utf8(&self.bytes)
            .map_err(|_| Problem::new(format!("{} is not UTF-8 text", self.name)))
    }

    /// As `text`, but it follows a byte-order mark.
    pub(super) fn decoded(&self) -> Result<Cow<'_, str>> {
        match jvm::decode(&self.bytes) {
            (text, true) if !text.contains(char::REPLACEMENT_CHARACTER) => Ok(text),
            _ => self.text().map(Cow::from).map_err(|problem| problem.hint("save it as UTF-8")),
        }
    }
}

/// The driver's settings, with the time of the submit.
pub fn conf(job: &Job, disk: &dyn Disk, seed: &Seed) -> Conf {
    let (mut conf, now) = (job.driver_conf(disk), seed.millis.to_string());
    conf.set_if_missing("spark.app.submitTime", now, Origin::Derived("the clock"));
    conf
}

/// The settings whose files go into the objects, with the place of each.
pub fn named_files(conf: &Conf) -> impl Iterator<Item = (&'static str, &str)> {
    let keys = [
        DRIVER_TEMPLATE,
        EXECUTOR_TEMPLATE,
        KEYTAB,
        KRB5_FILE,
        "spark.kubernetes.authenticate.driver.caCertFile",
        "spark.kubernetes.authenticate.driver.clientCertFile",
        "spark.kubernetes.authenticate.driver.clientKeyFile",
    ];
    let named = keys.into_iter().filter_map(|key| Some((key, conf.get(key)?.trim())));
    named.filter(|(key, place)| !(*key == KEYTAB && place.starts_with("local:")))
}

/// Whether a file of this name in the conf folder goes to the driver (`KubernetesClientUtils`).
pub fn travels(name: &str) -> bool {
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_settings = name.starts_with("spark") && ends(&["conf", "properties"]);
    !is_settings && !ends(&[".template", ".gz", ".zip", ".jar", ".tar"])
}
