//! The Spark for a project, when the user names none.

use std::path::Path;

use anyhow::{Result, bail};
use fetch::cache::Cache;
use spark::{Env, Installation, Problem, Release, Version};

use super::{find, managed};

/// The Spark that a project depends on.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Wanted {
    /// A version, or a line such as `4.2`.
    pub version: String,
    /// Scala's binary version, if the project is tied to one.
    pub scala: Option<String>,
}

impl Wanted {
    /// The numbers alone: a vendor's build cannot be installed, and Apache's runs the same job.
    fn numbers(&self, count: usize) -> String {
        let numbers = self.version.split(|c: char| !c.is_ascii_digit());
        numbers.take(count).collect::<Vec<_>>().join(".")
    }

    fn has_scala(&self, spark: &Installation) -> bool {
        self.scala.as_ref().is_none_or(|scala| *scala == spark.scala)
    }

    /// The user's own Spark if it is of this line, or set up for a cluster. Otherwise the managed
    /// release, installed if need be.
    pub fn find_or_install(&self, env: &Env, cache: &Cache) -> Result<Installation> {
        let (line, release) = (self.numbers(2), self.numbers(3));
        let is_set_up = |spark: &Installation| {
            let has = |name: &&str| Path::new(&spark.home).join("conf").join(name).is_file();
            ["spark-defaults.conf", "spark-env.sh"].iter().any(has)
        };
        let of_line = |spark: &Installation| spark.version.matches(&line) && self.has_scala(spark);
        let exact = |spark: &Installation| spark.version.matches(&release) && self.has_scala(spark);
        let managed = || managed::installed(cache).into_iter().map(|(_, spark)| spark);
        // Asking Python takes longer than all the rest of an unchanged submit, so it comes late.
        let found = find::on_path().find(|spark| of_line(spark) || is_set_up(spark));
        let found = found.or_else(|| managed().rfind(exact));
        let found = found.or_else(|| find::read_home(&find::importable(env)?).filter(of_line));
        // The `pyspark` package has one Scala. The other comes only as a tarball.
        let packaged =
            Version::parse(&format!("{line}.0")).map(|at| Release::of(&at).package_scala);
        let other_scala = self.scala.as_deref().filter(|scala| Some(*scala) != packaged);
        if let Some(spark) = found.or_else(|| other_scala.and_then(|_| managed().rfind(of_line))) {
            managed::hold(cache, &spark);
            return Ok(spark);
        }
        let needs = format!("the project depends on Spark {}", self.version);
        if let Some(scala) = other_scala {
            bail!(
                Problem::new(format!("{needs} for Scala {scala}, which only a tarball has"))
                    .hint("set SPARK_HOME, or run `ferro spark install TARBALL`")
            );
        }
        let Some(version) = managed::version(&release) else {
            bail!(
                Problem::new(format!("{needs}, which names no release"))
                    .hint(format!("set SPARK_HOME, or add --conf {}=VERSION", find::PIN_KEY))
            )
        };
        managed::install_package(env, cache, &version).map_err(|error| error.context(needs))
    }
}
