//! Expands the patterns among a job's local files, as Hadoop does for stock (`DependencyUtils.resolveGlobPaths`).
//! In client mode the driver does that itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use spark::{Job, Resource};

pub fn expand(job: &mut Job) -> Result<()> {
    for list in job.lists_mut() {
        *list = list.iter().map(matches).collect::<Result<Vec<_>>>()?.concat();
    }
    Ok(())
}

/// Folders are dropped, and so is a pattern that matches nothing. A missing file stays.
pub fn matches(resource: &Resource) -> Result<Vec<Resource>> {
    let Some(path) = resource.local_path().filter(|path| resource.is_glob() || path.exists())
    else {
        return Ok(vec![resource.clone()]);
    };
    let is_plain = path.exists();
    let mut found = if is_plain { vec![path.clone()] } else { search(&path)? };
    found.retain(|path| path.is_file());
    if resource.alias.is_some() && found.len() > 1 {
        bail!("{} has an alias, but matches {} files", path.display(), found.len());
    }
    // Hadoop spells a file that it looked up with three slashes, and one that it listed with one.
    let is_listed = !is_plain && resource.file_name().contains(['*', '?', '[', '{']);
    let spell = |path: &PathBuf| {
        let uri = Resource::from_path(&path.to_string_lossy()).uri;
        Resource {
            uri: if is_listed { uri } else { uri.replacen(':', "://", 1) },
            alias: resource.alias.clone(),
        }
    };
    Ok(found.iter().map(spell).collect())
}

fn search(pattern: &Path) -> Result<Vec<PathBuf>> {
    let paths = glob::glob(&fetch::from_hadoop_glob(&pattern.to_string_lossy()))
        .with_context(|| format!("{} is not a valid pattern", pattern.display()))?;
    Ok(paths.collect::<Result<_, _>>()?)
}
