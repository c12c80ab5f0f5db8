//! The real file system, for the decisions that `spark` makes about paths.

use std::path::{Component, Path, PathBuf};

pub struct LocalDisk;

impl spark::Disk for LocalDisk {
    fn absolute(&self, path: &str, follow: bool) -> String {
        let mut path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        if follow {
            path = canonical(&path);
        }
        let slash = if path.is_dir() { "/" } else { "" };
        format!("{}{slash}", path.to_string_lossy().trim_end_matches('/'))
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).exists()
    }
}

/// Like Java's `getCanonicalFile`, this accepts a path whose end does not exist.
fn canonical(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|start| Some((start, start.canonicalize().ok()?)));
    let Some((start, mut resolved)) = existing else { return path.to_owned() };
    for part in path.components().skip(start.components().count()) {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}
