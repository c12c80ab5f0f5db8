//! Downloads the job's remote files, where this machine needs them (`DependencyUtils.downloadFile`).

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fetch::cache::{Cache, Entry};
use fetch::store::{self, Access, Stores};
use fetch::{Http, Link, Progress, ftp};
use spark::args::Flag;
use spark::kubernetes::inputs::named_files;
use spark::kubernetes::uploads::UPLOAD_PATH;
use spark::{DeployMode, Job, Language, Master, Primary, Problem, Resource};

use super::jvm_settings::Properties;
use crate::storage::{Hdfs, stores};
use crate::submission::Submission;
use crate::{application, cache};

const KIND: &str = "downloads-v1";
const FORCE_KEY: &str = "spark.ferro.forceDownloadSchemes";

pub fn can_fetch(file: &Resource) -> bool {
    is_native(file) || Hdfs::handles(file.scheme())
}

pub fn needs_stock(submission: &Submission) -> Option<String> {
    let Submission { job, site, .. } = submission;
    let uploads =
        matches!(job.master, Master::Kubernetes(_)) && job.deploy_mode == DeployMode::Cluster;
    let target = job.conf.get(UPLOAD_PATH).map(|path| Resource::from_uri(path.trim()));
    let target = target.filter(|_| uploads && job.all_files().any(|file| file.scheme() == "file"));
    let named = named_files(&job.conf).map(|(_, place)| Resource::from_uri(place));
    let named = named.filter(|file| uploads && store::handles(file.scheme()));
    wanted(submission).into_iter().chain(target).chain(named).find_map(|file| match file.scheme() {
        "http" | "https" | "ftp" => Properties::given(submission).ok()?.needs_java(),
        scheme if store::handles(scheme) => {
            let setting = stores::access(job, &site.env).ok()?.needs_hadoop(&file.uri)?;
            Some(format!("only Hadoop's Java code can honour {setting}"))
        }
        _ => None,
    })
}

/// `None` if there are none.
pub fn without_downloads(submission: &Submission) -> Option<Submission> {
    let is_replaced = |file: &Resource| is_native(file) && is_needed_here(submission, file);
    let mut rest = submission.job.all_files().any(is_replaced).then(|| submission.clone())?;
    let job = &mut rest.job;
    for list in job.lists_mut() {
        list.retain(|file| !is_replaced(file));
    }
    if job.application.file().is_some_and(is_replaced) {
        job.application.primary = Primary::Internal;
    }
    Some(rest)
}

/// Puts local copies in the place of remote files. The entry holds them.
pub fn download(submission: &mut Submission) -> spark::Result<Option<Entry>> {
    let wanted = wanted(submission);
    if wanted.is_empty() {
        return Ok(None);
    }
    let failed = |error| Problem::new(format!("cannot download a file of the job: {error:#}"));
    let (entry, copies) = fetch_all(submission, &wanted).map_err(failed)?;
    let copies: HashMap<_, _> = wanted.iter().map(|file| &file.uri).zip(copies).collect();
    let local = |file: &Resource| match copies.get(&file.uri) {
        Some(paths) => {
            let spell = |path: &PathBuf| Resource::from_path(&path.to_string_lossy());
            paths.iter().map(|path| Resource { alias: file.alias.clone(), ..spell(path) }).collect()
        }
        None => vec![file.clone()],
    };
    // The application may be listed too, and have been fetched only to be read.
    let only_read = wanted.iter().find(|file| !is_needed_here(submission, file));
    let listed = |file: &Resource| match only_read.is_some_and(|own| own.uri == file.uri) {
        true => vec![file.clone()],
        false => local(file),
    };
    let job = &mut submission.job;
    // Spark ignores the alias of a remote file, and would fail on that of its copy.
    if job.ignores_aliases() {
        let files = job.files.iter_mut().chain(&mut job.py_files);
        files.filter(|file| copies.contains_key(&file.uri)).for_each(|file| file.alias = None);
    }
    for list in job.lists_mut() {
        *list = list.iter().flat_map(listed).collect();
    }
    if let Some(own) = job.application.file().filter(|file| wanted.contains(file)).cloned() {
        let [copy] = &local(&own)[..] else {
            return Err(Problem::new(format!("{own} is not one file")));
        };
        use_application(submission, own, copy);
    }
    Ok(Some(entry))
}

fn use_application(submission: &mut Submission, own: Resource, copy: &Resource) {
    let stays_remote = !is_needed_here(submission, &own) && !needs_script(&submission.job);
    submission.job.application.primary = Primary::File(copy.clone());
    let finding = application::inspect(&mut submission.job);
    submission.add_findings(finding);
    match stays_remote {
        true => submission.job.application.primary = Primary::File(own),
        false => submission.arguments.resource = Some(copy.to_string()),
    }
}

fn is_native(file: &Resource) -> bool {
    matches!(file.scheme(), "http" | "https" | "ftp") || store::handles(file.scheme())
}

/// The files to download, each once.
fn wanted(submission: &Submission) -> Vec<Resource> {
    let job = &submission.job;
    let read = job.application.file().filter(|_| needs_manifest(job) || needs_script(job));
    let is_wanted = |file: &&Resource| Some(*file) == read || is_needed_here(submission, file);
    let mut seen = HashSet::new();
    job.all_files()
        .filter(|file| is_native(file) || (Hdfs::handles(file.scheme()) && needs_manifest(job)))
        .filter(is_wanted)
        .filter(|file| seen.insert(&file.uri))
        .cloned()
        .collect()
}

fn needs_manifest(job: &Job) -> bool {
    job.deploy_mode == DeployMode::Cluster
        && job.application.jar().is_some()
        && job.application.main_class.is_none()
}

/// No setting names the script, so the application cannot tell who fetched it.
fn needs_script(job: &Job) -> bool {
    job.deploy_mode == DeployMode::Client && job.application.language == Language::Python
}

/// A URI that the driver can read stays in the settings, so that executors fetch from its source.
fn is_needed_here(submission: &Submission, file: &Resource) -> bool {
    let job = &submission.job;
    let is_forced = job
        .conf
        .list(FORCE_KEY)
        .any(|forced| forced == "*" || forced.eq_ignore_ascii_case(file.scheme()));
    match (&job.master, job.deploy_mode) {
        _ if Hdfs::handles(file.scheme()) => false,
        (_, DeployMode::Client) => is_forced || !suits_driver(submission, file),
        // YARN's staging copies from web servers itself.
        (Master::Yarn, DeployMode::Cluster) => {
            is_forced || !file.scheme().starts_with("http") || has_login(file)
        }
        (Master::Kubernetes(_), DeployMode::Cluster) => is_forced,
        // Nothing carries a file to a standalone worker.
        _ => false,
    }
}

/// In the job's settings, the password would show in Spark's UI.
fn has_login(file: &Resource) -> bool {
    Link::parse(&file.uri).ok().is_none_or(|link| link.login().is_some())
}

fn suits_driver(Submission { site, job, .. }: &Submission, file: &Resource) -> bool {
    let connector = match file.scheme() {
        "s3" => return job.conf.get("spark.hadoop.fs.s3.impl").is_some(),
        "s3a" => "hadoop-aws",
        "gs" => "gcs-connector",
        "abfs" | "abfss" => "hadoop-azure",
        _ => return !has_login(file),
    };
    let paths = [job.conf.get(Flag::DriverClassPath.key()), site.env.get("SPARK_DIST_CLASSPATH")];
    let mut added =
        paths.into_iter().flatten().flat_map(|path| path.split(':')).flat_map(application::expand);
    site.spark.jar(connector).is_some()
        || added.any(|jar| {
            jar.file_name().is_some_and(|name| name.to_string_lossy().starts_with(connector))
        })
}

/// The copies of each of `wanted`. Remote files may change, so every submit takes its own.
pub fn fetch_all(
    submission: &Submission,
    wanted: &[Resource],
) -> Result<(Entry, Vec<Vec<PathBuf>>)> {
    let Submission { site, job, .. } = submission;
    let has_store = wanted.iter().any(|file| store::handles(file.scheme()));
    let access = if has_store { stores::access(job, &site.env)? } else { Access::default() };
    let clients = Clients {
        http: Properties::given(submission)?.http()?,
        stores: Stores::new(access)?,
        hdfs: Hdfs::new(job, &site.env),
        progress: Progress::new("Downloading the job's files"),
    };
    let matches = fetch::in_parallel(wanted, |_, file| clients.matches(file))?;
    let cache = cache::for_jobs(&site.cache);
    for finished in cache.names(KIND) {
        // Those of running jobs are locked, and stay.
        let _ = cache.remove(KIND, &finished);
    }
    let name = Cache::name([format!("{} {:x}", std::process::id(), fastrand::u128(..))]);
    let mut copies = Vec::new();
    let entry = cache.get_or_build(KIND, &name, "the files of a job", |folder| {
        let fetch = |at: usize, file: &Resource| clients.fetch(file, &folder.join(at.to_string()));
        fetch::in_parallel(&matches.concat(), fetch).map(|paths| copies = paths)
    })?;
    let mut copies = copies.into_iter();
    Ok((entry, matches.iter().map(|found| copies.by_ref().take(found.len()).collect()).collect()))
}

struct Clients {
    http: Http,
    stores: Stores,
    hdfs: Hdfs,
    progress: Progress,
}

impl Clients {
    /// Hadoop reads a path in a store as a pattern, and any other URL as it is.
    fn matches(&self, file: &Resource) -> Result<Vec<Resource>> {
        if Hdfs::handles(file.scheme()) && file.is_glob() {
            return self.hdfs.matching(file);
        }
        if !store::handles(file.scheme()) || !file.is_glob() {
            return Ok(vec![file.clone()]);
        }
        let found = self.stores.matching(&file.uri)?;
        if file.alias.is_some() && found.len() > 1 {
            bail!("{file} has an alias, but matches {} files", found.len());
        }
        Ok(found.iter().map(|uri| Resource::from_uri(uri)).collect())
    }

    fn fetch(&self, file: &Resource, folder: &Path) -> Result<PathBuf> {
        let name = file.file_name();
        ensure!(!matches!(&*name, "" | "." | ".."), "{file} names no file");
        // A login may have been needed to read it.
        let made = DirBuilder::new().mode(0o700).create(folder);
        made.with_context(|| format!("cannot write {}", folder.display()))?;
        let (path, progress) = (folder.join(name), self.progress.transfer());
        match file.scheme() {
            "http" | "https" => self.http.download(&Link::parse(&file.uri)?, &path, progress),
            "ftp" => ftp::download(&Link::parse(&file.uri)?, &path, progress),
            scheme if Hdfs::handles(scheme) => Ok(self.hdfs.download(file, &path)?),
            _ => self.stores.download(&file.uri, &path, progress),
        }?;
        // Spark makes every file that it fetches executable.
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        Ok(path)
    }
}
