//! Code built for another Scala than Spark's. It may never be called, so this only warns.

use super::{Finding, Subject};
use crate::{Installation, Master, Problem};

pub const CHECK: &str = "scala-version";

/// Classes that only one Scala has, and that its compiler makes most code refer to.
const MARKS: &[(&str, &str)] = &[
    ("scala/Serializable", "2.12"),
    ("scala/collection/TraversableLike", "2.12"),
    ("scala/collection/TraversableOnce", "2.12"),
    ("scala/collection/immutable/StringOps", "2.12"),
    ("scala/collection/mutable/ArrayOps", "2.12"),
    ("scala/collection/mutable/WrappedArray", "2.12"),
    ("scala/collection/ArrayOps$", "2.13"),
    ("scala/collection/IterableOnceOps", "2.13"),
    ("scala/collection/IterableOps", "2.13"),
    ("scala/collection/StringOps$", "2.13"),
    ("scala/runtime/ModuleSerializationProxy", "2.13"),
];

/// The Scala that a reference to `class` gives away. `2.12` stands for older ones too.
pub fn of_reference(class: &str) -> Option<&'static str> {
    MARKS.iter().find(|(mark, _)| *mark == class).map(|(_, scala)| *scala)
}

/// The Scala in the name of an artifact or a jar, such as `delta-spark_2.13-4.0.0.jar`.
pub fn of_name(name: &str) -> Option<&'static str> {
    let ends = |rest: &str| rest.is_empty() || rest.starts_with(['-', '_']) || rest == ".jar";
    let has = |scala: &&str| name.split(&format!("_{scala}")).skip(1).any(ends);
    ["2.10", "2.11", "2.12", "2.13"].into_iter().find(has)
}

pub fn mismatch(what: &str, scala: &str, spark: &Installation) -> Problem {
    let Installation { version, scala: own, .. } = spark;
    Problem::new(format!(
        "{what} is built for Scala {scala}, but Spark {version} runs on Scala {own}"
    ))
    .hint(format!("use a build for Scala {own}"))
}

pub(super) fn in_names(Subject { job, spark, .. }: &Subject) -> Vec<Finding> {
    let other = |name: &str| {
        of_name(name).filter(|scala| *scala != spark.scala && job.master != Master::Connect)
    };
    let given = job.packages.coordinates.iter();
    let packages = given.flat_map(|setting| setting.list().map(move |at| (at, &setting.origin)));
    let packages = packages.filter_map(|(coordinate, origin)| {
        let mut parts = coordinate.splitn(3, ':');
        let (group, artifact, version) = (parts.next()?, parts.next()?, parts.next()?);
        let scala = other(artifact)?;
        let artifact = artifact.replace(&format!("_{scala}"), &format!("_{}", spark.scala));
        let hint = match group {
            "org.apache.spark" => format!("use {group}:{artifact}:{}", spark.version),
            _ => format!("use {group}:{artifact}:{version}, or its release for this Spark"),
        };
        Some(mismatch(coordinate, scala, spark).evidence(format!("from {origin}")).hint(hint))
    });
    let names = job.application.jar().into_iter().chain(&job.jars).map(|jar| jar.file_name());
    let jars = names.filter_map(|name| Some(mismatch(&name, other(&name)?, spark)));
    packages.chain(jars).map(|problem| Finding::warning(CHECK, problem)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_is_told_from_a_version() {
        assert_eq!(of_name("iceberg-spark-runtime-3.5_2.12-1.9.0.jar"), Some("2.12"));
        assert_eq!(of_name("job_2.13.jar"), Some("2.13"));
        assert_eq!(of_name("jackson-core-2.12.jar"), None);
        assert_eq!(of_name("tool_2.12.7.jar"), None);
    }
}
