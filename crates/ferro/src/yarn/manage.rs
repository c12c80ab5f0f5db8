//! `ferro list|status|logs|wait|kill` on YARN.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail};
use hadoop::Location;
use hadoop::records::{ApplicationId, Report};
use spark::app::{AppRef, AppStatus, Manager};
use spark::yarn::{KEYTAB_KEY, Options, PRINCIPAL_KEY};
use spark::{Conf, Job, Problem, Redactor};

use super::connection::Connection;
use super::inputs::Prepared;
use super::wait::Watcher;
use super::{logs, report};
use crate::cluster::{Cluster, Context, Goal, LogOptions};
use crate::signals::Signals;
use crate::storage::configuration::FOLDERS_KEY;
use crate::storage::{advise, keytab};

/// These two are in the record of a submit alone.
const PROXY_USER_KEY: &str = "spark.ferro.yarn.proxyUser";
const STAGED_KEY: &str = "spark.ferro.yarn.stagedIn";

/// The `spark.hadoop.` settings that say where a cluster is, and how to sign in there.
const LEADING: [&str; 7] = [
    "yarn.resourcemanager.",
    "yarn.log-aggregation",
    "yarn.nodemanager.remote-app-log-dir",
    "fs.default",
    "dfs.",
    "hadoop.rpc.",
    "hadoop.security.auth",
];

pub struct Yarn {
    connection: Connection,
    conf: Conf,
}

/// What later commands need to find the application from any folder and any shell.
pub fn app_ref(
    job: &Job,
    prepared: &Prepared,
    id: ApplicationId,
    staging: Option<&Location>,
) -> AppRef {
    let Prepared { plan, conf, connection } = prepared;
    let folders = connection.site().folders().iter().map(|folder| folder.to_string_lossy());
    let mut settings = BTreeMap::from([
        ("spark.master".to_owned(), "yarn".to_owned()),
        (FOLDERS_KEY.to_owned(), Vec::from_iter(folders).join(":")),
    ]);
    let redactor = Redactor::new(conf);
    let leading = conf.with_prefix("spark.hadoop.").filter(|(key, setting)| {
        LEADING.iter().any(|prefix| key.starts_with(prefix))
            && redactor.value(key, &setting.value) == setting.value
    });
    settings.extend(leading.map(|(_, setting)| (setting.key.clone(), setting.value.clone())));
    if let Ok(Some(keytab)) = keytab(conf) {
        settings
            .extend([(KEYTAB_KEY.into(), keytab.path), (PRINCIPAL_KEY.into(), keytab.principal)]);
    }
    settings.extend(job.proxy_user.clone().map(|user| (PROXY_USER_KEY.into(), user)));
    settings.extend(staging.map(|folder| (STAGED_KEY.into(), folder.to_string())));
    AppRef {
        name: plan.options.name.clone(),
        settings,
        ..AppRef::new(Manager::Yarn, &id.to_string())
    }
}

impl Yarn {
    pub fn connect(Context { conf, env, .. }: &Context) -> Result<Self> {
        let connection = Connection::open(env, conf, conf.get(PROXY_USER_KEY))?;
        Ok(Self { connection, conf: conf.clone() })
    }

    fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.connection.block_on(work).map_err(advise)
    }

    async fn applications(&self, everywhere: bool) -> Result<Vec<Report>> {
        let users =
            if everywhere { Vec::new() } else { vec![self.connection.user(&self.conf).await?] };
        Ok(self.connection.manager.applications(&[], &users).await?)
    }

    /// A word that is no id names the latest of the user's applications of that name.
    async fn id(&self, word: &str) -> Result<ApplicationId> {
        if let Ok(id) = word.parse() {
            return Ok(id);
        }
        let named = self.applications(false).await?.into_iter().filter(|it| it.name == word);
        Ok(named.max_by_key(|it| it.started_ms).ok_or_else(|| unknown(word))?.id)
    }

    async fn report(&self, word: &str) -> Result<Report> {
        let report = self.connection.manager.report(self.id(word).await?).await?;
        Ok(report.ok_or_else(|| unknown(word))?)
    }

    /// The staging folder, if this is a submit of the user's own that did not ask to keep it.
    fn staging(&self, id: ApplicationId) -> Option<Location> {
        let folder =
            Location::parse(self.conf.get(STAGED_KEY)?, &self.connection.storage.root).ok();
        folder.filter(|folder| folder.path.ends_with(&format!("/.sparkStaging/{id}")))
    }
}

impl Cluster for Yarn {
    fn list(&self, everywhere: bool) -> Result<Vec<AppStatus>> {
        Ok(self.run(self.applications(everywhere))?.iter().map(report::status).collect())
    }

    fn status(&self, id: &str) -> Result<AppStatus> {
        Ok(report::status(&self.run(self.report(id))?))
    }

    fn logs(&self, id: &str, options: &LogOptions, out: &mut dyn Write) -> Result<()> {
        logs::print(&self.connection, &self.conf, self.run(self.id(id))?, options, out)
            .map_err(advise)
    }

    fn account(&self, id: &str) -> Result<String> {
        Ok(self.run(self.report(id))?.diagnostics)
    }

    fn wait(&self, id: &str) -> Result<AppStatus> {
        // A site's start timeout is for submits. Waiting kills nothing.
        let options = Options::new(&self.conf)?.without_start_timeout();
        self.run(async {
            let first = self.report(id).await?;
            let staging = self.staging(first.id);
            let watcher = Watcher::new(&self.connection, &options, staging.as_ref());
            Ok(report::status(&watcher.follow(first, Goal::End, &mut Signals::catch()?).await?))
        })
    }

    fn kill(&self, id: &str) -> Result<()> {
        let options = Options::new(&self.conf)?;
        self.run(async {
            let id = self.report(id).await?.id;
            if let Err(error) = self.connection.manager.kill(id).await {
                bail!(anyhow::Error::new(error).context(format!("cannot kill {id}")));
            }
            Watcher::new(&self.connection, &options, self.staging(id).as_ref()).clean_up().await;
            Ok(())
        })
    }
}

pub fn unknown(word: &str) -> Problem {
    Problem::new(format!("this YARN cluster does not know {word}"))
        .hint("`ferro list --master yarn` shows the jobs that it remembers")
}
