//! What a submit notes of its event log, so that `last` or a name finds that log again.

use std::collections::BTreeMap;
use std::path::{self, Path};

use events::{Outline, layout};
use serde::{Deserialize, Serialize};
use spark::app::{AppRef, Manager};
use spark::{Conf, Env, Job, Origin, Redactor};

use super::logs::{self, Log};
use super::settings::{DEFAULT_FOLDER, WRITER_KEY, is_flag};
use crate::cache;
use crate::submits::Submits;

/// The ends of the `spark.hadoop.fs.` keys that say where a store is. None holds a secret.
const LEADING: [&str; 5] =
    [".endpoint", ".endpoint.region", ".path.style.access", ".ssl.enabled", "defaultFS"];
/// File systems round the time of a change down, and may go by another clock.
const SLACK_MS: i64 = 600_000;
/// Spark copies the driver's system properties into its log.
const TAG_OPTION: &str = "-Dferro.submit=";

#[derive(Serialize, Deserialize)]
pub struct Submit {
    #[serde(flatten)]
    driver: Driver,
    /// The settings that lead to its log. Empty if it asked for none, or if one holds a secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    event_log: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Driver {
    OnCluster(AppRef),
    /// It gets its id after ferro has become it, so it is known by a tag.
    Here {
        name: String,
        tag: String,
        since_ms: i64,
    },
}

impl Submit {
    pub fn to_cluster(app: AppRef, conf: &Conf) -> Self {
        Self { driver: Driver::OnCluster(app), event_log: leads(conf).unwrap_or_default() }
    }

    /// A job in local or client mode, if it writes a log, and the option that its JVM must get.
    pub fn here(job: &Job) -> Option<(Self, String)> {
        let mut event_log = leads(&job.conf)?;
        if let Some(folder) = event_log.get_mut(WRITER_KEY).filter(|it| !it.contains(':')) {
            *folder = path::absolute(&folder).ok()?.to_str()?.to_owned();
        }
        let tag = format!("{:016x}", fastrand::u64(..));
        let (option, since_ms) =
            (format!("{TAG_OPTION}{tag}"), jiff::Timestamp::now().as_millisecond());
        let driver = Driver::Here { name: job.name().to_owned(), tag, since_ms };
        Some((Self { driver, event_log }, option))
    }

    /// The job runs either way, so a failure is not reported.
    pub fn record(&self, env: &Env) {
        let _ = Submits::for_history(cache::open(env).root()).add(self);
    }

    pub fn recall(word: &str, env: &Env) -> Option<Self> {
        let fits = |submit: &Self| match &submit.driver {
            Driver::OnCluster(app) => app.answers_to(word),
            Driver::Here { name, .. } => word == "last" || word == name,
        };
        Submits::for_history(cache::open(env).root()).latest(AppRef::text_of(word), fits)
    }

    pub fn app(&self) -> Option<&AppRef> {
        match &self.driver {
            Driver::OnCluster(app) => Some(app),
            Driver::Here { .. } => None,
        }
    }

    pub fn label(&self) -> &str {
        match &self.driver {
            Driver::OnCluster(app) => &app.id,
            Driver::Here { name, .. } => name,
        }
    }

    /// The folder that it wrote to, and `conf` with the way there.
    pub fn folder(&self, conf: &Conf) -> Option<(&str, Conf)> {
        let (folder, mut conf) = (self.event_log.get(WRITER_KEY)?, conf.clone());
        for (key, value) in &self.event_log {
            if !conf.setting(key).is_some_and(is_flag) {
                conf.set(key, value, Origin::Derived("an earlier submit"));
            }
        }
        Some((folder, conf))
    }

    /// Its own among `logs`, which are the newest first.
    pub fn find<'a>(&self, logs: &[Log<'a>]) -> Option<Log<'a>> {
        let started = |log: &Log<'a>| Some((*log, log.start()?));
        match &self.driver {
            Driver::OnCluster(app) if app.manager == Manager::Standalone => {
                by_driver(logs, &app.id)
            }
            Driver::OnCluster(app) => by_id(logs, app.spark_id.as_ref().unwrap_or(&app.id)),
            Driver::Here { name, tag, since_ms } => {
                let is_old = |log: &&Log| (1..since_ms - SLACK_MS).contains(&log.entry.modified_ms);
                let fits = |(_, it): &(Log, Outline)| it.submit_tag == *tag;
                let own = logs.iter().filter(|log| !is_old(log)).filter_map(started).filter(fits);
                // The job's code may give it another name, or start several applications.
                own.max_by_key(|(_, it)| (it.name == *name, it.start_time_epoch)).map(|it| it.0)
            }
        }
    }
}

pub fn by_id<'a>(logs: &[Log<'a>], id: &str) -> Option<Log<'a>> {
    let has_id = |log: &&Log| log.entry.name() == id || layout::is_log_of(log.entry.name(), id);
    logs.iter().find(has_id).copied()
}

/// A standalone driver runs in a folder that bears its id. Its application's id is another.
pub fn by_driver<'a>(logs: &[Log<'a>], id: &str) -> Option<Log<'a>> {
    logs::first(logs, |it| Path::new(&it.working_folder).ends_with(id))
}

fn leads(conf: &Conf) -> Option<BTreeMap<String, String>> {
    conf.boolean("spark.eventLog.enabled", false).ok().filter(|is_on| *is_on)?;
    let folder = conf.get(WRITER_KEY).map_or(DEFAULT_FOLDER, str::trim);
    let store = conf.with_prefix("spark.hadoop.fs.").map(|(_, it)| (&*it.key, &*it.value));
    let store = store.filter(|(key, _)| LEADING.iter().any(|end| key.ends_with(end)));
    let own = |(key, value): (&str, &str)| is_open(value).then(|| (key.into(), value.into()));
    // All or none: without its endpoint, a folder would be looked for in another store.
    Some(store.chain([(WRITER_KEY, folder)]).map(own).collect::<Option<_>>().unwrap_or_default())
}

/// Whether a place holds neither a login nor a query. An endpoint often has no scheme.
fn is_open(place: &str) -> bool {
    let (scheme, rest) = place.split_once("://").unwrap_or(("", place));
    // In `abfs://container@account`, what looks like a login is none.
    let container =
        rest.split_once('@').filter(|(it, _)| scheme.starts_with("abfs") && !it.contains(':'));
    let url = format!("://{}", container.map_or(rest, |(_, account)| account));
    Redactor::urls(&url) == url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_to_the_log_that_holds_a_secret_is_not_kept() {
        for (folder, endpoint, kept) in [
            ("s3a://jobs/logs", "127.0.0.1:9", 2),
            ("abfss://logs@acme.invalid/a", "http://127.0.0.1:9/", 2),
            ("/home/ann@acme/logs", "127.0.0.1:9", 2),
            ("s3a://jobs/logs", "me:hunter2@127.0.0.1:9", 0),
            ("s3a://jobs/logs", "http://me:hunter2@127.0.0.1:9", 0),
            ("s3a://jobs/logs", "127.0.0.1:9/?sig=hunter2", 0),
            ("s3a://me:hunter/2@jobs/logs", "127.0.0.1:9", 0),
            ("abfss://logs:hunter2@acme.invalid/a", "127.0.0.1:9", 0),
            ("abfss://logs@acme.invalid/a?sig=hunter2", "127.0.0.1:9", 0),
        ] {
            let mut conf = Conf::default();
            conf.set("spark.eventLog.enabled", "true", Origin::Default);
            conf.set(WRITER_KEY, folder, Origin::Default);
            conf.set("spark.hadoop.fs.s3a.endpoint", endpoint, Origin::Default);
            conf.set("spark.hadoop.fs.s3a.secret.key", "hunter2", Origin::Default);
            assert_eq!(leads(&conf).unwrap().len(), kept, "{folder} at {endpoint}");
        }
    }
}
