//! `ferro explain`: prints what the functions of a real submit return.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value, json};
use spark::args::{Action, Arguments, Flag};
use spark::checks::Finding;
use spark::handover::Engine;
use spark::{DeployMode, Master, Problem, Redactor, Setting};

use crate::dependencies::{self, Purpose};
use crate::project::{self, Loaded};
use crate::section::{Section, facts};
use crate::site::LocalDisk;
use crate::submission::Submission;
use crate::{kubernetes, local, output, standalone, yarn};

pub fn run(words: &[String], as_json: bool) -> Result<ExitCode> {
    match explain(words, as_json) {
        // A program that asked for JSON gets the cause as JSON too.
        Err(error) if as_json => {
            let problem = error.downcast().unwrap_or_else(|at| Problem::new(format!("{at:#}")));
            output::answer(render(vec![findings(&[Finding::error("input", problem)])], true))?;
            Ok(ExitCode::FAILURE)
        }
        outcome => outcome,
    }
}

fn explain(words: &[String], as_json: bool) -> Result<ExitCode> {
    let arguments = Arguments::parse(words)?;
    if arguments.action()? != Action::Submit || words.is_empty() {
        output::answer("Usage: ferro explain [--json] ARGUMENTS OF ferro submit")?;
        return Ok(ExitCode::from(u8::from(!arguments.has(Flag::Help))));
    }
    let Loaded { site, arguments, folder } = project::load(arguments)?;
    let mut submission = Submission::read(site, arguments)?;
    let engine = submission.engine()?;
    let stopped = |submission: &Submission| submission.findings.iter().any(|finding| finding.stops);
    let goes_on = |submission: &Submission| engine == Engine::Native && !stopped(submission);
    let prepared =
        goes_on(&submission).then(|| dependencies::prepare(&mut submission, Purpose::Explain));
    if goes_on(&submission) {
        crate::checks::shipped(&mut submission);
    }
    let planned = match goes_on(&submission) {
        true => plan(&mut submission)?,
        false => Vec::new(),
    };
    let mut sections =
        vec![summary(&submission, &engine, folder), settings(&submission), resources(&submission)];
    let packages = prepared.as_ref().and_then(|prepared| prepared.packages.as_ref());
    sections.extend(packages.map(|packages| dependencies::tree::section(&submission, packages)));
    sections.extend(planned.into_iter().chain([findings(&submission.findings)]));
    output::answer(render(sections, as_json))?;
    Ok(ExitCode::from(u8::from(stopped(&submission))))
}

/// What a native submit would launch or create.
fn plan(submission: &mut Submission) -> Result<Vec<Section>> {
    if submission.job.deploy_mode == DeployMode::Client {
        return Ok(vec![launch(&local::plan(submission)?, &Redactor::new(&submission.job.conf))]);
    }
    match &submission.job.master {
        Master::Kubernetes(_) => kubernetes::explain(submission),

        Master::Yarn => yarn::explain(submission),

        Master::Standalone(_) | Master::Mesos(_) => standalone::explain(submission),

        Master::Local | Master::Connect => unreachable!("a job has these in client mode only"),
    }
}

fn render(sections: Vec<Section>, as_json: bool) -> String {
    if as_json {
        let all: Map<_, _> = sections.into_iter().map(|at| (at.name.to_owned(), at.json)).collect();
        return format!("{:#}", Value::Object(all));
    }
    let block =
        |at: &Section| format!("{}\n  {}", at.name.to_uppercase(), at.text.replace('\n', "\n  "));
    sections.iter().map(block).collect::<Vec<_>>().join("\n\n")
}

fn summary(
    Submission { site, job, .. }: &Submission,
    engine: &Engine,
    project: Option<PathBuf>,
) -> Section {
    let application = &job.application;
    let mut all = vec![
        ("spark", site.spark.version.to_string()),
        ("spark_home", site.spark.home.clone()),
        ("master", job.master.name().to_owned()),
        ("deploy_mode", job.deploy_mode.name().to_owned()),
        ("file", Redactor::urls(&application.primary.to_string()).into_owned()),
    ];
    all.extend(project.map(|folder| ("project", folder.display().to_string())));
    all.extend(application.main_class.clone().map(|class| ("main_class", class)));
    all.push(("arguments", Redactor::new(&job.conf).command(&application.arguments)));
    match engine {
        Engine::Native => all.push(("engine", "native".to_owned())),
        Engine::Stock(reason) => {
            all.extend([("engine", "stock".to_owned()), ("reason", reason.clone())])
        }
    }
    facts("job", all)
}

pub fn settings(Submission { job, .. }: &Submission) -> Section {
    let (conf, redactor) = (job.driver_conf(&LocalDisk), Redactor::new(&job.conf));
    let (mut json, mut lines) = (Vec::new(), Vec::new());
    let used = conf.iter().filter(|setting| !setting.value.is_empty() || !is_implied(setting));
    for (setting, ignored) in
        used.map(|at| (at, false)).chain(job.ignored.iter().map(|at| (at, true)))
    {
        let Setting { key, origin, .. } = setting;
        let (key, value) = (&redactor.key(key), redactor.value(key, &setting.value));
        let remark =
            if ignored { format!("; ignored on {}", job.master.name()) } else { String::new() };
        lines.push(format!("{key} = {value}  (from {origin}{remark})"));
        let mut overrode = Vec::new();
        for (value, origin) in setting.overrode.iter().rev() {
            let value = redactor.value(key, value);
            lines.push(format!("    overrides {value}  (from {origin})"));
            overrode.push(json!({ "value": value, "origin": origin.to_string() }));
        }
        let origin = origin.to_string();
        json.push(json!({ "key": key, "value": value, "origin": origin, "overrode": overrode, "ignored": ignored }));
    }
    Section { name: "settings", json: json.into(), text: lines.join("\n") }
}

fn is_implied(setting: &Setting) -> bool {
    setting.origin == spark::Origin::Default
}

fn resources(Submission { job, .. }: &Submission) -> Section {
    let get =
        |flag: Flag, default: &str| job.conf.get(flag.key()).unwrap_or(default).trim().to_owned();
    let mut all = vec![("driver_memory", get(Flag::DriverMemory, "1g"))];
    if job.deploy_mode == DeployMode::Cluster {
        all.push(("driver_cores", get(Flag::DriverCores, "1")));
    }
    let dynamic = job.conf.boolean("spark.dynamicAllocation.enabled", false).unwrap_or(false);
    let bound = |end, default| {
        job.conf.get(&format!("spark.dynamicAllocation.{end}Executors")).unwrap_or(default)
    };
    let executors = match job.master {
        Master::Local | Master::Connect => return facts("resources", all),
        _ if dynamic => format!("{} to {}", bound("min", "0"), bound("max", "any number")),
        Master::Yarn | Master::Kubernetes(_) => get(Flag::NumExecutors, "2"),
        _ => format!("up to {} cores", get(Flag::TotalExecutorCores, "all free")),
    };
    let cores =
        if matches!(job.master, Master::Yarn | Master::Kubernetes(_)) { "1" } else { "a worker's" };
    all.push(("executors", executors));
    all.push(("executor_memory", get(Flag::ExecutorMemory, "1g")));
    all.push(("executor_cores", get(Flag::ExecutorCores, cores)));
    facts("resources", all)
}

fn launch(launch: &local::Launch, redactor: &Redactor) -> Section {
    let words = || [&launch.program].into_iter().chain(&launch.words);
    let changes =
        launch.env.changes().flat_map(|(name, value)| Some((name, redactor.value(name, value?))));
    let changes: Vec<_> = changes.collect();
    let mut lines = vec![format!("Java {} in {}", launch.java.version, launch.java.home.display())];
    lines.push(format!("Start-up archive: {}", launch.archive));
    lines.extend(changes.iter().map(|(name, value)| format!("{name}={value}")));
    lines.push(redactor.command(words()));
    let environment: Map<_, _> =
        changes.into_iter().map(|(name, value)| (name.into(), json!(value))).collect();
    let json = json!({ "java": launch.java.version, "archive": launch.archive.to_string(), "environment": environment, "command": redactor.words(words()) });
    Section { name: "launch", json, text: lines.join("\n") }
}

fn findings(findings: &[Finding]) -> Section {
    let label = |stops| if stops { "error" } else { "warning" };
    let lines: Vec<_> = findings
        .iter()
        .map(|at| format!("{}: {}", label(at.stops), output::describe(at)))
        .collect();
    let text = if lines.is_empty() { "none".to_owned() } else { lines.join("\n") };
    let shown = |text: &String| Redactor::urls(text).into_owned();
    let json = findings.iter().map(|Finding { check, stops, problem }| {
        let (message, hint) = (shown(&problem.message), problem.hint.as_ref().map(shown));
        let evidence: Vec<_> = problem.evidence.iter().map(shown).collect();
        json!({ "check": check, "stops": stops, "message": message, "evidence": evidence, "hint": hint })
    });
    Section { name: "findings", json: json.collect(), text: Redactor::urls(&text).into_owned() }
}
