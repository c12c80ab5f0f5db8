//! What is wrong inside the job's jars.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jvm::class::Body;
use jvm::jar;
use jvm::signature::{self, Verdict};
use spark::checks::{Finding, scala};
use spark::{Installation, Master, Problem};

use super::class_path::{self, ClassPath};
use super::main_class;
use super::survey::{self, Survey};
use crate::submission::Submission;
use crate::toolchain::java::{self, Java};

/// How many of `--jars` are looked into, and how many of the job's classes are read.
const OTHER_JARS: usize = 8;
const CLASSES: usize = 24;
const SHOWN: usize = 5;
/// Packages that come with Java or Scala.
const BUILT_IN: &[&str] =
    &["java/", "javax/", "jdk/", "sun/", "com/sun/", "org/w3c/", "org/xml/", "org/ietf/", "scala/"];

/// `java` is the driver's, if that runs on this machine.
pub fn check(submission: &Submission, class_path: &ClassPath, java: Option<&Java>) -> Vec<Finding> {
    let Submission { job, site, .. } = submission;
    let own = job.application.jar().and_then(class_path::local_file);
    let mut findings = match own.zip(job.application.main_class.as_ref()) {
        Some((path, class)) => own_jar(submission, &path, class, class_path, java),
        None => Vec::new(),
    };
    let others = job.jars.iter().filter_map(class_path::local_file).take(OTHER_JARS);
    for survey in others.flat_map(|path| Survey::of(&path, None)) {
        findings.extend(packaging(&survey, &Code::default(), &site.spark));
    }
    findings
}

fn own_jar(
    submission: &Submission,
    path: &Path,
    class: &str,
    class_path: &ClassPath,
    java: Option<&Java>,
) -> Vec<Finding> {
    let (main, entry) = (class.replace('.', "/"), jar::class_entry(class));
    // The JVM takes no slashes in a name, though they lead to the right file.
    let is_name = !class.contains('/');
    let survey = Survey::of(path, Some(&main));
    let Some(survey) = survey.ok().filter(|survey| is_name && survey.has(&entry)) else {
        let is_javas = ["jdk/", "sun/", "com/sun/"].iter().any(|at| main.starts_with(at));
        let is_found =
            || is_javas || class_path::may_hold(path, &entry) || class_path.may_hold(&entry);
        // A cluster may have a file that this machine lacks.
        let is_known = class_path.has_all_jars && (java.is_some() || path.exists());
        if !is_known || (is_name && is_found()) {
            return Vec::new();
        }
        let problem = main_class::absent(path, class);
        return vec![Finding { check: main_class::CHECK, stops: java.is_some(), problem }];
    };
    let code = Code::read(&survey, &main);
    let mut findings = packaging(&survey, &code, &submission.site.spark);
    findings.extend(too_new(submission, &survey, &code, java));
    findings.extend(
        main_class::without_main(&survey, &main).map(|at| Finding::error(main_class::CHECK, at)),
    );
    // Another copy may be the one that is loaded: of the class, or of the jar on a worker's disk.
    let is_on_workers = java.is_none() && submission.job.master.has_workers();
    if findings.iter().any(|at| at.stops)
        && (is_on_workers || !class_path.has_all_jars || class_path.may_hold(&entry))
    {
        findings.iter_mut().for_each(|finding| finding.stops = false);
    }
    if class_path.has_all_jars
        && class_path.has_our_spark
        && submission.job.master != Master::Connect
    {
        findings.extend(missing_dependencies(&survey, &code, class_path));
    }
    findings
}

/// The main class, its nested classes, and the job's own classes that these name. Further on,
/// libraries name classes that they can do without.
#[derive(Default)]
struct Code {
    /// Each class with the Java that it needs, the main class first.
    classes: Vec<(String, u16)>,
    /// The classes that they name, each with one that names it.
    uses: BTreeMap<String, String>,
}

impl Code {
    fn read(survey: &Survey, main: &str) -> Self {
        let mut code = Self::default();
        let nested = survey.names().filter_map(|name| name.strip_suffix(".class"));
        let nested =
            nested.filter(|name| name.strip_prefix(main).is_some_and(|at| at.starts_with('$')));
        [main].into_iter().chain(nested).for_each(|name| code.add(survey, name));
        let named: Vec<_> =
            code.uses.keys().filter(|name| !name.starts_with(main)).cloned().collect();
        named.iter().for_each(|name| code.add(survey, name));
        code
    }

    fn add(&mut self, survey: &Survey, name: &str) {
        let bytes = (self.classes.len() < CLASSES).then(|| survey.class(name)).flatten();
        let Some(body) = bytes.as_deref().and_then(|bytes| Body::parse(bytes).ok()) else { return };
        self.classes.push((name.to_owned(), body.java));
        for used in body.classes() {
            self.uses.entry(used.to_owned()).or_insert_with(|| name.to_owned());
        }
    }
}

fn packaging(survey: &Survey, code: &Code, spark: &Installation) -> Vec<Finding> {
    let all =
        [other_scala(survey, code, spark), bundled_spark(survey, spark), signatures(survey, code)];
    all.into_iter().flatten().collect()
}

fn other_scala(survey: &Survey, code: &Code, spark: &Installation) -> Option<Finding> {
    let name = survey.path.file_name()?.to_string_lossy();
    let by_code = code.uses.iter().find_map(|(used, user)| {
        Some((
            scala::of_reference(used)?.to_owned(),
            format!("{} uses {}", dotted(user), dotted(used)),
        ))
    });
    let (built_for, evidence) = by_code.or_else(|| {
        let version = survey.property(survey::SCALA_VERSION, "version.number");
        let version = version.filter(|_| survey.packages.contains("scala"))?;
        let line: Vec<_> = version.split('.').take(2).collect();
        Some((line.join("."), format!("it holds Scala {version}"))).filter(|_| line[0] == "2")
    })?;
    // A name that tells has had its finding.
    let is_new =
        built_for != spark.scala && scala::of_name(&name).is_none_or(|at| at == spark.scala);
    is_new.then(|| {
        Finding::warning(scala::CHECK, scala::mismatch(&name, &built_for, spark).evidence(evidence))
    })
}

fn bundled_spark(survey: &Survey, spark: &Installation) -> Option<Finding> {
    (survey.has(survey::SPARK_CLASS) && !survey.path.starts_with(&spark.home)).then(|| {
        let version = survey.property(survey::SPARK_VERSION, "version");
        let problem = Problem::new(format!("{} holds a copy of Spark", survey.path.display()))
            .all_evidence(
                version.map(|at| format!("it holds Spark {at}; the job runs on {}", spark.version)),
            )
            .hint("give Spark's modules the scope `provided` (`compileOnly` in Gradle)");
        Finding::warning("bundled-spark", problem)
    })
}

fn signatures(survey: &Survey, code: &Code) -> Option<Finding> {
    let files: Vec<_> = survey.names().filter(|name| jar::is_signature(name)).collect();
    let manifest = files.first().and_then(|_| survey.read(jar::MANIFEST))?;
    let judge = |file: &&str| {
        let stem = file.strip_suffix("SF")?;
        // Without its block, which is in DER, the JVM takes the jar as unsigned.
        let block = files.iter().find(|block| *block != file && block.starts_with(stem))?;
        survey.read(block).filter(|bytes| bytes.starts_with(b"\x30"))?;
        Some((signature::judge(&survey.read(file)?, &manifest), format!("{file}, {block}")))
    };
    let stale: Vec<_> =
        files.iter().filter_map(judge).filter(|(at, _)| *at != Verdict::Fits).collect();
    let worst = stale.iter().map(|(verdict, _)| *verdict).max()?;
    let problem = Problem::new(format!(
        "{} holds another jar's signature, which Java rejects",
        survey.path.display()
    ))
    .all_evidence(stale.iter().take(SHOWN).map(|(_, entries)| entries))
    .hint("exclude META-INF/*.SF, META-INF/*.RSA, META-INF/*.DSA and META-INF/*.EC in the build");
    // No class need be loaded from any other jar than the main class's.
    let stops = worst == Verdict::Refused && !code.classes.is_empty();
    Some(Finding { check: "jar-signature", stops, problem })
}

fn too_new(
    submission: &Submission,
    survey: &Survey,
    code: &Code,
    driver: Option<&Java>,
) -> Option<Finding> {
    let needs = |(_, java): &&(String, u16)| u32::from(*java);
    let newest = code.classes.iter().map(|class| needs(&class)).max()?;
    let java = match driver {
        Some(java) => java.clone(),
        None => like_the_clusters(submission, newest)?,
    };
    let class @ (name, built_for) = code.classes.iter().find(|class| needs(class) > java.major)?;
    let (major, home) = (java.major, java.home.display());
    let (running, way_out) = match driver {
        Some(_) => (format!("running {major} from {home}"), "set JAVA_HOME to"),
        None => (
            format!("and the cluster may have {major}, as {home} does"),
            "see that the cluster has",
        ),
    };
    let problem =
        Problem::new(format!("{} is built for Java {built_for}, {running}", dotted(name)))
            .evidence(format!("in {}", survey.path.display()))
            .hint(format!("build with `--release {major}`, or {way_out} Java {built_for}"));
    let stops = driver.is_some() && *class == code.classes[0];
    Some(Finding { check: "java-version", stops, problem })
}

/// This machine's Java, unless the job shows that its cluster has another.
fn like_the_clusters(Submission { job, site, .. }: &Submission, needed: u32) -> Option<Java> {
    let chooses = |at: &spark::Setting| {
        at.key.ends_with("Env.JAVA_HOME")
            || (at.key.ends_with("container.image") && at.value.contains(&needed.to_string()))
    };
    if needed <= *job.release.working_java.start() || job.conf.iter().any(chooses) {
        return None;
    }
    let on_path =
        || Some(which::which("java").ok()?.canonicalize().ok()?.parent()?.parent()?.to_owned());
    let home = site.env.get("JAVA_HOME").map(PathBuf::from).or_else(on_path)?;
    // Without this file, finding the version would start a JVM.
    home.join("release").is_file().then(|| java::of_stock(&site.env).ok()?)?
}

fn missing_dependencies(survey: &Survey, code: &Code, class_path: &ClassPath) -> Option<Finding> {
    let is_foreign = |(used, _): &(&String, &String)| {
        let package = survey::package(used);
        !package.is_empty()
            && !BUILT_IN.iter().any(|at| used.starts_with(at))
            && !survey.packages.contains(package)
    };
    let foreign = code.uses.iter().filter(is_foreign);
    let packages: BTreeSet<_> =
        foreign.clone().map(|(used, _)| survey::package(used).to_owned()).collect();
    let lacking = class_path.lacking(packages);
    if lacking.is_empty() || survey.links_jars() {
        return None;
    }
    let example = |package: &String| {
        let (used, user) = foreign.clone().find(|(used, _)| survey::package(used) == package)?;
        Some(format!("{}, used by {}", dotted(used), dotted(user)))
    };
    let problem = Problem::new(format!(
        "{} uses classes that are in none of the job's jars",
        survey.path.display()
    ))
    .all_evidence(lacking.iter().take(SHOWN).filter_map(example))
    .all_evidence(
        (lacking.len() > SHOWN).then(|| format!("and {} more packages", lacking.len() - SHOWN)),
    )
    .hint("add their libraries with --packages or --jars, or build a jar that holds them");
    Some(Finding::warning("missing-dependency", problem))
}

fn dotted(class: &str) -> String {
    class.replace('/', ".")
}
