//! What is read from the installed Spark's jars once, and cached.

use std::collections::BTreeSet;
use std::io;

use jvm::class::Body;
use jvm::jar::Jar;
use spark::Installation;
use spark::checks::known::{Known, Reader, SOURCES};

use super::survey::Survey;
use crate::site::Site;
use crate::toolchain::cached;

/// Empty if Spark's jars cannot be read.
pub fn settings(Site { spark, cache, .. }: &Site) -> Known {
    let core = spark.jar("spark-core_");
    cached(cache, spark, "settings", core, || read_settings(spark)).unwrap_or_default()
}

/// The packages of every class in `jars/`.
pub fn packages(Site { spark, cache, .. }: &Site) -> BTreeSet<String> {
    let jars = || spark.jars.iter().map(|name| spark.in_jars(name));
    let read = || {
        let surveys = jars().flat_map(|jar| Survey::of(jar.as_ref(), None));
        io::Result::Ok(surveys.flat_map(|jar| jar.packages).collect())
    };
    // People put their own jars there, and replace them under the same name.
    cached(cache, spark, "packages", jars(), read).unwrap_or_default()
}

fn read_settings(spark: &Installation) -> io::Result<Known> {
    let mut reader = Reader::default();
    for (prefix, classes) in SOURCES {
        let Some(jar) = spark.jar(prefix) else { continue };
        let (jar, mut found) = (Jar::open(jar)?, Vec::new());
        jar.for_each_entry(|name, place| {
            let class =
                name.strip_prefix("org/apache/spark/").and_then(|at| at.strip_suffix(".class"));
            let names = |wanted: &&str| match class.and_then(|class| class.strip_prefix(wanted)) {
                Some(rest) => rest.is_empty() || (wanted.ends_with('/') && rest.ends_with('$')),
                None => false,
            };
            found.extend(classes.iter().position(names).map(|rank| (rank, place)));
        })?;
        found.sort_by_key(|(rank, _)| *rank);
        for (_, place) in found {
            reader.read(&Body::parse(&jar.read_at(place)?).map_err(io::Error::other)?);
        }
    }
    Ok(reader.finish())
}
