//! The machine as a POM may ask about it, and which of the POM's profiles that switches on.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use crate::xml::Element;

/// What the JVM that stock resolves in would report.
#[derive(Clone, Debug, Default)]
pub struct Platform {
    /// System properties, `java.specification.version`, `os.name` and `user.home` among them.
    pub properties: BTreeMap<String, String>,
    pub environment: BTreeMap<String, String>,
}

impl Platform {
    /// A property, or for `env.NAME` a variable.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let variable = name.strip_prefix("env.").and_then(|name| self.environment.get(name));
        variable.or_else(|| self.properties.get(name)).map(String::as_str)
    }
}

/// Decides on profiles, and remembers what could make it decide otherwise another time.
pub(crate) struct Activation<'a> {
    platform: &'a Platform,
    pub settings_read: RefCell<BTreeSet<String>>,
}

impl<'a> Activation<'a> {
    pub fn new(platform: &'a Platform) -> Self {
        Self { platform, settings_read: RefCell::default() }
    }

    pub fn setting(&self, name: &str) -> Option<&'a str> {
        if !self.settings_read.borrow().contains(name) {
            self.settings_read.borrow_mut().insert(name.to_owned());
        }
        self.platform.setting(name)
    }

    /// Unlike in Maven, any one condition is enough, and a default profile stays on beside others.
    pub fn is_active(&self, profile: &Element, properties: &HashMap<String, String>) -> bool {
        let conditions = profile.child("activation").into_iter().flat_map(|all| &all.children);
        conditions.into_iter().any(|condition| match condition.name.as_str() {
            "activeByDefault" => condition.text.eq_ignore_ascii_case("true"),
            "property" => self.has_property(condition, properties),
            "os" => self.is_os(condition),
            "jdk" => self.is_jdk(condition.text.trim()),
            "file" => has_files(condition),
            _ => false,
        })
    }

    fn has_property(&self, condition: &Element, own: &HashMap<String, String>) -> bool {
        let Some(name) = condition.value("name") else { return false };
        let (name, negated) = negation(name);
        let actual = self.setting(name).or(own.get(name).map(String::as_str));
        let expected = condition.value("value");
        negated != actual.is_some_and(|actual| expected.is_none_or(|expected| expected == actual))
    }

    /// Ivy looks for the family in the name, so `unix` is never true.
    fn is_os(&self, condition: &Element) -> bool {
        let actual = |name| self.setting(name).unwrap_or_default();
        !condition.children.is_empty()
            && condition.children.iter().all(|test| match (test.name.as_str(), test.text.trim()) {
                ("family", family) => actual("os.name").contains(family),
                ("name", name) => actual("os.name") == name,
                ("arch", arch) => actual("os.arch") == arch,
                (_, version) => actual("os.version") == version,
            })
    }

    fn is_jdk(&self, condition: &str) -> bool {
        let (ranges, negated) = negation(condition);
        let java = self.setting("java.specification.version").and_then(numbers);
        let bounds: Vec<_> = ranges.split(',').map(str::trim).collect();
        let within = |java: Vec<u32>| {
            bounds
                .chunks(2)
                .any(|pair| is_between(&java, pair[0], pair[pair.len() - 1]) == Some(true))
        };
        negated != java.is_some_and(within)
    }
}

fn negation(text: &str) -> (&str, bool) {
    text.strip_prefix('!').map_or((text, false), |rest| (rest.trim(), true))
}

/// Without trailing zeros, so that 17 equals 17.0.
fn numbers(version: &str) -> Option<Vec<u32>> {
    let mut numbers = version.split('.').map(|n| n.parse().ok()).collect::<Option<Vec<u32>>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some(numbers)
}

fn is_between(java: &[u32], lower: &str, upper: &str) -> Option<bool> {
    let holds = |bound: &str, open: bool, side| match bound.trim_matches(['[', ']', '(', ')']) {
        "" => Some(lower != upper),
        limit => numbers(limit).map(|limit| java.cmp(&limit) == side || (!open && java == limit)),
    };
    let above = holds(lower, lower.starts_with('('), std::cmp::Ordering::Greater)?;
    Some(above && holds(upper, upper.ends_with(')'), std::cmp::Ordering::Less)?)
}

fn has_files(condition: &Element) -> bool {
    let exists = |test| condition.value(test).map(|path| Path::new(path).exists());
    matches!(
        (exists("exists"), exists("missing")),
        (Some(true), None | Some(false)) | (None, Some(false))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jdk_conditions_follow_ivy() {
        let properties = [("java.specification.version".into(), "17".into())].into();
        let platform = Platform { properties, ..Platform::default() };
        let activation = Activation::new(&platform);
        for condition in ["17", "17.0", "[9,)", "(,17]", "!1.8", "(,9),[11,)", "[1.8,21)"] {
            assert!(activation.is_jdk(condition), "{condition}");
        }
        for condition in ["1.8", "(17,)", "[9,17)", "!17", "", "[1.8.0_20,)"] {
            assert!(!activation.is_jdk(condition), "{condition}");
        }
    }
}
