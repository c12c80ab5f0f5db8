//! Folds the job's lists of files into its settings, as the end of `SparkSubmit` does.

use crate::args::Flag;
use crate::{Conf, DeployMode, Disk, Job, Language, Master, Origin, Resource, Setting};

impl Job {
    /// Whether a `#alias` in `--files` or `--py-files` reaches `SparkContext.addFile`, which has no
    /// use for one. YARN and a driver's pod put the files under their aliases before that.
    pub fn ignores_aliases(&self) -> bool {
        self.deploy_mode == DeployMode::Client
            && self.master != Master::Yarn
            && !crate::kubernetes::is_driver_pod(&self.conf)
    }

    /// The settings that the driver starts with. Call it once the lists are final: with packages
    /// resolved and globs expanded. The caller adds `spark.app.submitTime`.
    pub fn driver_conf(&self, disk: &dyn Disk) -> Conf {
        let mut lists = Lists { conf: self.conf.clone(), disk };
        let (yarn, client) = (self.master == Master::Yarn, self.deploy_mode == DeployMode::Client);
        let mut files = self.files.clone();
        if client && !yarn {
            files.extend(self.py_files.iter().cloned());
        }
        if self.application.language == Language::R && (client || yarn) {
            files.extend(self.application.file().cloned());
        }
        lists.replace(Flag::PyFiles.key(), &self.py_files);
        lists.conf.set_if_missing(Flag::PyFiles.key(), "", Origin::Default);
        if yarn {
            lists.append("spark.yarn.dist.jars", &self.jars, Flag::Jars.name());
            lists.append("spark.yarn.dist.files", &files, Flag::Files.name());
            lists.append("spark.yarn.dist.archives", &self.archives, Flag::Archives.name());
            lists.append("spark.yarn.dist.pyFiles", &self.py_files, Flag::PyFiles.name());
            for flag in [Flag::Jars, Flag::Files, Flag::Archives] {
                lists.append(flag.key(), &[], flag.name());
            }
            if self.application.language == Language::Python {
                lists.conf.set("spark.yarn.isPython", "true", Origin::Derived("the file's name"));
            }
        } else {
            lists.replace(Flag::Jars.key(), &self.jars);
            lists.replace(Flag::Files.key(), &files);
            lists.replace(Flag::Archives.key(), &self.archives);
        }
        if self.application.language == Language::Jvm && (client || !yarn) {
            let jar = Vec::from_iter(self.application.jar().cloned());
            lists.append(Flag::Jars.key(), &jar, "the job's jar");
            lists.conf.set_if_missing(Flag::Jars.key(), "", Origin::Default);
        }
        lists.conf
    }
}

struct Lists<'a> {
    conf: Conf,
    disk: &'a dyn Disk,
}

impl Lists<'_> {
    /// Respells a setting. That overrides nothing, so its origin and its history stay.
    fn put(&mut self, key: &str, resources: &[Resource], origin: &'static str) {
        let value = Resource::join(resources);
        match self.conf.remove(key) {
            Some(old) => self.conf.insert(Setting { value, ..old }),
            None if resources.is_empty() => {}
            None => self.conf.set(key, value, Origin::Derived(origin)),
        }
    }

    fn replace(&mut self, key: &str, resources: &[Resource]) {
        self.put(key, resources, "the job's files");
    }

    fn append(&mut self, key: &str, resources: &[Resource], origin: &'static str) {
        let old = self.conf.list(key).map(|text| Resource::resolve(text, self.disk));
        let all: Vec<_> = old.chain(resources.iter().cloned()).collect();
        self.put(key, &all, origin);
    }
}
