//! What is read from the installed Spark's jars once, and cached.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use fetch::cache::Cache;
use jvm::class::Body;
use jvm::jar::Jar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use spark::Installation;
use spark::checks::known::{Known, Reader, SOURCES};

use super::survey::Survey;
use crate::site::Site;

const KIND: &str = "checks-v1";
const FILE: &str = "table.json";

/// Empty if Spark's jars cannot be read.
pub fn settings(site: &Site) -> Known {
    let core = site.spark.jar("spark-core_");
    cached(site, "settings", &stamp(core), || read_settings(&site.spark).unwrap_or_default())
}

/// The packages of every class in `jars/`.
pub fn packages(site: &Site) -> BTreeSet<String> {
    let jars = || site.spark.jars.iter().map(|name| site.spark.in_jars(name));
    // People put their own jars there, and replace them under the same name.
    cached(site, "packages", &stamp(jars()), || {
        jars().flat_map(|jar| Survey::of(jar.as_ref(), None)).flat_map(|jar| jar.packages).collect()
    })
}

/// Changes when one of the files does.
fn stamp(files: impl IntoIterator<Item = String>) -> String {
    let files = files.into_iter().flat_map(fs::metadata);
    format!("{:?}", files.map(|at| (at.len(), at.mtime(), at.mtime_nsec())).collect::<Vec<_>>())
}

/// A cache that is damaged or cannot be written costs only time.
fn cached<T: Serialize + DeserializeOwned>(
    site: &Site,
    what: &str,
    stamp: &str,
    read: impl Fn() -> T,
) -> T {
    let Installation { home, version, jars, .. } = &site.spark;
    let parts = [what, env!("CARGO_PKG_VERSION"), home, stamp];
    let name = Cache::name(parts.into_iter().chain(jars.iter().map(String::as_str)));
    let mut fresh = None;
    let write =
        |folder: &Path| fs::write(folder.join(FILE), serde_json::to_vec(fresh.insert(read()))?);
    let entry =
        site.cache.get_or_build(KIND, &name, &format!("the {what} of Spark {version}"), write);
    let stored = || serde_json::from_slice(&fs::read(entry.ok()?.path().join(FILE)).ok()?).ok();
    fresh.or_else(stored).unwrap_or_else(|| {
        let _ = site.cache.remove(KIND, &name);
        read()
    })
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
