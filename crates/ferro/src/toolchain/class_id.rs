//! The serialization ids of an installed Spark's classes.

use std::collections::BTreeMap;
use std::io;

use fetch::cache::Cache;
use jvm::jar::{self, Jar};
use jvm::serial;
use spark::standalone::rpc;
use spark::{Installation, Problem, Result};

use super::cached;

/// The jar of each package. The first that fits counts.
const JARS: [(&str, &str); 3] = [
    ("scala.", "scala-library"),
    ("org.apache.spark.launcher.", "spark-launcher_"),
    ("org.apache.spark.", "spark-core_"),
];

/// Spark's classes declare no ids, so theirs change with the release.
pub fn class_id(spark: &Installation, class: &str) -> Result<i64> {
    let read = || {
        let (_, jar) = JARS.into_iter().find(|(package, _)| class.starts_with(package))?;
        let jar = Jar::open(spark.jar(jar)?).ok()?;
        serial::class_id(&jar.read(&jar::class_entry(class)).ok()??).ok()
    };
    read().ok_or_else(|| {
        Problem::new(format!("cannot read {class} from {}/jars", spark.home))
            .hint("install Spark again")
    })
}

/// Those of the master's RPC messages that this Spark has.
pub fn rpc_class_ids(cache: &Cache, spark: &Installation) -> BTreeMap<String, i64> {
    let id = |class: &&str| Some((class.to_string(), class_id(spark, class).ok()?));
    let read = || io::Result::Ok(rpc::CLASSES.iter().filter_map(id).collect());
    let jars = JARS.into_iter().filter_map(|(_, jar)| spark.jar(jar));
    cached(cache, spark, "serialization ids", jars, read).unwrap_or_default()
}
