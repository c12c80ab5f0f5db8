//! All that the checks need from a jar's directory, gathered in one pass.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use jvm::jar::{self, Jar, Place};

pub const SPARK_CLASS: &str = "org/apache/spark/SparkContext.class";
pub const SPARK_VERSION: &str = "spark-version-info.properties";
pub const SCALA_VERSION: &str = "library.properties";
/// How many of the main class's neighbours can be read.
const NEIGHBOURS: usize = 4000;

pub struct Survey {
    pub path: PathBuf,
    /// The folders that hold classes, such as `org/example`.
    pub packages: HashSet<String>,
    /// Whether `META-INF/versions` has a main class of its own, which Java may prefer.
    pub has_other_main: bool,
    /// The manifest, signatures, the marks of Spark and Scala, and the job's own classes.
    entries: BTreeMap<String, Place>,
    jar: Jar,
}

impl Survey {
    /// `main` is spelled as `org/example/Job`.
    pub fn of(path: &Path, main: Option<&str>) -> io::Result<Self> {
        let jar = Jar::open(path)?;
        let (mut packages, mut entries, mut last) =
            (HashSet::new(), BTreeMap::new(), None::<String>);
        let own = main.map(own_packages);
        let mut has_other_main = false;
        jar.for_each_entry(|name, place| {
            if let Some(versioned) = name.strip_prefix("META-INF/versions/") {
                let class = versioned.split_once('/').and_then(|(_, at)| at.strip_suffix(".class"));
                has_other_main |= class.is_some() && class == main;
            }
            let is_wanted = if name.ends_with(".class") {
                // Classes lie in runs of one package, so most cost no hashing.
                if last.as_deref() != Some(package(name)) {
                    packages.insert(last.insert(package(name).to_owned()).clone());
                }
                let is_own =
                    |own: &str| name.starts_with(own) && (!own.is_empty() || !name.contains('/'));
                name == SPARK_CLASS
                    || main.is_some_and(|main| name.starts_with(main))
                    || (entries.len() < NEIGHBOURS && own.is_some_and(is_own))
            } else {
                [jar::MANIFEST, SPARK_VERSION, SCALA_VERSION].contains(&name)
                    || jar::is_signature(name)
            };
            if is_wanted {
                entries.insert(name.to_owned(), place);
            }
        })?;
        Ok(Self { path: path.to_owned(), packages, has_other_main, entries, jar })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.jar.read_at(*self.entries.get(name)?).ok()
    }

    pub fn class(&self, name: &str) -> Option<Vec<u8>> {
        self.read(&format!("{name}.class"))
    }

    /// A value in one of the jar's properties files.
    pub fn property(&self, file: &str, key: &str) -> Option<String> {
        let properties = jvm::properties::parse(&jvm::decode(&self.read(file)?).0).ok()?;
        properties.into_iter().find(|property| property.key == key).map(|property| property.value)
    }

    /// Whether the manifest adds other jars to the class path.
    pub fn links_jars(&self) -> bool {
        self.has(jar::MANIFEST) && links_jars(&self.jar, &self.path)
    }
}

pub fn links_jars(jar: &Jar, path: &Path) -> bool {
    // The entries are URLs. One that is not a plain path is taken on trust.
    let is_beside =
        |name: &str| name.contains([':', '%']) || path.with_file_name("").join(name).exists();
    jar.attribute("Class-Path").ok().flatten().is_some_and(|names| names.split(' ').any(is_beside))
}

pub fn package(class: &str) -> &str {
    class.bytes().rposition(|byte| byte == b'/').map_or("", |end| &class[..end])
}

/// The start that the job's own classes are taken to share: `com/acme/`, or `org/apache/hudi/`.
fn own_packages(main: &str) -> &str {
    let is_shared = ["org/apache/", "io/github/", "com/github/", "com/google/"]
        .iter()
        .any(|at| main.starts_with(at));
    let ends = main.match_indices('/').take(2 + usize::from(is_shared));
    &main[..ends.last().map_or(0, |(end, _)| end + 1)]
}
