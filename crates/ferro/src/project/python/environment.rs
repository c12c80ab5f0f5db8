//! A project's dependencies as a folder that works wherever it is put, and as an archive of that.
//!
//! ```text
//! bin/python   a script that starts the machine's Python with `start` on its path
//! start/       a sitecustomize that adds `code` and `packages`
//! packages/    the dependencies
//! target       the format's version, the Python version, and what must match
//! code/        the project's own code, from `ferro pack`
//! python/      an interpreter, if one is bundled
//! ```

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fetch::cache::{Cache, Entry};
use fs_err as fs;
use spark::{Conf, Env, Origin, Problem, Setting};

use super::archive::Archive;
use super::code::{self, Code};
use super::installer::Installer;
use super::interpreter::{Interpreter, Search};
use super::manifest::Project;
use super::packages::{self, Needs, children};
use super::requirements::read_text;
use super::specifier::allows_line;
use super::target::{Minor, Platform, Target};
use super::{BUNDLE_KEY, INSTALLER_KEY, PLATFORM_KEY, VERSION_KEY, gzip, provided};
use crate::project::inputs::Fingerprint;
use crate::{cache, output};

const KIND: &str = "python-env-v1";
const ARCHIVE_KIND: &str = "python-archive-v1";
const LAUNCHER: &str = include_str!("start/python");
const HOOK: &str = include_str!("start/sitecustomize.py");
const FOLDER: &str = "env";
/// Folders of a bundled interpreter that hold thousands of files, and change only with the rest.
const UNWATCHED: [&str; 5] = ["__pycache__", "include", "share", "terminfo", "test"];
/// Differs for each install, since the same inputs may resolve to newer packages another day.
const INSTALL_ID: &str = "install";

pub const PYTHON_KEY: &str = "spark.pyspark.python";
pub const DRIVER_PYTHON_KEY: &str = "spark.pyspark.driver.python";

pub struct Packer<'a> {
    pub project: &'a Project,
    pub conf: &'a Conf,
    env: &'a Env,
    cache: &'a Cache,
    /// Of the version wanted, if this machine has that.
    pub python: Interpreter,
    /// The version that the job runs on, and who says so.
    pub version: (Minor, Origin),
    bundle: Option<PathBuf>,
}

pub struct Environment {
    entry: Entry,
    name: String,
}

/// An archive in the cache.
pub struct Packed {
    pub entry: Entry,
    pub path: PathBuf,
}

/// The workers' Python, as the user names it.
pub fn workers_python(conf: &Conf, env: &Env) -> Option<Setting> {
    conf.setting(PYTHON_KEY).cloned().or_else(|| env.setting("PYSPARK_PYTHON", "PYSPARK_PYTHON"))
}

impl<'a> Packer<'a> {
    pub fn new(
        project: &'a Project,
        conf: &'a Conf,
        env: &'a Env,
        cache: &'a Cache,
        workers: Option<&Setting>,
    ) -> Result<Self> {
        let bundle = conf.setting(BUNDLE_KEY).map(bundle).transpose()?;
        let set = conf.setting(VERSION_KEY).map(|setting| match Minor::parse(&setting.value) {
            Some(version) => Ok((version, setting.origin.clone())),
            None => Err(setting.must_be("a version of Python 3").hint("try 3.12")),
        });
        let in_name = workers.and_then(|setting| {
            Some((Minor::parse(setting.value.rsplit('/').next()?)?, setting.origin.clone()))
        });
        let named = [
            conf.get(DRIVER_PYTHON_KEY),
            conf.get(PYTHON_KEY),
            env.get("PYSPARK_DRIVER_PYTHON"),
            env.get("PYSPARK_PYTHON"),
        ];
        let named: Vec<_> = named.into_iter().flatten().map(str::trim).collect();
        let in_file = || {
            let text = read_text(&project.folder.join(".python-version")).ok()?;
            Some((text.lines().find_map(Minor::parse)?, Origin::Derived(".python-version")))
        };
        let bundled = bundle.as_ref().map(|(_, version)| (*version, Origin::Derived(BUNDLE_KEY)));
        let wanted = bundled.or(set.transpose()?).or(in_name).or_else(in_file);
        let bundle = bundle.map(|(folder, _)| folder);
        let own = bundle.as_ref().map(|it| it.join("bin/python3").display().to_string());
        let named = named.into_iter().chain(own.as_deref()).collect();
        let search = Search { project, env, cache, named, wanted: wanted.as_ref().map(|it| it.0) };
        let python = search.run()?;
        let version = wanted.unwrap_or((python.version, Origin::Derived("this machine's Python")));
        Ok(Self { project, conf, env, cache, python, version, bundle })
    }

    pub fn for_cluster(&self) -> Result<Target> {
        let platform = Platform::of(self.conf.setting(PLATFORM_KEY))?;
        self.check_version(self.version.0, &self.version.1)?;
        Ok(Target { python: self.version.0, platform: Some(platform) })
    }

    pub fn for_this_machine(&self) -> Result<Target> {
        self.check_version(self.python.version, &self.python.path.display())?;
        Ok(Target { python: self.python.version, platform: None })
    }

    fn check_version(&self, version: Minor, origin: &dyn Display) -> Result<()> {
        let required = self.project.requires_python();
        if !allows_line(required, 3, version.0) {
            bail!(
                Problem::new(format!("{} requires Python {required}", self.project.name()))
                    .evidence(format!("the job would run on {version} (from {origin})"))
                    .hint(format!("install such a Python, or name the cluster's in {VERSION_KEY}"))
            );
        }
        Ok(())
    }

    /// With `refresh`, the installer is asked again though nothing has changed.
    pub fn install(&self, target: Target, refresh: bool) -> Result<Environment> {
        let Self { project, conf, env, cache, python, .. } = self;
        let installer = Installer::choose(conf.setting(INSTALLER_KEY), project, env, python)?;
        let mut inputs = installer.inputs();
        let mut files = Fingerprint::default();
        code::watch_dependencies(project, &mut files);
        if target.platform.is_none() {
            // A cache may be shared by machines of several kinds.
            files.add(&python.path, |_| true);
        }
        inputs.extend([files.digest(), target.to_string(), LAUNCHER.into(), HOOK.into()]);
        let name = Cache::name(inputs);
        if refresh && !cache.remove(KIND, &name)? {
            bail!(Problem::new("a running job uses the environment").hint("refresh it after that"));
        }
        let label = format!("the dependencies of {} for {target}", project.name());
        let mut is_new = false;
        let entry = cache.get_or_build(KIND, &name, &label, |entry| {
            is_new = true;
            fs::write(entry.join(INSTALL_ID), fastrand::u128(..).to_string())?;
            self.fill(&entry.join(FOLDER), &installer, target)
        })?;
        if is_new {
            cache::prune_or_warn(self.cache, self.conf);
        }
        Ok(Environment { entry, name })
    }

    fn fill(&self, root: &Path, installer: &Installer, target: Target) -> Result<()> {
        let project = self.project;
        let (bin, start, installed) = (root.join("bin"), root.join("start"), root.join("packages"));
        [&bin, &start, &installed].into_iter().try_for_each(fs::create_dir_all)?;
        for name in ["python", "python3"] {
            packages::write_program(&bin.join(name), LAUNCHER)?;
        }
        fs::write(start.join("sitecustomize.py"), HOOK)?;
        let is_needed = |line: &String| {
            let is_option = line.starts_with('-')
                && !line.starts_with("-r")
                && !line.starts_with("--requirement");
            !is_option && (!provided::is_named_in(line) || provided::has_extras(line))
        };
        let mut needs = Needs::default();
        if project.is_opaque || project.requirements.lines.iter().any(is_needed) {
            let (name, tool) = (project.name(), installer.tool.name());
            output::note(format_args!(
                "installing the dependencies of {name} with {tool}, for {target}"
            ));
            installer.install(target, &installed)?;
            needs =
                packages::tidy(&installed, target, project.is_opaque.then_some(&project.folder))?;
            packages::move_programs(&installed, &bin)?;
        }
        let fit = if needs.python { "exact" } else { "any" };
        let machine = target.platform.filter(|_| needs.machine).map_or("any", |it| it.machine);
        Ok(fs::write(root.join("target"), format!("1 {} {fit} {machine}\n", target.python))?)
    }

    pub fn pack(&self, environment: &Environment, code: Option<&Code>) -> Result<Packed> {
        let install = fs::read_to_string(environment.entry.path().join(INSTALL_ID))?;
        let mut bundled = Fingerprint::default();
        if let Some(folder) = &self.bundle {
            // Deep enough for the standard library and each package's record.
            bundled.add(folder, |it| {
                it.depth() > 5 || UNWATCHED.iter().any(|name| it.file_name() == *name)
            });
        }
        let inputs = [environment.name.clone(), install, bundled.digest()].into_iter();
        let name = Cache::name(inputs.chain(code.map(|code| code.name.clone())));
        let label = format!("the environment of {}", self.project.name());
        self.archive(&name, "ferro_env.tar.gz", &label, |archive| {
            archive.add(&environment.folder(), "")?;
            if let Some(code) = code {
                archive.add(&self.copy(code)?.path().join(code::FOLDER), code::FOLDER)?;
            }
            self.bundle.iter().try_for_each(|folder| archive.add_interpreter(folder, "python"))
        })
    }

    pub fn pack_code(&self, code: &Code) -> Result<Packed> {
        let label = format!("the code of {}", self.project.name());
        self.archive(&code.name, "ferro_code.tar.gz", &label, |archive| {
            archive.add(&self.copy(code)?.path().join(code::FOLDER), "")
        })
    }

    pub fn copy(&self, code: &Code) -> Result<Entry> {
        let mut bytes = 0;
        let entry = code.copy(self.cache, &mut bytes)?;
        self.prune_after(bytes);
        Ok(entry)
    }

    fn archive(
        &self,
        name: &str,
        file: &str,
        label: &str,
        fill: impl Fn(&mut Archive) -> Result<()>,
    ) -> Result<Packed> {
        let is_damaged = |entry: Entry| gzip::digest(&entry.path().join(file)).is_none();
        if self.cache.get(ARCHIVE_KIND, name).is_some_and(is_damaged) {
            self.cache.remove(ARCHIVE_KIND, name)?;
        }
        let mut is_new = false;
        let entry = self.cache.get_or_build(ARCHIVE_KIND, name, label, |entry| {
            is_new = true;
            let mut archive = Archive::create(&entry.join(file))?;
            fill(&mut archive)?;
            archive.finish()
        })?;
        let path = entry.path().join(file);
        if is_new {
            self.prune_after(path.metadata()?.len());
        }
        Ok(Packed { entry, path })
    }

    /// Pruning measures the whole cache, which is not worth it for most edits to the code.
    fn prune_after(&self, added_bytes: u64) {
        if added_bytes > 16 << 20 {
            cache::prune_or_warn(self.cache, self.conf);
        }
    }
}

impl Environment {
    fn folder(&self) -> PathBuf {
        self.entry.path().join(FOLDER)
    }

    /// Its `bin/python`, held for the life of this process and of the driver that it becomes.
    pub fn keep(self) -> PathBuf {
        self.entry.keep().join(FOLDER).join("bin/python")
    }
}

/// The folder of an interpreter to bundle, and its version.
fn bundle(setting: &Setting) -> Result<(PathBuf, Minor)> {
    let folder = Path::new(setting.value.trim()).canonicalize().unwrap_or_default();
    let libraries =
        children(&folder.join("lib")).filter(|it| !it.is_symlink() && it.join("os.py").is_file());
    let version = libraries.flat_map(|it| Minor::parse(it.file_name()?.to_str()?)).next();
    match version.filter(|_| folder.join("bin/python3").is_file() && folder != Path::new("/usr")) {
        Some(version) => Ok((folder, version)),
        None => bail!(
            setting
                .must_be("the folder of a Python that can be moved, with its own bin and lib")
                .hint("`uv python install` and conda make such; a virtual environment is not one")
        ),
    }
}
