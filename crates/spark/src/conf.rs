//! Settings that remember where they came from and what they overrode.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::ops::Bound;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::units::{self, Unit};
use crate::{Problem, REDACTED, Redactor, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Flag(&'static str),
    File {
        path: Arc<str>,
        line: usize,
    },
    /// `script` is the `spark-env.sh` that set it, if one did.
    Variable {
        name: String,
        script: Option<Arc<str>>,
    },
    Default,
    /// Worked out from something else. The text completes "from …".
    Derived(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(text) | Self::Derived(text) => f.write_str(text),
            Self::File { path, line } => write!(f, "{path}:{line}"),
            Self::Variable { name, script: None } => write!(f, "${name}"),
            Self::Variable { name, script: Some(script) } => write!(f, "${name} in {script}"),
            Self::Default => f.write_str("the default"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: String,
    pub value: String,
    pub origin: Origin,
    /// The values that lost to this one, the weakest first.
    pub overrode: Vec<(String, Origin)>,
    /// The user's `spark.redaction.regex` matches it, so no message may quote its value.
    pub is_hidden: bool,
}

impl Setting {
    pub fn new(key: impl Into<String>, value: impl Into<String>, origin: Origin) -> Self {
        let (key, value) = (key.into(), value.into());
        Self { key, value, origin, overrode: Vec::new(), is_hidden: false }
    }

    /// An error about this value. `expected` completes "KEY must be …".
    pub fn must_be(&self, expected: &str) -> Problem {
        Problem::new(format!("{} must be {expected}", self.key)).evidence(self)
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.trim().to_lowercase().parse().map_err(|_| self.must_be("true or false"))
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        self.value.trim().parse().map_err(|_| self.must_be("a number in range"))
    }

    /// A size in bytes. A bare number counts in `unit`.
    pub fn bytes(&self, unit: Unit) -> Result<u64> {
        units::bytes(&self.value, unit).ok_or_else(|| {
            let example = units::nearest_size(&self.value).unwrap_or_else(|| "2g".to_owned());
            self.must_be("a whole number with a unit: k, m, g or t").hint(format!("try {example}"))
        })
    }

    /// A size in MiB, as Spark reads memory settings.
    pub fn mib(&self) -> Result<u64> {
        Ok(self.bytes(Unit::MIB)? >> 20)
    }

    /// A bare number counts in `unit`.
    pub fn duration(&self, unit: Duration) -> Result<Duration> {
        units::duration(&self.value, unit)
            .ok_or_else(|| self.must_be("a whole number with a unit: ms, s, m, h or d"))
    }

    /// The entries of a comma-separated value, trimmed, without the empty ones.
    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').map(str::trim).filter(|entry| !entry.is_empty())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = Redactor::default().value(&self.key, &self.value);
        let value = if self.is_hidden { REDACTED } else { &value };
        write!(f, "{} = {value}  (from {})", Redactor::default().key(&self.key), self.origin)
    }
}

/// Each step of a submit works on a copy, so copies share their settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conf(BTreeMap<Arc<str>, Arc<Setting>>);

impl Conf {
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>, origin: Origin) {
        self.insert(Setting::new(key, value, origin));
    }

    /// Puts `setting` on top of what its key held.
    pub fn insert(&mut self, mut setting: Setting) {
        match self.0.entry(setting.key.as_str().into()) {
            Entry::Vacant(place) => _ = place.insert(setting.into()),
            Entry::Occupied(place) => {
                let held = Arc::make_mut(place.into_mut());
                setting.overrode = std::mem::take(&mut held.overrode);
                let old = std::mem::replace(held, setting);
                if (&old.value, &old.origin) != (&held.value, &held.origin) {
                    held.overrode.push((old.value, old.origin));
                }
            }
        }
    }

    pub fn set_if_missing(&mut self, key: &str, value: impl Into<String>, origin: Origin) {
        if !self.0.contains_key(key) {
            self.set(key, value, origin);
        }
    }

    /// Marks the settings that the user's own pattern hides.
    pub fn mark_hidden(&mut self) {
        let redactor = Redactor::new(self);
        for (key, setting) in &mut self.0 {
            let is_hidden =
                redactor.is_users_secret(key) || redactor.is_users_secret(&setting.value);
            if setting.is_hidden != is_hidden {
                Arc::make_mut(setting).is_hidden = is_hidden;
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Setting> {
        self.0.remove(key).map(Arc::unwrap_or_clone)
    }

    pub fn retain(&mut self, keeps: impl Fn(&Setting) -> bool) {
        self.0.retain(|_, setting| keeps(setting));
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        self.0.get(key).map(Arc::as_ref)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| setting.value.as_str())
    }

    /// An error about the value of `key`, for a reason that `must_be` cannot word.
    pub fn invalid(&self, key: &str, why: &str) -> Problem {
        Problem::new(format!("cannot use {key}: {why}")).all_evidence(self.setting(key))
    }

    pub fn boolean(&self, key: &str, default: bool) -> Result<bool> {
        self.setting(key).map_or(Ok(default), Setting::boolean)
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.setting(key).map(Setting::number).transpose()
    }

    pub fn mib(&self, key: &str) -> Result<Option<u64>> {
        self.setting(key).map(Setting::mib).transpose()
    }

    pub fn duration(&self, key: &str, unit: Duration) -> Result<Option<Duration>> {
        self.setting(key).map(|setting| setting.duration(unit)).transpose()
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.setting(key).into_iter().flat_map(Setting::list)
    }

    /// Every setting, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.0.values().map(Arc::as_ref)
    }

    /// The settings under `prefix`, each with the rest of its key.
    pub fn with_prefix<'a>(
        &'a self,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Setting)> + use<'a> {
        let from = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let prefix = prefix.to_owned();
        from.map_while(move |(key, setting)| Some((key.strip_prefix(&prefix)?, &**setting)))
    }
}
