//! How a job reaches object stores.

use fetch::store::Access;
use spark::{Env, Job};

pub fn access(job: &Job, env: &Env) -> anyhow::Result<Access> {
    let settings = job.conf.with_prefix("spark.hadoop.");
    Ok(Access {
        settings: settings.map(|(key, setting)| (key.into(), setting.value.clone())).collect(),
        environment: env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
    })
}
