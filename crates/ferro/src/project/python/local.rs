//! The files on this machine that decide a project's dependencies, and so must be watched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manifest::{Lock, PYPROJECT, Project, read_toml, texts, values};
use super::packages::children;
use super::requirements::{Requirements, read_text};

impl Project {
    /// The files and folders that its dependencies are installed from, and theirs in turn.
    pub fn local_dependencies(&self) -> Vec<PathBuf> {
        let mut waiting = named_in(&self.pyproject, &self.folder);
        waiting.extend(self.requirements.local.iter().cloned());
        waiting.extend(self.lock.iter().flat_map(Lock::local_sources));
        let mut found = BTreeSet::new();
        while let Some(path) = waiting.pop() {
            let Ok(path) = path.canonicalize() else { continue };
            let is_own_code = path == self.folder && !self.requirements.local.contains(&path);
            if !is_own_code && found.insert(path.clone()) {
                let pyproject = read_toml(&path.join(PYPROJECT)).unwrap_or_default();
                waiting.extend(named_in(&pyproject, &path));
            }
        }
        found.into_iter().collect()
    }

    /// The text of its build files, and of the lists from which they may read its dependencies.
    pub fn build_texts(&self) -> Vec<String> {
        let builds = ["setup.py", "setup.cfg", PYPROJECT].map(|name| self.folder.join(name));
        let builds = Vec::from_iter(builds.iter().flat_map(|it| read_text(it)));
        let is_named = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.to_lowercase().contains("req") || builds.iter().any(|text| text.contains(&*name))
        };
        let is_list = |path: &PathBuf| path.extension().is_some_and(|it| it == "txt" || it == "in");
        let named = children(&self.folder).filter(is_named);
        let lists = named.flat_map(|it| children(&it).chain([it])).filter(is_list);
        let lists = Vec::from_iter(lists.flat_map(|it| read_text(&it)));
        [builds, lists].concat()
    }
}

fn named_in(pyproject: &Value, folder: &Path) -> Vec<PathBuf> {
    let mut declared = Requirements::default();
    texts(&pyproject["project"]["dependencies"]).for_each(|line| declared.add(line, folder));
    let tool = &pyproject["tool"];
    let sources = values(&tool["uv"]["sources"]).chain(values(&tool["poetry"]["dependencies"]));
    // A source may be a list, with one entry for each marker.
    let sources = sources.flat_map(|it| it.as_array().into_iter().flatten().chain([it]));
    let paths = sources.flat_map(|it| it["path"].as_str()).map(|it| folder.join(it));
    paths.chain(declared.local).collect()
}
