//! `ferro history`.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::slice;

use anyhow::{Context as _, Result, bail};
use events::advice::{self, Advice};
use events::memory::{self, Usage};
use events::{Application, Outline, layout};
use serde::Serialize;
use spark::app::{Manager, is_job_file};
use spark::args::{Arguments, Flag};
use spark::{Origin, Problem};

use crate::cluster::Context;
use crate::history::logs::{self, Log, Source};
use crate::history::submit::{self, Submit};
use crate::history::{report, server, settings};
use crate::output;
use crate::site::Site;

/// The rows that fit on a screen.
const ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// An application's id or name, `last`, or the path or URI of a log or of a folder of logs
    #[arg(value_name = "APP|FILE")]
    subject: Option<String>,
    /// The folder of logs, in place of the one that the settings name
    #[arg(short, long, value_name = "URI")]
    dir: Option<String>,
    /// Show every application, or every stage
    #[arg(short = 'A', long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Start Spark's History Server on these logs
    #[arg(long, conflicts_with_all = ["json", "all"])]
    serve: bool,
    /// The server's port [default: 18080]
    #[arg(long, requires = "serve", value_parser = clap::value_parser!(u16).range(1024..))]
    port: Option<u16>,
    /// A Spark setting
    #[arg(short, long, value_name = "KEY=VALUE")]
    conf: Vec<String>,
    /// Settings to read in place of spark-defaults.conf
    #[arg(long, value_name = "FILE")]
    properties_file: Option<String>,
}

#[derive(Serialize)]
struct Listed<'a> {
    log: &'a str,
    #[serde(flatten)]
    outline: Outline,
}

#[derive(Serialize)]
struct Report<'a> {
    log: &'a str,
    #[serde(flatten)]
    application: &'a Application,
    memory: &'a [Usage],
    advice: &'a [Advice],
}

pub fn run(options: Options) -> Result<ExitCode> {
    let arguments = options.arguments()?;
    let mut site = options.serve.then(|| Site::load(&arguments)).transpose()?;
    let mut context = match &site {
        Some(site) => Context::of_site(site, &arguments)?,
        None => Context::load(&arguments)?,
    };
    settings::absorb_options(&mut context.conf, &mut context.env)?;

    let subject = options.subject.as_deref().map(str::trim).filter(|word| !word.is_empty());
    let is_place = |word: &&str| {
        let path = Path::new(word);
        // A project's folder often bears the name of its application.
        let is_log = (path.is_file() && !is_job_file(word))
            || (path.is_dir() && layout::may_be_log(word, true));
        is_log || word.contains('/') || matches!(*word, "." | "..")
    };
    let (place, word) = (subject.filter(is_place), subject.filter(|word| !is_place(word)));
    let wanted = word.map(|word| Wanted::of(word, &mut context));
    let named = place.or(options.dir.as_deref());
    let is_free = named.is_none() && !settings::is_flag(&settings::folder_setting(&context.conf));
    let own = wanted.as_ref().filter(|_| is_free).map_or(Ok(None), |it| it.own_folder(&context));
    let detour = own.as_ref().err().map(|error| format!("in the submit's own folder: {error:#}"));
    let sources = match own {
        Ok(Some(source)) => vec![source],
        _ => open(named, &context, detour.as_ref())?,
    };
    let logs = logs::newest_first(&sources);
    let log = match wanted {
        Some(wanted) => {
            Some(wanted.find(&logs).ok_or_else(|| wanted.missing(&sources).all_evidence(&detour))?)
        }
        None => logs.first().copied().filter(|_| sources.iter().all(|it| it.is_one_log)),
    };

    if let Some(site) = &mut site {
        site.env = context.env;
        if let Some(port) = options.port {
            context.conf.set(server::PORT_KEY, port.to_string(), Origin::Flag("--port"));
        }
        let start = log.map(|log| log.parts()?.start()).transpose()?.flatten();
        let page = start.map(|outline| format!("history/{}/", outline.id.escape_debug()));
        let folders: Vec<_> = sources.iter().map(Source::folder).collect();
        match server::serve(site, context.conf, &folders, &page.unwrap_or_default())? {}
    }
    match log {
        Some(log) => show(log, &options)?,
        None => list(&sources, &options)?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn arguments(&self) -> Result<Arguments> {
        let mut options: Vec<_> = self.conf.iter().map(|pair| (Flag::Conf, pair.clone())).collect();
        options.extend(self.properties_file.clone().map(|path| (Flag::PropertiesFile, path)));
        Ok(Arguments::parse(&Arguments { options, ..Arguments::default() }.to_words())?)
    }

    fn rows(&self) -> usize {
        if self.all { usize::MAX } else { ROWS }
    }
}

fn open(
    named: Option<&str>,
    Context { conf, env, .. }: &Context,
    detour: Option<&String>,
) -> Result<Vec<Source>> {
    if let Some(place) = named {
        return Ok(vec![Source::open(place.trim(), conf, env)?]);
    }
    let setting = settings::folder_setting(conf);
    let explain = |error: anyhow::Error| {
        Problem::new(format!("cannot list event logs: {error:#}"))
            .evidence(&setting)
            .all_evidence(detour)
            .hint("name their folder with --dir; jobs write them if spark.eventLog.enabled is true")
    };
    let folders = settings::folders(&setting, conf, env)?;
    folders.iter().map(|folder| Ok(Source::open(folder, conf, env).map_err(explain)?)).collect()
}

/// The log that a word stands for: that of the user's own submit, of the id, or the newest of the name.
struct Wanted<'a> {
    word: &'a str,
    submit: Option<Submit>,
}

impl<'w> Wanted<'w> {
    /// The settings then lead to the submit's cluster, and so to its HDFS.
    fn of(word: &'w str, context: &mut Context) -> Self {
        let submit = Submit::recall(word, &context.env);
        if let Some(app) = submit.as_ref().and_then(Submit::app) {
            context.recall_with(&app.id, |other| other == app);
        }
        Self { word, submit }
    }

    /// The folder that the submit named, if the log is there. A cluster may see it at another path
    /// than this machine, so the usual folder comes next.
    fn own_folder(&self, Context { conf, env, .. }: &Context) -> Result<Option<Source>> {
        let Some(submit) = &self.submit else { return Ok(None) };
        let Some((folder, conf)) = submit.folder(conf) else { return Ok(None) };
        let source = Source::open(folder, &conf, env)?;
        if submit.find(&logs::newest_first(slice::from_ref(&source))).is_none() {
            bail!("{} holds no log of it", source.place);
        }
        Ok(Some(source))
    }

    fn find<'a>(&self, logs: &[Log<'a>]) -> Option<Log<'a>> {
        let word = self.word;
        match &self.submit {
            // Another log of its name would be an earlier run's, or another user's.
            Some(submit) => submit.find(logs),
            None if word == "last" => logs::first(logs, |_| true),
            None if word.starts_with("driver-") && Manager::of_id(word).is_some() => {
                submit::by_driver(logs, word)
            }
            None => submit::by_id(logs, word).or_else(|| logs::first(logs, |it| it.name == word)),
        }
    }

    fn missing(&self, sources: &[Source]) -> Problem {
        let label = self.submit.as_ref().map_or(self.word, Submit::label);
        Problem::new(format!("found no event log of `{label}`"))
            .all_evidence(sources.iter().map(|source| format!("looked in {}", source.place)))
            .hint("`ferro history` lists the logs there; --dir names another folder")
    }
}

fn list(sources: &[Source], options: &Options) -> Result<()> {
    let mut listed = Vec::new();
    for (entry, outline) in sources.iter().flat_map(|source| source.outlines(options.rows())) {
        match outline {
            Ok(outline) => {
                listed.extend(outline.map(|it| Listed { log: &entry.place, outline: it }))
            }
            Err(error) => output::warning(format_args!("{error:#}")),
        }
    }
    listed.sort_by_key(|it| Reverse(it.outline.start_time_epoch));
    if options.json {
        print_json(&listed)?;
    } else {
        output::answer(report::list(listed.iter().map(|it| &it.outline)))?;
    }
    for source in sources {
        match source.count().saturating_sub(options.rows()) {
            0 if source.count() > 0 => {}
            0 => output::note(format_args!("{} holds no event logs", source.place)),
            more => output::note(format_args!("--all shows {more} older logs in {}", source.place)),
        }
    }
    Ok(())
}

fn show(log: Log, options: &Options) -> Result<()> {
    let (place, parts) = (&log.entry.place, log.parts()?);
    let Some(application) = parts.replay()? else {
        let hint = match parts.is_in_progress {
            true => "the application has not flushed its first events yet",
            false => "name a whole event log; for a rolled one, its folder",
        };
        bail!(Problem::new(format!("{place} does not hold an application's start")).hint(hint));
    };
    if application.cut_off && !parts.is_in_progress {
        output::warning(format_args!("{place} is cut off; the figures cover what is there"));
    }
    if parts.is_compacted() {
        output::warning("a History Server has compacted this log, so its early jobs are left out");
    }
    let (memory, advice) = (&memory::usage(&application), &advice::advise(&application));
    if options.json {
        return print_json(&Report { log: place, application: &application, memory, advice });
    }
    Ok(output::answer(report::application(&application, memory, advice, options.rows()))?)
}

/// As a stream, since a long application's stages fill hundreds of megabytes.
fn print_json(value: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}
