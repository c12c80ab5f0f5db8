//! Looks into the application's own file, where that is on this machine.

use std::path::{Path, PathBuf};

use jvm::jar::Jar;
use spark::args::{Arguments, Flag};
use spark::checks::Finding;
use spark::{DeployMode, Installation, Job, Language, Problem, Result};

/// Takes the main class from the manifest if none was given, and checks that the file is there.
pub fn inspect(job: &mut Job) -> Option<Finding> {
    let path = job.application.file()?.local_path()?;
    let needs_class =
        job.application.language == Language::Jvm && job.application.main_class.is_none();
    if !path.exists() {
        // A standalone worker opens the path itself; and a class may come from other jars.
        let opened_here = job.deploy_mode == DeployMode::Client || !job.master.has_workers();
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
            .all_evidence(crate::checks::main_classes(&path, ""))
            .hint("name one with --class, or set Main-Class in the jar's manifest"),
        Err(error) => not_a_jar(&path, &error),
    };
    Some(Finding::error("main-class", problem))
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

pub fn missing(path: &Path) -> Problem {
    const RULE: &str =
        "the first word that is no option, and no option's value, names the job's file";
    let path = path.to_string_lossy();
    let hint = spark::checks::slip_in_path(&path);
    // A setting that lacks its --conf is taken for the file, and its value may be a secret.
    let setting = path.split_once('=').filter(|(start, _)| start.contains("/spark."));
    Problem::new(format!("{} does not exist", setting.map_or(&*path, |(start, _)| start)))
        .hint(hint.unwrap_or(RULE))
}

pub fn not_a_jar(path: &Path, error: &std::io::Error) -> Problem {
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
