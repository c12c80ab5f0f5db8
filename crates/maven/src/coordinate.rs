//! The names of modules, and the patterns that exclude them.

use std::fmt;
use std::sync::Arc;

use wildmatch::WildMatch;

use crate::Error;

const MAX_PART_LENGTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Module {
    pub group: Arc<str>,
    pub name: Arc<str>,
}

/// A module and a version, which may still be a range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Coordinate {
    pub module: Module,
    pub version: Arc<str>,
}

/// One entry of `--packages`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(crate) id: Coordinate,
    pub(crate) classifier: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exclusion {
    group: Pattern,
    name: Pattern,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Exact(String),
    Glob(WildMatch),
}

impl Module {
    pub fn new(group: &str, name: &str) -> Self {
        Self { group: group.into(), name: name.into() }
    }

    pub fn at(&self, version: &str) -> Coordinate {
        // Maven's `[1.0]` insists on one version.
        let exact = version.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let version = exact.filter(|inner| !inner.contains(',')).unwrap_or(version);
        Coordinate { module: self.clone(), version: version.into() }
    }
}

impl Coordinate {
    /// Each part becomes a piece of a path, so none may lead elsewhere.
    pub fn check(&self) -> Result<(), Error> {
        let Module { group, name } = &self.module;
        check_part("group", group)?;
        if group.split('.').any(str::is_empty) {
            return Err(Error::invalid(format!("{group:?} is not a valid group")));
        }
        check_part("artifact", name)?;
        check_part("version", &self.version)
    }
}

pub(crate) fn check_part(role: &str, text: &str) -> Result<(), Error> {
    let forbidden = |c: char| c.is_control() || "/\\:".contains(c);
    let fault = match text {
        "" => format!("the {role} is missing"),
        _ if text.len() > MAX_PART_LENGTH => {
            format!("the {role} is longer than {MAX_PART_LENGTH} characters")
        }
        _ if text.contains("${") => format!("the {role} {text:?} uses an undefined property"),
        _ if text == "." || text == ".." || text.contains(forbidden) => {
            format!("{text:?} is not a valid {role}")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(fault))
}

impl Package {
    /// Reads `group:artifact:version`, with `:classifier` or `:jar:classifier` if wanted.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parts: Vec<_> = text.split([':', '/']).map(str::trim).collect();
        let (group, name, version, classifier) = match parts[..] {
            [group, name, version] | [group, name, version, "jar"] => (group, name, version, None),
            [group, name, version, classifier] | [group, name, version, "jar", classifier] => {
                (group, name, version, Some(classifier))
            }
            _ => return Err(wrong_form(text, "groupId:artifactId:version")),
        };
        let id = Module::new(group, name).at(version);
        let checked =
            id.check().and(classifier.map_or(Ok(()), |part| check_part("classifier", part)));
        checked.map_err(|error| error.within(format!("bad coordinate {text:?}")))?;
        Ok(Self { id, classifier: classifier.map(str::to_owned) })
    }

    /// Reads a list, in which a comma inside a range such as `[1,2)` separates nothing.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, Error> {
        let mut entries: Vec<String> = Vec::new();
        for piece in list.split(',').filter(|piece| !piece.trim().is_empty()) {
            match entries.last_mut() {
                Some(open)
                    if !open.contains(',') && open.matches(['[', ']', '(', ')']).count() == 1 =>
                {
                    *open = format!("{open},{piece}");
                }
                _ => entries.push(piece.to_owned()),
            }
        }
        entries.iter().map(|entry| Self::parse(entry)).collect()
    }

    /// Whether Spark's own resolver would read this entry.
    pub fn is_plain(&self) -> bool {
        self.classifier.is_none() && !self.id.version.contains(',')
    }
}

fn wrong_form(text: &str, form: &str) -> Error {
    Error::invalid(format!("Maven coordinates must be in the form '{form}', but one is {text:?}"))
}

impl Exclusion {
    /// Reads one entry of `--exclude-packages`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        match text.split([':', '/']).map(str::trim).collect::<Vec<_>>()[..] {
            [group, name] if !group.is_empty() && !name.is_empty() => Ok(Self::glob(group, name)),
            _ => Err(wrong_form(text, "groupId:artifactId")),
        }
    }

    pub(crate) fn glob(group: &str, name: &str) -> Self {
        let pattern = |text| Pattern::Glob(WildMatch::new(text));
        Self { group: pattern(group), name: pattern(name) }
    }

    /// In a POM, only a `*` by itself is a wildcard.
    pub(crate) fn exact(group: &str, name: &str) -> Self {
        Self { group: Pattern::Exact(group.into()), name: Pattern::Exact(name.into()) }
    }

    pub(crate) fn matches(&self, module: &Module) -> bool {
        self.name.matches(&module.name) && self.group.matches(&module.group)
    }
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == text || exact == "*",
            Self::Glob(glob) => glob.matches(text),
        }
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.module.group, self.module.name, self.version)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.id)?;
        self.classifier.iter().try_for_each(|classifier| write!(f, ":{classifier}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_spaces_slashes_ranges_and_classifiers() {
        let list = Package::parse_list(" a:b:1 ,a/b/[2],,a:b:[1,2),a:b:(,3],a:b:1:jar:x,a:b:1:y,");
        let shown: Vec<_> = list.unwrap().iter().map(Package::to_string).collect();
        assert_eq!(shown, ["a:b:1", "a:b:2", "a:b:[1,2)", "a:b:(,3]", "a:b:1:x", "a:b:1:y"]);
        assert_eq!(Package::parse_list("a:b:[1,2):x").unwrap()[0].to_string(), "a:b:[1,2):x");
        assert!(Package::parse_list("a:b:[1,2),typo").unwrap_err().message.ends_with("\"typo\""));
        let unclosed = Package::parse_list(&format!("a:b:[1{}", ",typo".repeat(100_000)));
        assert!(unclosed.unwrap_err().message.ends_with("\"typo\""));
    }

    #[test]
    fn whatever_is_accepted_stays_inside_its_folder() {
        let pieces = ["a", ".", "..", ":", ":", ":", "/", "\\", " ", "1", "\0", "[", "]"];
        let mut random = fastrand::Rng::with_seed(4);
        let texts = std::iter::repeat_with(|| {
            (0..random.usize(3..10)).map(|_| random.choice(pieces).unwrap()).collect::<String>()
        });
        let accepted: Vec<_> = texts.take(20_000).flat_map(|text| Package::parse(&text)).collect();
        assert!(accepted.len() > 50);
        for Package { id, .. } in accepted {
            let group = id.module.group.replace('.', "/");
            let path = format!("{group}/{}/{}", id.module.name, id.version);
            assert!(path.split('/').all(|part| !["", ".", ".."].contains(&part)), "{path}");
            assert!(!path.contains(['\\', '\0']), "{path}");
        }
    }
}
