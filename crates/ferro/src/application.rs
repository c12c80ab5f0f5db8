//! Looks into the application's own file, where that is on this machine.

use std::path::{Path, PathBuf};

use jvm::jar::{self, Jar};
use spark::args::{Arguments, Flag};
use spark::checks::Finding;
use spark::{DeployMode, Installation, Job, Language, Master, Problem, Resource, Result};

/// Stock's exit code for a main class that cannot be loaded.
const CLASS_NOT_FOUND: u8 = 101;

/// Takes the main class from the manifest if none was given, and checks that the file is there.
pub fn inspect(job: &mut Job) -> Option<Finding> {
    let path = job.application.file()?.local_path()?;
    let needs_class =
        job.application.language == Language::Jvm && job.application.main_class.is_none();
    if !path.exists() {
        // A standalone worker opens the path itself; and a class may come from other jars.
        let on_workers = matches!(job.master, Master::Standalone(_) | Master::Mesos(_));
        let opened_here = job.deploy_mode == DeployMode::Client || !on_workers;
        let is_script = job.application.language != Language::Jvm;
        let code = if is_script && job.deploy_mode == DeployMode::Client { 2 } else { 1 };
        let certain = needs_class || (is_script && opened_here);
        return certain.then(|| Finding::error("missing-file", missing(&path).exit_code(code)));
    }
    if !needs_class {
        return None;
    }
    let problem = match Jar::open(&path).and_then(|jar| jar.attribute("Main-Class")) {
        Ok(Some(class)) => {
            job.application.main_class = Some(class);
            return None;
        }
        Ok(None) => Problem::new(format!("no main class is set in {}", path.display()))
            .hint("name one with --class, or set Main-Class in the jar's manifest"),
        Err(error) => not_a_jar(&path, &error),
    };
    Some(Finding::error("main-class", problem))
}

/// Whether a driver with this class path is certain to miss its main class.
pub fn check_main_class(job: &Job, class_path: &[String]) -> Option<Finding> {
    let (class, own) = (job.application.main_class.as_ref()?, job.application.jar()?.local_path()?);
    let entry = jar::class_entry(class);
    if may_hold(&own, &entry) || job.packages.coordinates.is_some() {
        return None;
    }
    let known = |jar: &Resource| jar.local_path().filter(|_| !jar.is_glob());
    let jars: Vec<_> = job.jars.iter().map(known).collect::<Option<_>>()?;
    let mut others = jars.into_iter().chain(class_path.iter().flat_map(|entry| expand(entry)));
    if others.any(|path| may_hold(&path, &entry)) {
        return None;
    }
    let problem = match Jar::open(&own) {
        _ if !own.exists() => missing(&own).evidence(format!("so class {class} cannot be loaded")),
        Err(error) => not_a_jar(&own, &error),
        Ok(jar) => Problem::new(format!("class {class} is not in {}", own.display())).hint(
            namesake(&jar, class).map_or("check --class, package included".into(), |name| {
                format!("did you mean --class {name}?")
            }),
        ),
    };
    Some(Finding::error("main-class", problem.exit_code(CLASS_NOT_FOUND)))
}

/// The files of one class path entry. The JVM reads a final `*` as every jar in the folder.
pub fn expand(entry: &str) -> Vec<PathBuf> {
    let Some(folder) = entry.strip_suffix('*').filter(|at| at.is_empty() || at.ends_with('/'))
    else {
        return vec![entry.into()];
    };
    let names = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
    let paths = names.map(|file| Path::new(folder).join(file.file_name()));
    paths.filter(|path| path.extension().is_some_and(|end| end == "jar" || end == "JAR")).collect()
}

fn may_hold(path: &Path, entry: &str) -> bool {
    if path.is_dir() {
        return path.join(entry).exists();
    }
    let Ok(jar) = Jar::open(path) else { return false };
    let is_entry = |name: &str| {
        name.strip_suffix(entry)
            .is_some_and(|at| at.is_empty() || at.starts_with("META-INF/versions/"))
    };
    let beside = |name| path.with_file_name("").join(name).exists();
    !matches!(jar.find_name(|name| is_entry(name).then_some(())), Ok(None))
        || jar
            .attribute("Class-Path")
            .ok()
            .flatten()
            .is_some_and(|at| at.split(' ').map(String::from).any(beside))
}

/// The jar's class of the same simple name, or else its `Main-Class`.
fn namesake(jar: &Jar, class: &str) -> Option<String> {
    let simple = class.trim().trim_end_matches(".class").rsplit(['.', '/']).next()?;
    let found = jar.find_name(|name| {
        let name = name.strip_suffix(".class")?;
        name.rsplit('/').next()?.eq_ignore_ascii_case(simple).then(|| name.replace('/', "."))
    });
    found.ok()?.or_else(|| jar.attribute("Main-Class").ok()?).filter(|name| name != class)
}

fn missing(path: &Path) -> Problem {
    Problem::new(format!("{} does not exist", path.display()))
        .hint("the first word that is no option, and no option's value, names the job's file")
}

fn not_a_jar(path: &Path, error: &std::io::Error) -> Problem {
    Problem::new(format!("cannot read {} as a jar: {error}", path.display()))
        .hint("name a whole jar, or a file that ends in .py or .R")
}

/// Completes `run-example` with the jars of Spark's examples.
pub fn add_example_jars(arguments: &mut Arguments, spark: &Installation) -> Result<()> {
    if !arguments.has(Flag::Class) {
        return Err(Problem::new("run-example needs the name of an example").hint("try SparkPi"));
    }
    let folders = ["examples".to_owned(), format!("examples/target/scala-{}", spark.scala)];
    let jars = folders.iter().flat_map(|folder| expand(&format!("{}/{folder}/jars/*", spark.home)));
    let jars: Vec<_> = jars.map(|jar| jar.to_string_lossy().into_owned()).collect();
    let main = jars.iter().find(|jar| jar.contains("/jars/spark-examples")).ok_or_else(|| {
        Problem::new(format!("{}/examples/jars has no spark-examples jar", spark.home))
            .hint("only Spark's tarballs have it: install one with `ferro spark install FILE`")
    })?;
    arguments.resource = Some(main.clone());
    // Stock lets the user's --jars replace these.
    if !arguments.has(Flag::Jars) {
        arguments.set(Flag::Jars, jars.join(","));
    }
    Ok(())
}
