//! Makes what an installer left fit to travel: nothing of this machine, and nothing of Spark.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use fs_err as fs;
use spark::Problem;

use super::provided;
use super::specifier::normal_name;
use super::target::Target;
use crate::output;

/// They say where a package came from, perhaps with a credential.
const TRACES: [&str; 3] = ["direct_url.json", "uv_cache.json", "uv_build.json"];
/// Both a shell script and, from its third line, Python.
const SCRIPT_START: &str = "#!/bin/sh\n'''exec' \"${0%/*}/python\" \"$0\" \"$@\"\n' '''\n";

/// How closely a machine must match for the packages to load.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub python: bool,
    pub machine: bool,
}

/// `own` is the project's folder, if it was installed only to learn its dependencies.
pub fn tidy(packages: &Path, target: Target, own: Option<&Path>) -> Result<Needs> {
    let mut needs = Needs::default();
    for record in children(packages).filter(|it| it.extension().is_some_and(|it| it == "dist-info"))
    {
        let stem = record.file_stem().unwrap_or_default().to_string_lossy();
        let name = normal_name(stem.split('-').next().unwrap_or_default());
        if provided::NAMES.contains(&name.as_str()) || own.is_some_and(|it| came_from(&record, it))
        {
            uninstall(packages, &record)?;
            continue;
        }
        let wheel = fs::read_to_string(record.join("WHEEL")).unwrap_or_default();
        let tags: Vec<_> =
            wheel.lines().flat_map(|it| it.strip_prefix("Tag:")).map(str::trim).collect();
        check_tags(&name, &tags, target)?;
        needs.python |= tags.iter().any(|tag| tag.contains("-cp3"));
        needs.machine |= tags.iter().any(|tag| !tag.ends_with("-any"));
        remove_traces(&record)?;
    }
    for name in ["pyspark", "py4j"] {
        let _ = fs::remove_dir_all(packages.join(name));
    }
    let _ = fs::remove_file(packages.join(".lock"));
    Ok(needs)
}

/// Moves the packages' programs to `bin`, and has the scripts among them use the Python there.
pub fn move_programs(packages: &Path, bin: &Path) -> Result<()> {
    for from in children(&packages.join("bin")).filter(|it| it.is_file()) {
        let to = bin.join(from.file_name().unwrap_or_default());
        match script_body(&fs::read(&from)?) {
            _ if to.exists() => {}
            Some(body) => write_program(&to, &[SCRIPT_START, body].concat())?,
            None => drop(fs::copy(&from, &to)?),
        }
        fs::remove_file(from)?;
    }
    let _ = fs::remove_dir(packages.join("bin"));
    Ok(())
}

pub fn write_program(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    Ok(fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))?)
}

/// What follows the lines that name the installer's Python.
fn script_body(program: &[u8]) -> Option<&str> {
    let (first, rest) = str::from_utf8(program).ok()?.strip_prefix("#!")?.split_once('\n')?;
    match rest.starts_with("'''exec'") {
        true => rest.split_once("\n' '''\n").map(|(_, body)| body),
        false => first.contains("python").then_some(rest),
    }
}

/// A package without a wheel is compiled for this machine, whatever the installer was asked for.
fn check_tags(name: &str, tags: &[&str], target: Target) -> Result<()> {
    if !tags.is_empty() && !tags.iter().any(|tag| target.accepts(tag)) {
        bail!(
            Problem::new(format!("{name} has no wheel for {target}"))
                .evidence(format!("what was built here is for {}", tags[0]))
                .hint("require a version that has one, or pack on a machine like the nodes")
        );
    }
    if target.platform.is_some() && tags.iter().any(|tag| tag.contains("-linux_")) {
        output::warning(format_args!(
            "{name} was compiled without manylinux, so the nodes need the libraries that it links to"
        ));
    }
    Ok(())
}

fn came_from(record: &Path, folder: &Path) -> bool {
    let origin = || {
        let text = fs::read(record.join(TRACES[0])).ok()?;
        let json: serde_json::Value = serde_json::from_slice(&text).ok()?;
        url::Url::parse(json["url"].as_str()?).ok()?.to_file_path().ok()
    };
    origin().is_some_and(|path| path == folder)
}

fn uninstall(packages: &Path, record: &Path) -> Result<()> {
    let listed = fs::read_to_string(record.join("RECORD")).unwrap_or_default();
    let files = listed.lines().flat_map(|line| line.rsplitn(3, ',').nth(2));
    for file in files.map(|file| Path::new(file.trim_start_matches("../"))) {
        if file.components().all(|part| matches!(part, Component::Normal(_))) {
            let _ = fs::remove_file(packages.join(file));
            let mut folders = file.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            let _ = folders.try_for_each(|folder| fs::remove_dir(packages.join(folder)));
        }
    }
    if record.exists() {
        fs::remove_dir_all(record)?;
    }
    Ok(())
}

fn remove_traces(record: &Path) -> Result<()> {
    for name in TRACES {
        let _ = fs::remove_file(record.join(name));
    }
    let list = record.join("RECORD");
    let Ok(listed) = fs::read_to_string(&list) else { return Ok(()) };
    let is_gone = |line: &str| {
        line.trim_start_matches("../").starts_with("bin/")
            || TRACES.iter().any(|name| line.contains(&format!(".dist-info/{name},")))
    };
    let kept: String = listed.split_inclusive('\n').filter(|line| !is_gone(line)).collect();
    // It may be a hard link into uv's cache.
    fs::remove_file(&list)?;
    Ok(fs::write(list, kept)?)
}

/// In the order of their names.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths.into_iter()
}
