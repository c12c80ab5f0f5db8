//! Whether a submit needs stock, as far as that depends on the site files and the jars.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hadoop::Location;
use jvm::jar::Jar;
use spark::yarn::{ARCHIVE_KEY, JARS_KEY, handover, read_as_spark};
use spark::{Conf, Job, Language, Resource};

use super::inputs;
use super::shared_jars::Jars;
use crate::site::LocalDisk;
use crate::storage::configuration::{self, side_file};
use crate::storage::{Storage, advise, stores};
use crate::submission::Submission;
use crate::{application, output};

const PROVIDERS: &str = "META-INF/services/org.apache.spark.security.HadoopDelegationTokenProvider";

/// What goes wrong on this machine would go wrong in the submit too, which reports it in its turn.
/// A NameNode may fail only now, and the job would then start without a token that it needs.
pub fn needs_stock(submission: &Submission) -> Result<Option<String>> {
    let mut secured = None;
    match (reason(submission, &mut secured).unwrap_or_default(), secured) {
        (None, Some((storage, roots))) => key_server(&storage, &roots).map_err(advise),
        (reason, _) => Ok(reason),
    }
}

fn key_server(storage: &Storage, roots: &[Location]) -> Result<Option<String>> {
    for root in roots {
        let asking = output::when_slow("HDFS", storage.files.key_provider(root));
        let reason = match storage.runtime.block_on(asking) {
            Ok(None) => continue,
            Ok(Some(_)) => format!("the job needs a token of the key server of {root}"),
            Err(hadoop::Error::Unreachable(cause)) => {
                format!("{root} does not say whether the job needs a key server's token ({cause})")
            }
            Err(error) => return Err(error.into()),
        };
        return Ok(Some(reason));
    }
    Ok(None)
}

/// As far as this machine can tell. `secured` gets the file systems that remain to be asked.
fn reason(
    submission: &Submission,
    secured: &mut Option<(Storage, Vec<Location>)>,
) -> Result<Option<String>> {
    let Submission { site, job, .. } = submission;
    if site.spark.jar("spark-yarn_").is_none() {
        return Ok(Some("this Spark has no spark-yarn jar".into()));
    }
    if job.application.language == Language::R && local_jars(job).any(|it| has_r_package(&it)) {
        return Ok(Some("a jar holds an R package to build".into()));
    }
    let conf = read_as_spark(&job.driver_conf(&LocalDisk), &site.env);
    let hadoop = configuration::load(&site.env, &conf, None)?;
    let hbase = side_file(&hadoop, "hbase-site.xml").unwrap_or_default();
    let lookup = |key: &str| match key.starts_with("hbase.") {
        true => hbase.get(key).or_else(|| hadoop.get(key)).filter(|_| may_have_hbase(submission)),
        false => hadoop.get(key),
    };
    if let Some(reason) = handover::reason(&conf, &site.env, lookup)? {
        return Ok(Some(reason));
    }
    let storage = Storage::new(hadoop, &site.env, &conf, job.proxy_user.as_deref())?;
    let staging = storage.staging_base(&conf, &site.env, &storage.files.login().user)?;
    if !staging.is_supported() {
        return Ok(Some(format!("ferro cannot stage files on {}:", staging.scheme)));
    }
    if let Some(file) = files(job, &conf).find(|file| !inputs::can_ship(file)) {
        return Ok(Some(format!("ferro cannot read from {}:", file.scheme())));
    }
    let mut in_stores = files(job, &conf).filter(|file| fetch::store::handles(file.scheme()));
    if let Some(setting) =
        in_stores.find_map(|it| stores::access(job, &site.env).ok()?.needs_hadoop(&it.uri))
    {
        return Ok(Some(format!("only Hadoop's Java code can honour {setting}")));
    }
    if !storage.files.site().uses_kerberos() {
        return Ok(None);
    }
    if let Some(jar) = token_provider(submission).unwrap_or_default() {
        return Ok(Some(format!("{jar} has a token provider of its own")));
    }
    let roots = storage.token_roots(&conf)?;
    if let Some(root) = roots.iter().find(|root| !root.is_supported()) {
        return Ok(Some(format!("the job needs a token of {root}")));
    }
    *secured = Some((storage, roots));
    Ok(None)
}

fn files<'a>(job: &'a Job, conf: &'a Conf) -> impl Iterator<Item = Resource> + 'a {
    let lists = ["jars", "files", "archives", "pyFiles"].map(|it| format!("spark.yarn.dist.{it}"));
    let keys = lists.into_iter().chain([ARCHIVE_KEY, JARS_KEY].map(String::from));
    let listed = keys.flat_map(|key| Vec::from_iter(conf.list(&key)));
    listed.map(|text| Resource::resolve(text, &LocalDisk)).chain(job.application.file().cloned())
}

/// The user's jars that stock's JVM would have on its class path.
fn local_jars(job: &Job) -> impl Iterator<Item = PathBuf> {
    let class_path = job.conf.get("spark.driver.extraClassPath").unwrap_or_default();
    let extra = class_path.split(':').filter(|it| !it.is_empty()).flat_map(application::expand);
    job.jars.iter().chain(job.application.jar()).flat_map(Resource::local_path).chain(extra)
}

/// Without HBase's classes stock fetches no token for it, whatever `hbase-site.xml` says.
fn may_have_hbase(Submission { site, job, .. }: &Submission) -> bool {
    let holds =
        |path: PathBuf| has_entry(&path, "org/apache/hadoop/hbase/HBaseConfiguration.class");
    site.env.get("SPARK_DIST_CLASSPATH").is_some()
        || job.packages.coordinates.is_some()
        || site.spark.jar("hbase-").is_some()
        || local_jars(job).any(holds)
}

fn token_provider(Submission { site, job, .. }: &Submission) -> Result<Option<String>> {
    let foreign = |path: &Path| {
        let name = path.file_name()?.to_string_lossy().into_owned();
        has_foreign_provider(path).then_some(name)
    };
    let jars = Jars::list(site)?;
    let search = || Ok(jars.paths().find_map(foreign).unwrap_or_default());
    let installed = Some(jars.remember("token providers", search)?).filter(|it| !it.is_empty());
    Ok(installed.or_else(|| local_jars(job).find_map(|path| foreign(&path))))
}

/// Spark's own providers are known to `handover::reason`.
fn has_foreign_provider(jar: &Path) -> bool {
    let list = Jar::open(jar).and_then(|jar| jar.read(PROVIDERS)).ok().flatten();
    String::from_utf8_lossy(&list.unwrap_or_default())
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim())
        .any(|class| !class.is_empty() && !class.starts_with("org.apache.spark."))
}

fn has_entry(jar: &Path, name: &str) -> bool {
    Jar::open(jar).and_then(|jar| jar.read(name)).is_ok_and(|entry| entry.is_some())
}

fn has_r_package(jar: &Path) -> bool {
    let value = Jar::open(jar).and_then(|jar| jar.attribute("Spark-HasRPackage"));
    value.ok().flatten().is_some_and(|value| value.trim() == "true")
}
