//! Which of a thin jar's dependencies go with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spark::Installation;
use walkdir::WalkDir;

use super::module::Module;
use crate::project::inputs::Fingerprint;
use crate::toolchain::Wanted;

/// Jars of these families must be the cluster's own, whatever version the build resolved.
const PLATFORM: [&str; 3] = ["spark-", "scala-", "hadoop-"];

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// `spark-sql_2.13-4.2.1.jar` is `spark-sql`, `2.13` and `4.2.1`.
fn parts(name: &str) -> Option<(&str, Option<&str>, &str)> {
    let name = name.strip_suffix(".jar")?;
    let starts_version =
        |(at, _): &(usize, _)| name[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let (at, _) = name.match_indices('-').find(starts_version)?;
    let (artifact, version) = (&name[..at], &name[at + 1..]);
    Some(artifact.split_once('_').map_or((artifact, None, version), |(a, b)| (a, Some(b), version)))
}

pub fn spark_of(jar: &Path) -> Option<Wanted> {
    let (artifact, scala, version) = parts(file_name(jar))?;
    let is_spark = ["spark-core", "spark-sql", "spark-sql-api"].contains(&artifact);
    is_spark.then_some(Wanted { version: version.to_owned(), scala: Some(scala?.to_owned()) })
}

/// Another version of one of Spark's libraries is shipped: the job may ask for its own first.
fn is_sparks(name: &str, spark: &Installation) -> bool {
    let artifact = |name| parts(name).map(|(artifact, scala, _)| (artifact, scala.is_some()));
    let own = artifact(name).filter(|_| PLATFORM.iter().any(|family| name.starts_with(family)));
    spark.jars.iter().any(|jar| jar == name || (own.is_some() && artifact(jar) == own))
}

/// With `gather`, they are copied into the module's output folder. So is one whose name is taken,
/// since Spark puts all of a job's jars in one folder, and a folder of classes, as a jar.
pub fn to_ship(module: &Module, spark: &Installation, gather: bool) -> Result<Vec<PathBuf>> {
    let mut names = HashSet::from([file_name(module.jar()).to_owned()]);
    let mut jars = Vec::new();
    for path in &module.libraries {
        let own = file_name(path);
        let is_folder = path.is_dir();
        if is_sparks(own, spark) || !(is_folder || (own.ends_with(".jar") && path.exists())) {
            continue;
        }
        let first = if is_folder { format!("{own}.jar") } else { own.to_owned() };
        let mut spellings =
            [first.clone()].into_iter().chain((2..).map(|n| format!("{n}-{first}")));
        let name = spellings.find(|name| names.insert(name.clone())).unwrap_or_default();
        // Spark would read these as a pattern.
        let is_pattern = path.to_string_lossy().contains(['*', '?', '[', '{']);
        let is_elsewhere = !path.starts_with(&module.output);
        jars.push(match name != own || ((gather || is_pattern) && is_elsewhere) {
            true => copy(path, &module.output, &name).with_context(|| {
                format!("cannot copy {} into {}", path.display(), module.output.display())
            })?,
            false => path.clone(),
        });
    }
    Ok(jars)
}

/// Each state of the original has a folder of its own, so a running job's copy never changes.
fn copy(from: &Path, output: &Path, name: &str) -> Result<PathBuf> {
    let mut state = Fingerprint::default();
    state.add(from, |_| false);
    let folder = output.join("ferro").join(format!("{:.12}", state.digest()));
    let to = folder.join(name);
    if !to.exists() {
        fs_err::create_dir_all(&folder)?;
        let part = folder.join(format!("{}.part", std::process::id()));
        match from.is_dir() {
            true => fs_err::write(&part, pack(from)?)?,
            // The workers may run as another user, so the mode follows the umask.
            false => drop(std::io::copy(
                &mut fs_err::File::open(from)?,
                &mut fs_err::File::create(&part)?,
            )?),
        }
        fs_err::rename(part, &to)?;
    }
    Ok(to)
}

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).min_depth(1) {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder)?.to_string_lossy().into_owned();
        entries.push(match entry.file_type().is_dir() {
            true => (name + "/", Vec::new()),
            false => (name, fs_err::read(entry.path())?),
        });
    }
    Ok(jvm::jar::pack(&entries)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_spark_certainly_has_is_left_out() {
        let jars =
            "spark-core_2.13-4.2.1.jar scala-library-2.13.18.jar json-1.8.jar guava-33.4-jre.jar";
        let spark =
            Installation::new("/s".into(), jars.split(' ').map(Into::into).collect()).unwrap();
        for name in ["spark-core_2.12-3.5.1.jar", "scala-library-2.13.8.jar", "json-1.8.jar"] {
            assert!(is_sparks(name, &spark), "{name}");
        }
        for name in [
            "spark-avro_2.13-4.2.1.jar",
            "spark-core-2.9.4.jar",
            "scala3-library_3-3.3.6.jar",
            "json-20240303.jar",
            "guava-31.1-jre.jar",
            "core.jar",
        ] {
            assert!(!is_sparks(name, &spark), "{name}");
        }
    }

    #[test]
    fn sparks_version_is_in_its_jars_name() {
        let version = |name| spark_of(Path::new(name)).map(|at| (at.version, at.scala.unwrap()));
        assert_eq!(
            version("/a/spark-sql_2.12-3.5.1-amzn-0.jar"),
            Some(("3.5.1-amzn-0".into(), "2.12".into()))
        );
        assert_eq!(version("/a/spark-sql-kafka-0-10_2.12-3.4.0.jar"), None);
        assert_eq!(version("/a/spark-core-2.9.4.jar"), None);
    }
}
