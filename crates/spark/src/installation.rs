//! What is known of a Spark home from the names of its jars.

use crate::{Release, Version};

#[derive(Clone, Debug)]
pub struct Installation {
    pub home: String,
    pub version: Version,
    /// Scala's binary version, such as `2.13`.
    pub scala: String,
    pub release: &'static Release,
    /// The names in `jars/`, in the folder's own order, which is the order of the class path.
    pub jars: Vec<String>,
}

impl Installation {
    /// `None` if `jars` holds no `spark-core`.
    pub fn new(home: String, jars: Vec<String>) -> Option<Self> {
        let (scala, version) = jars.iter().find_map(|name| {
            let (scala, version) =
                name.strip_prefix("spark-core_")?.strip_suffix(".jar")?.split_once('-')?;
            Some((scala.to_owned(), Version::parse(version)?))
        })?;
        Some(Self { home, release: Release::of(&version), version, scala, jars })
    }

    /// The path of the jar whose name starts with `prefix`.
    pub fn jar(&self, prefix: &str) -> Option<String> {
        self.jars.iter().find(|name| name.starts_with(prefix)).map(|name| self.in_jars(name))
    }

    /// The version in the name of a library's jar.
    pub fn version_of(&self, library: &str) -> Option<&str> {
        self.jars
            .iter()
            .find_map(|name| name.strip_prefix(library)?.strip_prefix('-')?.strip_suffix(".jar"))
    }

    pub fn in_jars(&self, name: &str) -> String {
        format!("{}/jars/{name}", self.home)
    }
}
