//! A Spark home that mirrors a real one, but whose `bin/spark-submit` runs ferro.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use fetch::cache::Cache;
use fs_err::os::unix::fs::symlink;
use spark::Installation;

const KIND: &str = "homes-v1";
/// A link to the real home, by which ferro knows a mirror and sees through it.
const REAL_HOME: &str = ".real-home";

/// The home that `home` mirrors, if it is a mirror.
pub fn real_home(home: &Path) -> Option<PathBuf> {
    home.join(REAL_HOME).read_link().ok()
}

/// A mirror in the cache, kept for the life of this process.
pub fn cached(cache: &Cache, spark: &Installation) -> io::Result<PathBuf> {
    let script = script(spark)?;
    let label = format!("Spark {} for the Python and R shells", spark.version);
    let home = Path::new(&spark.home);
    // A folder's time changes when it gains a name, such as `conf`.
    let name = Cache::name([&script, &format!("{:?}", home.metadata()?.modified()?)]);
    let entry = cache.get_or_build(KIND, &name, &label, |folder| write(folder, home, &script))?;
    let is_whole = std::fs::read_to_string(entry.path().join("bin/spark-submit"))? == script;
    is_whole.then(|| entry.keep()).ok_or(io::ErrorKind::InvalidData.into())
}

/// A script, not a link: `spark-daemon.sh` runs it through bash.
fn script(spark: &Installation) -> io::Result<String> {
    let ferro = std::env::current_exe()?;
    let quote = |text| shlex::try_quote(text).map_err(io::Error::other);
    let ferro = ferro.to_string_lossy();
    let (home, ferro) = (quote(&spark.home)?, quote(&ferro)?);
    Ok(format!("#!/bin/sh\nSPARK_HOME={home} exec {ferro} submit \"$@\"\n"))
}

fn write(folder: &Path, home: &Path, script: &str) -> io::Result<()> {
    symlink(home, folder.join(REAL_HOME))?;
    link_all(home, folder, "bin")?;
    fs_err::create_dir(folder.join("bin"))?;
    link_all(&home.join("bin"), &folder.join("bin"), "spark-submit")?;
    let mut options = std::fs::OpenOptions::new();
    options.write(true).create_new(true).mode(0o755);
    options.open(folder.join("bin/spark-submit"))?.write_all(script.as_bytes())
}

fn link_all(from: &Path, to: &Path, except: &str) -> io::Result<()> {
    let mut files = fs_err::read_dir(from)?.flatten().filter(|file| file.file_name() != except);
    files.try_for_each(|file| symlink(file.path(), to.join(file.file_name())))
}
