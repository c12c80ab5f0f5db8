//! `--version`. Livy and sparklyr parse it: the first `version ` is Spark's and stands after three
//! spaces, and Scala's is followed by `, Java`.

use std::process::ExitCode;

use anyhow::Result;

use crate::output;
use crate::site::Site;
use crate::toolchain::java;

pub fn run(Site { spark, env, .. }: &Site) -> Result<ExitCode> {
    let library = spark.version_of("scala-library");
    let java = java::of_stock(env)?.map_or("not found".to_owned(), |java| java.version);
    output::line(format_args!(
        "Apache Spark   version {}\nUsing Scala version {}, Java VM, {java}\nHome {}\nSubmitter ferro {}",
        spark.version,
        library.unwrap_or(&spark.scala),
        spark.home,
        env!("CARGO_PKG_VERSION"),
    ));
    Ok(ExitCode::SUCCESS)
}
