//! sbt, Maven and Gradle projects: built by their own tool, unless nothing has changed.

mod choice;
mod gradle;
mod layout;
mod libraries;
mod maven;
mod module;
mod record;
mod sbt;
mod tool;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fetch::cache::Cache;
use spark::args::{Arguments, Flag};
use spark::{Conf, DeployMode, Env, Master};

use super::{Kind, Project, Rewrite, Target};
use crate::toolchain::Wanted;
use crate::{cache, output, site, standalone};
use layout::Layout;
use libraries::Shipper;
use module::Module;
use record::{Reason, Record};

const BUILD_KEY: &str = "spark.ferro.project.build";

/// One run of a build tool.
struct Build<'a> {
    kind: Kind,
    /// What the user named: the build, or one of its modules.
    folder: &'a Path,
    /// The top of the build.
    root: PathBuf,
    env: &'a Env,
    is_verbose: bool,
}

/// The module that is to run.
pub struct Built {
    module: Module,
    class: String,
    /// All of its build.
    modules: Vec<Module>,
}

pub fn open(
    kind: Kind,
    folder: &Path,
    arguments: &Arguments,
    conf: &Conf,
    env: &Env,
) -> Result<Built> {
    let always = match conf.setting(BUILD_KEY).map(|at| (at.value.trim().to_lowercase(), at)) {
        Some((value, setting)) if value != "auto" && value != "always" => {
            return Err(setting.must_be("auto or always").into());
        }
        wish => wish.is_some_and(|(value, _)| value == "always"),
    };
    let root = match kind {
        Kind::Sbt => sbt::root(folder),
        Kind::Maven => maven::root(folder),
        _ => gradle::root(folder),
    };
    let build = Build { kind, folder, root, env, is_verbose: arguments.has(Flag::Verbose) };
    let modules = build.modules(always)?;
    let (module, class) = choice::choose(&modules, folder, arguments.get(Flag::Class))?;
    Ok(Built { module: module.clone(), class, modules })
}

fn writable_cache(env: &Env) -> Cache {
    cache::for_jobs(&cache::open(env))
}

impl Build<'_> {
    fn modules(&self, always: bool) -> Result<Vec<Module>> {
        let _lock = self.lock();
        let cache = writable_cache(self.env);
        let old = Record::load(&cache, self);
        let layout = old.as_ref().map_or_else(|| Layout::new(self, &[]), |old| old.layout.clone());
        let inputs = layout.fingerprint();
        // The process that started over inside `spark-env.sh` has seen to the rest.
        let is_second = site::has_started_over(self.env);
        let reason = match &old {
            None => Reason::First,
            Some(old) => match old.staleness(&inputs, Some(self.env).filter(|_| !is_second)) {
                Some(reason) => reason,
                None if is_second => return Ok(old.modules.clone()),
                None if always => Reason::Asked,
                None => match old.moving(self) {
                    Some(reason) => reason,
                    None => return Ok(old.modules.clone()),
                },
            },
        };
        output::note(format_args!("building with {}{}", self.kind.name(), reason.words(self)));
        Record::replace(&cache, self, &inputs, |scratch| match self.kind {
            Kind::Sbt => sbt::build(self, scratch),
            Kind::Maven => maven::build(self, scratch, reason.is_plain_edit(), |modules| {
                old.is_none_or(|old| old.has_jars_of(modules))
            }),
            _ => gradle::build(self, scratch),
        })
    }

    /// Two builds in one folder would spoil each other's files. Some file systems have no locks.
    fn lock(&self) -> Option<File> {
        let folder = File::open(&self.root).ok()?;
        if let Err(std::fs::TryLockError::WouldBlock) = folder.try_lock() {
            // An unchanged project is held for a moment only, which is not worth a word.
            std::thread::sleep(std::time::Duration::from_millis(50));
            if folder.try_lock().is_err() {
                output::note("waiting for another submit of this project");
                folder.lock().ok()?;
            }
        }
        Some(folder)
    }
}

impl Project for Built {
    fn spark(&self) -> Option<Wanted> {
        let mut jars =
            self.module.consulted.iter().filter(|jar| !module::is_own(jar, &self.modules));
        jars.find_map(|jar| libraries::spark_of(jar))
    }

    fn rewrite(&self, target: &Target) -> Result<Rewrite> {
        let Self { module, class, modules } = self;
        // Standalone workers open each path themselves, and at most the project is shared.
        let gathers = target.deploy_mode == DeployMode::Cluster
            && matches!(target.master, Master::Standalone(_) | Master::Mesos(_))
            && target.conf.get(standalone::upload::PATH_KEY).is_none();
        let shipper = Shipper { module, cache: writable_cache(&target.site.env), gathers };
        let mut rewrite = Rewrite::new(&shipper.application()?);
        rewrite.class = Some(class.clone());
        if module.assembly.is_none() {
            let jars = shipper.libraries(modules, &target.site.spark)?;
            let jars = jars.iter().map(|jar| Rewrite::resource(jar)).collect();
            rewrite.files.push((Flag::Jars, jars, "the project's dependencies"));
        }
        Ok(rewrite)
    }
}
