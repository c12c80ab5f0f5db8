//! What a build tool tells of one module.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jvm::class::Body;
use jvm::jar::Jar;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

pub const SNAPSHOT: &str = "-SNAPSHOT";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub folder: PathBuf,
    /// Where the tool writes, such as `target`.
    pub output: PathBuf,
    /// Folders of sources and resources.
    pub sources: Vec<PathBuf>,
    /// Neither jar is there for a module that was not packaged.
    pub thin: Option<PathBuf>,
    pub assembly: Option<PathBuf>,
    /// The runtime class path.
    pub libraries: Vec<PathBuf>,
    /// What else its build read: the compile class path, where a provided Spark shows, and POMs.
    pub consulted: Vec<PathBuf>,
    /// A dependency that a repository may replace at any time, such as a snapshot.
    pub moving: Option<String>,
    /// Its own classes that have a `main`.
    pub mains: Vec<String>,
    /// The main class that the build names.
    pub declared: Option<String>,
}

impl Module {
    pub fn is_packaged(&self) -> bool {
        self.thin.is_some() || self.assembly.is_some()
    }

    pub fn jar(&self) -> &Path {
        self.assembly.as_ref().or(self.thin.as_ref()).unwrap_or(&self.folder)
    }

    /// Notes a dependency, given as `GROUP:NAME:VERSION`, unless its version stands for one jar.
    pub fn requires(&mut self, dependency: &str) {
        let version = dependency.rsplit(':').next().unwrap_or_default();
        let is_open =
            version.ends_with('+') || version.starts_with("latest.") || version.contains(',');
        if is_open || version.ends_with(SNAPSHOT) || ["LATEST", "RELEASE"].contains(&version) {
            self.moving.get_or_insert_with(|| dependency.to_owned());
        }
    }

    pub fn find_mains(&mut self, classes: &Path) {
        let starts = |path: &Path| {
            let bytes = std::fs::read(path).unwrap_or_default();
            let body = Body::parse(&bytes);
            body.is_ok_and(|body| body.methods.iter().any(|at| at.is_main() && at.is_static()))
        };
        for file in WalkDir::new(classes).sort_by_file_name().into_iter().flatten() {
            let name = file.path().strip_prefix(classes).ok().and_then(Path::to_str);
            let name = name.and_then(|name| name.strip_suffix(".class"));
            self.mains.extend(name.filter(|_| starts(file.path())).map(|at| at.replace('/', ".")));
        }
    }

    /// Opens the jar, which proves that the tool wrote it, and takes its `Main-Class`.
    pub fn read_manifest(&mut self) -> Result<()> {
        let main = Jar::open(self.jar()).and_then(|jar| jar.attribute("Main-Class"));
        let main =
            main.with_context(|| format!("the build left no jar at {}", self.jar().display()))?;
        self.declared = main.or(self.declared.take());
        Ok(())
    }
}

/// Whether the build made this file itself, whatever its name suggests.
pub fn is_own(path: &Path, modules: &[Module]) -> bool {
    modules.iter().any(|at| at.output.is_absolute() && path.starts_with(&at.output))
}

/// What the modules' builds read and did not make.
pub fn foreign_files(modules: &[Module]) -> BTreeSet<&Path> {
    let all = modules.iter().flat_map(|at| at.libraries.iter().chain(&at.consulted));
    let mut all: BTreeSet<_> = all.map(PathBuf::as_path).collect();
    all.retain(|path| !is_own(path, modules));
    all
}

/// Reads what `report.sbt` and `report.gradle` write: lines of a word, a tab and a value, where
/// `module` starts or resumes a module.
pub fn read_reports(folder: &Path) -> Result<Vec<Module>> {
    let (mut modules, mut current) = (Vec::<Module>::new(), 0);
    for file in fs_err::read_dir(folder)? {
        let text = fs_err::read_to_string(file?.path())?;
        for (word, value) in text.lines().flat_map(|line| line.split_once('\t')) {
            let path = PathBuf::from(value);
            if word == "module" {
                current = modules.iter().position(|at| at.folder == path).unwrap_or_else(|| {
                    modules.push(Module { folder: path.clone(), ..Module::default() });
                    modules.len() - 1
                });
            }
            let Some(module) = modules.get_mut(current) else { continue };
            match word {
                "output" => module.output = path,
                "source" => module.sources.push(path),
                "jar" => module.thin = Some(path),
                "assembly" => module.assembly = Some(path),
                "library" => module.libraries.push(path),
                "compile" => module.consulted.push(path),
                "requires" => module.requires(value),
                "classes" => module.find_mains(&path),
                "main" => module.mains.push(value.to_owned()),
                "declared" => module.declared = Some(value.to_owned()),
                _ => {}
            }
        }
    }
    modules.sort_by(|a, b| a.folder.cmp(&b.folder));
    Ok(modules)
}
