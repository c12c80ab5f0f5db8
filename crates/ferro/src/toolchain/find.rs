//! The search for Spark: `SPARK_HOME`, `PATH`, an importable `pyspark`, then managed releases.

use std::path::{Path, PathBuf};

use fetch::cache::Cache;
use spark::{Env, Installation, Problem, Result, Setting};

use super::managed;
use crate::{process, shim};

pub const PIN_KEY: &str = "spark.ferro.sparkVersion";

/// Finding the package does not import it, which would take ten times as long.
const ASK_PYTHON: &str = "import sys; sys.path[:] = filter(None, sys.path); \
    from importlib.util import find_spec; print(find_spec('pyspark').submodule_search_locations[0])";

pub fn find_spark(env: &Env, cache: &Cache, pin: Option<&Setting>) -> Result<Option<Installation>> {
    if let Some(home) = env.setting("SPARK_HOME", "the Spark home") {
        let found =
            read_home(Path::new(&home.value)).or_else(|| read_home(Path::new(home.value.trim())));
        let spark = found.ok_or_else(|| {
            if let Some(real) = shim::real_home(Path::new(&home.value)) {
                return Problem::new(format!("the Spark in {} is gone", real.display()))
                    .evidence(&home)
                    .hint(
                        "that is a shim of it: point SPARK_HOME at a Spark, and run `ferro shim`",
                    );
            }
            Problem::new("SPARK_HOME is not a Spark home: it has no jars/spark-core_*.jar")
                .evidence(&home)
                .hint("set it to the folder that holds bin/ and jars/, or unset it")
        })?;
        managed::hold(cache, &spark);
        return Ok(Some(spark));
    }
    let wanted =
        |spark: &Installation| pin.is_none_or(|pin| spark.version.matches(pin.value.trim()));
    let importable = || importable(env).and_then(|home| read_home(&home)).filter(wanted);
    let managed = || managed::installed(cache).into_iter().map(|(_, spark)| spark).rfind(wanted);
    let found = on_path().find(wanted).or_else(importable).or_else(managed);
    Ok(found.inspect(|spark| managed::hold(cache, spark)))
}

/// Neither a named home nor a pinned version gives way to the other.
pub fn check_pin(spark: &Installation, pin: Option<&Setting>) -> Result<()> {
    match pin.filter(|pin| !spark.version.matches(pin.value.trim())) {
        Some(pin) => Err(Problem::new(format!(
            "{} holds Spark {}, not the pinned one",
            spark.home, spark.version
        ))
        .evidence(pin)
        .hint("unset SPARK_HOME to let ferro find that release, or remove the pin")),
        None => Ok(()),
    }
}

pub fn read_home(home: &Path) -> Option<Installation> {
    let home = shim::real_home(home).or_else(|| std::path::absolute(home).ok())?;
    let names = home.join("jars").read_dir().ok()?.flatten();
    let names = names.flat_map(|file| file.file_name().into_string()).collect();
    Installation::new(home.to_str()?.trim_end_matches('/').to_owned(), names)
}

pub(super) fn on_path() -> impl Iterator<Item = Installation> {
    let scripts = which::which_all("spark-submit").into_iter().flatten();
    scripts.flat_map(|script| {
        let prefix = script.canonicalize().ok()?.parent()?.parent()?.to_owned();
        // pip puts the script beside Python, and Homebrew a wrapper beside `libexec`.
        let libraries = prefix.join("lib").read_dir().into_iter().flatten().flatten();
        let packages = libraries.map(|python| python.path().join("site-packages/pyspark"));
        let mut homes = [prefix.clone(), prefix.join("libexec")].into_iter().chain(packages);
        homes.find_map(|home| read_home(&home))
    })
}

pub(super) fn importable(env: &Env) -> Option<PathBuf> {
    let python = env.get("PYSPARK_DRIVER_PYTHON").or(env.get("PYSPARK_PYTHON"));
    // The driver's may be Jupyter, which cannot be asked.
    let python = python
        .filter(|python| python.rsplit('/').next().is_some_and(|at| at.starts_with("python")));
    process::ask(process::command(python.unwrap_or("python3"), env).args(["-c", ASK_PYTHON]))
        .map(Into::into)
}
