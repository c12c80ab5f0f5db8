//! The serialization ids of an installed Spark's classes.

use jvm::jar::{self, Jar};
use jvm::serial;
use spark::{Installation, Problem, Result};

const JARS: [(&str, &str); 2] =
    [("scala.", "scala-library"), ("org.apache.spark.launcher.", "spark-launcher_")];

/// Spark's classes declare no ids, so theirs change with the release.
pub fn class_id(spark: &Installation, class: &str) -> Result<i64> {
    let known = JARS.into_iter().find(|(package, _)| class.starts_with(package));
    let read = || {
        let jar = Jar::open(spark.jar(known.map_or("spark-core_", |(_, jar)| jar))?).ok()?;
        serial::class_id(&jar.read(&jar::class_entry(class)).ok()??).ok()
    };
    read().ok_or_else(|| {
        Problem::new(format!("cannot read {class} from {}/jars", spark.home))
            .hint("install Spark again")
    })
}
