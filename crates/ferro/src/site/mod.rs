//! What stock's scripts settle before any JVM starts: the Spark home and the environment.

mod disk;
pub mod files;
mod spark_env;

use anyhow::Result;
use fetch::cache::Cache;
use spark::args::Arguments;
use spark::{Env, Installation, launch};

pub use disk::LocalDisk;
pub use spark_env::has_run as has_started_over;

use crate::{cache, shim, toolchain};

#[derive(Clone)]
pub struct Site {
    pub spark: Installation,
    pub env: Env,
    pub cache: Cache,
}

/// The environment that ferro was started with.
pub fn environment() -> Env {
    let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
    Env::new(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
}

impl Site {
    /// Finds Spark, or installs it. With a `spark-env.sh` the process starts over inside it, so
    /// call this before doing anything that must happen once.
    pub fn load(arguments: &Arguments) -> Result<Self> {
        Self::load_for(arguments, None)
    }

    /// As `load`. A project's Spark counts if neither `SPARK_HOME` nor a pin names one.
    pub fn load_for(arguments: &Arguments, wanted: Option<&toolchain::Wanted>) -> Result<Self> {
        let env = environment();
        let cache = cache::open(&env);
        let pin = files::pin(arguments, &env)?;
        if let Some(wanted) = wanted.filter(|_| pin.is_none() && env.get("SPARK_HOME").is_none()) {
            return Self::enter(wanted.find_or_install(&env, &cache)?, env, cache);
        }
        let spark = toolchain::find_or_install(&env, &cache, pin.as_ref())?;
        Self::enter(spark, env, cache)
    }

    /// As `load`, but installs nothing.
    pub fn find(arguments: &Arguments) -> Result<Option<Self>> {
        let env = environment();
        let cache = cache::open(&env);
        let spark = toolchain::find_spark(&env, &cache, files::pin(arguments, &env)?.as_ref())?;
        spark.map(|spark| Self::enter(spark, env, cache)).transpose()
    }

    fn enter(spark: Installation, mut env: Env, cache: Cache) -> Result<Self> {
        let home = || env.get("SPARK_HOME").map(Into::into).or_else(|| shim::on_path(&spark));
        if env.get("SPARK_CONF_DIR").is_none()
            && let Some(conf) = home().and_then(shim::own_conf)
        {
            env.set("SPARK_CONF_DIR", conf);
        }
        env.set("SPARK_HOME", &spark.home);
        // Python must hash alike in the driver and in every worker; only the script may differ.
        if !spark_env::has_run(&env) {
            env.set("PYTHONHASHSEED", "0");
        }
        if env.get("SPARK_ENV_LOADED").is_none() {
            env.set("SPARK_ENV_LOADED", "1");
            env.set("SPARK_CONF_DIR", launch::conf_dir(&spark, &env));
            spark_env::restart_inside(&env)?;
        }
        spark_env::credit(&mut env);
        env.set("SPARK_SCALA_VERSION", &spark.scala);
        Ok(Self { spark, env, cache })
    }

    pub fn conf_dir(&self) -> String {
        launch::conf_dir(&self.spark, &self.env)
    }
}
