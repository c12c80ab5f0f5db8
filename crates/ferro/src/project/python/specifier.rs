//! As much of Python's requirement syntax as it takes to choose a Spark and a Python.

use std::cmp::Ordering;

/// One line such as `pyspark[sql] >=4, <5 ; os_name == "posix"`.
#[derive(Debug, PartialEq, Eq)]
pub struct Requirement<'a> {
    /// In the normal form of `normal_name`.
    pub name: String,
    /// What follows the name and the extras, up to any marker or option.
    pub versions: &'a str,
}

impl<'a> Requirement<'a> {
    /// `None` for an option, a path or a bare URL.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let (name, rest) = line.split_at(end.unwrap_or(line.len()));
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || rest.starts_with(['/', ':', '+'])
            || [".whl", ".tar.gz", ".zip"].iter().any(|end| name.ends_with(end))
        {
            return None;
        }
        let rest = rest.trim_start();
        let rest = if rest.starts_with('[') { rest.split_once(']')?.1 } else { rest };
        let versions = rest.split(';').next()?.split(" --").next()?;
        Some(Self { name: normal_name(name), versions: versions.trim_matches([' ', '(', ')']) })
    }

    /// What follows the `@` of a direct reference.
    pub fn url(&self) -> Option<&'a str> {
        self.versions.strip_prefix('@').map(str::trim)
    }
}

pub fn normal_name(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The leading numbers of a version: `4.0.0.dev2` gives 4, 0 and 0.
pub fn numbers(version: &str) -> Vec<u32> {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    version[..end].split('.').map_while(|part| part.parse().ok()).collect()
}

/// Whether every clause of `>=3.5, <4` holds. Poetry's `^`, `~`, `||` and bare versions count too.
pub fn allows(clauses: &str, version: &[u32]) -> bool {
    clauses.split("||").any(|choice| all_hold(choice, version))
}

fn all_hold(clauses: &str, version: &[u32]) -> bool {
    clauses.split(',').all(|clause| {
        let clause = clause.trim();
        let Some(start) = clause.find(|c: char| c.is_ascii_digit()) else { return true };
        let (operator, bound) = (clause[..start].trim(), numbers(&clause[start..]));
        let part = |of: &[u32], at: usize| of.get(at).copied().unwrap_or(0);
        let order = |length: usize| {
            let mut orders = (0..length).map(|at| part(version, at).cmp(&part(&bound, at)));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let whole = order(version.len().max(bound.len()));
        let equal = if clause.ends_with('*') { order(bound.len()) } else { whole }.is_eq();
        match operator {
            "" | "==" | "===" => equal,
            "!=" => !equal,
            "<" => whole.is_lt(),
            "<=" => whole.is_le(),
            ">" => whole.is_gt(),
            ">=" => whole.is_ge(),
            "~=" => whole.is_ge() && order(bound.len().saturating_sub(1)).is_eq(),
            "~" => whole.is_ge() && order(bound.len().min(2)).is_eq(),
            "^" => whole.is_ge() && order(1).is_eq(),
            _ => true,
        }
    })
}

/// Whether some release of the line `major.minor` is allowed.
pub fn allows_line(clauses: &str, major: u32, minor: u32) -> bool {
    (0..100).any(|patch| allows(clauses, &[major, minor, patch]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_name_and_versions() {
        for (line, name, versions) in [
            ("PySpark [sql, ml] (>=4, <5) ; os_name == 'posix'", "pyspark", ">=4, <5"),
            ("delta_spark==4.0.0 --hash=sha256:0", "delta-spark", "==4.0.0"),
            ("a.b @ file:///a", "a-b", "@ file:///a"),
            ("six", "six", ""),
        ] {
            assert_eq!(Requirement::parse(line), Some(Requirement { name: name.into(), versions }));
        }
        for line in ["-r a", "./a", "libs/a", "git+ssh://a", "https://a", "a-1.whl", "", "é"] {
            assert_eq!(Requirement::parse(line), None, "{line}");
        }
    }

    #[test]
    fn clauses_bound_a_version() {
        for clauses in ["", "*", "==3.5.1", "==3.5.*", "~=3.4", "~=3.5.0", ">3.5, <4", "^3.1"] {
            assert!(allows(clauses, &[3, 5, 1]), "{clauses}");
        }
        assert!(allows("~3.4 || ~3.5", &[3, 5, 1]) && !allows("~3.4 || ~3.6", &[3, 5, 1]));
        for clauses in ["==3.5", "!=3.5.*", "~=3.4.0", ">=3, <=3.5", "~3.4", "^4", "3.5.2"] {
            assert!(!allows(clauses, &[3, 5, 1]), "{clauses}");
        }
    }

    #[test]
    fn any_text_is_read_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(8);
        let alphabet: Vec<char> = "a39.*,~=<>^[];@ -é".chars().collect();
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..14)).flat_map(|_| random.choice(&alphabet)).collect();
            assert!(Requirement::parse(&text).is_none_or(|found| text.contains(found.versions)));
            assert_eq!(allows(&text, &[3, 9]), allows(&text, &[3, 9, 0]), "{text}");
        }
    }
}
