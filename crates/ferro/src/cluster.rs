//! One vocabulary for applications on every cluster manager, and how a word finds its application.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use spark::app::{AppRef, AppStatus, Manager};
use spark::args::{Arguments, Flag};
use spark::{Conf, Env, Installation, Origin, Problem};

use crate::history::submit::Submit;
use crate::site::{self, Site, files};
use crate::submission::Submission;
use crate::submits::Submits;
use crate::{cache, kubernetes, launcher, yarn};

/// `id` is an `AppRef`'s, or a word of the user's that no earlier submit answers to. An id that the
/// cluster does not know is an error.
pub trait Cluster {
    /// With `everywhere`, also those of other namespaces or users.
    fn list(&self, everywhere: bool) -> Result<Vec<AppStatus>>;
    fn status(&self, id: &str) -> Result<AppStatus>;
    fn logs(&self, id: &str, options: &LogOptions, out: &mut dyn Write) -> Result<()>;
    /// Shows progress until the application ends. `conclude` turns the result into an exit code.
    fn wait(&self, id: &str) -> Result<AppStatus>;
    fn kill(&self, id: &str) -> Result<()>;

    /// What the cluster itself says beyond `AppStatus::reason`, for `ferro why`.
    fn account(&self, _id: &str) -> Result<String> {
        Ok(String::new())
    }

    /// Stock's `--status`, in stock's words.
    fn stock_status(&self, _id: &str) -> Result<()> {
        bail!(
            Problem::new("--status works on Kubernetes and standalone clusters only")
                .hint("use `ferro status`")
        )
    }

    /// Stock's `--kill`, in stock's words.
    fn stock_kill(&self, _id: &str) -> Result<()> {
        bail!(
            Problem::new("--kill works on Kubernetes and standalone clusters only")
                .hint("use `ferro kill`")
        )
    }
}

/// How far an application is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Accepted,
    Start,
    End,
}

impl Goal {
    /// A submit that does not wait for the end still stays to enforce a limit on the start.
    pub fn of_submit(waits: bool, start_timeout: Option<Duration>) -> Self {
        match (waits, start_timeout) {
            (true, _) => Self::End,
            (false, Some(_)) => Self::Start,
            (false, None) => Self::Accepted,
        }
    }
}

#[derive(clap::Args)]
pub struct LogOptions {
    /// Keep printing until the application ends
    #[arg(short, long)]
    pub follow: bool,
    /// Print the executors' logs too, each line marked with its source
    #[arg(long)]
    pub executors: bool,
    /// Start with the last lines of each log
    #[arg(long, value_name = "LINES")]
    pub tail: Option<u32>,
    #[command(flatten)]
    pub yarn: yarn::LogChoice,
}

/// The settings and the environment of a command that manages applications. It needs no Spark.
pub struct Context {
    pub conf: Conf,
    pub env: Env,
    pub spark: Option<Installation>,
}

impl Context {
    pub fn load(arguments: &Arguments) -> Result<Self> {
        match Site::find(arguments)? {
            Some(site) => Self::of_site(&site, arguments),
            None => {
                let env = site::environment();
                Self::new(arguments, env.get("SPARK_CONF_DIR"), &env)
            }
        }
    }

    pub fn of_site(site: &Site, arguments: &Arguments) -> Result<Self> {
        let context = Self::new(arguments, Some(&site.conf_dir()), &site.env)?;
        Ok(Self { spark: Some(site.spark.clone()), ..context })
    }

    pub fn of_submission(Submission { site, job, .. }: &Submission) -> Self {
        Self { conf: job.conf.clone(), env: site.env.clone(), spark: Some(site.spark.clone()) }
    }

    fn new(arguments: &Arguments, conf_dir: Option<&str>, env: &Env) -> Result<Self> {
        let mut conf = files::sources(arguments, conf_dir)?.layer(arguments);
        let key = Flag::Master.key();
        let inherited = env.setting("MASTER", key).filter(|_| conf.get(key).is_none());
        arguments
            .setting(Flag::Master)
            .or(inherited)
            .into_iter()
            .for_each(|master| conf.insert(master));
        Ok(Self { conf, env: env.clone(), spark: None })
    }

    pub fn connect(&self, manager: Manager) -> Result<Box<dyn Cluster>> {
        Ok(match manager {
            Manager::Kubernetes => Box::new(kubernetes::Kubernetes::connect(self)?),

            Manager::Yarn => Box::new(yarn::Yarn::connect(self)?),

            Manager::Standalone => Box::new(crate::standalone::Standalone::connect(self)?),
        })
    }

    /// The manager that the master names.
    pub fn manager(&self) -> Option<Manager> {
        Manager::of_master(self.conf.get(Flag::Master.key())?.trim())
    }

    /// The application that an id, a name or `last` stands for. The settings then lead to its cluster.
    pub fn resolve(&mut self, word: &str) -> Result<AppRef> {
        if let Some(app) = self.recall_with(AppRef::text_of(word), |app| app.answers_to(word)) {
            if let Some(id) = app.spark_id.as_ref().filter(|_| !app.has_id(word)) {
                self.conf.set(MEANT_APP, id, Origin::Derived("an earlier submit"));
            }
            return Ok(app);
        }
        if word == "last" {
            bail!(
                Problem::new("no earlier submit of yours to a cluster is on record")
                    .hint("name the application by its id")
            );
        }
        let manager = Manager::of_id(word).or(self.manager()).unwrap_or(Manager::Kubernetes);
        if self.manager() != Some(manager)
            && let Some(master) = self.conf.remove(Flag::Master.key())
            && matches!(master.origin, Origin::Flag(_))
        {
            bail!(
                Problem::new(format!("{word} cannot be an application of this master"))
                    .evidence(master)
            );
        }
        Ok(AppRef::new(manager, word))
    }

    /// Takes on the cluster of the latest submit that fits, and that no flag contradicts.
    pub fn recall(&mut self, fits: impl Fn(&AppRef) -> bool) -> Option<AppRef> {
        self.recall_with("", fits)
    }

    /// As `recall`, and quicker where any submit that fits holds `text`.
    pub fn recall_with(&mut self, text: &str, fits: impl Fn(&AppRef) -> bool) -> Option<AppRef> {
        let flag =
            |key: &str| self.conf.setting(key).filter(|it| matches!(it.origin, Origin::Flag(_)));
        let plain =
            |master: &str| master.trim().trim_end_matches('/').replace("k8s://https://", "k8s://");
        let agrees = |app: &AppRef| {
            flag(Flag::Master.key()).is_none_or(|_| self.manager() == Some(app.manager))
                && (app.settings.iter().filter(|(key, _)| CLUSTER_KEYS.contains(&key.as_str())))
                    .all(|(key, value)| {
                        flag(key).is_none_or(|given| plain(&given.value) == plain(value))
                    })
        };
        let app = Submits::to_clusters(cache::open(&self.env).root())
            .latest(text, |app| fits(app) && agrees(app))?;
        let recorded: Vec<_> = app.settings.iter().filter(|(key, _)| flag(key).is_none()).collect();
        for (key, value) in recorded {
            self.conf.set(key, value, Origin::Derived("an earlier submit"));
        }
        Some(app)
    }
}

/// Spark's id of the submit that a name or `last` stood for. A later job may have taken its pod's name.
pub const MEANT_APP: &str = "spark.ferro.meantApplication";

/// The settings that say where an application is, as against how to sign in there.
const CLUSTER_KEYS: [&str; 3] =
    ["spark.master", "spark.kubernetes.context", spark::kubernetes::NAMESPACE];

/// Notes a submit for a launcher and for later commands. The job runs either way, so a failure is
/// not reported.
pub fn remember(env: &Env, conf: &Conf, app: AppRef) {
    launcher::submitted(&app);
    let _ = Submits::to_clusters(cache::open(env).root()).add(&app);
    Submit::to_cluster(app, conf).record(env);
}

/// The hint for a command that ends while its job does not.
pub fn way_back(id: impl std::fmt::Display) -> String {
    format!("the job goes on: follow it with `ferro wait {id}`, or stop it with `ferro kill {id}`")
}

/// An application that ended badly. `why::explain_failure` makes the user's error of it.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct Failure {
    pub status: Box<AppStatus>,
    pub problem: Box<Problem>,
}

/// Fails unless the application succeeded, with the driver's own exit code where that is known.
/// The wording avoids "exit code:", which Airflow looks for.
pub fn conclude(status: &AppStatus) -> Result<(), Failure> {
    launcher::ended(status.state);
    let code = status.command_exit_code();
    if code == 0 {
        return Ok(());
    }
    let ending = if status.state == spark::app::State::Killed { "was killed" } else { "failed" };
    let exit = status.exit_code.map(|code| format!("the driver exited with {code}"));
    let problem = Problem::new(format!("{} {ending}", status.id))
        .all_evidence(exit.iter().chain(&status.reason))
        .exit_code(code);
    let problem = if ending == "failed" {
        problem.hint(format!("read its log with `ferro logs {}`", status.id))
    } else {
        problem
    };
    Err(Failure { status: status.clone().into(), problem: problem.into() })
}
