//! `--packages`: the jars that Spark's Ivy would pick from Maven repositories, in its order.
//!
//! One thread decides and never waits. Whenever it lacks a file it orders it, goes on without it
//! to find what else is missing, and starts over when something has arrived.

mod budget;
mod catalog;
mod coordinate;
mod descriptor;
mod error;
mod files;
mod graph;
mod ivy_file;
mod memo;
mod platform;
mod pom;
mod repository;
mod resolver;
mod settings;
mod transfer;
mod variables;
mod version;
mod xml;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use memo::Stamp;

pub use coordinate::{Exclusion, Package};
pub use error::{Error, ErrorKind};
pub use platform::Platform;
pub use resolver::{Request, Resolver};
pub use settings::{Chain, Settings};
pub use transfer::KIND as FILE_KIND;
pub use xml::Element;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resolution {
    /// In the order of the class path, with the evicted ones.
    pub modules: Vec<Resolved>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Whether it was worked out just now, so that the cache may have grown.
    #[serde(skip)]
    pub is_new: bool,
    /// Keeps the jars from being pruned.
    #[serde(skip)]
    pub jar_set: Option<fetch::cache::Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub group: String,
    pub artifact: String,
    pub version: String,
    /// The position of a module that needs it, unless `--packages` names it.
    pub needed_by: Option<usize>,
    pub evicted: bool,
    /// The version that took its place. Without one, only evicted modules needed it.
    pub replaced_by: Option<String>,
    pub jars: Vec<PathBuf>,
}

impl Resolution {
    pub fn jars(&self) -> impl Iterator<Item = &Path> {
        self.modules.iter().flat_map(|module| &module.jars).map(PathBuf::as_path)
    }

    /// Copies the jars to `folder`, as stock does in its Ivy home, and returns the copies.
    pub fn retrieve(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let copy_of = |jar: &Path| folder.join(jar.file_name().unwrap_or_default());
        let is_stale = |jar: &&Path| Stamp::of(&copy_of(jar)) != Stamp::of(jar);
        if self.jars().any(|jar| is_stale(&jar)) {
            fs::create_dir_all(folder)?;
            let lock = File::create(folder.join(".ferro.lock"))?;
            lock.lock()?;
            // Under one name, what a killed submit left is gone after the next.
            let part = folder.join(".ferro.part");
            for jar in self.jars().filter(is_stale) {
                // Not a link: stock writes over these files in place.
                let copied = copy(jar, &part).and_then(|()| fs::rename(&part, copy_of(jar)));
                copied.inspect_err(|_| drop(fs::remove_file(&part)))?;
            }
        }
        Ok(self.jars().map(copy_of).collect())
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::create(to)?);
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}

impl fmt::Display for Resolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.group, self.artifact, self.version)
    }
}
