//! Reads what the plan needs from this machine, and finds each file that the plan ships.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fetch::cache::Entry;
use hadoop::Location;
use spark::checks::Finding;
use spark::yarn::{
    ARCHIVE_KEY, Facts, JARS_KEY, KEYTAB_KEY, Plan, Shipment, SparkJars, read_as_spark,
};
use spark::{Conf, Language, Origin, Problem, Resource};

use super::connection::{Connection, STAGING_KEY};
use super::shared_jars::Jars;
use super::staging::Content;
use crate::dependencies::remote;
use crate::project::python::Reusable;
use crate::site::{LocalDisk, Site};
use crate::storage::{Hdfs, Storage, configuration};
use crate::submission::Submission;
use crate::{globs, local};

pub struct Prepared {
    pub plan: Plan,
    /// The settings as the client reads them.
    pub conf: Conf,
    pub connection: Connection,
}

/// Plans the submit, and adds the plan's findings to the submission's. It writes nothing.
pub fn prepare(submission: &mut Submission) -> Result<Prepared> {
    let Submission { site, job, .. } = &mut *submission;
    let conf = read_as_spark(&job.conf, &site.env);
    let hadoop = configuration::load(&site.env, &conf, Some(&site.spark))?;
    let storage = Storage::new(hadoop, &site.env, &conf, job.proxy_user.as_deref())?;
    let connection = Connection::new(storage)?;
    let storage = &connection.storage;
    for list in job.lists_mut() {
        *list = expand(list, storage)?;
    }
    if job.application.language == Language::R {
        job.archives.push(sparkr(site)?);
    }
    let has_hadoop = configuration::hadoop_jar(&site.spark).is_some();
    let shipped = |key| {
        let file = conf.get(key).map(|text| Resource::resolve(text.trim(), &LocalDisk));
        file.filter(|file| file.scheme() != "local")
    };
    let facts = Facts {
        env: &site.env,
        module_options: &local::module_options(&site.spark)?,
        spark_jars: spark_jars(&conf, storage)?,
        python_archives: match job.application.language {
            Language::Python => python_archives(site)?,
            _ => Vec::new(),
        },
        hadoop_class_path: match conf.boolean("spark.yarn.populateHadoopClasspath", !has_hadoop)? {
            true => configuration::node_class_path(connection.site()),
            false => Vec::new(),
        },
        keytab: shipped(KEYTAB_KEY),
        ivy_settings: shipped("spark.jars.ivySettings"),
        unique: uuid(),
    };
    let mut sent = job.driver_conf(&LocalDisk);
    let now = jiff::Timestamp::now().as_millisecond().to_string();
    sent.set("spark.app.submitTime", now, Origin::Derived("the clock"));
    let mut plan = Plan::new(job, sent, &facts)?;
    let unshared = (storage.root.is_local() && conf.get(STAGING_KEY).is_none())
        .then(|| local_staging(connection.site()));
    let missing = plan.shipments.iter().flat_map(Shipment::file).flat_map(missing_file);
    let findings = Vec::from_iter(missing.chain(unshared));
    submission.add_findings(findings.into_iter().chain(std::mem::take(&mut plan.findings)));
    Ok(Prepared { plan, conf, connection })
}

pub fn can_ship(file: &Resource) -> bool {
    matches!(file.scheme(), "file" | "local") || remote::can_fetch(file)
}

/// Where each shipment's bytes are. The entry holds those that had to be downloaded.
pub fn contents(
    Prepared { plan, connection, .. }: &Prepared,
    submission: &Submission,
    staging: &Location,
) -> Result<(Vec<Content>, Option<Entry>)> {
    let in_place = |file: &Resource| {
        let location =
            connection.storage.locate(file).ok().filter(|_| Hdfs::handles(file.scheme()));
        location.filter(|it| it.shares_file_system(staging))
    };
    let files = plan.shipments.iter().flat_map(Shipment::file);
    let elsewhere = Vec::from_iter(
        files.filter(|it| it.local_path().is_none() && in_place(it).is_none()).cloned(),
    );
    let downloads = (!elsewhere.is_empty()).then(|| remote::fetch_all(submission, &elsewhere));
    let (entry, copies) = downloads.transpose()?.unzip();
    let mut copies = copies.into_iter().flatten();
    let content = |shipment: &Shipment| {
        let Some(file) = shipment.file() else {
            return Ok(Content::SparkJars(Jars::list(&submission.site)?));
        };
        if let Some(location) = in_place(file) {
            return Ok(Content::InPlace(location));
        }
        if let Some(archive) = Reusable::of(file, &submission.job.conf)?.filter(|_| shipment.unpack)
        {
            return Ok(Content::Environment(archive));
        }
        let name = file.file_name();
        let path = file.local_path().or_else(|| copies.next().filter(|it| it.len() == 1)?.pop());
        Ok(Content::Here { path: path.with_context(|| format!("{name} is not one file"))?, name })
    };
    Ok((plan.shipments.iter().map(content).collect::<Result<_>>()?, entry))
}

/// Patterns become the files that they match, here and on HDFS.
fn expand(list: &[Resource], storage: &Storage) -> Result<Vec<Resource>> {
    let matching = |file: &Resource| match Hdfs::handles(file.scheme()) {
        true => storage.matching(file),
        false => globs::matches(file),
    };
    Ok(list.iter().map(matching).collect::<Result<Vec<_>>>()?.concat())
}

fn spark_jars(conf: &Conf, storage: &Storage) -> Result<SparkJars> {
    let resolve = |text: &str| Resource::resolve(text.trim(), &LocalDisk);
    if let Some(setting) = conf.setting(ARCHIVE_KEY) {
        let archive = resolve(&setting.value);
        if archive.scheme() == "local" {
            let hint = format!("use {JARS_KEY} for jars that are on the nodes");
            bail!(setting.must_be("a file that can be sent to the nodes").hint(hint));
        }
        return Ok(SparkJars::Archive(archive));
    }
    if conf.get(JARS_KEY).is_none() {
        return Ok(SparkJars::Installed);
    }
    Ok(SparkJars::Listed(expand(&Vec::from_iter(conf.list(JARS_KEY).map(resolve)), storage)?))
}

fn python_archives(site: &Site) -> Result<Vec<Resource>> {
    if let Some(named) = site.env.get("PYSPARK_ARCHIVES_PATH") {
        return Ok(named
            .split(',')
            .map(|text| Resource::resolve(text.trim(), &LocalDisk))
            .collect());
    }
    let folder = PathBuf::from(format!("{}/python/lib", site.spark.home));
    let names = folder.read_dir().into_iter().flatten().flatten();
    let names = Vec::from_iter(names.filter_map(|entry| entry.file_name().into_string().ok()));
    let find = |prefix: &str| {
        let name = names.iter().filter(|it| it.starts_with(prefix) && it.ends_with(".zip")).max();
        let lacking = || {
            Problem::new(format!("{} has no {prefix} zip for the containers", folder.display()))
                .hint("install Spark again, or name the zips in PYSPARK_ARCHIVES_PATH")
        };
        Ok(Resource::from_path(&folder.join(name.ok_or_else(lacking)?).to_string_lossy()))
    };
    ["pyspark", "py4j"].into_iter().map(find).collect()
}

fn sparkr(site: &Site) -> Result<Resource> {
    let path = format!("{}/R/lib/sparkr.zip", site.spark.home);
    if !Path::new(&path).is_file() {
        bail!(
            Problem::new(format!("an R job on YARN needs {path}, which does not exist"))
                .hint("only Spark's tarballs have it: install one with `ferro spark install FILE`")
        );
    }
    Ok(Resource { alias: Some("sparkr".into()), ..Resource::resolve(&path, &LocalDisk) })
}

fn missing_file(file: &Resource) -> Option<Finding> {
    let path = file.local_path().filter(|path| !path.is_file())?;
    let cause = if path.is_dir() { "is a folder" } else { "does not exist" };
    let problem = Problem::new(format!("{} {cause}, so it cannot be sent to YARN", path.display()));
    Some(Finding::error("missing-file", problem.hint("name a file, or an archive with --archives")))
}

fn local_staging(site: &hadoop::Site) -> Finding {
    let problem = Problem::new("the job's files would be staged on this machine's own disk")
        .evidence("fs.defaultFS is file:///, so a node elsewhere cannot fetch them")
        .all_evidence(site.files().iter().map(|file| format!("read {}", file.display())))
        .hint(format!("add the cluster's core-site.xml, or set {STAGING_KEY} to a shared folder"));
    Finding::warning("yarn-staging", problem)
}

fn uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
