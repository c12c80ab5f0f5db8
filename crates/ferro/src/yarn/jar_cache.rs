//! The shared jars outside a cluster-mode submit: for a driver on this machine, and for `ferro cache`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context as _, Result};
use fetch::cache::Listed;
use hadoop::Location;
use spark::args::Flag;
use spark::checks::Finding;
use spark::yarn::{ARCHIVE_KEY, JARS_KEY, Options, read_as_spark};
use spark::{Conf, Env, Master, Resource};

use super::connection::{Connection, no_address};
use super::leftovers;
use super::shared_jars::{Entry, Jars, SHARE_KEY, Shared, Store};
use crate::cluster::Context;
use crate::output;
use crate::project::python::Reusable;
use crate::storage::configuration;
use crate::submission::Submission;

/// These commands do their work without the cluster, so they do not wait long for it.
const PATIENCE: Duration = Duration::from_secs(10);

/// Points a client-mode driver at the shared jars. If that fails, Spark uploads them as it always does.
pub fn share_with_client(submission: &mut Submission) -> Result<()> {
    if submission.job.master != Master::Yarn {
        return Ok(());
    }
    let env = &submission.site.env;
    let conf = read_as_spark(&submission.job.conf, env);
    let Ok(site) = configuration::load(env, &conf, None) else { return Ok(()) };
    if hadoop::resource_manager_addresses(&site, "address", 8032).is_empty() {
        // The job's own code may yet set one.
        submission.add_findings([Finding::warning("yarn-address", no_address(&site))]);
        return Ok(());
    }
    let has_own_jars = conf.get(ARCHIVE_KEY).or(conf.get(JARS_KEY)).is_some();
    let has_only_tokens = env.get("HADOOP_TOKEN_FILE_LOCATION").is_some();
    if !conf.boolean(SHARE_KEY, true)? || has_only_tokens {
        return Ok(());
    }
    share_environments(submission, &conf)?;
    if has_own_jars {
        return Ok(());
    }
    match Jars::list(&submission.site)
        .and_then(|jars| share(submission, &conf, Shared::Jars(&jars)))
    {
        Ok(Some(archive)) => submission
            .arguments
            .options
            .push((Flag::Conf, format!("{ARCHIVE_KEY}={}", archive.to_uri()))),
        Ok(None) => {}
        Err(error) => output::warning(format_args!("cannot keep Spark's jars on HDFS: {error:#}")),
    }
    Ok(())
}

fn share_environments(submission: &mut Submission, conf: &Conf) -> Result<()> {
    let mut archives = submission.job.archives.clone();
    for file in &mut archives {
        let Some(archive) = Reusable::of(file, conf)? else { continue };
        match share(submission, conf, Shared::Environment(&archive)) {
            Ok(Some(place)) => {
                let own_name = file.uri.rsplit('/').next().map(String::from);
                *file = Resource { uri: place.to_uri(), alias: file.alias.take().or(own_name) };
            }
            Ok(None) => {}
            Err(error) => {
                output::warning(format_args!("cannot keep {} on HDFS: {error:#}", file.file_name()))
            }
        }
    }
    if archives != submission.job.archives {
        submission.arguments.set(Flag::Archives, Resource::join(&archives));
    }
    Ok(())
}

fn share(
    Submission { site, job, .. }: &Submission,
    conf: &Conf,
    shared: Shared,
) -> Result<Option<Location>> {
    let cache = JarCache::open(&site.env, conf, job.proxy_user.as_deref())?;
    let Some(cache) = cache.filter(|cache| !cache.base.is_local()) else { return Ok(None) };
    let store = cache.store();
    let archive = store.archive(shared)?;
    if soon(&cache.connection, store.find(&archive, shared))?.is_none() {
        cache.connection.block_on(store.add(shared, &archive, Options::new(conf)?.replication))?;
    }
    soon(&cache.connection, store.mark_for_clients(&archive))?;
    Ok(Some(archive))
}

/// One user's shared jars on one cluster.
pub struct JarCache {
    connection: Connection,
    base: Location,
    user: String,
}

impl JarCache {
    /// Does `work` on the cluster of the site files, if there are any. A failure there only warns.
    pub fn visit(
        context: impl FnOnce() -> Result<Context>,
        work: impl FnOnce(&Self) -> Result<Vec<Listed>>,
    ) -> Vec<Listed> {
        let visit = || {
            let Context { conf, env, .. } = context()?;
            let site = configuration::load(&env, &conf, None)?;
            if hadoop::resource_manager_addresses(&site, "address", 8032).is_empty() {
                return Ok(Vec::new());
            }
            Self::open(&env, &conf, None)?.as_ref().map_or(Ok(Vec::new()), work)
        };
        visit().unwrap_or_else(|error: anyhow::Error| {
            output::warning(format_args!("left out Spark's jars on HDFS: {error:#}"));
            Vec::new()
        })
    }

    pub fn list(&self) -> Result<Vec<Listed>> {
        Ok(soon(&self.connection, self.store().entries())?.iter().map(listed).collect())
    }

    /// Also removes the staging folders that have been of no use for `age`.
    pub fn prune(&self, keep_bytes: u64, age: Duration) -> Result<Vec<Listed>> {
        // Once it has begun, pruning must not be cut off between two renames.
        self.list()?;
        let leftovers = leftovers::prune(&self.connection, &self.base, age);
        self.connection.block_on(output::when_slow("YARN and HDFS", leftovers))?;
        let now = jiff::Timestamp::now().as_millisecond() as u64;
        Ok(self
            .connection
            .block_on(self.store().prune(keep_bytes, now))?
            .iter()
            .map(listed)
            .collect())
    }

    /// `None` if jobs are staged where ferro cannot write.
    fn open(env: &Env, conf: &Conf, proxy_user: Option<&str>) -> Result<Option<Self>> {
        let connection = Connection::open(env, conf, proxy_user)?.impatient();
        let base = |user: &str| connection.storage.staging_base(conf, env, user);
        if !base("")?.is_supported() {
            return Ok(None);
        }
        let user = soon(&connection, connection.user(conf))?;
        Ok(Some(Self { base: base(&user)?, connection, user }))
    }

    fn store(&self) -> Store<'_> {
        Store::new(&self.connection, &self.base, &self.user)
    }
}

fn soon<T>(connection: &Connection, work: impl Future<Output = Result<T>>) -> Result<T> {
    connection
        .block_on(async { tokio::time::timeout(PATIENCE, work).await })
        .ok()
        .context("the NameNode does not answer")?
}

fn listed(entry: &Entry) -> Listed {
    Listed {
        kind: "jars-v1".into(),
        name: entry.folder.name().to_owned(),
        label: Some(format!("{} in {}", entry.content, entry.folder)),
        bytes: entry.bytes,
        used: UNIX_EPOCH + Duration::from_millis(entry.used_ms),
    }
}
