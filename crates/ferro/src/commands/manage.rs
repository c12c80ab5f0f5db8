//! `ferro list|status|logs|wait|kill`, and stock's `--status` and `--kill`.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use spark::app::{AppStatus, Manager};
use spark::args::{Arguments, Flag};
use spark::{Problem, Redactor};

use crate::cluster::{self, Cluster, Context, LogOptions};
use crate::history::settings::history_url;
use crate::site::Site;
use crate::{output, why};

#[derive(Subcommand)]
pub enum Command {
    /// List the applications on a cluster, the newest first
    List {
        /// Include other namespaces and other users
        #[arg(short = 'A', long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Show an application's state
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        app: App,
    },
    /// Print a driver's log
    Logs {
        #[command(flatten)]
        options: LogOptions,
        #[command(flatten)]
        app: App,
    },
    /// Wait for an application to end, and exit as its driver did
    Wait(App),
    /// Stop an application
    Kill(App),
}

#[derive(Args)]
pub struct App {
    /// Its id on the cluster, the name of one of your submits, or `last`
    app: String,
    #[command(flatten)]
    place: Place,
}

#[derive(Args, Clone)]
pub struct Place {
    /// The cluster, as for `ferro submit`
    #[arg(long, value_name = "URL")]
    master: Option<String>,
    /// The Kubernetes namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// A Spark setting
    #[arg(short, long, value_name = "KEY=VALUE")]
    conf: Vec<String>,
    /// Settings to read in place of spark-defaults.conf
    #[arg(long, value_name = "FILE")]
    properties_file: Option<String>,
}

impl Place {
    pub fn context(self) -> Result<Context> {
        let namespace =
            self.namespace.map(|name| format!("{}={name}", spark::kubernetes::NAMESPACE));
        let mut options =
            Vec::from_iter(self.conf.into_iter().chain(namespace).map(|pair| (Flag::Conf, pair)));
        options.extend(self.master.map(|master| (Flag::Master, master)));
        options.extend(self.properties_file.map(|path| (Flag::PropertiesFile, path)));
        Context::load(&Arguments::parse(&Arguments { options, ..Arguments::default() }.to_words())?)
    }
}

impl App {
    /// Its cluster, and its id there.
    pub fn connect(self) -> Result<(Box<dyn Cluster>, String)> {
        let mut context = self.place.context()?;
        let app = context.resolve(self.app.trim())?;
        Ok((context.connect(app.manager)?, app.id))
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::List { all, json, place } => {
            let apps = list(place.context()?, all)?;
            output::answer(if json {
                serde_json::to_string_pretty(&apps)?
            } else {
                overview(&apps)
            })?;
        }
        Command::Status { json, app } => {
            let mut context = app.place.context()?;
            let app = context.resolve(app.app.trim())?;
            let mut status = context.connect(app.manager)?.status(&app.id)?;
            let history = history_url(&context.conf, &status);
            status.details.extend(history.map(|url| ("history url".to_owned(), url)));
            output::answer(if json {
                serde_json::to_string_pretty(&status)?
            } else {
                details(&status)
            })?;
        }
        Command::Logs { options, app } => {
            let (cluster, id) = app.connect()?;
            options.yarn.check(&id)?;
            let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
            match cluster.logs(&id, &options, &mut io::stdout().lock()) {
                Err(error) if error.downcast_ref().is_some_and(is_closed) => {}
                result => result?,
            }
        }
        Command::Wait(app) => {
            let place = app.place.clone();
            let (cluster, id) = app.connect()?;
            cluster::conclude(&cluster.wait(&id)?).map_err(|failure| {
                why::explain_failure(failure.into(), || place.context(), None)
            })?;
        }
        Command::Kill(app) => {
            let (cluster, id) = app.connect()?;
            cluster.kill(&id)?;
            output::note(format_args!("told the cluster to stop {id}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs `--status` or `--kill` on the master's cluster.
pub fn stock(
    site: &Site,
    arguments: &Arguments,
    act: impl FnOnce(&dyn Cluster) -> Result<()>,
) -> Result<ExitCode> {
    let context = Context::of_site(site, arguments)?;
    let manager = context.manager().ok_or_else(|| {
        Problem::new("--status and --kill need a cluster's master")
            .all_evidence(context.conf.setting(Flag::Master.key()))
            .hint("add --master k8s://… or --master spark://…")
    })?;
    act(&*context.connect(manager)?)?;
    Ok(ExitCode::SUCCESS)
}

/// Without a master, the cluster is that of the latest submit, or else the kubeconfig's.
fn list(mut context: Context, everywhere: bool) -> Result<Vec<AppStatus>> {
    let manager = context.manager().or_else(|| {
        let app = context.recall(|_| true)?;
        let master = context.conf.get(Flag::Master.key()).unwrap_or_default();
        output::note(format_args!("listing the cluster of your last submit, {master}"));
        Some(app.manager)
    });
    let mut apps = context.connect(manager.unwrap_or(Manager::Kubernetes))?.list(everywhere)?;
    apps.sort_by(|a, b| (b.submitted, &b.id).cmp(&(a.submitted, &a.id)));
    Ok(apps)
}

fn time(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}

fn overview(apps: &[AppStatus]) -> String {
    let row = |app: &AppStatus| {
        let state = match app.exit_code {
            Some(code) if code != 0 => format!("{} ({code})", app.state),
            _ => app.state.to_string(),
        };
        [app.id.clone(), app.name.clone(), state, app.submitted.map(time).unwrap_or_default()]
    };
    let heading = ["ID", "NAME", "STATE", "SUBMITTED"].map(String::from);
    output::table(&Vec::from_iter([heading].into_iter().chain(apps.iter().map(row))))
}

fn details(app: &AppStatus) -> String {
    let common = [
        ("id", Some(app.id.clone())),
        ("name", Some(app.name.clone())),
        ("state", Some(app.state.to_string())),
        ("exit code", app.exit_code.map(|code| code.to_string())),
        ("reason", app.reason.as_deref().map(|reason| Redactor::urls(reason).into_owned())),
        ("submitted", app.submitted.map(time)),
        ("finished", app.finished.map(time)),
    ];
    let common = common.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    output::table(&Vec::from_iter(
        common.chain(app.details.iter().map(|(name, value)| [name.clone(), value.clone()])),
    ))
}
