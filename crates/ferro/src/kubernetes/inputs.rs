//! Reads what the plan needs from this machine.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use fetch::cache::Cache;
use fetch::store::{self, Stores};
use spark::kubernetes::Plan;
use spark::kubernetes::inputs::{self, File, Inputs, SIZE_LIMIT};
use spark::kubernetes::names::{Ids, Seed};
use spark::{Env, Job, Resource};

use crate::globs;
use crate::project::python::Reusable;
use crate::site::{LocalDisk, Site};
use crate::storage::{Hdfs, configuration, stores};
use crate::submission::Submission;

/// Plans the submit, and adds the plan's findings to the submission's. It does not touch the cluster.
pub fn prepare(submission: &mut Submission) -> Result<Plan> {
    globs::expand(&mut submission.job)?;
    let inputs = read(&submission.job, &submission.site)?;
    let mut plan = spark::kubernetes::plan(&submission.job, &inputs)?;
    submission.add_findings(std::mem::take(&mut plan.findings));
    Ok(plan)
}

fn read(job: &Job, site: &Site) -> Result<Inputs> {
    let env = &site.env;
    let seed = seed()?;
    let conf = inputs::conf(job, &LocalDisk, &seed);
    let named = |(key, place)| match read_named(&Resource::resolve(place, &LocalDisk), job, env) {
        Ok(file) => Ok((key, file)),
        Err(error) => Err(conf.invalid(key, &format!("{error:#}"))),
    };
    let tokens = env.get("HADOOP_TOKEN_FILE_LOCATION").map(|path| read_file(Path::new(path)));
    let user = user(env);
    let mut reusable = BTreeMap::new();
    for file in &job.archives {
        // Users who share an upload path may not be able to read each other's files.
        let name = |archive: Reusable| (file.uri.clone(), Cache::name([&archive.digest, &user]));
        reusable.extend(Reusable::of(file, &conf)?.map(name));
    }
    Ok(Inputs {
        reusable,
        files: inputs::named_files(&conf).map(named).collect::<Result<_, _>>()?,
        conf_files: conf_files(site)?,
        hadoop_files: hadoop_files(env)?,
        delegation_tokens: tokens
            .transpose()
            .context("HADOOP_TOKEN_FILE_LOCATION")?
            .map(|file| file.bytes),
        ids: Ids::new(&seed),
        user,
        spark_version: site.spark.version.to_string(),
        env: env.clone(),
        conf,
    })
}

pub fn seed() -> Result<Seed> {
    let mut random = [[0; 16]; 2];
    getrandom::fill(random.as_flattened_mut()).map_err(anyhow::Error::msg)?;
    let millis = jiff::Timestamp::now().as_millisecond();
    Ok(Seed { random: random.map(u128::from_ne_bytes), millis })
}

pub fn conf_files(site: &Site) -> Result<Vec<File>> {
    read_folder(&site.conf_dir(), inputs::travels)
}

pub fn hadoop_files(env: &Env) -> Result<Option<Vec<File>>> {
    env.get("HADOOP_CONF_DIR").map(|folder| read_folder(folder, |_| true)).transpose()
}

pub fn user(env: &Env) -> String {
    env.get("HADOOP_USER_NAME").map_or_else(system_user, str::to_owned)
}

/// Whether a file that a setting names can be read from this kind of file system.
pub fn supports(scheme: &str) -> bool {
    matches!(scheme, "file" | "local" | "http" | "https")
        || Hdfs::handles(scheme)
        || store::handles(scheme)
}

/// Whether stock would fetch delegation tokens with the user's Kerberos ticket.
pub fn wants_tokens(job: &Job, env: &Env) -> bool {
    let brings_own = ["spark.kerberos.keytab", "spark.kubernetes.kerberos.tokenSecret.name"]
        .iter()
        .any(|key| job.conf.get(key).is_some());
    // If ferro cannot read the site files, stock has the last word on them.
    !brings_own
        && configuration::load(env, &job.conf, None).map_or(true, |site| site.uses_kerberos())
}

fn system_user() -> String {
    uzers::get_current_username().map_or_else(
        || uzers::get_current_uid().to_string(),
        |name| name.to_string_lossy().into_owned(),
    )
}

fn read_named(place: &Resource, job: &Job, env: &Env) -> Result<File> {
    let file = if Hdfs::handles(place.scheme()) {
        let copy = tempfile::NamedTempFile::new()?;
        Hdfs::new(job, env).download(place, copy.path())?;
        File { name: place.file_name(), ..read_file(copy.path())? }
    } else if store::handles(place.scheme()) {
        let copy = tempfile::NamedTempFile::new()?;
        Stores::new(stores::access(job, env)?)?.download(&place.uri, copy.path(), |_, _| ())?;
        File { name: place.file_name(), ..read_file(copy.path())? }
    } else if matches!(place.scheme(), "http" | "https") {
        let bytes = fetch::Http::new().read(&fetch::Link::parse(&place.uri)?, SIZE_LIMIT)?;
        File { name: place.file_name(), bytes }
    } else {
        // To stock, `local:` in these settings means this machine.
        read_file(Path::new(&place.path()))?
    };
    anyhow::ensure!(
        file.bytes.len() as u64 <= SIZE_LIMIT,
        "the file is larger than the 1 MiB that Kubernetes takes"
    );
    Ok(file)
}

fn read_file(path: &Path) -> Result<File> {
    let mut bytes = Vec::new();
    let result =
        fs::File::open(path).and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes));
    result.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(File { name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(), bytes })
}

/// The files directly in a folder, which need not exist.
fn read_folder(folder: &str, is_wanted: fn(&str) -> bool) -> Result<Vec<File>> {
    if !Path::new(folder).is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder}"))?.flatten();
    let paths = entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path());
    paths.filter(|path| path.is_file()).map(|path| read_file(&path)).collect()
}
