//! Local and client mode: ferro becomes the driver.

pub mod executor;
pub mod locale;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use jvm::jar::Jar;
use spark::args::{Arguments, Flag, Lead};
use spark::launch::{Launcher, shell};
use spark::sources::Sources;
use spark::{Env, Installation, Language, Master, Origin, Redactor, Setting};

use crate::history::submit::Submit;
use crate::site::{Site, files};
use crate::submission::Submission;
use crate::toolchain::java::{self, Java};
use crate::tuning::{self, Archive};
use crate::{checks, output, process, shim};

/// The program that ferro is about to become.
pub struct Launch {
    pub program: String,
    pub words: Vec<String>,
    pub env: Env,
    pub java: Java,
    pub archive: Archive,
    /// Otherwise it is a shell, whose JVM starts later, through another ferro.
    is_jvm: bool,
}

pub fn run(mut submission: Submission) -> Result<ExitCode> {
    let mut launch = plan(&mut submission)?;
    submission.report_findings()?;
    if let Some((submit, option)) = Submit::here(&submission.job).filter(|_| launch.is_jvm) {
        submit.record(&submission.site.env);
        launch.words.insert(0, option);
    }
    if launch.env.get("SPARK_PRINT_LAUNCH_COMMAND").is_some() {
        let words = Redactor::new(&submission.job.conf).words(&launch.words).join(" ");
        output::line(format_args!("Spark Command: {} {words}\n{}", launch.program, "=".repeat(40)));
    }
    if let Archive::Missing { recipe, held_back: None } = &launch.archive {
        // Without a builder the next job is only as slow as this one.
        let _ = tuning::builder::start(recipe);
    }
    Err(process::exec(&mut launch.command()).into())
}

pub fn plan(submission: &mut Submission) -> Result<Launch> {
    let Submission { site, job, sources, .. } = &*submission;
    let mut env = site.env.clone();
    let java = java::select(site, &job.conf, &mut env)?;
    let arguments = with_clean_files(&submission.arguments, sources)?;
    locale::carry_utf8(job, &mut env);
    // YARN would pass the hook's path on to executors, on machines that lack it.
    if job.application.language == Language::Python && job.master != Master::Yarn {
        tuning::python::apply(&job.conf, &site.cache, &mut env)?;
    }
    let interpreter = match arguments.lead {
        Some(Lead::PythonShell) => Some(shell::python(job, &arguments, &env)?),
        Some(Lead::RShell) => Some(shell::r(job, &arguments, &env, &site.spark)?),
        _ => None,
    };
    if let Some(shell::Interpreter { program, arguments: words, mut env }) = interpreter {
        // The shell starts its JVM with this home's `spark-submit`. The real one is only slower.
        if let Ok(home) = shim::cached(&site.cache, &site.spark) {
            env.set("SPARK_HOME", home.to_string_lossy());
        }
        let archive = Archive::Unusable("the shell starts its JVM later, through ferro".into());
        return Ok(Launch { program, words, env, java, archive, is_jvm: false });
    }
    let mut driver = launcher(site)?.driver(job, &arguments, &env)?;
    let findings = checks::driver(submission, &driver, &java);
    let archive = tuning::apply(&mut driver, site, &java, &job.conf)?;
    submission.add_findings(findings);
    let (program, words) = (java.program(), driver.to_words());
    Ok(Launch { program, words, env: driver.env, java, archive, is_jvm: true })
}

impl Launch {
    fn command(&self) -> Command {
        let mut command = process::command(&self.program, &self.env);
        command.args(&self.words);
        command
    }
}

fn launcher(site: &Site) -> Result<Launcher<'_>> {
    let module_options = module_options(&site.spark)?;
    Ok(Launcher { spark: &site.spark, module_options, java_opts: java_opts(site)? })
}

pub fn java_opts(site: &Site) -> spark::Result<Vec<Setting>> {
    let path = format!("{}/java-opts", site.conf_dir());
    let bytes = if Path::new(&path).is_file() { files::read(&path)? } else { Vec::new() };
    let origin = |line| Origin::File { path: path.as_str().into(), line };
    let text = jvm::decode(&bytes).0;
    let lines =
        (1..).zip(text.lines()).map(|(at, line)| Setting::new("java-opts", line, origin(at)));
    Ok(lines.collect())
}

/// The options that this Spark needs on a modular JVM, read from its launcher's own class.
pub fn module_options(spark: &Installation) -> Result<Vec<String>> {
    const CLASS: &str = "org.apache.spark.launcher.JavaModuleOptions";
    let damaged = || format!("cannot read {CLASS} from {}/jars; install Spark again", spark.home);
    let jar = spark.jar("spark-launcher_").with_context(damaged)?;
    let class = Jar::open(jar).and_then(|jar| jar.class(CLASS)).with_context(damaged)?;
    Ok(class.with_context(damaged)?.strings.into_iter().filter(|at| at.starts_with('-')).collect())
}

/// If the JVM would misread a properties file, gives it one file with what ferro read. On the
/// command line, the secrets among the values would show in `ps`.
fn with_clean_files(arguments: &Arguments, sources: &Sources) -> Result<Arguments> {
    let mut arguments = arguments.clone();
    // A shell's JVM starts later, through another ferro.
    let is_shell = matches!(arguments.lead, Some(Lead::PythonShell | Lead::RShell));
    if sources.files.iter().any(|file| file.has_mark) && !is_shell {
        let conf = sources.layer_files();
        let text =
            jvm::properties::write(conf.iter().map(|at| (at.key.as_str(), at.value.as_str())));
        arguments.remove(Flag::ExtraPropertiesFile);
        arguments.remove(Flag::LoadSparkDefaults);
        arguments.set(Flag::PropertiesFile, process::inherited_file(&text)?);
    }
    Ok(arguments)
}
