//! Where ferro's cache is, and its size bound.

use anyhow::Result;
use fetch::cache::{Cache, Listed};
use spark::units::Unit;
use spark::{Conf, Env};

use crate::toolchain;

pub const LIMIT_KEY: &str = "spark.ferro.cache.maxSize";
pub const DEFAULT_LIMIT: u64 = 5 << 30;

pub fn open(env: &Env) -> Cache {
    let named = env.get("FERRO_CACHE_DIR").and_then(|path| std::path::absolute(path).ok());
    // A user with no home gets a cache that cannot be written, which costs only time.
    let default = || dirs::cache_dir().unwrap_or_else(|| "/dev/null".into()).join("ferro");
    Cache::new(named.unwrap_or_else(default))
}

pub fn limit(conf: &Conf) -> spark::Result<u64> {
    conf.setting(LIMIT_KEY).map_or(Ok(DEFAULT_LIMIT), |limit| limit.bytes(Unit::MIB))
}

/// Call it after adding something large. Installed Sparks and Javas stay, and do not count.
pub fn prune(cache: &Cache, limit: u64) -> Result<Vec<Listed>> {
    Ok(cache.prune(limit, |kind| !toolchain::KINDS.contains(&kind))?)
}
