//! Which files are a build's inputs. A build script may read anything, so all count, except what
//! tools and jobs are known to leave behind.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use serde::{Deserialize, Serialize};
use walkdir::DirEntry;

use super::module::Module;
use super::{Build, gradle, maven, sbt};
use crate::project::Kind;
use crate::project::ignored::Rules;
use crate::project::inputs::Fingerprint;

/// Folders that count even if hidden, linked or ignored by git.
const BUILD_FOLDERS: [&str; 6] = [".mvn", "buildSrc", "gradle", "lib", "project", "src"];
const LEFT_FOLDERS: [&str; 5] =
    [".idea", "metastore_db", "spark-warehouse", "node_modules", "__pycache__"];
const LEFT_FILES: [&str; 5] =
    [".log", ".iml", "nohup.out", "dependency-reduced-pom.xml", ".flattened-pom.xml"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The build's folder, modules outside it, and files such as the user's settings.
    roots: Vec<PathBuf>,
    /// In these only the `.sbt` files count.
    global: Vec<PathBuf>,
    /// In these everything counts. The last part of one may be a pattern.
    sources: BTreeSet<PathBuf>,
    outputs: BTreeSet<PathBuf>,
    /// The name of the tool's output folders, for those that it does not report.
    output_name: String,
}

impl Layout {
    pub(super) fn new(build: &Build, modules: &[Module]) -> Self {
        let (output_name, settings, global) = match build.kind {
            Kind::Sbt => ("target", Vec::new(), sbt::global_folders()),
            Kind::Maven => ("target", maven::settings(&build.root, modules), Vec::new()),
            _ => ("build", gradle::settings(build.env), Vec::new()),
        };
        let outside = modules.iter().map(|at| &at.folder).filter(|at| !at.starts_with(&build.root));
        let roots = [&build.root].into_iter().chain(outside).cloned().chain(settings).collect();
        let outputs: BTreeSet<_> = modules.iter().map(|module| module.output.clone()).collect();
        let is_generated = |path: &Path| path.ancestors().any(|at| outputs.contains(at));
        let sources = modules.iter().flat_map(|module| &module.sources);
        let sources = sources.filter(|path| !is_generated(path)).cloned().collect();
        Self { roots, global, sources, outputs, output_name: output_name.to_owned() }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let mut fingerprint = Fingerprint::default();
        let is_elsewhere = |entry: &DirEntry| {
            let path = entry.path();
            entry.file_type().is_dir()
                && (self.outputs.contains(path) || self.sources.contains(path))
        };
        let mut links = Vec::new();
        for root in &self.roots {
            // A pattern may catch a folder that a plugin reads and the tool does not report.
            let ignored = Rules::without_patterns(root);
            fingerprint.add(root, |entry| {
                if entry.path_is_symlink() && entry.file_type().is_dir() {
                    links.push(entry.path().to_owned());
                }
                is_litter(entry) || is_elsewhere(entry) || self.is_left(entry, root, &ignored)
            });
        }
        // Tools report real paths, so nothing else shows that `conf` now leads to `prod`.
        links.iter().for_each(|link| fingerprint.add_link(link));
        for folder in &self.global {
            fingerprint.add(folder, |entry| entry.path().extension() != Some("sbt".as_ref()));
        }
        for source in &self.sources {
            if let Some((folder, names)) = as_pattern(source) {
                fingerprint.add(folder, |entry| {
                    is_litter(entry) || !names.matches(&entry.file_name().to_string_lossy())
                });
                continue;
            }
            // The build itself writes in a module's own folder, and would never be up to date.
            let holds_module = self.outputs.iter().any(|output| output.starts_with(source));
            fingerprint.add(source, |entry| {
                let within = entry.path().strip_prefix(source).unwrap_or(entry.path());
                let is_left = holds_module && is_trace(entry) && !has_src(within);
                is_litter(entry) || is_elsewhere(entry) || is_left
            });
        }
        fingerprint
    }

    pub fn is_under_src(&self, path: &Path) -> bool {
        let within = self.roots.iter().find_map(|root| path.strip_prefix(root).ok());
        within.is_some_and(has_src)
    }

    fn is_left(&self, entry: &DirEntry, root: &Path, ignored: &Rules) -> bool {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        let within = path.strip_prefix(root).unwrap_or(path);
        if has_src(within) {
            return false;
        }
        if !entry.file_type().is_dir() {
            return is_trace(entry);
        }
        let holds_module =
            || self.outputs.iter().chain(&self.sources).any(|at| at.starts_with(path));
        let is_left = name.starts_with('.')
            || name == self.output_name
            || is_trace(entry)
            || entry.path_is_symlink()
            || ignored.verdict(within, true) == Some(true)
            || path.join("_SUCCESS").exists();
        is_left && !BUILD_FOLDERS.contains(&&*name) && !holds_module()
    }
}

/// What builds, jobs and editors are known to leave, by its name alone.
fn is_trace(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    match entry.file_type().is_dir() {
        true => LEFT_FOLDERS.contains(&&*name),
        false => LEFT_FILES.iter().any(|end| name.ends_with(end)),
    }
}

fn has_src(within: &Path) -> bool {
    within.iter().any(|part| part == "src")
}

/// The folder and the names in it, if the last part of a source has Ant's `*` or `?`.
fn as_pattern(source: &Path) -> Option<(&Path, Pattern)> {
    let name = source.file_name()?.to_str().filter(|name| name.contains(['*', '?']))?;
    Some((source.parent()?, Pattern::new(&name.replace('[', "[[]")).ok()?))
}

/// Even among sources these are no input.
fn is_litter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_editors = name.ends_with('~') || (name.starts_with('.') && name.ends_with(".swp"));
    is_editors || name == ".git" || name == ".DS_Store"
}
