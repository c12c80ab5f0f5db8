//! A project folder in the place of the application.
//!
//! A project is opened before Spark is found, since it may choose the release. It then rewrites the
//! command line into that of a plain submit, so nothing later knows of projects, stock included.

mod ignored;
pub mod inputs;
mod jvm;
mod kind;
pub mod python;
mod rewrite;
pub mod template;

use std::path::{Path, PathBuf};

use anyhow::Result;
use spark::args::Arguments;
use spark::{Conf, DeployMode, Env, Job, Master};

pub use kind::Kind;
pub use rewrite::Rewrite;

use crate::site::{self, Site, files};
use crate::toolchain::Wanted;

/// What a kind of project gives to a submit.
pub trait Project {
    /// The Spark that it was written for. That counts only if the user names none.
    fn spark(&self) -> Option<Wanted>;

    fn rewrite(&self, target: &Target) -> Result<Rewrite>;
}

/// Where the project is to run.
pub struct Target<'a> {
    pub site: &'a Site,
    /// As typed.
    pub arguments: &'a Arguments,
    /// The files' settings and `--conf`. Other flags are not folded in.
    pub conf: &'a Conf,
    pub master: Master,
    pub deploy_mode: DeployMode,
}

/// A submit's Spark and its arguments, with a project replaced by what it builds.
pub struct Loaded {
    pub site: Site,
    pub arguments: Arguments,
    /// The folder, if the application was a project.
    pub folder: Option<PathBuf>,
}

/// As `Site::load`. With a `spark-env.sh` the process starts over, and opens the project again.
pub fn load(mut arguments: Arguments) -> Result<Loaded> {
    let Some(folder) = kind::folder(&arguments) else {
        return Ok(Loaded { site: Site::load(&arguments)?, arguments, folder: None });
    };
    let env = site::environment();
    let conf = files::before_spark(&arguments, &env)?;
    let Some(kind) = Kind::of(&folder, &arguments, &conf)? else {
        return Ok(Loaded { site: Site::load(&arguments)?, arguments, folder: None });
    };
    let project = open(kind, &folder, &arguments, &conf, &env)?;
    let mut site = Site::load_for(&arguments, project.spark().as_ref())?;
    let conf = files::sources(&arguments, Some(&site.conf_dir()))?.layer(&arguments);
    let rewrite = project.rewrite(&Target {
        master: Job::master(&arguments, &conf, &site.env, site.spark.release)?,
        deploy_mode: Job::deploy_mode(&arguments, &conf, &site.env)?,
        site: &site,
        arguments: &arguments,
        conf: &conf,
    })?;
    rewrite.apply(&mut arguments, &conf, &mut site.env);
    Ok(Loaded { site, arguments, folder: Some(folder) })
}

fn open(
    kind: Kind,
    folder: &Path,
    arguments: &Arguments,
    conf: &Conf,
    env: &Env,
) -> Result<Box<dyn Project>> {
    match kind {
        Kind::Sbt | Kind::Maven | Kind::Gradle => {
            Ok(Box::new(jvm::open(kind, folder, arguments, conf, env)?))
        }
        Kind::Python => Ok(Box::new(python::Project::read(folder)?)),
    }
}

/// A name that a note may show. Airflow takes the first "driver-1" for a standalone driver's id.
fn harmless(name: &str) -> &str {
    if name.contains("driver-") { "a file" } else { name }
}
