//! Fits a class path to an archive.
//!
//! The JVM takes an archive only if the class path starts with the very jars that it was made from,
//! and makes none with a folder among them. So the folders move behind the jars, which changes
//! nothing as long as no jar holds a name that a folder holds too.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use spark::Installation;

use crate::application::expand;

/// Linux allows one argument 128 KiB.
const LONGEST: usize = 120 << 10;

pub struct ClassPath {
    /// The entries with jars that stand before Spark's own, and Spark's own, as spelled.
    before: Vec<String>,
    own: Vec<String>,
    /// The folders and missing paths that stood among those.
    folders: Vec<String>,
    after: Vec<String>,
    pub jars: Jars,
}

/// The files behind the entries of a class path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jars {
    pub before: Vec<String>,
    pub own: Vec<String>,
}

/// What an archive was made from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contents {
    pub jars: Jars,
    /// Unsigned copies of some of Spark's jars, which go before the originals.
    pub copies: Vec<String>,
    /// The first part of each name in any of the jars.
    pub top_names: BTreeSet<String>,
}

impl ClassPath {
    pub fn split(entries: &[String], spark: &Installation) -> Self {
        let folder = spark.in_jars("");
        let is_own = |entry: &String| entry.starts_with(&folder);
        let end = entries.iter().rposition(is_own).map_or(0, |last| last + 1);
        let start = entries[..end].iter().rposition(|at| !is_own(at)).map_or(0, |last| last + 1);
        let absolute = |entry: &String| {
            std::path::absolute(entry).map_or(entry.clone(), |at| at.to_string_lossy().into_owned())
        };
        let (before, folders): (Vec<_>, Vec<_>) =
            entries[..start].iter().cloned().partition(|entry| has_jars(entry));
        let before: Vec<_> = before.iter().map(absolute).collect();
        let own = entries[start..end].to_vec();
        let jars = Jars { before: files(&before), own: files(&own) };
        Self { before, own, folders, after: entries[end..].to_vec(), jars }
    }

    /// The jars behind Spark's own, where a build without Hadoop gets it from.
    pub fn later_jars(&self) -> Vec<String> {
        self.after.iter().filter(|entry| entry.ends_with("/*")).cloned().collect()
    }

    /// The entries to start a JVM with, or why no order would do.
    pub fn arrange(&self, contents: &Contents) -> Result<Vec<String>, String> {
        // An empty entry is the working folder.
        let inside = |folder: &String| {
            Path::new(".").join(folder).read_dir().into_iter().flatten().flatten()
        };
        let mut files = self.folders.iter().flat_map(inside);
        if let Some(file) =
            files.find(|at| contents.top_names.contains(&*at.file_name().to_string_lossy()))
        {
            return Err(format!("{} must come before a jar with that name", file.path().display()));
        }
        // A folder that was copied, as in an image, lists its jars in another order.
        let (before, own) = match self.jars == contents.jars {
            true => (&self.before, &self.own),
            false => (&contents.jars.before, &contents.jars.own),
        };
        let entries = [before, &contents.copies, own, &self.folders, &self.after];
        let entries: Vec<_> = entries.into_iter().flatten().cloned().collect();
        match entries.iter().map(|entry| entry.len() + 1).sum::<usize>() {
            ..=LONGEST => Ok(entries),
            _ => Err("the class path would be too long".to_owned()),
        }
    }
}

impl Contents {
    pub fn class_path(&self) -> Vec<String> {
        [&self.jars.before[..], &self.copies, &self.jars.own].concat()
    }
}

/// Java 21 drops a repeated path as it writes an archive, and then misses it as it reads one.
/// Writing, it goes by the spelling; reading, by the file.
pub fn spelled_apart(paths: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let respell = |mut path: String| {
        while !seen.insert(path.clone()) {
            path.insert_str(path.rfind('/').map_or(0, |slash| slash + 1), "./");
        }
        path
    };
    paths.into_iter().map(respell).collect()
}

fn has_jars(entry: &str) -> bool {
    expand(entry).iter().any(|path| path.is_file())
}

fn files(entries: &[String]) -> Vec<String> {
    let paths = entries.iter().flat_map(|entry| expand(entry));
    paths.map(|path| path.to_string_lossy().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_comes_twice() {
        let paths = ["/x/a.jar", "/x/b.jar", "/x/a.jar", "/x/a.jar"].map(String::from);
        let expected = ["/x/a.jar", "/x/b.jar", "/x/./a.jar", "/x/././a.jar"];
        assert_eq!(spelled_apart(paths.into()), expected);
    }

    #[test]
    fn folders_move_behind_the_jars_unless_that_would_hide_a_file() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| format!("{}/{name}", root.path().display());
        for file in ["jars/spark-core_2.13-4.2.1.jar", "jars/b.jar", "conf/site.xml", "lib/x.jar"] {
            std::fs::create_dir_all(Path::new(&at(file)).parent().unwrap()).unwrap();
            std::fs::write(at(file), "").unwrap();
        }
        let jars = vec!["spark-core_2.13-4.2.1.jar".to_owned()];
        let spark = Installation::new(root.path().display().to_string(), jars).unwrap();
        let entries = ["none/*", "lib/*", "conf", "jars/*", "hadoop"].map(at);
        let class_path = ClassPath::split(&entries, &spark);
        let (jars, copies) = (class_path.jars.clone(), vec![at("copy.jar")]);
        let mut contents = Contents { jars, copies, top_names: ["org".to_owned()].into() };
        let expected = ["lib/*", "copy.jar", "jars/*", "none/*", "conf", "hadoop"].map(at);
        assert_eq!(class_path.arrange(&contents).unwrap(), expected);

        contents.jars.own.reverse();
        assert_eq!(class_path.arrange(&contents).unwrap()[..4], contents.class_path());

        contents.top_names.insert("site.xml".to_owned());
        assert!(class_path.arrange(&contents).unwrap_err().contains("conf/site.xml"));
    }
}
