//! From a command line to each cluster manager's plan.

use std::collections::BTreeMap;
use std::hint::black_box;

use spark::args::Arguments;
use spark::checks::{self, Subject, known::Known};
use spark::kubernetes::inputs::{self, File};
use spark::kubernetes::names::{Ids, Seed};
use spark::launch::Launcher;
use spark::sources::{PropertiesFile, Sources};
use spark::{DeployMode, Disk, Env, Installation, Job, Master, Redactor};
use spark::{kubernetes, standalone, yarn};

use crate::parts;

const VERSION: &str = "4.3.0";
const WITH_TEMPLATE: &str = "--master\nk8s://a\n--deploy-mode\ncluster\nlocal:///a.py\x0c\
    spark.kubernetes.container.image a\nspark.kubernetes.driver.podTemplateFile a.yaml";

/// One word on each line, then `spark-defaults.conf`.
pub fn command_line(input: &[u8]) -> Option<()> {
    plan(input, b"kind: Pod")
}

pub fn template(input: &[u8]) -> Option<()> {
    plan(WITH_TEMPLATE.as_bytes(), input)
}

/// `named_file` is the content of any file that a setting names.
fn plan(input: &[u8], named_file: &[u8]) -> Option<()> {
    let mut parts = parts(input);
    let words: Vec<_> = str::from_utf8(parts.next()?).ok()?.lines().map(String::from).collect();
    let arguments = &Arguments::parse(&words).ok()?;
    let defaults = PropertiesFile::parse("defaults", parts.next().unwrap_or_default()).ok()?;
    let sources = &Sources { files: vec![defaults], skipped_defaults: None };
    let layered = &sources.layer(arguments);
    let env = &Env::new([("HADOOP_CONF_DIR".into(), "/hadoop".into())]);
    let spark =
        &Installation::new("/spark".into(), vec![format!("spark-core_2.13-{VERSION}.jar")])?;
    let job = &Job::new(arguments, layered, env, spark.release, &EmptyDisk).ok()?;
    let (known, disk, java_opts) = (&Known::default(), &EmptyDisk, &[]);
    let subject = Subject { job, arguments, sources, layered, java_opts, spark, env, known, disk };
    black_box(checks::run(&subject));
    match job.master {
        _ if job.deploy_mode == DeployMode::Client => {
            let launcher = Launcher { spark, module_options: Vec::new(), java_opts: Vec::new() };
            let words = launcher.driver(job, arguments, env).ok()?.to_words();
            black_box(Redactor::new(&job.conf).command(&words));
            Some(())
        }
        Master::Kubernetes(_) => on_kubernetes(job, env, named_file),
        Master::Yarn => on_yarn(job, env),
        _ => {
            let mut plan = standalone::Plan::new(job, env, disk, 0).ok()?;
            black_box((plan.rest_body(VERSION), plan.executor_demand().ok()));
            plan.complete_for_rpc(env, Vec::new()).ok()
        }
    }
}

fn on_kubernetes(job: &Job, env: &Env, named_file: &[u8]) -> Option<()> {
    let conf = job.driver_conf(&EmptyDisk);
    let file = File { name: "file".into(), bytes: named_file.into() };
    let files: BTreeMap<_, _> =
        inputs::named_files(&conf).map(|(key, _)| (key, file.clone())).collect();
    let inputs = kubernetes::Inputs {
        conf,
        env: env.clone(),
        ids: Ids::new(&Seed { random: [1, 2], millis: 3 }),
        user: "me".into(),
        spark_version: VERSION.into(),
        files,
        conf_files: vec![file],
        hadoop_files: None,
        delegation_tokens: None,
        reusable: BTreeMap::new(),
    };
    let (plan, redactor) = (kubernetes::plan(job, &inputs).ok()?, Redactor::new(&job.conf));
    for object in plan.others.iter().chain([&plan.pod]) {
        black_box(object.redacted(&redactor));
    }
    Some(())
}

fn on_yarn(job: &Job, env: &Env) -> Option<()> {
    let facts = yarn::Facts {
        env,
        module_options: &[],
        spark_jars: yarn::SparkJars::Installed,
        python_archives: Vec::new(),
        hadoop_class_path: Vec::new(),
        keytab: None,
        ivy_settings: None,
        unique: "unique".into(),
    };
    let plan = yarn::Plan::new(job, job.driver_conf(&EmptyDisk), &facts).ok()?;
    black_box(plan.redacted_command("application_1_0001", &Redactor::new(&job.conf)));
    Some(())
}

struct EmptyDisk;

impl Disk for EmptyDisk {
    fn absolute(&self, path: &str, _: bool) -> String {
        format!("/{}", path.trim_start_matches('/'))
    }

    fn exists(&self, _: &str) -> bool {
        false
    }
}
