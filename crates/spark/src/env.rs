//! The environment as a value: what was inherited, and what ferro changes for its children.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{Origin, Setting};

#[derive(Clone, Debug, Default)]
pub struct Env {
    variables: BTreeMap<String, String>,
    changed: BTreeSet<String>,
    script: Option<(Arc<str>, BTreeSet<String>)>,
}

impl Env {
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { variables: variables.into_iter().collect(), ..Self::default() }
    }

    /// Records that `script` gave the variables in `names` their values.
    pub fn credit(&mut self, script: &str, names: BTreeSet<String>) {
        self.script = Some((script.into(), names));
    }

    /// An empty variable counts as unset, as it does in Spark's scripts.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variable as a value for the setting `key`.
    pub fn setting(&self, name: &str, key: &str) -> Option<Setting> {
        Some(Setting::new(key, self.get(name)?, self.origin(name)))
    }

    pub fn origin(&self, name: &str) -> Origin {
        let script = self.script.as_ref().filter(|(_, names)| names.contains(name));
        Origin::Variable { name: name.to_owned(), script: script.map(|(path, _)| path.clone()) }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        let value = value.into();
        if self.variables.get(name) != Some(&value) {
            self.changed.insert(name.to_owned());
            self.variables.insert(name.to_owned(), value);
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<String> {
        let value = self.variables.remove(name)?;
        self.changed.insert(name.to_owned());
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// What to set or remove for a child. The rest is inherited, so it need not be UTF-8.
    pub fn changes(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let value = |name| self.variables.get(name).map(String::as_str);
        self.changed.iter().map(move |name| (name.as_str(), value(name)))
    }
}
