//! Which of a thin jar's dependencies go with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fetch::cache::Cache;
use spark::Installation;
use walkdir::WalkDir;

use super::module::{Module, is_own};
use crate::cache::{MISREAD, is_misread};
use crate::project::inputs::Fingerprint;
use crate::toolchain::Wanted;

/// Jars of these families must be the cluster's own, whatever version the build resolved.
const PLATFORM: [&str; 3] = ["spark-", "scala-", "hadoop-"];
const PLATFORM_GROUPS: [&str; 3] = ["org.apache.spark", "org.scala-lang", "org.apache.hadoop"];
const KIND: &str = "project-jars-v1";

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

/// Whether its place in a repository, `GROUP/NAME/…`, shows a publisher other than the platform's.
fn is_namesake(jar: &Path) -> bool {
    let is_named = |folder: &&Path| {
        let version =
            file_name(jar).strip_prefix(file_name(folder)).and_then(|it| it.strip_prefix('-'));
        version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
    };
    let Some(folder) = jar.ancestors().take(4).find(is_named) else { return false };
    let group = folder.to_string_lossy().replace('/', ".");
    !PLATFORM_GROUPS.iter().any(|platform| group.contains(platform))
}

pub fn spark_of(jar: &Path) -> Option<Wanted> {
    let (artifact, scala, version) = parts(file_name(jar)).filter(|_| !is_namesake(jar))?;
    let is_spark = ["spark-core", "spark-sql", "spark-sql-api"].contains(&artifact);
    is_spark.then_some(Wanted { version: version.to_owned(), scala: Some(scala?.to_owned()) })
}

/// Another version of one of Spark's libraries is shipped: the job may ask for its own first.
fn is_sparks(path: &Path, spark: &Installation) -> bool {
    let name = file_name(path);
    let artifact = |name| parts(name).map(|(artifact, scala, _)| (artifact, scala.is_some()));
    let is_platform = PLATFORM.iter().any(|family| name.starts_with(family)) && !is_namesake(path);
    let own = artifact(name).filter(|_| is_platform);
    spark.jars.iter().any(|jar| jar == name || (own.is_some() && artifact(jar) == own))
}

/// Gives each jar a path that Spark can take, by a copy where its own will not do.
pub struct Shipper<'a> {
    pub module: &'a Module,
    pub cache: Cache,
    /// Everything must be in the module's output folder.
    pub gathers: bool,
}

impl Shipper<'_> {
    pub fn application(&self) -> Result<PathBuf> {
        self.place(self.module.jar(), file_name(self.module.jar()))
    }

    /// Spark puts all of a job's jars in one folder, so each needs a name of its own.
    pub fn libraries(&self, modules: &[Module], spark: &Installation) -> Result<Vec<PathBuf>> {
        let mut names = HashSet::from([file_name(self.module.jar()).to_owned()]);
        let mut jars = Vec::new();
        // sbt has a module's own jar on its class path.
        for path in self.module.libraries.iter().filter(|path| *path != self.module.jar()) {
            let (own, is_folder) = (file_name(path), path.is_dir());
            let is_provided = is_sparks(path, spark) && !is_own(path, modules);
            if is_provided || !(is_folder || (own.ends_with(".jar") && path.exists())) {
                continue;
            }
            let first = if is_folder { format!("{own}.jar") } else { own.to_owned() };
            let mut all = [first.clone()].into_iter().chain((2..).map(|n| format!("{n}-{first}")));
            let name = all.find(|name| names.insert(name.clone())).unwrap_or_default();
            jars.push(self.place(path, &name)?);
        }
        Ok(jars)
    }

    /// Each state of the original has a folder of its own, so a running job's copy never changes.
    fn place(&self, from: &Path, name: &str) -> Result<PathBuf> {
        let output = &self.module.output;
        let gathers = self.gathers && !is_misread(output);
        if name == file_name(from) && !is_misread(from) && (!gathers || from.starts_with(output)) {
            return Ok(from.to_owned());
        }
        let (name, mut state) = (name.replace(MISREAD, "_"), Fingerprint::default());
        state.add(from, |_| false);
        let id = Cache::name([&state.digest(), &name]);
        let copy_into = |folder: &Path| {
            copy(from, &folder.join(&name))
                .with_context(|| format!("cannot copy {}", from.display()))
        };
        let folder = match gathers {
            true => output.join("ferro").join(&id[..12]),
            false => self.cache.get_or_build(KIND, &id, &name, copy_into)?.keep(),
        };
        if !folder.join(&name).exists() {
            copy_into(&folder)?;
        }
        Ok(folder.join(name))
    }
}

/// A folder of classes becomes a jar. The workers may be another user, so the mode follows the umask.
fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    let part = to.with_added_extension(std::process::id().to_string());
    if from.is_dir() {
        fs_err::write(&part, pack(from)?)?;
    } else {
        std::io::copy(&mut fs_err::File::open(from)?, &mut fs_err::File::create(&part)?)?;
    }
    Ok(fs_err::rename(part, to)?)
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
        for name in [
            "spark-core_2.12-3.5.1.jar",
            "/r/org/apache/spark/spark-core_2.13/4.0.0/spark-core_2.13-4.0.0.jar",
            "/g/org.scala-lang/scala-library/2.13.8/0a1b/scala-library-2.13.8.jar",
            "/home/spark/lib/spark-core_2.13-4.0.0.jar",
            "/r/com/tdunning/json/1.8/json-1.8.jar",
        ] {
            assert!(is_sparks(name.as_ref(), &spark), "{name}");
        }
        for name in [
            "spark-avro_2.13-4.2.1.jar",
            "spark-core-2.9.4.jar",
            "scala3-library_3-3.3.6.jar",
            "json-20240303.jar",
            "guava-31.1-jre.jar",
            "core.jar",
            "/r/com/acme/spark-core_2.13/1.0/spark-core_2.13-1.0.jar",
            "/g/com.acme/scala-library/1.0/0a1b/scala-library-1.0.jar",
        ] {
            assert!(!is_sparks(name.as_ref(), &spark), "{name}");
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
