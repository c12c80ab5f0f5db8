//! How a job reaches object stores.

use fetch::store::Access;
use spark::{Conf, Env, Job};

use super::configuration;

/// Hadoop's settings as stock's JVM would see them: the site files, then `spark.hadoop.*`.
pub fn access(job: &Job, env: &Env) -> anyhow::Result<Access> {
    access_of(&job.conf, env)
}

pub fn access_of(conf: &Conf, env: &Env) -> anyhow::Result<Access> {
    let site = configuration::load(env, conf, None)?;
    Ok(Access {
        settings: site
            .entries()
            .filter_map(|(key, _)| Some((key.into(), site.get(key)?)))
            .collect(),
        environment: env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
    })
}
