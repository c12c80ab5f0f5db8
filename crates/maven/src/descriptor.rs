//! A module as Ivy sees it, whether it came from a POM, an `ivy.xml` or a jar alone.
//!
//! Ivy has no scopes. A module has named configurations, and each dependency says which of its
//! own configurations are wanted for which of its depender's.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::coordinate::{Coordinate, Exclusion, Module};

/// A configuration's name. In a request it may be `*`, or carry a fallback: `default(runtime)`.
pub(crate) type Conf = Cow<'static, str>;

#[derive(Debug, Default)]
pub(crate) struct Descriptor {
    pub configurations: Vec<Configuration>,
    pub artifacts: Vec<(Conf, Artifact)>,
    pub dependencies: Vec<Rc<Dependency>>,
    /// Versions imposed on everything below this module's own dependencies.
    pub managed: HashMap<Module, Arc<str>>,
}

#[derive(Debug)]
pub(crate) struct Configuration {
    pub name: Conf,
    pub extends: Vec<Conf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dependency {
    pub id: Coordinate,
    /// Whether this version wins every conflict below the module that declares it.
    pub forced: bool,
    pub transitive: bool,
    /// For a configuration of the depender, one of the dependency.
    pub mapping: Vec<(Conf, Conf)>,
    /// For a configuration of the depender, a file wanted in place of the module's own.
    pub artifacts: Vec<(Conf, Artifact)>,
    pub exclusions: Vec<Exclusion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Artifact {
    /// Ivy's type, which names a folder in Ivy's own layouts.
    pub kind: String,
    pub is_jar: bool,
    pub classifier: Option<String>,
    /// Whether the module is complete without it.
    pub optional: bool,
}

impl Artifact {
    pub fn jar(classifier: Option<String>) -> Self {
        Self { kind: "jar".into(), is_jar: true, classifier, optional: false }
    }
}

impl Configuration {
    pub fn new(name: &'static str, extends: &[&'static str]) -> Self {
        Self { name: name.into(), extends: extends.iter().map(|&name| name.into()).collect() }
    }
}

impl Dependency {
    pub fn new(id: Coordinate, forced: bool) -> Self {
        let (mapping, artifacts, exclusions) = Default::default();
        Self { id, forced, transitive: true, mapping, artifacts, exclusions }
    }
}

/// The values that `pairs` holds for one configuration.
pub(crate) fn for_conf<'a, T>(pairs: &'a [(Conf, T)], conf: &str) -> impl Iterator<Item = &'a T> {
    pairs.iter().filter(move |(name, _)| name == conf).map(|(_, value)| value)
}

impl Descriptor {
    /// A module with no descriptor of its own.
    pub fn bare() -> Self {
        Self {
            configurations: vec![Configuration::new("default", &[])],
            artifacts: vec![("default".into(), Artifact::jar(None))],
            ..Self::default()
        }
    }

    pub fn configuration(&self, name: &str) -> Option<&Configuration> {
        self.configurations.iter().find(|configuration| configuration.name == name)
    }

    /// The configurations that answer a request, or `None` if it names none that exists.
    pub fn select(&self, request: &str) -> Option<Vec<&Configuration>> {
        let (name, fallback) = request.split_once('(').unwrap_or((request, request));
        match (self.configuration(name), fallback.trim_end_matches(')')) {
            (Some(configuration), _) => Some(vec![configuration]),
            (None, "*") => Some(self.configurations.iter().collect()),
            (None, "") => Some(Vec::new()),
            (None, names) => names.split(',').map(|name| self.configuration(name.trim())).collect(),
        }
    }
}
