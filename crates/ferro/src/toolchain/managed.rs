//! Spark releases that ferro installed: from the `pyspark` package, or from a tarball.

use std::io::stderr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use fetch::cache::{Cache, Entry};
use spark::{Env, Installation, Problem, Release, Setting, Version};

use super::find::{find_spark, read_home};
use super::tarball::{self, Checksum, Source};
use crate::{output, process};

pub const KIND: &str = "spark-v1";

/// Each release with its name, the newest last.
pub fn installed(cache: &Cache) -> Vec<(String, Installation)> {
    let names = cache.names(KIND).into_iter();
    let mut all: Vec<_> =
        names.flat_map(|at| Some((at.clone(), inside(cache.get(KIND, &at)?.path())?))).collect();
    all.sort_by(|(a, first), (b, second)| (&first.version, a).cmp(&(&second.version, b)));
    all
}

/// Keeps a managed release from being removed under a running job.
pub(super) fn hold(cache: &Cache, spark: &Installation) {
    let within = Path::new(&spark.home).strip_prefix(cache.root().join(KIND)).ok();
    let name = within.and_then(|path| path.iter().next()?.to_str());
    name.and_then(|name| cache.get(KIND, name)).map(Entry::keep);
}

pub fn find_or_install(env: &Env, cache: &Cache, pin: Option<&Setting>) -> Result<Installation> {
    find_spark(env, cache, pin)?.map_or_else(|| install_missing_spark(env, cache, pin), Ok)
}

fn install_missing_spark(env: &Env, cache: &Cache, pin: Option<&Setting>) -> Result<Installation> {
    let version = match pin {
        Some(pin) => {
            version(&pin.value).ok_or_else(|| pin.must_be("a version").hint("try 4.2.1"))?
        }
        None => Release::DEFAULT.install.to_owned(),
    };
    install_package(env, cache, &version)
}

/// The full version that `text` names, itself or by its line.
pub fn version(text: &str) -> Option<String> {
    let text = text.trim();
    let line = Release::named(text).map(|release| release.install.to_owned());
    line.or_else(|| Version::parse(text).map(|version| version.to_string()))
}

/// Installs through the user's own pip or uv, so that their index and credentials apply.
pub fn install_package(env: &Env, cache: &Cache, version: &str) -> Result<Installation> {
    install(cache, version, |folder| {
        let mut installer = installer(env)?;
        output::note(format_args!(
            "installing Spark {version} (about 450 MB) in {}",
            folder.display()
        ));
        installer
            .args(["install", "--no-deps", "--target"])
            .arg(folder)
            .arg(format!("pyspark=={version}"));
        // Their progress goes to stderr: stdout is the job's.
        let status = installer.stdin(Stdio::null()).stdout(stderr()).status()?;
        if !status.success() {
            let program = installer.get_program().display();
            bail!(Problem::new(format!("{program} could not install pyspark {version}")).hint(
                "see its message above; or set SPARK_HOME, or run `ferro spark install TARBALL`"
            ));
        }
        Ok(())
    })
}

/// Without `sha512`, the checksum is read from the `.sha512` file beside the tarball.
pub fn install_tarball(cache: &Cache, text: &str, sha512: Option<&str>) -> Result<Installation> {
    let source = Source::parse(text)?;
    let published = match sha512 {
        Some(given) => given.to_owned(),
        None => source.read_beside(".sha512").map_err(|error| {
            let cause =
                error.downcast().map_or_else(|it| format!("{it:#}"), |it: Problem| it.message);
            Problem::new(format!("cannot read the tarball's checksum: {cause}"))
                .hint("put its .sha512 file beside it, or give --sha512")
        })?,
    };
    let checksum = Checksum::sha512(&published)?;
    let file = source.file_name();
    let stem =
        file.trim_end_matches(".tgz").trim_end_matches(".tar.gz").trim_start_matches("spark-");
    // With its checksum in the name, another file of the same name is another release.
    let name = format!("{stem}-{:.8}", checksum.hex());
    install(cache, &name, |folder| tarball::unpack(&source, &checksum, folder))
}

fn install(
    cache: &Cache,
    name: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<Installation> {
    let no_spark = || format!("{name} holds no Spark: there is no jars/spark-core_*.jar in it");
    let entry = cache.get_or_build(KIND, name, &format!("Spark {name}"), |folder| {
        fill(folder)?;
        let spark = inside(folder).with_context(no_spark)?;
        // pip's package has none, and a shim links to it.
        anyhow::Ok(fs_err::create_dir_all(Path::new(&spark.home).join("conf"))?)
    })?;
    inside(&entry.keep())
        .with_context(|| format!("{}; run `ferro spark remove {name}`", no_spark()))
}

fn inside(entry: &Path) -> Option<Installation> {
    entry.read_dir().ok()?.flatten().find_map(|child| read_home(&child.path()))
}

fn installer(env: &Env) -> Result<Command> {
    let with = |program, words: &[&str]| {
        let mut command = process::command(program, env);
        command.args(words);
        command
    };
    let has_pip = || process::ask(&mut with("python3", &["-m", "pip", "--version"])).is_some();
    let uv_has_index =
        env.iter().any(|(name, _)| name.starts_with("UV_") && name.contains("INDEX"));
    match which::which("uv").is_ok() {
        true if uv_has_index || !has_pip() => Ok(with("uv", &["pip"])),
        _ if has_pip() => Ok(with("python3", &["-m", "pip"])),
        _ => bail!(
            Problem::new("no Spark was found, and neither pip nor uv is here to install one")
                .hint("set SPARK_HOME, or run `ferro spark install TARBALL`")
        ),
    }
}
