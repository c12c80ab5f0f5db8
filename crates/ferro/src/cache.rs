//! Where ferro's cache is, and its size bound.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::Result;
use fetch::cache::{Cache, Listed};
use spark::units::Unit;
use spark::{Conf, Env};

use crate::{output, toolchain};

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

/// As `prune`, for a job that goes on either way.
pub fn prune_or_warn(cache: &Cache, conf: &Conf) {
    if let Err(error) = limit(conf).map_err(Into::into).and_then(|limit| prune(cache, limit)) {
        output::warning(format_args!("the cache was not pruned: {error:#}"));
    }
}

/// The usual cache, unless a job cannot run from it.
pub fn for_jobs(usual: &Cache) -> Cache {
    spare(usual).unwrap_or_else(|| usual.clone())
}

/// Spark takes these for a list or a pattern, even in an encoded URI.
pub const MISREAD: [char; 5] = [',', '*', '?', '[', '{'];

pub fn is_misread(path: &Path) -> bool {
    path.to_string_lossy().contains(MISREAD)
}

/// A private cache in the temporary folder, if a job cannot run from the usual one: Spark would
/// misread its path, or the user may not write it. Containers often run as a user with no home.
pub fn spare(usual: &Cache) -> Option<Cache> {
    let root = usual.root();
    let nearest = root.ancestors().find(|folder| folder.exists())?;
    let is_writable = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok();
    if nearest.is_dir() && is_writable && !is_misread(root) {
        return None;
    }
    let user = rustix::process::geteuid().as_raw();
    let spare = std::env::temp_dir().join(format!("ferro-{user}"));
    // Whoever made the folder, it counts only if it is ours alone.
    let _ = DirBuilder::new().mode(0o700).create(&spare);
    let found = fs::symlink_metadata(&spare).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then(|| Cache::new(spare))
}
