//! Where a driver finds classes, besides the job's own jar.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jvm::jar::Jar;
use spark::args::Flag;
use spark::launch::Jvm;
use spark::{Job, Master, Resource};

use super::{installed, survey};
use crate::application::expand;
use crate::site::Site;
use crate::submission::Submission;

/// How many of Spark's jars are tried by their names before all are read.
const GUESSES: usize = 12;

pub struct ClassPath<'a> {
    site: &'a Site,
    /// Jars and folders on this machine, other than Spark's jars.
    added: Vec<PathBuf>,
    /// Whether each of the job's jars is in `added`.
    pub has_all_jars: bool,
    /// Whether the driver's Spark has the same jars as this machine's.
    pub has_our_spark: bool,
}

impl<'a> ClassPath<'a> {
    pub fn here(Submission { site, job, .. }: &'a Submission, driver: &Jvm) -> Self {
        let mut class_path = Self::of_jars(site, job);
        let others = driver.class_path.iter().filter(|entry| **entry != site.spark.in_jars("*"));
        class_path.added.extend(others.flat_map(|entry| expand(entry)));
        class_path.added.extend(driver.to_words().iter().flat_map(|word| added_by_option(word)));
        class_path
    }

    pub fn in_cluster(Submission { site, job, .. }: &'a Submission) -> Self {
        let is_set = |key: &&str| job.conf.get(key).is_some();
        let on_yarn = job.master == Master::Yarn;
        let unseen = [Flag::DriverClassPath.key(), "spark.yarn.dist.jars"].iter().any(is_set)
            || (job.packages.coordinates.is_some() && !on_yarn);
        let replaced =
            ["spark.yarn.jars", "spark.yarn.archive", "spark.yarn.populateHadoopClasspath"];
        let is_replaced =
            replaced.iter().any(is_set) || site.env.get("SPARK_DIST_CLASSPATH").is_some();
        let of_jars = Self::of_jars(site, job);
        Self {
            has_all_jars: of_jars.has_all_jars && !unseen,
            has_our_spark: on_yarn && !is_replaced,
            ..of_jars
        }
    }

    fn of_jars(site: &'a Site, job: &Job) -> Self {
        let added: Vec<_> = job.jars.iter().filter_map(local_file).collect();
        Self { site, has_all_jars: added.len() == job.jars.len(), has_our_spark: true, added }
    }

    /// `entry` is a class's file, such as `org/example/Job.class`.
    pub fn may_hold(&self, entry: &str) -> bool {
        let in_spark = || {
            let is_there =
                self.lacking_in_spark([survey::package(entry).to_owned()].into()).is_empty();
            is_there && self.spark_jars().any(|jar| may_hold(&jar, entry))
        };
        self.added.iter().any(|path| may_hold(path, entry)) || in_spark()
    }

    /// Those of `packages` in which there is no class.
    pub fn lacking(&self, packages: BTreeSet<String>) -> BTreeSet<String> {
        let (mut of_spark, mut others): (BTreeSet<_>, _) =
            packages.into_iter().partition(|package| package.starts_with("org/apache/spark"));
        for path in likeliest_first(self.added.iter().cloned(), &others) {
            strike(&path, &mut others);
        }
        others.append(&mut of_spark);
        let mut lacking = self.lacking_in_spark(others);
        self.added.iter().for_each(|path| strike(path, &mut lacking));
        let links =
            |path: &PathBuf| Jar::open(path).is_ok_and(|jar| survey::links_jars(&jar, path));
        if !lacking.is_empty() && self.added.iter().any(links) {
            lacking.clear();
        }
        lacking
    }

    /// Reading every jar takes long, and a first run is spared it where the names tell enough.
    fn lacking_in_spark(&self, mut packages: BTreeSet<String>) -> BTreeSet<String> {
        let is_ours = |jar: &str| self.site.spark.jar(jar).map(PathBuf::from);
        let usual = ["spark-core_", "spark-sql-api_", "spark-sql_"].into_iter().flat_map(is_ours);
        let has_spark = packages.iter().any(|package| package.starts_with("org/apache/spark"));
        usual.filter(|_| has_spark).for_each(|jar| strike(&jar, &mut packages));
        for jar in likeliest_first(self.spark_jars(), &packages).into_iter().take(GUESSES) {
            if packages.iter().any(|package| likeness(&jar, package) > 0) {
                strike(&jar, &mut packages);
            }
        }
        if !packages.is_empty() {
            let all = installed::packages(self.site);
            packages.retain(|package| !all.contains(package));
        }
        packages
    }

    fn spark_jars(&self) -> impl Iterator<Item = PathBuf> {
        self.site.spark.jars.iter().map(|name| self.site.spark.in_jars(name).into())
    }
}

/// The JVM also loads classes from its agents and from its boot class path.
fn added_by_option(option: &str) -> Vec<PathBuf> {
    match option.split_once(':') {
        Some(("-javaagent", agent)) => agent.split('=').take(1).map(Into::into).collect(),
        Some(("-Xbootclasspath/a", paths)) => paths.split(':').map(Into::into).collect(),
        _ => Vec::new(),
    }
}

pub fn local_file(file: &Resource) -> Option<PathBuf> {
    file.local_path().filter(|_| !file.is_glob())
}

fn likeliest_first(
    jars: impl Iterator<Item = PathBuf>,
    packages: &BTreeSet<String>,
) -> Vec<PathBuf> {
    let mut jars: Vec<_> = jars.collect();
    jars.sort();
    jars.sort_by_cached_key(|jar| Reverse(packages.iter().map(|at| likeness(jar, at)).max()));
    jars
}

/// How much of a package the jar's name has. Its first word counts double.
fn likeness(jar: &Path, package: &str) -> usize {
    let name = jar.file_name().unwrap_or_default().to_string_lossy();
    let words = package.split('/').skip(1).filter(|word| word.len() > 2 && *word != "apache");
    words.map(|word| usize::from(name.contains(word)) + usize::from(name.starts_with(word))).sum()
}

/// Removes the packages that a jar or a folder has.
fn strike(path: &Path, packages: &mut BTreeSet<String>) {
    if packages.is_empty() {
        return;
    }
    if path.is_dir() {
        return packages.retain(|package| !path.join(package).is_dir());
    }
    let mut last = String::new();
    let mut see = |name: &str| {
        if name.ends_with(".class") && survey::package(name) != last {
            survey::package(name).clone_into(&mut last);
            packages.remove(&last);
        }
        packages.is_empty().then_some(())
    };
    let _ = Jar::open(path).and_then(|jar| jar.find_name(&mut see));
}

pub fn may_hold(path: &Path, entry: &str) -> bool {
    if path.is_dir() {
        return path.join(entry).exists();
    }
    let Ok(jar) = Jar::open(path) else { return ends_like_a_zip(path).unwrap_or(false) };
    let is_entry = |name: &str| {
        name.strip_suffix(entry)
            .is_some_and(|at| at.is_empty() || at.starts_with("META-INF/versions/"))
    };
    !matches!(jar.find_name(|name| is_entry(name).then_some(())), Ok(None))
        || survey::links_jars(&jar, path)
}

/// The JVM opens some zips that ferro cannot, but none that lacks the record at its end.
fn ends_like_a_zip(path: &Path) -> io::Result<bool> {
    const RECORD_AND_COMMENT: u64 = 22 + u16::MAX as u64;
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(RECORD_AND_COMMENT)))?;
    file.take(RECORD_AND_COMMENT).read_to_end(&mut tail)?;
    Ok(tail.windows(4).any(|bytes| bytes == b"PK\x05\x06"))
}
