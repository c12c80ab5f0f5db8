//! `--packages`, from the job's settings to jars in its lists (`SparkSubmit`, `MavenUtils`).

use std::path::{Path, PathBuf};

use jvm::jar::Jar;
use maven::{Chain, ErrorKind, Exclusion, Package, Platform, Request, Resolution, Resolver};
use spark::args::Flag;
use spark::checks::Finding;
use spark::{
    DeployMode, Installation, Job, Language, Master, Primary, Problem, Resource, Result, Setting,
};

use super::jvm_settings::Properties;
use super::{Purpose, withhold};
use crate::cache::{self, is_misread};
use crate::site::LocalDisk;
use crate::submission::Submission;

pub const CHECK: &str = "packages";
const IVY_HOME: &str = "spark.jars.ivy";
const IVY_SETTINGS: &str = "spark.jars.ivySettings";
const FLAGS: [Flag; 3] = [Flag::Packages, Flag::ExcludePackages, Flag::Repositories];

/// Who turns the coordinates into jars.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Here,
    /// The driver's pod. As in stock, they are checked here first.
    Pod,
    /// A standalone worker, whose repositories this machine need not reach.
    Worker,
}

/// All that the submit says about where packages come from.
struct Sources {
    chain: Chain,
    platform: Platform,
    properties: Properties,
    ivy_home: PathBuf,
}

pub fn needs_stock(submission: &Submission) -> Option<String> {
    let job = &submission.job;
    coordinates(job).filter(|_| place(job) != Place::Worker)?;
    if spark::kubernetes::is_driver_pod(&job.conf) {
        return Some("in a driver's pod only Spark can put packages before the application".into());
    }
    // Of the other faults, the submit itself tells.
    let properties = Properties::given(submission).ok()?;
    let is_custom = job.conf.get(IVY_SETTINGS).is_some() || job.packages.repositories.is_some();
    properties.needs_java().or_else(|| {
        let error = is_custom.then(|| Sources::read(submission, properties))?.err()?;
        (error.kind == ErrorKind::Unsupported).then_some(error.message)
    })
}

pub fn resolve(submission: &mut Submission, purpose: Purpose) -> Result<Option<Resolution>> {
    let job = &submission.job;
    let Some(given) = coordinates(job).cloned() else { return Ok(None) };
    let Some(request) = request(job, &given)? else { return Ok(None) };
    let is_skipped = Finding::warning(CHECK, Problem::new("")).is_skipped(&job.conf);
    if !request.with_jars && is_skipped {
        return Ok(None);
    }
    let sources = Sources::read(submission, Properties::given(submission)?);
    let sources = sources.map_err(|error| Problem::new(error.message))?;
    let mut resolution = match sources.resolve(submission, &request)? {
        Ok(resolution) => resolution,
        // The pod may have a route or a login that this machine lacks.
        Err(error) if !request.with_jars && error.kind >= ErrorKind::Busy => {
            let problem = explained(error, &given).hint("the driver will try from its pod");
            submission.add_findings([Finding::warning(CHECK, problem)]);
            return Ok(None);
        }
        Err(error) => return Err(explained(error, &given)),
    };
    let warnings = resolution.warnings.drain(..);
    submission.add_findings(warnings.map(|text| Finding::warning(CHECK, Problem::new(text))));
    if request.with_jars {
        let jars = match purpose {
            Purpose::Submit => retrieve(&resolution, &sources.ivy_home, &submission.job),
            Purpose::Explain => None,
        };
        add_to_job(submission, jars.unwrap_or_else(|| resolution.jars().map(Into::into).collect()));
    }
    Ok(Some(resolution))
}

fn coordinates(job: &Job) -> Option<&Setting> {
    job.packages.coordinates.as_ref().filter(|setting| setting.list().next().is_some())
}

fn place(job: &Job) -> Place {
    match (&job.master, job.deploy_mode) {
        (Master::Kubernetes(_), DeployMode::Cluster) => Place::Pod,
        (Master::Standalone(_) | Master::Mesos(_), DeployMode::Cluster) => Place::Worker,
        _ => Place::Here,
    }
}

/// `None` if there is nothing to do on this machine.
fn request(job: &Job, given: &Setting) -> Result<Option<Request>> {
    let bad =
        |setting: &Setting, error: maven::Error| Problem::new(error.message).evidence(setting);
    let packages = Package::parse_list(&given.value).map_err(|error| bad(given, error))?;
    let mut exclusions = Vec::new();
    if let Some(setting) = &job.packages.exclusions {
        for text in setting.list() {
            exclusions.push(Exclusion::parse(text).map_err(|error| bad(setting, error))?);
        }
    }
    // What Spark's own resolver cannot read goes to a pod as uploaded jars.
    match (place(job), packages.iter().find(|package| !package.is_plain())) {
        (Place::Worker, None) => Ok(None),
        (Place::Worker, Some(package)) => {
            Err(Problem::new(format!("a standalone worker cannot resolve {package}"))
                .evidence(given)
                .hint("name one version without a classifier, or use --deploy-mode client"))
        }
        (place, special) => {
            let with_jars = place == Place::Here || special.is_some();
            Ok(Some(Request { packages, exclusions, with_jars }))
        }
    }
}

impl Sources {
    fn read(submission: &Submission, given: Properties) -> std::result::Result<Self, maven::Error> {
        let Submission { site, job, .. } = submission;
        let properties = given.with_defaults(submission);
        let home = Path::new(properties.get("user.home").unwrap_or_default());
        let (defaults, ivy_folder) = compiled_in(&site.spark)?;
        let ivy_home = match setting(job, IVY_HOME).or(properties.get("ivy.home")) {
            Some(path) => path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest)),
            None => home.join(ivy_folder),
        };
        let ivy_home = std::path::absolute(&ivy_home).unwrap_or(ivy_home);
        let ivy_settings = setting(job, IVY_SETTINGS).map(|place| {
            Resource::resolve(place, &LocalDisk).local_path().ok_or_else(|| {
                maven::Error::invalid(format!("{IVY_SETTINGS} must be a file on this machine"))
            })
        });
        let variables = site.env.iter().filter(|(_, value)| !value.is_empty());
        let platform = Platform {
            properties: properties.0.clone(),
            environment: variables.map(|(name, value)| (name.into(), value.into())).collect(),
        };
        let extra = job.packages.repositories.iter().flat_map(Setting::list);
        let settings = maven::Settings {
            home,
            ivy_home: &ivy_home,
            defaults: &defaults,
            extra: &extra.map(String::from).collect::<Vec<_>>(),
            ivy_settings: ivy_settings
                .as_ref()
                .map(|path| path.as_deref())
                .transpose()
                .map_err(Clone::clone)?,
            platform: &platform,
        };
        Ok(Self { chain: settings.chain()?, platform, properties, ivy_home })
    }

    fn resolve(
        &self,
        Submission { site, .. }: &Submission,
        request: &Request,
    ) -> Result<std::result::Result<Resolution, maven::Error>> {
        let (chain, platform, http) = (&self.chain, &self.platform, &self.properties.http()?);
        let resolve = |cache: &_| Resolver { chain, platform, http, cache }.resolve(request);
        if let Some(spare) =
            is_misread(site.cache.root()).then(|| cache::spare(&site.cache)).flatten()
        {
            return Ok(resolve(&spare));
        }
        // A cache that cannot be written may still hold the answer, as in an image.
        Ok(resolve(&site.cache).or_else(|error| {
            let spare =
                (error.kind == ErrorKind::Disk).then(|| cache::spare(&site.cache)).flatten();
            spare.map_or(Err(error), |spare| resolve(&spare))
        }))
    }
}

fn setting<'a>(job: &'a Job, key: &str) -> Option<&'a str> {
    job.conf.get(key).map(str::trim).filter(|value| !value.is_empty())
}

/// The default repositories and the name of the Ivy home, from this Spark's own resolver.
fn compiled_in(spark: &Installation) -> std::result::Result<(Vec<String>, String), maven::Error> {
    let classes = [
        ("spark-common-utils_", "org.apache.spark.util.MavenUtils$"),
        ("spark-core_", "org.apache.spark.deploy.SparkSubmitUtils$"),
    ];
    let read = |(jar, class)| Jar::open(spark.jar(jar)?).ok()?.class(class).ok()?;
    let strings =
        classes.into_iter().find_map(read).map(|class| class.strings).ok_or_else(|| {
            let home = &spark.home;
            maven::Error::invalid(format!(
                "{home}/jars holds no Maven resolver; install Spark again"
            ))
        })?;
    let folder = strings.iter().find_map(|text| Some(text[text.find(".ivy2")?..].to_owned()));
    let repositories = strings.into_iter().filter(|text| text.starts_with("https://"));
    Ok((repositories.collect(), folder.unwrap_or_else(|| ".ivy2".to_owned())))
}

/// Leaves copies where stock does, since image builds take them from there. The job runs from
/// those copies only if it names that folder: nobody writes over the cache's.
fn retrieve(resolution: &Resolution, ivy_home: &Path, job: &Job) -> Option<Vec<PathBuf>> {
    let copies = resolution.retrieve(&ivy_home.join("jars"));
    copies.ok().filter(|_| setting(job, IVY_HOME).is_some())
}

fn add_to_job(submission: &mut Submission, jars: Vec<PathBuf>) {
    let job = &mut submission.job;
    let jars: Vec<_> = jars.iter().map(|jar| Resource::from_path(&jar.to_string_lossy())).collect();
    // A jar may hold Python modules, and Spark's own servers may run Python.
    if job.application.language == Language::Python || job.application.primary == Primary::Internal
    {
        job.py_files.extend(jars.iter().cloned());
    }
    job.jars.extend(jars);
    job.packages.coordinates = None;
    if place(job) == Place::Pod {
        FLAGS.iter().for_each(|flag| drop(job.conf.remove(flag.key())));
    }
    FLAGS.into_iter().for_each(|flag| withhold(submission, flag));
}

fn explained(error: maven::Error, given: &Setting) -> Problem {
    let chain =
        (!error.chain.is_empty()).then(|| format!("needed by {}", error.chain.join(" -> ")));
    let answered = |word| error.answers.iter().any(|answer| answer.contains(word));
    let lacks_scala = |text: &str| text.contains("org.apache.spark") && !text.contains('_');
    let hint = match error.kind {
        ErrorKind::NotFound if chain.is_none() && lacks_scala(&error.message) => {
            "the name of a Spark module ends in its Scala version, such as spark-avro_2.13"
        }
        ErrorKind::NotFound if chain.is_none() => {
            "check the coordinate, or add its repository with --repositories"
        }
        ErrorKind::NotFound => {
            "add its repository with --repositories, or leave it out with --exclude-packages"
        }
        ErrorKind::Network if answered("certificate") => {
            "name your certificate authority's file in SSL_CERT_FILE"
        }
        ErrorKind::Network => {
            "check the network, and HTTPS_PROXY and NO_PROXY if you are behind a proxy"
        }
        ErrorKind::Busy => "try again later, or name a mirror in ~/.m2/settings.xml",
        ErrorKind::Denied => {
            "give a login that it accepts in ~/.m2/settings.xml, in ~/.netrc or in its URL"
        }
        ErrorKind::Disk => "free some space with `ferro cache prune`, or set FERRO_CACHE_DIR",
        ErrorKind::Invalid if answered("checksum") => {
            "the repository's copy is damaged: tell its keepers, or use another repository"
        }
        ErrorKind::Invalid | ErrorKind::Unsupported => {
            "try another version, or leave it out with --exclude-packages"
        }
    };
    Problem::new(error.message)
        .evidence(given)
        .all_evidence(chain)
        .all_evidence(error.answers)
        .hint(hint)
}
