//! Python jobs that start well, and fail at their first task. No interpreter is run to find out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;
use jvm::jar::Jar;
use spark::checks::Finding;
use spark::{DeployMode, Language, Master, Origin, Problem, Setting};

use super::class_path::local_file;
use crate::submission::Submission;

/// A tar has no directory, and unpacking a large one takes seconds. Only this much is read.
const TAR_LIMIT: u64 = 4 << 20;
const SHOWN: usize = 3;

pub fn check(submission @ Submission { job, .. }: &Submission) -> Vec<Finding> {
    if job.application.language != Language::Python || job.master == Master::Connect {
        return Vec::new();
    }
    let zips = job.py_files.iter().filter_map(local_file).filter_map(|zip| compiled_modules(&zip));
    let travelling =
        job.archives.iter().filter(|_| job.master != Master::Local).filter_map(local_file);
    let environments = travelling.filter_map(|archive| outside_interpreter(&archive));
    versions(submission).into_iter().chain(zips).chain(environments).collect()
}

/// As `PythonRunner` and `SparkContext` choose the two interpreters.
fn versions(Submission { job, site, .. }: &Submission) -> Option<Finding> {
    let is_client = job.deploy_mode == DeployMode::Client;
    let set = |key: &str| job.conf.setting(key).cloned();
    // Kubernetes passes these variables on to the driver's pod.
    let is_inherited = is_client || matches!(job.master, Master::Kubernetes(_));
    let variable = |name: &str| match is_inherited {
        true => site.env.setting(name, name),
        false => set(&format!("spark.yarn.appMasterEnv.{name}")),
    };
    let default = || Setting::new("PYSPARK_PYTHON", "python3", Origin::Default);
    let worker = set("spark.pyspark.python").or(variable("PYSPARK_PYTHON")).unwrap_or_else(default);
    let driver = set("spark.pyspark.driver.python").or(set("spark.pyspark.python"));
    let driver =
        driver.or(variable("PYSPARK_DRIVER_PYTHON")).filter(|at| at.value != worker.value)?;
    let version = |choice: &Setting, is_here: bool| {
        let program = choice.value.trim();
        in_name(program.as_ref())
            .or_else(|| installed(&which::which(program).ok().filter(|_| is_here)?))
    };
    let (ours, theirs) =
        (version(&driver, is_client)?, version(&worker, job.master == Master::Local)?);
    let problem = Problem::new(format!(
        "the driver runs Python {ours} and the workers {theirs}, so Python tasks will fail"
    ))
    .evidence(format!("driver:  {} (from {})", driver.value, driver.origin))
    .evidence(format!("workers: {} (from {})", worker.value, worker.origin))
    .hint("give both the same minor version; PYSPARK_PYTHON alone sets both");
    (ours != theirs).then(|| Finding::warning("python-version", problem))
}

/// The version in a name such as `python3.12`.
fn in_name(program: &Path) -> Option<String> {
    let minor = program.file_name()?.to_str()?.strip_prefix("python3.")?;
    Some(format!("3.{}", minor.parse::<u8>().ok()?))
}

/// The version behind a link, in a virtual environment, or on the first line of a script.
fn installed(program: &Path) -> Option<String> {
    let of_interpreter = |program: &Path| {
        in_name(&program.canonicalize().ok()?).or_else(|| {
            let venv = fs::read_to_string(program.parent()?.with_file_name("pyvenv.cfg")).ok()?;
            let (_, version) =
                venv.lines().find(|line| line.starts_with("version"))?.split_once('=')?;
            Some(version.trim().split('.').take(2).collect::<Vec<_>>().join("."))
        })
    };
    of_interpreter(program).or_else(|| {
        let line = BufReader::new(File::open(program).ok()?.take(256)).lines().next()?.ok()?;
        of_interpreter(line.strip_prefix("#!")?.split_whitespace().next()?.as_ref())
    })
}

fn compiled_modules(zip: &Path) -> Option<Finding> {
    let mut modules = Vec::new();
    let mut see = |name: &str| {
        if name.ends_with(".so") || name.ends_with(".pyd") {
            modules.push(name.to_owned());
        }
    };
    // Resolved packages are on this list too, and their native code is the JVM's.
    zip.extension().filter(|end| ["zip", "whl", "egg"].iter().any(|known| end == known))?;
    Jar::open(zip).ok()?.for_each_name(&mut see).ok()?;
    let problem = Problem::new(format!(
        "{} holds compiled modules, which Python cannot import from a zip",
        zip.display()
    ))
    .some_evidence(SHOWN, modules.iter())
    .hint("ship them with `ferro pack` and --archives, or install them on the cluster");
    (!modules.is_empty()).then(|| Finding::warning("compiled-python", problem))
}

fn outside_interpreter(archive: &Path) -> Option<Finding> {
    let (link, target) = match archive.extension()?.to_str()? {
        "zip" => link_in_zip(archive),
        "gz" | "tgz" => link_in_tar(GzDecoder::new(File::open(archive).ok()?)),
        "tar" => link_in_tar(BufReader::new(File::open(archive).ok()?)),
        _ => None,
    }?;
    let problem = Problem::new(format!(
        "the Python in {} is a link that leaves the archive",
        archive.display()
    ))
    .evidence(format!("{} -> {}", link.display(), target.display()))
    .hint("make the archive with `ferro pack`, or see that every node has that path");
    Some(Finding::warning("python-environment", problem))
}

/// An entry that the limit cuts is an error, and so not seen. Of two with one name, the later counts.
fn link_in_tar(tar: impl Read) -> Option<(PathBuf, PathBuf)> {
    let mut archive = tar::Archive::new(tar.take(TAR_LIMIT));
    let mut links = BTreeMap::new();
    for entry in archive.entries().ok()?.map_while(Result::ok) {
        let Some(path) = entry.path().ok().filter(|path| is_interpreter(path)) else { continue };
        let is_link = entry.header().entry_type().is_symlink();
        let target = entry.link_name().ok().flatten().filter(|_| is_link).map(Cow::into_owned);
        links.insert(path.strip_prefix(".").unwrap_or(&path).to_owned(), target);
    }
    links.into_iter().find_map(|(link, target)| {
        target.filter(|target| leaves(&link, target)).map(|target| (link, target))
    })
}

/// A zip keeps a link as a small file that holds the target.
fn link_in_zip(zip: &Path) -> Option<(PathBuf, PathBuf)> {
    let (zip, mut small) = (Jar::open(zip).ok()?, Vec::new());
    zip.for_each_entry(|name, place| {
        if place.size() < 4096 && name.contains("bin/python") && is_interpreter(name.as_ref()) {
            small.push((PathBuf::from(name), place));
        }
    })
    .ok()?;
    small.into_iter().find_map(|(link, place)| {
        let target = PathBuf::from(String::from_utf8(zip.read_at(place).ok()?).ok()?);
        leaves(&link, &target).then_some((link, target))
    })
}

/// `bin/python` or its like, at the top or in one folder.
fn is_interpreter(path: &Path) -> bool {
    let is_python =
        path.ends_with("python") || path.ends_with("python3") || in_name(path).is_some();
    is_python && path.parent().is_some_and(|folder| folder.ends_with("bin") && depth(folder) <= 2)
}

fn leaves(link: &Path, target: &Path) -> bool {
    let up = target.components().take_while(|part| *part == Component::ParentDir).count();
    target.is_absolute() || up >= depth(link)
}

fn depth(path: &Path) -> usize {
    path.components().filter(|part| matches!(part, Component::Normal(_))).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tar(padding: usize, targets: &[&str]) -> Vec<u8> {
        let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(padding as u64);
        builder.append_data(&mut header, "lib/large", &vec![0; padding][..]).unwrap();
        header.set_size(0);
        header.set_entry_type(tar::EntryType::Symlink);
        for target in targets {
            builder.append_link(&mut header, "bin/python", target).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_link_at_the_limit_is_seen_whole_or_not_at_all() {
        // These are long enough to take entries of their own.
        let long = "folder/".repeat(100);
        let (inside, outside) = (format!("../{long}python"), format!("/{long}python"));
        for blocks in 0..8 {
            let padding = TAR_LIMIT as usize - blocks * 512;
            assert_eq!(link_in_tar(&tar(padding, &[&inside])[..]), None);
            let found = link_in_tar(&tar(padding, &[&outside])[..]).map(|(_, target)| target);
            assert_eq!(found, (blocks >= 5).then(|| PathBuf::from(&outside)), "{blocks}");
        }
    }

    #[test]
    fn a_link_that_was_replaced_is_none() {
        assert_eq!(link_in_tar(&tar(0, &["/usr/bin/python3", "python3.12"])[..]), None);
    }
}
