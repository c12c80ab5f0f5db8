//! Turns a Python project into a script, two archives, and the settings that start them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fetch::cache::Cache;
use spark::args::{Arguments, Flag};
use spark::{DeployMode, Job, Master, Problem, Resource, Setting};

use super::code::{self, Code};
use super::entry::EntryPoint;
use super::environment::{DRIVER_PYTHON_KEY, PYTHON_KEY, Packed, Packer, workers_python};
use super::manifest::Project;
use super::specifier::normal_name;
use crate::cache;
use crate::project::{self, Rewrite, Target};
use crate::site::LocalDisk;
use crate::toolchain::Wanted;

const SCRIPT_KIND: &str = "python-script-v1";
const ORIGIN: &str = "the Python project";
/// Where the archives are unpacked. `start/sitecustomize.py` looks for the second.
const ENVIRONMENT_LINK: &str = "ferro_env";
const CODE_LINK: &str = "ferro_code";
/// Tells `bin/python` which Python to start.
const BASE_VARIABLE: &str = "FERRO_PYTHON";

impl project::Project for Project {
    fn spark(&self) -> Option<Wanted> {
        self.spark_version().map(|version| Wanted { version, scala: None })
    }

    fn rewrite(&self, target: &Target) -> Result<Rewrite> {
        let Target { site, conf, arguments, .. } = target;
        let cache = cache::for_jobs(&site.cache);
        let code = Code::find(self)?;
        let entry = EntryPoint::find(self, &code, arguments.get(Flag::Class))?;
        let mut rewrite = Rewrite::new(&script(&self.name(), &entry, &cache)?);
        // What Spark would refuse anyway is refused before anything is installed.
        let resource = Some(rewrite.application.to_string());
        let plain = Arguments { resource, ..(*arguments).clone() };
        Job::new(&plain, conf, &site.env, site.spark.release, &LocalDisk)?;
        if !arguments.has(Flag::Name) && conf.get(Flag::Name.key()).is_none() {
            set(&mut rewrite, Flag::Name.key(), &self.name());
        }

        let workers = named_for_workers(target);
        let packer = Packer::new(self, conf, &site.env, &cache, workers.as_ref())?;
        if matches!(target.master, Master::Local | Master::Connect) {
            let python = packer.install(packer.for_this_machine()?, false)?.keep();
            set(&mut rewrite, PYTHON_KEY, &python.to_string_lossy());
            driver_here(&mut rewrite, &packer, &code, &python)?;
        } else {
            ship(&mut rewrite, &packer, &code, target, workers.as_ref())?;
        }
        Ok(rewrite)
    }
}

/// Sends the environment and the code to a cluster's nodes.
fn ship(
    rewrite: &mut Rewrite,
    packer: &Packer,
    code: &Code,
    target: &Target,
    workers: Option<&Setting>,
) -> Result<()> {
    let (nodes, is_client) = (packer.for_cluster()?, target.deploy_mode == DeployMode::Client);
    if is_client && packer.python.version != nodes.python {
        bail!(no_python_for_driver(packer));
    }
    let environment = packer.install(nodes, false)?;
    let archives = vec![
        shipped(packer.pack(&environment, None)?, ENVIRONMENT_LINK),
        shipped(packer.pack_code(code)?, CODE_LINK),
    ];
    rewrite.files.push((Flag::Archives, archives, ORIGIN));
    let python = format!("./{ENVIRONMENT_LINK}/bin/python");
    set(rewrite, PYTHON_KEY, &python);
    pass_on(rewrite, target, "spark.executorEnv", workers);
    if is_client {
        let own = match nodes.platform.is_some_and(|platform| platform.runs_here()) {
            true => environment,
            false => packer.install(packer.for_this_machine()?, false)?,
        };
        return driver_here(rewrite, packer, code, &own.keep());
    }
    set(rewrite, DRIVER_PYTHON_KEY, &python);
    let prefix = match target.master {
        Master::Yarn => "spark.yarn.appMasterEnv",
        _ => "spark.kubernetes.driverEnv",
    };
    pass_on(rewrite, target, prefix, target.conf.setting(DRIVER_PYTHON_KEY).or(workers));
    Ok(())
}

/// `python` is an environment's own.
fn driver_here(rewrite: &mut Rewrite, packer: &Packer, code: &Code, python: &Path) -> Result<()> {
    let code = packer.copy(code)?.keep().join(code::FOLDER);
    set(rewrite, DRIVER_PYTHON_KEY, &python.to_string_lossy());
    for (name, path) in [
        (BASE_VARIABLE, &*packer.python.path),
        ("_FERRO_PYTHON_CODE", &code),
        // Spark 4 runs this one to look for data sources among the packages.
        ("PYSPARK_DRIVER_PYTHON", python),
    ] {
        rewrite.variables.push((name.into(), path.to_string_lossy().into()));
    }
    Ok(())
}

/// The Python that the workers would run without a project. The environment starts that one.
fn named_for_workers(Target { conf, site, master, deploy_mode, .. }: &Target) -> Option<Setting> {
    let is_in_container = *master == Master::Yarn && *deploy_mode == DeployMode::Cluster;
    let of_container =
        conf.setting("spark.yarn.appMasterEnv.PYSPARK_PYTHON").filter(|_| is_in_container);
    conf.setting(PYTHON_KEY).or(of_container).cloned().or_else(|| workers_python(conf, &site.env))
}

fn pass_on(rewrite: &mut Rewrite, target: &Target, prefix: &str, python: Option<&Setting>) {
    let key = format!("{prefix}.{BASE_VARIABLE}");
    if let Some(python) = python.filter(|_| target.conf.get(&key).is_none()) {
        set(rewrite, &key, python.value.trim());
    }
}

fn set(rewrite: &mut Rewrite, key: &str, value: &str) {
    rewrite.settings.push((key.into(), value.into(), ORIGIN));
}

fn shipped(Packed { entry, path }: Packed, link: &str) -> Resource {
    entry.keep();
    Resource { alias: Some(link.into()), ..Rewrite::resource(&path) }
}

fn script(project: &str, entry: &EntryPoint, cache: &Cache) -> Result<PathBuf> {
    // Python looks for modules in the script's folder first, and none can have this name.
    let name = normal_name(&project.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let (file, text) = (format!("run-{name:.60}.py"), entry.script());
    let write = |folder: &Path| std::fs::write(folder.join(&file), &text);
    let label = format!("the script that starts {project}");
    Ok(cache
        .get_or_build(SCRIPT_KIND, &Cache::name([&file, &text]), &label, write)?
        .keep()
        .join(&file))
}

fn no_python_for_driver(Packer { python, version: (version, origin), .. }: &Packer) -> Problem {
    Problem::new(format!("the driver needs Python {version}, like the workers, and none was found"))
        .evidence(format!("workers: {version} (from {origin})"))
        .evidence(format!("here:    {} ({})", python.version, python.path.display()))
        .hint("install it, name it in PYSPARK_DRIVER_PYTHON, or use --deploy-mode cluster")
}
