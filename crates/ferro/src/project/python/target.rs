//! The Python and the kind of machine that an environment is made for.

use std::env::consts::{ARCH, OS};
use std::fmt;

use spark::{Result, Setting};

use super::specifier::numbers;

const MACHINES: [&str; 2] = ["x86_64", "aarch64"];
/// That of Red Hat 8, the oldest that current wheels of numpy and pyarrow support.
const DEFAULT_GLIBC: u32 = 28;

/// Python 3, by its minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Minor(pub u32);

/// A kind of Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    pub machine: &'static str,
    /// The minor version of the oldest glibc on the nodes. `None` stands for musl.
    glibc: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub python: Minor,
    /// `None` for this machine, whatever it is.
    pub platform: Option<Platform>,
}

impl Minor {
    /// Reads `3.12`, `3.12.1`, `python3.12` or `cpython@3.12`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let version = text.trim_start_matches('c').trim_start_matches("python");
        match numbers(version.trim_start_matches(['@', '-', ' ']))[..] {
            [3, minor @ ..100, ..] => Some(Self(minor)),
            _ => None,
        }
    }
}

impl Platform {
    pub fn of(setting: Option<&Setting>) -> Result<Self> {
        let Some(setting) = setting else {
            // A Mac's processor says nothing of the cluster's.
            let own = MACHINES.into_iter().find(|machine| OS == "linux" && *machine == ARCH);
            return Ok(Self { machine: own.unwrap_or(MACHINES[0]), glibc: Some(DEFAULT_GLIBC) });
        };
        Self::parse(&setting.value).ok_or_else(|| {
            setting
                .must_be("x86_64 or aarch64, alone or with the nodes' C library")
                .hint("try x86_64, aarch64, x86_64-manylinux_2_17 for glibc 2.17, or x86_64-musl")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase().replace("amd64", "x86_64");
        let text = text.replace("arm64", "aarch64");
        let machine = MACHINES.into_iter().find(|machine| text.contains(machine))?;
        let glibc = match text.replace(machine, "").trim_matches(['-', '_', '/']) {
            "" | "linux" | "unknown-linux-gnu" => Some(DEFAULT_GLIBC),
            "manylinux2014" => Some(17),
            "musl" | "unknown-linux-musl" => None,
            other => {
                let minor = other.strip_prefix("manylinux_2_")?.parse().ok();
                Some(minor.filter(|minor| (17..100).contains(minor))?)
            }
        };
        Some(Self { machine, glibc })
    }

    pub fn runs_here(self) -> bool {
        OS == "linux" && self.machine == ARCH && self.glibc.is_some()
    }

    /// uv has no name for a glibc between 2.17 and 2.28, or for 2.29 and 2.30.
    pub fn for_uv(self) -> String {
        let named = |minor: u32| match minor {
            ..28 => 17,
            28..31 => 28,
            _ => minor.min(40),
        };
        Self { glibc: self.glibc.map(named), ..self }.to_string()
    }

    /// The platform tags of the wheels that run there, the best first.
    pub fn tags(self) -> Vec<String> {
        let systems: Vec<_> = match self.glibc {
            Some(newest) => (5..=newest)
                .rev()
                .map(|minor| format!("manylinux_2_{minor}"))
                .chain(["manylinux2014", "manylinux2010", "manylinux1"].map(String::from))
                .collect(),
            None => vec!["musllinux_1_2".into(), "musllinux_1_1".into()],
        };
        let systems = systems.into_iter().chain(["linux".into()]);
        systems.map(|system| format!("{system}_{}", self.machine)).collect()
    }
}

impl Target {
    /// Whether a wheel with a tag such as `cp311-abi3-linux_x86_64` runs there.
    pub fn accepts(self, tag: &str) -> bool {
        let [_, abi, platform] = tag.split('-').collect::<Vec<_>>()[..] else { return true };
        let own = format!("cp3{}", self.python.0);
        let fits =
            |it: Platform| platform.split('.').any(|one| it.tags().iter().any(|tag| tag == one));
        (!abi.starts_with("cp") || abi.trim_end_matches(['m', 't']) == own)
            && (platform == "any" || self.platform.is_none_or(fits))
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "3.{}", self.0)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.glibc {
            Some(minor) => write!(f, "{}-manylinux_2_{minor}", self.machine),
            None => write!(f, "{}-unknown-linux-musl", self.machine),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.platform {
            Some(platform) => write!(f, "Python {} on {platform}", self.python),
            None => write!(f, "Python {} on this machine", self.python),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platform_is_read_in_its_usual_spellings() {
        for (typed, read) in [
            (" linux/ARM64", "aarch64-manylinux_2_28"),
            ("manylinux2014_x86_64", "x86_64-manylinux_2_17"),
            ("x86_64-manylinux_2_35", "x86_64-manylinux_2_35"),
            ("x86_64-musl", "x86_64-unknown-linux-musl"),
        ] {
            assert_eq!(Platform::parse(typed).unwrap().to_string(), read);
        }
        assert_eq!(["linux", "aarch64-apple-darwin"].map(Platform::parse), [None, None]);
    }

    #[test]
    fn a_wheel_must_fit_the_python_and_the_machine() {
        let target = Target { python: Minor(11), platform: Platform::parse("x86_64") };
        for tag in ["py3-none-any", "cp39-abi3-manylinux2014_x86_64", "cp311-cp311-linux_x86_64"] {
            assert!(target.accepts(tag), "{tag}");
        }
        for tag in [
            "cp312-cp312-linux_x86_64",
            "cp311-cp311-macosx_14_0_arm64",
            "cp311-cp311-manylinux_2_34_x86_64",
        ] {
            assert!(!target.accepts(tag), "{tag}");
        }
    }
}
