//! A Spark home that mirrors a real one, but whose `bin/spark-submit` runs ferro.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fetch::cache::Cache;
use spark::{Installation, Problem};

const KIND: &str = "homes-v1";
/// A link to the real home, by which ferro knows a mirror and sees through it.
const REAL_HOME: &str = ".ferro-shim-v1";
/// The scripts of `bin` that are ferro's, and their commands. The others run the first. Spark's own
/// `pyspark` would too, but in a release that ferro installed it cannot import its package.
const SCRIPTS: [(&str, &str); 2] = [("spark-submit", "submit"), ("pyspark", "pyspark")];

/// The home that `home` mirrors, if it is a mirror.
pub fn real_home(home: &Path) -> Option<PathBuf> {
    home.join(REAL_HOME).read_link().ok()
}

/// The mirror of `spark` that `spark-submit` on the `PATH` belongs to.
pub fn on_path(spark: &Installation) -> Option<PathBuf> {
    let script = which::which("spark-submit").ok()?.canonicalize().ok()?;
    let home = script.parent()?.parent()?;
    (real_home(home)? == Path::new(&spark.home)).then(|| home.into())
}

/// The `conf` that the user has put in a mirror, in place of the link to the real one.
pub fn own_conf(home: PathBuf) -> Option<String> {
    let linked = real_home(&home)?.join("conf");
    let conf = std::path::absolute(home).ok()?.join("conf");
    let is_own = conf.read_link().ok() != Some(linked) && conf.is_dir();
    is_own.then(|| conf.to_string_lossy().into_owned())
}

/// A mirror in the cache, kept for the life of this process.
pub fn cached(cache: &Cache, spark: &Installation) -> io::Result<PathBuf> {
    let script = script(&spark.home, SCRIPTS[0].1)?;
    let label = format!("Spark {} for the Python and R shells", spark.version);
    let home = Path::new(&spark.home);
    // A folder's time changes when it gains a name.
    let name = Cache::name([&script, &format!("{:?}", home.metadata()?.modified()?)]);
    let build = |folder: &Path| write(folder, home, &spark.home);
    let entry = cache.get_or_build(KIND, &name, &label, build)?;
    let is_whole = std::fs::read_to_string(entry.path().join("bin/spark-submit"))? == script;
    is_whole.then(|| entry.keep()).ok_or(io::ErrorKind::InvalidData.into())
}

/// A mirror in a folder of the user's, which must be new, empty or a mirror already.
/// Gives its full path.
pub fn install(folder: &Path, spark: &Installation) -> Result<String> {
    // Checked and written by one path: `new/../used` does not exist until `new` is made.
    let (folder, home) = (&resolved(&std::path::absolute(folder)?), Path::new(&spark.home));
    let refusal = |fault: &str| {
        Problem::new(format!("{} {fault}", folder.display()))
            .hint("name a new or empty folder outside Spark's own")
    };
    let Some(path) = folder.to_str().filter(|path| !path.contains(':')) else {
        bail!(refusal("cannot be on PATH: its name holds a colon or is not UTF-8"));
    };
    if folder.starts_with(fs_err::canonicalize(home)?) {
        bail!(refusal("is part of the Spark that it would mirror"));
    }
    if folder.exists() && !folder.is_dir() {
        bail!(refusal("is not a folder"));
    }
    let is_used = folder.read_dir().is_ok_and(|mut files| files.next().is_some());
    if (is_used && real_home(folder).is_none()) || folder.join("bin").is_symlink() {
        bail!(refusal("holds files that ferro did not write"));
    }
    fs_err::create_dir_all(folder)?;
    write(folder, home, path)?;
    Ok(path.into())
}

/// Where an absolute path leads, or would once its folders were made.
fn resolved(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |parent, name| match parent.join(name).canonicalize() {
        Ok(path) => path,
        Err(_) if name == ".." => parent.parent().map_or_else(|| parent.clone(), Into::into),
        Err(_) => parent.join(name),
    })
}

/// A script, not a link: `spark-daemon.sh` runs it through bash. Like stock's, it obeys a
/// `SPARK_HOME`, and is not for `sh`, which may drop variables that have a dot in their name.
fn script(home: &str, command: &str) -> io::Result<String> {
    let ferro = std::env::current_exe()?;
    let ferro = ferro.to_str().ok_or_else(|| io::Error::other("ferro's path is not UTF-8"))?;
    let quote = |text| shlex::try_quote(text).map_err(io::Error::other);
    let (home, ferro) = (quote(home)?, quote(ferro)?);
    Ok(format!(
        "#!/usr/bin/env bash\n\
         # Written by `ferro shim`.\n\
         [[ $SPARK_HOME ]] || export SPARK_HOME={home}\n\
         exec {ferro} {command} \"$@\"\n"
    ))
}

/// Each file is replaced in one step, since jobs may be starting through an older mirror.
fn write(folder: &Path, home: &Path, default_home: &str) -> io::Result<()> {
    let before = real_home(folder).unwrap_or_else(|| home.into());
    let (mark, bin) = (folder.join(REAL_HOME), folder.join("bin"));
    // Made first and changed last, so that another run can finish one that was cut short.
    link(&mark, &before, &before)?;
    fs_err::create_dir_all(&bin)?;
    for (name, command) in SCRIPTS {
        let mut file = tempfile::NamedTempFile::new_in(&bin)?;
        file.write_all(script(default_home, command)?.as_bytes())?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.into_temp_path().persist(bin.join(name))?;
    }
    link_all(&bin, &home.join("bin"), &before.join("bin"), None)?;
    // Spark's scripts look for `conf` here and ferro in the real home, even one that is made later.
    link_all(folder, home, &before, Some("conf"))?;
    link(&mark, home, &before)
}

/// Links all of `real`'s files and `more`, and drops the links to what only the home `before` had.
fn link_all(folder: &Path, real: &Path, before: &Path, more: Option<&str>) -> io::Result<()> {
    let names = fs_err::read_dir(real)?.flatten().map(|file| file.file_name());
    let mut names = BTreeSet::from_iter(names.chain(more.map(Into::into)));
    names.retain(|name| name != REAL_HOME);
    for file in fs_err::read_dir(folder)?.flatten() {
        let name = file.file_name();
        let is_ours = file.path().read_link().is_ok_and(|target| target == before.join(&name));
        if is_ours && !names.contains(&name) {
            fs_err::remove_file(file.path())?;
        }
    }
    names.iter().try_for_each(|name| link(&folder.join(name), &real.join(name), &before.join(name)))
}

/// Replaces nothing but a link to `earlier`. So ferro's scripts stay, and the `logs` that a daemon
/// made here, and the user's own links.
fn link(path: &Path, target: &Path, earlier: &Path) -> io::Result<()> {
    let symlink = |path: &Path| fs_err::os::unix::fs::symlink(target, path);
    match path.read_link() {
        Ok(old) if old == earlier && old != target => {
            let folder = path.parent().unwrap_or(path);
            Ok(tempfile::Builder::new().make_in(folder, symlink)?.persist(path)?)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => symlink(path),
        _ => Ok(()),
    }
}
