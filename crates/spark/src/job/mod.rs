//! A submit, understood: typed where ferro needs it, with every other setting passed through.
//!
//! This mirrors `SparkSubmitArguments` and the part of `SparkSubmit` that only decides.

mod application;
mod files;
mod options;
mod refusals;
#[cfg(test)]
pub(crate) mod tests;

pub use application::{Application, Language, Primary};

use crate::args::{Arguments, Flag};
use crate::{
    Conf, Disk, Env, Master, Origin, Problem, Release, Resource, Result, Setting, option_string,
};
use options::Given;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeployMode {
    Client,
    Cluster,
}

impl DeployMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Cluster => "cluster",
        }
    }
}

/// `--packages` and its companions, from a flag or from the setting behind it.
#[derive(Clone, Debug, Default)]
pub struct Packages {
    pub coordinates: Option<Setting>,
    pub exclusions: Option<Setting>,
    pub repositories: Option<Setting>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub release: &'static Release,
    pub master: Master,
    pub deploy_mode: DeployMode,
    pub application: Application,
    pub jars: Vec<Resource>,
    pub files: Vec<Resource>,
    pub archives: Vec<Resource>,
    pub py_files: Vec<Resource>,
    pub packages: Packages,
    pub proxy_user: Option<String>,
    /// The `spark.*` settings, with the flags and variables that apply to this master folded in.
    /// The four lists above may still change; `driver_conf` folds those in too.
    pub conf: Conf,
    /// Flags that were given, but mean nothing on this master.
    pub ignored: Vec<Setting>,
}

impl Job {
    /// `layered` is what `Sources::layer` gives.
    pub fn new(
        arguments: &Arguments,
        layered: &Conf,
        env: &Env,
        release: &'static Release,
        disk: &dyn Disk,
    ) -> Result<Self> {
        let given = Given { arguments, conf: layered, env };
        let application = Application::new(arguments, disk)?;
        let (master, deploy_mode) = (given.master(release)?, given.deploy_mode()?);
        refusals::check(&given, &application, &master, deploy_mode)?;
        let (mut conf, ignored) = given.fold(&master, deploy_mode);
        name(&mut conf, &master, &application, env);
        let list = |flag| -> Vec<_> {
            let setting = given.get(flag);
            setting
                .iter()
                .flat_map(Setting::list)
                .map(|text| Resource::resolve(text, disk))
                .collect()
        };
        let job = Self {
            release,
            master,
            deploy_mode,
            application,
            jars: list(Flag::Jars),
            files: list(Flag::Files),
            archives: list(Flag::Archives),
            py_files: list(Flag::PyFiles),
            packages: Packages {
                coordinates: given.get(Flag::Packages),
                exclusions: given.get(Flag::ExcludePackages),
                repositories: given.get(Flag::Repositories),
            },
            proxy_user: arguments.get(Flag::ProxyUser).map(String::from),
            conf,
            ignored,
        };
        // Stock's launcher refuses a heap among them, whatever the master and the deploy mode.
        job.driver_java_options()?;
        Ok(job)
    }

    /// Adds the `spark.*` system properties of the JVM that stock would submit from. `SparkConf`
    /// starts with these, so every other source beats them.
    pub fn inherit(&mut self, properties: Vec<Setting>, disk: &dyn Disk) {
        for setting in properties.into_iter().rev().filter(|at| at.key.starts_with("spark.")) {
            if self.conf.get(&setting.key).is_some() || setting.key == "spark.driver.host" {
                continue;
            }
            let lists = [
                (Flag::Jars, &mut self.jars),
                (Flag::Files, &mut self.files),
                (Flag::Archives, &mut self.archives),
                (Flag::PyFiles, &mut self.py_files),
            ];
            let named = lists.into_iter().find(|(flag, _)| flag.key() == setting.key);
            if let Some((_, list)) = named.filter(|_| self.master != Master::Yarn) {
                list.extend(setting.list().map(|text| Resource::resolve(text, disk)));
            }
            self.conf.insert(setting);
        }
        self.conf.mark_hidden();
    }

    /// The master alone, for commands that manage a job rather than submit one.
    pub fn master(
        arguments: &Arguments,
        conf: &Conf,
        env: &Env,
        release: &Release,
    ) -> Result<Master> {
        Given { arguments, conf, env }.master(release)
    }

    pub fn deploy_mode(arguments: &Arguments, conf: &Conf, env: &Env) -> Result<DeployMode> {
        Given { arguments, conf, env }.deploy_mode()
    }

    pub fn name(&self) -> &str {
        self.conf.get(Flag::Name.key()).unwrap_or_default()
    }

    /// The user's JVM options for the driver: the site's defaults, then the job's own.
    pub fn driver_java_options(&self) -> Result<Vec<String>> {
        let mut options = Vec::new();
        let keys = ["spark.driver.defaultJavaOptions", Flag::DriverJavaOptions.key()];
        for setting in keys.into_iter().flat_map(|key| self.conf.setting(key)) {
            let words = option_string::split(setting)?;
            let anywhere = self.release.refuses_xmx_anywhere && setting.value.contains("Xmx");
            if anywhere || words.iter().any(|word| word.starts_with("-Xmx")) {
                return Err(Problem::new("Spark does not allow Xmx in the driver's Java options")
                    .evidence(setting)
                    .hint("set the heap with --driver-memory or spark.driver.memory"));
            }
            options.extend(words);
        }
        Ok(options)
    }

    /// Each list of files, with the flag that names it.
    pub fn lists(&self) -> [(Flag, &[Resource]); 4] {
        [
            (Flag::Jars, &self.jars),
            (Flag::Files, &self.files),
            (Flag::Archives, &self.archives),
            (Flag::PyFiles, &self.py_files),
        ]
    }

    /// In the order of `lists`.
    pub fn lists_mut(&mut self) -> [&mut Vec<Resource>; 4] {
        [&mut self.jars, &mut self.files, &mut self.archives, &mut self.py_files]
    }

    /// The application's file, and then those of each list.
    pub fn all_files(&self) -> impl Iterator<Item = &Resource> {
        let listed = self.lists().into_iter().flat_map(|(_, list)| list);
        self.application.file().into_iter().chain(listed)
    }
}

fn name(conf: &mut Conf, master: &Master, application: &Application, env: &Env) {
    let key = Flag::Name.key();
    let variable = env.setting("SPARK_YARN_APP_NAME", key).filter(|_| *master == Master::Yarn);
    let (value, origin) = match (variable, &application.main_class) {
        (Some(variable), _) => (variable.value, variable.origin),
        (None, Some(class)) => (class.clone(), Origin::Derived("the main class")),
        (None, None) => {
            // The name comes from the URI, so a space in it stays encoded.
            let spelled = application.primary.to_string();
            let name = spelled.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            (name.to_owned(), Origin::Derived("the file's name"))
        }
    };
    conf.set_if_missing(key, value, origin);
}
