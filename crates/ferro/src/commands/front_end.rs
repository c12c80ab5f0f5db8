//! What `bin/pyspark`, `bin/spark-shell` and `bin/spark-sql` add to a submit.

use std::path::Path;

use anyhow::Result;
use spark::Installation;
use spark::args::{self, SCALA_SHELL_CLASS, SQL_SHELL_CLASS};

use crate::process;
use crate::site::Site;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrontEnd {
    Submit,
    Python,
    Scala,
    Sql,
}

impl FrontEnd {
    /// Stock's script for the same job.
    pub fn script(self) -> &'static str {
        match self {
            Self::Submit => "spark-submit",
            Self::Python => "pyspark",
            Self::Scala => "spark-shell",
            Self::Sql => "spark-sql",
        }
    }

    /// The arguments that the script would give `spark-submit`.
    pub fn words(self, given: &[String]) -> Vec<String> {
        let first: &[&str] = match self {
            Self::Submit => &[],
            Self::Python => &["pyspark-shell-main", "--name", "PySparkShell"],
            Self::Scala => &["--class", SCALA_SHELL_CLASS, "--name", "Spark shell"],
            Self::Sql => &["--class", SQL_SHELL_CLASS],
        };
        first.iter().map(|word| word.to_string()).chain(given.iter().cloned()).collect()
    }

    pub fn help(self) -> String {
        let usage = match self {
            Self::Submit => {
                "ferro submit [OPTIONS] <JAR | PYTHON FILE | R FILE> [ARGUMENTS]\n       \
                 ferro submit run-example [OPTIONS] CLASS [ARGUMENTS]\n       \
                 ferro submit --master URL <--status ID | --kill ID>"
            }
            Self::Python => "ferro pyspark [OPTIONS]",
            Self::Scala => "ferro shell [OPTIONS] [-I FILE]",
            Self::Sql => {
                "ferro sql [OPTIONS] [-e QUERY | -f FILE] [-i FILE] [-S] [--database NAME]\n       \
                 [--hiveconf KEY=VALUE] [--hivevar KEY=VALUE | -d KEY=VALUE]"
            }
        };
        format!(
            "Usage: {usage}\n\nOptions (a LIST is separated by commas):\n{}",
            args::help().trim_end()
        )
    }

    /// Stock's `pyspark` counts on pip having installed the package for the Python that it starts.
    pub fn prepare_stock(self, Site { spark, env, .. }: &mut Site) {
        if self == Self::Python && !has_unpacked_pyspark(spark) {
            let zip = format!("{}/python/lib/pyspark.zip", spark.home);
            let path = Vec::from_iter(env.get("PYTHONPATH").into_iter().chain([zip.as_str()]));
            env.set("PYTHONPATH", path.join(":"));
        }
    }

    /// Sets the variables that the script would.
    pub fn prepare(self, site: &mut Site) -> Result<()> {
        let connect = site.spark.release.launches_connect;
        match self {
            Self::Python => prepare_python(site)?,
            Self::Scala => {
                let options = site.env.get("SPARK_SUBMIT_OPTS").unwrap_or_default();
                site.env.set("SPARK_SUBMIT_OPTS", format!("{options} -Dscala.usejavacp=true"));
                if connect {
                    site.env.set("SPARK_SCALA_SHELL", "1");
                }
            }
            Self::Sql if connect => site.env.set("SPARK_CONNECT_MODE", "0"),
            Self::Sql | Self::Submit => {}
        }
        Ok(())
    }
}

/// A tarball has the package unpacked beside its zip; pip's home is the package itself.
fn has_unpacked_pyspark(spark: &Installation) -> bool {
    Path::new(&spark.home).join("python/pyspark/__init__.py").exists()
}

fn prepare_python(Site { spark, env, .. }: &mut Site) -> Result<()> {
    let worker = env.get("PYSPARK_PYTHON").unwrap_or("python3").to_owned();
    env.set(
        "PYSPARK_DRIVER_PYTHON",
        env.get("PYSPARK_DRIVER_PYTHON").unwrap_or(&worker).to_owned(),
    );
    env.set("PYSPARK_PYTHON", &worker);
    let python = format!("{}/python", spark.home);
    let zips = fs_err::read_dir(format!("{python}/lib"))?.flatten().map(|zip| zip.path());
    let mut path: Vec<_> = zips.map(|zip| zip.to_string_lossy().into_owned()).collect();
    path.retain(|zip| zip.ends_with(".zip"));
    path.splice(..0, has_unpacked_pyspark(spark).then(|| python.clone()));
    path.extend(env.get("PYTHONPATH").map(String::from));
    env.set("PYTHONPATH", path.join(":"));
    env.set("OLD_PYTHONSTARTUP", env.get("PYTHONSTARTUP").unwrap_or_default().to_owned());
    env.set("PYTHONSTARTUP", format!("{python}/pyspark/shell.py"));
    if spark.release.launches_connect && env.get("SPARK_CONNECT_MODE").is_none() {
        // The `pyspark-connect` package makes Spark Connect the default.
        let ask = "import importlib.util as u; print(int(bool(u.find_spec('pyspark_connect'))))";
        let answer = process::ask(process::command(&worker, env).args(["-c", ask]));
        env.set("SPARK_CONNECT_MODE", answer.as_deref().unwrap_or("0"));
    }
    Ok(())
}
