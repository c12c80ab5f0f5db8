//! What a project changes in a command line.

use std::path::Path;

use spark::args::{Arguments, Flag};
use spark::{Conf, Env, Resource};

/// Each origin completes "from …", as in "the project's dependencies".
pub struct Rewrite {
    pub application: Resource,
    /// Gives way to `--class`.
    pub class: Option<String>,
    /// Entries for `--jars`, `--py-files`, `--files` or `--archives`. They follow the user's own.
    pub files: Vec<(Flag, Vec<Resource>, &'static str)>,
    /// Key, value and origin. Each replaces the user's value, so look at `Target::conf` first.
    pub settings: Vec<(String, String, &'static str)>,
    /// For a driver on this machine, and for stock.
    pub variables: Vec<(String, String)>,
}

impl Rewrite {
    /// `application` is an absolute path.
    pub fn new(application: &Path) -> Self {
        Self {
            application: Self::resource(application),
            class: None,
            files: Vec::new(),
            settings: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// An absolute path, spelled so that it can stand in ferro's lists. Spark still splits it at
    /// a comma, so take files from `cache::for_jobs`.
    pub fn resource(path: &Path) -> Resource {
        let Resource { uri, alias } = Resource::from_path(&path.to_string_lossy());
        Resource { uri: uri.replace(',', "%2C"), alias }
    }

    pub(super) fn apply(self, arguments: &mut Arguments, conf: &Conf, env: &mut Env) {
        arguments.resource = Some(self.application.to_string());
        if let Some(class) = self.class.filter(|_| !arguments.has(Flag::Class)) {
            arguments.set(Flag::Class, class);
        }
        for (flag, added, origin) in self.files.into_iter().filter(|at| !at.1.is_empty()) {
            // The flag hides its setting, so it must repeat what that held.
            let own = arguments.get(flag).or(conf.get(flag.key())).unwrap_or_default();
            let all = format!("{own},{}", Resource::join(&added));
            arguments.derive(flag, all.trim_start_matches(','), origin);
        }
        for (key, value, origin) in self.settings {
            arguments.derive(Flag::Conf, &format!("{key}={value}"), origin);
        }
        self.variables.into_iter().for_each(|(name, value)| env.set(&name, value));
    }
}
